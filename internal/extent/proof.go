package extent

import (
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/plan"
)

// Proof tells from an extent that reading a view cannot fail.
type Proof struct {
	op plan.AggregateOp
	// above is the selections and projections over the aggregate.
	above []*plan.Resolved
	// measured is the aggregate's columns whose input is in an extent.
	measured []int
}

// NewProof returns the proof for a view's plan, or nil if the types alone show that no
// rows can make it fail.
func NewProof(view *plan.Resolved) *Proof {
	steps := view.Steps()
	at := slices.IndexFunc(steps, func(step *plan.Resolved) bool { _, ok := step.Operator.(plan.AggregateOp); return ok })
	p := &Proof{op: steps[at].Operator.(plan.AggregateOp), above: steps[at+1:]}
	const mostRows = 1 << 62
	doubtful, holds := p.follow(Extent{Rows: mostRows})
	if holds {
		return nil
	}
	slices.Sort(doubtful)
	p.measured = slices.DeleteFunc(slices.Compact(doubtful), func(i int) bool {
		input, ok := inputOf(p.op, i)
		return !ok || input.Type.Layout() == column.StringLayout
	})
	return p
}

// Inputs returns what [Extent.Add] takes, over the input of the view's aggregate as a
// feed has it. The last is the rows' weight, or a boolean if they have none.
func (p *Proof) Inputs(op plan.AggregateOp) (inputs []expr.Resolved) {
	for _, i := range p.measured {
		input, _ := inputOf(op, i)
		inputs = append(inputs, input)
	}
	if op.Weight != nil {
		return append(inputs, *op.Weight)
	}
	return append(inputs, expr.Const(column.ValueOf(true)))
}

// Restore returns a stored extent as this proof needs it. One that measured other inputs
// tells nothing of these.
func (p *Proof) Restore(e Extent) Extent {
	if e.Rows > 0 && (!slices.Equal(e.Of, p.measured) || len(e.Inputs) != len(e.Of)) {
		const most = math.MaxFloat64
		e.Inputs = slices.Repeat([]Values{{Most: most, Total: most, Fine: most, Zero: true, Negative: true, Wild: true}}, len(p.measured))
	}
	e.Of = p.measured
	return e
}

// inputOf returns what one of an aggregate's columns gets its size from.
func inputOf(op plan.AggregateOp, i int) (_ expr.Resolved, ok bool) {
	if i < len(op.Keys) {
		return op.Keys[i], true
	}
	call := op.Calls[i-len(op.Keys)]
	if call.Name == "count" || call.Name == "approx_count_distinct" {
		return call, false
	}
	return call.Args[0], true
}

// Holds reports whether every group of rows within an extent can be read.
func (p *Proof) Holds(e Extent) bool {
	if e.Rows == 0 {
		return true
	}
	_, holds := p.follow(e)
	return holds
}

// follow takes bounds through the plan. It lists the aggregate's columns that lead to a doubt.
func (p *Proof) follow(e Extent) (doubtful []int, holds bool) {
	holds = true
	note := func(b bound) bound {
		if b.doubt {
			doubtful, holds = append(doubtful, b.from...), false
		}
		return b
	}
	columns := make([]bound, len(p.op.Keys)+len(p.op.Calls))
	for i := range columns {
		b := p.column(i, e)
		b.from = []int{i}
		columns[i] = note(b)
	}
	for _, step := range p.above {
		switch op := step.Operator.(type) {
		case plan.SelectionOp:
			note(scope{columns: columns}.bound(op.Predicate))
		case plan.ProjectionOp:
			next := make([]bound, len(op.Exprs))
			for i, r := range op.Exprs {
				next[i] = note(scope{columns: columns}.bound(r))
			}
			columns = next
		default:
			holds = false
		}
	}
	return doubtful, holds
}

// column bounds one of the aggregate's columns.
func (p *Proof) column(i int, e Extent) bound {
	input, sized := inputOf(p.op, i)
	if !sized {
		return p.count(input, e.Rows)
	}
	in := anyOf(input.Type)
	in.Total = in.Most * e.Rows
	if at, ok := slices.BinarySearch(p.measured, i); ok {
		in = e.Inputs[at]
	}
	if in.Fine == math.MaxFloat64 {
		in.Fine = math.Inf(1)
	}
	b := bound{Values: in}
	if i < len(p.op.Keys) {
		if w := p.op.Window; w != nil && (slices.Contains(w.Starts, i) || slices.Contains(w.Ends, i)) {
			b.Most += 101 * 366 * secondsPerDay // what was measured may be a slice of the longest window
		}
		return b
	}
	call := p.op.Calls[i-len(p.op.Keys)]
	b.nullWith = identity(input)
	switch call.Name {
	case "min", "max", "any_value", "arg_min", "arg_max", "first_value", "last_value", "bool_and", "bool_or", "every":
		return b
	case "approx_percentile":
		b.Most, b.Fine, b.Zero = 2*in.Most, math.Inf(1), true
		return b
	case "sum":
		b.Most, b.Zero, b.Fine = in.Total, in.Zero || in.Negative, in.afterAdding(input.Type)
	case "avg":
		b.Zero, b.Fine = in.Zero || in.Negative, in.afterAdding(input.Type)*e.Rows
		if b.Zero = b.Zero || math.IsInf(b.Fine, 1); input.Type.Kind == column.KindInterval || input.Type.Layout() == column.FloatLayout {
			b.Most = in.Total // it is added up in its own type
		}
	case "stddev", "stddev_samp", "stddev_pop":
		b.Most, b.Fine, b.Zero, b.Negative = 2*in.Most, math.Inf(1), true, false
	case "variance", "var_samp", "var_pop":
		b.Most, b.Fine, b.Zero, b.Negative = 2*in.Most*in.Most, math.Inf(1), true, false
	default:
		b.doubt = true
	}
	return b.as(call.Type)
}

func identity(r expr.Resolved) string { return fmt.Sprint(r, r.Columns()) }

func (p *Proof) count(call expr.Resolved, rows float64) bound {
	b := bound{Values: Values{Most: rows, Fine: 1, Zero: true}}
	switch {
	case call.Name != "count":
		b.Most *= 2
	case len(call.Args) > 0:
		b.zeroWith = identity(call.Args[0])
	default: // a group has rows, unless it is the only one and they were taken back
		b.Zero = len(p.op.Keys) == 0 && p.op.Weight != nil
	}
	return b
}
