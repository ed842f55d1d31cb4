package flight

import (
	flatbuffers "github.com/google/flatbuffers/go"
)

// Arrow's reader trusts a header's counts and nesting, and neither a huge allocation
// nor a stack overflow can be recovered from. So a header is walked first. Field
// numbers are those of Arrow's Message.fbs and Schema.fbs.

const (
	maxNesting = 32
	// maxHeaderWeight bounds a header's text, plus entryWeight for each field, key and
	// count. What is pointed to twice weighs twice.
	maxHeaderWeight = 4 << 20
	entryWeight     = 64
)

// checkHeader refuses a message that would cost too much to decode, and reports
// whether it is a record batch.
func checkHeader(header []byte) (record bool, err error) {
	defer blameInput(&err) // The accessors panic outside the buffer, and the walk refuses that way too.
	const schema, dictionaryBatch, recordBatch = 1, 2, 3
	message := table{flatbuffers.Table{Bytes: header, Pos: flatbuffers.GetUOffsetT(header)}, new(int)}
	message.metadata(4)
	kind, content := message.GetByteSlot(slot(1), 0), message.child(2)
	switch kind {
	case schema:
		content.fields(1, 0)
		content.metadata(2)
	case dictionaryBatch:
		content.child(1).variadicCounts()
	case recordBatch:
		content.variadicCounts()
	}
	return kind == recordBatch, nil
}

type table struct {
	flatbuffers.Table
	weight *int
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) weigh(count int64, each int) {
	if count < 0 || count > int64((maxHeaderWeight-*t.weight)/each) {
		panic("its header is too large")
	}
	*t.weight += int(count) * each
}

func (t table) follow(pointer flatbuffers.UOffsetT) table {
	t.Pos = t.Indirect(pointer)
	return t
}

func (t table) child(field int) table {
	offset := t.Offset(slot(field))
	if offset == 0 {
		panic("its header is incomplete")
	}
	return t.follow(t.Pos + flatbuffers.UOffsetT(offset))
}

// vector weighs a vector or a string, and returns where it starts and its length.
func (t table) vector(field, weight int) (start, length flatbuffers.UOffsetT) {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return 0, 0
	}
	t.weigh(int64(t.VectorLen(offset)), weight)
	return t.Vector(offset), flatbuffers.UOffsetT(t.VectorLen(offset))
}

func (t table) metadata(field int) {
	start, length := t.vector(field, entryWeight)
	for i := range length {
		pair := t.follow(start + 4*i)
		pair.vector(0, 1)
		pair.vector(1, 1)
	}
}

func (t table) fields(field, depth int) {
	if depth > maxNesting {
		panic("its types are nested too deeply")
	}
	start, length := t.vector(field, entryWeight)
	for i := range length {
		const timestamp, union = 10, 14
		f := t.follow(start + 4*i)
		f.vector(0, 1)
		if kind := f.GetByteSlot(slot(2), 0); kind == timestamp || kind == union {
			f.child(3).vector(1, 4) // the zone's name, or the type ids
		}
		f.fields(5, depth+1)
		f.metadata(6)
	}
}

func (t table) variadicCounts() {
	start, length := t.vector(4, 8)
	for i := range length {
		t.weigh(t.GetInt64(start+8*i), entryWeight)
	}
}
