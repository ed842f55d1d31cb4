package mview

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/turn"
	"github.com/weir/weir/internal/zonebook"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// Cluster makes the database a member of a cluster, as weir serve --cluster does, whose
// configuration this is. Closing the database closes its backend.
func Cluster(config cluster.Config) Option { return func(o *options) { o.cluster = &config } }

// membership is the database as its cluster sees it.
type membership struct {
	*DB
	*cluster.Member
	// clocks are those of the current term.
	clocks sync.WaitGroup

	numbering turn.Lock
	// nextRow is the next of the row numbers that this member has to itself, up to lastRow.
	nextRow, lastRow int64
}

func (db *DB) join() (err error) {
	m := &membership{DB: db}
	features := []string{pausedSinkFeature}
	for _, connector := range db.connectors {
		features = append(features, connectorFeature(connector.Name))
	}
	if m.Member, err = cluster.New(*db.cluster, memberHost{m}, db.store, db.memory, features); err != nil {
		return cmp.Or(err, db.cluster.Backend.Close())
	}
	db.member, db.engine = m, stream.NewMember(db.store, m.Member, cluster.Shares, db.nodes, db.memory)
	if db.zones, err = zonebook.Open(db.store, db.systemZones); err != nil {
		return err
	}
	db.zones.Share()
	statementMethod.Handle(m.Member, m.answerStatement)
	subscribeMethod.Handle(m.Member, m.answerSubscribe)
	systemMethod.Handle(m.Member, m.answerSystem)
	statsMethod.Handle(m.Member, m.answerStats)
	shipMethod.Handle(m.Member, m.answerShipment)
	return m.Start()
}

func connectorFeature(name string) string { return "the connector " + name }

// checkConnector refuses a connector that would not work after a change of leader.
func (m *membership) checkConnector(c Connector) error {
	if m == nil {
		return nil
	} else if c.Paths != nil {
		return fault.New(fault.Unsupported, "the %s connector cannot be used in a cluster", c.Name).
			WithHint("its files are on one member's disk, and any member may have to take its work over")
	}
	return m.Require(connectorFeature(c.Name))
}

// leads reports whether some relations are those of whoever makes the commits.
func (r *relations) leads() bool {
	if r.db.member == nil {
		return true
	}
	term, _ := r.db.member.Term()
	return term != 0 && term == r.term
}

// working is [relations.leads] once the sources and sinks have started too.
func (r *relations) working() bool {
	if r.db.member == nil {
		return true
	}
	for _, s := range r.sources {
		if s.Link != nil && r.db.links.reader(s.id()) == nil {
			return false
		}
	}
	for _, s := range r.sinks {
		if r.db.links.writer(s.ID) == nil {
			return false
		}
	}
	return r.leads()
}

// tenure returns a context for the work that only a leader does.
func (db *DB) tenure() (_ context.Context, leads bool) {
	if db.member == nil {
		return db.closing, true
	}
	_, ctx := db.member.Term()
	return ctx, ctx != nil
}

// sync has what follows see every commit that has been made.
func (m *membership) sync(ctx context.Context) error {
	if m == nil {
		return nil
	}
	return m.Sync(ctx)
}

// retry calls do again while it fails for a change in the cluster, unless it has said that it cannot be repeated.
func (m *membership) retry(ctx context.Context, do func() (repeatable bool, err error)) (err error) {
	if m == nil {
		_, err = do()
		return err
	}
	failure := m.Retry(ctx, func() error {
		var repeatable bool
		if repeatable, err = do(); !repeatable {
			return nil
		}
		return err
	})
	return cmp.Or(failure, err)
}

// numberRows reserves numbers for some rows of a table, and returns the first.
func (m *membership) numberRows(ctx context.Context, n int) (int64, error) {
	const bits = 24
	m.numbering.Lock()
	defer m.numbering.Unlock()
	if m.nextRow+int64(n) > m.lastRow {
		unique, err := m.Unique(ctx)
		if err != nil {
			return 0, err
		}
		m.nextRow, m.lastRow = int64(unique)<<bits, int64(unique+1)<<bits
	}
	m.nextRow += int64(n)
	return m.nextRow - int64(n), nil
}

// memberHost is a [cluster.Host].
type memberHost struct{ m *membership }

func (h memberHost) Now() time.Time { return h.m.now() }

func (h memberHost) Heard(now time.Time) {
	if clock := h.m.manual; clock != nil && now.UnixMicro() > clock.micros.Load() {
		clock.micros.Store(now.UnixMicro())
	}
}

func (h memberHost) Define(ctx context.Context, do func() error) error {
	if err := h.m.defining.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.m.defining.Release(1)
	return do()
}

func (h memberHost) Reload(term uint64) error {
	db, old := h.m.DB, cmp.Or(h.m.relations.Load(), new(relations))
	if err := db.zones.Refresh(); err != nil {
		return err
	}
	r, err := db.readRelations(old)
	if err != nil {
		return err
	}
	for _, v := range r.views {
		if v.State.Changed(); term != 0 {
			v.Lead()
		}
	}
	for _, s := range r.sources {
		r.connect(db.engine, s.id())
	}
	r.term = term
	db.relations.Store(r)
	// Only now, so that a read which finds a table's storage gone also finds its replacement.
	return db.removeDropped(old, r)
}

func (h memberHost) Follow(marks, changed []state.ViewID) (err error) {
	r := h.m.relations.Load()
	for _, v := range r.views {
		if slices.Contains(changed, v.State.ID) {
			v.State.Changed()
		}
		if slices.Contains(marks, v.State.ID) {
			err = cmp.Or(err, v.Refresh())
		}
	}
	for _, s := range r.sources {
		if slices.Contains(marks, s.id()) {
			err = cmp.Or(err, s.loadIntake(h.m.store))
		}
	}
	return err
}

func (h memberHost) Lead() error { return h.m.startWork(h.m.relations.Load()) }

func (h memberHost) Resign() {
	_ = h.Define(context.Background(), func() error { // only the context could fail it
		h.m.stopLinks(new(relations))
		h.m.clocks.Wait()
		return nil
	})
}

func (h memberHost) Settle() { h.m.engine.Settle() }

func (h memberHost) Mark() error {
	txn := h.m.engine.Begin()
	defer txn.Close()
	txn.Also(func(batch *state.Batch) { batch.Note("mark") })
	return txn.Commit(h.m.closing)
}

func (h memberHost) Expired(id state.ViewID) int64 {
	if v := h.m.relations.Load().storing(id); v != nil {
		return v.State.Expired()
	}
	return stream.NeverExpired
}

// storing returns the view whose groups are stored under a number, or nil.
func (r *relations) storing(id state.ViewID) *openView {
	for _, v := range r.views {
		if v.State.ID == id {
			return v
		}
	}
	return nil
}

var memberColumns = slices.Concat(texts("name", "role", "shares"), integers("share_count", "position", "partials_in", "bytes_in"),
	column.Schema{{Name: "is_self", Type: column.Boolean}})

func memberRows(_ context.Context, r *relations, _ []int) column.Stream {
	var rows []column.Stream
	if m := r.db.member; m != nil {
		for _, about := range m.Members() {
			role, shares := "follower", []string{}
			if about.Stuck {
				role = "stuck"
			} else if about.Leads {
				role = "leader"
			}
			for _, number := range about.Held {
				shares = append(shares, strconv.Itoa(number))
			}
			rows = append(rows, oneRow(text(about.Name), text(role), text(strings.Join(shares, ",")), column.ValueOf(len(shares)), column.ValueOf(int64(about.Position)),
				column.ValueOf(about.Partials), column.ValueOf(about.Bytes), column.ValueOf(about.Address == m.Backend.Address())))
		}
	}
	return column.Concat(rows)
}
