package catalog

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/window"
)

// A table is a source whose rows may be retracted, and a view that stores them.
// Every row has a number. An update retracts the old row under its number, and adds
// the new one under another, so a table's partial results merge in any order too.

// Constrain makes the source a table's, with the given columns as its primary key,
// and those and some others not NULL.
func (s *Source) Constrain(primaryKey, notNull []string) error {
	s.Table, s.PrimaryKey = true, slices.Clone(primaryKey)
	for i, name := range slices.Concat(primaryKey, notNull) {
		position := s.Columns.Index(name)
		switch {
		case position < 0:
			return fault.New(fault.UndefinedColumn, "column %q does not exist", name).Suggest(name, s.Columns.Names())
		case !slices.Contains(s.NotNull, position):
			s.NotNull = append(s.NotNull, position)
		case i < len(primaryKey):
			return fault.New(fault.DuplicateColumn, "column %q appears twice in the primary key", name)
		}
	}
	return nil
}

// KeyPositions returns where the primary key's columns are.
func (s *Source) KeyPositions() (positions []int) {
	for _, name := range s.PrimaryKey {
		positions = append(positions, s.Columns.Index(name))
	}
	return positions
}

// SetDefault gives a column the value of an expression where a write gives it none.
func (s *Source) SetDefault(name string, e expr.Expr) error {
	position := s.Columns.Index(name)
	if position < 0 {
		return fault.New(fault.UndefinedColumn, "column %q does not exist", name).Suggest(name, s.Columns.Names())
	}
	if s.Defaults = maps.Clone(s.Defaults); s.Defaults == nil {
		s.Defaults = map[int]expr.Expr{}
	}
	s.Defaults[position] = e
	_, err := s.Default(position, time.Unix(0, 0), nil)
	s.Defaults[position] = rewrite(e, func(e expr.Expr) expr.Expr { e.Position = 0; return e })
	return fault.Locate(err, e.Position)
}

// Default returns a column's default, for a write at some time.
func (s *Source) Default(position int, now time.Time, zone *time.Location) (column.Value, error) {
	e, ok := s.Defaults[position]
	if !ok {
		return column.Null(s.Columns[position].Type), nil
	}
	return plan.Constant(rewrite(e, func(e expr.Expr) expr.Expr {
		if e.Op == expr.OpCall && e.Name == "now" {
			return expr.Lit(now)
		}
		return e
	}), s.Columns[position].Type, zone)
}

func rewrite(e expr.Expr, f func(expr.Expr) expr.Expr) expr.Expr {
	e.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		e.Args[i] = rewrite(arg, f)
	}
	return f(e)
}

// RowName is what a table's row number is called in a plan. SQL cannot spell it.
const RowName = "\x00row"

// rowsTogether is how many rows in a row share a vnode, in a table with no primary key.
const rowsTogether = column.BatchRows

// NewStorage returns the view that stores a table's rows. Its first key is the row's
// number. With windowed, rows can expire: they are kept by the minute.
func (s *Source) NewStorage(id state.ViewID, zone *time.Location, windowed bool) (*View, error) {
	if windowed && s.Time == "" {
		return nil, fault.New(fault.BadDefinition, "retention needs a table with an event time").WithHint("name it with WATERMARK FOR")
	}
	// The table's own columns must not be taken for its window's edges.
	own := func(name string) string {
		if name == "window_start" || name == "window_end" {
			return "\x00" + name
		}
		return name
	}
	input := s.Relation
	input.Time, input.Columns = own(s.Time), slices.Concat(s.Columns, column.Schema{{Name: RowName, Type: column.Int64}})
	stored := slices.Clone(input.Columns)
	for i, field := range stored {
		input.Columns[i].Name = own(field.Name)
	}
	p, keys := plan.Scan(s.Name).In(zone), []expr.Expr{expr.Col(RowName)}
	for _, name := range s.PrimaryKey {
		keys = append(keys, expr.Col(own(name)))
	}
	if len(s.PrimaryKey) == 0 {
		keys = append(keys, expr.Call("/", expr.Col(RowName), expr.Lit(rowsTogether)))
	}
	distribution := &plan.Distribution{Key: make(column.Schema, len(keys)).Positions()[1:]}
	// A primary key must be looked for in every segment, so only retention is worth them.
	timeKey := -1
	if windowed {
		p, timeKey, keys = p.Tumble(expr.Col(input.Time), window.Fixed(time.Minute)), len(keys), append(keys, expr.Col("window_start"))
	} else if len(s.PrimaryKey) == 0 && s.Time != "" {
		timeKey, keys = len(keys), append(keys, expr.Col(input.Time))
	}
	var values, columns []expr.Expr
	for _, field := range s.Columns {
		e := expr.Col(own(field.Name))
		if !slices.ContainsFunc(keys, e.Equal) {
			e = expr.Call("any_value", e)
			values = append(values, e)
		}
		columns = append(columns, e.As(field.Name))
	}
	resolved, err := p.Aggregate(keys, values...).Projection(columns...).AnalyzeUnder(func(string) (*time.Location, error) { return zone, nil }, plan.Schema{s.Name: &input})
	if err != nil {
		return nil, err
	}
	place := func(r *plan.Resolved) (*plan.Resolved, error) {
		return r.Rewrite(func(step *plan.Resolved) *plan.Resolved {
			switch op := step.Operator.(type) {
			case plan.ScanOp:
				op.Columns = append(s.Columns.Positions(), plan.RowColumn)
				step.Operator, step.Columns = op, stored
			case plan.AggregateOp:
				op.Distribution, op.Unique = distribution, true
				step.Operator = op
			}
			return step
		}), nil
	}
	if resolved, err = plan.Optimize(resolved, plan.FindWindowKeys, place, plan.CarryWeights); err != nil {
		return nil, err
	}
	v := &View{
		ID: id, Name: s.Name, Input: state.ViewID(s.ID), Plan: resolved, Time: timeKey, Zone: zone.String(), Timing: s.Timing,
		History: DefaultHistory, Table: true, HasPrimaryKey: len(s.PrimaryKey) > 0,
	}
	if timeKey >= 0 {
		days := int64(32)
		if windowed {
			days = 1
		}
		v.Segment = v.Aggregate().Columns[timeKey].Type.Ticks(column.Date.Time(days))
	}
	return v, nil
}
