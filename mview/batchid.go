package mview

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

const maxBatchID = 1024

// batchID makes a write safe to repeat. A nil one does nothing.
type batchID struct {
	id      string
	release func()
	// earlier is the digest of the write that has used the id, if one has.
	earlier []byte
	weeks   state.Weeks
	// The digest is the rows' count and the sum of their hashes, so it depends on
	// neither their order nor the format that they came in.
	rows, sum atomic.Uint64
}

// claim waits for any other write under the id to end, and looks the id up.
func (w *write) claim(id string) (_ *batchID, err error) {
	if id == "" || len(id) > maxBatchID {
		return nil, fault.New(fault.BadParameter, "a batch id must have from 1 to %d bytes", maxBatchID)
	}
	done := make(chan struct{})
	for !w.away { // else the leader does the waiting
		w.mu.Lock()
		other, taken := w.batches[id]
		if !taken {
			w.batches[id] = done
		}
		if w.mu.Unlock(); !taken {
			break
		}
		select {
		case <-other:
		case <-w.ctx.Done():
			return nil, w.ctx.Err()
		}
	}
	b := &batchID{id: id, release: func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.batches[id] == done {
			delete(w.batches, id)
		}
		close(done)
	}}
	if b.earlier, b.weeks, err = w.db.store.BatchID(w.id(), id); err != nil {
		b.release()
	}
	return b, err
}

func (b *batchID) repeated() bool { return b != nil && b.earlier != nil }

// watch adds the rows that pass to the digest. A NULL counts as a column that is
// not there, so that adding a column does not change it.
func (b *batchID) watch(given []int, parts stream.Parts) stream.Parts {
	if b == nil {
		return parts
	}
	newOperator := func() (stream.Operator, error) { //nolint:unparam // as Transform wants it
		var encoded []byte
		return func(rows *column.Batch) (*column.Batch, error) {
			hashes := make([]uint64, rows.Rows)
			for c, v := range rows.Columns {
				for i := range hashes {
					if !v.IsNull(i) {
						encoded = order.AppendKey(binary.AppendUvarint(encoded[:0], uint64(given[c])), rows.Columns[c:c+1], i)
						hashes[i] += xxhash.Sum64(encoded)
					}
				}
			}
			var sum uint64
			for _, hash := range hashes {
				sum += xxhash.Sum64(binary.LittleEndian.AppendUint64(encoded[:0], hash))
			}
			b.rows.Add(uint64(rows.Rows))
			b.sum.Add(sum)
			return rows, nil
		}, nil
	}
	return func(yield func(column.Stream, error) bool) {
		for part, err := range parts {
			if !yield(stream.Transform([]column.Stream{part}, newOperator)[0], err) {
				return
			}
		}
	}
}

// settle has the commit use up the id, or checks that a repeat is of the same rows.
func (b *batchID) settle(w *write) error {
	if b == nil {
		return nil
	}
	digest := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, b.rows.Load()), b.sum.Load())
	if b.repeated() {
		if !bytes.Equal(digest, b.earlier) {
			return fault.New(fault.Unique, "batch id %q of %q was used for other rows", b.id, w.Name)
		}
		return nil
	}
	now := w.db.now()
	w.txn.Also(func(batch *state.Batch) { batch.PutBatchID(w.id(), b.weeks, b.id, now, digest) })
	return nil
}
