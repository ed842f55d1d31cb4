package plan

import (
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// UnionOp puts out its input's rows and those of Right, whose columns have the
// same types.
type UnionOp struct {
	Right *Resolved `json:"Right"`
}

// UnionAll adds the rows of another plan with as many columns. The columns keep
// p's names, and get types that hold the values of both.
func (p Plan) UnionAll(other Plan) Plan { return p.with(step{kind: unionStep, right: &other}) }

func (a *analyzer) union(before []step, other Plan) error {
	b, err := a.branch(other)
	if err != nil {
		return err
	}
	sides := []*Resolved{a.output(), b.output()}
	if len(sides[0].Columns) != len(sides[1].Columns) {
		return fault.New(fault.Syntax, "each UNION query must have the same number of columns")
	}
	columns := slices.Clone(sides[0].Columns)
	exprs := [][]expr.Resolved{untyped(sides[0], before), untyped(sides[1], other.steps)}
	for i := range columns {
		left, right := exprs[0][i], exprs[1][i]
		left.Value.Type, right.Value.Type = left.Type, right.Type
		if columns[i].Type, err = commonType("UNION", typeAmong(left.Value, right.Type), typeAmong(right.Value, left.Type)); err != nil {
			return err
		}
		for _, side := range exprs {
			if side[i], err = side[i].Assign(columns[i].Type, a.zone); err != nil {
				return err
			}
		}
	}
	for i, side := range sides {
		if !slices.Equal(side.Columns.Types(), columns.Types()) {
			sides[i] = &Resolved{Operator: ProjectionOp{exprs[i]}, Input: side, Columns: columns}
		}
	}
	a.plan = sides[0]
	a.addColumns(UnionOp{sides[1]}, columns, "")
	return nil
}

// untyped refers to a side's columns, but gives a bare NULL or quoted literal in its
// select list as it was written, since the other side decides its type.
func untyped(side *Resolved, steps []step) []expr.Resolved {
	exprs := refsTo(side.Columns)
	if last := steps[len(steps)-1]; last.kind == projectionStep {
		for i, e := range last.exprs {
			if e.Op == expr.OpLiteral && e.Value.Type == column.Unknown {
				exprs[i] = expr.Const(e.Value)
			}
		}
	}
	return exprs
}

func (UnionOp) name() string                { return "UnionAll" }
func (UnionOp) describe(*Resolved) []string { return []string{""} }
func (u UnionOp) mapExprs(exprMap) Operator { return u }
