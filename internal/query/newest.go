package query

import (
	"math"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/plan"
)

// singleSteps is how many segments are tried one by one. After that each try takes
// twice as many, since each has a fixed cost.
const singleSteps = 16

// newest answers max(time) from the newest segment that has an answer.
func (x *execution) newest(step *plan.Resolved, scan plan.ScanOp) ([]column.Stream, error) {
	v := x.Relation(scan.Relation.Name).(View)
	state, commits := v.State, v.State.Commits()
	searched, err := v.searched(scan.Relation.Columns[scan.Relation.Columns.Index(scan.Relation.Time)].Type)
	if err != nil {
		return nil, err
	}
	if searched = searched.And(scan.Range); x.manyScans() || v.Draft != nil {
		// The tries would read rows now, while the other scans wait to be opened.
		// And a draft may have newer segments than the view.
		return x.maxWithin(step, searched)
	}
	for try, last := 0, searched.Last; ; try++ {
		first, found, err := state.SegmentAt(last)
		if err != nil {
			return nil, err
		}
		within := searched.Within(math.MinInt64, last)
		if found {
			within = within.And(plan.Range{}.From(first).Widen(state.Segment*min(1<<min(max(try-singleSteps, 0), 40)-1, math.MaxInt64/state.Segment), 0))
		}
		parts, err := x.maxWithin(step, within)
		if err != nil {
			return nil, err
		}
		answer := column.NewBatch(step.Columns.Types())
		if err := column.Each(parts[0], func(b *column.Batch) error { answer.Append(b); return nil }); err != nil {
			return nil, err
		}
		if answer.Columns[0].IsNull(0) && within.First > searched.First {
			last = within.First - 1
			continue
		}
		if try > 0 && state.Commits() != commits {
			// The tries saw different commits, and the answer must be that of one.
			return x.maxWithin(step, searched)
		}
		return []column.Stream{answer.Stream()}, nil
	}
}

// searched returns the times that the setting lets max(time) look at.
func (v View) searched(t column.Type) (plan.Range, error) {
	all := plan.Range{}.From(math.MinInt64)
	switch {
	case v.SearchDays < 0:
		return all, nil
	case v.SearchDays == 0:
		return all.Within(1, 0), nil
	}
	start, found, err := v.State.SegmentAt(math.MaxInt64)
	if !found {
		return all, err
	}
	days := t.Ticks(column.Date.Time(int64(min(v.SearchDays, 100_000))))
	oldest := plan.Range{}.From(start+v.State.Segment).Widen(days, 0).First
	return all.From(civil.FloorDiv(max(oldest, math.MinInt64+v.State.Segment), v.State.Segment) * v.State.Segment), err
}

func (x *execution) maxWithin(step *plan.Resolved, within plan.Range) ([]column.Stream, error) {
	x.within = within
	defer func() { x.within = plan.Range{} }()
	return x.aggregate(step)
}
