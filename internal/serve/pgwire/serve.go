// Package pgwire serves a database to PostgreSQL's clients, in versions 3.0 and 3.2 of
// its protocol. One goroutine reads a connection's messages, runs them and answers.
package pgwire

import (
	"context"
	"crypto/subtle"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/mview"
)

// spareConnections is how many connections over the limit are heard out: they may come
// to cancel a statement, and otherwise should learn why they are refused.
const spareConnections = 64

type server struct {
	db     *mview.DB
	policy *access.Policy
	spare  chan struct{}

	mu sync.Mutex
	// conns are by what clients take for a process id.
	conns  map[uint32]*conn
	lastID uint32
}

// Serve answers the clients of l until ctx ends. It then closes l, ends subscriptions
// and idle connections, and gives running statements the policy's time to finish.
func Serve(ctx context.Context, l net.Listener, db *mview.DB, p *access.Policy) error {
	s := newServer(db, p)
	defer l.Close()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	var running sync.WaitGroup
	defer func() {
		s.each((*link).drain)
		late := time.AfterFunc(p.Limits.Drain, func() { s.each(func(l *link) { _ = l.end(errShutdown) }) })
		running.Wait()
		late.Stop()
	}()
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			if c := s.admit(socket); c != nil {
				running.Go(c.serve)
			}
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // Out of file descriptors, most likely, which passes.
			p.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func newServer(db *mview.DB, p *access.Policy) *server {
	return &server{db: db, policy: p, spare: make(chan struct{}, spareConnections), conns: map[uint32]*conn{}}
}

// admit returns a socket's connection, or closes the socket and returns nil.
func (s *server) admit(socket net.Conn) *conn {
	release, refusal := s.policy.Admit()
	if refusal != nil {
		select {
		case s.spare <- struct{}{}:
			release = func() { <-s.spare }
		default:
			_ = socket.Close()
			return nil
		}
	}
	c := newConn(s, socket, refusal)
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.id == 0 || s.conns[c.id] != nil {
		s.lastID = (s.lastID + 1) % (1 << 31)
		c.id = s.lastID
	}
	s.conns[c.id] = c
	c.release = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c.id)
		release()
	}
	return c
}

func (s *server) each(do func(*link)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		do(c.link)
	}
}

// cancel interrupts a connection's statement, if the request has its key.
func (s *server) cancel(request *pgproto3.CancelRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.conns[request.ProcessID]; c != nil && c.key != nil && subtle.ConstantTimeCompare(c.key, request.SecretKey) == 1 {
		c.interrupt()
	}
}
