package query

import (
	"iter"
	"slices"
	"sync"

	"github.com/weir/weir/column"
	"github.com/weir/weir/plan"
)

// Parts is a [Relation] that comes in pieces which can be read side by side, as a file does.
type Parts struct {
	// Open returns the pieces, which hold the wanted columns, and what releases them.
	Open func(wanted []int) (pieces iter.Seq2[column.Stream, error], release func() error, err error)
	// Explain rewords a piece's error.
	Explain func(error) error
}

// open returns a stream for each node. They draw on the pieces in turn, so one that is
// read alone gives every row, in order.
func (p Parts) open(x *execution, step *plan.Resolved) ([]column.Stream, error) {
	pieces, release, err := p.Open(step.Operator.(plan.ScanOp).Columns)
	if err != nil {
		return nil, err
	}
	next, stop := iter.Pull2(pieces)
	x.closers = append(x.closers, func() error { stop(); return release() })
	var mu sync.Mutex
	drawn, failedAt := 0, 0
	var failure error
	// draw returns nil once the pieces end, or one has failed.
	draw := func() (piece column.Stream, n int, err error) {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil {
			piece, err, _ = next()
			drawn++
		}
		return piece, drawn, err
	}
	// fail returns the error of the earliest piece that has failed so far.
	fail := func(n int, err error) error {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil || n < failedAt {
			failure, failedAt = p.Explain(err), n
		}
		return failure
	}
	reader := column.Generate(func(emit func(*column.Batch) error) error {
		for {
			piece, n, err := draw()
			if err != nil {
				return fail(n, err)
			} else if piece == nil {
				return nil
			}
			for b, err := range piece {
				if err != nil {
					return fail(n, err)
				}
				if err := x.ctx.Err(); err != nil {
					return err
				}
				if err := emit(b); err != nil {
					return err
				}
			}
		}
	})
	return slices.Repeat([]column.Stream{reader}, max(x.Nodes, 1)), nil
}
