package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// In a cluster each member has its own groups, and a copy of everything else. These are
// the ways in which that copy is made.

// ownPrefixes start the keys that are a member's own, in order.
var ownPrefixes = []byte{logPrefix, memberPrefix, pagePrefix, runPrefix}

// SetMember stores how far a cluster's member has got.
func (b *Batch) SetMember(mark []byte) { b.set([]byte{memberPrefix}, mark) }

// Member returns what [Batch.SetMember] last stored, or nil if the store is no member's.
func (s *Store) Member() (mark []byte, err error) {
	err = s.scan([]byte{memberPrefix}, nil, func(_, value []byte) error {
		mark = bytes.Clone(value)
		return nil
	})
	return mark, err
}

// Note adds some text that is not stored, but that [Inspect] finds.
func (b *Batch) Note(text string) { b.err = cmp.Or(b.err, b.batch.LogData([]byte(text), nil)) }

// Export ends a batch without applying it, and returns its writes, or nil if it has none.
func (b *Batch) Export() (exported []byte, err error) {
	if !b.batch.Empty() {
		exported = bytes.Clone(b.batch.Repr())
	}
	return exported, errors.Join(b.err, b.batch.Close())
}

// Import adds the writes that were exported from a batch.
func (b *Batch) Import(exported []byte) {
	if len(exported) > 0 {
		other := b.store.db.NewBatch()
		b.err = cmp.Or(b.err, other.SetRepr(bytes.Clone(exported)), b.batch.Apply(other, nil), other.Close())
	}
}

// Contents is what an exported batch does that a process must follow in its memory.
type Contents struct {
	// Defines says that it changes the catalog, and Definitions has the new entries.
	Defines     bool
	Definitions [][]byte
	Marks       []ViewID
	Notes       []string
}

// Inspect looks into an exported batch.
func Inspect(exported []byte) (c Contents, err error) {
	var batch pebble.Batch
	if len(exported) == 0 {
		return c, nil
	} else if err := batch.SetRepr(exported); err != nil {
		return c, explain(err)
	}
	for reader := batch.Reader(); ; {
		switch kind, key, value, ok, err := reader.Next(); {
		case !ok || len(key) == 0:
			return c, explain(err)
		case kind == pebble.InternalKeyKindLogData:
			c.Notes = append(c.Notes, string(key))
		case key[0] == catalogPrefix:
			if c.Defines = true; kind == pebble.InternalKeyKindSet {
				c.Definitions = append(c.Definitions, value)
			}
		case key[0] == markPrefix && kind == pebble.InternalKeyKindSet && len(key) == viewKeyBytes:
			c.Marks = append(c.Marks, ViewID(binary.BigEndian.Uint32(key[1:])))
		}
	}
}

// shared returns the ranges of the keys that all members have.
func shared() (ranges []pebble.KeyRange) {
	from := byte(0)
	for _, own := range append(slices.Clone(ownPrefixes), 0xff) {
		ranges, from = append(ranges, pebble.KeyRange{Start: []byte{from}, End: []byte{own}}), own+1
	}
	return ranges
}

// ExportShared gives, as exported batches, writes that replace all that members have in common.
func (s *Snapshot) ExportShared(emit func(exported []byte) error) error {
	var batch pebble.Batch
	for _, keys := range shared() {
		it, err := s.snapshot.NewIter(&pebble.IterOptions{LowerBound: keys.Start, UpperBound: keys.End})
		if err != nil {
			return explain(err)
		}
		err = batch.DeleteRange(keys.Start, keys.End, nil)
		for it.First(); it.Valid() && err == nil; it.Next() {
			value, failure := it.ValueAndErr()
			if err = cmp.Or(explain(failure), batch.Set(it.Key(), value, nil)); err == nil && batch.Len() > 1<<20 {
				err = emit(batch.Repr())
				batch.Reset()
			}
		}
		if err = cmp.Or(err, explain(it.Close())); err != nil {
			return err
		}
	}
	return emit(batch.Repr())
}
