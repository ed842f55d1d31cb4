package mview

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
)

type manualClock struct{ micros atomic.Int64 }

// ManualClock stops the database's clock at a time, from which only
// [DB.AdvanceClock] moves it. Opening with a later time than before is downtime.
func ManualClock(start time.Time) Option {
	return func(o *options) {
		o.manual = new(manualClock)
		o.manual.micros.Store(start.UnixMicro())
	}
}

// wallClock is the real one, which may be set at any time.
type wallClock struct {
	// read is replaced by tests that set it.
	read func() time.Time

	mu sync.Mutex
	// shown is what it last read, at a time on the monotonic clock.
	shown, at time.Time
	steady    time.Time
}

// steadySince returns a time on the clock since which it has not jumped, nor the machine slept.
func (c *wallClock) steadySince() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	shown, at := c.read().Round(0), time.Now()
	if !c.at.IsZero() && (shown.Sub(c.shown)-at.Sub(c.at)).Abs() > time.Second {
		c.steady = shown
	}
	c.shown, c.at = shown, at
	return c.steady
}

// steadySince is when silence can be measured from, since a jump of the clock is none.
func (db *DB) steadySince() time.Time {
	if db.manual != nil {
		return time.Time{}
	}
	return db.wall.steadySince()
}

func (db *DB) now() time.Time {
	if db.manual != nil {
		return time.UnixMicro(db.manual.micros.Load()).UTC()
	}
	return time.UnixMicro(db.wall.read().UnixMicro()).UTC()
}

// AdvanceClock moves a manual clock through every instant up to a time. When it
// returns, all that came due on the way has been done.
func (db *DB) AdvanceClock(ctx context.Context, to time.Time) error {
	if db.manual == nil {
		return fault.New(fault.NotReady, "the clock is the real one, and cannot be advanced").WithHint("start with --clock, or mview.ManualClock")
	}
	return db.redefine(ctx, func(r *relations) error {
		if now := db.now(); to.Before(now) {
			return fault.New(fault.BadParameter, "the clock is at %s, and cannot go back", now.Format(time.RFC3339Nano))
		}
		db.manual.micros.Store(to.UnixMicro())
		if db.member != nil {
			if err := (memberHost{db.member}).Mark(); err != nil {
				return err
			}
		}
		for _, v := range r.sortedViews() {
			if err := v.Tick(ctx, true); err != nil {
				return err
			}
		}
		return nil
	})
}

// startClock does what is due for a view, and on the real clock keeps doing so.
func (db *DB) startClock(v *openView) error {
	ctx, leads := db.tenure()
	if !leads {
		return nil
	}
	running := &db.calls
	if db.member != nil {
		running = &db.member.clocks
	}
	// A new leader does not keep writes waiting for shares that are on their way.
	if db.member == nil || db.manual != nil {
		if err := v.Tick(ctx, false); err != nil && !fault.Is(err, fault.DiskFull) && !cluster.Passing(err) {
			return err
		}
	}
	if db.manual == nil {
		running.Go(func() { v.Run(ctx) })
	}
	return nil
}
