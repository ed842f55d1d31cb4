package plan

import (
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
)

// ScanOp reads a relation.
type ScanOp struct {
	Relation *Relation `json:"Relation"`
	// Columns are the positions in the relation of the columns that are read.
	Columns []int `json:"Columns,omitempty"`
	// Range limits the relation's time column, which is then among Columns.
	Range Range `json:"Range,omitzero"`
	// Key, if set, has a value for each column of the relation's Key.
	Key []column.Value `json:"Key,omitempty"`
	// NewestFirst says that only the newest time that passes the steps above is wanted.
	NewestFirst bool `json:"NewestFirst,omitzero"`
}

// OneRowOp puts out one row with no columns.
type OneRowOp struct{}

// SelectionOp keeps the rows for which the predicate is true.
type SelectionOp struct {
	Predicate expr.Resolved `json:"Predicate"`
}

// AggregateOp puts out one row per group: its keys, then its aggregates.
type AggregateOp struct {
	Keys []expr.Resolved `json:"Keys,omitempty"`
	// Calls are the aggregates, each an [expr.OpCall].
	Calls []expr.Resolved `json:"Calls,omitempty"`
	// Weight is each row's, if the input changes; see [CarryWeights].
	Weight *expr.Resolved `json:"Weight,omitzero"`
	// Unique says that no group ever has more than one row, as in a table's storage.
	Unique bool `json:"Unique,omitzero"`
	// KeepRows says that each group stands for as many rows as it counts.
	KeepRows bool `json:"KeepRows,omitzero"`
	// Window is nil unless a rule has found a window's edge among the keys.
	Window *WindowKeys `json:"Window,omitzero"`
	// Distribution is nil until a rule has chosen it.
	Distribution *Distribution `json:"Distribution,omitzero"`
	// TwoPhase says that rows are aggregated where they are read, so that only
	// partial results cross the exchange.
	TwoPhase bool `json:"TwoPhase,omitzero"`
}

// Distribution says which of an aggregate's keys choose a group's node.
type Distribution struct {
	// Key holds positions in the aggregate's keys. With none, it is Single.
	Key     []int        `json:"Key,omitempty"`
	Dropped []DroppedKey `json:"Dropped,omitempty"`
}

// DroppedKey is a group key that was left out of the distribution key.
type DroppedKey struct {
	Key    int    `json:"Key"`
	Reason string `json:"Reason"`
}

// ProjectionOp computes one column per expression.
type ProjectionOp struct {
	Exprs []expr.Resolved `json:"Exprs,omitempty"`
}

// OrderByOp sorts its input.
type OrderByOp struct {
	Keys []OrderKey `json:"Keys"`
	// Top, unless it is zero, is how many of the first rows are wanted.
	Top int64 `json:"Top,omitzero"`
}

// OrderKey is a [SortKey] that has been resolved.
type OrderKey struct {
	Expr       expr.Resolved `json:"Expr"`
	Descending bool          `json:"Descending"`
	NullsFirst bool          `json:"NullsFirst"`
}

// OffsetOp skips its first rows.
type OffsetOp struct {
	Rows int64 `json:"Rows"`
}

// LimitOp keeps its first rows.
type LimitOp struct {
	Rows int64 `json:"Rows"`
}

func (ScanOp) name() string       { return "Scan" }
func (OneRowOp) name() string     { return "OneRow" }
func (WindowOp) name() string     { return "Window" }
func (SelectionOp) name() string  { return "Selection" }
func (AggregateOp) name() string  { return "Aggregate" }
func (ProjectionOp) name() string { return "Projection" }
func (OrderByOp) name() string    { return "OrderBy" }
func (OffsetOp) name() string     { return "Offset" }
func (LimitOp) name() string      { return "Limit" }

type exprMap = func(expr.Resolved) expr.Resolved

func (s ScanOp) mapExprs(exprMap) Operator   { return s }
func (o OneRowOp) mapExprs(exprMap) Operator { return o }
func (o OffsetOp) mapExprs(exprMap) Operator { return o }
func (l LimitOp) mapExprs(exprMap) Operator  { return l }

func (w WindowOp) mapExprs(f exprMap) Operator {
	w.Time = f(w.Time)
	return w
}

func (s SelectionOp) mapExprs(f exprMap) Operator { return SelectionOp{f(s.Predicate)} }

func (p ProjectionOp) mapExprs(f exprMap) Operator { return ProjectionOp{mapped(p.Exprs, f)} }

func (a AggregateOp) mapExprs(f exprMap) Operator {
	if a.Keys = mapped(a.Keys, f); a.Weight != nil {
		a.Weight = new(f(*a.Weight))
	}
	a.Calls = mapped(a.Calls, func(call expr.Resolved) expr.Resolved {
		call.Args = mapped(call.Args, f)
		return call
	})
	return a
}

func (o OrderByOp) mapExprs(f exprMap) Operator {
	o.Keys = mapped(o.Keys, func(key OrderKey) OrderKey {
		key.Expr = f(key.Expr)
		return key
	})
	return o
}

func mapped[A, B any](from []A, f func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = f(a)
	}
	return to
}
