package mview

import (
	"cmp"
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/column"
	"github.com/weir/weir/state"
	"github.com/weir/weir/window"
)

// On keeps a database in the root of a file system, whatever directory is named.
func On(files vfs.FS) Option {
	return func(o *options) {
		o.openStore = func(_ string, memory int64) (*state.Store, error) { return state.OpenOn(files, "/", memory) }
	}
}

// SystemZones stands in for the system's zone database.
func SystemZones(zones window.Zones) Option { return func(o *options) { o.systemZones = zones } }

// Intake is a source's stored mark.
type Intake = intake

// CatchUp is a subscription that ends once it has had what is committed.
func (db *DB) CatchUp(ctx context.Context, name, cursor string, emit func(*column.Batch) error) error {
	if err := db.member.sync(ctx); err != nil {
		return err
	}
	v, err := db.relations.Load().view(name)
	if err != nil {
		return err
	}
	return db.subscribe(ctx, v, cursor, false).produce(emit)
}

// AfterUnsyncedWrites follows [On]. It calls see after each, with a function that takes the
// write to the disk, as another goroutine's commit could at that moment.
func AfterUnsyncedWrites(see func(sync func())) Option {
	return func(o *options) {
		open := o.openStore
		o.openStore = func(dir string, memory int64) (*state.Store, error) {
			store, err := open(dir, memory)
			if err == nil {
				store.AfterWrite = func() { see(func() { _ = pad(store, 0) }) } // the writer will hear of a failure too
			}
			return store, err
		}
	}
}

// Pad commits some bytes that change nothing, so that Pebble's logs and tables turn over.
func (db *DB) Pad(bytes int) error { return pad(db.store, bytes) }

func pad(store *state.Store, bytes int) error {
	batch := store.NewBatch(bytes)
	batch.Define("padding", make([]byte, bytes))
	batch.Undefine("padding")
	return batch.Commit()
}

// AppendWithoutKeyCheck is [Append] that lets a primary key be stored twice.
func AppendWithoutKeyCheck[T any](ctx context.Context, db *DB, table string, rows ...T) error {
	_, err := db.write(ctx, table, time.UTC, nil, func(w *write) error {
		definition := *w.Source
		definition.PrimaryKey = nil
		w.source = &source{&definition, w.inlet}
		return w.add(w.wanted, encode(w, rows))
	})
	return err
}

// Stall sets a manual clock as if the process had been held up until then.
func (db *DB) Stall(ctx context.Context, until time.Time) (err error) {
	db.manual.micros.Store(until.UnixMicro())
	for _, v := range db.relations.Load().sortedViews() {
		err = cmp.Or(err, v.Tick(ctx, false))
	}
	return err
}
