package query

import (
	"bytes"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/plan"
)

// run follows a key along sorted rows.
type run struct{ last, next []byte }

// starts reports whether a row's key differs from that of the row before.
func (r *run) starts(key []*column.Vector, row int) bool {
	r.last, r.next = order.AppendEqualityKey(r.next[:0], key, row), r.last
	return !bytes.Equal(r.last, r.next)
}

func ranked(op plan.RankOp, input column.Stream) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		program, err := expr.Compile(op.Keys...)
		if err != nil {
			return err
		}
		var (
			partition, tie run
			rows, rank     int64
			ranks          column.Vector
			out            column.Batch
		)
		return column.Each(input, func(b *column.Batch) error {
			keys, err := program.Eval(b)
			if err != nil {
				return err
			}
			ranks.Reset(column.Int64, b.Rows)
			for i := range b.Rows {
				if partition.starts(keys.Columns[:op.Partition], i) {
					rows, rank = 0, 0
				}
				if rows++; op.Ranking == plan.RowNumber || tie.starts(keys.Columns[op.Partition:], i) || rows == 1 {
					if rank++; op.Ranking != plan.DenseRank {
						rank = rows
					}
				}
				ranks.Ints[i] = rank
			}
			out.Rows, out.Columns = b.Rows, append(append(out.Columns[:0], b.Columns...), &ranks)
			return emit(&out)
		})
	})
}
