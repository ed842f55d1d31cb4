package query

import (
	"cmp"

	"github.com/weir/weir/column"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// top gives the first rows of a sort. Each part keeps only those that may be among them.
func (x *execution) top(step *plan.Resolved, input []column.Stream) column.Stream {
	op := step.Operator.(plan.OrderByOp)
	return column.Generate(func(emit func(*column.Batch) error) error {
		best := make([]column.Stream, len(input))
		err := stream.Parallel(len(input), func(i int) error {
			o, err := newOrdering(op.Keys)
			if err != nil {
				return err
			}
			types := step.Columns.Types()
			l := &leaders{ordering: o, wanted: op.Top, kept: column.NewBatch(types), taken: column.NewBatch(types)}
			err = column.Each(input[i], func(b *column.Batch) error {
				before := l.kept.Rows
				err := l.add(b)
				return cmp.Or(err, x.memory.Take((l.kept.Rows-before)*b.Bytes()/max(b.Rows, 1)))
			})
			best[i] = l.kept.Stream()
			return err
		})
		if err != nil {
			return err
		}
		return column.Each(slice(x.sorted(step, column.Concat(best)), 0, op.Top), emit)
	})
}

// leaders holds the rows that may yet be among the first. Of equal rows the earlier wins.
type leaders struct {
	*ordering
	wanted      int64
	kept, taken *column.Batch
	// bar has the keys that a row must beat, once there have been enough rows.
	bar *column.Batch

	ahead, tied []uint32
	signs       []int8
}

func (l *leaders) add(b *column.Batch) error {
	if l.bar != nil {
		keys, err := l.program.Eval(b)
		if err != nil {
			return err
		}
		l.taken.Take(b, l.beating(keys))
		b = l.taken
	}
	// Trimming only once the rows have doubled keeps its cost per row constant.
	if l.kept.Append(b); int64(l.kept.Rows/2) < max(l.wanted, 128) {
		return nil
	}
	rows, err := l.sort(l.kept)
	if err != nil {
		return err
	}
	l.taken.Take(l.kept, rows[:l.wanted])
	l.kept = l.taken.Clone()
	bar, err := l.program.Eval(l.kept.Slice(l.kept.Rows-1, l.kept.Rows))
	if err == nil {
		l.bar = bar.Clone()
	}
	return err
}

// beating returns the rows that come before the bar. Each key looks only at the
// rows that the keys before it left tied.
func (l *leaders) beating(keys *column.Batch) []uint32 {
	l.ahead, l.tied = l.ahead[:0], column.Resize(l.tied, keys.Rows)
	for i := range l.tied {
		l.tied[i] = uint32(i)
	}
	for k, term := range l.terms {
		l.signs = column.Resize(l.signs, len(l.tied))
		compare(l.signs, keys.Columns[k], l.tied, l.bar.Columns[k], term)
		n := 0
		for i, row := range l.tied {
			if sign := l.signs[i]; sign < 0 {
				l.ahead = append(l.ahead, row)
			} else if sign == 0 {
				l.tied[n] = row
				n++
			}
		}
		l.tied = l.tied[:n]
	}
	return l.ahead
}

// compare gives each row a sign: negative if it comes before the bar's one value.
func compare(signs []int8, v *column.Vector, rows []uint32, bar *column.Vector, term plan.OrderKey) {
	direction, null := int8(1), int8(1)
	if term.Descending {
		direction = -1
	}
	if term.NullsFirst {
		null = -1
	}
	switch layout := v.Type.Layout(); {
	case bar.IsNull(0):
		for i := range signs {
			signs[i] = -null
		}
		null = 0
	case layout == column.IntLayout:
		compareOrdered(signs, v.Ints, rows, bar.Ints[0], direction)
	case layout == column.StringLayout:
		compareOrdered(signs, v.Strings, rows, bar.Strings[0], direction)
	case layout == column.FloatLayout:
		for i, row := range rows {
			signs[i] = int8(column.CompareFloats(v.Floats[row], bar.Floats[0])) * direction
		}
	case v.Type == column.Interval:
		for i, row := range rows {
			a, b := column.SpanOf(v.Wides[row]), column.SpanOf(bar.Wides[0])
			signs[i] = int8(a.Length().Cmp(b.Length())) * direction
		}
	default:
		for i, row := range rows {
			signs[i] = int8(v.Wides[row].Cmp(bar.Wides[0])) * direction
		}
	}
	if v.Nulls != nil {
		for i, row := range rows {
			if v.Nulls[row] {
				signs[i] = null
			}
		}
	}
}

func compareOrdered[T int64 | string](signs []int8, values []T, rows []uint32, bar T, direction int8) {
	for i, row := range rows {
		signs[i] = int8(cmp.Compare(values[row], bar)) * direction
	}
}
