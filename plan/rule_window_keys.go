package plan

import (
	"cmp"
	"slices"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// FindWindowKeys tells each aggregate which of its keys are a window's edges.
//
// Sliced windows exist only after the aggregate, so there their edges may be used
// in no other way below it. Conditions on the edges alone are moved above it.
func FindWindowKeys(r *Resolved) (*Resolved, error) {
	var f edgeFinder
	r = r.Rewrite(f.visit)
	if f.sliced {
		f.refuse()
	}
	return r, f.err
}

type edge uint8

const (
	notEdge edge = iota
	startEdge
	endEdge
)

// edgeFinder follows a window's edges up a plan.
type edgeFinder struct {
	edges  []edge // for each column of the step below
	sliced bool
	// lifted are conditions in which a reference's Index is its edge.
	lifted []expr.Resolved
	err    error
}

func (f *edgeFinder) refuse() {
	f.err = cmp.Or(f.err, error(fault.New(fault.Unsupported,
		"overlapping windows must be grouped by window_start or window_end as they are").
		WithHint("compute with them in the select list or in HAVING, not in a key or an aggregate's argument")))
}

func (f *edgeFinder) visit(step *Resolved) *Resolved {
	if right := step.Right(); right != nil {
		right, err := FindWindowKeys(right)
		step, f.err = step.WithRight(right), cmp.Or(f.err, err)
	}
	next := make([]edge, len(step.Columns))
	switch op := step.Operator.(type) {
	case WindowOp:
		if f.sliced {
			f.refuse()
		}
		f.sliced = op.Sliced()
		copy(next[len(step.Input.Columns):], []edge{startEdge, endEdge})
	case SelectionOp:
		if f.sliced {
			return filtered(step.Input, slices.DeleteFunc(slices.Clone(Conjuncts(op.Predicate)), f.lift))
		}
		copy(next, f.edges)
	case JoinOp:
		copy(next, f.edges)
		f.edges = next
		op.mapExprs(func(e expr.Resolved) expr.Resolved {
			if f.sliced && slices.ContainsFunc(e.Columns(), f.isEdge) {
				f.refuse()
			}
			return e
		})
	case UnionOp:
		if f.sliced {
			f.refuse()
		}
	case ProjectionOp:
		copy(next, mapped(op.Exprs, f.edgeOf))
	case AggregateOp:
		step = f.aggregate(step, op)
	default:
		if f.sliced {
			f.refuse()
		}
		copy(next, f.edges)
	}
	f.edges = next
	return step
}

func (f *edgeFinder) isEdge(column int) bool { return f.edges[column] != notEdge }

func (f *edgeFinder) edgeOf(e expr.Resolved) edge {
	if e.Op == expr.OpColumn {
		return f.edges[e.Index]
	}
	if f.sliced && slices.ContainsFunc(e.Columns(), f.isEdge) {
		f.refuse()
	}
	return notEdge
}

func (f *edgeFinder) lift(term expr.Resolved) bool {
	if !slices.ContainsFunc(term.Columns(), f.isEdge) {
		return false
	}
	f.lifted = append(f.lifted, term.Substitute(func(ref expr.Resolved) expr.Resolved {
		ref.Index = int(f.edges[ref.Index])
		return ref
	}))
	return true
}

func (f *edgeFinder) aggregate(step *Resolved, op AggregateOp) *Resolved {
	var keys [endEdge + 1][]int
	for i, key := range op.Keys {
		edge := f.edgeOf(key)
		keys[edge] = append(keys[edge], i)
	}
	keys[notEdge] = nil
	for _, call := range op.Calls {
		f.edgeOf(call)
	}
	if keys[startEdge] != nil || keys[endEdge] != nil {
		op.Window = &WindowKeys{Starts: keys[startEdge], Ends: keys[endEdge]}
		step.Operator = op
	} else if f.sliced {
		f.refuse()
	}
	terms := mapped(f.lifted, func(term expr.Resolved) expr.Resolved {
		return term.Substitute(func(ref expr.Resolved) expr.Resolved {
			if keys[ref.Index] == nil {
				f.refuse()
				return ref
			}
			return expr.Ref(step.Columns, keys[ref.Index][0])
		})
	})
	f.sliced, f.lifted = false, nil
	return filtered(step, terms)
}
