package view

import (
	"errors"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
)

// The kinds of change. The numbers are stored.
const (
	opInsert = 0
	opUpdate = 1
	opDelete = 2
)

const maxDiffText = 512 << 20

// differ finds how a commit changes a view's rows, by reading those that it may
// touch as they were and as they will be. So it serves every kind of view alike.
type differ struct {
	*View
	// changes has the view's columns, and then the kind of change.
	changes *column.Batch
	limit   int
	text    int // bytes collected
	err     error
}

func (d *differ) tooMany() error {
	return fault.New(fault.LimitExceeded, "one commit touched more than the %d rows that its history keeps", d.limit)
}

// most bounds the memory of a commit that would overflow the history anyway.
func (d *differ) most() int { return max(4*d.limit, 1<<22) }

func (d *differ) collect(into, b *column.Batch) error {
	if d.text += b.TextBytes(); d.text > maxDiffText {
		return fault.New(fault.LimitExceeded, "one commit touched more than %d MiB of text", maxDiffText>>20)
	}
	if into.Append(b); into.Rows > d.most() {
		return d.tooMany()
	}
	return nil
}

// amend adds what some new partial results change in the rows that show already.
func (d *differ) amend(before, added side) {
	after := side{layers: before.layers | added.layers, change: added.change, progress: before.progress}
	touched, err := d.touched(added, before.progress, d.most())
	if errors.Is(err, errTooMany) {
		err = d.tooMany()
	}
	if d.err = err; err == nil {
		for within, series := range d.stretches(touched) {
			d.compare(before, after, within, series)
		}
	}
}

// close adds the rows of the windows that have closed between two positions.
func (d *differ) close(before side, p *progress) {
	if !d.Definition().Emit.OnClose || p.Open == before.progress.Open {
		return
	}
	after := before
	after.progress = new(*before.progress)
	after.progress.Open = p.Open
	d.compare(before, after, plan.Range{}.From(d.edges.key(before.progress.Open)), nil)
}

// compare adds the differences between two sides, in time order.
func (d *differ) compare(before, after side, within plan.Range, series *column.Batch) {
	types := d.keyed.Columns.Types()
	rows := column.NewBatch(types) // the old ones, then the new
	collect := func(b *column.Batch) error { return d.collect(rows, b) }
	if d.err == nil {
		d.err = d.each(before, within, series, collect)
	}
	old := rows.Rows
	if d.err == nil {
		d.err = d.each(after, within, series, collect)
	}
	if d.err != nil {
		return
	}
	keys := rows.Pick(d.keyed.Columns.Positions()[d.width:])
	if d.Definition().HasPrimaryKey {
		keys = keys.Pick(d.State.Key())
	}
	numbers := agg.NewTable(agg.NewLayout(keys.Types(), nil)).Number(keys)
	var picked []uint32
	ops := &column.Vector{Type: column.Int64}
	add := func(row, op int) { picked, ops.Ints = append(picked, uint32(row)), append(ops.Ints, int64(op)) }
	stays, showsKeys := make([]bool, old), d.Definition().ShowsKeys()
	for row := old; row < rows.Rows; row++ {
		was := int(numbers[row])
		switch {
		case was >= old:
			add(row, opInsert)
		case d.same(rows, was, row):
			stays[was] = true
		case showsKeys:
			stays[was] = true
			add(row, opUpdate)
		default: // a subscriber could not tell which row was updated
			stays[was] = true
			add(was, opDelete)
			add(row, opInsert)
		}
	}
	for row, stays := range stays {
		if !stays {
			add(row, opDelete)
		}
	}
	if slices.Contains(keys.Types(), column.Interval) {
		// A key whose representation changes is deleted and inserted. To a sink both are one key.
		picked, ops.Ints = moveDeletesFirst(picked, ops.Ints)
	}
	changed := column.NewBatch(types)
	changed.Take(rows, picked)
	var byTime []order.Key
	if d.State.Time >= 0 {
		byTime = []order.Key{{Vector: changed.Columns[d.width+d.State.Time]}}
	}
	sorted := column.NewBatch(d.changes.Types())
	sorted.Take(&column.Batch{Columns: append(changed.Columns[:d.width:d.width], ops)}, new(order.Sorter).Sort(byTime, len(picked)))
	if d.changes.Append(sorted); d.changes.Rows > d.limit {
		d.err = d.tooMany()
	}
}

// moveDeletesFirst reorders rows and their kinds of change, and is otherwise stable.
func moveDeletesFirst(rows []uint32, ops []int64) (sortedRows []uint32, sortedOps []int64) {
	for _, deletes := range []bool{true, false} {
		for i, op := range ops {
			if (op == opDelete) == deletes {
				sortedRows = append(sortedRows, rows[i])
				sortedOps = append(sortedOps, op)
			}
		}
	}
	return sortedRows, sortedOps
}

func (d *differ) same(rows *column.Batch, a, b int) bool {
	for _, v := range rows.Columns[:d.width] {
		if !v.Value(a).Equal(v.Value(b)) {
			return false
		}
	}
	return true
}
