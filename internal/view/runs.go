package view

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

const (
	// keptRuns is how many of a continuous query's runs are listed.
	keptRuns = 1000
	// sweepRuns is how many older ones are caught up in the first pass. Each pass takes
	// twice as many, so that downtime costs what was written and not how long it was.
	sweepRuns = 1 << 14
	// maxMarkStretches bounds the stretches of runs in a view's mark, which each commit stores.
	maxMarkStretches = 16
)

// RunColumns are those of [View.Runs].
var RunColumns = column.Schema{
	{Name: "scheduled_at", Type: column.TimestampTZ},
	{Name: "range_start", Type: column.TimestampTZ},
	{Name: "range_end", Type: column.TimestampTZ},
	{Name: "rows_written", Type: column.Int64},
	{Name: "partial", Type: column.Boolean},
}

// Runs streams a continuous query's latest runs, in order.
func (v *View) Runs() column.Stream {
	return v.journal(state.Runs).Rows(v.progress.Load().Runs, RunColumns.Types()...)
}

func (p *progress) made(run int64) bool {
	i, _ := slices.BinarySearchFunc(p.Made, run, func(stretch [2]int64, run int64) int { return cmp.Compare(stretch[1], run) })
	return i < len(p.Made) && p.Made[i][0] <= run
}

// lastRun needs one to have been made.
func (p *progress) lastRun() int64 { return p.Made[len(p.Made)-1][1] }

// after returns the progress once the runs from first up to next have been made.
func (p progress) after(first, next int64) *progress {
	switch p.Next, p.Made = next, slices.Clone(p.Made); {
	case first == next:
	case p.made(first - 1):
		p.Made[len(p.Made)-1][1] = next - 1
	default:
		p.Made = append(p.Made, [2]int64{first, next - 1})
	}
	return &p
}

// stretchTypes are the columns of the journal [state.Stretches].
var stretchTypes = []column.Type{column.Int64, column.Int64}

// archiveStretches moves the finished stretches of runs from the mark to a journal, once there are many.
func (v *View) archiveStretches(batch *state.Batch, p *progress) {
	unarchived := p.Made[p.Archived.Next:]
	if len(unarchived) <= maxMarkStretches {
		return
	}
	rows := column.NewBatch(stretchTypes)
	rows.Reset(len(unarchived) - 1)
	for i, stretch := range unarchived[:rows.Rows] {
		rows.Columns[0].Ints[i], rows.Columns[1].Ints[i] = stretch[0], stretch[1]
	}
	v.journal(state.Stretches).Append(batch, &p.Archived, rows, math.MaxInt64)
}

// loadArchivedStretches completes p.Made, which has been decoded from a mark.
func (v *View) loadArchivedStretches(p *progress) error {
	var archived [][2]int64
	if known := v.progress.Load(); known != nil {
		archived = slices.Clip(known.Made[:min(known.Archived.Next, p.Archived.Next)])
	}
	missing := journal.Span{First: uint64(len(archived)), Next: p.Archived.Next}
	if missing.First < missing.Next {
		stored := journal.Journal{Store: v.store, Owner: v.Definition().ID, Kind: state.Stretches}
		err := column.Each(stored.Rows(missing, stretchTypes...), func(rows *column.Batch) error {
			for i := range rows.Rows {
				archived = append(archived, [2]int64{rows.Columns[0].Ints[i], rows.Columns[1].Ints[i]})
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if uint64(len(archived)) != p.Archived.Next {
		return fault.New(fault.Corrupt, "journal %q has %d rows, and should have %d", state.Stretches, len(archived), p.Archived.Next)
	}
	p.Made = slices.Concat(archived, p.Made)
	return nil
}

// getCoverage returns a time after which no run has been skipped, and a function that reports
// whether an earlier time is in the range of a run that was made.
func (v *View) getCoverage(p *progress) (from int64, isCovered func(int64) bool) {
	e, firstRun := v.edges, p.Next
	if p.made(p.Next - 1) {
		firstRun = p.Made[len(p.Made)-1][0]
	}
	period, err := e.runs.Range(firstRun)
	if err != nil {
		return never, nil
	}
	return e.timeOf(period.Start), func(t int64) bool {
		buckets, err := e.runs.Covering(nil, e.instant(t), p.made)
		return err == nil && len(buckets) > 0
	}
}

// makeRuns makes the runs that are due, in order. A run computes its rows, and then
// commits only that it was made: from then on its buckets show, with every row
// that they have or will have.
func (v *View) makeRuns(ctx context.Context, now time.Time, punctual bool) error {
	end, err := v.schedule.First(now.Add(1))
	sweep, together := int64(sweepRuns), int64(keptRuns)
	for err == nil && v.progress.Load().Next < end {
		first := v.progress.Load().Next
		switch {
		case v.Definition().Query.Discard && !punctual && first+1 < end:
			var next int64
			if next, err = v.schedule.First(now); err == nil {
				err = v.commitRuns(ctx, next, next, nil)
			}
		case sweep >= keptRuns && first+keptRuns < end:
			// These will never be listed, so all that matters is that none fails.
			next := min(first+sweep, end-keptRuns)
			if _, failure := v.compute(ctx, first, next, false); failure == nil && v.commitRuns(ctx, first, next, nil) == nil {
				sweep = 2 * (next - first)
			} else {
				sweep = (next - first) / 4
			}
		default:
			listed, failure := v.computeEach(ctx, first, min(first+together, end))
			if listed.Rows > 0 {
				// A view on the target may refuse its rows. Then find the run that is at fault.
				refusal := v.commitRuns(ctx, first, first+int64(listed.Rows), listed)
				if refusal != nil && listed.Rows > 1 {
					together = int64(listed.Rows) / 2
					continue
				}
				failure = cmp.Or(refusal, failure)
			}
			if err = ctx.Err(); err == nil && failure != nil {
				v.failure.Store(new(failure.Error()))
				return nil
			}
		}
	}
	return err
}

// computeEach computes runs from first up to end, as far as the first that fails.
func (v *View) computeEach(ctx context.Context, first, end int64) (*column.Batch, error) {
	listed := column.NewBatch(RunColumns.Types())
	for n := first; n < end; n++ {
		rows, err := v.compute(ctx, n, n+1, true)
		due, dueErr := v.schedule.Due(n)
		period, rangeErr := v.edges.runs.Range(n)
		if err = cmp.Or(err, dueErr, rangeErr); err != nil {
			return listed, err
		}
		partial := column.ValueOf(!v.Definition().Backfilled && period.Start.Before(v.Definition().Created))
		listed.Rows++
		for c, value := range []int64{due.UnixMicro(), period.Start.UnixMicro(), period.End.UnixMicro(), rows, partial.Int} {
			listed.Columns[c].Ints = append(listed.Columns[c].Ints, value)
		}
	}
	return listed, nil
}

// compute counts the rows of the runs from first up to end.
func (v *View) compute(ctx context.Context, first, end int64, filled bool) (rows int64, err error) {
	within, err := v.keysOfRuns(first, end)
	if err != nil {
		return 0, err
	}
	p := new(*v.progress.Load())
	p.Made = [][2]int64{{first, end - 1}}
	err = v.each(side{layers: stream.Committed, progress: p, ahead: !filled, interrupt: ctx.Err}, within, nil, func(b *column.Batch) error {
		rows += int64(b.Rows)
		return ctx.Err()
	})
	return rows, err
}

func (v *View) keysOfRuns(first, end int64) (plan.Range, error) {
	e := v.edges
	from, fromErr := e.runs.Range(first)
	to, toErr := e.runs.Range(end - 1)
	return plan.Range{}.Within(e.timeOf(from.Start), e.timeOf(to.End)-1).Widen(e.skew, e.skew), cmp.Or(fromErr, toErr)
}

// commitRuns records that the runs from first up to next were made.
func (v *View) commitRuns(ctx context.Context, first, next int64, listed *column.Batch) error {
	within, err := v.keysOfRuns(first, max(next, first+1))
	if err != nil {
		return err
	}
	changes := func(columns []int) stream.Parts {
		return func(yield func(column.Stream, error) bool) {
			old := v.progress.Load()
			before := side{layers: stream.Committed, progress: old, interrupt: ctx.Err}
			after := before
			after.progress = old.after(first, next)
			v.replace(before, after, within, nil, columns, yield)
		}
	}
	return v.host.Step(ctx, v, changes, func(batch *state.Batch) func() {
		v.failure.Store(nil)
		old := v.progress.Load()
		p := old.after(first, next)
		v.archiveStretches(batch, p)
		if listed != nil {
			v.journal(state.Runs).Append(batch, &p.Runs, listed, keptRuns)
		}
		v.record(batch, p, func(d *differ) {
			d.compare(side{layers: stream.Committed, progress: old}, side{layers: stream.Committed, progress: p}, within, nil)
		})
		return v.save(batch, p)
	})
}
