package mview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// Status says whether a session is between BEGIN and its end.
type Status uint8

// A Failed transaction takes nothing but ROLLBACK.
const (
	Idle Status = iota
	InTransaction
	Failed
)

// transaction is some statements whose writes commit together. It takes no locks:
// a row that another has changed meanwhile fails the commit.
type transaction struct {
	// begun is false for a group.
	begun, failed bool
	started       time.Time
	held          []*held
	// group is the session's, which may hold gates for it.
	group *group
	// marks has the transaction's start, and then its savepoints.
	marks  []mark
	memory budget.Account
}

// mark is a point that a transaction can be rolled back to.
type mark struct {
	name     string
	written  []written // for each of those then held
	settings sessionSettings
	// memoryBytes is what the transaction held, this mark included.
	memoryBytes int
}

// Status returns the state of the session's transaction. A group is not one.
func (s *Session) Status() Status {
	switch t := s.txn; {
	case t == nil || !t.begun:
		return Idle
	case t.failed:
		return Failed
	}
	return InTransaction
}

// SavepointCount returns how many savepoints the session's transaction has.
func (s *Session) SavepointCount() int {
	if s.txn == nil {
		return 0
	}
	return len(s.txn.marks) - 1
}

// Fail fails the session's transaction or group, as an error from [Session.Query] does.
// Call it for other errors, such as one in reading a result.
func (s *Session) Fail() {
	t := s.txn
	if t == nil {
		return
	}
	// It can only be rolled back now, and at least as far as its last mark.
	s.discardWrites(t.marks[len(t.marks)-1])
	t.failed = true
}

// Close rolls back the session's transaction, if it has one.
func (s *Session) Close() {
	s.group.isOpen, s.group.isRepeatable = false, false
	if s.txn != nil {
		s.abort()
	}
}

func (s *Session) begin() {
	s.txn = &transaction{started: s.db.now(), group: &s.group, memory: budget.Account{Pool: s.db.queryMemory}}
	s.mark("")
}

func (s *Session) mark(name string) {
	m := mark{name: name, settings: s.settings, memoryBytes: s.txn.memory.Held()}
	for _, h := range s.txn.held {
		m.written = append(m.written, h.written)
	}
	s.txn.marks = append(s.txn.marks, m)
}

// rollBack undoes all that came after the ith mark.
func (s *Session) rollBack(i int) {
	t, m := s.txn, s.txn.marks[i]
	s.discardWrites(m)
	t.marks, t.failed = t.marks[:i+1], false
	s.restore(m.settings)
}

// discardWrites drops the rows that were written after m, and frees their memory.
func (s *Session) discardWrites(m mark) {
	t := s.txn
	for j, h := range t.held {
		if j >= len(m.written) || len(h.blocks) > len(m.written[j].blocks) {
			s.db.closeDrafts(h)
		}
		if j < len(m.written) {
			h.restore(m.written[j])
		}
	}
	t.held = slices.Delete(t.held, len(m.written), len(t.held))
	_ = t.memory.Take(m.memoryBytes - t.memory.Held()) // taking less cannot fail
}

func (db *DB) closeDrafts(h *held) {
	_ = db.use(func() error { h.closeDrafts(); return nil }) // if it is closed, the next opening tidies up
}

// abort ends the transaction without committing it.
func (s *Session) abort() {
	_, _ = s.end(context.Background(), false) // only a commit can fail
}

// end ends the transaction, and returns what views rejected in its commit.
func (s *Session) end(ctx context.Context, commit bool) (rejections []Rejection, err error) {
	t := s.txn
	if commit && len(t.held) > 0 {
		err = s.db.member.retry(ctx, func() (bool, error) {
			return true, s.db.use(func() (err error) {
				rejections, err = s.db.commitHeld(ctx, slices.Clone(t.held), s.zone)
				return err
			})
		})
	}
	t.group.unlock()
	if !commit || err != nil {
		s.rollBack(0)
	}
	for _, h := range t.held {
		s.db.closeDrafts(h)
	}
	t.memory.Close()
	s.settings.Values = s.settings.lasting
	s.restore(s.settings)
	t.held, s.txn = nil, nil
	reportRejections(ctx, rejections)
	return rejections, err
}

// transact carries out BEGIN and its kin.
func (s *Session) transact(ctx context.Context, st *sql.Transaction) (*Result, error) {
	result, status := &Result{Tag: string(st.Action)}, s.Status()
	s.group.isRepeatable = false
	switch st.Action {
	case sql.Begin:
		if status != Idle {
			result.Notices = []string{"there is already a transaction in progress"}
		} else if s.txn == nil {
			s.begin()
		}
		if _, err := s.set(&sql.Set{Changes: st.Modes, Local: true}); err != nil {
			if status == Idle {
				s.abort()
			}
			return nil, err
		}
		s.txn.begun = true
		if st.IsStart {
			result.Tag = "START TRANSACTION"
		}
		return result, nil
	case sql.Commit, sql.Rollback:
		if status == Idle {
			result.Notices = []string{"there is no transaction in progress"}
		}
		if s.txn == nil {
			return result, nil
		}
		if s.txn.failed {
			result.Tag = string(sql.Rollback)
		}
		rejections, err := s.end(ctx, result.Tag == string(sql.Commit))
		result.addRejections(rejections)
		return result, err
	}
	if status == Idle {
		return nil, fault.New(fault.NoTransaction, "savepoints can only be used in transaction blocks")
	}
	return result, s.savepoint(st, result)
}

func (s *Session) savepoint(st *sql.Transaction, result *Result) error {
	if st.Action == sql.Savepoint {
		if len(s.txn.marks) >= maxSavepoints {
			return fault.New(fault.LimitExceeded, "a transaction can have at most %d savepoints at once", maxSavepoints).WithHint("release those that it is done with")
		}
		if err := s.txn.memory.Take(64 + 128*len(s.txn.held)); err != nil {
			return err
		}
		s.mark(st.Name)
		return nil
	}
	for i, m := range slices.Backward(s.txn.marks) {
		if m.name == st.Name && st.Action == sql.Release {
			s.txn.marks = s.txn.marks[:i]
			return nil
		} else if m.name == st.Name {
			s.rollBack(i)
			result.Tag = string(sql.Rollback)
			return nil
		}
	}
	return fault.New(fault.UndefinedSavepoint, "savepoint %q does not exist", st.Name)
}

// refused is the error for what a transaction cannot honour. Nothing has been done.
func refused(format string, args ...any) error {
	return fault.New(fault.InTransaction, format, args...).WithHint("commit first, or turn on the driver's autocommit")
}

func (t *transaction) heldFor(id state.ViewID) *held {
	if t == nil {
		return nil
	}
	if i := slices.IndexFunc(t.held, func(h *held) bool { return h.source.id() == id }); i >= 0 {
		return t.held[i]
	}
	return nil
}

// write is [DB.write] for rows that wait for the transaction's commit.
func (t *transaction) write(w *write, name string, produce func(*write) error) (err error) {
	own := *w.db.relations.Load()
	own.txn = t
	if w.source, err = own.source(name); err != nil {
		return err
	}
	if err = cmp.Or(w.checkDirect(), w.find(&own)); err == nil {
		err = t.checkLookUps(w.r, w.feed)
	}
	if err != nil {
		return err
	}
	t.group.addWritten(w.source)
	if w.held = t.heldFor(w.id()); w.held == nil {
		w.held = newHeld(w.source, t.group)
		if w.table != nil {
			w.held.validVersion = w.table.Version()
		}
		t.held = append(t.held, w.held)
	}
	w.columns, w.wanted = w.held.columns, w.Columns.Positions()
	if err = w.held.check(w.r); err == nil {
		err = w.explainMissingStorage(produce(w))
	}
	if err != nil {
		return err
	}
	w.held.rejected.Merge(w.rejected)
	reportRejections(w.ctx, w.listRejections())
	return t.memory.Take(w.rejected.Text)
}

// checkLookUps refuses rows that would be joined to a table without the transaction's changes to it.
func (t *transaction) checkLookUps(r *relations, f *feed) error {
	for _, v := range f.views {
		for _, id := range v.Definition().LookUps {
			if h := t.heldFor(id); h != nil {
				return refused("view %q looks rows up in %q, which this transaction has changed", v.State.Name(), h.source.Name)
			}
		}
		if above := r.feeds[v.State.ID]; above != nil {
			if err := t.checkLookUps(r, above); err != nil {
				return err
			}
		}
	}
	return nil
}

// draw prepares a view to be read with the transaction's own writes.
func (t *transaction) draw(ctx context.Context, db *DB, r *relations, v *openView) error {
	definition, root := v.Definition(), r.root(v.State.ID)
	if root == nil || definition.Stopped() || definition.Emit.Every != nil {
		return nil
	}
	h := t.heldFor(root.id())
	if h == nil || len(h.blocks) == 0 {
		return nil
	}
	if definition.Input != root.id() || definition.RejectLate {
		return refused("what this transaction wrote to %q reaches %q only when it commits", root.Name, definition.Name)
	}
	_, err := h.catchUp(ctx, db, v.State)
	return err
}

// drawn returns the transaction's writes to a view, as of the last [transaction.draw].
func (t *transaction) drawn(v *openView) *stream.Change {
	if h := t.heldFor(v.Definition().Input); h != nil && h.drafts[v.State] != nil {
		return h.drafts[v.State].txn.Change(v.State)
	}
	return nil
}
