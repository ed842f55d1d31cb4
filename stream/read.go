package stream

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
)

// Layers says which of a view's committed groups to read.
type Layers uint8

// The layers. A view that is never published has all its groups in the second.
const (
	Published Layers = 1 << iota
	Unpublished
	Committed = Published | Unpublished
)

// Request says which groups to read.
type Request struct {
	Layers Layers
	// Change, if not nil, is read too. It must not have been committed.
	Change *Change
	// Range, if not nil, gives the times to read. It is called at the commit that is
	// read, and must be brief.
	Range func() plan.Range
	// Keys, if not nil, holds the distinct distribution keys to read.
	Keys *column.Batch
	// ByKey asks for each node's groups in order of distribution key and then time.
	ByKey bool
	// CountSegments asks for [Reading.Segments].
	CountSegments bool
	// Here, if not nil, limits a read through [Peers] to some shares, which this process holds still.
	Here []int
}

// Reading is a view as of one commit. It must be closed.
type Reading struct {
	// Nodes are those that hold the groups asked for.
	Nodes []int

	view     *View
	request  Request
	within   plan.Range
	shares   []share // one for each of Nodes
	runs     []state.Run
	snapshot *state.Snapshot
	pages    atomic.Int64
	// remote has the parts that [Peers] give, if they do.
	remote  []column.Stream
	release func() error
	// keyFilter, if not nil, has the distribution keys that were asked for and cannot be sought.
	keyFilter *agg.Table
}

// share is one node's part of a reading.
type share struct {
	keys *column.Batch
	// prefixes holds the vnode and distribution key of each series, if they are known.
	prefixes [][]byte
	recent   []*column.Batch
	segments []int64
}

func (v *View) errDropped() error {
	return fault.New(fault.UndefinedRelation, "view %q was dropped", v.Name())
}

// Read starts a read. It copies the recent groups that it needs, and from then
// on shares nothing with writers.
func (v *View) Read(request Request) (*Reading, error) {
	r := &Reading{view: v, request: request}
	r.adaptToIntervals()
	request = r.request
	if r.route(); v.Remote() && request.Layers != 0 {
		return r, r.openRemote()
	}
	frozen := make([]*recent, len(r.Nodes))
	failures := make([]error, len(r.Nodes))
	var all []state.Run
	err := v.hold(r.Nodes, func() {
		for i, node := range r.Nodes {
			frozen[i] = v.shards[node].frozen
		}
		if all = v.runs; v.removed.Err() != nil && len(failures) > 0 {
			failures[0] = v.errDropped()
		}
		r.chooseRuns()
	}, func(i int, s *shard) {
		var tables []*recent
		if request.Layers&Unpublished != 0 {
			tables = append(tables, frozen[i], s.recent)
		}
		if request.Change != nil {
			table, err := request.Change.table(r.Nodes[i])
			tables, failures[i] = append(tables, table), cmp.Or(failures[i], err)
		}
		r.copyRecent(&r.shares[i], tables, all)
	})
	if err = cmp.Or(err, cmp.Or(failures...)); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// route finds the nodes to read, and the keys to ask each for.
func (r *Reading) route() {
	v, keys := r.view, r.request.Keys
	if v.Shape.Single() {
		r.Nodes, r.shares = []int{v.placement.Home}, []share{{prefixes: [][]byte{order.AppendInt(nil, 0)}}}
		return
	}
	if keys == nil || len(v.Key()) == 0 {
		r.Nodes, r.shares = v.allNodes(), make([]share, len(v.shards))
		return
	}
	vnodes, lanes := make([]int64, keys.Rows), 1
	if v.Shape.inLanes() {
		lanes = distribution.Lanes
	}
	distribution.Hash(vnodes, keys.Columns)
	rows, prefixes := make([][]uint32, len(v.shards)), make([][][]byte, len(v.shards))
	encoded := make([]byte, 0, 18*keys.Rows*lanes)
	for i, first := range vnodes {
		for lane := range lanes {
			vnode, start := distribution.Lane(first, lane), len(encoded)
			node := v.placement.Node(int(vnode))
			if n := len(rows[node]); n == 0 || rows[node][n-1] != uint32(i) {
				rows[node] = append(rows[node], uint32(i))
			}
			encoded = order.AppendKey(order.AppendInt(encoded, vnode), keys.Columns, i)
			prefixes[node] = append(prefixes[node], encoded[start:])
		}
	}
	for node, rows := range rows {
		if len(rows) > 0 {
			s := share{keys: column.NewBatch(keys.Types()), prefixes: prefixes[node]}
			s.keys.Take(keys, rows)
			r.Nodes, r.shares = append(r.Nodes, node), append(r.shares, s)
		}
	}
}

// chooseRuns needs the view's mu.
func (r *Reading) chooseRuns() {
	v, layers := r.view, r.request.Layers
	if r.request.Range != nil {
		r.within = r.request.Range()
	}
	for _, run := range v.runsWithin(r.within) {
		if wanted(run, layers, v.epoch, r.within) {
			r.runs = append(r.runs, run)
		}
	}
	if c := r.request.Change; c != nil {
		r.runs = append(r.runs, c.runs.list()...)
		slices.SortFunc(r.runs, func(a, b state.Run) int { return cmp.Compare(a.Segment, b.Segment) })
	}
	if len(r.runs) > 0 {
		r.snapshot = v.engine.store.Snapshot()
	}
}

// runsWithin returns the runs of the segments that a range reaches. It needs v.mu.
func (v *View) runsWithin(r plan.Range) []state.Run {
	if !r.Limited {
		return v.runs
	}
	runs := v.runs[firstInSegment(v.runs, v.segmentOf(r.First)):]
	return runs[:firstInSegment(runs, v.segmentOf(r.Last)+1)]
}

func wanted(run state.Run, layers Layers, epoch int64, within plan.Range) bool {
	layer := Unpublished
	if run.Epoch < epoch {
		layer = Published
	}
	return layers&layer != 0 && within.Overlaps(run.First, run.Last)
}

func (r *Reading) copyRecent(s *share, tables []*recent, all []state.Run) {
	for _, table := range tables {
		if table == nil || table.Len() == 0 {
			continue
		}
		if groups := table.copyOf(r.within, s.keys); groups.Rows > 0 {
			s.recent = append(s.recent, groups)
		}
		if r.request.CountSegments {
			s.segments = append(s.segments, table.segments...)
		}
	}
	if r.request.CountSegments {
		for _, run := range all {
			s.segments = append(s.segments, run.Segment)
		}
	}
}

// Close releases the pages.
func (r *Reading) Close() error {
	if release := r.release; release != nil {
		r.release = nil
		return release()
	}
	snapshot := r.snapshot
	if r.snapshot = nil; snapshot == nil {
		return nil
	}
	return snapshot.Close()
}

// OneSeries reports whether all groups have the same distribution key.
func (r *Reading) OneSeries() bool { return len(r.shares) == 1 && len(r.shares[0].prefixes) == 1 }

// Groups streams the partial results of the ith of r.Nodes, each group once. Those
// of [Reading.OneSeries] come in time order. Streams of different nodes may run at
// the same time.
func (r *Reading) Groups(i int) column.Stream {
	if r.keyFilter != nil {
		return r.filterKeys(r.readGroups(i))
	}
	return r.readGroups(i)
}

func (r *Reading) readGroups(i int) column.Stream {
	if r.remote != nil {
		return r.remote[i]
	}
	recent, sorted := r.shares[i].recent, r.OneSeries() || r.request.ByKey
	if len(r.runs) == 0 && len(recent) == 1 && (!sorted || recent[0].Rows == 1) {
		return recent[0].Stream()
	}
	return column.Generate(func(emit func(*column.Batch) error) error {
		// A group is in one segment, so segments are merged one at a time, unless
		// the order of keys is wanted across them all.
		v, batchOf := r.view, func(segment int64) int64 { return segment }
		if r.request.ByKey && !r.OneSeries() {
			batchOf = func(int64) int64 { return 0 }
		}
		runs, inMemory := map[int64][]state.Run{}, map[int64][]source{}
		var batches []int64
		for _, groups := range recent {
			a := v.arrangers.Get().(*arranger)
			defer v.arrangers.Put(a)
			for _, s := range a.arrange(groups) {
				batch := batchOf(s.segment)
				inMemory[batch], batches = append(inMemory[batch], a.source(s)), append(batches, batch)
			}
		}
		for _, run := range r.runs {
			batch := batchOf(run.Segment)
			runs[batch], batches = append(runs[batch], run), append(batches, batch)
		}
		slices.Sort(batches)
		b, width := r.bounds(i), len(v.layout.Types())
		withoutVNode := func(b *column.Batch) error { return emit(&column.Batch{Rows: b.Rows, Columns: b.Columns[:width]}) }
		for _, batch := range slices.Compact(batches) {
			pages, err := v.withSources(r.snapshot, runs[batch], b, func(sources []source) error {
				return v.combine(append(sources, inMemory[batch]...), sorted, withoutVNode)
			})
			if r.pages.Add(int64(pages)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Reading) bounds(i int) bounds {
	b, prefixes := bounds{within: r.within}, r.shares[i].prefixes
	if prefixes == nil {
		lo, hi := r.view.placement.Share(r.Nodes[i])
		b.spans = []keySpan{{order.AppendInt(nil, int64(lo)), order.AppendInt(nil, int64(hi))}}
	}
	if len(r.runs) == 0 {
		return b
	}
	slices.SortFunc(prefixes, bytes.Compare)
	for _, prefix := range prefixes {
		span := keySpan{slices.Clip(prefix), slices.Clip(prefix)}
		if b.within.Limited {
			span = keySpan{order.AppendInt(span.lower, b.within.First), order.AppendInt(span.upper, b.within.Last)}
		}
		b.spans = append(b.spans, keySpan{span.lower, append(span.upper, order.After)})
	}
	return b
}

// combine emits the groups of some sources, each once.
func (v *View) combine(sources []source, sorted bool, emit func(*column.Batch) error) error {
	if len(sources) == 1 {
		return sources[0].each(emit)
	}
	return v.merge(sources, func(t *agg.Table) error {
		if !sorted || t.Len() == 1 {
			return t.Each(emit)
		}
		a := v.arrangers.Get().(*arranger)
		defer v.arrangers.Put(a)
		return a.source(stretch{rows: a.sort(t.Partials(0, t.Len()), nil)}).each(emit)
	})
}

func (next source) each(do func(*column.Batch) error) error {
	for {
		b, err := next()
		if b == nil {
			return err
		}
		if err := do(b); err != nil {
			return err
		}
	}
}
