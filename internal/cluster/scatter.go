package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/turn"
)

// Scatter sends the parts of one run of a query to the members that hold their shares.
// All that are added before any is read see the same commit. It must be closed.
type Scatter struct {
	member *Member
	ctx    context.Context

	mu      turn.Lock
	waiting []*piece
	conns   []*Conn
}

// piece is one member's work on one fragment.
type piece struct {
	address  string
	question fragmentQuestion
	conn     *Conn
	err      error
}

type fragmentQuestion struct {
	visit
	// Barrier, if set, is where in the log to open it.
	Barrier  string          `json:"Barrier,omitzero"`
	Fragment json.RawMessage `json:"Fragment"`
}

var fragmentMethod Method[fragmentQuestion] = "fragment"

// Scatter starts a run.
func (m *Member) Scatter(ctx context.Context) *Scatter { return &Scatter{member: m, ctx: ctx} }

// Add returns a stream from each member that holds some of the shares. fragment gives what
// that member's [Host.Open] gets.
func (s *Scatter) Add(shares []int, types []column.Type, fragment func(shares []int) ([]byte, error)) (parts []column.Stream, _ error) {
	addresses, held, err := s.member.holders(shares)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, address := range addresses {
		p := &piece{address: address, question: fragmentQuestion{visit: visit{Position: s.member.Position(), Shares: held[address]}}}
		if p.question.Fragment, err = fragment(held[address]); err != nil {
			return nil, err
		}
		s.waiting, parts = append(s.waiting, p), append(parts, func(yield func(*column.Batch, error) bool) {
			if s.start(); p.err != nil {
				yield(nil, p.err)
				return
			}
			defer p.conn.Close()
			p.conn.Rows(types)(yield)
		})
	}
	return parts, err
}

// start returns once every piece so far is open, so that a member's absence is known before any row is.
func (s *Scatter) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	pieces := s.waiting
	s.waiting = nil
	err := s.open(pieces)
	for _, p := range pieces {
		p.err = err
	}
}

func (s *Scatter) open(pieces []*piece) (err error) {
	barrier, first := "", len(s.conns)
	if len(pieces) > 1 {
		barrier = rand.Text()
	}
	for _, p := range pieces {
		p.question.Barrier = barrier
		if p.conn, err = fragmentMethod.call(s.ctx, s.member, p.address, p.question); err != nil {
			return err
		}
		s.conns = append(s.conns, p.conn)
	}
	if barrier == "" {
		return nil
	}
	if err := acknowledged(s.conns[first:]); err != nil {
		return err
	}
	if _, err := s.member.addBarrier(s.ctx, barrier); err != nil {
		return cmp.Or(s.ctx.Err(), err)
	}
	return acknowledged(s.conns[first:])
}

// Close ends whatever has not been read.
func (s *Scatter) Close() error {
	for _, c := range s.conns {
		c.Close()
	}
	return nil
}

// opening is a fragment that waits for its barrier.
type opening struct {
	open func() error
	done chan error
}

// pass opens what has waited for a barrier.
func (m *Member) pass(barrier string) {
	m.mu.Lock()
	openings := m.barriers[barrier]
	delete(m.barriers, barrier)
	m.mu.Unlock()
	for _, o := range openings {
		m.visible.RLock()
		o.done <- fault.Catch(o.open)
		m.visible.RUnlock()
	}
}

func (m *Member) answerFragment(ctx context.Context, q fragmentQuestion, c *Conn) (err error) {
	var rows column.Stream
	var release func() error
	open := func() (err error) {
		rows, release, err = m.host.Open(ctx, q.Fragment, q.Shares)
		return err
	}
	if q.Barrier == "" {
		err = m.still(ctx, q.visit, open)
	} else {
		err = m.atBarrier(ctx, q.Barrier, c, func() error { return m.holding(q.Shares, open) })
	}
	if err != nil {
		return err
	}
	if q.Barrier != "" {
		err = SendValue(c, true)
	}
	return cmp.Or(err, c.SendRows(rows), release())
}

func (m *Member) atBarrier(ctx context.Context, barrier string, c *Conn, open func() error) error {
	o := &opening{open, make(chan error, 1)}
	m.mu.Lock()
	m.barriers[barrier] = append(m.barriers[barrier], o)
	m.mu.Unlock()
	if SendValue(c, true) == nil {
		select {
		case err := <-o.done:
			return err
		case <-ctx.Done():
		case <-time.After(2 * absence):
		}
	}
	m.mu.Lock()
	waiting := slices.Contains(m.barriers[barrier], o)
	if m.barriers[barrier] = slices.DeleteFunc(m.barriers[barrier], func(other *opening) bool { return other == o }); len(m.barriers[barrier]) == 0 {
		delete(m.barriers, barrier)
	}
	if m.mu.Unlock(); waiting {
		return unavailable("a member is behind the cluster's log")
	}
	return <-o.done
}
