package sql

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// rank converts a call with OVER into a column that is added under the select list.
func (p *parser) rank(name string, f *ast.FuncCall) expr.Expr {
	l, position, ranking := p.current, at(f.Location), plan.Ranking(name)
	switch {
	case !slices.Contains([]plan.Ranking{plan.RowNumber, plan.Rank, plan.DenseRank}, ranking):
		p.fail(unsupported(p.find(position, "over"), "OVER (a window function) on %s", name).WithHint("only row_number, rank and dense_rank take it"))
	case p.stored != "":
		p.fail(unsupported(position, "a window function in %s", p.stored).WithHint("use it in the query that reads the result"))
	case l == nil:
		p.misplacedRank(position)
	case f.Args != nil || f.AggStar || f.AggFilter != nil || f.AggOrder != nil:
		p.fail(fault.New(fault.UndefinedFunction, "%s takes no arguments", name).At(position))
	case f.Over.Name != "" || f.Over.Refname != "":
		p.unsupported(position, "a named window")
	case f.Over.StartOffset != nil || f.Over.EndOffset != nil:
		p.unsupported(position, "a frame on %s", name)
	}
	keys, partition := p.exprs(f.Over.PartitionClause...), len(f.Over.PartitionClause)
	var order []plan.SortKey
	for _, node := range f.Over.OrderClause {
		keys = append(keys, p.expr(node.GetSortBy().Node))
		order = append(order, p.sortKey(node.GetSortBy(), keys[len(keys)-1]))
	}
	p.countQuery(position)
	column := name + " " + strconv.Itoa(p.queries)
	l.additions = append(l.additions, addition{name: column, inputs: keys, ranks: true, position: position, add: func(rows plan.Plan, keys []expr.Expr) plan.Plan {
		for i := range order {
			order[i].Expr = keys[partition+i]
		}
		return rows.Rank(column, ranking, keys[:partition], order...)
	}})
	return expr.Col(column)
}

func (p *parser) misplacedRank(position int) {
	p.fail(fault.New(fault.Windowing, "window functions are not allowed here").
		WithHint("put it in the select list of a subquery in FROM").At(position))
}
