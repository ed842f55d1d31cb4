package stream

import (
	"fmt"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/plan"
)

// Operator turns one batch into another, and remembers no rows. What it returns
// is valid until its next call, and while its input is.
type Operator func(*column.Batch) (*column.Batch, error)

// Compile returns the operator for a selection, a projection or a window.
func Compile(step *plan.Resolved) (Operator, error) {
	switch op := step.Operator.(type) {
	case plan.SelectionOp:
		predicate, err := expr.Compile(op.Predicate)
		return selection(predicate), err
	case plan.ProjectionOp:
		program, err := expr.Compile(op.Exprs...)
		return program.Eval, err
	case plan.WindowOp:
		return newWindower(op)
	}
	return nil, fmt.Errorf("%T remembers rows", step.Operator)
}

// Transform puts an operator of its own on each part.
func Transform(parts []column.Stream, newOperator func() (Operator, error)) []column.Stream {
	out := make([]column.Stream, len(parts))
	for i, part := range parts {
		out[i] = func(yield func(*column.Batch, error) bool) {
			var operator Operator
			for b, err := range part {
				if err == nil && operator == nil {
					operator, err = newOperator()
				}
				if err == nil {
					b, err = operator(b)
				}
				if err != nil {
					yield(nil, err)
					return
				}
				if b.Rows > 0 && !yield(b, nil) {
					return
				}
			}
		}
	}
	return out
}

// Apply runs steps that remember no rows on each part.
func Apply(parts []column.Stream, steps ...*plan.Resolved) []column.Stream {
	for _, step := range steps {
		parts = Transform(parts, func() (Operator, error) { return Compile(step) })
	}
	return parts
}

// NotBefore drops the rows of each part whose time, in the given column, is before another.
func NotBefore(parts []column.Stream, time int, first int64) []column.Stream {
	return Transform(parts, func() (Operator, error) {
		return Select(func(b *column.Batch, kept []uint32) []uint32 {
			for i, t := range b.Columns[time].Ints {
				if t >= first || b.Columns[time].IsNull(i) {
					kept = append(kept, uint32(i))
				}
			}
			return kept
		}), nil
	})
}

// filter keeps some rows of each batch.
type filter struct {
	rows []uint32
	kept *column.Batch
}

// keep returns b with only the first n of f.rows.
func (f *filter) keep(b *column.Batch, n int) *column.Batch {
	if n == b.Rows {
		return b
	}
	if f.kept == nil {
		f.kept = column.NewBatch(b.Types())
	}
	f.kept.Take(b, f.rows[:n])
	return f.kept
}

// within keeps the rows whose value in an integer column is in a range.
func (f *filter) within(b *column.Batch, position int, r plan.Range) *column.Batch {
	if !r.Limited {
		return b
	}
	f.rows = column.Resize(f.rows, b.Rows)
	v, n := b.Columns[position], 0
	for i, t := range v.Ints {
		f.rows[n] = uint32(i)
		if r.First <= t && t <= r.Last && !v.IsNull(i) {
			n++
		}
	}
	return f.keep(b, n)
}

func selection(predicate *expr.Program) Operator {
	var f filter
	return func(b *column.Batch) (*column.Batch, error) {
		result, err := predicate.Eval(b)
		if err != nil {
			return nil, err
		}
		f.rows = column.Resize(f.rows, b.Rows)
		truth, n := result.Columns[0], 0
		for i, t := range truth.Ints {
			f.rows[n] = uint32(i)
			if !truth.IsNull(i) {
				n += int(t & 1)
			}
		}
		return f.keep(b, n), nil
	}
}

// Select returns an operator that keeps the rows whose indexes choose appends to kept, in order.
func Select(choose func(b *column.Batch, kept []uint32) []uint32) Operator {
	var f filter
	return func(b *column.Batch) (*column.Batch, error) {
		f.rows = choose(b, f.rows[:0])
		return f.keep(b, len(f.rows)), nil
	}
}
