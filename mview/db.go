// Package mview is weir as a library: materialized views over streams of rows,
// kept up to date, durable, and quick to read.
//
// A source takes rows and keeps none; a table keeps them, and lets them change. A view
// aggregates one of those, or another view, usually by window.
// [Open] a database, define both with [DB.Exec] or with [DB.CreateSource]
// and [DB.CreateView], write with [Append] or [DB.AppendArrow], and read with
// [Get], [Scan], [DB.ScanArrow] or [DB.Query], or follow a view with [Subscribe].
// A [ContinuousQuery] is a view that shows its rows on a calendar schedule. With
// [Connectors], a source can read from a broker or a file, and [DB.CreateSink] passes a
// view's changes on. A [Session] adds settings, prepared statements and transactions.
//
// A write is atomic across all of its source's views. When it returns, it is on
// the disk and readable. A read sees one commit, and does not hold up writes.
// A [DB] is safe for concurrent use, and concurrent writes share commits.
package mview

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/internal/zonebook"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

// Error is a fault that the caller can act on. It has a Message, a Code that is
// PostgreSQL's SQLSTATE, and, where known, a Hint and a Position: the 1-based
// byte offset in the SQL text. Find it with [errors.As].
type Error = fault.Error

// ErrClosed is the error of a call on a closed database.
var ErrClosed = errors.New("the database is closed")

// DB is an open database.
type DB struct {
	options
	store       *state.Store
	engine      *stream.Engine
	queryMemory *budget.Pool
	zones       *zonebook.Book

	// defining is held by whoever changes the relations.
	defining  *semaphore.Weighted
	relations atomic.Pointer[relations]
	links     links
	// member is nil unless the database is one of a cluster.
	member *membership

	mu     sync.Mutex
	closed bool
	calls  sync.WaitGroup
	// closing ends subscriptions and the real clock's work.
	closing context.Context
	stop    context.CancelCauseFunc

	settings catalog.Settings // the process's
	notices  []string
}

// Option changes how a database runs. Each opening may have others.
type Option func(*options)

type options struct {
	files      files.Dir
	connectors []Connector
	cluster    *cluster.Config
	// Tests replace openStore and systemZones.
	systemZones window.Zones
	openStore   func(dir string, memory int64) (*state.Store, error)
	nodes       int
	memory      int64
	queryBytes  int64
	progress    func(file string, done, total int64)
	manual      *manualClock
	wall        *wallClock
	rules       []plan.Rule
	set         []sql.Option
}

// Nodes sets how many nodes share the work, from 1 to 256. The default is the
// number of cores.
func Nodes(n int) Option { return func(o *options) { o.nodes = n } }

// Memory sets about how many bytes to use for state; the rest goes to the disk.
// The default is 1 GiB.
func Memory(bytes int64) Option { return func(o *options) { o.memory = bytes } }

// QueryMemory sets how many bytes running queries, subscribers' snapshots and open
// transactions may hold between them. One that needs more fails with code 53200. The
// default is as much again as [Memory], and at least 256 MiB.
func QueryMemory(bytes int64) Option { return func(o *options) { o.queryBytes = bytes } }

// OnProgress sets a function that is called from time to time by COPY, with a file
// and the bytes read, and by a backfill, with a view and about how many rows. One
// statement's calls do not overlap, and its last has done equal to total.
func OnProgress(report func(name string, done, total int64)) Option {
	return func(o *options) { o.progress = report }
}

// Placement replaces the optimizer's rules that place an aggregate's work, for
// comparing them. The default is [distribution.DropTimeKeys] and [plan.TwoPhase]. A
// view keeps those that it was created with.
func Placement(distribute plan.Rule, more ...plan.Rule) Option {
	return func(o *options) { o.rules = plan.Rules(append([]plan.Rule{distribute}, more...)...) }
}

// Setting gives a setting for the whole process, unless the database or a view
// has its own. The only one is max_measure_segment_pruner_before_days.
func Setting(name, value string) Option {
	return func(o *options) { o.set = append(o.set, sql.Option{Name: strings.ToLower(name), Value: value}) }
}

// Open opens the database in a directory, creating it if need be. With an empty
// dir it is in memory, and nothing is kept. What came due while it was closed is
// done before Open returns.
func Open(dir string, opts ...Option) (*DB, error) {
	db := &DB{options: options{nodes: min(runtime.GOMAXPROCS(0), distribution.VNodes), memory: 1 << 30, progress: func(string, int64, int64) {}}}
	db.openStore, db.wall = state.Open, &wallClock{read: time.Now}
	db.rules = plan.Rules(distribution.DropTimeKeys, plan.TwoPhase)
	for _, set := range opts {
		set(&db.options)
	}
	switch {
	case db.nodes < 1 || db.nodes > distribution.VNodes:
		return nil, fault.New(fault.BadParameter, "the number of nodes must be from 1 to %d, not %d", distribution.VNodes, db.nodes)
	case db.memory < 1<<10:
		return nil, fault.New(fault.BadParameter, "a memory budget of %d bytes is too small", db.memory).
			WithHint("give it with a unit, such as 512MiB")
	}
	db.steadySince() // its first reading
	var err error
	if db.notices, err = applySettings(&db.settings, db.set, nil); err != nil {
		return nil, err
	}
	db.queryMemory = budget.New(cmp.Or(db.queryBytes, max(db.memory, 256<<20)))
	db.links.readers, db.links.writers = map[state.ViewID]runningReader{}, map[state.ViewID]runningWriter{}
	db.defining = semaphore.NewWeighted(1)
	db.closing, db.stop = context.WithCancelCause(context.Background())
	if db.store, err = db.openStore(dir, db.memory/4); err != nil {
		return nil, err
	}
	start := db.load
	if db.cluster != nil {
		start = db.join
	}
	if err := fault.Catch(start); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Notices returns what opening had to say about its options, and about time zones whose rules have changed.
func (db *DB) Notices() []string { return db.notices }

// Close ends subscriptions, waits for the calls and the loops over results that are
// under way, and closes the database. Every write that has returned is durable without it.
func (db *DB) Close() error {
	db.mu.Lock()
	closed := db.closed
	db.closed = true
	db.mu.Unlock()
	if closed {
		return nil
	}
	db.stop(ErrClosed)
	if db.member != nil {
		db.member.Stop()
	}
	db.store.Closing()
	db.calls.Wait()
	var err error
	if db.member != nil {
		err = db.member.Member.Close()
	}
	if db.stopLinks(new(relations)); db.engine != nil {
		err = errors.Join(err, db.engine.Close())
	}
	return errors.Join(err, db.store.Close())
}

// use runs do unless the database is closed, and keeps it open meanwhile.
func (db *DB) use(do func() error) error {
	db.mu.Lock()
	if db.closed {
		db.mu.Unlock()
		return ErrClosed
	}
	db.calls.Add(1)
	db.mu.Unlock()
	defer db.calls.Done()
	return do()
}
