package view

import (
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// Changes gives the views on a view their input: some of its columns, of which one
// may be [plan.WeightColumn]. It is what the view will hold, whatever it emits.
type Changes func(columns []int) stream.Parts

// weighted returns the plan for some columns, with a weight.
func (v *View) weighted(columns []int, weight expr.Resolved) *plan.Resolved {
	p := &plan.Resolved{Input: v.keyed}
	var exprs []expr.Resolved
	for _, position := range columns {
		e := weight
		if position == plan.RowColumn {
			e = expr.Ref(v.keyed.Columns, v.width)
		} else if position != plan.WeightColumn {
			e = expr.Ref(v.keyed.Columns, position)
		}
		exprs, p.Columns = append(exprs, e), append(p.Columns, column.Field{Name: e.Name, Type: e.Type})
	}
	p.Operator = plan.ProjectionOp{Exprs: exprs}
	return p
}

func constant(weight int) expr.Resolved { return expr.Const(column.ValueOf(weight)) }

// Snapshot returns the rows that a new view on this one starts from.
func (v *View) Snapshot(columns []int) (*Rows, error) {
	return v.read(side{layers: stream.Committed, open: true}, plan.Range{}, stream.Request{}, v.weighted(columns, constant(1)))
}

// Changes returns what a write does to the view's rows. No other write to it may
// commit meanwhile.
//
// Each row that the write may touch is retracted as it was and added as it will be.
// Those that stay the same cancel out in the next aggregate. Rows for expired windows are
// left out unless includeExpired is set; see [catalog.View.CombinesRowsOf].
func (v *View) Changes(change *stream.Change, includeExpired bool) Changes {
	p := v.progress.Load()
	// Rows for expired windows have nothing to add to, so they go on by themselves.
	unexpired := new(*p)
	unexpired.Live.Start = never
	alone := side{change: change, progress: unexpired, open: true}
	return func(columns []int) stream.Parts {
		return func(yield func(column.Stream, error) bool) {
			op := v.State.Aggregate.Operator.(plan.AggregateOp)
			if op.KeepRows {
				alone.counted = op.Weight != nil
				yield(v.rows(alone, plan.Range{}, nil, v.weighted(columns, expr.Ref(v.keyed.Columns, len(v.keyed.Columns)-1))), nil)
				return
			}
			before := side{layers: stream.Committed, progress: p, open: true}
			after := side{layers: stream.Committed, progress: p, open: true, change: change}
			touched, err := v.touchedByWrite(side{change: change, open: true}, p)
			if err != nil {
				yield(nil, err)
				return
			}
			for within, series := range v.stretches(touched) {
				if !v.replace(before, after, within, series, columns, yield) {
					return
				}
			}
			if p.Live.Start != never && (change.Seen.ExpiredRows.Count > 0 || op.Weight != nil) {
				alone.expired = true
				expired := v.rows(alone, plan.Range{}.Before(v.edges.key(p.Live)), nil, v.weighted(columns, constant(1)))
				if !includeExpired {
					expired = discardRows(expired)
				}
				yield(expired, nil)
			}
		}
	}
}

// ListIntervalMerges is the [Changes] from a row for each spelling of an interval to one for all equal intervals.
func (v *View) ListIntervalMerges(columns []int) stream.Parts {
	return func(yield func(column.Stream, error) bool) {
		after := side{layers: stream.Committed, progress: v.progress.Load(), open: true}
		before := after
		before.keepsSpellings = true
		v.replace(before, after, plan.Range{}, nil, columns, yield)
	}
}

// discardRows returns a stream that has the error of rows, if any, and none of its batches.
func discardRows(rows column.Stream) column.Stream {
	return column.Generate(func(func(*column.Batch) error) error {
		return column.Each(rows, func(*column.Batch) error { return nil })
	})
}

// refuseCorrections fails a write that takes rows out of an expired window. The views
// above still count that window's row, and it can no longer be taken back from them.
func (v *View) refuseCorrections(partials *column.Batch) (*column.Batch, error) {
	if v.State.Shape.Retracts(partials) {
		return nil, fault.New(fault.TooOld, "this write changes a window of %q that has expired, and other views still count it", v.State.Name()).
			WithHint("keep windows for as long as their rows may be corrected")
	}
	return partials, nil
}

// replace yields one side's rows retracted and another's added, as one part, so that
// what cancels does so before the exchange.
func (v *View) replace(before, after side, within plan.Range, series *column.Batch, columns []int, yield func(column.Stream, error) bool) bool {
	return yield(column.Concat([]column.Stream{
		v.rows(before, within, series, v.weighted(columns, constant(-1))),
		v.rows(after, within, series, v.weighted(columns, constant(1))),
	}), nil)
}
