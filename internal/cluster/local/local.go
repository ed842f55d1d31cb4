// Package local is a [cluster.Backend] in memory, on which tests run several members in one
// process and make them fail.
package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/call"
)

// lease is how long an announcement or the lead lasts.
const lease = 3 * time.Second

var _ cluster.Backend = (*Member)(nil)

var errCutOff = errors.New("the member is cut off from the cluster")

// Cluster is what its members share.
type Cluster struct {
	id       string
	maxBytes int

	mu sync.Mutex
	// changed is signalled when the log grows, a member is cut off or a follower's context ends.
	changed sync.Cond
	// entries follow those that were trimmed.
	entries       []entry
	trimmed, head uint64
	members       map[string]*Member
	leader        string
	leaderUntil   time.Time
	snapshots     map[string]snapshot
}

type snapshot struct {
	position uint64
	data     []byte
}

// Option changes a new cluster.
type Option func(*Cluster)

// MaxBytes sets the most that an entry of the log or a packet holds. The default is 1 MiB.
func MaxBytes(n int) Option { return func(c *Cluster) { c.maxBytes = n } }

// New returns an empty cluster.
func New(options ...Option) *Cluster {
	c := &Cluster{id: rand.Text(), maxBytes: 1 << 20, members: map[string]*Member{}, snapshots: map[string]snapshot{}}
	c.changed.L = &c.mu
	for _, option := range options {
		option(c)
	}
	return c
}

// Member is one process's [cluster.Backend].
type Member struct {
	*call.Endpoint
	shared   *Cluster
	address  string
	loseNext atomic.Bool

	// These are guarded by the cluster's mu.
	cut, closed bool
	about       []byte
	aboutUntil  time.Time
}

// Join returns the backend of a new process. Addresses sort in the order of joining.
func (c *Cluster) Join() *Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := &Member{shared: c, address: fmt.Sprintf("member-%04d", len(c.members)+1)}
	m.Endpoint = call.New(m.address, c.maxBytes, m.deliver)
	c.members[m.address] = m
	return m
}

// Cut makes the member's requests fail and its packets vanish, until [Member.Heal].
// Closing a member that is cut off is a crash: its leases are left to expire.
func (m *Member) Cut() { m.set(&m.cut, true) }

// Heal undoes [Member.Cut].
func (m *Member) Heal() { m.set(&m.cut, false) }

// LoseNextAck makes the next Append that adds its record report an error.
func (m *Member) LoseNextAck() { m.loseNext.Store(true) }

func (m *Member) set(flag *bool, to bool) {
	m.shared.mu.Lock()
	defer m.shared.mu.Unlock()
	*flag = to
	m.shared.changed.Broadcast()
}

// reach says why the member cannot make a request. The caller holds the cluster's mu.
func (m *Member) reach(ctx context.Context) error {
	if m.cut || m.closed {
		return errCutOff
	}
	return ctx.Err()
}

// request runs a function on what the members share, if this one can reach it.
func (m *Member) request(ctx context.Context, do func(*Cluster) error) error {
	m.shared.mu.Lock()
	defer m.shared.mu.Unlock()
	if err := m.reach(ctx); err != nil {
		return err
	}
	return do(m.shared)
}

func (m *Member) deliver(address string, packet []byte) error {
	m.shared.mu.Lock()
	to := m.shared.members[address]
	gone := to == nil || to.closed
	lost := m.cut || !gone && to.cut
	m.shared.mu.Unlock()
	switch {
	case lost:
	case gone:
		return errors.New("there is no such member")
	default:
		to.Arrived(packet)
	}
	return nil
}

// Cluster implements [cluster.Backend].
func (m *Member) Cluster() string { return m.shared.id }

// Address implements [cluster.Backend].
func (m *Member) Address() string { return m.address }

// MaxBytes implements [cluster.Backend].
func (m *Member) MaxBytes() int { return m.shared.maxBytes }

// Announce implements [cluster.Backend].
func (m *Member) Announce(ctx context.Context, about []byte) (members map[string][]byte, err error) {
	err = m.request(ctx, func(c *Cluster) error {
		now := time.Now()
		m.about, m.aboutUntil, members = bytes.Clone(about), now.Add(lease), map[string][]byte{}
		for address, member := range c.members {
			if member.aboutUntil.After(now) {
				members[address] = bytes.Clone(member.about)
			}
		}
		return nil
	})
	return members, err
}

// Lead implements [cluster.Backend].
func (m *Member) Lead(ctx context.Context, want bool) (leader string, err error) {
	err = m.request(ctx, func(c *Cluster) error {
		now := time.Now()
		if !c.leaderUntil.After(now) {
			c.leader = ""
		}
		if want && (c.leader == "" || c.leader == m.address) {
			c.leader, c.leaderUntil = m.address, now.Add(lease)
		}
		leader = c.leader
		return nil
	})
	return leader, err
}

// Save implements [cluster.Backend].
func (m *Member) Save(ctx context.Context, name string, position uint64, data io.Reader) error {
	all, err := io.ReadAll(data)
	if err != nil {
		return err
	}
	return m.request(ctx, func(c *Cluster) error {
		if c.snapshots[name].position <= position {
			c.snapshots[name] = snapshot{position, all}
		}
		return nil
	})
}

// Load implements [cluster.Backend].
func (m *Member) Load(ctx context.Context, name string) (position uint64, data io.ReadCloser, err error) {
	err = m.request(ctx, func(c *Cluster) error {
		s := c.snapshots[name]
		position, data = s.position, io.NopCloser(bytes.NewReader(s.data))
		return nil
	})
	return position, data, err
}

// Saved implements [cluster.Backend].
func (m *Member) Saved(ctx context.Context) (positions map[string]uint64, err error) {
	err = m.request(ctx, func(c *Cluster) error {
		positions = map[string]uint64{}
		for name, s := range c.snapshots {
			positions[name] = s.position
		}
		return nil
	})
	return positions, err
}

// Close implements [cluster.Backend].
func (m *Member) Close() error {
	m.Endpoint.Close()
	// A member that cannot say that it is leaving is left to expire.
	_ = m.request(context.Background(), func(c *Cluster) error {
		m.aboutUntil = time.Time{}
		if c.leader == m.address {
			c.leader = ""
		}
		return nil
	})
	m.set(&m.closed, true)
	return nil
}
