package stream

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// write is a statement on its way to a commit.
type write struct {
	feed *Feed
	rows atomic.Int64

	mu      sync.Mutex
	changes []*Change
	pending int64
	// failed is the number of the earliest part that failed, if err is set.
	failed int
	err    error
}

type numbered struct {
	n    int
	part column.Stream
}

func (w *write) deal(ctx context.Context, parts Parts) error {
	nodes := w.feed.engine.workers
	first := int(w.feed.turn.Add(1) % uint32(nodes))
	var (
		queues  []chan numbered
		readers sync.WaitGroup
	)
	// The first node is started only once there is a second part, so that a
	// small write stays on its caller's goroutine.
	start := func(i int) {
		queue := queues[i]
		readers.Go(func() { w.read(ctx, (first+i)%nodes, queue) })
	}
	n := 0
	if err := fault.Catch(func() error {
		for part, err := range parts {
			if err != nil || w.hasFailed(n+1) {
				return err
			}
			if n == 1 {
				start(0)
			}
			if n < nodes {
				if queues = append(queues, make(chan numbered, 1)); n > 0 {
					start(n)
				}
			}
			queues[n%nodes] <- numbered{n, part}
			n++
		}
		return nil
	}); err != nil {
		w.fail(n, err)
	}
	for _, queue := range queues {
		close(queue)
	}
	if n == 1 {
		w.read(ctx, first, queues[0])
	} else {
		w.feed.turn.Add(uint32(max(n-1, 0)))
	}
	readers.Wait()
	return w.err
}

func (w *write) fail(n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil || n < w.failed {
		w.failed, w.err = n, err
	}
}

// hasFailed reports whether a part before the nth has failed.
func (w *write) hasFailed(n int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err != nil && w.failed < n
}

// read is one node's work on a write.
func (w *write) read(ctx context.Context, node int, queue <-chan numbered) {
	var last int
	if err := fault.Catch(func() error { return w.take(ctx, node, queue, &last) }); err != nil {
		w.fail(last, err)
		for range queue { // so that the dealer is not left waiting
		}
	}
}

// take keeps the number of the part that it is at in last.
func (w *write) take(ctx context.Context, node int, queue <-chan numbered, last *int) error {
	r, err := w.feed.reader()
	if err != nil {
		return err
	}
	delivers := make([]Deliver, len(w.changes))
	for i := range delivers {
		delivers[i] = func(block Block) error { return w.deliver(i, block) }
		r.screens[i].begin(w.changes[i].cutoffs)
	}
	var rows int64
	var busy time.Duration
	for next := range queue {
		if *last = next.n; w.hasFailed(next.n) {
			continue
		}
		start := time.Now()
		if err := column.Each(next.part, func(b *column.Batch) error {
			rows += int64(b.Rows)
			return cmp.Or(ctx.Err(), r.add(b, delivers))
		}); err != nil {
			return err
		}
		busy += time.Since(start)
	}
	if w.hasFailed(math.MaxInt) {
		return nil // and the reader, which may hold rows, is not used again
	}
	start := time.Now()
	for i, partial := range r.partials {
		if err := partial.Flush(delivers[i]); err != nil {
			return fault.Within(err, "view %q", r.views[i].Name())
		}
	}
	busy += time.Since(start)
	defer w.feed.readers.Put(r)
	w.rows.Add(rows)
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, c := range w.changes {
		c.loads[node].add(Load{Rows: rows, Busy: busy / time.Duration(len(w.changes))})
		c.Seen.add(r.screens[i].Seen)
	}
	return nil
}
