package plan

import (
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

const seriesName = "generate_series"

// SeriesOp puts out the values from Start to Stop, both included, or none if any of
// the three is NULL. Step is an interval, or else has the others' type.
type SeriesOp struct {
	Start column.Value `json:"Start"`
	Stop  column.Value `json:"Stop"`
	Step  column.Value `json:"Step"`
	// Next, if a step has no fixed length, computes a value from the one before.
	Next *expr.Resolved `json:"Next,omitzero"`
}

// Series is SQL's generate_series, in a column of that name: integers, numerics, or
// timestamps an interval apart. Each value is the one before plus the step, in the
// plan's zone, so months from 31 January go on from the end of February.
func Series(start, stop, by expr.Expr) Plan {
	return Plan{}.with(step{kind: seriesStep, exprs: []expr.Expr{start, stop, by}})
}

func (a *analyzer) series(args []expr.Expr) error {
	values, err := a.constants(len(args), func(i int) expr.Expr { return args[i] })
	if err != nil {
		return err
	}
	types, ok := seriesTypes(values)
	if !ok {
		return fault.New(fault.UndefinedFunction, "function %s(%s) does not exist", seriesName,
			list(values, func(v column.Value) string { return v.Type.SQL() })).
			WithHint("it takes integers, numerics, or two timestamps and an interval")
	}
	for i, t := range types {
		args[i].Expect(t)
		if values[i], err = Constant(expr.Lit(values[i]), t, a.zone); err != nil {
			return fault.Locate(err, args[i].Position)
		}
	}
	op, columns := SeriesOp{Start: values[0], Stop: values[1], Step: values[2]}, column.Schema{{Name: seriesName, Type: types[0]}}
	if !op.Empty() && op.Direction() == 0 {
		return fault.New(fault.BadParameter, "step size cannot equal zero").At(args[2].Position)
	}
	if span := column.SpanOf(op.Step.Wide); types[2] == column.Interval && (span.Months != 0 || span.Days != 0 || types[0].Precision > 6) {
		next, err := over(expr.Call("+", operand(0), expr.Lit(op.Step)), a.zone, expr.Ref(columns, 0))
		if err != nil {
			return err
		}
		op.Next = &next
	}
	a.addColumns(op, columns, "")
	return nil
}

// seriesTypes returns the types that the start, the stop and the step convert to.
func seriesTypes(values []column.Value) ([]column.Type, bool) {
	types := mapped(values, func(v column.Value) column.Type { return v.Type })
	t, err := commonType("", types...)
	if err == nil && t.Kind == column.KindNumeric {
		t, err = commonType("", mapped(values, func(v column.Value) column.Type { return typeAmong(v, t) })...)
	}
	if t == column.Int16 {
		t = column.Int32
	}
	if err == nil && (t.IsInteger() || t.Kind == column.KindNumeric) {
		return slices.Repeat([]column.Type{t}, 3), true
	}
	t, err = commonType("", types[:2]...)
	if t == column.Date || types[0] == column.Unknown && types[1] == column.Unknown && types[2] == column.Interval {
		t = column.TimestampTZ
	}
	t.Precision = max(t.Precision, 6)
	return []column.Type{t, t, column.Interval}, err == nil && t.IsTimestamp() && (types[2] == column.Interval || types[2] == column.Unknown)
}

// Empty reports whether an argument is NULL.
func (s SeriesOp) Empty() bool { return s.Start.Null || s.Stop.Null || s.Step.Null }

// Direction returns the sign of the step.
func (s SeriesOp) Direction() int {
	switch {
	case s.Step.Type == column.Interval:
		return column.SpanOf(s.Step.Wide).Length().Sign()
	case s.Step.Type.IsInteger():
		return int(max(-1, min(s.Step.Int, 1)))
	}
	return s.Step.Wide.Sign()
}

func (SeriesOp) name() string                { return "Series" }
func (s SeriesOp) mapExprs(exprMap) Operator { return s }

func (s SeriesOp) describe(*Resolved) []string {
	return []string{expr.Const(s.Start).String() + " to " + expr.Const(s.Stop).String() + " by " + expr.Const(s.Step).String()}
}
