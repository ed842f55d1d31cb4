package stream

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/extent"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
)

// Definition is what the engine needs to know of a view.
type Definition struct {
	ID state.ViewID
	// Aggregate is the plan from the source's scan up to the aggregate.
	Aggregate *plan.Resolved
	// Time is the position of the group key that cuts the view into segments,
	// or -1 if it is all one segment.
	Time int
	// Segment is a segment's length, in that key's unit.
	Segment int64
	// Epoch is how many times [View.Publish] has been committed.
	Epoch int64
	// Watcher follows the view's time and its commits. A holder's view has none.
	Watcher Watcher
	// Proof, if not nil, has writes measure their [Seen.Extent].
	Proof *extent.Proof
	// Tables finds the table of a look-up join.
	Tables func(*plan.Relation) Table
}

func (d Definition) op() plan.AggregateOp { return d.Aggregate.Operator.(plan.AggregateOp) }

// View is one aggregate's state, on all nodes.
type View struct {
	Definition
	Shape *Shape

	engine    *Engine
	layout    *agg.Layout
	placement distribution.Placement
	// rest is the group keys that are not in the distribution key, time first.
	rest   []int
	shards []*shard

	lastRun atomic.Uint64
	// sequence numbers the logged blocks. Only the leader of a commit uses it.
	sequence uint64
	// What would be paged: its memory, its groups, and the work of recovering it.
	memory, groups, backlog atomic.Int64
	cold                    atomic.Bool
	// churned is set if those have mostly cancelled out. The rest are then likely to cancel
	// groups in runs, so paging sets untidy, which has the runs merged as if writes had paused.
	churned, untidy atomic.Bool

	removed     context.Context
	remove      context.CancelFunc
	maintenance sync.WaitGroup
	paging      sync.Mutex
	// expired is the time before which no group will be read again.
	expired    atomic.Int64
	spare      sync.Pool // of *recent
	arrangers  sync.Pool // of *arranger
	runReaders sync.Pool // of *runReader

	// mu makes a commit visible on all nodes at once. It is only held briefly,
	// and is taken after any shard's.
	mu sync.Mutex
	// logged is the sequence number of the last block that was published.
	logged  uint64
	epoch   int64
	commits uint64
	// published says that the groups that [Peers] keep have not changed since they were.
	published bool
	// runs is in order of segment. It is replaced, never changed.
	runs []state.Run
	// idlePages are kept open for seekers until the runs change.
	idlePages   []openPages
	runsVersion uint64
	// quiet counts the seconds since the last commit.
	quiet int
}

// NeverExpired is a view's [View.Expired] until it is given another.
const NeverExpired = math.MinInt64

// shard is one node's share of a view.
type shard struct {
	// The view's mu guards these.
	load     Load
	inbox    [][]byte // committed, and not yet merged
	draining bool
	frozen   *recent // being written to pages

	mu     sync.Mutex
	recent *recent

	merging atomic.Int64 // nanoseconds
}

func newView(e *Engine, definition Definition, shape *Shape, home int) (*View, error) {
	layout := shape.Layout
	v := &View{Definition: definition, Shape: shape, engine: e, layout: layout, placement: distribution.Placement{Nodes: e.nodes, Home: home}}
	if v.Time >= 0 {
		v.rest = []int{v.Time}
	}
	for i := range layout.Keys() {
		if i != v.Time && !slices.Contains(v.Key(), i) {
			v.rest = append(v.rest, i)
		}
	}
	shape.sortedBy = v.findSortedKeys()
	v.epoch = v.Epoch
	v.expired.Store(NeverExpired)
	v.removed, v.remove = context.WithCancel(context.Background())
	v.spare.New = func() any { return newRecent(v) }
	v.runReaders.New = func() any { return newRunReader(v) }
	v.arrangers.New = func() any { return newArranger(v) }
	for range e.nodes {
		v.shards = append(v.shards, &shard{recent: newRecent(v)})
	}
	runs, err := e.store.Runs(v.ID)
	if len(runs) > 0 {
		v.lastRun.Store(runs[len(runs)-1].ID)
	}
	v.addRuns(runs)
	return v, err
}

// recover sends the logged changes through the exchange again, since the number
// of nodes may have changed.
func (v *View) recover() error {
	x := newExchange(v.Shape, v.placement, 0)
	partials := column.NewBatch(v.layout.Types())
	var unpacker pack.Unpacker
	return v.engine.store.Changes(v.ID, func(sequence uint64, block []byte) error {
		c := newChange(v)
		// With no room to page them, they stay in memory, as they were before.
		if err := v.engine.admit(v.removed); err != nil && !fault.Is(err, fault.DiskFull) {
			return err
		}
		if err := unpacker.Read(partials, block); err != nil {
			return err
		}
		err := x.route(partials, func(block Block) error {
			c.blocks[block.Node] = append(c.blocks[block.Node], block.Data)
			return nil
		})
		v.sequence = sequence
		v.publish(c, nil)
		return err
	})
}

// Key returns the positions of the distribution key among the group keys.
func (v *View) Key() []int { return v.Shape.key }

// Name returns what the view is now called.
func (v *View) Name() string {
	if v.Watcher == nil {
		return fmt.Sprint("share ", v.ID)
	}
	return v.Watcher.Name()
}

// Nodes returns the number of nodes.
func (v *View) Nodes() int { return len(v.shards) }

// Removed is done once the view has been removed.
func (v *View) Removed() context.Context { return v.removed }

// cost estimates a block's memory once it is in a table.
func (v *View) cost(block []byte) int64 {
	return int64(pack.Rows(block)*v.layout.GroupBytes() + len(block))
}

// publish makes a committed change visible. The nodes merge it in the
// background; a reader that gets there first does it for them.
func (v *View) publish(c *Change, also func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if also != nil {
		also()
	}
	v.logged = v.sequence
	v.commits++
	v.quiet = 0
	v.addRuns(c.runs.list())
	for node, s := range v.shards {
		s.load.add(c.loads[node])
		for _, block := range c.blocks[node] {
			v.memory.Add(v.cost(block))
			v.backlog.Add(int64(pack.Rows(block) + len(block)/8 + blockOverhead))
			s.inbox = append(s.inbox, block)
		}
		if len(s.inbox) > 0 && !s.draining {
			s.draining = true
			v.engine.background.Go(func() { v.drain(s) })
		}
	}
}

// addRuns needs v.mu.
func (v *View) addRuns(runs []state.Run) {
	if len(runs) > 0 {
		all, old := make([]state.Run, 0, len(v.runs)+len(runs)), v.runs
		for _, run := range slices.SortedFunc(slices.Values(runs), func(a, b state.Run) int { return cmp.Compare(a.Segment, b.Segment) }) {
			n := firstInSegment(old, run.Segment)
			all, old = append(append(all, old[:n]...), run), old[n:]
		}
		all = append(all, old...)
		v.runs = all
		v.closePages()
		wake(v.engine.wakeCompactor)
	}
}

func (v *View) drain(s *shard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.mu.Lock()
	blocks := s.inbox
	s.inbox, s.draining = nil, false
	v.mu.Unlock()
	if err := v.receive(s, blocks); err != nil {
		_ = v.engine.fail(err)
	}
}

// receive merges blocks into a shard whose lock is held.
func (v *View) receive(s *shard, blocks [][]byte) error {
	if len(blocks) == 0 {
		return nil
	}
	r := s.recent
	memory, groups, newest := int64(r.bytes()), r.Len(), r.segmentBefore(nullSegment)
	for _, block := range blocks {
		memory += v.cost(block)
	}
	start := time.Now()
	err := fault.Catch(func() error { return r.receive(blocks) })
	s.merging.Add(int64(time.Since(start)))
	v.memory.Add(int64(r.bytes()) - memory)
	v.groups.Add(int64(r.Len() - groups))
	if groups*len(v.shards) >= coldGroups && r.segmentBefore(nullSegment) > newest {
		v.cold.Store(true)
	} else if r.mostlyIdle() {
		v.churned.Store(true)
		v.cold.Store(true)
	}
	if v.engine.due() != nil {
		wake(v.engine.wakePager)
	} else {
		v.engine.signalRoom()
	}
	return err
}

// hold brings some shards to one and the same commit. It calls at with v.mu held
// at that commit, and then, in parallel, each with one shard's lock held. Writers
// are not held up: their blocks wait in the inboxes.
func (v *View) hold(nodes []int, at func(), each func(i int, s *shard)) error {
	for _, node := range nodes {
		v.shards[node].mu.Lock()
	}
	inboxes := make([][][]byte, len(nodes))
	v.mu.Lock()
	for i, node := range nodes {
		s := v.shards[node]
		inboxes[i], s.inbox = s.inbox, nil
	}
	at()
	v.mu.Unlock()
	return Parallel(len(nodes), func(i int) error {
		s := v.shards[nodes[i]]
		defer s.mu.Unlock()
		err := v.receive(s, inboxes[i])
		each(i, s)
		return err
	})
}

// Parallel runs do(0) to do(n-1) on as many cores as there are, and returns the
// error of the first. A panic is an error.
func Parallel(n int, do func(i int) error) error {
	if n == 1 {
		return fault.Catch(func() error { return do(0) })
	}
	errs := make([]error, n)
	var wait sync.WaitGroup
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1) - 1); i < n; i = int(taken.Add(1) - 1) {
			errs[i] = fault.Catch(func() error { return do(i) })
		}
	}
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		wait.Go(work)
	}
	work()
	wait.Wait()
	return cmp.Or(errs...)
}

func (v *View) allNodes() []int {
	nodes := make([]int, len(v.shards))
	for i := range nodes {
		nodes[i] = i
	}
	return nodes
}
