package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/state"
)

// entryWeight is what an entry of the log costs to apply, as bytes.
const entryWeight = 16 << 10

// follow applies the log for as long as the member lives.
func (m *Member) follow() {
	for m.ctx.Err() == nil {
		err := m.Backend.Follow(m.ctx, m.Position(), func(e Entry) error {
			if m.logged.Add(entryWeight); e.Barrier != "" {
				m.pass(e.Barrier)
				return nil
			}
			r, err := decodeRecord(e.Record)
			if err != nil {
				return err
			}
			return m.apply(e.Position, r)
		})
		if errors.Is(err, ErrTrimmed) {
			m.abdicate()
			err = m.host.Define(m.ctx, m.restore)
		}
		if err != nil {
			m.update(func() {
				if m.trouble == nil {
					m.troubleSince = time.Now()
				}
				m.trouble = err
			})
			sleep(m.ctx, 100*time.Millisecond)
		}
	}
}

func (m *Member) apply(position uint64, r *record) (err error) {
	if r.Previous != m.Position() {
		m.claim(nil)
		return ErrTrimmed
	}
	own := m.claim(r)
	if own == nil {
		m.abdicate()
	}
	defer func() { own.finish(err) }()
	var shared []byte
	if data := r.open(m.ctx, m.Backend, common); data != nil {
		if shared, err = io.ReadAll(data); err != nil {
			return err
		}
	}
	contents, err := state.Inspect(shared)
	if err != nil {
		return err
	}
	commit := func() error { return m.commit(position, r, shared, contents, own) }
	if contents.Defines && own == nil {
		return m.host.Define(m.ctx, commit)
	}
	return commit()
}

func (m *Member) commit(position uint64, r *record, shared []byte, contents state.Contents, own *waiter) error {
	m.applying.Lock()
	defer m.applying.Unlock()
	next := m.state()
	if next.Position = position; r.Leader != "" {
		next.Term, next.Leader = position, r.Leader
	}
	if r.Published != 0 {
		next.Epochs = maps.Collect(maps.All(next.Epochs))
		next.Epochs[r.Published] = r.Epoch
	}
	if contents.Defines {
		m.visible.Lock()
		err := learn(contents.Definitions, m.views, &next.Highest)
		err = cmp.Or(err, m.fit(m.held[:], next.Epochs))
		if m.visible.Unlock(); err != nil {
			return err
		}
	}
	txn := m.holder.Begin()
	defer txn.Close()
	for _, s := range m.held {
		if s == nil {
			continue
		}
		if err := m.receive(txn, s, r); err != nil {
			return err
		}
	}
	txn.Also(func(batch *state.Batch) {
		batch.Import(shared)
		next.save(batch)
	})

	m.visible.Lock()
	defer m.visible.Unlock()
	for _, s := range m.held {
		if err := s.publish(r); err != nil {
			return err
		}
	}
	if err := txn.Commit(m.ctx); err != nil {
		return err
	}
	// The record is in the store now, so it must not be applied again whatever else fails.
	err := m.show(r, contents, own, &next)
	for _, p := range r.Parts {
		m.logged.Add(int64(p.Bytes))
	}
	m.update(func() {
		m.applied, m.trouble = next, err
		for _, note := range contents.Notes {
			if _, wanted := m.notes[note]; wanted {
				m.notes[note] = true
			}
		}
	})
	if err != nil {
		m.stop() // what it has in memory is no longer what it has stored
	}
	return err
}

// show brings the process's memory up to a record that has been stored.
func (m *Member) show(r *record, contents state.Contents, own *waiter, next *applied) (err error) {
	if contents.Defines {
		err = m.redefine(next)
	}
	if own != nil {
		own.publish()
		return err
	}
	if m.host.Heard(time.UnixMicro(r.Now)); contents.Defines {
		err = cmp.Or(err, m.host.Reload(0))
	}
	return cmp.Or(err, m.host.Follow(contents.Marks, r.Changed))
}

func (a applied) save(batch *state.Batch) {
	mark, _ := json.Marshal(a) // it holds only numbers and text
	batch.SetMember(mark)
}

// learn takes note of some stored definitions.
func learn(definitions [][]byte, views map[state.ViewID]*catalog.View, highest *state.ViewID) error {
	for _, definition := range definitions {
		entry, err := catalog.Decode(definition)
		if err != nil {
			return err
		}
		if entry.Source != nil {
			*highest = max(*highest, state.ViewID(entry.Source.ID))
		}
		if entry.Sink != nil {
			*highest = max(*highest, entry.Sink.ID)
		}
		if v := entry.View; v != nil {
			views[v.ID], *highest = v, max(*highest, v.ID)
		}
	}
	return nil
}

// redefine gives the shares that are held the views that the store's catalog has.
func (m *Member) redefine(next *applied) error {
	definitions, err := m.store.Definitions()
	views := map[state.ViewID]*catalog.View{}
	if err = cmp.Or(err, learn(definitions, views, &next.Highest)); err != nil {
		return err
	}
	m.views, next.Epochs = views, maps.Clone(next.Epochs)
	maps.DeleteFunc(next.Epochs, func(id state.ViewID, _ int64) bool { return views[id] == nil })
	return m.fit(m.held[:], next.Epochs)
}

// reopen starts from what the store has.
func (m *Member) reopen() error {
	next := m.state()
	for _, number := range next.Held {
		m.held[number] = newShare(number)
	}
	if err := m.redefine(&next); err != nil {
		return err
	}
	err := m.store.DropUnless(func(id state.ViewID) bool {
		view, number := unpackID(id)
		return !Holds(id) || m.held[number] != nil && m.views[view] != nil
	})
	batch := m.store.NewBatch(0)
	next.save(batch)
	return cmp.Or(err, batch.Write(), m.host.Reload(0))
}
