package jetstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/cluster"
)

const (
	// lease is how long the server keeps an announcement, or the name of the leader.
	lease = 3 * time.Second

	memberKey = "member."
	leaderKey = "leader"
	// operation is the header by which a bucket marks a key as deleted.
	operation = "KV-Operation"
)

// presence is what this member has written to the members' bucket, and last read there.
type presence struct {
	announcing sync.Mutex
	announced  time.Time
	seen       map[string][]byte
	// remembered are the members from before an outage, who count as such until a time.
	remembered map[string][]byte
	until      time.Time

	leading sync.Mutex
	// revision is that of the lease, if this member is thought to hold it.
	revision uint64
}

// Announce implements [cluster.Backend].
func (b *Backend) Announce(ctx context.Context, about []byte) (map[string][]byte, error) {
	p := &b.presence
	p.announcing.Lock()
	defer p.announcing.Unlock()
	revision, err := b.publish(ctx, b.members, b.members.prefix+memberKey+b.address, nil, about)
	if err != nil {
		return nil, err
	}
	entries, err := b.readMembers(ctx, revision)
	if err != nil {
		return nil, fmt.Errorf("reading the members: %w", err)
	}
	// An election outlasts every announcement. The first member back must give the others
	// time to return, or all their work would move to it.
	now := time.Now()
	if now.Sub(p.announced) > lease-2*beat {
		p.remembered, p.until = p.seen, now.Add(lease)
	}
	members := map[string][]byte{}
	if now.Before(p.until) {
		maps.Copy(members, p.remembered)
	}
	p.announced, p.seen = now, map[string][]byte{}
	for address, m := range entries {
		if m.Header.Get(operation) == "" {
			members[address], p.seen[address] = m.Data, m.Data
		} else {
			delete(members, address)
			delete(p.remembered, address)
		}
	}
	return members, nil
}

// readMembers returns each member's entry, in one request to a replica that has reached a revision.
func (b *Backend) readMembers(ctx context.Context, revision uint64) (map[string]*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	prefix := b.members.prefix + memberKey
	request := fmt.Appendf(nil, `{"multi_last":[%q]}`, prefix+"*")
	// The request goes to any replica, even one that is behind or cut off, so it is soon made again.
	for attempt := time.Duration(1); ; attempt++ {
		entries, whole := map[string]*nats.Msg{}, false
		err := b.gather(ctx, attempt*50*time.Millisecond, "$JS.API.DIRECT.GET."+b.members.name, request, func(m *nats.Msg) (bool, error) {
			if status := m.Header.Get("Status"); status != "" {
				whole = status == "204" && m.Header.Get("Nats-Num-Pending") == "0"
				return true, nil
			}
			entries[strings.TrimPrefix(m.Header.Get(jetstream.SubjectHeader), prefix)] = m
			return false, nil
		})
		if err != nil && (ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
			return nil, err
		}
		if own := entries[b.address]; whole && own != nil && own.Header.Get(jetstream.SequenceHeader) == strconv.FormatUint(revision, 10) {
			return entries, nil
		}
		time.Sleep(attempt * time.Millisecond)
	}
}

// Lead implements [cluster.Backend].
func (b *Backend) Lead(ctx context.Context, want bool) (string, error) {
	p, subject := &b.presence, b.members.prefix+leaderKey
	p.leading.Lock()
	defer p.leading.Unlock()
	for revision := p.revision; ; revision = 0 {
		if !want || revision == 0 {
			held, err := b.askLeader(ctx, b.members, query{Last: subject})
			if leader := string(held.Data); err != nil || !want || leader != "" && leader != b.address {
				return leader, err
			}
			revision = held.Sequence
		}
		var err error
		if p.revision, err = b.publish(ctx, b.members, subject, after(revision), []byte(b.address)); err == nil {
			return b.address, nil
		} else if !errors.Is(err, cluster.ErrMoved) {
			return "", err
		}
	}
}

// leave gives up the lease and the membership. What it cannot is left to expire.
func (b *Backend) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	p := &b.presence
	p.announcing.Lock()
	defer p.announcing.Unlock()
	p.leading.Lock()
	defer p.leading.Unlock()
	if !p.announced.IsZero() {
		_, _ = b.publish(ctx, b.members, b.members.prefix+memberKey+b.address, nats.Header{operation: {"DEL"}}, nil)
	}
	if p.revision != 0 {
		header := after(p.revision)
		header.Set(operation, "DEL")
		_, _ = b.publish(ctx, b.members, b.members.prefix+leaderKey, header, nil)
	}
}
