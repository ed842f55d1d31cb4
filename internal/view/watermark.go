package view

import (
	"math"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

func (v *View) hasWatermark() bool { return v.edges != nil && v.edges.ofEventTime }

// watcher is the view as the engine's commits see it.
type watcher struct{ *View }

func (v watcher) Name() string { return v.Definition().Name }

func (v watcher) Cutoffs(backfill bool) stream.Cutoffs {
	definition, cutoffs := v.Definition(), stream.Cutoffs{Expired: never, Late: never, Closed: never, PartlyExpired: never, Future: math.MaxInt64}
	if v.hasWatermark() {
		cutoffs.Future = v.edges.timeOf(v.host.Now().Add(definition.Timing.MaxFuture))
	}
	if p := v.progress.Load(); !backfill {
		if cutoffs.Expired = p.Live.Start; definition.RejectLate {
			cutoffs.Late = p.Late
		}
		cutoffs.Closed, cutoffs.PartlyExpired = v.closed(p), v.getExpiredEnd(p)
		if definition.Query != nil {
			cutoffs.CoveredFrom, cutoffs.IsCovered = v.getCoverage(p)
		}
	}
	return cutoffs
}

// getExpiredEnd returns the end of the last window that has expired.
func (v *View) getExpiredEnd(p *progress) int64 {
	e, end := v.edges, p.Live.Start
	if end == never || !e.sliced {
		return end
	}
	if e.windows != nil {
		last, err := e.windows.Last(p.Live.Start - 1)
		if err != nil {
			return end
		}
		return max(end, last.End)
	}
	// After an error, which is an overflow, there are no buckets.
	buckets, _ := e.runs.Covering(nil, e.instant(end), func(int64) bool { return true })
	for _, bucket := range buckets {
		if e.timeOf(bucket.Start) < p.Live.Start {
			end = max(end, e.timeOf(bucket.End))
		}
	}
	return end
}

// CanExpire reports whether the view has a retention, or can be given one.
func (v *View) CanExpire() bool { return v.hasWatermark() }

// ExpiredBefore returns the least value of an event time column of type t whose row has not expired.
func (v *View) ExpiredBefore(t column.Type) int64 {
	start := v.progress.Load().Live.Start
	if start == never {
		return never
	}
	return t.Ticks(v.edges.unit.Time(start))
}

// GetCompleteFrom returns [catalog.View.CompleteFrom] for a new view that starts from a snapshot of this one.
func (v *View) GetCompleteFrom(snapshot *Rows) *int64 {
	inherited, start := v.Definition().CompleteFrom, snapshot.progress.Live.Start
	if start == never {
		return inherited
	}
	from := v.edges.instant(start).UnixMicro()
	if inherited != nil {
		from = max(from, *inherited)
	}
	return &from
}

// closed returns the time before which a row is late: the end of the last window
// that the watermark has closed, or of a continuous query's last run.
func (v *View) closed(p *progress) int64 {
	switch e := v.edges; {
	case len(p.Made) > 0:
		if period, err := e.runs.Range(p.lastRun()); err == nil {
			return e.timeOf(period.End)
		}
	case p.Watermark != never && e.windows != nil:
		if _, end, err := e.around(p.Watermark); err == nil {
			return end
		}
	}
	return never
}

func (v watcher) MayReject() bool {
	definition := v.Definition()
	return definition.RejectLate || definition.Query != nil || definition.Retention != window.Duration{} || v.progress.Load().Live.Start != never
}

func (v watcher) BeginWrite() {
	switch {
	case v.Definition().RejectLate:
		v.writing.Lock()
	case v.hasWatermark():
		v.writing.RLock()
	}
}

func (v watcher) EndWrite() {
	switch {
	case v.Definition().RejectLate:
		v.writing.Unlock()
	case v.hasWatermark():
		v.writing.RUnlock()
	}
}

func (v watcher) Prepare(batch *state.Batch, change *stream.Change) func() {
	old := v.progress.Load()
	keepsProgress := v.hasWatermark() || v.schedule != nil || old.History.ID != 0 || v.Definition().Table || v.proof != nil
	if !keepsProgress && change.Seen.Rejected.Count == 0 {
		return nil
	}
	p := new(*old)
	p.Extent = p.Extent.Plus(change.Seen.Extent)
	if v.hasWatermark() {
		v.heard.at, v.heard.watermark = v.host.Now(), never
		p.Newest = max(p.Newest, change.Seen.Newest)
		v.advance(p, v.heard.at, v.heard.at)
		v.heard.watermark = p.Watermark
		v.lateRows.Add(change.Seen.LateRows)
	}
	p.Rejected.Record(batch, v.State.ID, change.Seen.Rejected)
	if v.Definition().Emit.Every == nil {
		v.record(batch, p, func(d *differ) {
			d.amend(side{layers: stream.Committed, progress: old}, side{change: change})
			d.close(side{layers: stream.Committed, change: change, progress: old}, p)
		})
	}
	return v.save(batch, p)
}

// Follow gives a change the newest event time of the view that its rows came from.
// Their own times, which are windows' edges, would make the watermark lag.
func (v *View) Follow(upstream *View, from, change *stream.Change) {
	if v.hasWatermark() && upstream.hasWatermark() && v.edges.unit == upstream.edges.unit && !upstream.edges.sliced {
		change.Seen.Newest = from.Seen.Newest
	}
}

// HoldTo keeps a write from moving the watermark past an event time, or if that is NULL
// from moving it at all. With reach, the write moves it there, whatever its rows.
func (v *View) HoldTo(txn *stream.Txn, horizon column.Value, reach bool) {
	if !v.hasWatermark() {
		return
	}
	newest, change := int64(never), txn.Change(v.State)
	switch e, at := v.edges, horizon.Type.Time(horizon.Int); {
	case horizon.Null:
	case horizon.Type.Kind == column.KindTimestampTZ:
		newest = e.timeOf(at)
	case e.unit.Kind == column.KindTimestampTZ:
		newest = e.timeOf(time.Unix(window.Resolve(at.Unix(), e.zone), int64(at.Nanosecond())))
	default:
		newest = e.unit.Ticks(at)
	}
	if change == nil && reach && newest > v.progress.Load().Newest {
		change = txn.Touch(v.State)
	}
	if change != nil && (reach || newest < change.Seen.Newest) {
		change.Seen.Newest = newest
	}
}

// Rejected streams the reason and the text of the latest rows that were rejected.
func (v *View) Rejected() column.Stream {
	return v.progress.Load().Rejected.Rows(v.store, v.State.ID)
}

// advance moves the watermark and the retention to a time on the clock. Where
// their arithmetic overflows, they stay as they are.
func (v *View) advance(p *progress, now, silentUntil time.Time) {
	if p.Newest == never {
		return
	}
	e, definition := v.edges, v.Definition()
	newest := e.instant(p.Newest)
	trail := func(t time.Time) int64 {
		if t, err := window.Apply(t, definition.Timing.Delay.Negate(), e.zone); err == nil {
			return e.timeOf(t)
		}
		return never
	}
	p.Watermark = max(p.Watermark, trail(earlier(newest, now)))
	if idle := v.heard.at.Add(definition.Timing.IdleTimeout); silentUntil.After(idle) {
		from := max(v.heard.watermark, trail(earlier(newest, idle)))
		if passed := e.ticks(silentUntil.Sub(idle)); from != never && from < math.MaxInt64-passed {
			p.Watermark = max(p.Watermark, min(from+passed, trail(now)))
		}
	}
	if (definition.Emit.OnClose || definition.RejectLate) && p.Watermark != never && p.Watermark >= p.Open.End {
		if open, closed, err := e.around(p.Watermark); err == nil {
			p.Open, p.Late = open, closed
		}
	}
	if definition.Retention != (window.Duration{}) {
		v.retain(p, definition.Retention, earlier(newest, now))
	}
}

// retain expires the windows whose end plus the retention is before a time.
func (v *View) retain(p *progress, retention window.Duration, horizon time.Time) {
	e := v.edges
	expired := func(w window.Span) bool {
		deadline, err := window.Apply(e.instant(w.End), retention, e.zone)
		return err == nil && deadline.Before(horizon)
	}
	if p.Live.End != never && !expired(p.Live) {
		return
	}
	// Months clamp and clocks change, so going back does not quite undo going
	// forward. Go back a little too far, then forward window by window.
	guess := horizon.Add(-retention.Ticks)
	for _, part := range []window.Duration{{Days: -retention.Days}, {Months: -retention.Months}} {
		var err error
		if guess, err = window.Apply(guess, part, e.zone); err != nil {
			return
		}
	}
	if retention.Days != 0 || retention.Months != 0 || e.unit.Kind == column.KindTimestamp {
		guess = guess.Add(-2 * time.Hour)
	}
	next := p.Live
	live, err := e.after(max(e.timeOf(guess)-1, next.End))
	for steps := 0; err == nil; steps++ {
		next = window.Span{Start: max(live.Start, next.Start), End: live.End}
		if !expired(live) || steps == 1<<14 {
			break
		}
		live, err = e.after(live.End)
	}
	// The buckets of both passes of a repeated hour share their rows, so they expire together.
	if next.Start == never || !e.hasAmbiguousKey(next.Start) {
		p.Live = next
	}
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
