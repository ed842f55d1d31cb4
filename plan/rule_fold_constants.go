package plan

import (
	"github.com/weir/weir/expr"
)

// FoldConstants computes once what does not depend on the row, and removes a
// selection that is always true.
func FoldConstants(r *Resolved) (*Resolved, error) {
	var failure error
	var folder expr.Folder
	fold := func(e expr.Resolved) expr.Resolved {
		if failure == nil {
			e, failure = folder.Fold(e)
		}
		return e
	}
	r = r.RewriteAll(func(step *Resolved) *Resolved {
		step.Operator = step.Operator.mapExprs(fold)
		switch op := step.Operator.(type) {
		case SelectionOp:
			if isTrue(op.Predicate) {
				return step.Input
			}
		case JoinOp:
			if op.RightKeys = mapped(op.RightKeys, fold); op.Residual != nil && isTrue(*op.Residual) {
				op.Residual = nil
			}
			step.Operator = op
		}
		return step
	})
	return r, failure
}

func isTrue(e expr.Resolved) bool { return e.Op == expr.OpLiteral && !e.Value.Null && e.Value.Int == 1 }
