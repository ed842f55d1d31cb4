package stream

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/turn"
	"github.com/weir/weir/state"
)

// Change is what a write, or a commit of several, does to one view.
type Change struct {
	Seen Seen

	view    *View
	cutoffs Cutoffs
	// blocks and loads are by node.
	blocks [][][]byte
	loads  []Load
	runs   runSet
	// bulk holds blocks by range until the write ends. It is nil if there are none.
	bulk *[distribution.VNodes]bulkRange
	// tables holds each node's first blocks merged, as many as a read has asked for.
	tables []*recent
	merged []int
	// step, if set, is called in place of the watcher.
	step func(*state.Batch) (publish func())
}

func newChange(v *View) *Change {
	return &Change{
		Seen: Seen{Newest: math.MinInt64}, view: v, runs: runSet{view: v},
		blocks: make([][][]byte, len(v.shards)), loads: make([]Load, len(v.shards)),
		tables: make([]*recent, len(v.shards)), merged: make([]int, len(v.shards)),
	}
}

func (c *Change) add(other *Change) {
	c.Seen.add(other.Seen)
	c.runs.adopt(&other.runs)
	for node := range c.blocks {
		c.blocks[node] = append(c.blocks[node], other.blocks[node]...)
		c.loads[node].add(other.loads[node])
	}
}

func (c *Change) table(node int) (*recent, error) {
	blocks := c.blocks[node][c.merged[node]:]
	if len(blocks) == 0 {
		return c.tables[node], nil
	}
	if c.merged[node] += len(blocks); c.tables[node] == nil {
		c.tables[node] = c.view.spare.Get().(*recent)
	}
	return c.tables[node], c.tables[node].receive(blocks)
}

// commitQueue lets writers share a commit: the first to wait for the next one
// leads it, for all who have joined by the time it can start.
type commitQueue struct {
	lead  turn.Lock
	times latencies

	mu   sync.Mutex
	next *commitGroup
	// writers is how many were in the last commit or waiting as it ended, and took how long it lasted.
	writers int
	took    time.Duration
	ended   time.Time
}

// maxGathering bounds [commitQueue.gather].
const maxGathering = 20 * time.Millisecond

// gather gives the last commit's writers as long as it took to come back. Otherwise
// they fall into two halves that take turns, and each waits out the other's commit.
func (q *commitQueue) gather(group *commitGroup) {
	q.mu.Lock()
	wait := min(q.took, maxGathering) - time.Since(q.ended)
	if wait <= 0 || group.writers >= q.writers {
		q.mu.Unlock()
		return
	}
	full := make(chan struct{})
	group.full = full
	q.mu.Unlock()
	select {
	case <-full:
	case <-time.After(wait):
	}
}

type commitGroup struct {
	term    uint64    // the earliest
	changes []*Change // at most one write for each view
	also    []func(*state.Batch)
	writers int
	// full, if set, is closed once it has as many writers as the queue expects.
	full chan struct{}
	done chan struct{}
	err  error
}

func (e *Engine) commit(term uint64, changes []*Change, also []func(*state.Batch)) error {
	q := &e.commits
	// A step commits alone: merged with a write to its view, one of the two would be lost.
	if slices.ContainsFunc(changes, func(c *Change) bool { return c.step != nil }) {
		q.lead.Lock()
		defer q.lead.Unlock()
		return e.apply(term, changes, also)
	}
	q.mu.Lock()
	group, leads := q.next, q.next == nil
	if leads {
		group = &commitGroup{done: make(chan struct{})}
		q.next = group
	}
	for _, c := range changes {
		if i := slices.IndexFunc(group.changes, func(other *Change) bool { return other.view == c.view }); i >= 0 {
			group.changes[i].add(c)
		} else {
			group.changes = append(group.changes, c)
		}
	}
	group.term = min(cmp.Or(group.term, term), cmp.Or(term, group.term))
	group.also = append(group.also, also...)
	if group.writers++; group.full != nil && group.writers == q.writers {
		close(group.full)
	}
	q.mu.Unlock()
	if !leads {
		<-group.done
		return group.err
	}

	// Only a cluster's commit costs enough to be worth waiting for company.
	if q.lead.Lock(); e.peers != nil {
		q.gather(group)
	}
	q.mu.Lock()
	q.next = nil
	q.mu.Unlock()
	start := time.Now()
	if panicked := fault.Catch(func() error { group.err = e.apply(group.term, group.changes, group.also); return nil }); panicked != nil {
		group.err = e.fail(panicked) // it may be half visible
	}
	q.mu.Lock()
	if q.writers, q.took, q.ended = group.writers, time.Since(start), time.Now(); q.next != nil {
		q.writers += q.next.writers
	}
	q.mu.Unlock()
	q.lead.Unlock()
	close(group.done)
	return group.err
}

// apply makes changes durable in one synced batch, and then visible.
func (e *Engine) apply(term uint64, changes []*Change, also []func(*state.Batch)) error {
	if err := e.mayCommit(term); err != nil {
		return err
	}
	defer e.commits.times.add(time.Now())
	size := 0
	for _, c := range changes {
		bytes, _ := c.Size()
		size += bytes + 64*len(c.blocks)
	}
	if err := e.store.Room(size); err != nil {
		return err
	}
	batch := e.store.NewBatch(size)
	publishers := make([]func(), len(changes))
	for i, c := range changes {
		publishers[i] = c.prepare(batch)
	}
	for _, store := range also {
		store(batch)
	}
	if e.peers != nil {
		return e.commitRemote(Commit{Batch: batch, Changes: changes}, publishers)
	}
	commit := batch.Commit
	if e.unsynced {
		commit = batch.Write
	}
	if err := commit(); err != nil {
		return e.fail(err)
	}
	e.publishing.Lock()
	defer e.publishing.Unlock()
	for i, c := range changes {
		c.view.publish(c, publishers[i])
	}
	return nil
}

func (c *Change) prepare(batch *state.Batch) (publish func()) {
	if c.step != nil {
		return c.step(batch)
	}
	v := c.view
	if !v.Remote() {
		c.log(batch)
	}
	if v.Watcher != nil {
		publish = v.Watcher.Prepare(batch, c)
	}
	for _, table := range c.tables {
		if table != nil {
			v.recycle(table)
		}
	}
	return publish
}

func (c *Change) log(batch *state.Batch) {
	v := c.view
	for _, blocks := range c.blocks {
		for _, block := range blocks {
			v.sequence++
			batch.Log(v.ID, v.sequence, block)
		}
	}
	for i := range c.runs.runs {
		c.runs.runs[i].Epoch = v.epoch
		batch.Name(v.ID, c.runs.runs[i])
	}
}

// Free commits some deletions, even on a disk that is too full for other commits.
func (e *Engine) Free(deletions func(*state.Batch)) error {
	batch := e.store.NewBatch(0)
	if deletions(batch); e.peers == nil {
		return batch.Commit()
	}
	e.commits.lead.Lock()
	defer e.commits.lead.Unlock()
	return e.commitRemote(Commit{Batch: batch}, nil)
}

// Step commits something for the view other than a write, as [Watcher.Prepare]
// does. If it adds nothing to the batch, the disk is not touched.
func (v *View) Step(prepare func(batch *state.Batch) (publish func())) error {
	return v.alone(func() error { return v.step(prepare, Commit{}) })
}

// Publish is a [View.Step] that also makes all groups so far [Published]. Before
// prepare is called they are in runs, and [Unpublished] has the new ones. It must
// store the epoch that it is given.
func (v *View) Publish(prepare func(batch *state.Batch, epoch int64) (publish func())) error {
	return v.alone(func() error {
		v.paging.Lock()
		defer v.paging.Unlock()
		if v.backlog.Load() > 0 {
			if err := v.page(); err != nil {
				return v.engine.fail(err)
			}
		}
		return v.step(func(batch *state.Batch) func() {
			publish := prepare(batch, v.epoch+1)
			return func() {
				publish()
				v.epoch++
			}
		}, Commit{Published: v, Epoch: v.epoch + 1})
	})
}

// HasUnpublished reports whether the view has changed since it was published.
func (v *View) HasUnpublished() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.Remote() && !v.published || v.backlog.Load() > 0 || slices.ContainsFunc(v.shards, func(s *shard) bool { return s.frozen != nil }) ||
		slices.ContainsFunc(v.runs, func(run state.Run) bool { return run.Epoch == v.epoch })
}

// alone runs do while there is no other commit.
func (v *View) alone(do func() error) error {
	v.engine.commits.lead.Lock()
	defer v.engine.commits.lead.Unlock()
	if !v.beginMaintenance() {
		return v.errDropped()
	}
	defer v.maintenance.Done()
	if err := cmp.Or(v.engine.mayCommit(0), v.engine.store.Room(0)); err != nil {
		return err
	}
	return do()
}

func (v *View) step(prepare func(*state.Batch) func(), remote Commit) error {
	batch := v.engine.store.NewBatch(0)
	publish := prepare(batch)
	if v.Remote() {
		remote.Batch, remote.Changes = batch, []*Change{newChange(v)}
		remote.Changes[0].step = prepare
		return v.engine.commitRemote(remote, []func(){publish})
	}
	if err := batch.Commit(); err != nil {
		return v.engine.fail(err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	publish()
	v.commits++
	return nil
}
