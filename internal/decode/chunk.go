package decode

import (
	"errors"
	"io"
	"iter"

	"github.com/weir/weir/internal/fault"
)

const (
	// chunkBytes is the size of a part, chosen to stay in the processor's cache.
	chunkBytes = 256 << 10
	// maxRecordBytes bounds the memory that a quote left open can take.
	maxRecordBytes = 16 << 20
)

// errLongRecord is what [chunks] gives for a record that does not end.
var errLongRecord = fault.New(fault.LimitExceeded, "a record is longer than %d MiB", maxRecordBytes>>20).WithHint("is a quote left open?")

// piece is some whole records, which its user must free to [buffers].
type piece struct {
	data []byte
	last bool
}

// chunks cuts a stream into pieces of about size bytes. whole returns the length
// of the records that end within some data. Only the last piece may be empty.
func chunks(r io.Reader, size int, whole func(data []byte) int) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		var rest []byte
		for len(rest) < maxRecordBytes {
			data := buffers.Allocate(min(max(size, 2*len(rest)), maxRecordBytes))
			n, last, err := fill(r, data[copy(data, rest):])
			if data = data[:len(rest)+n]; last || err != nil {
				yield(piece{data, last}, err)
				return
			}
			n = whole(data)
			if rest = append(rest[:0], data[n:]...); n == 0 {
				buffers.Free(data)
			} else if !yield(piece{data: data[:n]}, nil) {
				return
			}
		}
		yield(piece{}, errLongRecord)
	}
}

// fill reads as much as fits, and says whether the stream has ended.
func fill(r io.Reader, into []byte) (n int, ended bool, err error) {
	if n, err = io.ReadFull(r, into); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return n, true, nil
	}
	return n, false, err
}
