package stream

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/state"
)

// Txn is writes that commit together or not at all. It must be closed, and is not
// safe for concurrent use.
type Txn struct {
	// Backfill says that the rows were there before the views. So none is late, and
	// other writes need not wait.
	Backfill bool
	// Away says that another process will commit the changes, so other writes need not wait here.
	Away bool
	// Term is for [Peers]: the leader's term in which the writes were worked out.
	Term uint64

	engine  *Engine
	changes []*Change
	also    []func(*state.Batch)
	closers []func()
	// pending is its share of the engine's.
	pending   int64
	committed bool
}

// Begin starts a transaction.
func (e *Engine) Begin() *Txn { return &Txn{engine: e} }

// Write applies rows to each view of a feed, which the transaction must not have
// written to yet. The parts are dealt to the nodes in turn; if several fail, the
// error is that of the earliest.
func (t *Txn) Write(ctx context.Context, f *Feed, parts Parts) (rows int64, err error) {
	w := t.begin(f)
	if err = cmp.Or(w.deal(ctx, parts), ctx.Err()); err == nil {
		err = w.settle()
	}
	if t.pending += w.pending; w.rows.Load() > 0 || err != nil {
		t.changes = append(t.changes, w.changes...)
	}
	return w.rows.Load(), err
}

func (t *Txn) begin(f *Feed) *write {
	w := &write{feed: f}
	for _, v := range f.views {
		c := newChange(v)
		if w.changes = append(w.changes, c); v.Watcher == nil {
			continue
		}
		if !t.Backfill && !t.Away {
			v.Watcher.BeginWrite()
			t.OnClose(v.Watcher.EndWrite)
		}
		c.cutoffs = v.Watcher.Cutoffs(t.Backfill)
		c.cutoffs.passExpired = f.isRead[v]
	}
	return w
}

// Change returns what the transaction does to a view, or nil.
func (t *Txn) Change(v *View) *Change {
	for _, c := range t.changes {
		if c.view == v {
			return c
		}
	}
	return nil
}

// Touch is [Txn.Change], with a change of no rows if there is none.
func (t *Txn) Touch(v *View) *Change {
	if t.Change(v) == nil {
		t.changes = append(t.changes, newChange(v))
	}
	return t.Change(v)
}

// Adopt takes over the changes of a backfill, which is left with none.
func (t *Txn) Adopt(other *Txn) {
	for _, c := range other.changes {
		t.Touch(c.view).add(c)
	}
	t.pending += other.pending
	other.changes, other.pending = nil, 0
}

// Also has the commit store something else.
func (t *Txn) Also(store func(*state.Batch)) { t.also = append(t.also, store) }

// OnClose has [Txn.Close] release something.
func (t *Txn) OnClose(release func()) { t.closers = append(t.closers, release) }

// Step makes a [View.Step] part of the commit.
func (t *Txn) Step(v *View, prepare func(*state.Batch) (publish func())) {
	c := newChange(v)
	c.step = prepare
	t.changes = append(t.changes, c)
}

// Commit makes the writes durable and readable. The context ends only a wait for room.
func (t *Txn) Commit(ctx context.Context) error {
	if len(t.changes) == 0 && len(t.also) == 0 {
		return nil
	}
	if err := cmp.Or(t.engine.store.Stuck(), t.engine.admit(ctx)); err != nil {
		return err
	}
	err := t.engine.commit(t.Term, t.changes, t.also)
	// After any other failure the commit may be on the disk. Peers take copies of what was spilled.
	t.committed = t.engine.peers == nil && (!fault.Is(err, fault.DiskFull) || t.engine.err() != nil)
	return err
}

// Close ends the transaction, and undoes it if it was not committed.
func (t *Txn) Close() {
	if !t.committed {
		for _, c := range t.changes {
			// A dropped view's runs have gone with it, and its number may be another's.
			if len(c.runs.runs) > 0 && c.view.beginMaintenance() {
				c.runs.discard()
				c.view.maintenance.Done()
			}
		}
	}
	t.engine.pending.Add(-t.pending)
	for _, release := range t.closers {
		release()
	}
}
