package stream

import (
	"time"

	"github.com/weir/weir/column"
)

const (
	// maxBacklog bounds the time to recover a view. It is counted in partial
	// results, with 8 bytes or a share of a block counting as one more.
	maxBacklog    = 16 << 20
	blockOverhead = 128
	// coldGroups is the fewest groups worth paging when a newer segment begins.
	coldGroups = 1 << 17
	// quietSeconds is how long a view must go without a commit to be tidied.
	quietSeconds = 3
)

// due returns a view whose recent groups should go into pages, if there is one.
func (e *Engine) due() *View {
	var largest *View
	var total, most int64
	for _, v := range *e.views.Load() {
		if v.cold.Load() || v.groups.Load() >= maxGroups || v.backlog.Load() >= maxBacklog {
			return v
		}
		memory := v.memory.Load()
		if total += memory; memory > most {
			largest, most = v, memory
		}
	}
	if total > e.budget.recent {
		return largest
	}
	return nil
}

// watchQuiet tidies the views that are not being written to, so that reading them has
// less to merge.
func (e *Engine) watchQuiet() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-e.closing.Done():
			return
		}
		for _, v := range *e.views.Load() {
			v.mu.Lock()
			v.closePages()
			v.quiet++
			quiet, paged := v.quiet, len(v.runs) > 0
			v.mu.Unlock()
			if quiet == quietSeconds-1 && paged && v.groups.Load() >= coldGroups/8 {
				v.cold.Store(true)
				wake(e.wakePager)
			} else if quiet == quietSeconds {
				wake(e.wakeCompactor)
			}
		}
	}
}

// beginMaintenance reports whether background work may store things for the
// view. If so, it ends with v.maintenance.Done.
func (v *View) beginMaintenance() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.removed.Err() != nil {
		return false
	}
	v.maintenance.Add(1)
	return true
}

// roomToPage fails if a view is due for paging and the disk may not take its pages.
// Paging cannot be given up halfway.
func (e *Engine) roomToPage() error {
	if v := e.due(); v != nil {
		const packing = 4
		return e.store.Room(int(v.memory.Load() / packing))
	}
	return nil
}

func (e *Engine) pageOne() (bool, error) {
	if e.roomToPage() != nil {
		return false, errNoRoom
	}
	v := e.due()
	if v == nil || !v.beginMaintenance() {
		return v != nil, nil
	}
	defer v.maintenance.Done()
	v.paging.Lock()
	defer v.paging.Unlock()
	return true, v.page()
}

// page sorts the view's recent groups into runs, and trims the log that they
// cover. Meanwhile writes go into fresh tables, and reads use both. It needs
// v.paging.
func (v *View) page() error {
	frozen := make([]*recent, len(v.shards))
	groups := make([]*column.Batch, len(v.shards))
	runs := &runSet{view: v}
	var logged uint64
	err := v.hold(v.allNodes(), func() {
		logged, runs.epoch = v.logged, v.epoch
		v.backlog.Store(0)
	}, func(node int, s *shard) {
		r := s.recent
		v.memory.Add(-int64(r.bytes()))
		v.groups.Add(-int64(r.Len()))
		frozen[node], groups[node] = r, r.Export()
		s.recent = v.spare.Get().(*recent)
		v.mu.Lock()
		defer v.mu.Unlock()
		s.frozen = r
	})
	v.cold.Store(false)
	v.engine.signalRoom()
	if err != nil {
		return err
	}

	if err := Parallel(len(groups), func(node int) error { return runs.write(groups[node]) }); err != nil {
		return err
	}
	batch := v.engine.store.NewBatch(0)
	for _, run := range runs.list() {
		batch.Name(v.ID, run)
	}
	batch.Trim(v.ID, logged)
	if err := batch.Write(); err != nil {
		return err
	}

	return v.hold(v.allNodes(), func() {
		v.untidy.Store(v.churned.Swap(false))
		v.addRuns(runs.list())
		for _, s := range v.shards {
			s.frozen = nil
		}
	}, func(node int, _ *shard) { v.recycle(frozen[node]) })
}
