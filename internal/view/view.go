// Package view is a materialized view as its readers see it. The engine keeps
// partial results; this package decides which of them show, and when: watermarks,
// emission, retention, the runs of continuous queries, and subscriptions.
//
// None of those copies a view's rows. What shows is a function of the partial
// results and of a small [progress], which commits with them.
package view

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/extent"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/internal/stored"
	"github.com/weir/weir/internal/turn"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

// Host is the database that a view is part of.
type Host interface {
	Now() time.Time
	// QueryMemory is what reads may hold between them.
	QueryMemory() *budget.Pool
	// Silence returns the latest stretch in which nothing is known to have been waiting to
	// reach a view. For one that no connector feeds, that is all time up to now.
	Silence(v *View, now time.Time) (since, until time.Time)
	// Table finds the table of a look-up join.
	Table(*plan.Relation) stream.Table
	// Step commits a step of a view, together with what that does to the views on it.
	Step(ctx context.Context, v *View, changes Changes, prepare func(*state.Batch) (publish func())) error
}

// View is an open view. It is safe for concurrent use.
type View struct {
	// State is the view's partial results.
	State *stream.View

	definition atomic.Pointer[catalog.View]
	store      *state.Store
	host       Host
	// edges is nil unless the view is keyed by window.
	edges *edges
	// schedule is that of EMIT EVERY, or of a continuous query.
	schedule *window.Schedule
	// fillReach is how far apart two buckets can be if one is filled from the other.
	fillReach int64
	reader

	// progress is replaced only as a commit or a step becomes visible.
	progress atomic.Pointer[progress]
	// writing is shared by writes, so that the clock can tell silence from a long
	// write. Writes that may reject late rows hold it alone, so that no other can
	// close a window that they have taken rows for.
	writing turn.Lock
	// heard is when rows last came, and the watermark then. Only commits use it.
	heard struct {
		at        time.Time
		watermark int64
	}

	ticking sync.Mutex
	wake    chan struct{}
	failure atomic.Pointer[string] // of a continuous query's next run

	lateRows     atomic.Int64
	rowsNumbered atomic.Int64
	seekers      sync.Map // from columns, as text, to *Seekers

	subscribers
	vetting
}

const never = math.MinInt64

// progress is how far a view has got. Its JSON is the view's stored mark. Times
// are in the unit of the view's windows.
type progress struct {
	Newest    int64 `json:"Newest"`
	Watermark int64 `json:"Watermark"`
	// Open is the first window that the watermark has not closed, and Late the end
	// of the last that it has.
	Open window.Span `json:"Open"`
	Late int64       `json:"Late"`
	// Live is the first window that has not expired.
	Live window.Span `json:"Live"`

	// Next is the number of the schedule's next occurrence.
	Next int64 `json:"Next"`
	// Epoch counts the times that an EMIT EVERY view has been published.
	Epoch int64 `json:"Epoch,omitzero"`
	// Made lists a continuous query's runs, as the first and last of each stretch. The first
	// Archived.Next of them are stored in a journal, and the mark has only the rest.
	Made     [][2]int64   `json:"Made,omitempty"`
	Archived journal.Span `json:"Archived,omitzero"`

	// RowsNumbered is a table's.
	RowsNumbered int64 `json:"RowsNumbered,omitzero"`

	// Extent is kept if the view has a proof.
	Extent extent.Extent `json:"Extent,omitzero"`

	Runs     journal.Span     `json:"Runs,omitzero"`
	Rejected journal.Rejected `json:"Rejected,omitzero"`
	History  history          `json:"History,omitzero"`
}

// Open starts a view with whatever the store has for it.
func Open(engine *stream.Engine, store *state.Store, definition *catalog.View, host Host) (*View, error) {
	v, err := load(store, definition, host)
	if err != nil {
		return nil, fault.Within(err, "view %q", definition.Name)
	}
	p := v.progress.Load()
	// Downtime is not silence.
	v.heard.at, v.heard.watermark = host.Now(), p.Watermark

	if v.proof = extent.NewProof(definition.Plan); v.proof != nil {
		p.Extent = v.proof.Restore(p.Extent)
		v.gate, v.claimed = semaphore.NewWeighted(alone), p.Extent
	}

	engineDefinition := definition.Definition()
	engineDefinition.Proof = v.proof
	engineDefinition.Epoch, engineDefinition.Watcher, engineDefinition.Tables = p.Epoch, watcher{v}, host.Table
	if v.State, err = engine.Open(engineDefinition); err != nil {
		return nil, err
	}
	v.expire(p)
	return v, nil
}

// Check reads all that the store has for a view, and changes nothing.
func Check(ctx context.Context, store *state.Store, definition *catalog.View) error {
	v, err := load(store, definition, nil)
	if err != nil {
		return err
	}
	p := v.progress.Load()
	return errors.Join(
		journal.Journal{Store: store, Owner: definition.ID, Kind: state.History}.Check(p.History.Span, v.changeTypes()...),
		journal.Journal{Store: store, Owner: definition.ID, Kind: state.Runs}.Check(p.Runs, RunColumns.Types()...),
		p.Rejected.Check(store, definition.ID),
		stream.Check(ctx, store, definition.Definition()),
	)
}

func load(store *state.Store, definition *catalog.View, host Host) (v *View, err error) {
	v = &View{store: store, host: host, wake: make(chan struct{}, 1), reader: newReader(definition)}
	v.definition.Store(definition)
	v.changed = make(chan struct{})
	if v.edges, err = newEdges(definition); err != nil {
		return nil, err
	}
	if v.schedule, err = definition.Schedule(); err != nil {
		return nil, err
	}
	if definition.Fill() != nil {
		v.fillReach = v.edges.runReach(definition.Aggregate().Window().Operator.(plan.WindowOp).Resample)
	}
	p, err := v.loadProgress()
	if err != nil {
		return nil, err
	}
	v.progress.Store(p)
	v.delivered.Store(p.History.Delivered)
	v.rowsNumbered.Store(p.RowsNumbered)
	return v, nil
}

func (v *View) loadProgress() (*progress, error) {
	none := window.Span{Start: never, End: never}
	p := &progress{Newest: never, Watermark: never, Open: none, Late: never, Live: none}
	mark, err := v.store.Mark(v.Definition().ID)
	switch {
	case mark != nil:
		if err = stored.Decode(mark, p); err != nil {
			return nil, fault.New(fault.Corrupt, "its stored progress cannot be read: %v", err)
		}
		err = v.loadArchivedStretches(p)
	case err == nil && v.schedule != nil:
		p.Next, err = v.schedule.First(v.Definition().Created)
	}
	return p, err
}

// Definition returns the view's definition, which must not be changed.
func (v *View) Definition() *catalog.View { return v.definition.Load() }

// Redefine takes a definition with other settings, once it has been stored.
func (v *View) Redefine(definition *catalog.View) {
	v.definition.Store(definition)
	select {
	case v.wake <- struct{}{}:
	default:
	}
}

func (v *View) journal(kind state.Journal) journal.Journal {
	return journal.Journal{Store: v.store, Owner: v.State.ID, Kind: kind}
}

// save adds progress to a batch, and returns the function that makes it current.
func (v *View) save(batch *state.Batch, p *progress) (publish func()) {
	p.History.Delivered, p.RowsNumbered = v.delivered.Load(), v.rowsNumbered.Load()
	marked := *p
	marked.Made = p.Made[p.Archived.Next:]
	mark, _ := json.Marshal(marked) // it holds only numbers
	batch.SetMark(v.State.ID, mark)
	return func() { v.adopt(p) }
}

func (v *View) adopt(p *progress) {
	if old := v.progress.Swap(p); old.History != p.History {
		v.notify()
	}
	v.expire(p)
}

func (v *View) expire(p *progress) {
	if p.Live.Start != never {
		// A bucket that shows may be filled from one that has expired.
		v.State.Expire(plan.Range{}.From(p.Live.Start).Widen(v.fillReach, 0).First)
	}
}

// Status is what the system views show of a view.
type Status struct {
	// Watermark is NULL until there is one.
	Watermark    column.Value
	RejectedRows int64
	// LateRows counts since opening.
	LateRows int64
	// LastRun is when a continuous query's latest run was due, or zero.
	LastRun time.Time
	// NextRun is zero with no schedule. Failure is why that run has failed, if it has.
	NextRun time.Time
	Failure string
}

// Status returns how far the view has got.
func (v *View) Status() Status {
	p := v.progress.Load()
	s := Status{Watermark: column.Null(column.TimestampTZ), RejectedRows: p.Rejected.Count, LateRows: v.lateRows.Load()}
	if p.Watermark != never {
		s.Watermark = column.ValueOf(v.edges.instant(p.Watermark).Truncate(time.Microsecond))
	}
	if v.schedule != nil {
		s.NextRun, _ = v.schedule.Due(p.Next)
	}
	if len(p.Made) > 0 {
		s.LastRun, _ = v.schedule.Due(p.lastRun())
	}
	if failure := v.failure.Load(); failure != nil {
		s.Failure = *failure
	}
	return s
}

// visible returns the times that show. Expired ones are left out only if the
// range is limited anyway, since a limited range cannot hold NULL.
func (v *View) visible(p *progress, r plan.Range, open bool) plan.Range {
	if v.Definition().Emit.OnClose && !open {
		r = r.Before(v.edges.key(p.Open))
	}
	if v.Definition().Query != nil {
		r = r.From(never)
	}
	if r.Limited && p.Live.Start != never {
		r = r.From(v.edges.key(p.Live))
	}
	return r
}
