package mview

import (
	"context"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// host is the database as its views see it.
type host struct{ *DB }

func (db host) Now() time.Time { return db.now() }

func (db host) QueryMemory() *budget.Pool { return db.queryMemory }

func (db host) Silence(v *view.View, now time.Time) (since, until time.Time) {
	if root := db.relations.Load().root(v.Definition().Input); root == nil || root.Link == nil {
		until = now
	} else if reader := db.links.reader(root.id()); reader != nil {
		since, until = reader.Silence()
	}
	if steady := db.steadySince(); steady.After(since) {
		since = steady
	}
	return since, until
}

func (db host) Step(ctx context.Context, v *view.View, changes view.Changes, prepare func(*state.Batch) func()) error {
	root := db.relations.Load().root(v.State.ID)
	if root == nil {
		return fault.New(fault.UndefinedRelation, "the input of %q was dropped", v.State.Name())
	}
	r, leave, err := db.enter(ctx, root, nil, func(r *relations) bool { return r.feeds[v.State.ID] != nil })
	if err != nil {
		return err
	}
	defer leave()
	if err := v.State.Removed().Err(); err != nil {
		return err
	}
	txn := db.engine.Begin()
	defer txn.Close()
	if above := r.feeds[v.State.ID]; above != nil {
		if _, err := txn.Write(ctx, above.Feed, changes(above.Columns)); err != nil {
			return err
		}
		if err := r.propagate(ctx, txn, above); err != nil {
			return err
		}
	}
	txn.Step(v.State, prepare)
	return txn.Commit(ctx)
}

func (db host) Table(relation *plan.Relation) stream.Table {
	return &lookedUp{db: db.DB, id: state.ViewID(relation.ID)}
}

// lookedUp is a table, whose storage may be replaced.
type lookedUp struct {
	db      *DB
	id      state.ViewID
	in      *relations
	storage *openView
}

func (t *lookedUp) Version() uint64 {
	if r := t.db.relations.Load(); r != t.in {
		// A write that a cluster's leader is to commit holds no gate, so the table may have been dropped.
		_, t.storage = r.byID(t.id)
		t.in = r
	}
	if t.storage == nil {
		return 0
	}
	return t.storage.Version()
}

func (t *lookedUp) LookUp(keys *column.Batch, columns []int) (*column.Batch, error) {
	if t.storage == nil {
		return nil, cluster.ErrNoView()
	}
	found, err := t.storage.LookUp(keys, columns, nil)
	if storage := t.storage; err != nil && t.Version() != 0 && t.storage != storage {
		return t.LookUp(keys, columns)
	}
	return found, err
}
