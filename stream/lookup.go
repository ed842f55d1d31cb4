package stream

import (
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// Table is what a look-up join reads.
type Table interface {
	// Version changes whenever the rows do.
	Version() uint64
	// LookUp returns some columns of the rows that have one of some distinct primary keys.
	LookUp(keys *column.Batch, columns []int) (*column.Batch, error)
}

// PrimaryKeyOf returns what a look-up join compares each column of its table's
// primary key with, or says why it cannot be maintained.
func PrimaryKeyOf(op plan.JoinOp) ([]expr.Resolved, error) {
	steps := op.Right.Steps()
	scan, ok := steps[0].Operator.(plan.ScanOp)
	if !ok || len(scan.Relation.PrimaryKey) == 0 {
		return nil, fault.New(fault.Unsupported, "a look-up join needs a table with a primary key on its right")
	}
	for _, step := range steps[1:] {
		switch step.Operator.(type) {
		case plan.SelectionOp, plan.ProjectionOp:
		default:
			return nil, fault.New(fault.Unsupported, "a look-up join may only filter and compute on its table")
		}
	}
	var keys []expr.Resolved
	for _, name := range scan.Relation.PrimaryKey {
		i := slices.IndexFunc(op.RightKeys, func(key expr.Resolved) bool {
			// All integers are stored alike, and so is all text.
			for key.Op == expr.OpCast && (key.Type.IsInteger() && key.Args[0].Type.IsInteger() || key.Type == column.String && key.Args[0].Type.Kind == column.KindString) {
				key = key.Args[0]
			}
			return key.Op == expr.OpColumn && op.Right.Origin(key.Index, steps[0]) == steps[0].Columns.Index(name) && steps[0].Columns.Index(name) >= 0
		})
		if i < 0 {
			return nil, fault.New(fault.Unsupported, "a look-up join must compare %q, which is in the primary key of %q, with a value of its type", name, scan.Relation.Name).
				WithHint("use = in the ON clause")
		}
		keys = append(keys, op.LeftKeys[i])
	}
	return keys, nil
}

// maxLookedUp bounds the keys whose rows a look-up remembers.
const maxLookedUp = 1 << 18

// newLookUp joins each row to its table as that is now. It remembers the rows that
// it has looked up for as long as the table stays the same.
func newLookUp(step *plan.Resolved, tables func(*plan.Relation) Table) (Operator, error) {
	op := step.Operator.(plan.JoinOp)
	primaryKey, err := PrimaryKeyOf(op)
	if err != nil {
		return nil, err
	}
	keys, err := expr.Compile(primaryKey...)
	if err != nil {
		return nil, err
	}
	join, err := NewJoin(step)
	if err != nil {
		return nil, err
	}
	steps := op.Right.Steps()
	scan := steps[0].Operator.(plan.ScanOp)
	table, asked, none := tables(scan.Relation), agg.NewTableByValue(agg.NewLayout(typesOf(primaryKey), nil)), column.NewBatch(step.Columns.Types())
	var version uint64
	fetch := func(keys *column.Batch) error {
		rows, err := table.LookUp(keys, scan.Columns)
		if err != nil {
			return err
		}
		rows = new(filter).within(rows, steps[0].Columns.Index(scan.Relation.Time), scan.Range)
		return column.Each(Apply([]column.Stream{rows.Stream()}, steps[1:]...)[0], join.Add)
	}
	return func(b *column.Batch) (*column.Batch, error) {
		if now := table.Version(); now != version || asked.Len() > maxLookedUp {
			version = now
			asked.Reset()
			join.Reset()
		}
		wanted, err := keys.Eval(b)
		if err != nil {
			return nil, err
		}
		known := asked.Len()
		if asked.Number(wanted); asked.Len() > known {
			if err := fetch(asked.Partials(known, asked.Len())); err != nil {
				return nil, err
			}
		}
		out := none
		err = join.Probe(b, func(joined *column.Batch) error { out = joined; return nil })
		return out, err
	}, nil
}
