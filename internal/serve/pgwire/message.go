package pgwire

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/fault"
)

const (
	// readBytes is the size of a connection's input buffer.
	readBytes = 8 << 10
	// flushBytes of output are sent without waiting for the end of a result.
	flushBytes = 32 << 10
	// headerBytes hold a message's kind and length.
	headerBytes = 5
)

var be = binary.BigEndian

func violation(format string, args ...any) *fault.Error {
	return fault.New(fault.ProtocolViolation, format, args...)
}

// wait is how long to wait for a message, and what to say if none comes.
type wait struct {
	limit   time.Duration
	expired error
}

// peek waits for the next message, and returns its kind and the size of its body.
func (l *link) peek(w wait) (kind byte, size int, err error) {
	if l.attend(w.limit); l.unread > 0 {
		if err, l.unread = l.skip(l.unread), 0; err != nil {
			return 0, 0, err
		}
		l.attend(w.limit)
	}
	header, err := l.in.Peek(headerBytes)
	if err != nil {
		return 0, 0, l.lost(err, w.expired)
	}
	if size = int(int32(be.Uint32(header[1:]))) - 4; size < 0 {
		return 0, 0, l.end(violation("invalid message length"))
	}
	return header[0], size, nil
}

// body follows peek, and takes the message. Its bytes last until leave or the next read.
func (l *link) body(size, limit int) ([]byte, error) {
	if size > limit {
		return nil, l.end(fault.New(fault.LimitExceeded, "a message of %d bytes is over the limit of %d", size, limit))
	}
	_, _ = l.in.Discard(headerBytes)
	return l.take(size)
}

func (l *link) take(size int) (body []byte, err error) {
	l.expect(size)
	if size <= readBytes {
		body, err = l.in.Peek(size)
		_, _ = l.in.Discard(len(body))
	} else if body, err = io.ReadAll(io.LimitReader(l.in, int64(size))); err == nil && len(body) < size {
		err = io.ErrUnexpectedEOF // Memory grew with the bytes that came, not with the promise.
	}
	if err != nil {
		return nil, l.lost(err, errStalled)
	}
	return body, nil
}

// skip drops some bytes.
func (l *link) skip(size int) error {
	l.expect(size)
	if _, err := l.in.Discard(size); err != nil {
		return l.lost(err, errStalled)
	}
	return nil
}

// expect gives the rest of a message less time to come than its start had. Until a
// client has logged in there is one deadline for everything, and that stays.
func (l *link) expect(size int) {
	if size > l.in.Buffered() && l.patience > 0 {
		l.attend(l.limits.Stall)
	}
}

// decode reads a message's body.
func (l *link) decode(message pgproto3.FrontendMessage, body []byte) error {
	if message.Decode(body) != nil {
		return l.end(violation("invalid message format"))
	}
	return nil
}

// send adds a message to the output.
func (l *link) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(l.out)
	if err != nil {
		_ = l.end(fault.New(fault.LimitExceeded, "cannot send the answer: %v", err))
		return
	}
	l.out = out
}

// begin starts a message that is built in place, and returns what finish needs.
func (l *link) begin(kind byte) (start int) {
	l.out = append(l.out, kind, 0, 0, 0, 0)
	return len(l.out) - 4
}

func (l *link) finish(start int) { be.PutUint32(l.out[start:], uint32(len(l.out)-start)) }

// spill sends the output if there is enough of it.
func (l *link) spill() error {
	if len(l.out) < flushBytes {
		return nil
	}
	return l.flush()
}
