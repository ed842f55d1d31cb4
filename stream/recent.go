package stream

import (
	"cmp"
	"math"
	"slices"
	"weak"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/plan"
)

// recent is one node's groups that are not yet in pages, with small indexes
// so that a read need not look at them all.
type recent struct {
	*Final
	view *View
	// zones holds the first and last time in each [column.BatchRows] groups.
	// Groups are numbered as they arrive, so a zone spans little time.
	zones [][2]int64
	all   [2]int64 // spans them all
	// segments lists those that have groups here, in order.
	segments []int64
	scratch  []int64
	// One of two indexes finds a distribution key's groups; a view with no such key
	// has neither. Where the other keys take few values, as windows do, times holds
	// them all, and each is tried. Where they take many, series numbers the
	// distribution keys, and the groups of each are in a chain.
	times, series *agg.Table
	// latest is by series and earlier by group. Each holds a group plus one, or 0.
	latest, earlier []uint32
	// wasted counts the times that look-ups have met a group that had cancelled out.
	wasted int
	// surveyed is how many groups there were when it last looked for those.
	surveyed int

	// whole is a copy of all the groups, which reads share until one changes.
	whole weak.Pointer[column.Batch]

	filter, timeFilter filter
	probes             *column.Batch
	ofKey, ofTime      []uint32
}

var noTimes = [2]int64{math.MaxInt64, math.MinInt64}

func newRecent(v *View) *recent {
	r := &recent{Final: NewFinal(v.layout), view: v, all: noTimes}
	switch op := v.op(); {
	case len(v.Key()) == 0:
	case len(v.rest) > len(op.Distribution.Dropped) || op.KeepRows:
		r.series = agg.NewTable(agg.NewLayout(v.Aggregate.Columns.Pick(v.Key()).Types(), nil))
	default:
		r.times = agg.NewTable(agg.NewLayout(v.Aggregate.Columns.Pick(v.rest).Types(), nil))
	}
	return r
}

func (r *recent) reset() {
	r.Reset()
	r.whole = weak.Pointer[column.Batch]{}
	r.zones, r.segments = r.zones[:0], r.segments[:0]
	r.all = noTimes
	r.latest, r.earlier, r.wasted, r.surveyed = r.latest[:0], r.earlier[:0], 0, 0
	if index := cmp.Or(r.times, r.series); index != nil {
		index.Reset()
	}
}

func (r *recent) bytes() int {
	if index := cmp.Or(r.times, r.series); index != nil {
		return r.Bytes() + index.Bytes() + 6*(len(r.latest)+len(r.earlier))
	}
	return r.Bytes()
}

func (r *recent) receive(blocks [][]byte) error {
	lo := r.Len()
	r.whole = weak.Pointer[column.Batch]{}
	err := r.Receive(blocks)
	for lo < r.Len() {
		zone := lo / column.BatchRows
		hi := min((zone+1)*column.BatchRows, r.Len())
		r.index(zone, r.Partials(lo, hi))
		lo = hi
	}
	return err
}

func (r *recent) index(zone int, added *column.Batch) {
	if zone == len(r.zones) {
		r.zones = append(r.zones, noTimes)
	}
	r.scratch = append(r.scratch[:0], 0)
	if v := r.view; v.Time >= 0 {
		first, last := span(added.Columns[v.Time])
		r.zones[zone] = [2]int64{min(r.zones[zone][0], first), max(r.zones[zone][1], last)}
		r.all = [2]int64{min(r.all[0], first), max(r.all[1], last)}
		if r.scratch[0] = v.segmentOf(first); r.scratch[0] != v.segmentOf(last) || added.Columns[v.Time].Nulls != nil {
			r.scratch = column.Resize(r.scratch, added.Rows)
			v.segments(r.scratch, added)
		}
	}
	for _, segment := range slices.Compact(r.scratch) {
		if i, found := slices.BinarySearch(r.segments, segment); !found {
			r.segments = slices.Insert(r.segments, i, segment)
		}
	}
	if r.times != nil {
		r.times.Update(added.Pick(r.view.rest))
	}
	if r.series != nil {
		for _, series := range r.series.Number(added.Pick(r.view.Key())) {
			if int(series) == len(r.latest) {
				r.latest = append(r.latest, 0)
			}
			r.earlier = append(r.earlier, r.latest[series])
			r.latest[series] = uint32(len(r.earlier))
		}
	}
}

// mostlyIdle reports whether most of a sample of the groups have cancelled out, as when rows
// are deleted soon after they came. Scans pay for those until paging drops them.
func (r *recent) mostlyIdle() bool {
	const every, places, each = 1 << 13, 8, 64
	if r.view.Shape.live < 0 || r.Len() < r.surveyed+every {
		return false
	}
	r.surveyed = r.Len()
	count := 0
	for place := range places {
		lo := r.Len() / places * place
		for _, idle := range r.view.layout.Idle(r.Partials(lo, lo+each), nil) {
			if idle {
				count++
			}
		}
	}
	return count > places*each/2
}

// segmentBefore returns the newest segment that is before another.
func (r *recent) segmentBefore(segment int64) int64 {
	if i, _ := slices.BinarySearch(r.segments, segment); i > 0 {
		return r.segments[i-1]
	}
	return noSegment
}

// span returns the least and the greatest time. With none, first is above last.
func span(times *column.Vector) (first, last int64) {
	first, last = math.MaxInt64, math.MinInt64
	if times.Nulls == nil && len(times.Ints) > 0 && pack.Constant(times.Ints) {
		return times.Ints[0], times.Ints[0]
	} else if times.Nulls == nil {
		return pack.Extent(times.Ints)
	}
	for i, t := range times.Ints {
		if !times.IsNull(i) {
			first, last = min(first, t), max(last, t)
		}
	}
	return first, last
}

// copyOf is [recent.copy] into a batch that must not be changed.
func (r *recent) copyOf(within plan.Range, keys *column.Batch) *column.Batch {
	all := keys == nil && !within.Limited
	if whole := r.whole.Value(); all && whole != nil {
		return whole
	}
	groups := column.NewBatch(r.view.layout.Types())
	if r.copy(groups, within, keys); all {
		r.whole = weak.Make(groups)
	}
	return groups
}

// copy adds to a batch the groups in a range that have one of some distribution keys,
// or any if keys is nil.
func (r *recent) copy(found *column.Batch, within plan.Range, keys *column.Batch) {
	switch {
	case r.Len() == 0 || !within.Overlaps(r.all[0], r.all[1]):
	case keys != nil && r.series != nil:
		r.follow(found, within, keys)
	case keys != nil:
		r.lookUp(found, within, keys)
	default:
		if !within.Limited && found.Rows == 0 {
			found.Reset(r.Len())
			found.Reset(0)
		}
		for zone, times := range r.zones {
			if within.Overlaps(times[0], times[1]) {
				lo := zone * column.BatchRows
				found.Append(r.filter.within(r.Partials(lo, min(lo+column.BatchRows, r.Len())), r.view.Time, within))
			}
		}
	}
}

// lookUp tries each key at each time in the range.
func (r *recent) lookUp(found *column.Batch, within plan.Range, keys *column.Batch) {
	for lo := 0; lo < r.times.Len(); lo += column.BatchRows {
		times := r.timeFilter.within(r.times.Partials(lo, min(lo+column.BatchRows, r.times.Len())), 0, within)
		for time := range times.Rows {
			for key := range keys.Rows {
				if r.ofKey, r.ofTime = append(r.ofKey, uint32(key)), append(r.ofTime, uint32(time)); len(r.ofKey) == column.BatchRows {
					r.probe(found, keys, times)
				}
			}
		}
		if len(r.ofKey) > 0 {
			r.probe(found, keys, times)
		}
	}
}

func (r *recent) probe(found, keys, times *column.Batch) {
	v := r.view
	if r.probes == nil {
		r.probes = column.NewBatch(v.layout.Types()[:v.layout.Keys()])
	}
	for i, position := range v.rest {
		r.probes.Columns[position].Take(times.Columns[i], r.ofTime)
	}
	for i, position := range v.Key() {
		r.probes.Columns[position].Take(keys.Columns[i], r.ofKey)
	}
	r.probes.Rows, r.ofKey, r.ofTime = len(r.ofKey), r.ofKey[:0], r.ofTime[:0]
	if groups := r.Lookup(r.probes); len(groups) > 0 {
		found.Append(r.Take(groups))
	}
}

// follow walks the chain of each key.
func (r *recent) follow(found *column.Batch, within plan.Range, keys *column.Batch) {
	var groups []uint32
	for _, series := range r.series.Lookup(keys) {
		for next := r.latest[series]; next > 0; next = r.earlier[next-1] {
			groups = append(groups, next-1)
		}
	}
	for groups := range slices.Chunk(groups, column.BatchRows) {
		partials := r.Take(groups)
		busy := r.view.withoutIdle(partials)
		r.wasted += partials.Rows - busy.Rows
		found.Append(r.filter.within(busy, r.view.Time, within))
	}
	// Paging drops those groups, and costs less than going on like this.
	if r.wasted > 8*r.Len()+1<<15 {
		r.wasted = 0
		r.view.cold.Store(true)
		wake(r.view.engine.wakePager)
	}
}
