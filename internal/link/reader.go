package link

import (
	"context"
	"errors"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/turn"
)

// Partition is how far one has been read. Its JSON is stored.
type Partition struct {
	Position
	// Newest is its greatest event time, or nil if it has had none.
	Newest   *int64 `json:"Newest,omitzero"`
	Finished bool   `json:"Finished,omitzero"`
}

// Progress is how far a source has been read. Its JSON is stored.
type Progress struct {
	// Partitions is replaced, never changed.
	Partitions map[string]Partition `json:"Partitions,omitempty"`
	// Horizon, unless it is nil, is the event time that all partitions have got to, but for the idle ones.
	Horizon *int64 `json:"Horizon,omitzero"`
}

// Positions returns those that have been reached, from a source's start.
func (p Progress) Positions(start Positions) Positions {
	positions := Positions{}
	if p.Partitions == nil {
		maps.Copy(positions, start)
	}
	for name, partition := range p.Partitions {
		positions[name] = partition.Position
	}
	return positions
}

// ErrNoViews is a commit's error once no view reads the source.
var ErrNoViews = errors.New("no view reads the source")

// Source is a source, as its [Reader] sees it.
type Source struct {
	Spec
	Start Positions
	// EventTime is a column's position, or -1.
	EventTime              int
	MaxFuture, IdleTimeout time.Duration
	Now                    func() time.Time
	// SteadySince is when the clock last jumped.
	SteadySince func() time.Time
	HasViews    func() bool
	// Progress returns what Commit last stored. Commit stores it together with the rows.
	Progress func() Progress
	Commit   func(ctx context.Context, deliveries []Delivery, progress Progress) error
}

// Reader keeps a source reading.
type Reader struct {
	task
	source Source

	// committing is held through each commit, and guards active and began.
	committing turn.Lock
	// active is when each partition last had records, or was behind, since the attempt began.
	active map[string]time.Time

	mu sync.Mutex
	// ends is as of the last poll, which began at polled.
	ends   Positions
	polled time.Time
	// From silentSince to silentUntil there is known to have been nothing to read.
	silentSince, silentUntil time.Time
}

// Read starts a reader.
func Read(ctx context.Context, source Source) *Reader {
	r := &Reader{source: source}
	r.start(ctx, source.Spec, r.attempt)
	return r
}

func (r *Reader) attempt(ctx context.Context) error {
	for !r.source.HasViews() {
		if r.report(Waiting, nil); !sleep(ctx, 50*time.Millisecond, r.hurry) {
			return nil
		}
	}
	input, _, err := r.source.input(ctx)
	if err != nil {
		return err
	}
	defer input.Close()
	// An outage is not silence.
	r.active = map[string]time.Time{}
	r.mu.Lock()
	r.silentSince, r.silentUntil = r.source.Now(), time.Time{}
	r.mu.Unlock()
	ends, err := end(ctx, input)
	if err == nil {
		err = r.poll(ctx, ends)
	}
	if err == nil {
		err = watching(ctx, input, r.poll, func(ctx context.Context) error {
			return input.Read(ctx, r.positions(), nil, func(deliveries []Delivery) error { return r.commit(ctx, deliveries) })
		})
	}
	if errors.Is(err, ErrNoViews) {
		return nil
	}
	return err
}

func (r *Reader) positions() Positions { return r.source.Progress().Positions(r.source.Start) }

// poll takes note of what is yet to be read, and of partitions that have gone idle.
func (r *Reader) poll(ctx context.Context, ends Positions) error {
	r.committing.Lock()
	now, positions := r.source.Now(), r.positions()
	var backlog int64
	for name, end := range ends {
		behind := max(end.Offset-positions[name].Offset, 0)
		if backlog += behind; behind > 0 || r.active[name].IsZero() {
			r.active[name] = now
		}
	}
	maps.DeleteFunc(r.active, func(name string, _ time.Time) bool { _, exists := ends[name]; return !exists })
	r.committing.Unlock()
	r.mu.Lock()
	// An attempt's first poll comes before Read has had the chance to fail again.
	doubtful := r.silentUntil.IsZero() && r.Status().State == Failed
	if r.ends, r.polled, r.silentUntil = ends, time.Now(), now; backlog > 0 {
		r.silentSince = now
	}
	r.mu.Unlock()
	if r.setBacklog(backlog); backlog == 0 && !doubtful {
		r.report(Running, nil)
	}
	return r.commit(ctx, nil)
}

func (r *Reader) commit(ctx context.Context, deliveries []Delivery) error {
	r.committing.Lock()
	defer r.committing.Unlock()
	old, now := r.source.Progress(), r.source.Now()
	next := Progress{Partitions: map[string]Partition{}, Horizon: old.Horizon}
	for name, position := range old.Positions(r.source.Start) {
		partition := old.Partitions[name]
		partition.Position = position
		next.Partitions[name] = partition
	}
	for _, d := range deliveries {
		partition := next.Partitions[d.Partition]
		partition.Position, partition.Finished = d.Next, d.Finished
		if d.Rows != nil && d.Rows.Rows > 0 && r.source.EventTime >= 0 {
			partition.Newest = r.newest(partition.Newest, d.Rows.Columns[r.source.EventTime], now)
		}
		// A position that moves with no records, as past those that a filter leaves out, ends no idleness.
		if next.Partitions[d.Partition] = partition; d.Rows != nil && d.Rows.Rows > 0 || len(d.Rejected) > 0 || r.active[d.Partition].IsZero() {
			r.active[d.Partition] = now
		}
	}
	if horizon, known := r.horizon(next, now); known && (old.Horizon == nil || horizon > *old.Horizon) {
		next.Horizon = &horizon
	} else if len(deliveries) == 0 {
		return nil
	}
	for _, d := range deliveries {
		if d.Gone {
			delete(next.Partitions, d.Partition)
			delete(r.active, d.Partition)
		}
	}
	err := r.source.Commit(ctx, deliveries, next)
	if err == nil && len(deliveries) > 0 {
		r.moved.Store(true)
		r.report(Running, nil)
	}
	return err
}

// newest leaves out times that are too far ahead of the clock.
func (r *Reader) newest(before *int64, times *column.Vector, now time.Time) *int64 {
	limit := now.Add(r.source.MaxFuture)
	if times.Type.Kind != column.KindTimestampTZ {
		_, offset := limit.In(r.source.Endpoint.Zone).Zone()
		limit = limit.Add(time.Duration(offset) * time.Second)
	}
	future, newest := times.Type.Ticks(limit), int64(math.MinInt64)
	for i, t := range times.Ints {
		if t > newest && t <= future && !times.IsNull(i) {
			newest = t
		}
	}
	if newest == math.MinInt64 || before != nil && *before > newest {
		return before
	}
	return &newest
}

// horizon returns the least newest time of the partitions that are not idle, or if all
// are idle the greatest.
func (r *Reader) horizon(p Progress, now time.Time) (horizon int64, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	for _, partition := range p.Partitions {
		if partition.Newest != nil {
			greatest = max(greatest, *partition.Newest)
		}
	}
	steady := r.source.SteadySince()
	for name, active := range r.active {
		if active.Before(steady) || active.After(now) {
			active, r.active[name] = now, now
		}
		// Only a poll can tell that a partition has had nothing.
		switch partition := p.Partitions[name]; {
		case partition.Finished || earlier(now, r.silentUntil).Sub(active) >= r.source.IdleTimeout:
		case partition.Newest == nil:
			return 0, false
		default:
			least = min(least, *partition.Newest)
		}
	}
	return min(least, greatest), greatest != math.MinInt64
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// Silence returns the latest stretch of time in which the other side is known to have
// been up, with nothing waiting to be read.
func (r *Reader) Silence() (since, until time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.silentSince, r.silentUntil
}

// Flush returns once the records that the other side has now are committed.
func (r *Reader) Flush(ctx context.Context) error {
	if !r.source.HasViews() {
		return nil
	}
	before := r.positions()
	ends, _, err := r.source.End(ctx)
	if err != nil {
		return err
	}
	asked := time.Now()
	return r.await(ctx, func() bool {
		// A commit's positions show before its rows do.
		r.committing.Lock()
		positions := r.positions()
		r.committing.Unlock()
		r.mu.Lock()
		defer r.mu.Unlock()
		for name, end := range ends {
			_, exists := r.ends[name]
			// An end before what had been read means that records were lost, which the connector has yet to deal with.
			shrunk := before[name].Offset > end.Offset && positions[name] == before[name]
			if (positions[name].Offset < end.Offset || shrunk) && (exists || r.polled.Before(asked.Add(2*pollEvery))) {
				return !r.source.HasViews()
			}
		}
		// The other side may end before the positions, having lost records.
		return r.Status().State != Failed
	})
}
