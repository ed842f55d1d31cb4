package sql

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// addition is a step that adds columns for an expression to read: a subquery's join, or
// a ranking. It goes into the plan just under the first step that needs it.
type addition struct {
	// name is that of its table, or of its only column.
	name string
	// inputs are the expressions that it computes, which add is given back.
	inputs   []expr.Expr
	add      func(rows plan.Plan, inputs []expr.Expr) plan.Plan
	ranks    bool
	position int
}

// attach puts over some rows the additions that some expressions read. Only those of the
// select list and ORDER BY, which come last, may be rankings.
func (l *selectList) attach(rows plan.Plan, last bool, exprs ...expr.Expr) plan.Plan {
	if len(l.additions) == 0 {
		return rows
	}
	needed := map[string]bool{}
	need := func(c expr.Expr) bool { needed[cmp.Or(c.Table, c.Name)] = true; return false }
	reads(all(exprs...), need)
	for _, a := range slices.Backward(l.additions) {
		if needed[a.name] {
			reads(all(a.inputs...), need)
		}
	}
	for _, a := range l.additions {
		if !needed[a.name] {
			continue
		}
		if a.ranks && !last {
			l.misplacedRank(a.position)
		}
		rows = a.add(rows, a.inputs).At(a.position)
	}
	l.additions = slices.DeleteFunc(l.additions, func(a addition) bool { return needed[a.name] })
	return rows
}

// aggregateUnder is Aggregate where additions are still to come. Each of those knows
// its input only by name, so the expressions above are changed to use names.
func (l *selectList) aggregateUnder(rows plan.Plan, keys, aggregates []expr.Expr, above []*expr.Expr) plan.Plan {
	outputs := slices.Concat(keys, aggregates)
	for i := range outputs {
		outputs[i].Alias = "group " + strconv.Itoa(i+1)
	}
	for _, a := range l.additions {
		for i := range a.inputs {
			above = append(above, &a.inputs[i])
		}
	}
	for _, e := range above {
		*e = rewritten(*e, func(e expr.Expr) (expr.Expr, bool) {
			if i := l.index(outputs, e); i >= 0 {
				return expr.Col(outputs[i].Alias), true
			}
			if e.Op == expr.OpColumn && l.has(e) {
				l.ungrouped(e)
			}
			return e, false
		})
	}
	return rows.Aggregate(outputs[:len(keys)], outputs[len(keys):]...)
}

func (l *selectList) ungrouped(c expr.Expr) {
	l.fail(fault.New(fault.Grouping, "column %q must appear in the GROUP BY clause or be used in an aggregate function", c.Name).At(c.Position))
}

// rewritten returns e with the outermost parts that change accepts replaced.
func rewritten(e expr.Expr, change func(expr.Expr) (expr.Expr, bool)) expr.Expr {
	if changed, ok := change(e); ok {
		return placed(changed, e.Position)
	}
	e.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		e.Args[i] = rewritten(arg, change)
	}
	return e
}

// reads reports whether e has a column that passes a test.
func reads(e expr.Expr, test func(expr.Expr) bool) bool {
	return e.Op == expr.OpColumn && test(e) || slices.ContainsFunc(e.Args, func(arg expr.Expr) bool { return reads(arg, test) })
}
