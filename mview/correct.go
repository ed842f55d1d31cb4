package mview

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
)

// Delete deletes the rows of a table for which a condition is true, and retracts
// them from its views. It returns how many there were.
func (db *DB) Delete(ctx context.Context, table string, where expr.Expr) (rows int64, err error) {
	w, err := db.write(ctx, table, time.UTC, nil, func(w *write) error { return w.update("", nil, &where) })
	return w.rows, err
}

// Update gives new values, by column, to the rows of a table for which a condition
// is true. It returns how many there were.
func (db *DB) Update(ctx context.Context, table string, set map[string]expr.Expr, where expr.Expr) (rows int64, err error) {
	if len(set) == 0 {
		return 0, fault.New(fault.Syntax, "an update needs a column to set")
	}
	var assignments []sql.Assignment
	for _, name := range slices.Sorted(maps.Keys(set)) {
		assignments = append(assignments, sql.Assignment{Column: name, Value: set[name]})
	}
	w, err := db.write(ctx, table, time.UTC, nil, func(w *write) error { return w.update("", assignments, &where) })
	return w.rows, err
}

func (w *write) checkTable() error {
	if w.table == nil {
		return fault.New(fault.WrongObject, "%q is a source, which keeps no rows to change", w.Name).WithHint("use a table")
	}
	return nil
}

// assigned returns the columns that a SET gives values, and those values.
func (w *write) assigned(set []sql.Assignment) (positions []int, values []expr.Expr, err error) {
	var names []string
	for _, assignment := range set {
		names = append(names, assignment.Column)
		if positions, err = w.targets(names); err != nil {
			return nil, nil, fault.Locate(err, assignment.Position)
		}
		value := assignment.Value
		if isDefault(value) {
			constant, err := w.Default(positions[len(names)-1], w.db.now(), w.zone)
			if err != nil {
				return nil, nil, err
			}
			value = expr.Lit(constant)
		}
		columnType := w.Columns[positions[len(names)-1]].Type
		value.Expect(columnType)
		values = append(values, value.ForColumn(columnType))
	}
	return positions, values, nil
}

// replacer emits, in the feed's columns, the retraction of some rows and then their
// new versions. Its batches have the new values of the assigned columns, if any,
// then the old row, then its number.
func (w *write) replacer(assigned []int, emit func(*column.Batch) error) func(*column.Batch) error {
	const unused = -100
	old := w.Columns.Positions()
	retract := w.completer(w.columns, slices.Concat(slices.Repeat([]int{unused}, len(assigned)), old, []int{plan.RowColumn}), nil, -1)
	add := w.completer(w.columns, slices.Concat(assigned, old), nil, 1)
	checkExpiry := w.newExpiryCheck(assigned)
	return func(b *column.Batch) error {
		if err := checkExpiry(b); err != nil {
			return err
		}
		w.rows += int64(b.Rows)
		rows, err := retract(b)
		if err == nil {
			err = emit(rows)
		}
		if err != nil || len(assigned) == 0 {
			return err
		}
		if rows, err = add(b); err != nil {
			return err
		}
		return emit(rows)
	}
}

func (w *write) changesKey(assigned []int) bool {
	return slices.ContainsFunc(w.KeyPositions(), func(position int) bool { return slices.Contains(assigned, position) })
}

// update with nothing to set is a delete.
func (w *write) update(alias string, set []sql.Assignment, where *expr.Expr) error {
	assigned, exprs, err := w.assigned(set)
	if err = cmp.Or(w.checkTable(), err); err != nil {
		return err
	}
	numbered := *w.r.schema[w.Name]
	numbered.Columns = slices.Concat(numbered.Columns, column.Schema{{Name: catalog.RowName, Type: column.Int64}})
	for _, field := range numbered.Columns {
		exprs = append(exprs, expr.Col(field.Name))
	}
	p := plan.Scan(w.Name).In(w.zone).As(cmp.Or(alias, w.Name))
	if where != nil {
		p = p.Selection(*where)
	}
	found, err := w.db.queryPlan(w.ctx, &relations{schema: plan.Schema{w.Name: &numbered}, sources: w.r.sources, views: w.r.views, rules: w.r.rules, db: w.db, txn: w.r.txn}, p.Projection(exprs...))
	if err != nil {
		return err
	}
	rows, err := w.assign(found.Batches(), found.Schema, assigned)
	if err != nil {
		return err
	}
	w.assumed.NewKeys = w.changesKey(assigned)
	_, err = w.apply(one(column.Generate(func(emit func(*column.Batch) error) error {
		return column.Each(rows, w.replacer(assigned, emit))
	})))
	return err
}
