package state

import (
	"cmp"
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/fault"
)

// Batch is writes that happen together or not at all. It ends with
// [Batch.Commit] or [Batch.Write].
type Batch struct {
	store *Store
	batch *pebble.Batch
	err   error
	// freed has the ranges of pages and the like that it deletes, and dropped says that a whole view's are.
	freed   []pebble.KeyRange
	dropped bool
}

// NewBatch starts a batch. size is a guess at its bytes.
func (s *Store) NewBatch(size int) *Batch {
	return &Batch{store: s, batch: s.db.NewBatchWithSize(size + 256)}
}

// Len returns the batch's bytes so far.
func (b *Batch) Len() int { return b.batch.Len() }

// maxBatchBytes leaves room for deletions below the size at which Pebble panics.
const maxBatchBytes = min(math.MaxUint32, math.MaxInt) - 64<<20

func (b *Batch) set(key, value []byte) {
	if len(key)+len(value) > maxBatchBytes-b.Len() {
		b.err = cmp.Or[error](b.err, fault.New(fault.LimitExceeded, "a commit may store at most %d MiB", maxBatchBytes>>20))
		return
	}
	b.err = cmp.Or(b.err, b.batch.Set(key, value, nil))
}

func (b *Batch) delete(key []byte) { b.err = cmp.Or(b.err, b.batch.Delete(key, nil)) }

func (b *Batch) deleteRange(from, to []byte) {
	b.err = cmp.Or(b.err, b.batch.DeleteRange(from, to, nil))
}

func (b *Batch) free(from, to []byte) {
	b.deleteRange(from, to)
	b.freed = append(b.freed, pebble.KeyRange{Start: from, End: to})
}

// Define stores a relation's definition.
func (b *Batch) Define(name string, definition []byte) {
	b.set(append([]byte{catalogPrefix}, name...), definition)
}

// Undefine removes a relation's definition.
func (b *Batch) Undefine(name string) { b.delete(append([]byte{catalogPrefix}, name...)) }

// DropView deletes all of a view's state.
func (b *Batch) DropView(view ViewID) {
	for _, prefix := range viewPrefixes {
		b.free(viewKey(prefix, view), viewKey(prefix, view+1))
	}
	b.dropped = true
}

// Log adds a block to a view's changes.
func (b *Batch) Log(view ViewID, sequence uint64, block []byte) {
	if b.store.disk != nil {
		b.set(numberedKey(logPrefix, view, sequence), block)
	}
}

// Trim deletes a view's changes up to and including a sequence number.
func (b *Batch) Trim(view ViewID, sequence uint64) {
	b.deleteRange(viewKey(logPrefix, view), numberedKey(logPrefix, view, sequence+1))
}

// PutPage adds a page to a run.
func (b *Batch) PutPage(view ViewID, run uint64, lastKey, block []byte) {
	b.set(append(numberedKey(pagePrefix, view, run), lastKey...), block)
}

// Name makes a run part of its view.
func (b *Batch) Name(view ViewID, run Run) { b.set(numberedKey(runPrefix, view, run.ID), run.encode()) }

// Discard deletes a run, named or not.
func (b *Batch) Discard(view ViewID, run uint64) {
	b.delete(numberedKey(runPrefix, view, run))
	b.free(numberedKey(pagePrefix, view, run), numberedKey(pagePrefix, view, run+1))
}

// Commit applies the batch. When it returns, the batch and all that was written
// before it are on the disk.
func (b *Batch) Commit() error { return b.apply(&pebble.WriteOptions{Sync: b.store.disk != nil}) }

// Write applies the batch without waiting for the disk. A crash may lose it, and
// then loses all that was written after it too.
func (b *Batch) Write() error {
	if after := b.store.AfterWrite; after != nil {
		defer after()
	}
	return b.apply(pebble.NoSync)
}

func (b *Batch) apply(options *pebble.WriteOptions) error {
	if b.err = cmp.Or(b.err, b.store.Err()); b.err == nil && !b.batch.Empty() && !b.store.readOnly {
		b.err = b.store.write(func() error { return b.batch.Commit(options) })
		if b.err == nil && b.freed != nil && (b.dropped || b.store.isLowOnSpace()) {
			b.store.reclaim(b.freed)
		}
	}
	return errors.Join(b.err, b.batch.Close())
}
