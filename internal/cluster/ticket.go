package cluster

import "context"

// Ticket is what the leader needs in order to commit for another member exactly once.
type Ticket struct {
	// Term is the only one in which it may commit, and Note goes into the commit.
	Term uint64 `json:"Term"`
	Note string `json:"Note"`
}

// Accept is for the leader, before it commits under a ticket. It calls done once it has, or will not.
func (m *Member) Accept(ticket Ticket) (done func(), err error) {
	t := m.leading.Load()
	if t == nil || t.number != ticket.Term || t.ctx.Err() != nil {
		return nil, ErrNotLeader()
	}
	over := make(chan struct{})
	if _, void := t.tickets.LoadOrStore(ticket.Note, over); void {
		return nil, unavailable("the write was given up")
	}
	return func() {
		t.tickets.Delete(ticket.Note)
		close(over)
	}, nil
}

// voidMethod has the leader finish with a ticket, or refuse it if it has yet to come. The answer
// is a position after which the ticket's note cannot be.
var voidMethod Method[Ticket] = "void"

func (m *Member) answerVoid(ctx context.Context, ticket Ticket, c *Conn) error {
	t := m.leading.Load()
	if t == nil || t.number != ticket.Term {
		return ErrNotLeader()
	}
	void := make(chan struct{})
	close(void)
	over, _ := t.tickets.LoadOrStore(ticket.Note, void)
	select {
	case <-over.(chan struct{}):
	case <-ctx.Done():
		return ctx.Err()
	}
	// A commit whose outcome is unknown has ended the term.
	if t.ctx.Err() != nil {
		return ErrNotLeader()
	}
	return SendValue(c, m.Position())
}

// settle waits, after a ticket's call was lost, until the member has applied its commit or
// there can be none: the leader has said so, or a new term has begun.
func (m *Member) settle(leader string, ticket Ticket) error {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	var last uint64
	go m.Retry(ctx, func() error { //nolint:errcheck // The wait below then runs out.
		c, err := voidMethod.call(ctx, m, leader, ticket)
		if err != nil {
			return err
		}
		defer c.Close()
		position, err := Value[uint64](c)
		if err == nil {
			m.update(func() { last = position })
		}
		return err
	})
	return m.await(ctx, m.Patience, "", func() bool {
		return m.notes[ticket.Note] || m.applied.Term != ticket.Term || last != 0 && m.applied.Position >= last
	})
}
