package plan

import (
	"slices"

	"github.com/weir/weir/expr"
)

// PushProjections drops the columns and aggregates that nothing reads, down to
// the scan, so that a file's unused columns are never decoded.
func PushProjections(r *Resolved) (*Resolved, error) {
	r, _ = prune(r, slices.Repeat([]bool{true}, len(r.Columns)))
	return r, nil
}

// prune returns a plan with at least the needed columns of r, and the positions
// that its columns had in r.
func prune(r *Resolved, needed []bool) (*Resolved, []int) {
	needed = slices.Clone(needed)
	operator, passes := r.Operator, false
	switch op := r.Operator.(type) {
	case ScanOp:
		if op.Range.Limited {
			needed[r.Columns.Index(op.Relation.Time)] = true
		}
		op.Columns = keep(op.Columns, needed)
		operator = op
	case JoinOp:
		return pruneJoin(r, op, needed)
	case UnionOp:
		wanted := keep(r.Columns.Positions(), needed)
		return &Resolved{Operator: UnionOp{pruneExactly(op.Right, needed)}, Input: pruneExactly(r.Input, needed), Columns: r.Columns.Pick(wanted)}, wanted
	case ValuesOp:
		op.Columns = keep(op.Columns, needed)
		operator = op
	case SeriesOp:
		needed[0] = true
	case ProjectionOp:
		operator = ProjectionOp{keep(op.Exprs, needed)}
	case AggregateOp:
		for i := range op.Keys {
			needed[i] = true
		}
		if op.KeepRows {
			needed[len(op.Keys)] = true
		}
		op.Calls = keep(op.Calls, needed[len(op.Keys):])
		operator = op
	case RankOp:
		needed[len(r.Input.Columns)], passes = true, true
	case WindowOp:
		start := len(r.Input.Columns)
		needed[start] = true
		op.NoEnd = op.NoEnd || !needed[start+1]
		operator, passes = op, true
	default:
		passes = true
	}
	step := &Resolved{Operator: operator}
	if r.Input != nil {
		reads := make([]bool, len(r.Input.Columns))
		if passes {
			copy(reads, needed)
		}
		mapRefs(operator, func(i int) int { reads[i] = true; return i })
		var had []int
		step.Input, had = prune(r.Input, reads)
		step.Operator = mapRefs(operator, func(i int) int { return slices.Index(had, i) })
		if passes {
			for _, i := range had {
				needed[i] = true
			}
		}
	}
	step.Columns = keep(r.Columns, needed)
	return step, keep(r.Columns.Positions(), needed)
}

// pruneExactly returns a plan with the needed columns of r and no others.
func pruneExactly(r *Resolved, needed []bool) *Resolved {
	pruned, had := prune(r, needed)
	return pruned.only(keep(pruned.Columns.Positions(), mapped(had, func(i int) bool { return needed[i] })))
}

func pruneJoin(r *Resolved, op JoinOp, needed []bool) (*Resolved, []int) {
	width := len(r.Input.Columns)
	mapRefs(op, func(i int) int { needed[i] = true; return i })
	for _, key := range op.RightKeys {
		for _, i := range key.Columns() {
			needed[width+i] = true
		}
	}
	left, had := prune(r.Input, needed[:width])
	right, rightHad := prune(op.Right, needed[width:])
	op.Right, op.RightKeys = right, mapped(op.RightKeys, func(key expr.Resolved) expr.Resolved {
		return renumber(key, func(i int) int { return slices.Index(rightHad, i) })
	})
	for _, i := range rightHad {
		had = append(had, width+i)
	}
	return &Resolved{Operator: mapRefs(op, func(i int) int { return slices.Index(had, i) }), Input: left, Columns: r.Columns.Pick(had)}, had
}

func mapRefs(operator Operator, position func(int) int) Operator {
	return operator.mapExprs(func(e expr.Resolved) expr.Resolved { return renumber(e, position) })
}

func renumber(e expr.Resolved, position func(int) int) expr.Resolved {
	return e.Substitute(func(ref expr.Resolved) expr.Resolved {
		ref.Index = position(ref.Index)
		return ref
	})
}

func keep[T any](items []T, needed []bool) []T {
	kept := make([]T, 0, len(items))
	for i, item := range items {
		if needed[i] {
			kept = append(kept, item)
		}
	}
	return kept
}
