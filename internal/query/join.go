package query

import (
	"slices"
	"sync"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// join reads the right side once, and then probes it with each part of the left.
func (x *execution) join(step *plan.Resolved, left, right []column.Stream) []column.Stream {
	build := sync.OnceValues(func() (*stream.Join, error) {
		j, err := stream.NewJoin(step)
		if err != nil {
			return nil, err
		}
		j.Interrupt = x.ctx.Err
		return j, column.Each(column.Concat(right), func(b *column.Batch) error {
			const listing = 32 // bytes for each row
			if err := x.memory.Take(b.Bytes() + listing*b.Rows); err != nil {
				return fault.Within(err, "the right side of a join")
			}
			return j.Add(b)
		})
	})
	parts := make([]column.Stream, len(left))
	for i, part := range left {
		parts[i] = column.Generate(func(emit func(*column.Batch) error) error {
			j, err := build()
			if err == nil {
				j, err = j.Fork()
			}
			if err != nil {
				return err
			}
			return column.Each(part, func(b *column.Batch) error { return j.Probe(b, emit) })
		})
	}
	return parts
}

// union returns both sides' parts in order, but no more parts than there are nodes.
func (x *execution) union(left, right []column.Stream) (parts []column.Stream) {
	all := slices.Concat(left, right)
	for some := range slices.Chunk(all, 1+(len(all)-1)/max(x.Nodes, 1)) {
		parts = append(parts, column.Concat(some))
	}
	return parts
}
