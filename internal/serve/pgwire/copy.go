package pgwire

import (
	"context"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/fault"
)

func copyFormats(columns int, binary bool) (overall byte, each []uint16) {
	if binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

// copyIn asks the client for the data of COPY FROM STDIN.
func (c *conn) copyIn(columns int, binary bool) (io.Reader, error) {
	overall, each := copyFormats(columns, binary)
	c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	if err := c.flush(); err != nil {
		return nil, err
	}
	// A Sync may have been sent blind. It is passed over now, so that it is not
	// answered if the statement fails before it reads.
	r := &copyReader{c: c}
	r.advance()
	c.leave()
	return r, nil
}

// copyReader reads the bytes of CopyData messages as they come, however long one is.
type copyReader struct {
	c   *conn
	err error
}

func (r *copyReader) Read(p []byte) (n int, err error) {
	c := r.c
	if r.err == nil && c.ctx.Err() != nil {
		r.err = context.Cause(c.ctx)
	}
	c.attend(c.limits.Stall)
	defer c.leave()
	// Clients send a message for each row or so. Take all that have come, but wait for one only.
	for r.advance(); r.err == nil && n < len(p); r.advance() {
		read, err := c.in.Read(p[n:min(len(p), n+c.unread)])
		if n, c.unread = n+read, c.unread-read; err != nil {
			r.err = c.lost(err, errStalled)
		}
		if c.in.Buffered() < headerBytes {
			break
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

// advance goes on to a message that has data, or sets err.
func (r *copyReader) advance() {
	for c := r.c; c.unread == 0 && r.err == nil; {
		kind, size, err := c.peek(wait{c.limits.Stall, errStalled})
		switch {
		case err != nil:
			r.err = err
		case kind == 'd':
			_, _ = c.in.Discard(headerBytes)
			c.unread = size
		case kind == 'H', kind == 'S':
			r.err = c.skip(headerBytes + size)
		case kind == 'c':
			if r.err = c.skip(headerBytes + size); r.err == nil {
				r.err = io.EOF
			}
		case kind == 'f':
			var failure pgproto3.CopyFail
			body, err := c.body(size, c.limits.MessageBytes)
			if err == nil && c.decode(&failure, body) == nil {
				r.err = fault.New(fault.Canceled, "COPY from stdin failed: %s", failure.Message)
			} else {
				r.err = c.cause()
			}
		case kind == 'X':
			r.err = c.end(errGone)
		default:
			r.err = c.end(violation("unexpected message type %d during COPY from stdin", kind))
		}
	}
}

// copyOut starts COPY TO STDOUT.
func (c *conn) copyOut(columns int, binary bool) (io.Writer, error) {
	overall, each := copyFormats(columns, binary)
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	c.copyingOut = true
	return copyWriter{c.link}, nil
}

// copyWriter makes a message of each write, which clients take for a row.
type copyWriter struct{ *link }

func (w copyWriter) Write(row []byte) (int, error) {
	start := w.begin('d')
	w.out = append(w.out, row...)
	w.finish(start)
	return len(row), w.spill()
}
