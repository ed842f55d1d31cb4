package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/stored"
)

// Resolved is a plan in which every name is a position and every value has a
// type. It is plain data, which the catalog stores, and is never changed in
// place: rules build new plans.
type Resolved struct {
	Operator Operator
	// Input is nil for a scan, and the left side of a join or a union.
	Input *Resolved
	// Columns is what the operator puts out.
	Columns column.Schema
}

// Operator is one of this package's types whose name ends in Op.
type Operator interface {
	name() string
	// describe returns the operator's line in a printed plan, and any notes.
	describe(r *Resolved) []string
	// mapExprs returns a copy with each expression replaced.
	mapExprs(func(expr.Resolved) expr.Resolved) Operator
}

// Steps returns the plan's operators in the order that rows pass through them,
// leaving out every [Resolved.Right].
func (r *Resolved) Steps() []*Resolved {
	var steps []*Resolved
	for ; r != nil; r = r.Input {
		steps = append(steps, r)
	}
	slices.Reverse(steps)
	return steps
}

// Right returns the second input of a join or a union, or else nil.
func (r *Resolved) Right() *Resolved {
	switch op := r.Operator.(type) {
	case JoinOp:
		return op.Right
	case UnionOp:
		return op.Right
	}
	return nil
}

// WithRight returns a join or a union with another second input.
func (r *Resolved) WithRight(right *Resolved) *Resolved {
	step := *r
	switch op := r.Operator.(type) {
	case JoinOp:
		op.Right = right
		step.Operator = op
	case UnionOp:
		step.Operator = UnionOp{right}
	}
	return &step
}

// AllSteps is like [Resolved.Steps], with the steps of every branch.
func (r *Resolved) AllSteps() []*Resolved { return r.appendSteps(nil) }

func (r *Resolved) appendSteps(steps []*Resolved) []*Resolved {
	if r == nil {
		return steps
	}
	return append(r.Right().appendSteps(r.Input.appendSteps(steps)), r)
}

// Scans returns the scans of every branch, from left to right.
func (r *Resolved) Scans() []*Resolved {
	return slices.DeleteFunc(r.AllSteps(), func(step *Resolved) bool {
		_, ok := step.Operator.(ScanOp)
		return !ok
	})
}

// RewriteAll is like [Resolved.Rewrite], for the steps of every branch.
func (r *Resolved) RewriteAll(rewrite func(step *Resolved) *Resolved) *Resolved {
	return r.Rewrite(func(step *Resolved) *Resolved {
		if right := step.Right(); right != nil {
			step = step.WithRight(right.RewriteAll(rewrite))
		}
		return rewrite(step)
	})
}

// Rewrite returns the plan with each of its [Resolved.Steps] replaced, in order.
// rewrite gets a copy whose input has been rewritten, and may change it.
func (r *Resolved) Rewrite(rewrite func(step *Resolved) *Resolved) *Resolved {
	step := *r
	if r.Input != nil {
		step.Input = r.Input.Rewrite(rewrite)
	}
	return rewrite(&step)
}

// Project returns a plan that puts out the given columns of r.
func (r *Resolved) Project(positions []int) *Resolved {
	exprs := make([]expr.Resolved, len(positions))
	for i, position := range positions {
		exprs[i] = expr.Ref(r.Columns, position)
	}
	return &Resolved{Operator: ProjectionOp{Exprs: exprs}, Input: r, Columns: r.Columns.Pick(positions)}
}

// only is like Project, but adds no step that would change nothing.
func (r *Resolved) only(positions []int) *Resolved {
	if slices.Equal(positions, r.Columns.Positions()) {
		return r
	}
	return r.Project(positions)
}

func refsTo(columns column.Schema) []expr.Resolved {
	return mapped(columns.Positions(), func(i int) expr.Resolved { return expr.Ref(columns, i) })
}

// Equal reports whether two plans are the same.
func (r *Resolved) Equal(other *Resolved) bool {
	a, errA := json.Marshal(r)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

type storedStep struct {
	Name     string          `json:"Name"`
	Operator json.RawMessage `json:"Operator"`
	Columns  column.Schema   `json:"Columns,omitempty"`
}

// MarshalJSON writes the plan as a list of steps, from the scan upwards.
func (r *Resolved) MarshalJSON() ([]byte, error) {
	var steps []storedStep
	for _, step := range r.Steps() {
		operator, err := json.Marshal(step.Operator)
		if err != nil {
			return nil, err
		}
		steps = append(steps, storedStep{step.Operator.name(), operator, step.Columns})
	}
	return json.Marshal(steps)
}

// UnmarshalJSON reads what [Resolved.MarshalJSON] wrote.
func (r *Resolved) UnmarshalJSON(data []byte) error {
	var steps []storedStep
	if err := stored.Decode(data, &steps); err != nil {
		return err
	}
	var input *Resolved
	for _, step := range steps {
		decode := decoders[step.Name]
		if decode == nil {
			return fmt.Errorf("unknown operator %q", step.Name)
		}
		operator, err := decode(step.Operator)
		if err != nil {
			return err
		}
		input = &Resolved{Operator: operator, Input: input, Columns: step.Columns}
		*r = *input
	}
	return nil
}

var decoders = map[string]func([]byte) (Operator, error){
	ScanOp{}.name():       decode[ScanOp],
	OneRowOp{}.name():     decode[OneRowOp],
	WindowOp{}.name():     decode[WindowOp],
	SelectionOp{}.name():  decode[SelectionOp],
	AggregateOp{}.name():  decode[AggregateOp],
	ProjectionOp{}.name(): decode[ProjectionOp],
	OrderByOp{}.name():    decode[OrderByOp],
	OffsetOp{}.name():     decode[OffsetOp],
	LimitOp{}.name():      decode[LimitOp],
	JoinOp{}.name():       decode[JoinOp],
	UnionOp{}.name():      decode[UnionOp],
	ValuesOp{}.name():     decode[ValuesOp],
	RankOp{}.name():       decode[RankOp],
	SeriesOp{}.name():     decode[SeriesOp],
}

func decode[T Operator](data []byte) (Operator, error) {
	var operator T
	err := stored.Decode(data, &operator)
	return operator, err
}
