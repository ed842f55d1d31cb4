package state

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/weir/weir/internal/civil"
)

// keptWeeks leaves five whole ones even if the clock has been set wrong, and then right.
const keptWeeks = 9

// Weeks are the stretches under which a relation has batch ids, oldest first. Each is a
// serial number, above the week that the clock showed. Old ones go by their count and not
// by their date, so that a clock that jumps cannot take them all.
type Weeks []uint64

// PutBatchID records that a batch id was used, at some time, for rows with a digest.
func (b *Batch) PutBatchID(relation ViewID, weeks Weeks, id string, at time.Time, digest []byte) {
	week := uint64(uint32(civil.FloorDiv(at.Unix(), 7*24*60*60)))
	if n := len(weeks); n > 0 && uint64(uint32(weeks[n-1])) == week {
		week = weeks[n-1]
	} else if n > 0 {
		if week += (weeks[n-1]>>32 + 1) << 32; n >= keptWeeks {
			b.deleteRange(viewKey(batchPrefix, relation), numberedKey(batchPrefix, relation, weeks[n-keptWeeks+1]))
		}
	}
	b.set(append(numberedKey(batchPrefix, relation, week), id...), digest)
}

// BatchID returns the digest of an id that has been used, or else what [Batch.PutBatchID] needs.
func (s *Store) BatchID(relation ViewID, id string) (digest []byte, weeks Weeks, err error) {
	prefix := viewKey(batchPrefix, relation)
	it, err := s.db.NewIter(within(prefix))
	if err != nil {
		return nil, nil, err
	}
	for found := it.First(); found && digest == nil && err == nil; {
		var week uint64
		week, err = leadingNumber(it.Key()[len(prefix):])
		key := append(numberedKey(batchPrefix, relation, week), id...)
		if it.SeekGE(key) && bytes.Equal(it.Key(), key) {
			digest = bytes.Clone(it.Value())
		}
		weeks, err = append(weeks, week), errors.Join(err, it.Error())
		found = it.SeekGE(numberedKey(batchPrefix, relation, week+1))
	}
	// After a failure, the id may be that of a commit which never reached the disk.
	return digest, weeks, cmp.Or(explain(errors.Join(err, it.Close())), s.Err())
}
