package mview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// AddColumn adds a last column to a source or a table. The rows that a table has get
// NULL, and its views stay as they are.
func (db *DB) AddColumn(ctx context.Context, relation string, field column.Field) error {
	return db.addColumn(ctx, &sql.AddColumn{Relation: relation, Column: field}, nil)
}

func (db *DB) addColumn(ctx context.Context, statement *sql.AddColumn, zone *time.Location) error {
	return db.redefine(ctx, func(next *relations) error {
		old, err := next.source(statement.Relation)
		if err != nil {
			return err
		}
		definition := *old.Source
		definition.Columns = slices.Concat(old.Columns, column.Schema{statement.Column})
		if err := cmp.Or(catalog.CheckRelation(old.Name, definition.Columns), statement.Column.Type.Validate()); err != nil {
			return err
		}
		if statement.Default != nil {
			if err := definition.SetDefault(statement.Column.Name, *statement.Default); err != nil {
				return err
			}
		}
		if statement.NotNull && !old.Table {
			return fault.New(fault.Unsupported, "NOT NULL is not supported on a source")
		} else if statement.NotNull {
			definition.NotNull = append(slices.Clip(old.NotNull), len(old.Columns))
		}
		s := next.putSource(&definition, old.inlet)
		if !s.Table {
			return db.reconnect(ctx, next, []*source{s}, func() error { return db.save(s.Name, catalog.Entry{Source: s.Source}) })
		}
		return db.rewrite(&write{source: s, ctx: ctx, db: db, r: next, zone: zone})
	})
}

// rewrite copies a table's rows into storage that has one more column.
func (db *DB) rewrite(w *write) error {
	old := w.r.views[w.Name]
	was := old.Definition()
	zone, err := db.zones.Load(was.Zone)
	if err != nil {
		return err
	}
	storage, err := newStorage(w.source, w.r.lastID()+1, zone, func(v *catalog.View) {
		v.Retention, v.History, v.Settings = was.Retention, was.History, was.Settings
	})
	if err != nil {
		return err
	}
	given := append(was.Plan.Columns.Positions(), plan.RowColumn)
	w.wanted = w.Columns.Positions()
	defaults, err := w.defaults(given)
	if err != nil {
		return err
	}
	var replacement *view.View
	err = db.reconnect(w.ctx, w.r, []*source{w.source}, func() error {
		snapshot, err := old.Snapshot(given)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		replacement, err = db.fill(w.ctx, catalog.Entry{Source: w.Source, View: storage}, func(v *view.View, f *stream.Feed, _ *stream.Txn) (stream.Parts, error) {
			w.r.putView(v).Succeed(old.View)
			snapshot.Parts = stream.Transform(snapshot.Parts, func() (stream.Operator, error) { return w.completer(f.Columns, given, defaults, 1), nil })
			return db.reporting(w.Name, snapshot), nil
		})
		return err
	})
	if err != nil {
		db.discard(replacement)
		return err
	}
	db.discard(old.View)
	return db.startClock(w.r.views[w.Name])
}

// Rename renames a source, a table or a view. All that depends on it goes on as before.
func (db *DB) Rename(ctx context.Context, relation, to string) error {
	return db.rename(ctx, &sql.Rename{Relation: relation, To: to})
}

func (db *DB) rename(ctx context.Context, statement *sql.Rename) error {
	return db.redefine(ctx, func(next *relations) error {
		from, to := statement.Relation, statement.Relation
		s, v := next.sources[from], next.views[from]
		relation, err := next.schema.Relation(from)
		if err != nil {
			return err
		}
		columns := slices.Clone(relation.Columns)
		switch i := columns.Index(statement.Column); {
		case statement.Column == "":
			to, err = statement.To, next.checkFree(statement.To)
		case i < 0:
			err = fault.New(fault.UndefinedColumn, "column %q does not exist", statement.Column).Suggest(statement.Column, columns.Names())
		default:
			columns[i].Name = statement.To
		}
		if err = cmp.Or(err, catalog.CheckRelation(from, columns), catalog.CheckRelation(to, columns)); err != nil {
			return err
		}
		var entry catalog.Entry
		if s != nil {
			entry.Source = s.Renamed(to, columns)
		}
		if v != nil {
			entry.View = v.Definition().Renamed(to, columns)
		}
		return db.reconnect(ctx, next, []*source{next.root(next.idOf(from))}, func() error {
			if err := db.save(to, entry, func(batch *state.Batch) { batch.Undefine(from) }); err != nil {
				return err
			}
			if next.remove(from); s != nil {
				next.putSource(entry.Source, s.inlet)
			}
			if v != nil {
				v.Redefine(entry.View)
				next.putView(v.View)
			}
			return nil
		})
	})
}

// alter stores a view's definition with other settings, and puts it into effect.
func (db *DB) alter(r *relations, v *openView, definition *catalog.View) error {
	entry := catalog.Entry{View: definition}
	if definition.Table {
		entry.Source = r.sources[definition.Name].Source
	}
	if err := definition.Check(); err != nil {
		return err
	}
	if err := db.save(definition.Name, entry); err != nil {
		return err
	}
	v.Redefine(definition)
	return nil
}
