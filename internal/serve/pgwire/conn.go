package pgwire

import (
	"context"
	"errors"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/mview"
)

var (
	errIdle              = fault.New(fault.IdleTimeout, "terminating connection due to idle-session timeout")
	errIdleInTransaction = fault.New(fault.IdleInTransaction, "terminating connection due to idle-in-transaction timeout")
)

// conn is one client's session.
type conn struct {
	*link
	server  *server
	policy  *access.Policy
	release func()
	// refusal is why the client may do nothing but cancel.
	refusal error
	// id and key let another connection cancel this one's statement. The server's
	// lock guards key.
	id  uint32
	key []byte

	session *mview.Session
	// reported has the settings' values as the client last heard them.
	reported []string
	// busy holds from a first message to ReadyForQuery. In that time, grouped says that
	// the statements share a transaction, and skipping that an error voids the rest.
	busy, grouped, skipping bool
	log                     groupLog
	// copyingOut says that COPY TO STDOUT has yet to be ended.
	copyingOut bool

	statements map[string]*statement
	portals    map[string]*portal
	// held counts the bytes of the messages that made the named ones.
	held int
	// Messages are decoded into these, to save allocating them.
	received struct {
		pgproto3.Query
		pgproto3.Parse
		pgproto3.Bind
		pgproto3.Describe
		pgproto3.Execute
		pgproto3.Close
	}
}

func newConn(s *server, socket net.Conn, refusal error) *conn {
	_ = socket.SetReadDeadline(time.Now().Add(s.policy.Limits.Handshake))
	return &conn{
		link: newLink(socket, s.policy.Limits), server: s, policy: s.policy, refusal: refusal,
		statements: map[string]*statement{}, portals: map[string]*portal{},
	}
}

func (c *conn) serve() {
	defer c.release()
	defer c.socket.Close()
	c.guard(func() {
		err := c.start()
		for err == nil {
			err = c.step()
		}
		_ = c.end(err)
	})
	c.guard(func() {
		if c.closePortals(); c.session != nil {
			c.session.Close()
		}
	})
	if cause := c.cause(); !errors.Is(cause, errGone) {
		c.policy.Log.Info("connection ended", "peer", c.socket.RemoteAddr(), "error", cause)
		_ = c.socket.SetWriteDeadline(time.Now().Add(farewell))
		c.sendError("FATAL", cause)
		_ = c.flush()
	}
	if !c.broken {
		_ = c.stream.Close() // TLS says goodbye.
	}
}

// guard keeps a panic to this connection.
func (c *conn) guard(do func()) {
	defer func() {
		if r := recover(); r != nil {
			c.policy.Log.Error("panic in a connection", "panic", r, "stack", string(debug.Stack()))
			c.out = c.out[:0] // It may end in half a message.
			_ = c.end(fault.New(fault.Internal, "internal error: see the server's log"))
		}
	}()
	do()
}

// waiting returns how long the client has for its next message.
func (c *conn) waiting() wait {
	if c.grouped || len(c.portals) > 0 || c.session.Status() != mview.Idle {
		return wait{c.limits.IdleInTransaction, errIdleInTransaction}
	}
	return wait{c.limits.Idle, errIdle}
}

// step handles one message. Its error ends the connection.
func (c *conn) step() error {
	kind, size, err := c.peek(c.waiting())
	switch {
	case err != nil:
		return err
	case kind == 'X':
		return errGone
	case kind == 'd', kind == 'c', kind == 'f', c.skipping && kind != 'S':
		return c.skip(headerBytes + size) // A client may not know yet that its COPY has failed.
	case !c.busy:
		c.busy = true
		c.enter(working)
	}
	body, err := c.body(size, c.limits.MessageBytes)
	if err == nil {
		err = c.handle(kind, body)
	}
	if cause := c.cause(); cause != nil {
		return cause
	}
	if err != nil {
		c.fail(err)
	}
	switch {
	case kind == 'Q', kind == 'S', kind == 'F':
		return c.ready()
	case err != nil:
		c.skipping = true
		return c.flush()
	}
	return c.spillUnlessRetryable()
}

func (c *conn) handle(kind byte, body []byte) error {
	switch m := &c.received; kind {
	case 'Q':
		return dispatch(c, &m.Query, body, c.query)
	case 'P':
		return dispatch(c, &m.Parse, body, c.parse)
	case 'B':
		return dispatch(c, &m.Bind, body, c.bind)
	case 'D':
		return dispatch(c, &m.Describe, body, c.describe)
	case 'E':
		return dispatch(c, &m.Execute, body, c.execute)
	case 'C':
		return dispatch(c, &m.Close, body, c.close)
	case 'H':
		return c.flush()
	case 'S':
		return c.endGroup()
	case 'F':
		return fault.New(fault.Unsupported, "the function call protocol is not supported")
	}
	return c.end(violation("invalid frontend message type %d", kind))
}

func dispatch[T any, M interface {
	*T
	pgproto3.FrontendMessage
}](c *conn, message M, body []byte, handle func(M) error) error {
	err := c.decode(message, body)
	if err == nil {
		err = handle(message)
	}
	*message = *new(T) // An idle connection should not keep a large message.
	return err
}

// group makes the statements up to ReadyForQuery one transaction.
func (c *conn) group() {
	if !c.grouped {
		c.log = groupLog{isValid: c.session.Status() == mview.Idle, flushCount: c.flushCount}
	}
	c.grouped = true
	c.session.Group()
}

func (c *conn) endGroup() error {
	if c.session.Status() == mview.Idle {
		c.closePortals()
	}
	if !c.grouped {
		return nil
	}
	c.grouped = false
	return c.commitGroup()
}

// fail reports an error, which fails any transaction.
func (c *conn) fail(err error) {
	if errors.Is(err, context.Canceled) && c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	c.copyingOut = false
	c.session.Fail()
	c.sendError("ERROR", err)
}

// ready ends a round trip.
func (c *conn) ready() error {
	if err := c.endGroup(); err != nil {
		c.fail(err)
	}
	c.report()
	status := byte('I')
	switch c.session.Status() {
	case mview.InTransaction:
		status = 'T'
	case mview.Failed:
		status = 'E'
	}
	c.out = append(c.out, 'Z', 0, 0, 0, 5, status)
	c.busy, c.skipping = false, false
	if err := c.flush(); err != nil {
		return err
	}
	c.enter(idle)
	return c.cause()
}

// report tells the client of the settings that have changed.
func (c *conn) report() {
	i := 0
	for name, value := range c.session.Reported() {
		if i == len(c.reported) || c.reported[i] != value {
			c.reported = slices.Replace(c.reported, i, min(i+1, len(c.reported)), value)
			c.send(&pgproto3.ParameterStatus{Name: name, Value: printable(value)})
		}
		i++
	}
}

func (c *conn) sendError(severity string, err error) {
	failure, ok := errors.AsType[*fault.Error](err)
	switch {
	case ok:
	case errors.Is(err, mview.ErrClosed):
		failure = errShutdown
	default:
		failure = fault.New(fault.Internal, "%v", err)
	}
	c.send(&pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(failure.Code),
		Message: printable(failure.Message), Hint: printable(failure.Hint), Position: int32(failure.Position),
	})
}

// printable makes text fit a field that ends at a zero byte.
func printable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// placed turns err's position from bytes of the statement at an offset in text into
// characters of all the text, as clients count.
func placed(err error, text string, offset int) error {
	failure, ok := errors.AsType[*fault.Error](err)
	if !ok || failure.Position == 0 {
		return err
	}
	moved := *failure
	return moved.At(utf8.RuneCountInString(text[:min(offset+failure.Position-1, len(text))]) + 1)
}
