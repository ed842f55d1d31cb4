// Package arrowipc reads Arrow's stream and file formats from input that may be
// damaged. The library trusts the sizes that it finds, so each message is
// checked before the library sees it.
package arrowipc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const (
	maxMetadata = 16 << 20
	// maxBody bounds a record batch, before and after it is decompressed.
	maxBody = 1 << 30
	// maxRatio is the most that zstd can shrink anything.
	maxRatio = 1 << 15

	continuation = math.MaxUint32
)

var errTooLarge = fmt.Errorf("a record batch is damaged, or larger than %d GiB", maxBody>>30)

// Reader reads record batches in order. Their memory is the garbage collector's.
type Reader struct {
	messages messages
	records  *ipc.Reader
}

// Open reads the schema of a stream.
func Open(r io.Reader) (_ *Reader, err error) {
	defer survive(&err)
	reader := &Reader{messages: messages{in: bufio.NewReader(r)}}
	m := &reader.messages
	reader.records, err = ipc.NewReaderFromMessageReader(m, ipc.WithAllocator(m), ipc.WithEnsureNativeEndian(true))
	return reader, err
}

// Schema returns the schema of every record batch.
func (r *Reader) Schema() *arrow.Schema { return r.records.Schema() }

// Next returns the next record batch, or nil after the last.
func (r *Reader) Next() (_ arrow.RecordBatch, err error) {
	defer survive(&err)
	if !r.records.Next() {
		return nil, r.records.Err()
	}
	record := r.records.RecordBatch()
	if record.NumRows() < 0 || record.NumRows() > math.MaxInt32 {
		return nil, errTooLarge
	}
	record.Retain()
	return record, nil
}

func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// messages is the library's source of messages, and of memory to unpack them into.
type messages struct {
	in *bufio.Reader
	// allowance is what the latest message may yet be unpacked to.
	allowance int64
}

func (*messages) Retain()  {}
func (*messages) Release() {}

func (m *messages) Message() (*ipc.Message, error) {
	if _, err := m.in.Peek(1); errors.Is(err, io.EOF) {
		return nil, io.EOF // A stream need not mark its end.
	}
	size, err := m.word()
	if err == nil && size == continuation {
		size, err = m.word()
	}
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return nil, m.end()
	case size > maxMetadata:
		return nil, errMetadata
	}
	metadata, err := m.read(int64(size))
	if err != nil {
		return nil, err
	}
	length, err := checkMessage(metadata)
	if err != nil {
		return nil, err
	}
	body, err := m.read(length)
	if err != nil {
		return nil, err
	}
	m.allowance = min((length+1<<10)*maxRatio, maxBody)
	return ipc.NewMessage(memory.NewBufferBytes(metadata), memory.NewBufferBytes(body)), nil
}

// end checks that nothing follows the mark that ends a stream.
func (m *messages) end() error {
	if _, err := m.in.Peek(1); err != nil {
		return err
	}
	return errors.New("more follows the end of the stream")
}

// errCutShort must not be an io.EOF, which the library takes for a proper end.
var errCutShort = errors.New("it is cut short")

func (m *messages) word() (uint32, error) {
	b, err := m.read(4)
	if err != nil {
		return 0, err
	}
	return binary.LittleEndian.Uint32(b), nil
}

// read takes memory only as the bytes arrive, since n may be wrong.
func (m *messages) read(n int64) ([]byte, error) {
	var b []byte
	for int64(len(b)) < n {
		grown := make([]byte, min(n, max(4<<20, 4*int64(len(b)))))
		if _, err := io.ReadFull(m.in, grown[copy(grown, b):]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errCutShort
		} else if err != nil {
			return nil, err
		}
		b = grown
	}
	return b, nil
}

func (m *messages) Allocate(size int) []byte { return m.Reallocate(size, nil) }
func (*messages) Free([]byte)                {}

func (m *messages) Reallocate(size int, b []byte) []byte {
	if size < 0 || int64(size) > m.allowance {
		panic(errTooLarge)
	}
	m.allowance -= int64(size)
	return memory.NewGoAllocator().Reallocate(size, b)
}
