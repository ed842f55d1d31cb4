package mview

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// Filter narrows a read. See [Key] and [Between].
type Filter struct {
	column string
	value  column.Value
	// wallClock is the value for a column with no zone, if it is a time.
	wallClock column.Value
	isTime    bool

	from, to time.Time
}

// Key keeps the rows in which a column has a value; [column.Null] finds NULL. A
// read that gives every column of the distribution key touches one node. A
// time.Time matches the value that [Append] would store for it in that column.
func Key[T column.Scalar](name string, value T) Filter {
	f := Filter{column: name, value: column.ValueOf(value)}
	f.wallClock = f.value
	if t, ok := any(value).(time.Time); ok {
		_, offset := t.Zone()
		f.wallClock = column.ValueOf(t.Add(time.Duration(offset) * time.Second))
		f.wallClock.Type.Kind = column.KindTimestamp
		f.isTime = true
	}
	return f
}

// Between keeps the windows that start in [from, to). A zero time leaves that end
// open. In a view with no window it applies to the first date or timestamp key.
func Between(from, to time.Time) Filter { return Filter{from: from, to: to} }

// Get reads the one row that the filters pick out, which must give each of the
// view's key columns. Fields are matched as in [Rows].
func Get[T any](ctx context.Context, db *DB, view string, key ...Filter) (row T, found bool, err error) {
	v, err := db.relations.Load().view(view)
	if err != nil {
		return row, false, err
	}
	for _, name := range v.rowKey {
		if !slices.ContainsFunc(key, func(f Filter) bool { return f.column == name }) {
			return row, false, fault.New(fault.BadParameter, "a row of %q needs a key for %q", view, name).
				WithHint("its key is %s; Scan reads many rows", strings.Join(v.rowKey, ", "))
		}
	}
	reader, err := readerOf[T](v)
	if err != nil {
		return row, false, err
	}
	rows, done, err := reader.seek(ctx, db, key)
	if !done && err == nil {
		for next, failure := range Scan[T](ctx, db, view, slices.Clone(key)...) {
			if rows, err = append(rows, next), failure; len(rows) > 1 {
				break
			}
		}
	}
	if err == nil && len(rows) > 1 {
		err = fault.New(fault.BadParameter, "more than one row of %q has that key", view).
			WithHint("the view does not show every column that it groups by")
	}
	if err != nil || len(rows) == 0 {
		return row, false, err
	}
	return rows[0], true, nil
}

// Scan reads the rows that pass the filters, as structs; fields are matched as in
// [Rows]. If the filters give the distribution key, or the view has none, rows
// come in time order. Otherwise they come in no order.
func Scan[T any](ctx context.Context, db *DB, view string, filters ...Filter) iter.Seq2[T, error] {
	r := db.relations.Load()
	v, err := r.view(view)
	if err != nil {
		return failed[T](err)
	}
	reader, err := readerOf[T](v)
	if err != nil {
		return failed[T](err)
	}
	return func(yield func(T, error) bool) {
		rows, done, err := reader.seek(ctx, db, filters)
		if done && err == nil {
			for i := 0; i < len(rows) && yield(rows[i], nil); i++ {
			}
			return
		}
		columns := v.relation.Columns.Pick(reader.decoder.Columns())
		var result *Result
		if err == nil {
			result, err = db.queryPlan(ctx, r, v.scan(columns, filters))
		}
		if err != nil {
			failed[T](err)(yield)
			return
		}
		decoded[T](result, reader.decoder, columns.Positions())(yield)
	}
}

// ScanArrow is [Scan] for Arrow batches. Retain one to keep it past the next.
func (db *DB) ScanArrow(ctx context.Context, view string, filters ...Filter) iter.Seq2[arrow.RecordBatch, error] {
	r := db.relations.Load()
	v, err := r.view(view)
	if err != nil {
		return failed[arrow.RecordBatch](err)
	}
	result, err := db.queryPlan(ctx, r, v.scan(v.Definition().Plan.Columns, filters))
	if err != nil {
		return failed[arrow.RecordBatch](err)
	}
	return result.Arrow()
}

func between(filters []Filter) (from, to time.Time) {
	for i := range filters {
		f := &filters[i]
		if from.IsZero() || f.from.After(from) {
			from = f.from
		}
		if to.IsZero() || !f.to.IsZero() && f.to.Before(to) {
			to = f.to
		}
	}
	return from, to
}

// valueFor returns the filter's value for a column of some type.
func (f *Filter) valueFor(t column.Type) column.Value {
	value := f.wallClock
	if t.Kind == column.KindTimestampTZ {
		value = f.value
	}
	if !f.isTime || !t.IsDatetime() || value.Type == t {
		return value
	}
	if t.IsTimestamp() && t.Precision == 6 { // the common case needs no compiled cast
		return column.Value{Type: t, Int: civil.FloorDiv(value.Int, 1000)}
	}
	stored, err := plan.Constant(expr.Lit(value), t, time.UTC)
	if err != nil {
		return value // the comparison finds no row, or reports the mismatch
	}
	return stored
}

func (v *openView) scan(columns column.Schema, filters []Filter) plan.Plan {
	from, to := between(filters)
	p := plan.ScanRange(v.State.Name(), from, to)
	for _, f := range filters {
		value := f.value
		if i := v.Definition().Plan.Columns.Index(f.column); i >= 0 {
			value = f.valueFor(v.Definition().Plan.Columns[i].Type)
		}
		switch {
		case value == column.Value{} && f.column == "":
		case value.Null:
			p = p.Selection(expr.Call("is null", expr.Col(f.column)))
		default:
			p = p.Selection(expr.Col(f.column).Eq(expr.Lit(value)))
		}
	}
	exprs := make([]expr.Expr, len(columns))
	for i, field := range columns {
		exprs[i] = expr.Col(field.Name)
	}
	return p.Projection(exprs...)
}
