package mview

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

const excluded = "excluded"

// Upsert is an [Append] to a table in which each row replaces any with its primary key.
func Upsert[T any](ctx context.Context, db *DB, table string, rows ...T) error {
	_, err := db.write(ctx, table, time.UTC, nil, func(w *write) error {
		replace := new(sql.OnConflict)
		for _, field := range w.Columns {
			replace.Set = append(replace.Set, sql.Assignment{Column: field.Name, Value: expr.Expr{Op: expr.OpColumn, Table: excluded, Name: field.Name}})
		}
		return w.upsert(w.wanted, func(yield func(*column.Batch, error) bool) {
			for part, err := range encode(w, rows) {
				if err != nil {
					yield(nil, err)
					return
				}
				for b, err := range part {
					if !yield(b, err) {
						return
					}
				}
			}
		}, w.Name, replace)
	})
	return err
}

// upserter sorts proposed rows into those that are new and those that conflict.
type upserter struct {
	*write
	// seen has the keys that the statement has proposed.
	seen *agg.Table
	// resolve takes the old rows and the proposed, and gives what [write.replacer]
	// takes. It is nil for DO NOTHING.
	resolve []stream.Operator
}

func (w *write) upsert(given []int, proposed column.Stream, alias string, conflict *sql.OnConflict) error {
	if err := w.checkTable(); err != nil {
		return err
	}
	named := slices.Sorted(slices.Values(conflict.Columns))
	switch {
	case len(named) > 0 && !slices.Equal(named, slices.Sorted(slices.Values(w.PrimaryKey))), len(w.PrimaryKey) == 0 && conflict.Set != nil:
		return fault.New(fault.BadDefinition, "ON CONFLICT must name the primary key of %q, which is (%s)", w.Name, strings.Join(w.PrimaryKey, ", ")).At(conflict.Position)
	case len(w.PrimaryKey) == 0:
		return w.add(given, one(proposed))
	}
	u := &upserter{write: w, seen: agg.NewTableByValue(agg.NewLayout(w.Columns.Pick(w.KeyPositions()).Types(), nil))}
	assigned, values, err := w.assigned(conflict.Set)
	if err == nil && conflict.Set != nil {
		err = u.compile(alias, assigned, values, conflict.Where)
	}
	if err != nil {
		return err
	}
	if w.held != nil {
		if err := w.r.txn.draw(w.ctx, w.db, w.r, w.table); err != nil {
			return err
		}
	}
	defaults, err := w.defaults(given)
	if err != nil {
		return err
	}
	memory := budget.Account{Pool: w.db.queryMemory}
	defer memory.Close()
	meter, all := memory.Meter(), w.Columns.Positions()
	complete, add := w.completer(all, given, defaults, 1), w.completer(w.columns, all, nil, 1)
	dropExpired := func(b *column.Batch) (*column.Batch, error) { return b, nil }
	if w.hasExpiringKeys() {
		dropExpired = w.newExpiryFilter(all)
		if u.resolve != nil {
			// An update that would move a row past the retention is an old version, sent again.
			u.resolve = append(u.resolve, w.newExpiryFilter(slices.Concat(assigned, all)))
		}
	}
	w.assumed.NewKeys, w.assumed.AbsentKeys = w.upsertChangesKey(assigned, values), true
	_, err = w.apply(one(column.Generate(func(emit func(*column.Batch) error) error {
		replace := w.replacer(assigned, emit)
		return column.Each(proposed, func(b *column.Batch) (err error) {
			if b, err = complete(b); err != nil {
				return err
			}
			fresh, conflicts, err := u.sort(b)
			if err == nil {
				fresh, err = dropExpired(fresh)
			}
			if err = cmp.Or(err, w.ctx.Err(), meter(u.seen.Bytes())); err == nil && fresh.Rows > 0 {
				w.rows += int64(fresh.Rows)
				if fresh, err = add(fresh); err == nil {
					err = emit(fresh)
				}
			}
			for _, operator := range u.resolve {
				if err == nil && conflicts.Rows > 0 {
					conflicts, err = operator(conflicts)
				}
			}
			if err != nil || u.resolve == nil || conflicts.Rows == 0 {
				return err
			}
			return replace(conflicts)
		})
	})))
	return err
}

// upsertChangesKey is [write.changesKey], except that SET id = excluded.id leaves id as it is.
func (w *write) upsertChangesKey(assigned []int, values []expr.Expr) bool {
	var changed []int
	for i, value := range values {
		isProposed := value.Op == expr.OpColumn && value.Table == excluded
		if !isProposed || value.Name != w.Columns[assigned[i]].Name {
			changed = append(changed, assigned[i])
		}
	}
	return w.changesKey(changed)
}

// sort returns the rows whose keys are new. For each of the others, it returns the
// old row, its number, and the proposed one.
func (u *upserter) sort(proposed *column.Batch) (fresh, conflicts *column.Batch, err error) {
	key, known := u.KeyPositions(), u.seen.Len()
	var firsts []uint32
	for i, number := range u.seen.Number(proposed.Pick(key)) {
		if int(number) == known+len(firsts) {
			firsts = append(firsts, uint32(i))
		} else if u.resolve != nil {
			return nil, nil, fault.New(fault.Cardinality, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("two of the statement's rows have the same primary key")
		}
	}
	old, err := u.table.LookUp(u.seen.Partials(known, u.seen.Len()), append(u.Columns.Positions(), plan.RowColumn), u.r.txn.drawn(u.table))
	if err != nil {
		return nil, nil, err
	}
	var conflicting []uint32
	taken := make([]bool, proposed.Rows)
	for _, number := range u.seen.Number(old.Pick(key)) {
		row := firsts[int(number)-known]
		conflicting, taken[row] = append(conflicting, row), true
	}
	fresh, conflicts = column.NewBatch(proposed.Types()), column.NewBatch(proposed.Types())
	fresh.Take(proposed, slices.DeleteFunc(firsts, func(row uint32) bool { return taken[row] }))
	conflicts.Take(proposed, conflicting)
	conflicts.Columns = slices.Concat(old.Columns, conflicts.Columns)
	return fresh, conflicts, nil
}

func (u *upserter) compile(alias string, assigned []int, values []expr.Expr, where *expr.Expr) error {
	width := len(u.Columns)
	both := slices.Concat(u.Columns, column.Schema{{Type: column.Int64}}, u.Columns)
	resolve := func(e expr.Expr, ifUnknown column.Type) (expr.Resolved, error) {
		r, err := e.Resolve(func(e expr.Expr) (r expr.Resolved, ok bool, err error) {
			switch i := u.Columns.Index(e.Name); {
			case e.Op != expr.OpColumn:
				return r, false, nil
			case i < 0:
				return r, false, fault.New(fault.UndefinedColumn, "column %q does not exist", e.Name).Suggest(e.Name, u.Columns.Names()).At(e.Position)
			case e.Table == alias:
				return expr.Ref(both, i), true, nil
			case e.Table == excluded:
				return expr.Ref(both, width+1+i), true, nil
			case e.Table != "":
				return r, false, fault.New(fault.UndefinedRelation, "there is no table %q in this statement", e.Table).
					WithHint("write %s.%s or %s.%[2]s", alias, e.Name, excluded).At(e.Position)
			}
			return r, false, fault.New(fault.AmbiguousColumn, "column reference %q is ambiguous", e.Name).
				WithHint("write %s.%s or %s.%[2]s", alias, e.Name, excluded).At(e.Position)
		}, u.zone)
		if err == nil {
			r, err = r.Assign(ifUnknown, u.zone)
		}
		return r, fault.Locate(err, e.Position)
	}
	var steps []plan.Operator
	if where != nil {
		predicate, err := resolve(*where, column.Boolean)
		if err != nil {
			return err
		}
		steps = append(steps, plan.SelectionOp{Predicate: predicate})
	}
	var projection plan.ProjectionOp
	for i, value := range values {
		r, err := resolve(value, u.Columns[assigned[i]].Type)
		if err != nil {
			return err
		}
		projection.Exprs = append(projection.Exprs, r)
	}
	for i := range width + 1 {
		projection.Exprs = append(projection.Exprs, expr.Ref(both, i))
	}
	for _, op := range append(steps, projection) {
		operator, err := stream.Compile(&plan.Resolved{Operator: op})
		if err != nil {
			return err
		}
		u.resolve = append(u.resolve, operator)
	}
	return nil
}
