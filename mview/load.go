package mview

import (
	"cmp"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// targets returns the positions of the columns that a statement names, or all.
func (w *write) targets(names []string) ([]int, error) {
	if len(names) == 0 {
		return w.Columns.Positions(), nil
	}
	positions := make([]int, len(names))
	for i, name := range names {
		if positions[i] = w.Columns.Index(name); positions[i] < 0 {
			return nil, fault.New(fault.UndefinedColumn, "column %q does not exist", name).Suggest(name, w.Columns.Names())
		}
		if slices.Index(names, name) < i {
			return nil, fault.New(fault.DuplicateColumn, "column %q specified more than once", name)
		}
	}
	return positions, nil
}

func (w *write) insert(statement *sql.Insert) error {
	given, err := w.targets(statement.Columns)
	if err != nil {
		return err
	}
	var query *Result
	var width int
	if statement.Query == nil {
		width = len(statement.Rows[0])
	} else if query, err = w.db.queryPlan(w.ctx, w.r, statement.Query.In(w.zone)); err == nil {
		width = len(query.Schema)
	}
	switch {
	case err != nil:
		return err
	case width > len(given):
		return fault.New(fault.Syntax, "INSERT has more expressions than target columns")
	case width < len(statement.Columns):
		return fault.New(fault.Syntax, "INSERT has more target columns than expressions")
	}
	given = given[:width]
	var rows column.Stream
	if query == nil {
		rows, err = w.values(statement, given)
	} else {
		rows, err = w.assign(query.Batches(), query.Schema, given)
	}
	switch {
	case err != nil:
		return err
	case statement.OnConflict != nil:
		return w.upsert(given, rows, cmp.Or(statement.Alias, w.Name), statement.OnConflict)
	}
	return w.add(given, one(rows))
}

func isDefault(e expr.Expr) bool { return e.Op == expr.OpCall && e.Name == "default" }

// values computes the rows of an INSERT's VALUES, for the given columns.
func (w *write) values(statement *sql.Insert, given []int) (column.Stream, error) {
	rowCount, deferred := len(statement.Rows), statement.Deferred
	// Deferred rows have no parameters, so a rehearsal has nothing to learn from them.
	readsDeferred := deferred != nil && !w.rehearsal
	if readsDeferred {
		rowCount += deferred.Count
	}
	values := valuesBuilder{write: w, given: given, batch: column.NewBatch(w.Columns.Pick(given).Types())}
	values.batch.Reset(rowCount)
	if err := values.addRows(statement.Rows); err != nil {
		return nil, err
	}
	if readsDeferred {
		for rows, err := range deferred.Chunks() {
			if err == nil {
				err = cmp.Or(w.ctx.Err(), values.addRows(rows))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return values.batch.Stream(), nil
}

// valuesBuilder fills a batch of the given columns with constants.
type valuesBuilder struct {
	write *write
	given []int
	batch *column.Batch
	// rowCount and textBytes measure what has been added.
	rowCount, textBytes int
}

func (b *valuesBuilder) addRows(rows [][]expr.Expr) (err error) {
	w := b.write
	for _, row := range rows {
		for c, e := range row {
			var value column.Value
			if isDefault(e) {
				value, err = w.Default(b.given[c], w.db.now(), w.zone)
			} else {
				value, err = plan.Constant(e, b.batch.Columns[c].Type, w.zone)
			}
			b.textBytes += len(value.Text)
			if err = cmp.Or(err, column.CheckText(b.textBytes)); err != nil {
				return fault.Locate(fault.Within(err, "column %q", w.Columns[b.given[c]].Name), e.Position)
			}
			b.batch.Columns[c].Set(b.rowCount, value)
		}
		b.rowCount++
	}
	return nil
}

// assign converts the first columns of some rows to the types of the given ones.
func (w *write) assign(rows column.Stream, from column.Schema, given []int) (column.Stream, error) {
	convert, err := w.converter(from, given)
	return stream.Transform([]column.Stream{rows}, func() (stream.Operator, error) { return convert, nil })[0], err
}

func (w *write) converter(from column.Schema, given []int) (_ stream.Operator, err error) {
	converters := make([]*expr.Converter, len(given))
	for c, field := range w.Columns.Pick(given) {
		if converters[c], err = expr.NewConverter(from[c].Type, field.Type, w.zone); err != nil {
			return nil, fault.Within(err, "column %q", field.Name)
		}
	}
	out := new(column.Batch)
	return func(b *column.Batch) (_ *column.Batch, err error) {
		out.Rows, out.Columns = b.Rows, append(out.Columns[:0], b.Columns...)
		for c, converter := range converters {
			if out.Columns[c], _, err = converter.Convert(b.Columns[c]); err != nil {
				return nil, fault.Within(err, "column %q", w.Columns[given[c]].Name)
			}
		}
		return out, nil
	}, nil
}
