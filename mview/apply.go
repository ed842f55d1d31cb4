package mview

import (
	"context"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// apply sends batches of the write's columns through the tree. w.assumed must have been set.
func (w *write) apply(parts stream.Parts) (rows int64, err error) {
	if w.rehearsal {
		return 0, nil
	}
	commitsLater := w.held != nil || w.away
	if commitsLater && w.table != nil && w.table.CanExpire() {
		parts = transformParts(parts, w.newOldestTracker)
	}
	if w.held != nil {
		return w.hold(parts)
	}
	if rows, err = w.txn.Write(w.ctx, w.feed.Feed, parts); err != nil || rows == 0 {
		return rows, err
	}
	if w.applied = rows; w.away {
		return rows, nil
	}
	return rows, w.conclude(rows)
}

// conclude checks what some rows have done to the views that read them, and takes it on up the tree.
func (w *write) conclude(rows int64) (err error) {
	w.txn.Also(func(*state.Batch) { w.inlet.rows.Add(rows) })
	if w.table != nil {
		err = w.validate()
	}
	if err == nil {
		err = w.r.propagate(w.ctx, w.txn, w.feed)
	}
	if err != nil && !w.r.leads() {
		return cluster.ErrNotLeader() // it may have clashed with a copy of itself that a later leader committed
	}
	w.collectViewRejections(w.feed)
	return err
}

func (w *write) hold(parts stream.Parts) (rows int64, err error) {
	earlier := w.held.written
	rows, err = w.held.add(w.ctx, &w.r.txn.memory, parts)
	if err != nil {
		return 0, err
	}
	w.held.assumed.merge(w.assumed)
	if !w.assumed.NewKeys {
		return rows, nil
	}
	return rows, w.checkHeldKeys(earlier)
}

// propagate takes what a transaction has done to a feed's views on to the views on them.
func (r *relations) propagate(ctx context.Context, txn *stream.Txn, f *feed) error {
	for _, v := range f.views {
		change, above := txn.Change(v.State), r.feeds[v.State.ID]
		if change == nil {
			continue
		}
		if err := v.Vet(ctx, txn, change); err != nil {
			return err
		}
		if above == nil {
			continue
		}
		if err := r.writeAbove(ctx, txn, v, above); err != nil {
			return err
		}
		for _, next := range above.views {
			if theirs := txn.Change(next.State); theirs != nil {
				next.Follow(v.View, change, theirs)
			}
		}
		if err := r.propagate(ctx, txn, above); err != nil {
			return err
		}
	}
	return nil
}

// writeAbove writes txn's change to v to the views on it. Those that cannot count rows for expired windows of v reject them.
func (r *relations) writeAbove(ctx context.Context, txn *stream.Txn, v *openView, above *feed) error {
	change := txn.Change(v.State)
	if change.Seen.ExpiredRows.Count == 0 {
		_, err := txn.Write(ctx, above.Feed, v.Changes(change, false)(above.Columns))
		return err
	}
	for _, next := range above.views {
		takesExpired, f := next.Definition().CombinesRowsOf(v.Definition()), r.newFeedOf(next)
		if _, err := txn.Write(ctx, f.Feed, v.Changes(change, takesExpired)(f.Columns)); err != nil {
			return err
		}
		if !takesExpired {
			txn.Touch(next.State).Seen.Rejected.Merge(change.Seen.ExpiredRows)
		}
	}
	return nil
}

// newFeedOf returns a feed that leads to v alone.
func (r *relations) newFeedOf(v *openView) *feed {
	isRead := func(v *stream.View) bool { return r.feeds[v.ID] != nil }
	return &feed{views: []*openView{v}, Feed: r.db.engine.NewFeed([]*stream.View{v.State}, isRead)}
}
