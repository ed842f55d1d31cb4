package query

import (
	"cmp"
	"slices"
	"sync"

	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

func (x *execution) aggregate(step *plan.Resolved) ([]column.Stream, error) {
	shape, err := stream.NewShape(step.Operator.(plan.AggregateOp))
	if err != nil {
		return nil, err
	}
	var parts []column.Stream
	if v, ok := x.remoteView(step.Input); ok {
		parts, err = x.gather(v, step, shape)
	} else if parts, err = x.build(step.Input); err == nil {
		parts = x.partials(shape, parts)
	}
	if err != nil {
		return nil, err
	}
	return x.finish(step, shape, parts)
}

// partials runs the partial step on each input part, and returns the merged partial results
// of each node that its exchange can reach.
func (x *execution) partials(shape *stream.Shape, input []column.Stream) []column.Stream {
	placement := distribution.Placement{Nodes: min(max(len(input), 1), distribution.VNodes)}
	if shape.Single() {
		placement.Nodes = 1
	}
	var mu sync.Mutex
	blocks := make([][][]byte, placement.Nodes)
	deliver := func(block stream.Block) error {
		mu.Lock()
		defer mu.Unlock()
		blocks[block.Node] = append(blocks[block.Node], block.Data)
		return x.memory.Take(len(block.Data))
	}
	exchange := sync.OnceValue(func() error {
		return stream.Parallel(len(input), func(i int) error {
			partial, err := stream.NewPartial(shape, placement, int(x.Memory/8)/max(len(input), 1))
			if err != nil {
				return err
			}
			meter := x.memory.Meter()
			defer meter(0) //nolint:errcheck // less cannot fail
			if err := column.Each(input[i], func(b *column.Batch) error { return cmp.Or(partial.Add(b, deliver), meter(partial.Bytes())) }); err != nil {
				return err
			}
			return partial.Flush(deliver)
		})
	})
	parts := make([]column.Stream, placement.Nodes)
	for node := range parts {
		parts[node] = column.Generate(func(emit func(*column.Batch) error) error {
			if err := exchange(); err != nil {
				return err
			}
			final, meter := stream.NewFinal(shape.Layout), x.memory.Meter()
			defer meter(0) //nolint:errcheck // less cannot fail
			for some := range slices.Chunk(blocks[node], 16) {
				if err := cmp.Or(final.Receive(some), meter(final.Bytes())); err != nil {
					return err
				}
			}
			blocks[node] = nil
			return final.Each(emit)
		})
	}
	return parts
}

func (x *execution) finish(step *plan.Resolved, shape *stream.Shape, parts []column.Stream) ([]column.Stream, error) {
	if step.Operator.(plan.AggregateOp).Window != nil && step.Window().Operator.(plan.WindowOp).Sliced() {
		windows, err := step.Window().Operator.(plan.WindowOp).Windows()
		if err != nil {
			return nil, err
		}
		for node, part := range parts {
			parts[node] = shape.Unslice(part, windows.Covering, false, 0, &x.memory)
		}
	}
	return shape.Finish(shape.Settle(parts, -1, &x.memory), step.Columns, step.Columns.Positions()), nil
}
