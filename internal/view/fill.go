package view

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/window"
)

// runReach bounds a run's range, and so how far from a bucket FILL may look.
func (e *edges) runReach(resample *plan.Resample) int64 {
	period, _ := e.runs.Range(0)
	reach := period.End.Sub(period.Start)
	for _, d := range []window.Duration{resample.Start, resample.End} {
		if d.Months != 0 || d.Days != 0 {
			reach += 4 * 24 * time.Hour
		}
	}
	return e.ticks(reach) + e.skew
}

// cell is a bucket of one series: a row, or else what it is filled from.
type cell struct {
	time int64
	// row is the bucket's, and before and after the nearest in its run; -1 if none.
	row, before, after int
}

// filler adds the empty buckets to keyed rows. Each run fills its own buckets, for
// the series that have a row in it. A later run's filling replaces an earlier one's,
// unless it has less to go on.
type filler struct {
	*View
	how     *catalog.Fill
	made    func(int64) bool
	within  plan.Range
	emit    func(*column.Batch) error
	rows    *column.Batch
	times   []int64
	periods []window.Period
	run     []cell
	cells   []cell // of the current series, in order, not yet emitted
	out     *column.Batch
	meter   func(bytes int) error
	held    int
}

func (f *filler) collect(b *column.Batch) error {
	const sorting = 48 // bytes for each row
	f.rows.Append(b)
	f.held += b.Bytes() + sorting*b.Rows
	return f.meter(f.held)
}

func (v *View) fill(part column.Stream, within plan.Range, p *progress, memory *budget.Account) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		types := v.keyed.Columns.Types()
		f := &filler{View: v, how: v.Definition().Fill(), made: p.made, within: within, emit: emit, rows: column.NewBatch(types), out: column.NewBatch(types)}
		f.meter = memory.Meter()
		defer f.meter(0) //nolint:errcheck // less cannot fail
		if err := column.Each(part, f.collect); err != nil || len(p.Made) == 0 {
			return err
		}
		time := v.width + v.State.Time
		f.times = f.rows.Columns[time].Ints
		series := f.rows.Pick(slices.Delete(v.keyed.Columns.Positions(), time, time+1)[v.width:])
		numbers := column.NewVector(column.Int64, f.rows.Rows)
		for i, n := range agg.NewTableByValue(agg.NewLayout(series.Types(), nil)).Number(series) {
			numbers.Ints[i] = int64(n)
		}
		rows := new(order.Sorter).Sort([]order.Key{{Vector: numbers}, {Vector: f.rows.Columns[time]}}, f.rows.Rows)
		if len(series.Columns) == 0 {
			return f.lone(rows, p.Made)
		}
		for len(rows) > 0 {
			n := 1
			for n < len(rows) && numbers.Ints[rows[n]] == numbers.Ints[rows[0]] {
				n++
			}
			if err := f.series(rows[:n]); err != nil {
				return err
			}
			rows = rows[n:]
		}
		return nil
	})
}

// touching returns the runs that may have buckets with keys in a range.
func (f *filler) touching(keys plan.Range) (first, last int64, err error) {
	e := f.edges
	keys = keys.Widen(e.skew, e.skew+1)
	return e.runs.Touching(window.Period{Start: e.instant(keys.First), End: e.instant(keys.Last)})
}

// lone fills a query with no keys, whose one series is in every run.
func (f *filler) lone(rows []uint32, made [][2]int64) error {
	keys, err := f.keysOfRuns(made[0][0], made[len(made)-1][1]+1)
	if keys = keys.And(f.within); err != nil || keys.First > keys.Last {
		return err
	}
	first, last, err := f.touching(keys)
	for _, stretch := range made {
		for n := max(first, stretch[0]); err == nil && n <= min(last, stretch[1]); n++ {
			err = f.fillRun(n, rows, true)
		}
	}
	return cmp.Or(err, f.flush(len(f.cells), rows))
}

func (f *filler) series(rows []uint32) error {
	var next int64
	for _, row := range rows {
		first, last, err := f.touching(plan.Range{}.Within(f.times[row], f.times[row]))
		for next = max(next, first); err == nil && next <= last; next++ {
			if f.made(next) {
				err = f.fillRun(next, rows, false)
			}
		}
		if err != nil {
			return err
		}
	}
	return f.flush(len(f.cells), rows)
}

func (f *filler) fillRun(n int64, rows []uint32, evenIfEmpty bool) (err error) {
	if err := f.meter(f.held); err != nil { // for the interrupt, as the cells may all be filtered out
		return err
	}
	if f.periods, err = f.edges.runs.Buckets(f.periods[:0], n); err != nil || len(f.periods) == 0 {
		return err
	}
	f.run = f.run[:0]
	before, after := -1, -1
	for _, bucket := range f.periods {
		c := cell{time: f.edges.keyOf(bucket.Start), row: -1, before: before}
		if i, found := slices.BinarySearchFunc(rows, c.time, func(row uint32, t int64) int { return cmp.Compare(f.times[row], t) }); found {
			c.row, before = int(rows[i]), int(rows[i])
		}
		f.run = append(f.run, c)
	}
	if before < 0 && !evenIfEmpty {
		return nil
	}
	for i, c := range slices.Backward(f.run) {
		if f.run[i].after = after; c.row >= 0 {
			after = c.row
		}
	}
	for _, c := range f.run {
		switch i, found := f.find(c.time); {
		case !f.within.Overlaps(c.time, c.time):
		case !found:
			f.cells = slices.Insert(f.cells, i, c)
		case c.before >= 0 && (c.after >= 0 || f.how.Method != catalog.FillLinear):
			f.cells[i] = c
		}
	}
	// No later run reaches this far back.
	if done, _ := f.find(f.run[0].time - f.fillReach); done >= column.BatchRows {
		return f.flush(done, rows)
	}
	return nil
}

func (f *filler) find(time int64) (int, bool) {
	return slices.BinarySearchFunc(f.cells, time, func(c cell, t int64) int { return cmp.Compare(c.time, t) })
}

// flush emits the first n cells of a series.
func (f *filler) flush(n int, rows []uint32) error {
	for cells := range slices.Chunk(f.cells[:n], column.BatchRows) {
		f.out.Reset(len(cells))
		for c, v := range f.out.Columns {
			for i, cell := range cells {
				v.Set(i, f.value(c, cell, rows))
			}
		}
		if err := f.emit(f.out); err != nil {
			return err
		}
	}
	f.cells = slices.Delete(f.cells, 0, n)
	return nil
}

func (f *filler) value(c int, at cell, rows []uint32) column.Value {
	v, role := f.rows.Columns[c], catalog.FillKey
	if c < f.width {
		role = f.how.Roles[c]
	} else if c == f.width+f.State.Time {
		role = catalog.FillTime
	}
	switch {
	case at.row >= 0:
		return v.Value(at.row)
	case role == catalog.FillTime:
		return column.Value{Type: v.Type, Int: at.time}
	case role == catalog.FillKey:
		return v.Value(int(rows[0]))
	case role == catalog.FillLiteral || f.how.Method == catalog.FillConstant:
		return f.how.Values[c]
	case f.how.Method == catalog.FillPrevious && at.before >= 0:
		return v.Value(at.before)
	case f.how.Method == catalog.FillLinear && at.before >= 0 && at.after >= 0:
		from := f.times[at.before]
		return between(v.Value(at.before), v.Value(at.after), at.time-from, f.times[at.after]-from)
	}
	return column.Null(v.Type)
}

// between returns the number that is part/whole of the way from a to b.
func between(a, b column.Value, part, whole int64) column.Value {
	switch {
	case a.Null || b.Null || !a.Type.IsNumber() || part < 0 || part > whole || whole == 0:
		return column.Null(a.Type)
	case a.Type.Layout() == column.FloatLayout:
		if a.Float += (b.Float - a.Float) * (float64(part) / float64(whole)); a.Type == column.Float32 {
			a.Float = float64(float32(a.Float))
		}
		return a
	}
	// An integer's Wide is zero, and so is a numeric's Int.
	weigh := func(v column.Value, weight int64) *big.Int {
		n := v.Wide.Add(decimal128.FromI64(v.Int)).BigInt()
		return n.Mul(n, big.NewInt(weight))
	}
	sum := weigh(a, whole-part)
	sum.Add(sum, weigh(b, part))
	sum.Add(sum, big.NewInt(int64(sum.Sign())*(whole/2))).Quo(sum, big.NewInt(whole))
	if a.Type.IsInteger() {
		return column.Value{Type: a.Type, Int: sum.Int64()}
	}
	return column.Value{Type: a.Type, Wide: decimal128.FromBigInt(sum)}
}
