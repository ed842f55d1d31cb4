package stream

import (
	"cmp"
	"math/bits"
	"sync"
	"time"
)

// Latencies is a histogram of durations.
type Latencies struct {
	// Counts[i] is how many took less than Bound(i), and no less than the bound before.
	// The last has no bound.
	Counts [20]uint64    `json:"Counts"`
	Total  time.Duration `json:"Total"`
}

const shortestBound = 50 * time.Microsecond

// Bound returns the upper bound of a bucket. Each is twice the one before.
func (Latencies) Bound(i int) time.Duration { return shortestBound << i }

type latencies struct {
	mu sync.Mutex
	Latencies
}

func (l *latencies) add(start time.Time) {
	took := time.Since(start)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Counts[min(bits.Len64(uint64(took/shortestBound)), len(l.Counts)-1)]++
	l.Total += took
}

// Commits returns how long the commits of writes have taken since opening.
func (e *Engine) Commits() Latencies {
	l := &e.commits.times
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Latencies
}

// Failure returns why the engine takes no more writes, or nil.
func (e *Engine) Failure() error {
	return cmp.Or(e.err(), e.store.Err(), e.store.Room(0), e.roomToPage())
}
