package plan

import (
	"slices"

	"github.com/weir/weir/expr"
)

// pushIntoJoin is [push] for a join. As in PostgreSQL, a term over one side may run
// before the join, on rows that the join would drop.
func pushIntoJoin(r *Resolved, op JoinOp, terms []expr.Resolved) *Resolved {
	width := len(r.Input.Columns)
	// A comparison with a value drops the rows that were padded with NULLs.
	op.Outer = op.Outer && (op.AsOf || op.First || !slices.ContainsFunc(terms, func(term expr.Resolved) bool {
		b, ok := boundOf(term)
		return ok && b.column >= width
	}))
	var left, right, on, above []expr.Resolved
	if op.Residual != nil {
		on = Conjuncts(*op.Residual)
	}
	for _, term := range terms {
		// A look-up keeps the shape that it was given, and fails on no more rows.
		switch {
		case sideOf(term, width)&rightSide == 0 && (!op.AsOf || cannotFail(term)):
			left = append(left, term)
		case op.Outer || op.AsOf:
			above = append(above, term)
		default:
			on = append(slices.Clip(on), term)
		}
	}
	if !op.AsOf {
		var first, both []expr.Resolved
		for _, term := range on {
			switch s := sideOf(term, width); {
			case s&leftSide == 0:
				right = append(right, shift(term, -width))
			case s == leftSide && !op.Outer:
				first = append(first, term)
			default:
				both = append(both, term)
			}
		}
		op, left = op.matching(both, width), append(first, left...)
		fromLeft := implied(left, op.LeftKeys, op.RightKeys)
		if !op.Outer {
			left = append(left, implied(right, op.RightKeys, op.LeftKeys)...)
		}
		right = append(right, fromLeft...)
	}
	op.Right = push(op.Right, right)
	return filtered(&Resolved{Operator: op, Input: push(r.Input, left), Columns: r.Columns}, above)
}

// implied returns the bounds on one side's keys as bounds on the other's, so that
// both scans are narrowed.
func implied(terms, keys, others []expr.Resolved) (bounds []expr.Resolved) {
	for _, term := range terms {
		b, ok := boundOf(term)
		for i, key := range keys {
			if ok && key.Op == expr.OpColumn && key.Index == b.column && others[i].Op == expr.OpColumn {
				bounds = append(bounds, term.Substitute(func(expr.Resolved) expr.Resolved { return others[i] }))
				break
			}
		}
	}
	return bounds
}
