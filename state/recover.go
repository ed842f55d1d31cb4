package state

import (
	"encoding/binary"
	"errors"
)

// Runs returns a view's named runs, in order of ID. It deletes the pages of any
// others, which a crash left, so call it only before the view is written to.
func (s *Store) Runs(view ViewID) ([]Run, error) {
	var runs []Run
	named := map[uint64]bool{}
	err := s.scan(viewKey(runPrefix, view), nil, func(key, value []byte) error {
		run, err := decodeRun(key, value)
		runs, named[run.ID] = append(runs, run), true
		return err
	})
	if err != nil {
		return nil, err
	}
	prefix := viewKey(pagePrefix, view)
	it, err := s.db.NewIter(within(prefix))
	if err != nil {
		return nil, err
	}
	orphans := s.NewBatch(0)
	for found := it.First(); found; {
		var id uint64
		if id, err = leadingNumber(it.Key()[len(prefix):]); err != nil {
			break
		}
		if !named[id] {
			orphans.Discard(view, id)
		}
		found = it.SeekGE(numberedKey(pagePrefix, view, id+1))
	}
	return runs, discard(orphans, errors.Join(err, it.Close()))
}

// discard deletes orphans, unless there was an error in finding them.
func discard(orphans *Batch, err error) error {
	orphans.err = explain(err)
	return orphans.Write()
}

// Changes visits a view's logged blocks in order. A block is valid during the call.
func (s *Store) Changes(view ViewID, visit func(sequence uint64, block []byte) error) error {
	return s.scan(viewKey(logPrefix, view), nil, numbered(visit))
}

func numbered(visit func(n uint64, block []byte) error) func(key, block []byte) error {
	return func(key, block []byte) error {
		n, err := leadingNumber(key)
		if err != nil {
			return err
		}
		return visit(n, block)
	}
}

// DropUnless deletes the state of the views that the catalog does not have: what a
// crash left of one that was being filled or replaced.
func (s *Store) DropUnless(known func(ViewID) bool) error {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	orphans := s.NewBatch(0)
	for _, prefix := range viewPrefixes {
		for found := it.SeekGE([]byte{prefix}); found && it.Key()[0] == prefix && len(it.Key()) > 4; {
			view := ViewID(binary.BigEndian.Uint32(it.Key()[1:]))
			if !known(view) {
				orphans.DropView(view)
			}
			found = it.SeekGE(successor(viewKey(prefix, view)))
		}
		err = errors.Join(err, it.Error())
	}
	return discard(orphans, errors.Join(err, it.Close()))
}
