package view

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/zonebook"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

// ZoneUser works out how far the view depends on the rules of a zone, or returns nil if it
// does not. input is the view whose changes it takes, if any. Where an expression reads
// the zone, this reads all of the view, and of its input.
func (v *View) ZoneUser(zone string, input *View) (_ *zonebook.User, err error) {
	definition := v.Definition()
	steps := definition.Plan.Steps()
	split := slices.Index(steps, definition.Aggregate()) + 1
	reads := func(step *plan.Resolved) bool { return step.ReadsZone(zone) }
	var op plan.WindowOp
	if step := definition.Aggregate().Window(); step != nil {
		op = step.Operator.(plan.WindowOp)
	}
	windowed := op.Zone == zone && op.Time.Type.Kind == column.KindTimestampTZ || op.Resample != nil && op.Resample.Zone == zone
	// Windows that are not keys as they stand count as any other expression.
	written := slices.ContainsFunc(steps[:split], reads) || windowed && v.edges == nil
	read := slices.ContainsFunc(steps[split:], reads)
	scheduled := v.schedule != nil && v.schedule.Zone.String() == zone
	if !written && !read && !windowed && !scheduled && definition.Zone != zone {
		return nil, nil
	}

	var h horizon
	user := &zonebook.User{Name: definition.Name}
	if scheduled {
		// The clock may have been set back.
		last, _ := v.schedule.Due(max(v.progress.Load().Next-1, 0))
		h.reach(last)
	}
	if written || read {
		err = v.eachGroup(plan.Range{}, func(b *column.Batch) { h.see(b, v.isEdge) })
	}
	if written && input != nil {
		// A row must be retracted from the group that it went to.
		columns := slices.DeleteFunc(slices.Clone(steps[0].Operator.(plan.ScanOp).Columns), func(c int) bool { return c < 0 })
		err = cmp.Or(err, h.seeRows(input, columns))
	}
	if read {
		err = cmp.Or(err, h.seeRows(v, definition.Plan.Columns.Positions()))
	}
	if written || read {
		h.addIntervals(steps, v.host.Now())
	}
	if windowed && op.Origin != nil {
		h.reach(*op.Origin)
	}
	if windowed && v.edges != nil && err == nil {
		err = v.holdWindows(user, &h, op)
	}
	user.Until = h.Time
	return user, err
}

// holdWindows finds the newest slice that has rows or the watermark. No window that starts
// before it ends after it without holding it, so if its windows stay, all do.
func (v *View) holdWindows(user *zonebook.User, h *horizon, op plan.WindowOp) error {
	e := v.edges
	newest, err := v.newestKey()
	if newest != never && e.byEnd && !e.sliced {
		newest--
	}
	newest = max(newest, v.progress.Load().Watermark)
	if newest == never || err != nil {
		return err
	}
	held, err := e.spansAt(newest)
	if err != nil {
		return err
	}
	h.reach(e.instant(held[0].Start))
	if r := op.Resample; r != nil && cmp.Or(r.Every.Ticks, r.Start.Ticks, r.End.Ticks) != 0 {
		// Where fixed and calendar time mix, a range's edges move with its run's local time.
		run, err := window.Apply(e.instant(held[0].End), r.Start, e.zone)
		if h.reach(run); err != nil {
			return err
		}
	}
	user.Moved = func(zones window.Zones) (time.Time, bool, error) {
		other, err := newEdges(v.Definition().Under(zones))
		if err != nil {
			return time.Time{}, false, err
		}
		spans, err := other.spansAt(newest)
		last := slices.MaxFunc(held, func(a, b window.Span) int { return cmp.Compare(a.End, b.End) })
		return e.instant(last.End), !slices.Equal(spans, held), err
	}
	return nil
}

// newestKey returns the greatest time key of the groups that have rows, or never.
func (v *View) newestKey() (newest int64, err error) {
	newest = never
	for before := int64(math.MaxInt64); newest == never && err == nil; {
		start, found, failure := v.State.SegmentAt(before)
		if !found || failure != nil || start > before {
			return never, failure
		}
		err = v.eachGroup(plan.Range{}.Within(start, before), func(b *column.Batch) { newest = max(newest, latest(b.Columns[v.State.Time])) })
		before = start - 1
	}
	return newest, err
}

// spansAt returns the slice that holds a time, and then the windows that end after it and do not wait for a run.
func (e *edges) spansAt(t int64) ([]window.Span, error) {
	if e.windows == nil {
		slice, err := e.runs.Slice(e.instant(t))
		return []window.Span{{Start: e.timeOf(slice.Start), End: e.timeOf(slice.End)}}, err
	}
	slice, sliceErr := e.windows.Slice(t)
	next, nextErr := e.windows.After(t)
	covering, err := e.windows.Covering(nil, t)
	return append([]window.Span{slice, next}, covering...), cmp.Or(sliceErr, nextErr, err)
}

// isEdge reports whether a group key is the start or the end of the view's windows.
func (v *View) isEdge(key int) bool {
	w := v.State.Aggregate.Operator.(plan.AggregateOp).Window
	return w != nil && (slices.Contains(w.Starts, key) || slices.Contains(w.Ends, key))
}

func (v *View) eachGroup(within plan.Range, do func(*column.Batch)) error {
	reading, err := v.State.Read(stream.Request{Layers: stream.Committed, Range: func() plan.Range { return within }})
	if err != nil {
		return err
	}
	var parts []column.Stream
	for i := range reading.Nodes {
		parts = append(parts, reading.Groups(i))
	}
	memory := &budget.Account{Pool: budget.New(math.MaxInt64)} // opening must not fail for a view's size
	err = column.Each(column.Concat(v.State.Shape.Settle(parts, -1, memory)), func(b *column.Batch) error { do(b); return nil })
	return cmp.Or(err, reading.Close())
}

// horizon is the latest instant that some dates and timestamps stand for.
type horizon struct{ time.Time }

func (h *horizon) reach(t time.Time) {
	if t.After(h.Time) {
		h.Time = t
	}
}

// addIntervals moves the horizon, or now if that is later, on by each interval that steps spell out,
// since an expression may add it to a time before it reads the zone.
func (h *horizon) addIntervals(steps []*plan.Resolved, now time.Time) {
	abs := func(n int64) int64 { return max(n, -n) }
	for _, step := range steps {
		for _, literal := range step.ListLiterals() {
			if literal.Type != column.Interval {
				continue
			}
			span := column.SpanOf(literal.Wide)
			h.reach(now)
			days := abs(int64(span.Days)) + abs(span.Micros/(24*time.Hour).Microseconds()) + 1
			h.Time = h.AddDate(0, int(abs(int64(span.Months))), int(days))
		}
	}
}

func (h *horizon) see(b *column.Batch, skip func(column int) bool) {
	for c, v := range b.Columns {
		if !v.Type.OnTimeline() || skip(c) || latest(v) == never {
			continue
		}
		t := v.Type.Time(latest(v))
		if v.Type.Kind != column.KindTimestampTZ {
			t = t.Add(36 * time.Hour) // the end of that day, in any zone
		}
		h.reach(t)
	}
}

func (h *horizon) seeRows(v *View, columns []int) error {
	rows, err := v.Snapshot(columns)
	if err != nil {
		return err
	}
	return cmp.Or(column.Each(column.Concat(rows.Parts), func(b *column.Batch) error {
		h.see(b, func(int) bool { return false })
		return nil
	}), rows.Close())
}

func latest(times *column.Vector) int64 {
	t := int64(never)
	for i, value := range times.Ints {
		if !times.IsNull(i) {
			t = max(t, value)
		}
	}
	return t
}
