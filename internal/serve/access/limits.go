package access

import (
	"net"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Limits bound what clients can hold. All are positive.
type Limits struct {
	// Connections counts those of all protocols together.
	Connections int
	// MessageBytes bounds one message: a statement, its parameters or an Arrow batch.
	// A stream of rows may be any length.
	MessageBytes int
	// Handshake is the time to set up TLS and log in.
	Handshake time.Duration
	// Idle and IdleInTransaction are the times allowed between statements.
	Idle, IdleInTransaction time.Duration
	// Stall is how long a peer may neither read nor write in mid-statement.
	Stall time.Duration
	// Drain is how long running statements get to finish at shutdown.
	Drain time.Duration
}

// DefaultLimits are those of a new [Policy].
var DefaultLimits = Limits{
	Connections:       1000,
	MessageBytes:      64 << 20,
	Handshake:         10 * time.Second,
	Idle:              time.Hour,
	IdleInTransaction: 5 * time.Minute,
	Stall:             time.Minute,
	Drain:             20 * time.Second,
}

// Admit counts a connection until release is called, which is safe to repeat.
func (p *Policy) Admit() (release func(), err error) {
	if p.connections.Add(1) > int64(p.Limits.Connections) {
		p.connections.Add(-1)
		return nil, fault.New(fault.TooManyConnections, "too many clients already: the limit is %d", p.Limits.Connections)
	}
	return sync.OnceFunc(func() { p.connections.Add(-1) }), nil
}

// Connections returns how many are admitted now.
func (p *Policy) Connections() int { return int(p.connections.Load()) }

// Listener admits each connection that l accepts, and closes those over the limit.
func (p *Policy) Listener(l net.Listener) net.Listener { return listener{l, p} }

type listener struct {
	net.Listener
	policy *Policy
}

func (l listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		release, err := l.policy.Admit()
		if err == nil {
			return &admitted{conn, release}, nil
		}
		l.policy.Log.Warn("connection refused", "peer", conn.RemoteAddr(), "error", err)
		_ = conn.Close()
	}
}

type admitted struct {
	net.Conn
	release func()
}

func (c *admitted) Close() error {
	c.release()
	return c.Conn.Close()
}
