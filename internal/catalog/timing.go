package catalog

import (
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/window"
)

// Timing is how a source's watermark moves.
type Timing struct {
	// Delay is how far the watermark trails the event time.
	Delay window.Duration `json:"Delay,omitzero"`
	// A row more than MaxFuture ahead of the clock moves no watermark.
	MaxFuture time.Duration `json:"MaxFuture"`
	// After IdleTimeout of silence, the watermark moves at the clock's pace.
	IdleTimeout time.Duration `json:"IdleTimeout"`
}

// Emit says when a view's rows show. The zero value is on every update.
type Emit struct {
	OnClose bool           `json:"OnClose,omitzero"`
	Every   *plan.Schedule `json:"Every,omitzero"`
}

// String spells the clause without its first word.
func (e Emit) String() string {
	switch {
	case e.OnClose:
		return "on window close"
	case e.Every != nil:
		return "every " + e.Every.Every.String()
	}
	return "on update"
}

// ContinuousQuery is the query that a view is the target of. Its schedule is in the
// view's plan.
type ContinuousQuery struct {
	ID string `json:"ID"`
	// Text is only ever shown.
	Text    string `json:"Text"`
	Discard bool   `json:"Discard,omitzero"`
	Fill    *Fill  `json:"Fill,omitzero"`
	// Dropped is set once the query is gone and only its target is left.
	Dropped bool `json:"Dropped,omitzero"`
}

// Fill says what a continuous query's empty buckets hold.
type Fill struct {
	Method FillMethod `json:"Method"`
	// Roles and Values have an element for each column of the target.
	Roles  []FillRole     `json:"Roles"`
	Values []column.Value `json:"Values"`
}

// FillMethod is how an empty bucket's aggregates are made up.
type FillMethod string

// The methods.
const (
	FillNull     FillMethod = "null"
	FillPrevious FillMethod = "previous"
	FillLinear   FillMethod = "linear"
	FillConstant FillMethod = "constant"
)

// FillRole is what a column holds in an empty bucket.
type FillRole string

// The roles.
const (
	FillTime    FillRole = "time"    // the bucket's start
	FillKey     FillRole = "key"     // what the other rows of its series have
	FillLiteral FillRole = "literal" // its value
	FillMethods FillRole = "filled"  // what the method gives
)

// NewFill works out how to fill each of a target's columns.
func (v *View) NewFill(method FillMethod, constant expr.Expr, zone *time.Location) (*Fill, error) {
	projection, ok := v.Plan.Operator.(plan.ProjectionOp)
	if !ok {
		projection = v.Plan.Project(v.Plan.Columns.Positions()).Operator.(plan.ProjectionOp)
	}
	fill, keys := &Fill{Method: method}, len(v.op().Keys)
	for c, e := range projection.Exprs {
		role, value := FillMethods, column.Null(e.Type)
		varies := func(i int) bool { return i >= keys || i == v.Time }
		switch {
		case e.Op == expr.OpLiteral:
			role, value = FillLiteral, e.Value
		case e.Op == expr.OpColumn && e.Index == v.Time:
			role = FillTime
		case !slices.ContainsFunc(e.Columns(), varies):
			role = FillKey
		case method == FillConstant:
			var err error
			if value, err = plan.Constant(constant, e.Type, zone); err != nil {
				return nil, fault.Locate(fault.Within(err, "FILL for column %q", v.Plan.Columns[c].Name), constant.Position)
			}
		}
		fill.Roles, fill.Values = append(fill.Roles, role), append(fill.Values, value)
	}
	return fill, nil
}

// Fill returns how the view's empty buckets are filled, or nil.
func (v *View) Fill() *Fill {
	if v.Query == nil {
		return nil
	}
	return v.Query.Fill
}

// Stopped reports whether the view is the target of a query that was dropped. It
// then takes no more rows.
func (v *View) Stopped() bool { return v.Query != nil && v.Query.Dropped }

// Schedule returns when the view is published or its query runs, or nil.
func (v *View) Schedule() (*window.Schedule, error) {
	stored := v.Emit.Every
	if v.Query != nil {
		stored = &v.Aggregate().Window().Operator.(plan.WindowOp).Resample.Schedule
	}
	if stored == nil {
		return nil, nil
	}
	schedule, err := stored.Load(v.Zones)
	return &schedule, err
}

// Check reports settings that the view cannot honour.
func (v *View) Check() error {
	for what, used := range map[string]bool{
		"EMIT ON WINDOW CLOSE": v.Emit.OnClose, "late = 'reject'": v.RejectLate, "retention": v.Retention != window.Duration{},
	} {
		if used && v.Table && v.op().Window == nil {
			return fault.New(fault.BadDefinition, "a table can have retention only if it was created with one")
		}
		if used && v.Definition().EventWindow() == nil {
			return fault.New(fault.BadDefinition, "%s needs a view that is grouped by windows of its source's event time", what).
				WithHint("use TUMBLE or HOP on the WATERMARK column, and group by window_start")
		}
	}
	switch r := v.Retention; {
	case r.Months < 0 || r.Days < 0 || r.Ticks < 0:
		return fault.New(fault.BadParameter, "retention must be greater than zero")
	case v.Query != nil && (v.RejectLate || v.Emit != Emit{}):
		return fault.New(fault.BadDefinition, "a continuous query's schedule says when its rows show, and its late rows amend them")
	case v.RejectLate && v.op().Weight != nil:
		return fault.New(fault.BadDefinition, "late = 'reject' needs an input whose rows never change, or a correction would be rejected too")
	case v.History < 1:
		return fault.New(fault.BadParameter, "history must be at least 1 change")
	}
	_, err := v.Schedule()
	return err
}
