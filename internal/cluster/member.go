package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/turn"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// Shares is how many pieces the vnodes are cut into, and so the most members that can hold any.
const Shares = 32

// Config is how a member runs.
type Config struct {
	Backend Backend
	// Patience is how long a statement waits for a leader, a share or the log. The default is 30 seconds.
	Patience time.Duration
	// SnapshotBytes is the least that the log grows between snapshots. The default is 64 MiB.
	SnapshotBytes int64
	// Log is told when the store fills and when it has space again. It may be nil.
	Log *slog.Logger
}

// Host is the database that a member is part of.
type Host interface {
	// Now and Heard are for a manual clock, which follows the leader's.
	Now() time.Time
	Heard(now time.Time)
	// Define calls do while nobody changes the relations.
	Define(ctx context.Context, do func() error) error
	// Reload, within Define, reads the relations afresh from the store. The term is 0 unless this member leads.
	Reload(term uint64) error
	// Follow takes note of another member's commit.
	Follow(marks, changed []state.ViewID) error
	// Lead, within Define, starts the leader's work. It goes on until the term ends, and Resign waits for that.
	Lead() error
	Resign()
	// Settle is [stream.Engine.Settle].
	Settle()
	// Mark commits nothing, as a record.
	Mark() error
	// Expired is [stream.View.Expired] for a view.
	Expired(state.ViewID) int64
	// Open opens part of a query on some shares, and reads nothing yet.
	Open(ctx context.Context, fragment json.RawMessage, shares []int) (rows column.Stream, release func() error, err error)
}

// Member is one process's part in a cluster. It is safe for concurrent use.
type Member struct {
	Config
	host     Host
	store    *state.Store
	holder   *stream.Engine
	features []string
	handlers map[string]handler

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	// nudge has the member announce itself early.
	nudge chan struct{}

	// applying is held while the log is applied, or the shares that are held change.
	applying turn.Lock
	// visible is held alone while that becomes visible, and shared to open a read. With
	// applying, it guards views and held.
	visible sync.RWMutex
	views   map[state.ViewID]*catalog.View
	held    [Shares]*share

	// leading is nil unless this member's term has begun.
	leading atomic.Pointer[term]
	heads   heads
	space   space
	// logged weighs what the log has grown by since this member's last snapshots.
	logged, partials, bytes atomic.Int64

	mu sync.Mutex
	// changed is closed, and replaced, when anything that mu guards has.
	changed chan struct{}
	applied applied
	// trouble is why the log cannot be applied, and troubleSince when that began.
	trouble      error
	troubleSince time.Time
	roster       roster
	// heard is when the roster came. present has those in it that have been called.
	heard     time.Time
	present   map[string]stay
	hasLease  bool
	candidate *term
	waiter    *waiter
	barriers  map[string][]*opening
	// notes are those that a call of [Member.Submit] is looking for, and whether each has been seen.
	notes map[string]bool
	// restores counts the times that records were skipped.
	restores int
}

// applied is how far a member has got. Its JSON is stored. It is replaced, never changed.
type applied struct {
	Cluster string `json:"Cluster"`
	Name    string `json:"Name"`
	Held    []int  `json:"Held"`
	logState
}

// logState is what follows from the records up to a position.
type logState struct {
	Format   int    `json:"Format"`
	Position uint64 `json:"Position"`
	Term     uint64 `json:"Term"`
	Leader   string `json:"Leader"`
	// Highest is the highest number that any relation has had.
	Highest state.ViewID           `json:"Highest"`
	Epochs  map[state.ViewID]int64 `json:"Epochs,omitempty"`
}

// New returns a member that has yet to [Member.Start]. features are what it can do.
func New(config Config, host Host, store *state.Store, memory int64, features []string) (*Member, error) {
	config.Patience, config.SnapshotBytes = cmp.Or(config.Patience, 30*time.Second), cmp.Or(config.SnapshotBytes, 64<<20)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	m := &Member{
		Config: config, host: host, store: store, features: features, handlers: map[string]handler{}, nudge: make(chan struct{}, 1),
		changed: make(chan struct{}), barriers: map[string][]*opening{}, notes: map[string]bool{}, present: map[string]stay{},
		applied: applied{Cluster: config.Backend.Cluster(), Name: rand.Text()[:8], logState: logState{Format: format}},
	}
	mark, err := store.Member()
	if err != nil {
		return nil, err
	}
	definitions, err := store.Definitions()
	switch {
	case err != nil:
		return nil, err
	case mark == nil && len(definitions) > 0:
		return nil, fault.New(fault.NotReady, "the directory holds a database that is no cluster's").WithHint("give a member an empty directory")
	case mark != nil && json.Unmarshal(mark, &m.applied) != nil:
		return nil, damaged("member's mark")
	case m.applied.Format > format:
		return nil, newer(m.applied.Format)
	case m.applied.Cluster != config.Backend.Cluster():
		return nil, fault.New(fault.NotReady, "the directory is that of a member of another cluster, or of one whose log has been deleted").
			WithHint("connect to that cluster, or give the member an empty directory")
	}
	m.holder = stream.NewHolder(store, memory)
	m.ctx, m.stop = context.WithCancel(context.Background())
	voidMethod.Handle(m, m.answerVoid)
	askMethod.Handle(m, m.answerAsks)
	segmentMethod.Handle(m, m.answerSegment)
	fragmentMethod.Handle(m, m.answerFragment)
	return m, nil
}

// Start returns once the member has caught up with the log, and the cluster has a leader.
func (m *Member) Start() error {
	if err := m.host.Define(m.ctx, m.reopen); err != nil {
		return err
	}
	m.Backend.Answer(m.answer)
	m.background.Go(m.follow)
	// Catching up may take long, so only standing still counts against it.
	for last := m.state().Position; ; {
		err := m.Sync(m.ctx)
		now := m.state().Position
		if err == nil {
			break
		} else if now == last {
			return err
		}
		last = now
	}
	for _, loop := range []func(){m.announce, m.lead, m.balance, m.snapshot} {
		m.background.Go(loop)
	}
	_, _, err := m.leader(m.ctx)
	return err
}

// Stop ends the member's waiting and its background work.
func (m *Member) Stop() { m.stop() }

// Close leaves the cluster, once nothing uses the member.
func (m *Member) Close() error {
	m.stop()
	m.background.Wait()
	return errors.Join(m.Backend.Close(), m.holder.Close())
}

func (m *Member) state() applied {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.applied
}

// update changes what mu guards.
func (m *Member) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

// await waits, for at most some time if that is not 0, until so, which is called with mu held.
func (m *Member) await(ctx context.Context, patience time.Duration, what string, so func() bool) error {
	var timeout <-chan time.Time
	for {
		m.mu.Lock()
		done, changed, trouble := so(), m.changed, m.trouble
		if m.mu.Unlock(); done {
			return nil
		}
		if timeout == nil && patience > 0 {
			timeout = time.After(patience)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-m.ctx.Done():
			return unavailable("this member is leaving the cluster")
		case <-timeout:
			if trouble != nil {
				return unavailable("%s: %v", what, trouble)
			}
			return unavailable("%s", what)
		}
	}
}

func unavailable(format string, args ...any) error {
	return fault.New(fault.Unavailable, format, args...).WithHint("nothing was done; try again")
}

// Reach waits until the member has applied the log up to a position.
func (m *Member) Reach(ctx context.Context, position uint64) error {
	return m.reach(ctx, m.Patience, position)
}

func (m *Member) reach(ctx context.Context, patience time.Duration, position uint64) error {
	return m.await(ctx, patience, "this member is behind the cluster's log", func() bool { return m.applied.Position >= position })
}

// Position returns how far the member has applied the log.
func (m *Member) Position() uint64 { return m.state().Position }

// Highest returns the highest number that a relation has had. None is used twice.
func (m *Member) Highest() state.ViewID { return m.state().Highest }

// heads lets callers share a question to the log, as long as it is asked after each began.
type heads struct {
	asking sync.Mutex
	mu     sync.Mutex
	next   *head
}

type head struct {
	done     chan struct{}
	position uint64
	err      error
}

// Sync waits until the member has applied every commit that was made before the call.
func (m *Member) Sync(ctx context.Context) error {
	return m.Retry(ctx, func() error {
		m.heads.mu.Lock()
		h, asks := m.heads.next, m.heads.next == nil
		if asks {
			h = &head{done: make(chan struct{})}
			m.heads.next = h
		}
		if m.heads.mu.Unlock(); asks {
			m.heads.asking.Lock()
			m.heads.mu.Lock()
			m.heads.next = nil
			m.heads.mu.Unlock()
			h.position, h.err = m.Backend.Head(m.ctx)
			m.heads.asking.Unlock()
			close(h.done)
		}
		if <-h.done; h.err != nil {
			return unavailable("the cluster's log cannot be reached: %v", h.err)
		}
		return m.Reach(ctx, h.position)
	})
}

// Passing reports whether an error comes of the cluster's changing, so that what has no
// effect may be tried again.
func Passing(err error) bool {
	return fault.Is(err, fault.Unavailable) || fault.Is(err, fault.MemberLost)
}

// Retry calls do until its error is not [Passing], or the member's patience is over.
func (m *Member) Retry(ctx context.Context, do func() error) error {
	var failed time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		began := time.Now()
		err := do()
		if !Passing(err) {
			return err
		}
		if failed.IsZero() && time.Since(began) < m.Patience {
			failed = time.Now()
		}
		if time.Since(failed) > m.Patience || m.ctx.Err() != nil {
			return err
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Unique returns a number that no member has had from it before.
func (m *Member) Unique(ctx context.Context) (n uint64, err error) {
	err = m.Retry(ctx, func() (err error) {
		n, err = m.addBarrier(ctx, "unique")
		return err
	})
	return n, err
}
