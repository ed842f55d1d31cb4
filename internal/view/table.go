package view

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// These methods are for a view that stores a table's rows.

// Version is as in [stream.Table].
func (v *View) Version() uint64 { return uint64(v.State.ID)<<40 + v.State.Commits() }

// LookUp is as in [stream.Table]. A column may be [plan.RowColumn]. draft is as in [ReadOptions].
func (v *View) LookUp(keys *column.Batch, columns []int, draft *stream.Change) (*column.Batch, error) {
	wanted := v.weighted(columns, constant(1))
	found := column.NewBatch(wanted.Columns.Types())
	return found, column.Each(v.rows(side{layers: stream.Committed, change: draft, isDraft: draft != nil}, plan.Range{}, keys, wanted), func(b *column.Batch) error {
		found.Append(b)
		return nil
	})
}

// NumberRows reserves numbers for some rows of a table, and returns the first.
func (v *View) NumberRows(n int) int64 { return v.rowsNumbered.Add(int64(n)) - int64(n) }

// Succeed makes a table's new storage go on from where its old one has got to.
func (v *View) Succeed(old *View) {
	p, from := new(*v.progress.Load()), old.progress.Load()
	p.Newest, p.Live = from.Newest, from.Live
	v.rowsNumbered.Store(old.rowsNumbered.Load())
	v.progress.Store(p)
}

// around returns a request for at least the distribution keys that a change touches.
func (v *View) around(change *stream.Change) (request stream.Request, err error) {
	// Looking a key up costs as much as scanning many.
	touched, err := v.touched(side{change: change}, v.progress.Load(), int(v.State.Size()/16+column.BatchRows))
	if err == nil {
		request.Keys = v.seriesOf(touched)
	} else if !errors.Is(err, errTooMany) {
		return request, err
	}
	return request, nil
}

// Stale reports whether a change to a table retracts a row that is no longer there.
func (v *View) Stale(change *stream.Change) (stale bool, err error) {
	retracts := func(request stream.Request) (found bool, err error) {
		live := v.progress.Load().Live.Start
		request.Change = change
		reading, err := v.State.Read(request)
		if err != nil {
			return false, err
		}
		for i := 0; i < len(reading.Nodes) && err == nil; i++ {
			groups := []column.Stream{reading.Groups(i)}
			if live != never {
				groups = stream.NotBefore(groups, v.State.Time, live)
			}
			err = column.Each(groups[0], func(b *column.Batch) error {
				found = found || v.State.Shape.Retracts(b)
				return nil
			})
		}
		return found, cmp.Or(err, reading.Close())
	}
	if some, err := retracts(stream.Request{}); !some || err != nil {
		return false, err
	}
	request, err := v.around(change)
	if err != nil {
		return false, err
	}
	request.Layers = stream.Committed
	return retracts(request)
}

// Duplicate returns a primary key that a change would leave two rows with, or nil. It
// looks at the keys of the change's latest part, which may be all of it.
func (v *View) Duplicate(change, latest *stream.Change) ([]column.Value, error) {
	request, err := v.around(latest)
	if err != nil {
		return nil, err
	}
	return v.findDuplicate(side{layers: stream.Committed, change: change}, request)
}

// FindStoredDuplicate returns a primary key that a table in a store has twice, or nil. It changes nothing.
func FindStoredDuplicate(ctx context.Context, store *state.Store, definition *catalog.View) ([]column.Value, error) {
	v, err := load(store, definition, nil)
	if err != nil {
		return nil, err
	}
	v.State, err = stream.OpenToRead(store, definition.Definition())
	if err != nil {
		return nil, err
	}
	return v.findDuplicate(side{layers: stream.Committed, pool: budget.New(math.MaxInt64), interrupt: ctx.Err}, stream.Request{})
}

func (v *View) findDuplicate(s side, request stream.Request) (key []column.Value, err error) {
	var keys []int
	for _, i := range v.State.Key() {
		keys = append(keys, v.width+i)
	}
	wanted := v.keyed.Project(keys)
	request.ByKey = true
	rows, err := v.read(s, plan.Range{}, request, wanted)
	if err != nil {
		return nil, err
	}
	if slices.Contains(wanted.Columns.Types(), column.Interval) {
		key, err = findUnsortedDuplicate(column.Concat(rows.Parts), wanted.Columns.Types(), rows.memory)
		return key, cmp.Or(err, rows.Close())
	}
	found := make([][]column.Value, len(rows.Parts))
	err = stream.Parallel(len(rows.Parts), func(i int) error {
		var last, next []byte
		return column.Each(rows.Parts[i], func(b *column.Batch) error {
			for row := 0; row < b.Rows && found[i] == nil; row++ {
				if next = order.AppendKey(next[:0], b.Columns, row); bytes.Equal(next, last) {
					found[i] = copyRow(b, row)
				}
				last, next = next, last
			}
			return nil
		})
	})
	if i := slices.IndexFunc(found, func(key []column.Value) bool { return key != nil }); i >= 0 {
		key = found[i]
	}
	return key, cmp.Or(err, rows.Close())
}

// findUnsortedDuplicate is for keys with an interval, whose equal values are neither adjacent nor
// on one node.
func findUnsortedDuplicate(keys column.Stream, types []column.Type, memory *budget.Account) ([]column.Value, error) {
	seen, meter := agg.NewTableByValue(agg.NewLayout(types, nil)), memory.Meter()
	for b, err := range keys {
		if err != nil {
			return nil, err
		}
		known := seen.Len()
		for row, number := range seen.Number(b) {
			if int(number) != known+row {
				return copyRow(b, row), nil
			}
		}
		if err := meter(seen.Bytes()); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func copyRow(b *column.Batch, row int) (values []column.Value) {
	for _, v := range b.Slice(row, row+1).Clone().Columns {
		values = append(values, v.Value(0))
	}
	return values
}
