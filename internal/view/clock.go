package view

import (
	"cmp"
	"context"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

const (
	// watchEvery is how often the real clock is held against a watermark.
	watchEvery = 100 * time.Millisecond
	// recheckEvery bounds a sleep, in case the clock is set. It is also how soon a
	// failed run is tried again.
	recheckEvery = time.Second
	// farAhead is how long an EMIT EVERY view waits for a clock that was set back to catch up.
	farAhead = time.Hour
)

// followsClock reports whether the view's watermark or retention has any effect.
func (v *View) followsClock() bool {
	definition := v.Definition()
	return definition.Emit.OnClose || definition.RejectLate || definition.Retention != window.Duration{}
}

func (v *View) scheduled() bool { return v.schedule != nil && !v.Definition().Stopped() }

// ChangesWithTime reports whether subscribers may get changes with no write.
func (v *View) ChangesWithTime() bool { return v.scheduled() || v.Definition().Emit.OnClose }

// Run does what comes due on a real clock, until the context ends, the view is
// dropped or the store fails.
func (v *View) Run(ctx context.Context) {
	for {
		var alarm <-chan time.Time
		if wait := recheckEvery; v.scheduled() || v.followsClock() {
			if v.followsClock() {
				wait = watchEvery
			}
			if status := v.Status(); v.scheduled() && status.Failure == "" {
				wait = min(wait, status.NextRun.Sub(v.host.Now()))
			}
			alarm = time.After(wait)
		}
		select {
		case <-alarm:
		case <-v.wake:
		case <-v.State.Removed().Done():
			return
		case <-ctx.Done():
			return
		}
		if err := fault.Catch(func() error { return v.Tick(ctx, false) }); err != nil && v.store.Err() != nil {
			return
		} else if err != nil {
			time.Sleep(watchEvery) // the disk is full, say
		}
	}
}

// Tick does what is due by now. punctual says that the clock passed through every
// instant on its way, so that no run has missed its deadline.
func (v *View) Tick(ctx context.Context, punctual bool) (err error) {
	v.ticking.Lock()
	defer v.ticking.Unlock()
	now := v.host.Now()
	switch {
	case !v.scheduled():
	case v.Definition().Query != nil:
		err = v.makeRuns(ctx, now, punctual)
	default:
		err = v.publish(now)
	}
	// A write under way is not silence, and moves the watermark itself.
	if v.hasWatermark() && v.writing.TryLock() {
		defer v.writing.Unlock()
		since, until := v.host.Silence(v, now)
		err = cmp.Or(err, v.State.Step(func(batch *state.Batch) func() {
			old := v.progress.Load()
			if since.After(v.heard.at) {
				v.heard.at, v.heard.watermark = since, old.Watermark
			}
			if current := v.host.Now(); current.Before(v.heard.at) { // the clock was set back
				v.heard.at, v.heard.watermark = current, old.Watermark
			}
			p := new(*old)
			minute := v.edges.ticks(time.Minute) // the most silence that a restart forgets
			if v.advance(p, now, until); p.Open == old.Open && p.Live == old.Live && p.Watermark/minute == old.Watermark/minute {
				return func() { v.adopt(p) } // nothing shows, so it can wait for the next commit
			}
			v.record(batch, p, func(d *differ) { d.close(side{layers: stream.Committed, progress: old}, p) })
			return v.save(batch, p)
		}))
	}
	return err
}

// publish shows an EMIT EVERY view as it stands, if an occurrence has come.
func (v *View) publish(now time.Time) error {
	next, err := v.schedule.First(now.Add(1))
	if err != nil || next <= v.progress.Load().Next && !v.publishedAfter(now.Add(farAhead)) {
		return err
	}
	unchanged := false
	err = v.State.Step(func(*state.Batch) func() {
		p := new(*v.progress.Load())
		if unchanged = !v.State.HasUnpublished(); unchanged {
			p.Next = next // the next write stores it
		}
		return func() { v.adopt(p) }
	})
	if err != nil || unchanged {
		return err
	}
	return v.State.Publish(func(batch *state.Batch, epoch int64) func() {
		old := v.progress.Load()
		p := new(*old)
		p.Next, p.Epoch = next, epoch
		v.record(batch, p, func(d *differ) {
			d.amend(side{layers: stream.Published, progress: old}, side{layers: stream.Unpublished})
		})
		return v.save(batch, p)
	})
}

func (v *View) publishedAfter(t time.Time) bool {
	next := v.progress.Load().Next
	last, err := v.schedule.Due(next - 1)
	return next > 0 && err == nil && last.After(t)
}
