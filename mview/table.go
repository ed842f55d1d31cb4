package mview

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

// Table describes a source that keeps its rows. They can be read, updated and
// deleted, and a new view on it starts from them.
type Table struct {
	Source
	PrimaryKey []string
	NotNull    []string
	// Defaults are by column. In one, expr.Call("now") is the time of the write.
	Defaults map[string]expr.Expr
}

// CreateTable creates a table. Of the options, [Retention] and [History] apply.
func (db *DB) CreateTable(ctx context.Context, t Table, options ...ViewOption) error {
	return db.createTable(ctx, t, time.UTC, options, nil)
}

// createTable commits the table together with its first rows, if there are any.
func (db *DB) createTable(ctx context.Context, t Table, zone *time.Location, options []ViewOption, rows column.Stream) error {
	if t.From != nil {
		return fault.New(fault.Unsupported, "a table cannot have a connector").WithHint("use a source, with a view that keeps its rows")
	}
	definition, err := t.define()
	if err == nil {
		err = definition.Constrain(t.PrimaryKey, t.NotNull)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Defaults)) {
		if err == nil {
			err = definition.SetDefault(name, t.Defaults[name])
		}
	}
	if err != nil {
		return err
	}
	return db.redefine(ctx, func(next *relations) error {
		if err := next.checkNew(t.Name); err != nil {
			return err
		}
		definition.ID = uint32(next.lastID() + 1)
		s := next.putSource(definition, nil)
		storage, err := newStorage(s, s.id()+1, zone, options...)
		if err != nil {
			return err
		}
		v, err := db.fill(ctx, catalog.Entry{Source: definition, View: storage}, func(v *view.View, f *stream.Feed, _ *stream.Txn) (stream.Parts, error) {
			w := &write{source: s, ctx: ctx, db: db, table: next.putView(v)}
			if rows == nil {
				return nil, nil
			}
			return one(stream.Transform([]column.Stream{rows}, func() (stream.Operator, error) {
				return w.completer(f.Columns, s.Columns.Positions(), nil, 1), nil
			})[0]), nil
		})
		if err != nil {
			db.discard(v)
			return err
		}
		next.connect(db.engine, s.id())
		db.relations.Store(next)
		return db.startClock(next.views[t.Name])
	})
}

func newStorage(s *source, id state.ViewID, zone *time.Location, options ...ViewOption) (*catalog.View, error) {
	var given catalog.View
	for _, set := range options {
		set(&given)
	}
	if given.RejectLate {
		return nil, fault.New(fault.Unsupported, "a table cannot reject late rows").WithHint("give that option to a view on it")
	}
	storage, err := s.NewStorage(id, zone, given.Retention != window.Duration{})
	if err != nil {
		return nil, err
	}
	for _, set := range options {
		set(storage)
	}
	return storage, storage.Check()
}
