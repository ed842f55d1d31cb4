package state

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Journal names a list of numbered rows that a view keeps beside its groups.
type Journal byte

// A view's journals.
const (
	History   Journal = 'h' // changes, for subscribers
	Rejected  Journal = 'x' // rows that it did not take
	Runs      Journal = 'q' // a continuous query's runs
	Stretches Journal = 's' // its older stretches of runs, between which DISCARD has skipped
)

func journalKey(view ViewID, journal Journal) []byte {
	return append(viewKey(journalPrefix, view), byte(journal))
}

// Record adds a block of rows to a journal, given the number of its last row.
func (b *Batch) Record(view ViewID, journal Journal, last uint64, block []byte) {
	b.set(binary.BigEndian.AppendUint64(journalKey(view, journal), last), block)
}

// Forget deletes the blocks of a journal whose rows are all before a number.
func (b *Batch) Forget(view ViewID, journal Journal, before uint64) {
	b.deleteRange(journalKey(view, journal), binary.BigEndian.AppendUint64(journalKey(view, journal), before))
}

// Recorded visits a journal's blocks, from the one that holds a row. It may show
// those of a commit that is not yet durable. A block is valid during the call.
func (s *Store) Recorded(view ViewID, journal Journal, from uint64, visit func(last uint64, block []byte) error) error {
	return s.scan(journalKey(view, journal), binary.BigEndian.AppendUint64(nil, from), numbered(visit))
}

// SetMark stores how far a view has got.
func (b *Batch) SetMark(view ViewID, mark []byte) { b.set(viewKey(markPrefix, view), mark) }

// Mark returns what [Batch.SetMark] last stored, or nil.
func (s *Store) Mark(view ViewID) ([]byte, error) {
	mark, closer, err := s.db.Get(viewKey(markPrefix, view))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, explain(err)
	}
	return bytes.Clone(mark), closer.Close()
}
