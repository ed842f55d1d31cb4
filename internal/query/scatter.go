package query

import (
	"cmp"
	"context"

	"github.com/weir/weir/column"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// Scatter has a fragment of a plan run, by [Query.Open], wherever its view's groups are.
// It returns a stream from each process that takes part.
//
// A fragment is a scan, the steps on it that remember no rows, and at most one more: an
// aggregate, which gives its partial results, or a sort of which only the top is wanted.
type Scatter func(v View, fragment *plan.Resolved, types []column.Type) ([]column.Stream, error)

// remoteView returns the view whose rows reach a step through none that remembers rows, if
// other processes have it.
func (x *execution) remoteView(step *plan.Resolved) (_ View, ok bool) {
	for ; x.Scatter != nil; step = step.Input {
		switch op := step.Operator.(type) {
		case plan.ScanOp:
			v, ok := x.Relation(op.Relation.Name).(View)
			return v, ok
		case plan.SelectionOp, plan.ProjectionOp, plan.WindowOp:
		default:
			return View{}, false
		}
	}
	return View{}, false
}

func (x *execution) scatter(v View, fragment *plan.Resolved, types []column.Type) ([]column.Stream, error) {
	parts, err := x.Scatter(v, fragment.Rewrite(func(step *plan.Resolved) *plan.Resolved {
		if scan, ok := step.Operator.(plan.ScanOp); ok {
			scan.Range, scan.NewestFirst = scan.Range.And(x.within), false
			step.Operator = scan
		}
		return step
	}), types)
	if x.traces == nil {
		return parts, err
	}
	x.traces[fragment].members = len(parts)
	for _, step := range fragment.Input.Steps() {
		x.traces[step].away = true
	}
	return counted(parts, &x.traces[fragment].sent), err
}

// gather is [execution.partials] of an input that other processes have.
func (x *execution) gather(v View, step *plan.Resolved, shape *stream.Shape) ([]column.Stream, error) {
	partials, err := x.scatter(v, step, shape.Layout.Types())
	if err != nil {
		return nil, err
	}
	return []column.Stream{column.Generate(func(emit func(*column.Batch) error) error {
		final, meter := stream.NewFinal(shape.Layout), x.memory.Meter()
		defer meter(0) //nolint:errcheck // less cannot fail
		if err := column.Each(column.Concat(partials), func(b *column.Batch) error {
			final.Merge(b)
			return meter(final.Bytes())
		}); err != nil {
			return err
		}
		return final.Each(emit)
	})}, nil
}

// Open starts a query that is a fragment, as in [Scatter], and reads no rows yet.
func (q Query) Open(ctx context.Context) (_ column.Stream, release func() error, err error) {
	x := q.start(ctx)
	var parts []column.Stream
	if op, partial := q.Plan.Operator.(plan.AggregateOp); !partial {
		parts, err = x.build(q.Plan)
	} else if parts, err = x.build(q.Plan.Input); err == nil {
		var shape *stream.Shape
		if shape, err = stream.NewShape(op); err == nil {
			parts = x.partials(shape, x.union(parts, nil))
		}
	}
	if err != nil {
		return nil, nil, cmp.Or(err, x.close())
	}
	return column.Concat(parts), x.close, nil
}
