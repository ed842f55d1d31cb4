package stream

import (
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/order"
)

// Settle turns merged partial results into one for each row of the aggregate. If
// values must be gathered, the rows come sorted by the given key, unless that is -1.
func (s *Shape) Settle(parts []column.Stream, sortBy int, memory *budget.Account) []column.Stream {
	if s.live >= 0 {
		parts = Transform(parts, func() (Operator, error) { return positive(s.live), nil })
	}
	switch {
	case s.Spread(), s.fed != nil && s.hashesInterval():
		return []column.Stream{s.gather(parts, sortBy, memory)}
	case s.fed != nil:
		return mapParts(parts, func(part column.Stream) column.Stream { return s.gather([]column.Stream{part}, sortBy, memory) })
	case s.op.KeepRows:
		return mapParts(parts, s.repeat)
	case s.hasIntervalKey():
		return s.mergeEqualKeys(parts, memory)
	}
	return parts
}

func mapParts(parts []column.Stream, f func(column.Stream) column.Stream) []column.Stream {
	mapped := make([]column.Stream, len(parts))
	for i, part := range parts {
		mapped[i] = f(part)
	}
	return mapped
}

// positive drops the groups whose rows have all been retracted.
func positive(count int) Operator {
	var f filter
	return func(b *column.Batch) (*column.Batch, error) {
		f.rows = f.rows[:0]
		for i, n := range b.Columns[count].Ints {
			if n > 0 {
				f.rows = append(f.rows, uint32(i))
			}
		}
		return f.keep(b, len(f.rows)), nil
	}
}

// Retracts reports whether some partial results take back more than they add, so
// that they make no row by themselves.
func (s *Shape) Retracts(partials *column.Batch) bool {
	if s.live < 0 {
		return false
	}
	idle := s.Layout.Idle(partials, nil)
	for i, n := range partials.Columns[s.live].Ints {
		if n <= 0 && (idle == nil || !idle[i]) {
			return true
		}
	}
	return false
}

// gather feeds each group's values to its functions.
func (s *Shape) gather(parts []column.Stream, sortBy int, memory *budget.Account) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		own, stored := len(s.op.Keys), s.Layout.Keys()
		states := len(s.result.Types()) - own - len(s.fed.Types())
		tables := make([]*agg.Table, max(len(parts), 1))
		meters := make([]func(int) error, len(tables))
		for i := range meters {
			meters[i] = memory.Meter()
			defer meters[i](0) //nolint:errcheck // less cannot fail
		}
		distinct := newDistinctValues(s, memory)
		defer distinct.release()
		err := Parallel(len(tables), func(i int) error {
			if tables[i] = s.newResultTable(); len(parts) == 0 {
				return nil
			}
			fed := agg.NewTable(s.fed)
			program, err := expr.Compile(s.values...)
			if err != nil {
				return err
			}
			return column.Each(parts[i], func(b *column.Batch) error {
				values, err := program.Eval(b)
				if err != nil {
					return err
				}
				values, err = distinct.collect(b.Columns[:own], values)
				if err != nil {
					return err
				}
				columns := slices.Concat(b.Columns[:own], b.Columns[stored:stored+states], fed.Lift(values).Columns)
				tables[i].Merge(&column.Batch{Rows: b.Rows, Columns: columns})
				fed.Reset()
				return meters[i](tables[i].Bytes())
			})
		})
		if err != nil {
			return err
		}
		for _, other := range tables[1:] {
			for partials := range other.Batches {
				tables[0].Merge(partials)
				if err := meters[0](tables[0].Bytes()); err != nil {
					return err
				}
			}
		}
		distinct.feed(tables[0])
		if sortBy < 0 {
			return tables[0].Each(emit)
		}
		all := tables[0].Export()
		for groups := range slices.Chunk(new(order.Sorter).Sort([]order.Key{{Vector: all.Columns[sortBy]}}, all.Rows), column.BatchRows) {
			if err := emit(tables[0].Take(groups)); err != nil {
				return err
			}
		}
		return nil
	})
}

// repeat gives each copy of a row. In place of the count, it has the copy's number.
func (s *Shape) repeat(part column.Stream) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		out, count := column.NewBatch(s.Layout.Types()), s.Layout.Keys()
		var rows []uint32
		var numbers []int64
		flush := func(b *column.Batch) error {
			out.Take(b, rows)
			copy(out.Columns[count].Ints, numbers)
			rows, numbers = rows[:0], numbers[:0]
			return emit(out)
		}
		return column.Each(part, func(b *column.Batch) error {
			for i, copies := range b.Columns[count].Ints {
				for n := range copies {
					if len(rows) == column.BatchRows {
						if err := flush(b); err != nil {
							return err
						}
					}
					rows, numbers = append(rows, uint32(i)), append(numbers, n)
				}
			}
			return flush(b)
		})
	})
}

// Finish computes the aggregate's columns at some positions, from what
// [Shape.Settle] gives.
func (s *Shape) Finish(parts []column.Stream, columns column.Schema, positions []int) []column.Stream {
	if len(s.op.Keys) == 0 {
		parts = []column.Stream{orEmpty(column.Concat(parts), s.result)}
	}
	return Transform(parts, func() (Operator, error) { return s.finisher(columns, positions), nil })
}

// Plain reports whether a [Seeker] and [Shape.Finishers] can read a distribution key's rows.
func (s *Shape) Plain() bool {
	return s.fed == nil && !s.op.KeepRows && len(s.op.Keys) > 0 && !s.hashesInterval()
}

// Finishers returns [Shape.Settle] and [Shape.Finish] as operators, for a plain shape.
func (s *Shape) Finishers(columns column.Schema, positions []int) (operators []Operator) {
	if s.live >= 0 {
		operators = append(operators, positive(s.live))
	}
	if s.hasIntervalKey() {
		operators = append(operators, s.newBatchMerger())
	}
	return append(operators, s.finisher(columns, positions))
}

func (s *Shape) finisher(columns column.Schema, positions []int) Operator {
	out, keys := column.NewBatch(columns.Types()), len(s.op.Keys)
	return func(partials *column.Batch) (*column.Batch, error) {
		out.Rows = partials.Rows
		for i, position := range positions {
			if position < keys {
				out.Columns[i] = partials.Columns[position]
			} else if err := s.result.Finish(s.functions[position-keys], out.Columns[i], partials); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
}

// orEmpty gives an aggregate with no GROUP BY its one row, even over no rows.
func orEmpty(groups column.Stream, layout *agg.Layout) column.Stream {
	return func(yield func(*column.Batch, error) bool) {
		for b, err := range groups {
			yield(b, err)
			return
		}
		yield(layout.Empty(), nil)
	}
}
