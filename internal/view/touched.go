package view

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

var errTooMany = errors.New("more groups than the limit")

// touched returns each distribution key and time at which some new partial results
// can change a row. If limit is not 0, more than that many give [errTooMany].
func (v *View) touched(added side, p *progress, limit int) (*column.Batch, error) {
	return v.touchedAt(v.State.Key(), added, p, limit)
}

// touchedByWrite is touched, or just the times if it is quicker to take all keys.
func (v *View) touchedByWrite(added side, p *progress) (*column.Batch, error) {
	touched, err := v.touched(added, p, min(int(v.State.Size()/4)+maxSeries, maxTouched))
	if errors.Is(err, errTooMany) {
		return v.touchedAt(nil, added, p, 0)
	}
	return touched, err
}

// touchedAt is touched for the distribution key, or for no key and just the times.
func (v *View) touchedAt(key []int, added side, p *progress, limit int) (_ *column.Batch, err error) {
	columns := slices.Clone(key)
	if v.State.Time >= 0 {
		columns = append(columns, v.State.Time)
	}
	touched := agg.NewTable(agg.NewLayout(v.State.Aggregate.Columns.Pick(columns).Types(), nil))
	var within plan.Range
	switch definition := v.Definition(); {
	case added.ahead:
	case definition.Emit.OnClose && v.edges.sliced && !added.open:
		within = within.Before(p.Late)
	case definition.Emit.OnClose:
		within = v.visible(p, within, added.open)
	case definition.Query != nil && len(p.Made) == 0:
		return touched.Export(), nil
	case definition.Query != nil:
		if within, err = v.keysOfRuns(p.Made[0][0], p.Made[len(p.Made)-1][1]+1); err != nil {
			return nil, err
		}
	}
	reading, err := v.State.Read(stream.Request{Layers: added.layers, Change: added.change, Range: func() plan.Range { return within }})
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(reading.Nodes) && err == nil; i++ {
		err = column.Each(reading.Groups(i), func(b *column.Batch) error {
			if touched.Number(b.Pick(columns)); limit > 0 && touched.Len() > limit {
				return errTooMany
			}
			return nil
		})
	}
	return touched.Export(), cmp.Or(err, reading.Close())
}

const (
	// maxStretches bounds the reads for one change, however scattered its times.
	maxStretches = 256
	// maxSeries bounds the keys in one read.
	maxSeries = 1 << 13
	// maxTouched bounds the keys that a write holds for the views above.
	maxTouched = 1 << 19
)

// stretches yields reads, as times and distribution keys, that between them have each
// touched row once.
func (v *View) stretches(touched *column.Batch) iter.Seq2[plan.Range, *column.Batch] {
	return func(yield func(plan.Range, *column.Batch) bool) {
		read := func(within plan.Range, touched *column.Batch) bool {
			series := v.seriesOf(touched)
			if series == nil {
				return yield(within, nil)
			}
			for lo := 0; lo < series.Rows; lo += maxSeries {
				if !yield(within, series.Slice(lo, min(lo+maxSeries, series.Rows))) {
					return false
				}
			}
			return true
		}
		time := len(touched.Columns) - 1
		if touched.Rows == 0 {
			return
		}
		// No range holds NULL, and a row with a primary key may have moved in time.
		if v.State.Time < 0 || touched.Columns[time].HasNulls() || v.Definition().HasPrimaryKey {
			read(plan.Range{}, touched)
			return
		}
		rows := new(order.Sorter).Sort([]order.Key{{Vector: touched.Columns[time]}}, touched.Rows)
		times, part := touched.Columns[time].Ints, column.NewBatch(touched.Types())
		for least := len(rows) / maxStretches; len(rows) > 0; rows = rows[part.Rows:] {
			within, n := v.reach(times[rows[0]]), 1
			for ; n < len(rows); n++ {
				next := v.reach(times[rows[n]])
				if n > least && next.First > within.Last {
					break
				}
				within.Last = next.Last
			}
			if part.Take(touched, rows[:n]); !read(within, part) {
				return
			}
		}
	}
}

// reach returns the keys of the rows that a partial result at some time is part of.
func (v *View) reach(time int64) plan.Range {
	r := plan.Range{}.Within(time, time)
	if v.edges != nil && v.edges.sliced {
		r = v.edges.keysOf(r)
	}
	return r.Widen(v.fillReach, v.fillReach)
}

// seriesOf returns the distinct distribution keys of some touched rows, if they have any.
func (v *View) seriesOf(touched *column.Batch) *column.Batch {
	n := len(touched.Columns) - min(v.State.Time+1, 1)
	if n == 0 {
		return nil
	}
	table := agg.NewTableByValue(agg.NewLayout(touched.Types()[:n], nil))
	table.Number(touched)
	series := table.Export()
	if series.Rows <= maxSeries {
		return series
	}
	// In the order of the pages, or each read of a few would go through them all.
	vnodes := &column.Vector{Type: column.Int64, Ints: make([]int64, series.Rows)}
	distribution.Hash(vnodes.Ints, series.Columns)
	return table.Take(new(order.Sorter).Sort([]order.Key{{Vector: vnodes}}, series.Rows))
}
