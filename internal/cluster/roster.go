package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/fault"
)

const (
	announceEvery = 500 * time.Millisecond
	// absence is how long a member may be out of touch before the others act on it.
	absence = 3 * time.Second
)

// About is what a member says of itself.
type About struct {
	// Name stays with its directory, and Address with its process.
	Name     string `json:"Name"`
	Address  string `json:"Address"`
	Position uint64 `json:"Position"`
	Held     []int  `json:"Held"`
	// Stuck says that it cannot apply the log, and so is to be given nothing to do.
	Stuck    bool     `json:"Stuck,omitzero"`
	Features []string `json:"Features"`
	// Partials and Bytes count what its shares have taken in since it started.
	Partials int64 `json:"Partials"`
	Bytes    int64 `json:"Bytes"`
	// StoreFull says that it refuses writes for lack of space, if it leads.
	StoreFull bool `json:"StoreFull,omitzero"`
	// SnapshotPosition asks every member to replace its snapshots from before that position.
	SnapshotPosition uint64 `json:"SnapshotPosition,omitzero"`
	// Leads is not said, but follows from the log.
	Leads bool `json:"-"`
}

// roster is the members, in order of name, and who is meant to hold each share. It is
// replaced, never changed.
type roster struct {
	members []About
	targets [Shares]string
}

// newRoster moves as few shares as it can: each member keeps those that it holds, up to an
// even part, and the rest go to those who have too few.
func newRoster(members []About) roster {
	slices.SortFunc(members, func(a, b About) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address)) })
	r := roster{members: members}
	able := slices.DeleteFunc(slices.Clone(members), func(m About) bool { return m.Stuck })
	// Of two holders of a share, the one with fewer to itself is the one that has just taken
	// it up. Counting only those keeps the order while the other lets go.
	holders, own := map[int]int{}, map[string]int{}
	for _, m := range able {
		for _, number := range m.Held {
			holders[number]++
		}
	}
	for _, m := range able {
		for _, number := range m.Held {
			if holders[number] == 1 {
				own[m.Address]++
			}
		}
	}
	slices.SortStableFunc(able, func(a, b About) int { return cmp.Compare(own[a.Address], own[b.Address]) })
	room := map[string]int{}
	for i, m := range able {
		room[m.Address] = (Shares + i) / len(able)
	}
	give := func(m About, shares []int) {
		for _, number := range shares {
			if number >= 0 && number < Shares && r.targets[number] == "" && room[m.Address] > 0 {
				r.targets[number] = m.Address
				room[m.Address]--
			}
		}
	}
	for _, m := range able {
		give(m, m.Held)
	}
	for _, m := range members {
		give(m, everyShare())
	}
	return r
}

func everyShare() (numbers []int) {
	for number := range Shares {
		numbers = append(numbers, number)
	}
	return numbers
}

// holder returns a member that holds a share, the one that is meant to if it can, or "".
func (r *roster) holder(share int) (address string) {
	for _, m := range r.members {
		if !m.Stuck && slices.Contains(m.Held, share) && (address == "" || m.Address == r.targets[share]) {
			address = m.Address
		}
	}
	return address
}

// moves returns the shares that a member is to take up, and those that another has taken over.
func (r *roster) moves(address string, held []int) (take, leave []int) {
	for number, target := range r.targets {
		switch holds := slices.Contains(held, number); {
		case target == address && !holds:
			take = append(take, number)
		case target != address && holds && target != "" && r.holder(number) == target:
			leave = append(leave, number)
		}
	}
	return take, leave
}

func (m *Member) about() About {
	failed := m.holder.Failure() != nil
	m.mu.Lock()
	defer m.mu.Unlock()
	return About{
		Name: m.applied.Name, Address: m.Backend.Address(), Position: m.applied.Position, Held: m.applied.Held,
		Features: append([]string{"format " + strconv.Itoa(format)}, m.features...), Partials: m.partials.Load(), Bytes: m.bytes.Load(),
		StoreFull: m.space.isFull.Load(), SnapshotPosition: m.space.snapshotPosition.Load(),
		Stuck: failed || m.trouble != nil && time.Since(m.troubleSince) > absence,
	}
}

// announce keeps the member in the roster, and the lease if it has it.
func (m *Member) announce() {
	for heard, leased := time.Now(), time.Now(); m.ctx.Err() == nil; {
		if err := m.check(time.Since(heard) > absence); err == nil {
			about := m.about()
			if m.exchangeAbout(about) == nil {
				heard = time.Now()
			}
			if m.renewLease(about) == nil {
				leased = time.Now()
			}
		}
		if time.Since(leased) > 2*absence {
			m.setLease(false)
		}
		select {
		case <-time.After(announceEvery):
		case <-m.nudge:
		case <-m.ctx.Done():
		}
	}
}

// exchangeAbout announces this member, and replaces the roster with what all have announced.
func (m *Member) exchangeAbout(about About) error {
	encoded, _ := json.Marshal(about) // it holds only numbers and text
	return m.writeUsingReserve(m.ctx, func() error {
		announced, err := m.Backend.Announce(m.ctx, encoded)
		if err == nil {
			m.hear(announced)
		}
		return err
	})
}

// renewLease keeps the lease on leading, or takes it if it is free, unless the member is stuck.
func (m *Member) renewLease(about About) error {
	return m.writeUsingReserve(m.ctx, func() error {
		holder, err := m.Backend.Lead(m.ctx, !about.Stuck)
		if err == nil {
			m.setLease(holder == about.Address && !about.Stuck)
		}
		return err
	})
}

// check has a member that is back from an absence, or was in trouble, catch up before it offers its shares.
func (m *Member) check(absent bool) error {
	m.mu.Lock()
	troubled := m.trouble != nil
	if m.mu.Unlock(); !absent && !troubled {
		return nil
	}
	ctx, cancel := context.WithTimeout(m.ctx, time.Second)
	defer cancel()
	err := m.Sync(ctx)
	if err == nil {
		m.update(func() { m.trouble = nil })
	}
	if !absent {
		return nil
	}
	return err
}

func (m *Member) hear(announced map[string][]byte) {
	var members []About
	for address, encoded := range announced {
		var about About
		if json.Unmarshal(encoded, &about) != nil {
			about.Stuck = true
		}
		about.Address = address
		members = append(members, about)
	}
	r := newRoster(members)
	m.update(func() {
		m.roster, m.heard = r, time.Now()
		for address, p := range m.present {
			if announced[address] == nil {
				p.end()
				delete(m.present, address)
			}
		}
	})
}

// stay is a member's time in the roster.
type stay struct {
	ctx context.Context
	end context.CancelFunc
}

// presence returns a context that ends once a roster comes that lacks a member.
func (m *Member) presence(address string) context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, known := m.present[address]
	if !known {
		p.ctx, p.end = context.WithCancel(context.Background())
		m.present[address] = p
	}
	return p.ctx
}

func (m *Member) setLease(has bool) {
	m.update(func() {
		if m.hasLease = has; !has && m.candidate != nil {
			m.candidate.end()
		}
	})
}

// Members returns what the members last said of themselves, and what this one would say now.
func (m *Member) Members() []About {
	own := m.about()
	m.mu.Lock()
	defer m.mu.Unlock()
	members := slices.Clone(m.roster.members)
	for i := range members {
		if members[i].Address == own.Address {
			members[i].Position, members[i].Partials, members[i].Bytes = own.Position, own.Partials, own.Bytes
			members[i].StoreFull, members[i].SnapshotPosition = own.StoreFull, own.SnapshotPosition
		}
		members[i].Leads = members[i].Address == m.applied.Leader
	}
	return members
}

// Require fails unless every member has a feature.
func (m *Member) Require(feature string) error {
	for _, other := range m.Members() {
		if !slices.Contains(other.Features, feature) {
			return fault.New(fault.Unsupported, "member %s of the cluster does not have %s", other.Name, feature).WithHint("upgrade every member first")
		}
	}
	return nil
}

// Failure returns why the member cannot take part, or nil.
func (m *Member) Failure() error {
	if err := m.holder.Failure(); err != nil {
		return err
	}
	if m.isStoreFull() {
		return errStoreFull()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.trouble != nil {
		return unavailable("this member cannot follow the cluster's log: %v", m.trouble)
	}
	// A server that has lost the others still feeds its own clients, so following shows nothing.
	if silence := time.Since(m.heard); silence > 2*absence {
		return unavailable("this member has been out of touch with the cluster for %v", silence.Round(time.Second))
	}
	return nil
}

// leader waits for there to be one that is in the roster.
func (m *Member) leader(ctx context.Context) (address string, term uint64, err error) {
	err = m.await(ctx, m.Patience, "the cluster has no leader", func() bool {
		address, term = m.applied.Leader, m.applied.Term
		return slices.ContainsFunc(m.roster.members, func(other About) bool { return other.Address == address })
	})
	return address, term, err
}

// holders returns some shares by the member that holds them.
func (m *Member) holders(shares []int) (addresses []string, held map[string][]int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	held = map[string][]int{}
	for _, number := range shares {
		address := m.roster.holder(number)
		if address == "" {
			return nil, nil, errNotHeld(number)
		}
		if held[address] == nil {
			addresses = append(addresses, address)
		}
		held[address] = append(held[address], number)
	}
	return addresses, held, nil
}

func errNotHeld(share int) error {
	return unavailable("no member holds share %d of the views yet", share)
}
