package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pack"
)

// Method is something that one member can ask of another, with a question of type Q. The
// first message of a call is the method's name, a space, and the question as JSON.
type Method[Q any] string

type handler func(ctx context.Context, question []byte, c *Conn) error

// Handle sets how a member answers, before it starts. An error goes to the caller.
func (method Method[Q]) Handle(m *Member, answer func(context.Context, Q, *Conn) error) {
	m.handlers[string(method)] = func(ctx context.Context, encoded []byte, c *Conn) error {
		var question Q
		if err := json.Unmarshal(encoded, &question); err != nil {
			return err
		}
		return answer(ctx, question, c)
	}
}

func (method Method[Q]) call(ctx context.Context, m *Member, address string, question Q) (*Conn, error) {
	encoded, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	call, err := m.Backend.Call(ctx, address)
	if err != nil {
		return nil, unavailable("another member cannot be reached: %v", err)
	}
	// A member that leaves the roster before it answers is not waited for. The call would take
	// as long again to fail, if it began just before.
	c := &Conn{ctx: ctx, call: call, answered: context.AfterFunc(m.presence(address), call.Close)}
	// If this fails, so does receiving.
	_ = call.Send(append(append([]byte(method), ' '), encoded...))
	return c, nil
}

// Ask has talk hold a call with the leader, again if it is [Passing].
func (method Method[Q]) Ask(ctx context.Context, m *Member, question func() Q, talk func(*Conn) error) error {
	return m.Retry(ctx, func() error {
		address, _, err := m.leader(ctx)
		if err != nil {
			return err
		}
		c, err := method.call(ctx, m, address, question())
		if err != nil {
			return err
		}
		defer c.Close()
		return talk(c)
	})
}

// Submit is [Method.Ask] for something that the leader is to commit. If the call is
// lost, the log says whether it was: its note is there, or else it no longer can be, and
// it is sent again. The leader calls [Member.Accept].
func (method Method[Q]) Submit(ctx context.Context, m *Member, question func(Ticket) Q, talk func(*Conn) error) error {
	return m.Retry(ctx, func() error {
		address, term, err := m.leader(ctx)
		if err != nil {
			return err
		}
		ticket := Ticket{term, rand.Text()}
		m.mu.Lock()
		m.notes[ticket.Note] = false
		restores := m.restores
		m.mu.Unlock()
		defer func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.notes, ticket.Note)
		}()
		// A new term settles it, without waiting for the call to fail.
		calling, hangUp := context.WithCancel(context.WithoutCancel(ctx))
		defer hangUp()
		go func() {
			_ = m.await(calling, 0, "", func() bool { return m.applied.Term != term })
			hangUp()
		}()
		c, err := method.call(calling, m, address, question(ticket))
		if err != nil {
			return err
		}
		c.ctx = context.Background()
		err = talk(c)
		if c.Close(); !fault.Is(err, fault.MemberLost) && !fault.Is(err, fault.OutcomeUnknown) {
			return err
		}
		if m.settle(address, ticket) != nil {
			return errUnknown(errors.New("the leader did not answer"))
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.notes[ticket.Note] {
			return nil
		} else if m.restores != restores {
			return errUnknown(ErrTrimmed)
		}
		return ErrNotLeader()
	})
}

func (m *Member) answer(ctx context.Context, call Call) {
	c := &Conn{ctx: ctx, call: call}
	first, err := call.Receive()
	if err != nil {
		return
	}
	defer func() {
		if r := recover(); r != nil {
			c.fail(fault.New(fault.Internal, "internal error: %v", r))
		}
	}()
	name, question, _ := bytes.Cut(first, []byte(" "))
	if handle := m.handlers[string(name)]; handle == nil {
		c.fail(fault.New(fault.Unsupported, "a member does not know how to %q", name))
	} else if err := handle(ctx, question, c); err != nil {
		c.fail(err)
	} else {
		_ = c.End() // the caller finds that it is lost
	}
}

// Conn is one side of a call. After the first, each message ends with a byte for its kind.
type Conn struct {
	ctx     context.Context
	call    Call
	packer  pack.Packer
	message []byte
	// answered, unless it is nil, is called once the other side has been heard from.
	answered func() bool
}

const (
	dataMessage  = 'd'
	endMessage   = 'z'
	errorMessage = 'e'
)

// Close ends the call.
func (c *Conn) Close() {
	c.heard()
	c.call.Close()
}

func (c *Conn) heard() {
	if c.answered != nil {
		c.answered()
	}
}

func (c *Conn) lost(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or[error](c.ctx.Err(), fault.New(fault.MemberLost, "the connection to another member of the cluster was lost: %v", err))
}

func (c *Conn) send(kind byte) error { return c.lost(c.call.Send(append(c.message, kind))) }

func (c *Conn) fail(err error) {
	failure, ok := errors.AsType[*fault.Error](err)
	if !ok {
		// It is closing, most likely.
		failure = fault.New(fault.MemberLost, "another member of the cluster failed: %v", err)
	}
	c.message, _ = json.Marshal(failure) // it holds only numbers and text
	_ = c.send(errorMessage)             // the caller finds that it is lost
}

// Send sends one message, made of some pieces.
func (c *Conn) Send(pieces ...[]byte) error {
	c.message = c.message[:0]
	for _, piece := range pieces {
		c.message = append(c.message, piece...)
	}
	return c.send(dataMessage)
}

// End ends what [Conn.Messages] yields on the other side.
func (c *Conn) End() error {
	c.message = c.message[:0]
	return c.send(endMessage)
}

// Messages yields messages, which may be kept, up to the next end or error.
func (c *Conn) Messages() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for {
			message, err := c.call.Receive()
			if c.heard(); err == nil && len(message) == 0 {
				err = io.ErrUnexpectedEOF
			}
			if err != nil {
				yield(nil, c.lost(err))
				return
			}
			switch body := message[:len(message)-1]; message[len(body)] {
			case dataMessage:
				if yield(body, nil) {
					continue
				}
			case errorMessage:
				failure := new(fault.Error)
				yield(nil, cmp.Or[error](json.Unmarshal(body, failure), failure))
			}
			return
		}
	}
}

// SendValue sends a value as JSON.
func SendValue[T any](c *Conn, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.Send(encoded)
}

// Value receives what [SendValue] sent.
func Value[T any](c *Conn) (value T, err error) {
	for message, err := range c.Messages() {
		if err == nil {
			err = json.Unmarshal(message, &value)
		}
		return value, err
	}
	return value, c.lost(io.ErrUnexpectedEOF)
}

// SendRows sends a message for each batch.
func (c *Conn) SendRows(rows column.Stream) error {
	return column.Each(rows, func(b *column.Batch) error {
		if b.Rows == 0 {
			return nil
		}
		c.message = c.packer.Append(c.message[:0], b)
		return c.send(dataMessage)
	})
}

// Rows streams what [Conn.SendRows] sent.
func (c *Conn) Rows(types []column.Type) column.Stream { return unpacked(types, c.Messages()) }

func unpacked(types []column.Type, blocks iter.Seq2[[]byte, error]) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		var unpacker pack.Unpacker
		rows := column.NewBatch(types)
		for block, err := range blocks {
			if err == nil {
				err = unpacker.Read(rows, block)
			}
			if err == nil {
				err = emit(rows)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
