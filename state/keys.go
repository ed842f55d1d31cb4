package state

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

const (
	batchPrefix   = 'b'
	catalogPrefix = 'c'
	journalPrefix = 'j'
	logPrefix     = 'l'
	markPrefix    = 'm'
	memberPrefix  = 'n'
	pagePrefix    = 'p'
	runPrefix     = 'r'
	zonePrefix    = 'z'
)

var viewPrefixes = []byte{batchPrefix, journalPrefix, logPrefix, markPrefix, pagePrefix, runPrefix}

// ViewID names the state of a view, or of any other relation, whatever it is called.
type ViewID uint32

// Run is the sorted pages that one paging, spill or compaction wrote for one
// time segment. A group appears in it at most once.
type Run struct {
	ID      uint64
	Segment int64
	// First and Last are the least and the greatest time of its groups.
	First, Last int64
	Groups      int64
	// Epoch counts the times that the view had been published before it was named.
	Epoch int64
}

func (r Run) encode() (value []byte) {
	for _, field := range []int64{r.Segment, r.First, r.Last, r.Groups, r.Epoch} {
		value = binary.AppendVarint(value, field)
	}
	return value
}

func decodeRun(key, value []byte) (r Run, err error) {
	for _, field := range []*int64{&r.Segment, &r.First, &r.Last, &r.Groups, &r.Epoch} {
		var n int
		if *field, n = binary.Varint(value); n <= 0 {
			return r, damaged("run")
		}
		value = value[n:]
	}
	r.ID, err = leadingNumber(key)
	return r, err
}

func leadingNumber(key []byte) (uint64, error) {
	if len(key) < 8 {
		return 0, damaged("key")
	}
	return binary.BigEndian.Uint64(key), nil
}

func viewKey(prefix byte, view ViewID) []byte {
	return binary.BigEndian.AppendUint32(append(make([]byte, 0, 64), prefix), uint32(view))
}

func numberedKey(prefix byte, view ViewID, n uint64) []byte {
	return binary.BigEndian.AppendUint64(viewKey(prefix, view), n)
}

// successor returns the least key above all that start with prefix.
func successor(prefix []byte) []byte {
	n := len(prefix)
	for prefix[n-1] == 0xff {
		n--
	}
	next := bytes.Clone(prefix[:n])
	next[n-1]++
	return next
}

func within(prefix []byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: prefix, UpperBound: successor(prefix)}
}
