package message

import (
	"iter"
	"strconv"

	"github.com/weir/weir/internal/encode"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/view"
)

// Message is one step of a sink.
type Message struct {
	// Op is a constant of package view.
	Op       string
	Sequence int64
	// Key is the key columns as a JSON object. It is nil for ready, and if the view has no key.
	Key []byte
	// Value is {"op":...,"seq":...,"row":{...}}. The row of ready is null.
	Value []byte
}

// Encoder spells a sink's changes as JSON. It is not safe for concurrent use.
type Encoder struct {
	keyed      bool
	key        []int
	keys, rows *encode.Objects
}

// NewEncoder returns the encoder for a sink.
func NewEncoder(e link.Endpoint) *Encoder {
	return &Encoder{e.Keyed, e.Key, encode.NewObjects(e.Columns.Pick(e.Key), e.Zone), encode.NewObjects(e.Columns, e.Zone)}
}

// blockBytes is how much is allocated at a time, for the messages to share.
const blockBytes = 64 << 10

// Messages yields a message for each step. Their bytes are never reused, so a client may keep them.
func (e *Encoder) Messages(changes link.Changes) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		keys := changes.Rows.Pick(e.key).Columns
		var text, block []byte
		for i, op := range changes.Ops {
			switch text = text[:0]; {
			case !e.keyed || op == view.Ready:
			case len(keys) == 0:
				text = append(text, "{}"...)
			default:
				text = e.keys.Append(text, keys, i)
			}
			keyEnd := len(text)
			text = append(append(append(text, `{"op":"`...), op...), `","seq":`...)
			if text = append(strconv.AppendInt(text, changes.Sequence[i], 10), `,"row":`...); op == view.Ready {
				text = append(text, "null"...)
			} else {
				text = e.rows.Append(text, changes.Rows.Columns, i)
			}
			if text = append(text, '}'); len(block) < len(text) {
				block = make([]byte, max(len(text), min(blockBytes, len(text)*(len(changes.Ops)-i))))
			}
			n := copy(block, text)
			m := Message{Op: constant(op), Sequence: changes.Sequence[i], Value: block[keyEnd:n:n]}
			if keyEnd > 0 {
				m.Key = block[:keyEnd:keyEnd]
			}
			if block = block[n:]; !yield(m) {
				return
			}
		}
	}
}

// constant returns an op that does not point into a batch, whose memory is reused.
func constant(op string) string {
	for _, known := range [...]string{view.Update, view.Insert, view.Snapshot, view.Delete} {
		if op == known {
			return known
		}
	}
	return view.Ready
}
