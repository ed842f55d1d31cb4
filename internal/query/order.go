package query

import (
	"errors"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
)

// ordering sorts batches by an ORDER BY's terms.
type ordering struct {
	terms   []plan.OrderKey
	program *expr.Program
	sorter  order.Sorter
}

func newOrdering(terms []plan.OrderKey) (*ordering, error) {
	exprs := make([]expr.Resolved, len(terms))
	for i, term := range terms {
		exprs[i] = term.Expr
	}
	program, err := expr.Compile(exprs...)
	return &ordering{terms: terms, program: program}, err
}

// sort returns the positions of b's rows in order.
func (o *ordering) sort(b *column.Batch) ([]uint32, error) {
	values, err := o.program.Eval(b)
	if err != nil {
		return nil, err
	}
	keys := make([]order.Key, len(o.terms))
	for i, term := range o.terms {
		keys[i] = order.Key{Vector: values.Columns[i], Descending: term.Descending, NullsFirst: term.NullsFirst, ByValue: true}
	}
	return o.sorter.Sort(keys, b.Rows), nil
}

func (x *execution) sorted(step *plan.Resolved, input column.Stream) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		all := column.NewBatch(step.Columns.Types())
		if err := column.Each(input, func(b *column.Batch) error {
			const sorting = 24 // bytes for each row
			err := x.memory.Take(b.Bytes() + sorting*b.Rows)
			if err == nil {
				all.Append(b)
			}
			return err
		}); err != nil || all.Rows == 0 {
			return err
		}
		o, err := newOrdering(step.Operator.(plan.OrderByOp).Keys)
		if err != nil {
			return err
		}
		positions, err := o.sort(all)
		if err != nil {
			return err
		}
		out := column.NewBatch(all.Types())
		for rows := range slices.Chunk(positions, column.BatchRows) {
			out.Take(all, rows)
			if err := emit(out); err != nil {
				return err
			}
		}
		return nil
	})
}

var errEnough = errors.New("the limit was reached")

// slice skips some rows, then keeps some, and reads no further.
func slice(input column.Stream, skip, keep int64) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		if keep == 0 {
			return nil
		}
		err := column.Each(input, func(b *column.Batch) error {
			lo := min(skip, int64(b.Rows))
			n := min(keep, int64(b.Rows)-lo)
			if skip, keep = skip-lo, keep-n; n == 0 {
				return nil
			}
			if err := emit(b.Slice(int(lo), int(lo+n))); err != nil || keep > 0 {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}
