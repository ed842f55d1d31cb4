package stream

import (
	"bytes"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/window"
)

// Covering appends the windows that a slice belongs to.
type Covering func(dst []window.Span, slice int64) ([]window.Span, error)

// unslicer adds the partial results of slices up into those of windows.
type unslicer struct {
	keys     plan.WindowKeys
	series   []int
	covering Covering
	known    map[int64][]window.Span
	table    *agg.Table

	// Row rows[i] of the input goes into the window from starts[i] to ends[i].
	rows         []uint32
	starts, ends []int64
	spread       *column.Batch
}

// Unslice turns an aggregate's partial results by slice into those by window.
//
// If they come by distribution key and then time, it needs to remember only the
// windows that are still open for the latest key, and keeps each key's in time
// order. If not, it holds them all. longest bounds a window's length.
func (s *Shape) Unslice(slicesIn column.Stream, covering Covering, sorted bool, longest int64, memory *budget.Account) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		meter := memory.Meter()
		defer meter(0) //nolint:errcheck // less cannot fail
		u := &unslicer{
			keys: *s.op.Window, series: s.key, covering: covering, known: map[int64][]window.Span{},
			table: agg.NewTable(s.Layout), spread: column.NewBatch(s.Layout.Types()),
		}
		time, limit := slices.Concat(u.keys.Starts, u.keys.Ends)[0], mergeRows
		err := column.Each(slicesIn, func(b *column.Batch) error {
			for i := range b.Rows {
				if err := u.spreadRow(b.Columns[time], i); err != nil {
					return err
				}
				if len(u.rows) < column.BatchRows && i < b.Rows-1 {
					continue
				}
				u.merge(b)
				if err := meter(u.table.Bytes()); err != nil {
					return err
				}
				if sorted && u.table.Len() >= limit {
					if err := u.flush(u.stillOpen(b, i, time, longest), time, emit); err != nil {
						return err
					}
					limit = mergeRows + 2*u.table.Len()
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return u.flush(func(*column.Batch, int) bool { return false }, time, emit)
	})
}

func (u *unslicer) spreadRow(times *column.Vector, i int) (err error) {
	windows, known := u.known[times.Ints[i]]
	switch {
	case times.IsNull(i):
		windows = []window.Span{{}} // and the NULL carries over
	case !known:
		if windows, err = u.covering(nil, times.Ints[i]); len(u.known)*len(windows) > 1<<21 || len(u.known) > 1<<16 {
			clear(u.known)
		}
		u.known[times.Ints[i]] = windows
	}
	for _, w := range windows {
		u.rows, u.starts, u.ends = append(u.rows, uint32(i)), append(u.starts, w.Start), append(u.ends, w.End)
	}
	return err
}

func (u *unslicer) merge(b *column.Batch) {
	u.spread.Take(b, u.rows)
	for _, key := range u.keys.Starts {
		copy(u.spread.Columns[key].Ints, u.starts)
	}
	for _, key := range u.keys.Ends {
		copy(u.spread.Columns[key].Ints, u.ends)
	}
	u.table.Merge(u.spread)
	u.rows, u.starts, u.ends = u.rows[:0], u.starts[:0], u.ends[:0]
}

// stillOpen tells the windows that slices after row i of b could add to.
func (u *unslicer) stillOpen(b *column.Batch, i, time int, longest int64) func(*column.Batch, int) bool {
	series, times := order.AppendKey(nil, b.Pick(u.series).Columns, i), b.Columns[time]
	open := plan.Range{}.From(times.Ints[i]).Widen(longest, 0)
	var key []byte
	var of *column.Batch
	var keys []*column.Vector
	return func(windows *column.Batch, w int) bool {
		if t := windows.Columns[time]; !t.IsNull(w) && (times.IsNull(i) || t.Ints[w] < open.First) {
			return false
		}
		if of != windows {
			of, keys = windows, windows.Pick(u.series).Columns
		}
		key = order.AppendKey(key[:0], keys, w)
		return bytes.Equal(key, series)
	}
}

// flush emits the windows that are complete, in time order, and keeps the others.
func (u *unslicer) flush(open func(*column.Batch, int) bool, time int, emit func(*column.Batch) error) error {
	all := u.table.Partials(0, u.table.Len())
	var complete, kept []uint32
	for _, w := range new(order.Sorter).Sort([]order.Key{{Vector: all.Columns[time]}}, all.Rows) {
		if open(all, int(w)) {
			kept = append(kept, w)
		} else {
			complete = append(complete, w)
		}
	}
	for rows := range slices.Chunk(complete, column.BatchRows) {
		u.spread.Take(all, rows)
		if err := emit(u.spread); err != nil {
			return err
		}
	}
	u.spread.Take(all, kept)
	carried := u.spread.Clone()
	u.table.Reset()
	u.table.Merge(carried)
	return nil
}
