package file

import (
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

// commitBytes is about the most that one commit takes in.
const commitBytes = 8 << 20

// step is a delivery whose rows, unless decode is nil, are yet to be decoded from the
// queue's last buffer.
type step struct {
	link.Delivery
	decode func(rows *column.Batch, reject func(reason, raw string))
}

// queue decodes steps side by side, and fills one commit while the last is being made.
type queue struct {
	types   []column.Type
	deliver func([]link.Delivery) error

	filling, sending *load
	committing       errgroup.Group
	// The buffers are used in turn, which bounds how far reading runs ahead of decoding.
	buffers []buffer
	last    int
}

// load is one commit.
type load struct {
	steps []*step
	bytes int
	// The first used batches hold the steps' rows.
	batches  []*column.Batch
	used     int
	decoding errgroup.Group
}

type buffer struct {
	data  []byte
	users sync.WaitGroup
}

func newQueue(types []column.Type, deliver func([]link.Delivery) error) *queue {
	return &queue{types: types, deliver: deliver, filling: new(load), sending: new(load), buffers: make([]buffer, 2*runtime.GOMAXPROCS(0))}
}

// buffer returns room for n bytes that starts with a copy of some.
func (q *queue) buffer(start []byte, n int) []byte {
	const usual = 2 * decode.RunBytes
	q.last = (q.last + 1) % len(q.buffers)
	b := &q.buffers[q.last]
	if b.users.Wait(); n > usual {
		return append(make([]byte, 0, n), start...)
	} else if cap(b.data) < n {
		b.data = make([]byte, 0, min(2*n, usual))
	}
	return append(b.data[:0:n], start...)
}

func (q *queue) push(s step) {
	l, b := q.filling, &q.buffers[q.last]
	if l.steps = append(l.steps, &s); s.decode == nil {
		return
	}
	if l.used == len(l.batches) {
		l.batches = append(l.batches, column.NewBatch(q.types))
	}
	s.Rows, l.used = l.batches[l.used], l.used+1
	b.users.Add(1)
	l.decoding.Go(func() (err error) {
		defer b.users.Done()
		defer survive(&err)
		s.Rows.Reset(0)
		s.decode(s.Rows, func(reason, raw string) { s.Rejected = append(s.Rejected, link.Rejected{Reason: reason, Raw: raw}) })
		return nil
	})
}

// commit starts to deliver what has been pushed, once the last commit has succeeded.
func (q *queue) commit() error {
	if err := q.wait(); err != nil || len(q.filling.steps) == 0 {
		return err
	}
	l := q.filling
	q.filling, q.sending = q.sending, l
	q.committing.Go(func() (err error) {
		defer survive(&err)
		if err := l.decoding.Wait(); err != nil {
			return err
		}
		// A new file can have the name of one that has gone, so the last word on a name holds.
		deliveries, later := make([]link.Delivery, 0, len(l.steps)), map[string]bool{}
		for _, s := range slices.Backward(l.steps) {
			if !s.Gone || !later[s.Partition] {
				deliveries, later[s.Partition] = append(deliveries, s.Delivery), true
			}
		}
		slices.Reverse(deliveries)
		l.steps, l.bytes, l.batches, l.used = nil, 0, slices.Delete(l.batches, l.used, len(l.batches)), 0
		return q.deliver(deliveries)
	})
	return nil
}

// wait returns the first error of any commit, once none is being made.
func (q *queue) wait() error { return q.committing.Wait() }

// survive turns a panic into an error, as package link does on its own goroutines.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.New(fault.Internal, "internal error: %v", cause)
	}
}
