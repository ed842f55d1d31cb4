package flight

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// upload is a client's stream of Arrow messages. It checks each before the library
// reads it, and is the library's allocator, so that compressed buffers and
// dictionaries cannot grow past the limit.
type upload struct {
	arrowflight.FlightService_DoPutServer
	memory.Allocator

	limit int
	// spent counts the bytes that go to make the next record.
	spent int
	// finished says that the last message was a record.
	started, finished bool
	// body holds the last message's data.
	body *[]byte
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

func newUpload(stream arrowflight.FlightService_DoPutServer, limit int) *upload {
	// The library does not free what it has unpacked of a malformed message, so the collector must.
	return &upload{FlightService_DoPutServer: stream, Allocator: memory.NewGoAllocator(), limit: limit}
}

type uploadKey struct{}

func (u *upload) Context() context.Context {
	return context.WithValue(u.FlightService_DoPutServer.Context(), uploadKey{}, u)
}

// recycling passes on the records of the context's upload. The memory of each takes
// a later message once all who retained it have let go.
func recycling(ctx context.Context, records iter.Seq2[arrow.RecordBatch, error]) iter.Seq2[arrow.RecordBatch, error] {
	u := ctx.Value(uploadKey{}).(*upload)
	return func(yield func(arrow.RecordBatch, error) bool) {
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			l := &loan{RecordBatch: record, body: u.body}
			l.Retain()
			more := yield(l, nil)
			if l.Release(); !more {
				return
			}
		}
	}
}

type loan struct {
	arrow.RecordBatch
	body    *[]byte
	holders atomic.Int32
}

func (l *loan) Retain() {
	l.holders.Add(1)
	l.RecordBatch.Retain()
}

func (l *loan) Release() {
	if l.RecordBatch.Release(); l.holders.Add(-1) == 0 && l.body != nil {
		bodies.Put(l.body)
	}
}

func (u *upload) Recv() (*arrowflight.FlightData, error) {
	if u.finished {
		u.spent = 0
	}
	m := new(message)
	err := u.RecvMsg(m)
	for err == nil && u.started && len(m.DataHeader)+len(m.DataBody) == 0 {
		m = new(message) // That one had only an application's metadata.
		err = u.RecvMsg(m)
	}
	if err != nil {
		return nil, err
	}
	if !u.started && m.FlightDescriptor == nil {
		return nil, malformed("the first message has no descriptor")
	}
	if u.started || len(m.DataHeader) > 0 { // The descriptor may come alone.
		if u.finished, err = checkHeader(m.DataHeader); err != nil {
			return nil, err
		}
	}
	u.started, u.body = true, m.body
	if u.finished {
		return &m.FlightData, nil
	}
	return &m.FlightData, u.spend(len(m.DataHeader) + len(m.DataBody))
}

func (u *upload) spend(bytes int) error {
	if bytes < 0 || bytes > u.limit-u.spent {
		return fault.New(fault.LimitExceeded, "an Arrow batch and its dictionaries unpack to more than %d bytes", u.limit)
	}
	u.spent += bytes
	return nil
}

// Allocate has no way to refuse but to panic, which the library's reader recovers.
func (u *upload) Allocate(size int) []byte { return u.Reallocate(size, nil) }

func (u *upload) Reallocate(size int, old []byte) []byte {
	if err := u.spend(size - min(len(old), max(size, 0))); err != nil {
		panic(err)
	}
	return u.Allocator.Reallocate(size, old)
}

// message is a FlightData that is decoded with one copy of its body, into a buffer
// that is used again. The usual codec makes two, the last into new memory.
type message struct {
	arrowflight.FlightData
	body *[]byte
}

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	m, ok := into.(*message)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	const bodyField = 1000
	r := data.Reader()
	defer r.Close()
	var others []byte
	for r.Remaining() > 0 {
		tag, badTag := binary.ReadUvarint(r)
		size, badSize := binary.ReadUvarint(r)
		field, kind := protowire.DecodeTag(tag)
		if badTag != nil || badSize != nil || kind != protowire.BytesType || size > uint64(r.Remaining()) {
			return errors.New("malformed FlightData")
		}
		var content []byte
		if field == bodyField {
			m.body = bodies.Get().(*[]byte)
			*m.body = column.Resize(*m.body, int(size))
			content = (*m.body)[:size:size] // Beyond that lie another upload's rows.
			m.DataBody = content
		} else {
			others = binary.AppendUvarint(binary.AppendUvarint(others, tag), size)
			others = column.Extend(others, len(others)+int(size))
			content = others[len(others)-int(size):]
		}
		if _, err := io.ReadFull(r, content); err != nil {
			return err
		}
	}
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(others, &m.FlightData)
}

// maxRows bounds a batch whose columns take no room, such as one of NULLs.
const maxRows = 1 << 30

// records yields an upload's batches, each valid until the next. Its schema must have
// been read, and not be empty.
func records(r array.RecordReader) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for r.Next() {
			record := r.RecordBatch()
			if err := validate(record); err != nil {
				yield(nil, readFailure(err))
				return
			}
			if !yield(record, nil) {
				return
			}
		}
		if err := r.Err(); err != nil {
			yield(nil, readFailure(err))
		}
	}
}

func validate(record arrow.RecordBatch) (err error) {
	defer blameInput(&err)
	if record.NumRows() > maxRows {
		return fault.New(fault.LimitExceeded, "an Arrow batch may have at most %d rows", maxRows)
	}
	for i, c := range record.Columns() {
		// No buffer of these is ever read, and the library fails its own arrays of NULLs.
		if _, nested := c.DataType().(arrow.NestedType); nested || c.DataType().ID() == arrow.NULL {
			continue
		}
		if err := array.Validate(c); err != nil {
			return fmt.Errorf("column %q: %w", record.ColumnName(i), err)
		}
	}
	return nil
}

// blameInput, when deferred, turns a panic over a message into an error.
func blameInput(err *error) {
	if cause := recover(); cause != nil {
		*err = malformed(fmt.Sprint(cause))
	}
}

// schemaOf reads an upload's schema, which is empty if the command came alone.
func schemaOf(r array.RecordReader) (schema *arrow.Schema, err error) {
	defer blameInput(&err)
	switch schema = r.Schema(); {
	case schema != nil:
		return schema, nil
	case errors.Is(r.Err(), io.EOF):
		return arrow.NewSchema(nil, nil), nil
	}
	return nil, readFailure(r.Err())
}

// readFailure blames the input for what the Arrow library could not read.
func readFailure(err error) error {
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		return failure
	}
	if _, ok := status.FromError(err); ok {
		return err
	}
	return malformed(err.Error())
}

func malformed(why string) error {
	return fault.New(fault.BadParameter, "malformed Arrow message: %s", why)
}
