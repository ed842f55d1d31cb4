package mview

import (
	"cmp"
	"context"
	"sync"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/stream"
)

// fill opens a new view, writes its first rows, and commits them together with its
// definition. If it fails, the view that it returns, if any, must be discarded.
func (db *DB) fill(ctx context.Context, entry catalog.Entry, rows func(*view.View, *stream.Feed, *stream.Txn) (stream.Parts, error)) (*view.View, error) {
	v, err := db.openView(entry.View)
	if err != nil {
		return nil, err
	}
	txn := db.engine.Begin()
	defer txn.Close()
	txn.Backfill = true
	v.BeginFill()
	f := db.engine.NewFeed([]*stream.View{v.State}, func(*stream.View) bool { return false })
	parts, err := rows(v, f, txn)
	if err == nil && parts != nil {
		_, err = txn.Write(ctx, f, parts)
	}
	if err == nil {
		err = v.VetFill(ctx, txn)
	}
	if err != nil {
		return v, err
	}
	define, err := db.definition(entry.View.Name, entry)
	if err != nil {
		return v, err
	}
	txn.Also(define)
	return v, txn.Commit(ctx)
}

// discard deletes a view that is not in the catalog. If that fails, the next opening does.
func (db *DB) discard(v *view.View) {
	if v != nil {
		db.engine.Remove(v.State)
		batch := db.store.NewBatch(0)
		batch.DropView(v.State.ID)
		_ = batch.Write()
	}
}

// create creates a view. If its input has rows, they are read as of one commit, and
// from that commit on writes go to the view too. Partial results merge in any order,
// so neither waits for the other.
func (db *DB) create(ctx context.Context, name string, define func(*relations) (*catalog.View, error)) error {
	return db.redefine(ctx, func(before *relations) error {
		if err := before.checkNew(name); err != nil {
			return err
		}
		definition, err := define(before)
		if err == nil {
			err = before.checkRoomOn(definition.Input)
		}
		if err != nil {
			return err
		}
		s, input := before.byID(definition.Input)
		definition.Created, definition.Backfilled = db.now(), input != nil || s.Link != nil
		if err = db.backfill(ctx, before, definition, false); input == nil && isBadRow(err) {
			err = db.backfill(ctx, before, definition, true)
		}
		return err
	})
}

// backfill adds a view to the relations. careful is as for [write.replay].
func (db *DB) backfill(ctx context.Context, before *relations, definition *catalog.View, careful bool) error {
	next, root := before.clone(), before.root(definition.Input)
	_, input := next.byID(definition.Input)
	var snapshot *view.Rows
	var read link.Progress
	leave := func() {}
	attach := func(v *view.View, f *stream.Feed) (err error) {
		if next.putView(v); root != nil {
			if err := root.gate.Acquire(ctx, alone); err != nil {
				return err
			}
			next.connect(db.engine, root.id())
			read = root.intake.Load().Read
			if db.member != nil {
				// The other members know nothing of the view until it is filled, so writes must wait.
				leave = sync.OnceFunc(func() { root.gate.Release(alone) })
			} else {
				defer root.gate.Release(alone)
				// Until it is filled, writes can find it and reads cannot.
				filling := before.clone()
				filling.feeds = next.feeds
				db.relations.Store(filling)
			}
		}
		if input == nil {
			return nil
		}
		snapshot, err = input.Snapshot(f.Columns)
		if err != nil {
			return err
		}
		definition.CompleteFrom = input.GetCompleteFrom(snapshot)
		opened := *v.Definition()
		opened.CompleteFrom = definition.CompleteFrom
		v.Redefine(&opened)
		return nil
	}
	v, err := db.fill(ctx, catalog.Entry{View: definition}, func(v *view.View, f *stream.Feed, txn *stream.Txn) (stream.Parts, error) {
		switch err := attach(v, f); {
		case err == nil && snapshot != nil:
			return db.reporting(definition.Name, snapshot), nil
		case err == nil && read.Partitions != nil:
			return nil, (&write{source: root, ctx: ctx, db: db, r: next, txn: txn}).replay(v, f, read, careful)
		default:
			return nil, err
		}
	})
	if snapshot != nil {
		_ = snapshot.Close() // it was only read
	}
	if err != nil {
		leave()
		// Taking it out of the way of writes cannot be cancelled.
		err = cmp.Or(err, db.reconnect(context.WithoutCancel(ctx), before.clone(), []*source{root}, func() error { return nil }))
		db.discard(v)
		return err
	}
	db.relations.Store(next)
	leave()
	return db.startClock(next.views[definition.Name])
}

// reporting returns a snapshot's parts, and tells of the progress in reading them.
func (db *DB) reporting(name string, snapshot *view.Rows) stream.Parts {
	var mu sync.Mutex
	var done int64
	total, left := snapshot.Size(), len(snapshot.Parts)
	return func(yield func(column.Stream, error) bool) {
		for _, part := range snapshot.Parts {
			counted := column.Generate(func(emit func(*column.Batch) error) error {
				advance := func(rows, parts int) {
					mu.Lock()
					defer mu.Unlock()
					if done, left = min(done+int64(rows), total-1), left-parts; left == 0 {
						done = total
					}
					db.progress(name, done, total)
				}
				defer advance(0, 1)
				return column.Each(part, func(b *column.Batch) error {
					advance(b.Rows, 0)
					return emit(b)
				})
			})
			if !yield(counted, nil) {
				return
			}
		}
	}
}
