package stream

import (
	"bytes"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
)

// Equal intervals can have different representations, such as '1 day' and '24 hours'. Each
// representation is stored as a group of its own, so that a retraction removes exactly what was
// added. This file merges those groups on reading.

func isInterval(e expr.Resolved) bool { return e.Type.Kind == column.KindInterval }

// hasIntervalKey reports whether several stored groups may make one row. Tables and views with
// no aggregate keep their rows as written.
func (s *Shape) hasIntervalKey() bool {
	return !s.keepsSpellings && !s.op.KeepRows && !s.op.Unique && slices.ContainsFunc(s.op.Keys, isInterval)
}

// MergesIntervals reports whether reading may merge stored groups or DISTINCT values that are equal intervals.
func (s *Shape) MergesIntervals() bool { return s.hasIntervalKey() || len(s.deduplicated) > 0 }

// WithoutIntervalMerging returns the shape that reads each spelling of an interval as a value of its own.
func (s Shape) WithoutIntervalMerging() *Shape {
	s.keepsSpellings, s.deduplicated = true, nil
	return &s
}

// newResultTable returns a table for the rows of the aggregate.
func (s *Shape) newResultTable() *agg.Table {
	if s.keepsSpellings {
		return agg.NewTable(s.result)
	}
	return agg.NewTableByValue(s.result)
}

// hashesInterval reports whether equal distribution keys may be on different vnodes. That is so
// for a primary key with an interval.
func (s *Shape) hashesInterval() bool {
	return slices.ContainsFunc(s.key, func(position int) bool { return isInterval(s.op.Keys[position]) })
}

// findSortedKeys returns the value of [Shape.sortedBy].
func (v *View) findSortedKeys() []int {
	op := v.op()
	if !v.Shape.hasIntervalKey() || v.Shape.hashesInterval() || v.Shape.fed != nil {
		return nil
	}
	if op.Window != nil && v.Aggregate.Window().Operator.(plan.WindowOp).Sliced() {
		return []int{v.Time} // as [Shape.Unslice] emits them
	}
	// Pages sort an interval by length and then by representation, so later keys are not in order.
	keys := slices.Concat(v.Key(), v.rest)
	first := slices.IndexFunc(keys, func(position int) bool { return isInterval(op.Keys[position]) })
	return keys[:first+1]
}

// adaptToIntervals changes the request so that equal intervals are all read, and can be merged.
func (r *Reading) adaptToIntervals() {
	shape, keys := r.view.Shape, r.request.Keys
	if len(shape.sortedBy) > 0 {
		r.request.ByKey = true
	}
	if keys != nil && shape.hashesInterval() {
		r.keyFilter = agg.NewTableByValue(agg.NewLayout(keys.Types(), nil))
		r.keyFilter.Number(keys)
		r.request.Keys = nil
	}
}

// filterKeys keeps the groups whose distribution key is in r.keyFilter. It keeps those with a
// NULL in the key too, which a [agg.Finder] cannot look up.
func (r *Reading) filterKeys(groups column.Stream) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		var finder agg.Finder
		var f filter
		return column.Each(groups, func(b *column.Batch) error {
			keys := b.Pick(r.view.Key())
			hasNulls := slices.ContainsFunc(keys.Columns, (*column.Vector).HasNulls)
			f.rows = f.rows[:0]
			for i, group := range finder.Find(r.keyFilter, keys) {
				if group != 0 || hasNulls && hasNull(keys, i) {
					f.rows = append(f.rows, uint32(i))
				}
			}
			if len(f.rows) == 0 {
				return nil
			}
			return emit(f.keep(b, len(f.rows)))
		})
	})
}

func hasNull(b *column.Batch, row int) bool {
	return slices.ContainsFunc(b.Columns, func(v *column.Vector) bool { return v.IsNull(row) })
}

// mergeEqualKeys merges the partial results whose keys are equal, and keeps their order.
func (s *Shape) mergeEqualKeys(parts []column.Stream, memory *budget.Account) []column.Stream {
	if s.hashesInterval() {
		parts = []column.Stream{column.Concat(parts)}
	}
	return mapParts(parts, func(part column.Stream) column.Stream {
		return column.Generate(func(emit func(*column.Batch) error) error {
			table, meter := agg.NewTableByValue(s.Layout), memory.Meter()
			defer meter(0) //nolint:errcheck // less cannot fail
			err := column.Each(part, func(b *column.Batch) error {
				boundary := findLastBoundary(b.Pick(s.sortedBy))
				if boundary > 0 {
					table.Merge(b.Slice(0, boundary))
					if err := table.Each(emit); err != nil {
						return err
					}
					table.Reset()
				}
				table.Merge(b.Slice(boundary, b.Rows))
				return meter(table.Bytes())
			})
			if err != nil {
				return err
			}
			return table.Each(emit)
		})
	})
}

// findLastBoundary returns the last row whose keys differ from those of the row before, or 0.
func findLastBoundary(keys *column.Batch) int {
	if len(keys.Columns) == 0 || keys.Rows == 0 {
		return 0
	}
	last := order.AppendEqualityKey(nil, keys.Columns, keys.Rows-1)
	var previous []byte
	for row := keys.Rows - 1; row > 0; row-- {
		previous = order.AppendEqualityKey(previous[:0], keys.Columns, row-1)
		if !bytes.Equal(previous, last) {
			return row
		}
	}
	return 0
}

// newBatchMerger is [Shape.mergeEqualKeys] for batches that each have all of their groups.
func (s *Shape) newBatchMerger() Operator {
	table := agg.NewTableByValue(s.Layout)
	return func(b *column.Batch) (*column.Batch, error) {
		table.Reset()
		table.Merge(b)
		return table.Partials(0, table.Len()), nil
	}
}
