package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/cluster"
)

type entry struct {
	staged  bool
	barrier string
	data    []byte
}

// end is the position of the last entry.
func (c *Cluster) end() uint64 { return c.trimmed + uint64(len(c.entries)) }

func (c *Cluster) add(e entry) (uint64, error) {
	if len(e.data) > c.maxBytes {
		return 0, fmt.Errorf("an entry of %d bytes is over the limit of %d", len(e.data), c.maxBytes)
	}
	e.data = bytes.Clone(e.data)
	c.entries = append(c.entries, e)
	c.changed.Broadcast()
	return c.end(), nil
}

// Append implements [cluster.Backend].
func (m *Member) Append(ctx context.Context, after uint64, record []byte) error {
	return m.request(ctx, func(c *Cluster) error {
		if after != c.head {
			return cluster.ErrMoved
		}
		position, err := c.add(entry{data: record})
		if err != nil {
			return err
		}
		c.head = position
		if m.loseNext.Swap(false) {
			return errors.New("the acknowledgement was lost")
		}
		return nil
	})
}

// Stage implements [cluster.Backend].
func (m *Member) Stage(ctx context.Context, _ int, data []byte) (uint64, error) {
	return m.add(ctx, entry{staged: true, data: data})
}

// Mark implements [cluster.Backend].
func (m *Member) Mark(ctx context.Context, barrier string) (uint64, error) {
	return m.add(ctx, entry{barrier: barrier})
}

func (m *Member) add(ctx context.Context, e entry) (position uint64, err error) {
	err = m.request(ctx, func(c *Cluster) (err error) {
		position, err = c.add(e)
		return err
	})
	return position, err
}

// Staged implements [cluster.Backend].
func (m *Member) Staged(ctx context.Context, position uint64) (data []byte, err error) {
	err = m.request(ctx, func(c *Cluster) error {
		if position <= c.trimmed || position > c.end() {
			return cluster.ErrTrimmed
		}
		data = bytes.Clone(c.entries[position-c.trimmed-1].data)
		return nil
	})
	return data, err
}

// Follow implements [cluster.Backend].
func (m *Member) Follow(ctx context.Context, after uint64, visit func(cluster.Entry) error) error {
	defer context.AfterFunc(ctx, func() {
		m.shared.mu.Lock()
		defer m.shared.mu.Unlock()
		m.shared.changed.Broadcast()
	})()
	for {
		var next entry
		err := m.request(ctx, func(c *Cluster) error {
			for after >= c.end() {
				c.changed.Wait()
				if err := m.reach(ctx); err != nil {
					return err
				}
			}
			after = max(after, c.trimmed) + 1
			next = c.entries[after-c.trimmed-1]
			return nil
		})
		if err == nil && !next.staged {
			err = visit(cluster.Entry{Position: after, Barrier: next.barrier, Record: bytes.Clone(next.data)})
		}
		if err != nil {
			return err
		}
	}
}

// Head implements [cluster.Backend].
func (m *Member) Head(ctx context.Context) (head uint64, err error) {
	err = m.request(ctx, func(c *Cluster) error {
		head = c.head
		return nil
	})
	return head, err
}

// Trim implements [cluster.Backend]. Like JetStream's, it keeps the last record and what follows it.
func (m *Member) Trim(ctx context.Context, before uint64) error {
	return m.request(ctx, func(c *Cluster) error {
		if before = min(before, c.head); before > c.trimmed+1 {
			c.entries, c.trimmed = slices.Clone(c.entries[before-1-c.trimmed:]), before-1
		}
		return nil
	})
}

// Reserve implements [cluster.Backend]. The store has no limit, so nothing need be set aside.
func (m *Member) Reserve(context.Context, int64) error { return nil }

// Release implements [cluster.Backend].
func (m *Member) Release(context.Context) error { return nil }

// DiscardStaged implements [cluster.Backend]. It leaves the entries to Trim.
func (m *Member) DiscardStaged(context.Context) error { return nil }
