package arrowipc

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

var errMetadata = errors.New("a message's metadata is malformed")

// The places of fields in the tables of Arrow's Message.fbs and Schema.fbs.
const (
	messageType, messageHeader, messageBodyLength, messageMetadata = 6, 8, 10, 12
	schemaFields, schemaMetadata                                   = 6, 8
	fieldName, fieldChildren, fieldMetadata                        = 4, 14, 16
	pairKey, pairValue                                             = 4, 6
	dictionaryData                                                 = 6
	batchBufferCounts                                              = 12
)

const maxNesting = 64

// checker walks the lists that the library allocates by, and the fields that it
// recurses into. An offset out of bounds is a panic, here as there.
type checker struct {
	// budget is the bytes that the walk may yet stand for.
	budget int
}

// checkMessage returns the length of a message's body.
func checkMessage(metadata []byte) (bodyLength int64, err error) {
	defer func() {
		if recover() != nil {
			err = errMetadata
		}
	}()
	c := checker{budget: 4 * len(metadata)}
	message := flatbuffers.Table{Bytes: metadata, Pos: flatbuffers.GetUOffsetT(metadata)}
	c.pairs(message, messageMetadata)
	switch header := child(message, messageHeader); ipc.MessageType(message.GetByteSlot(messageType, 0)) {
	case ipc.MessageSchema:
		c.fields(header, schemaFields, 0)
		c.pairs(header, schemaMetadata)
	case ipc.MessageDictionaryBatch:
		c.batch(child(header, dictionaryData))
	case ipc.MessageRecordBatch:
		c.batch(header)
	default:
		return 0, errMetadata
	}
	if bodyLength = message.GetInt64Slot(messageBodyLength, 0); bodyLength < 0 || bodyLength > maxBody {
		return 0, errTooLarge
	}
	return bodyLength, nil
}

func child(t flatbuffers.Table, field flatbuffers.VOffsetT) flatbuffers.Table {
	if t.Offset(field) == 0 {
		panic(errMetadata)
	}
	return flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(t.Pos + flatbuffers.UOffsetT(t.Offset(field)))}
}

func (c *checker) spend(n int64) {
	if n < 0 || n > int64(c.budget) {
		panic(errMetadata)
	}
	c.budget -= int(n)
}

// list pays for a list or a string, and returns where each of its items is.
func (c *checker) list(t flatbuffers.Table, field flatbuffers.VOffsetT, width int) (first, end flatbuffers.UOffsetT) {
	at := flatbuffers.UOffsetT(t.Offset(field))
	if at == 0 {
		return 0, 0
	}
	size := int64(t.VectorLen(at)) * int64(width)
	if c.spend(size); int64(t.Vector(at))+size > int64(len(t.Bytes)) {
		panic(errMetadata)
	}
	return t.Vector(at), t.Vector(at) + flatbuffers.UOffsetT(size)
}

func (c *checker) tables(t flatbuffers.Table, field flatbuffers.VOffsetT, visit func(flatbuffers.Table)) {
	for at, end := c.list(t, field, 4); at < end; at += 4 {
		visit(flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)})
	}
}

func (c *checker) pairs(t flatbuffers.Table, field flatbuffers.VOffsetT) {
	c.tables(t, field, func(pair flatbuffers.Table) {
		c.list(pair, pairKey, 1)
		c.list(pair, pairValue, 1)
	})
}

func (c *checker) fields(t flatbuffers.Table, field flatbuffers.VOffsetT, depth int) {
	if depth > maxNesting {
		panic(errMetadata)
	}
	c.tables(t, field, func(f flatbuffers.Table) {
		c.list(f, fieldName, 1)
		c.pairs(f, fieldMetadata)
		c.fields(f, fieldChildren, depth+1)
	})
}

func (c *checker) batch(t flatbuffers.Table) {
	for at, end := c.list(t, batchBufferCounts, 8); at < end; at += 8 {
		c.spend(t.GetInt64(at))
	}
}
