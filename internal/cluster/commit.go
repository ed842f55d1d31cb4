package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/stream"
)

// inlineBytes is the most data that a record carries itself, and so to every member. More
// is staged by share, for its holder to fetch.
const inlineBytes = 256 << 10

// term is one member's time as leader. It ends with any commit that fails, since what
// was prepared for that is then in the leader's memory and not in the log.
type term struct {
	number uint64
	ctx    context.Context
	end    context.CancelFunc
	// tickets has, by note, a channel that is closed once the ticket is of no more use.
	tickets sync.Map
}

// waiter is a record that this member is adding.
type waiter struct {
	id      string
	publish func()
	done    chan error
}

func (w *waiter) finish(err error) {
	if w != nil && err != nil {
		w.done <- errUnknown(err)
	} else if w != nil {
		w.done <- nil
	}
}

func errUnknown(cause error) error {
	return fault.New(fault.OutcomeUnknown, "the write may or may not have been committed: %v", cause).
		WithHint("look, or send it again under the same batch id")
}

// ErrNotLeader returns the error for what only the leader can do.
func ErrNotLeader() error { return unavailable("this member is not the cluster's leader") }

// Term returns the number of this member's term as leader, or 0, and a context that ends with it.
func (m *Member) Term() (uint64, context.Context) {
	if t := m.leading.Load(); t != nil && t.ctx.Err() == nil {
		return t.number, t.ctx
	}
	return 0, nil
}

// lead begins a term whenever this member has the lease.
func (m *Member) lead() {
	for m.await(m.ctx, 0, "", func() bool { return m.hasLease }) == nil && m.ctx.Err() == nil {
		t, begun := new(term), false
		t.ctx, t.end = context.WithCancel(m.ctx)
		err := m.Sync(t.ctx)
		if err == nil {
			m.update(func() { m.candidate = t })
			err = m.append(t, &record{Leader: m.Backend.Address()}, func() {})
		}
		if err == nil && !m.space.isFull.Load() {
			m.refillReserve(t.ctx)
		}
		if t.number = m.state().Term; err == nil {
			err = m.host.Define(t.ctx, func() error {
				begun = true
				if err := m.reload(t.number); err != nil {
					return err
				}
				m.leading.Store(t)
				return m.host.Lead()
			})
		}
		if err == nil {
			<-t.ctx.Done()
		}
		t.end()
		if begun {
			m.host.Settle()
			m.host.Resign()
			m.leading.Store(nil)
			_ = m.host.Define(m.ctx, func() error { return m.reload(0) }) // the next term tries again
		}
		sleep(m.ctx, 50*time.Millisecond)
	}
}

func (m *Member) reload(term uint64) error {
	m.visible.Lock()
	defer m.visible.Unlock()
	return m.host.Reload(term)
}

// abdicate ends this member's term, if it has one, and waits for what it was preparing to
// commit. That may be reading from this member, so it must be over before another's record
// holds reads up.
func (m *Member) abdicate() {
	if t := m.leading.Load(); t != nil {
		t.end()
		m.host.Settle()
	}
}

// Admit is as in [stream.Peers].
func (m *Member) Admit(term uint64) error {
	if current, _ := m.Term(); current == 0 || cmp.Or(term, current) != current {
		return ErrNotLeader()
	}
	if m.space.isFull.Load() {
		return errStoreFull()
	}
	return nil
}

// Commit is as in [stream.Peers].
func (m *Member) Commit(c stream.Commit) error {
	shared, err := c.Batch.Export()
	t := m.leading.Load()
	if t == nil || t.ctx.Err() != nil {
		return ErrNotLeader()
	}
	r := new(record)
	if c.Published != nil {
		r.Published, r.Epoch = c.Published.ID, c.Epoch
	}
	if err == nil {
		err = m.fill(t.ctx, r, shared, c.Changes)
	}
	switch {
	case fault.Is(err, fault.DiskFull):
		m.discardRefusedWrite(err)
		err = errStoreFull()
	case err != nil:
	case len(r.Parts) > 0 || r.Published != 0:
		isDrop := m.space.isFull.Load() // Admit refuses all else
		err = m.append(t, r, c.Publish)
		if err == nil && isDrop {
			m.requestSnapshotsAfterDrop()
		}
	default:
		m.visible.Lock()
		defer m.visible.Unlock()
		if t.ctx.Err() != nil {
			return ErrNotLeader()
		}
		c.Publish()
	}
	if err != nil {
		t.end()
	}
	return err
}

// fill gives a record its parts.
func (m *Member) fill(ctx context.Context, r *record, shared []byte, changes []*stream.Change) error {
	size, limit := len(shared), m.Backend.MaxBytes()
	for _, c := range changes {
		if err := c.Combine(); err != nil {
			return err
		}
		bytes, spilled := c.Size()
		if size += bytes + 16*Shares; spilled {
			size += limit
		}
		if bytes > 0 || spilled {
			r.Changed = append(r.Changed, c.View().ID)
		}
	}
	inline := size <= min(inlineBytes, limit/2)
	r.Parts = make([]part, Shares+1)
	fillOne := func(p *part) error {
		// stage sends on all but the last few bytes.
		stage := func(keep int) error {
			for !inline && len(p.data) > keep {
				n := min(len(p.data), limit)
				err := m.Retry(ctx, func() error {
					position, err := m.Backend.Stage(ctx, p.Share, p.data[:n])
					if fault.Is(err, fault.DiskFull) {
						return err
					} else if err != nil {
						return unavailable("the cluster's log did not take the write: %v", err)
					}
					p.Staged = append(p.Staged, position)
					return nil
				})
				if err != nil {
					return err
				}
				p.Bytes, p.data = p.Bytes+n, p.data[n:]
			}
			return nil
		}
		for _, c := range changes {
			if p.Share == common {
				break
			}
			err := c.Blocks(p.Share, func(block []byte) error {
				p.data = frame{view: c.View().ID, block: block}.append(p.data)
				return stage(limit)
			})
			if err != nil {
				return err
			}
		}
		err := stage(0)
		p.Bytes += len(p.data)
		return err
	}
	var staging errgroup.Group
	staging.SetLimit(8)
	r.Parts[0].data = shared
	for i := range r.Parts {
		if r.Parts[i].Share = i + common; !inline {
			staging.Go(func() error { return fillOne(&r.Parts[i]) })
		} else if err := fillOne(&r.Parts[i]); err != nil {
			return err
		}
	}
	if err := staging.Wait(); ctx.Err() != nil {
		return ErrNotLeader()
	} else if err != nil {
		return err
	}
	r.Parts = slices.DeleteFunc(r.Parts, func(p part) bool { return p.Bytes == 0 })
	return nil
}

// append adds a record, and returns once this member has applied it. Whatever the log
// answers, the record that comes next in it says whether this one was added.
func (m *Member) append(t *term, r *record, publish func()) error {
	w := &waiter{id: rand.Text(), publish: publish, done: make(chan error, 1)}
	r.Format, r.ID, r.Now = format, w.id, m.host.Now().UnixMicro()
	m.mu.Lock()
	if t.ctx.Err() != nil {
		m.mu.Unlock()
		return ErrNotLeader()
	}
	r.Previous, m.waiter = m.applied.Position, w
	m.mu.Unlock()
	encoded := r.encode()
	var err error
	mayBeAdded := false
	for deadline := time.Now().Add(m.Patience); time.Now().Before(deadline) && m.ctx.Err() == nil; {
		err = m.writeUsingReserve(m.ctx, func() error { return m.Backend.Append(m.ctx, r.Previous, encoded) })
		mayBeAdded = mayBeAdded || !fault.Is(err, fault.DiskFull)
		if !mayBeAdded {
			break
		}
		pause := time.Second
		if err != nil && !errors.Is(err, ErrMoved) {
			pause = 50 * time.Millisecond
		}
		select {
		case err := <-w.done:
			return err
		case <-time.After(pause):
		case <-m.ctx.Done():
		}
	}
	m.mu.Lock()
	claimed := m.waiter != w
	m.waiter = nil
	if m.mu.Unlock(); claimed {
		return <-w.done
	}
	if !mayBeAdded && err != nil {
		return errStoreFull()
	}
	return errUnknown(cmp.Or(err, m.ctx.Err(), errors.New("the log has not shown it")))
}

// claim returns the waiter whose record is about to be applied. Any other record ends this
// member's term. nil stands for records that have been missed.
func (m *Member) claim(r *record) *waiter {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.waiter
	if m.waiter = nil; w != nil && r != nil && w.id == r.ID {
		return w
	}
	if m.candidate != nil {
		m.candidate.end()
	}
	if w != nil && r != nil {
		w.done <- ErrNotLeader()
	} else {
		w.finish(ErrTrimmed)
	}
	return nil
}
