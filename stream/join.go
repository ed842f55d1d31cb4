package stream

import (
	"cmp"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// Join is a hash join. It holds rows of the right side, and pairs batches of the
// left side with them. It is not safe for concurrent use, but see [Join.Fork].
type Join struct {
	// Interrupt, if set, is asked now and then whether a probe should fail: one that
	// tries many pairs may go a long time without putting out a row.
	Interrupt func() error

	step  *plan.Resolved
	op    plan.JoinOp
	right *joinRows

	leftKeys, rightKeys, residual *expr.Program
	// tested has the output's columns that the residual reads.
	tested []int
	finder agg.Finder
	// pairs have equal keys; padded also has the left rows that matched nothing.
	pairs, padded pairs
	// settled is how many of the left rows need no padding any more.
	settled uint32
	own     *column.Batch
	out     column.Batch
}

// joinRows is a join's right side. Row 0 pads an outer join, and ends each list.
type joinRows struct {
	rows *column.Batch
	keys *agg.Table
	// first and last, by group plus one, and next, by row, list each key's rows.
	first, last, next []uint32
}

// pairs holds positions of rows, in the order of the left side.
type pairs struct{ left, right []uint32 }

func (p *pairs) add(left, right uint32) {
	p.left, p.right = append(p.left, left), append(p.right, right)
}
func (p *pairs) cut(n int) { p.left, p.right = p.left[:n], p.right[:n] }

// NewJoin returns the join for a [plan.JoinOp] step, with no rows on the right.
func NewJoin(step *plan.Resolved) (*Join, error) {
	j, err := (&Join{step: step, op: step.Operator.(plan.JoinOp), right: new(joinRows)}).Fork()
	if err != nil {
		return nil, err
	}
	types := make([]column.Type, len(j.op.RightKeys))
	for i, key := range j.op.RightKeys {
		types[i] = key.Type
	}
	j.right.keys = agg.NewTableByValue(agg.NewLayout(types, nil))
	j.Reset()
	return j, nil
}

// Fork returns a join that shares j's right side. They may probe at the same time,
// but not while rows are added or reset.
func (j *Join) Fork() (*Join, error) {
	f := &Join{Interrupt: j.Interrupt, step: j.step, op: j.op, right: j.right, own: column.NewBatch(j.step.Columns.Types())}
	var errs [3]error
	f.leftKeys, errs[0] = expr.Compile(j.op.LeftKeys...)
	f.rightKeys, errs[1] = expr.Compile(j.op.RightKeys...)
	if r := j.op.Residual; r != nil {
		f.residual, errs[2] = expr.Compile(*r)
		f.tested = slices.Compact(slices.Sorted(slices.Values(r.Columns())))
	}
	return f, cmp.Or(errs[:]...)
}

// Reset forgets the right side's rows.
func (j *Join) Reset() {
	r := j.right
	r.keys.Reset()
	r.first, r.last, r.next = append(r.first[:0], 0), append(r.last[:0], 0), append(r.next[:0], 0)
	r.rows = column.NewBatch(j.op.Right.Columns.Types())
	if r.rows.Reset(1); j.op.Outer {
		for _, v := range r.rows.Columns {
			v.MakeNulls()[0] = true
		}
	}
}

// Add copies rows of the right side. It may be called again between probes.
func (j *Join) Add(right *column.Batch) error {
	if right.Rows == 0 {
		return nil
	}
	keys, err := j.rightKeys.Eval(right)
	if err != nil {
		return err
	}
	r := j.right
	for _, group := range r.keys.Number(keys) {
		row := uint32(len(r.next))
		if r.next = append(r.next, 0); int(group)+1 == len(r.first) {
			r.first, r.last = append(r.first, row), append(r.last, row)
		} else if !j.op.First || j.op.Sole || j.residual != nil { // or else the key's first row is all that counts
			r.next[r.last[group+1]], r.last[group+1] = row, row
		}
	}
	r.rows.Append(right)
	return nil
}

// Probe passes a batch's joined rows to emit, in the batch's order and a bounded
// number at a time. If no key has more than one row, that is one batch at most.
func (j *Join) Probe(left *column.Batch, emit func(*column.Batch) error) error {
	if left.Rows == 0 {
		return nil
	}
	keys, err := j.leftKeys.Eval(left)
	if err != nil {
		return err
	}
	first, next, limit := j.right.first, j.right.next, max(left.Rows, column.BatchRows)
	lefts, rights, n := column.Resize(j.pairs.left, limit), column.Resize(j.pairs.right, limit), 0
	j.settled = 0
	for i, group := range j.finder.Find(j.right.keys, keys) {
		for row := first[group]; row != 0; row = next[row] {
			if n == limit {
				if err := j.flush(left, pairs{lefts, rights}, i, emit); err != nil {
					return err
				}
				n = 0
			}
			lefts[n], rights[n] = uint32(i), row
			n++
		}
	}
	j.pairs = pairs{lefts[:n], rights[:n]}
	return j.flush(left, j.pairs, left.Rows, emit)
}

// flush puts out some pairs. The first few left rows, done, will have no more.
func (j *Join) flush(left *column.Batch, p pairs, done int, emit func(*column.Batch) error) error {
	if j.Interrupt != nil {
		if err := j.Interrupt(); err != nil {
			return err
		}
	}
	if j.residual != nil && len(p.left) > 0 {
		result, err := j.residual.Eval(j.gather(left, p, j.tested))
		if err != nil {
			return err
		}
		truth, n := result.Columns[0], 0
		for i, t := range truth.Ints {
			p.left[n], p.right[n] = p.left[i], p.right[i]
			if !truth.IsNull(i) {
				n += int(t & 1)
			}
		}
		p.cut(n)
	}
	if j.op.Outer {
		if j.op.First && j.keepFirsts(&p) && j.op.Sole {
			return fault.New(fault.Cardinality, "more than one row returned by a subquery used as an expression")
		}
		p = j.pad(p, uint32(done))
	}
	if len(p.left) == 0 {
		return nil
	}
	joined := j.gather(left, p, j.step.Columns.Positions())
	if err := column.CheckText(joined.TextBytes()); err != nil {
		return err
	}
	return emit(joined)
}

// keepFirsts drops each left row's later matches, and reports whether there were any.
func (j *Join) keepFirsts(p *pairs) bool {
	all, n, unmatched := len(p.left), 0, j.settled
	for i, left := range p.left {
		if left >= unmatched {
			p.left[n], p.right[n] = left, p.right[i]
			n, unmatched = n+1, left+1
		}
	}
	p.cut(n)
	return n < all
}

// pad adds the left rows before done that have matched nothing.
func (j *Join) pad(p pairs, done uint32) pairs {
	j.padded.cut(0)
	for i, left := range p.left {
		for ; j.settled < left; j.settled++ {
			j.padded.add(j.settled, 0)
		}
		j.padded.add(left, p.right[i])
		j.settled = left + 1
	}
	for ; j.settled < done; j.settled++ {
		j.padded.add(j.settled, 0)
	}
	return j.padded
}

// gather returns the pairs' rows, in which only the given columns are filled.
func (j *Join) gather(left *column.Batch, p pairs, columns []int) *column.Batch {
	// Most look-ups find one row for each, and then the left side needs no copying.
	whole := len(p.left) == left.Rows
	for i := 0; whole && i < len(p.left); i++ {
		whole = p.left[i] == uint32(i)
	}
	j.out.Rows, j.out.Columns = len(p.left), append(j.out.Columns[:0], j.own.Columns...)
	width := len(j.step.Input.Columns)
	for _, c := range columns {
		switch {
		case c >= width:
			j.out.Columns[c].Take(j.right.rows.Columns[c-width], p.right)
		case whole:
			j.out.Columns[c] = left.Columns[c]
		default:
			j.out.Columns[c].Take(left.Columns[c], p.left)
		}
	}
	return &j.out
}
