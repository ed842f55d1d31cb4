package stream

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/state"
)

const (
	// A segment's runs are merged once it has 2^tierBits of about one size. So a
	// group is rewritten few times, and a read has few runs to look in.
	tierBits = 3
	// maxFanIn is the most runs that one compaction reads.
	maxFanIn = 256
	// roundGroups is about how many groups are merged before the list of runs is
	// replaced, which takes time in proportion to its length.
	roundGroups = 1 << 18
	// groupBytes is a guess at the room that a group takes in a page.
	groupBytes = 16
)

func (e *Engine) compactOne() (bool, error) {
	var putOff error
	for _, v := range *e.views.Load() {
		v.mu.Lock()
		all, epoch, quiet := v.runs, v.epoch, v.untidy.Swap(false) || v.quiet >= quietSeconds
		v.mu.Unlock()
		expired, crowds := v.expiredAmong(all), crowded(all, epoch, quiet)
		if crowds != nil && e.store.Room(groupBytes*groupsIn(crowds)) != nil {
			crowds, putOff = nil, errNoRoom
		}
		if (expired != nil || crowds != nil) && v.beginMaintenance() {
			defer v.maintenance.Done()
			if expired != nil {
				return true, v.replace(expired, nil)
			}
			return true, v.compact(crowds)
		}
	}
	return false, putOff
}

func groupsIn(crowds [][]state.Run) (groups int) {
	for _, run := range slices.Concat(crowds...) {
		groups += int(run.Groups)
	}
	return groups
}

// Expire lets the runs that end before a time be deleted. The caller must never
// ask for earlier groups again, even after a crash.
func (v *View) Expire(before int64) {
	if v.expired.Swap(before) != before {
		wake(v.engine.wakeCompactor)
	}
}

func (v *View) expiredAmong(runs []state.Run) (expired []state.Run) {
	before := v.expired.Load()
	for _, run := range runs {
		if run.Segment > v.segmentOf(before) {
			break
		}
		if run.Last < before {
			expired = append(expired, run)
		}
	}
	return expired
}

// firstInSegment returns the position of the first run of a segment or a later one.
func firstInSegment(runs []state.Run, segment int64) int {
	i, _ := slices.BinarySearchFunc(runs, segment, func(run state.Run, segment int64) int { return cmp.Compare(run.Segment, segment) })
	return i
}

// bySegment returns the first segment's runs, and the others.
func bySegment(runs []state.Run) (first, rest []state.Run) {
	n := 1
	for n < len(runs) && runs[n].Segment == runs[0].Segment {
		n++
	}
	return runs[:n], runs[n:]
}

// crowded returns sets of runs that should each be merged. Runs of the current
// epoch may be unpublished, so they stay apart from the others.
func crowded(runs []state.Run, epoch int64, quiet bool) (crowds [][]state.Run) {
	for groups := int64(0); len(runs) > 0 && groups < roundGroups; {
		var segment []state.Run
		if segment, runs = bySegment(runs); quiet && scattered(segment, epoch) {
			crowds, groups = append(crowds, segment), groups+max(segment[0].Groups, 64)
			continue
		} else if len(segment) < 1<<tierBits {
			continue
		}
		var tiers [2 * (64/tierBits + 1)][]state.Run
		for _, run := range segment {
			tier := bits.Len64(uint64(run.Groups/pageGroups)) / tierBits * 2
			if run.Epoch == epoch {
				tier++
			}
			tiers[tier] = append(tiers[tier], run)
		}
		if i := slices.IndexFunc(tiers[:], func(tier []state.Run) bool { return len(tier) >= 1<<tierBits }); i >= 0 {
			crowd := tiers[i][:min(len(tiers[i]), maxFanIn)]
			crowds, groups = append(crowds, crowd), groups+int64(len(crowd))*max(crowd[0].Groups, 16)
		}
	}
	return crowds
}

// scattered reports whether a segment's runs can be merged into one, and enough of
// its groups are outside the largest to be worth it.
func scattered(runs []state.Run, epoch int64) bool {
	var total, largest int64
	for _, run := range runs {
		if total, largest = total+run.Groups, max(largest, run.Groups); run.Epoch == epoch != (runs[0].Epoch == epoch) {
			return false
		}
	}
	return len(runs) > 1 && len(runs) <= maxFanIn && total-largest >= largest/32
}

// compact replaces each set of runs by its merge, less what has expired.
func (v *View) compact(crowds [][]state.Run) (err error) {
	all := &runSet{view: v}
	stopped := func() error { return cmp.Or(v.removed.Err(), v.engine.closing.Err()) }
	snapshot := v.engine.store.Snapshot()
	for _, crowd := range crowds {
		merged, b := &runSet{view: v}, bounds{spans: []keySpan{{upper: []byte{order.After}}}}
		for _, run := range crowd {
			merged.epoch = max(merged.epoch, run.Epoch)
		}
		if before := v.expired.Load(); v.Time >= 0 && v.segmentOf(before) == crowd[0].Segment {
			b.within = b.within.From(before)
		}
		_, err = v.withSources(snapshot, crowd, b, func(sources []source) error {
			return v.merge(sources, func(t *agg.Table) error {
				if v.engine.store.Room(0) != nil {
					return errNoRoom
				}
				return cmp.Or(merged.write(t.Partials(0, t.Len())), stopped())
			})
		})
		if all.adopt(merged); err != nil {
			break
		}
	}
	if err = errors.Join(err, snapshot.Close()); err == nil {
		return v.replace(slices.Concat(crowds...), all.list())
	}
	if all.discard(); errors.Is(err, stopped()) {
		return nil
	}
	return err
}

func (v *View) replace(old, merged []state.Run) error {
	gone := make(map[uint64]bool, len(old))
	for _, run := range old {
		gone[run.ID] = true
	}
	// Readers switch first: those that have not hold snapshots of the old pages.
	v.mu.Lock()
	v.runs = slices.DeleteFunc(slices.Clone(v.runs), func(run state.Run) bool { return gone[run.ID] })
	v.addRuns(merged)
	v.closePages()
	v.mu.Unlock()
	batch := v.engine.store.NewBatch(0)
	for _, run := range merged {
		batch.Name(v.ID, run)
	}
	for _, run := range old {
		batch.Discard(v.ID, run.ID)
	}
	return batch.Write()
}
