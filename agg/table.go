package agg

import (
	"slices"

	"github.com/weir/weir/column"
)

// Table holds one partial result per group. It first finds the groups of a
// whole batch, then runs one tight loop per aggregate. It is not safe for
// concurrent use.
type Table struct {
	layout     *Layout
	codec      keyCodec
	index      index
	aggregates []aggregate
	slots      []uint32
	keys       *column.Batch
	out        column.Batch
	states     []column.Vector
	takenKeys  []uint64
	taken      *column.Batch
	// intervals is empty unless the table is from [NewTableByValue].
	intervals []intervalKey
}

// NewTable returns an empty table. Intervals that are equal but written differently are
// different keys in it, as they are in stored state.
func NewTable(l *Layout) *Table {
	t := &Table{layout: l, keys: column.NewBatch(l.keys), states: make([]column.Vector, len(l.types)-len(l.keys))}
	t.index.stride = keyWords(l.keys)
	t.index.cells.reset(0)
	for _, f := range l.functions {
		t.aggregates = append(t.aggregates, aggregate{accumulator: f.newAccumulator(), nullIfEmpty: !f.zeroIfEmpty})
	}
	return t
}

// Len returns the number of groups. They are numbered in order of arrival.
func (t *Table) Len() int { return t.index.groups }

// Bytes estimates the memory that the groups take.
func (t *Table) Bytes() int {
	text := t.codec.strings.bytes()
	for _, a := range t.aggregates {
		text += a.textBytes()
	}
	groupBytes := t.layout.GroupBytes() + len(t.intervals)*intervalKeyBytes
	return t.Len()*groupBytes + text*3/2
}

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	t.index.reset()
	t.codec.strings.reset()
	t.codec.nullable, t.index.stride = false, keyWords(t.layout.keys)
	for i := range t.aggregates {
		t.aggregates[i].reset()
	}
	for i := range t.intervals {
		t.intervals[i].least = t.intervals[i].least[:0]
	}
}

// Update takes in rows: the key columns, then each aggregate's arguments.
func (t *Table) Update(rows *column.Batch) {
	if rows.Rows > 0 {
		to := t.find(rows)
		t.update(to, t.Len(), rows)
	}
}

func (t *Table) update(to slots, groups int, rows *column.Batch) {
	args := rows.Columns[t.layout.Keys():]
	for i, f := range t.layout.functions {
		a := &t.aggregates[i]
		a.update(a.admit(to, groups, args[:f.arguments], f.required))
		args = args[f.arguments:]
	}
}

// UpdateAggregate is [Table.Update] for aggregate i alone: rows has the key columns, then
// its arguments. The table must have the rows' groups already.
func (t *Table) UpdateAggregate(i int, rows *column.Batch) {
	to := t.find(rows)
	a := &t.aggregates[i]
	a.update(a.admit(to, t.Len(), rows.Columns[t.layout.Keys():], t.layout.functions[i].required))
}

// Merge takes in partial results.
func (t *Table) Merge(partials *column.Batch) {
	if partials.Rows == 0 {
		return
	}
	to := t.find(partials)
	for i := range t.aggregates {
		a := &t.aggregates[i]
		a.merge(a.admit(to, t.Len(), partials.Columns[t.layout.starts[i]:t.layout.starts[i+1]], 0))
	}
}

// Lift turns each row into a partial result of its own, with no look-up. The
// table must be empty, and be [Table.Reset] once the result has been used.
func (t *Table) Lift(rows *column.Batch) *column.Batch {
	t.slots = column.Resize(t.slots, rows.Rows)
	for i := range t.slots {
		t.slots[i] = uint32(i)
	}
	t.update(slots{of: t.slots}, rows.Rows, rows)
	return t.withStates(rows.Columns[:t.layout.Keys()], 0, rows.Rows)
}

// Empty returns the partial result of no rows, for a layout with no key: an
// aggregate with no GROUP BY has one row even then.
func (l *Layout) Empty() *column.Batch {
	t := NewTable(l)
	for i := range t.aggregates {
		a := &t.aggregates[i]
		a.resize(1)
		if a.nullIfEmpty {
			a.empty = []bool{true}
		}
	}
	return t.withStates(nil, 0, 1)
}

func (t *Table) find(b *column.Batch) slots {
	t.slots = column.Resize(t.slots, b.Rows)
	same := t.index.find(t.encode(b, true), t.slots)
	for i := range t.intervals {
		t.intervals[i].update(t.slots, b)
	}
	return slots{of: t.slots, same: same}
}

func (t *Table) encode(b *column.Batch, add bool) [][]uint64 {
	keys := b.Columns[:t.layout.Keys()]
	if !t.codec.nullable && slices.ContainsFunc(keys, (*column.Vector).HasNulls) {
		t.codec.nullable = true
		t.index.widen()
	}
	return t.codec.encode(keys, b.Rows, add)
}

// Number returns each row's group, adding those that are new. It is for a layout
// with no aggregates. The result is valid until the table's next use.
func (t *Table) Number(keys *column.Batch) []uint32 {
	if keys.Rows == 0 {
		return nil
	}
	return t.find(keys).of
}

// Lookup returns the numbers of the groups that have one of the given keys.
// The result is valid until the table's next use.
func (t *Table) Lookup(keys *column.Batch) []uint32 {
	words := t.encode(keys, false)
	t.index.hash(words, 0, keys.Rows)
	t.slots = t.slots[:0]
	for i := range keys.Rows {
		if slot, found := t.index.seek(words, i); found {
			t.slots = append(t.slots, uint32(slot))
		}
	}
	return t.slots
}

// Partials returns groups lo up to hi, valid until the table's next use.
func (t *Table) Partials(lo, hi int) *column.Batch {
	t.codec.decode(t.keys.Columns, t.index.keys[lo*t.index.stride:], t.index.stride, hi-lo)
	for _, key := range t.intervals {
		copy(t.keys.Columns[key.position].Wides, key.least[lo:hi])
	}
	return t.withStates(t.keys.Columns, lo, hi)
}

// Take is like [Table.Partials], for the groups with the given numbers.
func (t *Table) Take(groups []uint32) *column.Batch {
	if t.taken == nil {
		t.taken = column.NewBatch(t.layout.types)
	}
	keys, stride := t.layout.Keys(), t.index.stride
	t.takenKeys = column.Resize(t.takenKeys, len(groups)*stride)
	for i, group := range groups {
		copy(t.takenKeys[i*stride:][:stride], t.index.keys[int(group)*stride:])
	}
	t.codec.decode(t.taken.Columns[:keys], t.takenKeys, stride, len(groups))
	for _, key := range t.intervals {
		for i, group := range groups {
			t.taken.Columns[key.position].Wides[i] = key.least[group]
		}
	}
	for i, v := range t.withStates(nil, 0, t.Len()).Columns {
		t.taken.Columns[keys+i].Take(v, groups)
	}
	t.taken.Rows = len(groups)
	return t.taken
}

// Export returns all groups. Unlike [Table.Partials], the batch stays valid while
// the table is only read, so another goroutine may use it meanwhile.
func (t *Table) Export() *column.Batch {
	all := t.Partials(0, t.Len()).Slice(0, t.Len())
	t.keys = column.NewBatch(t.layout.keys)
	return all
}

// Batches yields all groups, a batch at a time.
func (t *Table) Batches(yield func(*column.Batch) bool) {
	for lo := 0; lo < t.Len(); lo += column.BatchRows {
		if !yield(t.Partials(lo, min(lo+column.BatchRows, t.Len()))) {
			return
		}
	}
}

// Each is like [Table.Batches], and stops at an error.
func (t *Table) Each(do func(*column.Batch) error) (err error) {
	t.Batches(func(b *column.Batch) bool {
		err = do(b)
		return err == nil
	})
	return err
}

func (t *Table) withStates(keys []*column.Vector, lo, hi int) *column.Batch {
	t.out.Rows, t.out.Columns = hi-lo, append(t.out.Columns[:0], keys...)
	for _, a := range t.aggregates {
		for i, v := range a.state() {
			part := &t.states[len(t.out.Columns)-len(keys)]
			if *part = v.Slice(lo, hi); i == 0 && a.empty != nil {
				part.Nulls = a.empty[lo:hi]
			}
			t.out.Columns = append(t.out.Columns, part)
		}
	}
	return &t.out
}

// aggregate shields an accumulator from NULLs.
type aggregate struct {
	accumulator
	nullIfEmpty bool
	groups      int
	// empty marks the groups that have had no value. It is nil until a NULL
	// arrives, because until then the row that makes a group also fills it.
	empty []bool

	rows, slots []uint32
	present     []*column.Vector
}

func (a *aggregate) reset() {
	a.groups, a.empty = 0, nil
	a.resize(0)
}

// admit makes room for new groups, and drops the rows whose required column is NULL.
func (a *aggregate) admit(to slots, groups int, columns []*column.Vector, required int) (slots, []*column.Vector) {
	old := a.groups
	a.groups = groups
	a.resize(groups)
	if len(columns) > 0 && columns[required].HasNulls() {
		to, columns = a.dropNulls(to, columns, columns[required].Nulls)
		if a.empty == nil && a.nullIfEmpty {
			a.empty = make([]bool, old, groups)
		}
	}
	if a.empty != nil {
		a.empty = column.Extend(a.empty, groups)
		fill(a.empty[old:], true)
		for _, slot := range to.of {
			a.empty[slot] = false
		}
	}
	return to, columns
}

func (a *aggregate) dropNulls(to slots, columns []*column.Vector, nulls []bool) (slots, []*column.Vector) {
	rows, kept, n := column.Resize(a.rows, len(to.of)), column.Resize(a.slots, len(to.of)), 0
	for i, null := range nulls {
		rows[n], kept[n] = uint32(i), to.of[i]
		if !null {
			n++
		}
	}
	a.rows, a.slots = rows, kept
	for len(a.present) < len(columns) {
		a.present = append(a.present, new(column.Vector))
	}
	for i, v := range columns {
		a.present[i].Take(v, rows[:n])
	}
	return slots{of: kept[:n], same: to.same && n > 0}, a.present[:len(columns)]
}
