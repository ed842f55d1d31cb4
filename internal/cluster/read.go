package cluster

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// These reads are the engine's own: of groups, at no particular commit after the caller's
// position. The leader makes them while nothing else commits to the view.

// visit is what every read says to the member that answers it.
type visit struct {
	Position uint64 `json:"Position"`
	Shares   []int  `json:"Shares"`
	// Term, if set, is the leader's. One that has been replaced must not see what its successor has committed.
	Term uint64 `json:"Term,omitzero"`
}

type asks struct {
	visit
	View state.ViewID `json:"View"`
	Asks []stream.Ask `json:"Asks"`
}

type segmentQuestion struct {
	visit
	View state.ViewID `json:"View"`
	Time int64        `json:"Time"`
}

var (
	askMethod     Method[asks]            = "groups"
	segmentMethod Method[segmentQuestion] = "segment"
)

// still calls do once the member has reached a position, while it holds some shares still.
func (m *Member) still(ctx context.Context, v visit, do func() error) error {
	if err := m.reach(ctx, absence, v.Position); err != nil {
		return err
	}
	m.visible.RLock()
	defer m.visible.RUnlock()
	if v.Term != 0 && v.Term != m.state().Term {
		return ErrNotLeader()
	}
	return m.holding(v.Shares, do)
}

// persist retries a read of a view, until that is dropped or the term that it is for is over.
func (m *Member) persist(v *stream.View, read func(term uint64) error) error {
	t := cmp.Or(m.leading.Load(), &term{ctx: m.ctx})
	err := m.Retry(t.ctx, func() error {
		if v.Removed().Err() != nil {
			return fault.New(fault.UndefinedRelation, "view %q was dropped", v.Name())
		}
		return read(t.number)
	})
	if err != nil && t.ctx.Err() != nil {
		return ErrNotLeader()
	}
	return err
}

func (m *Member) holding(shares []int, do func() error) error {
	for _, number := range shares {
		if m.held[number] == nil {
			return errNotHeld(number)
		}
	}
	return do()
}

// ErrNoView returns the error for a read of a view that the asker knows and this member
// does not. One of the two is behind, and the asker can tell when it tries again.
func ErrNoView() error { return unavailable("a view is being created, replaced or dropped") }

func (m *Member) heldView(share int, id state.ViewID) (*stream.View, error) {
	if v := m.held[share].views[id]; v != nil {
		return v, nil
	}
	return nil, ErrNoView()
}

// Read is as in [stream.Peers].
func (m *Member) Read(v *stream.View, all []stream.Ask, here bool) (parts []column.Stream, _ func() error, err error) {
	if here {
		return m.openAsks(v.ID, all)
	}
	types, opened := v.Shape.Layout.Types(), releases{}
	if v.ID > m.Highest() {
		// It is being created, so its drafts are all that it has.
		for _, ask := range all {
			parts = append(parts, unpacked(types, func(yield func([]byte, error) bool) {
				for i := 0; i < len(ask.Draft) && yield(ask.Draft[i], nil); i++ {
				}
			}))
		}
		return parts, opened.release, nil
	}
	var shares []int
	for _, ask := range all {
		shares = append(shares, ask.Share)
	}
	err = m.persist(v, func(term uint64) error {
		_ = opened.release()
		parts, opened = nil, nil
		addresses, held, err := m.holders(shares)
		var conns []*Conn
		for _, address := range addresses {
			theirs := slices.DeleteFunc(slices.Clone(all), func(ask stream.Ask) bool { return !slices.Contains(held[address], ask.Share) })
			c, err := askMethod.call(m.ctx, m, address, asks{visit{m.Position(), held[address], term}, v.ID, theirs})
			if err != nil {
				return err
			}
			conns, parts, opened = append(conns, c), append(parts, c.Rows(types)), append(opened, func() error { c.Close(); return nil })
		}
		return cmp.Or(err, acknowledged(conns))
	})
	if err != nil {
		return nil, nil, cmp.Or(err, opened.release())
	}
	return parts, opened.release, nil
}

func acknowledged(conns []*Conn) error {
	for _, c := range conns {
		if _, err := Value[bool](c); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) openAsks(id state.ViewID, all []stream.Ask) (parts []column.Stream, _ func() error, _ error) {
	var opened releases
	for _, ask := range all {
		v, err := m.heldView(ask.Share, id)
		if err != nil {
			return nil, nil, cmp.Or(err, opened.release())
		}
		part, release, err := v.Answer(ask)
		if err != nil {
			return nil, nil, cmp.Or(err, opened.release())
		}
		parts, opened = append(parts, part), append(opened, release)
	}
	return parts, opened.release, nil
}

func (m *Member) answerAsks(ctx context.Context, q asks, c *Conn) error {
	var parts []column.Stream
	var release func() error
	err := m.still(ctx, q.visit, func() (err error) {
		parts, release, err = m.openAsks(q.View, q.Asks)
		return err
	})
	if err != nil {
		return err
	}
	return cmp.Or(SendValue(c, true), c.SendRows(column.Concat(parts)), release())
}

// SegmentAt is as in [stream.Peers].
func (m *Member) SegmentAt(v *stream.View, time int64) (start int64, found bool, err error) {
	err = m.persist(v, func(term uint64) error {
		start = math.MinInt64
		addresses, held, err := m.holders(v.Route(nil))
		for _, address := range addresses {
			c, err := segmentMethod.call(m.ctx, m, address, segmentQuestion{visit{m.Position(), held[address], term}, v.ID, time})
			if err != nil {
				return err
			}
			theirs, err := Value[int64](c)
			if c.Close(); err != nil {
				return err
			}
			start = max(start, theirs)
		}
		return err
	})
	return start, err == nil && start != math.MinInt64, err
}

func (m *Member) answerSegment(ctx context.Context, q segmentQuestion, c *Conn) error {
	newest := int64(math.MinInt64)
	err := m.still(ctx, q.visit, func() error {
		for _, number := range q.Shares {
			v, err := m.heldView(number, q.View)
			if err != nil {
				return err
			}
			if start, found, err := v.SegmentAt(q.Time); err != nil {
				return err
			} else if found {
				newest = max(newest, start)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return SendValue(c, newest)
}

// Size is as in [stream.Peers]. It goes by the shares that this member holds.
func (m *Member) Size(v *stream.View) (groups int64) {
	m.visible.RLock()
	defer m.visible.RUnlock()
	held := int64(0)
	for _, s := range m.held {
		if s != nil && s.views[v.ID] != nil {
			groups, held = groups+s.views[v.ID].Size(), held+1
		}
	}
	return groups * Shares / max(held, 1)
}
