// Package stream runs views: operators, the exchange, nodes and commits.
//
//	rows -> filter, project, window -> partial aggregate -> exchange -> one commit -> final aggregate
//	        (any node, in parallel)                         (by vnode)                (the owning node)
//
// A write reads nothing that is stored. It ends as blocks of partial results,
// which one synced commit logs, and which the owning nodes then merge into their
// recent groups in memory. From time to time those are sorted into runs of pages,
// and the log is trimmed. A read merges runs and recent groups as of one commit.
package stream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
)

// Engine runs the views of one store. It is safe for concurrent use.
type Engine struct {
	store  *state.Store
	nodes  int
	budget allotment
	views  atomic.Pointer[[]*View]
	// workers is the same as nodes, and peers is nil, except in a cluster.
	workers  int
	peers    Peers
	unsynced bool
	// readOnly says that the engine runs no background work, so that nothing may wait for a flush.
	readOnly bool

	commits commitQueue
	// publishing is held alone while a commit becomes visible, view by view.
	publishing sync.RWMutex
	// pending estimates the memory that uncommitted writes would need to spill.
	pending atomic.Int64
	spill   sync.Mutex

	wakePager, wakeCompactor chan struct{}
	closing                  context.Context
	stop                     context.CancelFunc
	background               sync.WaitGroup

	mu      sync.Mutex
	roomier sync.Cond // signalled when paging has made room, or cannot
	failure atomic.Pointer[error]
}

// allotment is how an engine shares out its memory.
type allotment struct {
	// recent is for the recent groups of all views. As much again may be on its
	// way into pages.
	recent int64
	// pending is for what uncommitted writes have sent through the exchange.
	pending int64
	// partial is for the partial tables of one write.
	partial int64
}

// NewEngine starts an engine with some nodes and about the given bytes to use.
func NewEngine(store *state.Store, nodes int, memory int64) *Engine {
	return newEngine(store, nodes, memory).start()
}

func newEngine(store *state.Store, nodes int, memory int64) *Engine {
	e := &Engine{
		store:         store,
		nodes:         nodes,
		workers:       nodes,
		budget:        allotment{recent: memory / 6, pending: memory / 6, partial: memory / 8},
		wakePager:     make(chan struct{}, 1),
		wakeCompactor: make(chan struct{}, 1),
	}
	e.roomier.L = &e.mu
	e.views.Store(new([]*View))
	e.closing, e.stop = context.WithCancel(context.Background())
	return e
}

func (e *Engine) start() *Engine {
	e.background.Go(func() { e.maintain(e.wakePager, e.pageOne) })
	e.background.Go(func() { e.maintain(e.wakeCompactor, e.compactOne) })
	e.background.Go(e.watchQuiet)
	return e
}

// AtOneCommit calls open, whose reads all see the same commit.
func (e *Engine) AtOneCommit(open func() error) error {
	e.publishing.RLock()
	defer e.publishing.RUnlock()
	return open()
}

// Close stops the engine, once no write or read is under way.
func (e *Engine) Close() error {
	e.stop()
	e.background.Wait()
	for _, v := range *e.views.Load() {
		v.mu.Lock()
		v.closePages()
		v.mu.Unlock()
	}
	return e.err()
}

// errNoRoom puts a step of background work off until the disk has room.
var errNoRoom = errors.New("no room")

// maintain does steps of background work, each time it is woken, until one finds
// nothing to do.
func (e *Engine) maintain(woken <-chan struct{}, step func() (bool, error)) {
	for e.err() == nil {
		var retry <-chan time.Time
		var worked bool
		if err := fault.Catch(func() (err error) { worked, err = step(); return err }); errors.Is(err, errNoRoom) {
			e.signalRoom() // so that waiting writers hear of it
			retry = time.After(100 * time.Millisecond)
		} else if err != nil {
			_ = e.fail(err)
		} else if worked && e.closing.Err() == nil {
			continue
		}
		select {
		case <-retry:
		case <-woken:
		case <-e.closing.Done():
			return
		}
	}
}

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// fail stops further writes. What was committed is safe, and reads go on.
func (e *Engine) fail(err error) error {
	err = fault.Within(err, "storage failed, so the database takes no writes until it is reopened")
	e.failure.CompareAndSwap(nil, &err)
	e.signalRoom()
	return e.err()
}

func (e *Engine) err() error {
	if failure := e.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (e *Engine) signalRoom() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.roomier.Broadcast()
}

// admit is the back-pressure on writers: it waits while a view is due for paging
// and the pager has yet to take it.
func (e *Engine) admit(ctx context.Context) error {
	if !e.readOnly && e.due() != nil {
		defer context.AfterFunc(ctx, e.signalRoom)()
		e.mu.Lock()
		defer e.mu.Unlock()
		for e.err() == nil && e.due() != nil {
			if err := cmp.Or(ctx.Err(), e.roomToPage()); err != nil {
				return err
			}
			wake(e.wakePager)
			e.roomier.Wait()
		}
	}
	return e.err()
}

// Open starts a view, with whatever state the store has for it.
func (e *Engine) Open(definition Definition) (*View, error) {
	shape, err := e.shape(definition.op())
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	v, err := newView(e, definition, shape, e.home(definition.ID, shape))
	if err == nil {
		views := append(slices.Clone(*e.views.Load()), v)
		e.views.Store(&views)
	}
	e.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := v.recover(); err != nil {
		e.Remove(v)
		return nil, fault.Within(err, "view %q", v.Name())
	}
	wake(e.wakeCompactor)
	return v, nil
}

func (e *Engine) shape(op plan.AggregateOp) (*Shape, error) {
	shape, err := NewShape(op)
	if err == nil {
		shape.together = e.peers != nil
	}
	return shape, err
}

// home puts a Single view on the node that has the fewest.
func (e *Engine) home(id state.ViewID, shape *Shape) int {
	if !shape.Single() {
		return 0
	} else if e.peers != nil {
		return int(id) % e.nodes // the same in every process
	}
	singles := make([]int, e.nodes)
	for _, v := range *e.views.Load() {
		if v.Shape.Single() {
			singles[v.placement.Home]++
		}
	}
	return slices.Index(singles, slices.Min(singles))
}

// Remove stops a view that no write is using, and waits until nothing more will
// be stored for it. Reads that have begun finish.
func (e *Engine) Remove(v *View) {
	e.mu.Lock()
	views := slices.DeleteFunc(slices.Clone(*e.views.Load()), func(other *View) bool { return other == v })
	e.views.Store(&views)
	e.roomier.Broadcast()
	e.mu.Unlock()

	v.mu.Lock()
	v.remove()
	v.closePages()
	v.mu.Unlock()
	v.maintenance.Wait()
}
