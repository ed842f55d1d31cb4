package cluster

import (
	"bufio"
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// share is one piece of every view. Each is stored as a view of its own, so that it can
// come and go without touching the others.
type share struct {
	number int
	views  map[state.ViewID]*stream.View
	// position is how far it has got, until it is held.
	position uint64
}

func newShare(number int) *share {
	return &share{number: number, views: map[state.ViewID]*stream.View{}}
}

// firstHeldID is the least number under which a share of a view is stored.
const firstHeldID = 1 << 31

// Holds reports whether a number in the store is that of a share of a view.
func Holds(id state.ViewID) bool { return id >= firstHeldID }

func unpackID(id state.ViewID) (view state.ViewID, number int) {
	return (id - firstHeldID) / Shares, int(id % Shares)
}

// openView opens a share's part of a view, unless that has been dropped. It needs
// m.visible or m.applying.
func (m *Member) openView(s *share, id state.ViewID, epoch int64) error {
	if s.views[id] != nil || m.views[id] == nil {
		return nil
	}
	definition := m.views[id].Definition()
	definition.ID, definition.Epoch = firstHeldID+id*Shares+state.ViewID(s.number), epoch
	v, err := m.holder.Open(definition)
	if err == nil {
		s.views[id] = v
	}
	return err
}

// fit gives some shares, which may be nil, the views that there are and no others.
func (m *Member) fit(shares []*share, epochs map[state.ViewID]int64) error {
	batch := m.store.NewBatch(0)
	var failure error
	for _, s := range shares {
		if s == nil {
			continue
		}
		for id := range m.views {
			failure = cmp.Or(failure, m.openView(s, id, epochs[id]))
		}
		m.drop(batch, s, func(id state.ViewID) bool { return m.views[id] == nil })
	}
	return cmp.Or(batch.Write(), failure)
}

func (m *Member) drop(batch *state.Batch, s *share, which func(state.ViewID) bool) {
	for id, v := range s.views {
		if which(id) {
			m.holder.Remove(v)
			batch.DropView(v.ID)
			delete(s.views, id)
		}
	}
}

func all(state.ViewID) bool { return true }

// receive adds a record's groups for a share to a transaction.
func (m *Member) receive(txn *stream.Txn, s *share, r *record) error {
	data := r.open(m.ctx, m.Backend, s.number)
	if data == nil {
		return nil
	}
	var ids []state.ViewID
	var views []*stream.View
	for _, id := range r.Changed {
		if v := s.views[id]; v != nil {
			ids, views = append(ids, id), append(views, v)
		}
	}
	return txn.Receive(views, func(yield func(stream.Routed, error) bool) {
		for f, err := range frames(data) {
			i := slices.Index(ids, f.view)
			if err == nil && i >= 0 {
				m.partials.Add(int64(pack.Rows(f.block)))
				m.bytes.Add(int64(len(f.block)))
			}
			if (err != nil || i >= 0) && !yield(stream.Routed{View: i, Block: f.block}, err) {
				return
			}
		}
	})
}

func (s *share) publish(r *record) error {
	if s == nil || s.views[r.Published] == nil {
		return nil
	}
	return s.views[r.Published].Advance(r.Epoch)
}

// balance takes up and lets go of shares, as the roster asks.
func (m *Member) balance() {
	for {
		var take, leave []int
		if m.await(m.ctx, 0, "", func() bool {
			take, leave = m.roster.moves(m.Backend.Address(), m.applied.Held)
			return len(take)+len(leave) > 0
		}) != nil || m.ctx.Err() != nil {
			return
		}
		if cmp.Or(m.release(leave), m.acquire(take)) != nil {
			sleep(m.ctx, 200*time.Millisecond)
		}
		wake(m.nudge)
	}
}

// setHeld stores which shares are held, after change has changed that. It needs m.applying.
func (m *Member) setHeld(change func(*state.Batch)) error {
	m.visible.Lock()
	defer m.visible.Unlock()
	batch, next := m.store.NewBatch(0), m.state()
	change(batch)
	next.Held = nil
	for number, s := range m.held {
		if s != nil {
			next.Held = append(next.Held, number)
		}
	}
	m.update(func() { m.applied = next })
	next.save(batch)
	return batch.Write()
}

func (m *Member) release(numbers []int) error {
	if len(numbers) == 0 {
		return nil
	}
	m.applying.Lock()
	defer m.applying.Unlock()
	return m.letGo(numbers)
}

func (m *Member) letGo(numbers []int) error {
	return m.setHeld(func(batch *state.Batch) {
		for _, number := range numbers {
			if s := m.held[number]; s != nil {
				m.drop(batch, s, all)
				m.held[number] = nil
			}
		}
	})
}

var errCaughtUp = errors.New("the shares have caught up")

// acquire builds some shares from their snapshots and the log. The member goes on applying
// the log to its others, except for the last few records.
func (m *Member) acquire(numbers []int) (err error) {
	if len(numbers) == 0 {
		return nil
	}
	shares, from := make([]*share, len(numbers)), uint64(math.MaxUint64)
	var loading errgroup.Group
	loading.SetLimit(4)
	for i, number := range numbers {
		shares[i] = newShare(number)
		loading.Go(func() error { return m.load(shares[i]) })
	}
	locked := false
	defer func() {
		if locked {
			m.applying.Unlock()
		}
		if err != nil {
			batch := m.store.NewBatch(0)
			for _, s := range shares {
				m.drop(batch, s, all)
			}
			_ = batch.Write() // or else the next opening does
		}
	}()
	if err := loading.Wait(); err != nil {
		return err
	}
	for _, s := range shares {
		from = min(from, s.position)
	}
	caughtUp := func(position uint64) bool {
		const near = 64
		if !locked && position+near >= m.Position() {
			m.applying.Lock()
			locked = true
		}
		return position >= m.Position()
	}
	if !caughtUp(from) {
		err := m.Backend.Follow(m.ctx, from, func(e Entry) error {
			if e.Barrier != "" {
				return nil
			}
			if err := m.replay(shares, e); err != nil || !caughtUp(e.Position) {
				return err
			}
			return errCaughtUp
		})
		if !errors.Is(err, errCaughtUp) {
			return cmp.Or(err, m.ctx.Err())
		}
	}
	if slices.ContainsFunc(shares, func(s *share) bool { return s.position != m.Position() }) {
		return ErrTrimmed // the member has gone back, to be restored
	}
	if err := m.fit(shares, m.state().Epochs); err != nil {
		return err
	}
	held := shares
	shares = nil // they are the member's now, whatever happens
	return m.setHeld(func(*state.Batch) {
		for _, s := range held {
			m.held[s.number] = s
		}
	})
}

// open makes sure that a share which is not held yet has some views, unless they have been dropped.
func (m *Member) open(s *share, ids ...state.ViewID) error {
	m.visible.RLock()
	defer m.visible.RUnlock()
	for _, id := range ids {
		if err := m.openView(s, id, 0); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) replay(shares []*share, e Entry) error {
	r, err := decodeRecord(e.Record)
	if err != nil {
		return err
	}
	txn := m.holder.Begin()
	defer txn.Close()
	for _, s := range shares {
		if s.position >= e.Position {
			continue
		} else if s.position != r.Previous {
			return ErrTrimmed
		}
		if err := cmp.Or(m.open(s, append(r.Changed, r.Published)...), m.receive(txn, s, r), s.publish(r)); err != nil {
			return err
		}
		s.position = e.Position
	}
	return txn.Commit(m.ctx)
}

// load fills a share from its snapshot.
func (m *Member) load(s *share) error {
	position, data, err := m.Backend.Load(m.ctx, snapshotName(s.number))
	if err != nil {
		return err
	}
	defer data.Close()
	// From there on, a view that the member does not know has been dropped.
	if err := m.Reach(m.ctx, position); err != nil {
		return err
	}
	for f, err := range frames(bufio.NewReader(data)) {
		if err = cmp.Or(err, m.open(s, f.view)); err == nil && s.views[f.view] != nil {
			err = m.loadFrame(s.views[f.view], f)
		}
		if err != nil {
			return err
		}
	}
	s.position = position
	return nil
}

func (m *Member) loadFrame(v *stream.View, f frame) error {
	if len(f.block) == 0 {
		return v.Advance(f.epoch)
	}
	txn := m.holder.Begin()
	defer txn.Close()
	if err := txn.Receive([]*stream.View{v}, func(yield func(stream.Routed, error) bool) { yield(stream.Routed{Block: f.block}, nil) }); err != nil {
		return err
	}
	return txn.Commit(m.ctx)
}

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
