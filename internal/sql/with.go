package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

const duplicateAlias fault.Code = "42712"

// withQuery is a query that WITH has named. It is written out wherever it is used.
type withQuery struct {
	name     string
	position int
	plan     plan.Plan
	// cost is what each use takes from the statement's budget.
	cost int
	used bool
}

// useCost is charged for each use beyond its tokens, since each opens its scans anew.
const useCost = 64

// with converts a WITH clause and then, with its names in force, what follows it.
func (p *parser) with(w *ast.WithClause, rest func() plan.Plan) plan.Plan {
	if w.Recursive {
		p.unsupported(at(w.Location), "WITH RECURSIVE")
	}
	outer := len(p.named)
	for _, node := range w.Ctes {
		c, budget := node.GetCommonTableExpr(), p.budget
		q := &withQuery{name: c.Ctename, position: at(c.Location)}
		p.refuse(c.SearchClause != nil, q.position, "SEARCH")
		p.refuse(c.CycleClause != nil, q.position, "CYCLE")
		if c.Ctequery.GetSelectStmt() == nil {
			p.unsupported(q.position, "a data-modifying statement in WITH")
		}
		if slices.ContainsFunc(p.named[outer:], func(other *withQuery) bool { return other.name == q.name }) {
			p.fail(fault.New(duplicateAlias, "WITH query name %q specified more than once", q.name).At(q.position))
		}
		if q.plan = p.query(c.Ctequery.GetSelectStmt(), q.position); c.Aliascolnames != nil {
			q.plan = q.plan.As(q.name, names(c.Aliascolnames)...).At(q.position)
		}
		open := p.until(p.until(p.tokenAt(q.position)+1, "as"), "(")
		q.cost = useCost + p.until(open+1, ")") - open + budget - p.budget
		p.named = append(p.named, q)
	}
	query := rest()
	for _, q := range p.named[outer:] {
		if !q.used { // Its mistakes count all the same.
			_, err := p.columns(q.plan)
			p.check(err, q.position)
		}
	}
	p.named = p.named[:outer]
	return query
}

// scan reads a relation, unless its name is bare and WITH has given it to a query.
func (p *parser) scan(name string, bare bool, position int) plan.Plan {
	if file, ok := p.file(position); ok {
		return plan.Scan(file).At(position)
	}
	for _, q := range slices.Backward(p.named) {
		if bare && q.name == name {
			if q.used, p.budget = true, p.budget-q.cost; p.budget < 0 {
				p.fail(fault.New(fault.LimitExceeded, "query is too large once its WITH queries are written out").At(position))
			}
			return q.plan
		}
	}
	return plan.Scan(name).At(position)
}
