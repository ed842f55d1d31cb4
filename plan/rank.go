package plan

import (
	"fmt"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
)

// Ranking says how rows that tie are numbered. It is the name of SQL's function.
type Ranking string

// The rankings number the values 5, 5, 7 as 1, 2, 3; as 1, 1, 3; and as 1, 1, 2.
const (
	RowNumber Ranking = "row_number"
	Rank      Ranking = "rank"
	DenseRank Ranking = "dense_rank"
)

// RankOp adds a column that numbers the rows of each partition. Its input is sorted
// by the keys, of which the first few make the partition.
type RankOp struct {
	Ranking   Ranking         `json:"Ranking"`
	Keys      []expr.Resolved `json:"Keys"`
	Partition int             `json:"Partition"`
}

// Rank numbers the rows, from 1 for each value of partition, in a new column.
func (p Plan) Rank(name string, ranking Ranking, partition []expr.Expr, order ...SortKey) Plan {
	return p.with(step{kind: rankStep, name: string(ranking), columns: []string{name}, count: int64(len(partition)),
		order: append(mapped(partition, Asc), order...)})
}

func (a *analyzer) rank(s step) error {
	op := RankOp{Ranking: Ranking(s.name), Partition: int(s.count)}
	if len(s.order) > 0 {
		if err := a.orderBy(s.order); err != nil {
			return err
		}
		op.Keys = mapped(a.plan.Operator.(OrderByOp).Keys, func(key OrderKey) expr.Resolved { return key.Expr })
	}
	names := append(a.scope.bindings(), binding{name: s.columns[0], column: len(a.plan.Columns)})
	a.addColumns(op, append(slices.Clip(a.plan.Columns), column.Field{Name: s.columns[0], Type: column.Int64}), "")
	a.scope.joined = names
	return nil
}

func (RankOp) name() string { return "Rank" }

func (r RankOp) mapExprs(f exprMap) Operator {
	r.Keys = mapped(r.Keys, f)
	return r
}

func (r RankOp) describe(*Resolved) []string {
	return []string{fmt.Sprintf("%s partition=[%s]", r.Ranking, list(r.Keys[:r.Partition], expr.Resolved.String))}
}
