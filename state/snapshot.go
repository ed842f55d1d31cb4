package state

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

// Snapshot keeps pages readable while their runs are compacted or dropped.
type Snapshot struct {
	snapshot *pebble.Snapshot
}

// Snapshot returns the store as it is now.
func (s *Store) Snapshot() *Snapshot { return &Snapshot{s.db.NewSnapshot()} }

// Close releases the snapshot.
func (s *Snapshot) Close() error { return s.snapshot.Close() }

// Pages steps through the pages of a view's runs, each in key order. Start with
// [Pages.SkipTo].
type Pages struct {
	it *pebble.Iterator
	// key is a run's prefix, and then where to seek.
	key     []byte
	seeking bool
}

const (
	viewKeyBytes = 1 + 4
	runKeyBytes  = viewKeyBytes + 8
)

// Pages opens a view's pages as they are in the snapshot.
func (s *Snapshot) Pages(view ViewID) (*Pages, error) { return openPages(s.snapshot, view) }

// Pages opens a view's pages as they are now, which is how they then stay.
func (s *Store) Pages(view ViewID) (*Pages, error) { return openPages(s.db, view) }

func openPages(from pebble.Reader, view ViewID) (*Pages, error) {
	it, err := from.NewIter(within(viewKey(pagePrefix, view)))
	return &Pages{it: it, key: viewKey(pagePrefix, view)}, err
}

// SkipTo makes the next page the first of a run that holds a key at or above the given one.
func (p *Pages) SkipTo(run uint64, key []byte) {
	p.key, p.seeking = append(binary.BigEndian.AppendUint64(p.key[:viewKeyBytes], run), key...), true
}

// Next returns the next page and its last key, both valid until the next call.
// After the run's last page, the block is nil.
func (p *Pages) Next() (lastKey, block []byte, err error) {
	if p.seeking {
		p.it.SeekGE(p.key)
		p.seeking = false
	} else {
		p.it.Next()
	}
	if !p.it.Valid() || !bytes.HasPrefix(p.it.Key(), p.key[:runKeyBytes]) {
		return nil, nil, explain(p.it.Error())
	}
	block, err = p.it.ValueAndErr()
	return p.it.Key()[runKeyBytes:], block, explain(err)
}

// Close releases the pages.
func (p *Pages) Close() error { return explain(p.it.Close()) }
