package plan

import "github.com/weir/weir/expr"

// operations counts the vectors that running a plan keeps at once, each as long as a batch.
func (r *Resolved) operations() (n int) {
	if r == nil {
		return 0
	}
	r.Operator.mapExprs(func(e expr.Resolved) expr.Resolved {
		n += e.Operations()
		return e
	})
	switch r.Operator.(type) {
	case UnionOp: // one side is done before the other starts
		return max(r.Input.operations(), r.Right().operations())
	case SelectionOp, JoinOp:
		n += len(r.Columns)
	}
	return n + r.Input.operations() + r.Right().operations()
}
