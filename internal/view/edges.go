package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

// edges relates a view's windows to its slices, to its time key, and to the clock.
type edges struct {
	// Either windows or runs is set.
	windows *window.Windows
	runs    *window.Runs
	sliced  bool
	// unit is the type of the times that are windowed, and keyType that of the time
	// key. They differ for a continuous query on a wall-clock column.
	unit, keyType column.Type
	zone          *time.Location
	// byEnd is set if the time key is window_end.
	byEnd bool
	// ofEventTime is set if the windows have a watermark.
	ofEventTime bool
	// longest bounds a window's length. skew bounds how far a key is from its edge.
	longest, skew int64
}

func newEdges(definition *catalog.View) (e *edges, err error) {
	aggregate := definition.Aggregate()
	keys := aggregate.Operator.(plan.AggregateOp).Window
	if keys == nil {
		return nil, nil
	}
	op := aggregate.Window().Operator.(plan.WindowOp)
	e = &edges{
		sliced: op.Sliced(), unit: op.Time.Type, keyType: aggregate.Columns[definition.Time].Type,
		byEnd: slices.Contains(keys.Ends, definition.Time), ofEventTime: definition.Definition().EventWindow() != nil,
	}
	if e.zone, err = definition.Zones.Load(definition.Zone); err != nil {
		return nil, err
	}
	if !op.IsBuckets() {
		if e.windows, err = op.Windows(); err == nil {
			e.longest = e.windows.Longest()
		}
		return e, err
	}
	if e.runs, err = op.Runs(); err == nil {
		e.longest = e.ticks(e.runs.Longest())
	}
	if e.keyType != e.unit && e.zone != time.UTC {
		e.skew = e.ticks(24 * time.Hour)
	}
	return e, err
}

func (e *edges) ticks(d time.Duration) int64 { return int64(d) / (1e9 / e.unit.TicksPerSecond()) }

// instant reads a time of the windows' in the view's zone, if it has none of its own.
func (e *edges) instant(t int64) time.Time {
	at := e.unit.Time(t)
	if e.unit.Kind == column.KindTimestamp {
		return time.Unix(window.Resolve(at.Unix(), e.zone), int64(at.Nanosecond()))
	}
	return at
}

// timeOf undoes instant.
func (e *edges) timeOf(instant time.Time) int64 { return e.unit.Ticks(instant.In(e.zone)) }

// keyOf returns the time key of a continuous query's bucket.
func (e *edges) keyOf(start time.Time) int64 { return e.keyType.Ticks(start.In(e.zone)) }

// key returns a window's time key.
func (e *edges) key(w window.Span) int64 {
	switch {
	case e.byEnd:
		return w.End
	case e.skew > 0:
		return e.keyOf(e.instant(w.Start))
	}
	return w.Start
}

// hasAmbiguousKey reports whether a time is in a repeated hour of a continuous query that is keyed by wall-clock time.
func (e *edges) hasAmbiguousKey(t int64) bool {
	if e.skew == 0 {
		return false
	}
	at := e.instant(t).In(e.zone)
	start, end := at.ZoneBounds()
	for _, transition := range []time.Time{start, end} {
		_, offsetBefore := transition.Add(-time.Second).Zone()
		_, offsetAfter := transition.Zone()
		repeated := time.Duration(offsetBefore-offsetAfter) * time.Second
		if at.After(transition.Add(-repeated)) && at.Before(transition.Add(repeated)) {
			return true
		}
	}
	return false
}

// after returns the first window that ends after a time. If a continuous query has
// no bucket there, the slice stands in for one.
func (e *edges) after(t int64) (window.Span, error) {
	if e.windows != nil {
		return e.windows.After(t)
	}
	at := e.instant(t)
	slice, err := e.runs.Slice(at)
	if err != nil {
		return window.Span{}, err
	}
	buckets, err := e.runs.Covering(nil, at, func(int64) bool { return true })
	first := append(buckets, slice)[0]
	return window.Span{Start: e.timeOf(first.Start), End: e.timeOf(first.End)}, err
}

// around returns the first window that a watermark leaves open, and the end of the
// last that it has closed.
func (e *edges) around(watermark int64) (open window.Span, closed int64, err error) {
	if open, err = e.windows.After(watermark); err != nil {
		return open, 0, err
	}
	last, err := e.windows.Last(open.Start - 1)
	return open, last.End, err
}

// slicesOf returns the slices that the windows with keys in a range are made of.
func (e *edges) slicesOf(keys plan.Range) plan.Range {
	if e.byEnd {
		return keys.Widen(e.longest, 0)
	}
	return keys.Widen(e.skew, e.longest+e.skew)
}

// keysOf returns the keys of the windows that the slices in a range are part of.
func (e *edges) keysOf(slices plan.Range) plan.Range {
	if e.byEnd {
		return slices.Widen(0, e.longest)
	}
	return slices.Widen(e.longest+e.skew, e.skew)
}

// covering finds a slice's windows, of those with keys in a range.
func (e *edges) covering(keys plan.Range, made func(run int64) bool) stream.Covering {
	var buckets []window.Period
	return func(dst []window.Span, slice int64) (_ []window.Span, err error) {
		if e.windows != nil {
			dst, err = e.windows.Covering(dst, slice)
			return slices.DeleteFunc(dst, func(w window.Span) bool { return !keys.Overlaps(e.key(w), e.key(w)) }), err
		}
		buckets, err = e.runs.Covering(buckets[:0], e.instant(slice), made)
		for _, bucket := range buckets {
			if key := e.keyOf(bucket.Start); keys.Overlaps(key, key) {
				dst = append(dst, window.Span{Start: key, End: e.keyOf(bucket.End)})
			}
		}
		// In a repeated hour, two buckets can start at one wall-clock time.
		slices.SortFunc(dst, func(a, b window.Span) int { return cmp.Compare(a.Start, b.Start) })
		return slices.CompactFunc(dst, func(a, b window.Span) bool { return a.Start == b.Start }), err
	}
}
