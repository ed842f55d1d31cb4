package pgwire

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/serve/access"
)

const (
	// watchDelay is the longest that a statement runs before its client is watched.
	watchDelay = 100 * time.Millisecond
	// farewell is the time that a client gets to take its connection's last words.
	farewell = time.Second
)

var (
	errCanceled = fault.New(fault.Canceled, "canceling statement due to user request")
	errShutdown = fault.New(fault.Shutdown, "terminating connection because the server is shutting down")
	errGone     = fault.New(fault.ConnectionFailure, "the connection to the client was lost")
	errStalled  = fault.New(fault.ConnectionFailure, "terminating connection because the client stalled")

	longAgo = time.Unix(1, 0)
)

// phase is what a connection is doing, as far as cancelling and draining care.
type phase uint8

const (
	idle      phase = iota
	working         // from a client's first message to ReadyForQuery
	following       // a subscription, which would never finish
)

// link is a client's socket, with its deadlines, and the ways in which other
// goroutines stop the work that is done for it.
type link struct {
	socket net.Conn
	limits access.Limits
	// in reads from the socket, and out is written to it, both through stream, which
	// is TLS if that is in use.
	stream net.Conn
	in     *bufio.Reader
	out    []byte
	// flushCount is how many times out has been sent.
	flushCount int
	// unread counts what is left of a CopyData message, which is read in pieces.
	unread int
	// broken says that a write failed, perhaps in mid-message.
	broken bool

	mu sync.Mutex
	// ctx serves one statement after another until it is cancelled.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	phase    phase
	draining bool
	// ended is why the connection must close.
	ended error
	// patience is how long a read may wait, or 0 to leave the deadline as it is.
	patience time.Duration
	// While the connection's goroutine is away from in, the timer starts a watcher,
	// which closes watching when it stops.
	timer       *time.Timer
	away, armed bool
	watching    chan struct{}
}

func newLink(socket net.Conn, limits access.Limits) *link {
	l := &link{socket: socket, limits: limits}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.timer = time.AfterFunc(watchDelay, l.watch)
	l.use(patient{socket, l})
	return l
}

func (l *link) use(stream net.Conn) { l.stream, l.in = stream, bufio.NewReaderSize(stream, readBytes) }

// patient is a socket that starts its link's deadline afresh for each read.
type patient struct {
	net.Conn
	link *link
}

func (p patient) Read(b []byte) (int, error) {
	l := p.link
	l.mu.Lock()
	if l.ended == nil && l.patience > 0 {
		_ = p.SetReadDeadline(time.Now().Add(l.patience))
	}
	l.mu.Unlock()
	return p.Conn.Read(b)
}

// flush sends what has been gathered in out.
func (l *link) flush() error {
	l.flushCount++
	for rest := l.out; len(rest) > 0 && !l.broken; {
		l.mu.Lock()
		if l.ended == nil {
			_ = l.socket.SetWriteDeadline(time.Now().Add(l.limits.Stall))
		}
		l.mu.Unlock()
		n, err := l.stream.Write(rest[:min(len(rest), 2*flushBytes)])
		if rest, l.broken = rest[n:], err != nil; l.broken {
			_ = l.lost(err, errStalled)
		}
	}
	if l.out = l.out[:0]; cap(l.out) > 2*flushBytes {
		l.out = nil
	}
	if l.broken {
		return l.cause()
	}
	return nil
}

// lost ends the connection after a failed read or write, and returns why.
func (l *link) lost(err, onTimeout error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return l.end(onTimeout)
	}
	return l.end(errGone)
}

// end stops all work and reading, and returns the first cause that it was given.
func (l *link) end(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLocked(cause)
	return l.ended
}

func (l *link) endLocked(cause error) {
	if l.ended == nil {
		l.ended = cause
		l.cancel(cause)
		_ = l.socket.SetReadDeadline(longAgo)
		_ = l.socket.SetWriteDeadline(time.Now().Add(farewell))
	}
}

// cause returns why the connection has ended, or nil.
func (l *link) cause() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// interrupt cancels the running statement, if there is one.
func (l *link) interrupt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase != idle {
		l.cancel(errCanceled)
	}
}

// drain ends the connection as soon as it has no work to finish.
func (l *link) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.draining = true; l.phase != working {
		l.endLocked(errShutdown)
	}
}

func (l *link) enter(p phase) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase = p; l.draining && p != working {
		l.endLocked(errShutdown)
	}
	if p == idle && l.ended == nil && l.ctx.Err() != nil {
		l.ctx, l.cancel = context.WithCancelCause(context.Background())
	}
}

// attend takes in back from any watcher, for reads that may each wait so long.
func (l *link) attend(patience time.Duration) {
	l.mu.Lock()
	if watching := l.watching; watching != nil {
		l.away, l.watching = false, nil
		_ = l.socket.SetReadDeadline(longAgo)
		l.mu.Unlock()
		<-watching
		l.mu.Lock()
	}
	l.away, l.patience = false, patience
	l.mu.Unlock()
}

// leave lets a watcher have in until the next attend. The timer is never stopped, so
// that quick statements set it only once in a watchDelay.
func (l *link) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.away = true; !l.armed {
		l.armed = true
		l.timer.Reset(watchDelay)
	}
}

// watch reads ahead while a statement runs, to notice that its client has gone.
func (l *link) watch() {
	l.mu.Lock()
	if l.armed = false; !l.away || l.watching != nil || l.ended != nil {
		l.mu.Unlock()
		return
	}
	done := make(chan struct{})
	defer close(done)
	l.watching, l.patience = done, 0
	_ = l.socket.SetReadDeadline(time.Time{})
	l.mu.Unlock()
	var err error
	for err == nil {
		_, err = l.in.Peek(l.in.Buffered() + 1)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, bufio.ErrBufferFull) {
		_ = l.end(errGone)
	}
}
