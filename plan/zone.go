package plan

import (
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/window"
)

// Under returns the plan with its time zones looked up in zones. With nil it stays as it is.
func (r *Resolved) Under(zones window.Zones) *Resolved {
	if zones == nil {
		return r
	}
	under := func(e expr.Resolved) expr.Resolved { return e.Under(zones) }
	return r.RewriteAll(func(step *Resolved) *Resolved {
		switch op := step.Operator.mapExprs(under).(type) {
		case WindowOp:
			op.zones = zones
			step.Operator = op
		case JoinOp:
			op.RightKeys = mapped(op.RightKeys, under)
			step.Operator = op
		default:
			step.Operator = op
		}
		return step
	})
}

// ListLiterals returns the literals in the expressions of the plan's last step.
func (r *Resolved) ListLiterals() (literals []column.Value) {
	var collect func(expr.Resolved) expr.Resolved
	collect = func(e expr.Resolved) expr.Resolved {
		if e.Op == expr.OpLiteral {
			literals = append(literals, e.Value)
		}
		for _, arg := range e.Args {
			collect(arg)
		}
		return e
	}
	r.Operator.mapExprs(collect)
	return literals
}

// ReadsZone reports whether an expression of the plan's last step, or of that step's
// second input, may depend on the rules of the zone with a name.
func (r *Resolved) ReadsZone(name string) (reads bool) {
	r.Operator.mapExprs(func(e expr.Resolved) expr.Resolved {
		reads = reads || e.ReadsZone(name)
		return e
	})
	return reads || slices.ContainsFunc(r.Right().AllSteps(), func(step *Resolved) bool { return step.ReadsZone(name) })
}
