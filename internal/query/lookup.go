package query

import (
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/plan"
)

// Lookup is a query for one distribution key's rows, planned once for any values of its
// parameters. It is not safe for concurrent use.
type Lookup struct {
	// Columns are those of its result.
	Columns column.Schema

	scan plan.ScanOp
	// terms are those of the predicate. They read parameters as columns, which come after the relation's own.
	terms []expr.Resolved
	own   int
	// bound has the terms with their parameters' values, and args the room for those.
	bound   []expr.Resolved
	args    [][2]expr.Resolved
	seekers *view.Seekers
	outputs []expr.Resolved
	// idle computes the outputs. It is nil while a run has it.
	idle *expr.Program
}

// NewLookup takes a query on a view, analyzed as if that had the parameters as its last
// columns. It returns nil unless the query is a filter, perhaps a sort by time, and a
// projection.
func NewLookup(v *view.View, analyzed *plan.Resolved, params int) *Lookup {
	steps := analyzed.Steps()
	scan, scans := steps[0].Operator.(plan.ScanOp)
	if !scans || len(steps) < 3 || !v.Seekable() {
		return nil
	}
	selection, selects := steps[1].Operator.(plan.SelectionOp)
	l := &Lookup{Columns: analyzed.Columns, scan: scan, own: len(scan.Columns) - params}
	for i := range scan.Columns {
		l.outputs = append(l.outputs, expr.Ref(steps[0].Columns, i))
	}
	for _, step := range steps[2:] {
		inScan := func(e expr.Resolved) expr.Resolved {
			return e.Substitute(func(ref expr.Resolved) expr.Resolved { return l.outputs[ref.Index] })
		}
		switch op := step.Operator.(type) {
		case plan.ProjectionOp:
			var outputs []expr.Resolved
			for _, e := range op.Exprs {
				outputs = append(outputs, inScan(e))
			}
			l.outputs = outputs
		case plan.OrderByOp:
			key := inScan(op.Keys[0].Expr)
			if len(op.Keys) > 1 || op.Keys[0].Descending || op.Keys[0].NullsFirst || key.Op != expr.OpColumn || key.Index != scan.Relation.Columns.Index(scan.Relation.Time) {
				return nil
			}
		default:
			return nil
		}
	}
	var read []int
	for i, e := range l.outputs {
		folded, err := e.Fold()
		if err != nil {
			return nil
		}
		l.outputs[i] = folded.Substitute(func(ref expr.Resolved) expr.Resolved {
			if !slices.Contains(read, ref.Index) {
				read = append(read, ref.Index)
			}
			ref.Index = slices.Index(read, ref.Index)
			return ref
		})
	}
	if !selects || slices.ContainsFunc(read, func(position int) bool { return position >= l.own }) {
		return nil
	}
	predicate, err := selection.Predicate.Fold()
	if err != nil {
		return nil
	}
	l.terms = plan.Conjuncts(predicate)
	l.bound, l.args, l.seekers = slices.Clone(l.terms), make([][2]expr.Resolved, len(l.terms)), v.Seekers(read)
	return l
}

// Bind returns the key and the times that some parameters ask for. It reports false if
// they ask for anything else, or are at fault: the query then needs a plan of its own.
func (l *Lookup) Bind(params []column.Value) (_ plan.ScanOp, ok bool) {
	for i, term := range l.terms {
		if len(term.Args) == 2 && l.bindSide(&l.args[i][0], term.Args[0], params) && l.bindSide(&l.args[i][1], term.Args[1], params) {
			l.bound[i] = term
			l.bound[i].Args = l.args[i][:]
			continue
		}
		var err error
		if l.bound[i], err = term.Substitute(func(ref expr.Resolved) expr.Resolved {
			l.bindSide(&ref, ref, params)
			return ref
		}).Fold(); err != nil {
			return l.scan, false
		}
	}
	scan, whole := l.scan.Absorb(l.bound)
	return scan, whole && (scan.Key != nil || len(scan.Relation.Key) == 0 && scan.Range.Limited)
}

// bindSide gives one side of a comparison its value, if that needs nothing computed.
func (l *Lookup) bindSide(into *expr.Resolved, e expr.Resolved, params []column.Value) bool {
	to := e.Type
	if e.Op == expr.OpCast && to.IsInteger() && e.Args[0].Type.IsInteger() && e.Args[0].Type.Kind < to.Kind && e.Args[0].Index >= l.own {
		e = e.Args[0]
	}
	if *into = e; e.Op == expr.OpColumn && e.Index >= l.own {
		*into = expr.Const(params[e.Index-l.own])
		into.Type, into.Value.Type = to, to
	}
	return len(e.Args) == 0
}

// Run emits the rows of a bound scan, unless there are too many: then done is false.
func (l *Lookup) Run(scan plan.ScanOp, emit func(*column.Batch) error) (done bool, err error) {
	program := l.idle
	if l.idle = nil; program == nil {
		if program, err = expr.Compile(l.outputs...); err != nil {
			return false, err
		}
	}
	defer func() { l.idle = program }()
	return l.seekers.Seek(scan.Key, scan.Range, func(b *column.Batch) error {
		rows, err := program.Eval(b)
		if err != nil {
			return err
		}
		return emit(rows)
	})
}
