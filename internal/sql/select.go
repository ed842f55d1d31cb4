package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

const (
	badLimit     fault.Code = "2201W"
	badOffset    fault.Code = "2201X"
	badReference fault.Code = "42P10"
)

// refuseClauses fails on the clauses that no query or VALUES list may have.
func (p *parser) refuseClauses(s *ast.SelectStmt, position int) {
	p.refuse(s.Op > ast.SetOperation_SETOP_UNION, position, strings.TrimPrefix(ast.SetOperation_name[int32(s.Op)], "SETOP_"))
	p.refuse(s.IntoClause != nil, position, "INTO in a SELECT")
	p.refuse(s.WindowClause != nil, position, "WINDOW")
	p.refuse(s.LockingClause != nil, position, "FOR UPDATE or FOR SHARE")
	p.refuse(s.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES, position, "WITH TIES")
}

// selectList converts the FROM clause and the items of the SELECT that starts at
// or just after a position.
func (p *parser) selectList(s *ast.SelectStmt, position int) *selectList {
	if p.subqueries++; p.subqueries > maxSubqueries {
		p.fail(tooDeep().At(position))
	}
	defer func() { p.subqueries-- }()
	p.refuse(s.TargetList == nil, position, "SELECT with no columns")
	p.refuse(s.DistinctClause != nil && s.DistinctClause[0].GetNode() != nil, position, "DISTINCT ON")

	p.current = nil
	list := &selectList{parser: p, fromItem: p.from(s.FromClause, position), statement: s}
	p.current = list
	for _, target := range s.TargetList {
		list.add(target.GetResTarget())
	}
	if s.WhereClause != nil {
		list.where = append(list.where, p.expr(s.WhereClause))
	}
	return list
}

// group applies WHERE, GROUP BY and HAVING to some rows, with GROUP BY's terms
// after the given keys. It converts ORDER BY too, which may call for aggregates.
func (l *selectList) group(rows plan.Plan, s *ast.SelectStmt, keys ...expr.Expr) (_ plan.Plan, order []plan.SortKey, grouped bool) {
	for _, condition := range l.where {
		rows = l.attach(rows, false, condition).Selection(condition)
	}
	keys, order = l.groupKeys(keys, s.GroupClause), l.sortKeys(s.SortClause)
	var having []expr.Expr
	if s.HavingClause != nil {
		having = l.exprs(s.HavingClause)
	}
	aggregates := l.aggregates(l.aggregates(nil, l.items...), having...)
	for _, key := range order {
		aggregates = l.aggregates(aggregates, key.Expr)
	}
	for _, a := range l.additions {
		aggregates = l.aggregates(aggregates, a.inputs...)
	}
	if grouped = keys != nil || aggregates != nil || having != nil; grouped && l.additions != nil {
		rows = l.attach(rows, false, slices.Concat(keys, aggregates)...)
	}
	switch {
	case grouped && l.skipped > 0:
		l.unsupported(l.skipped, "a subquery or an array in an aggregate of this relation")
	case grouped && len(l.additions) > 0:
		rows = l.aggregateUnder(rows, keys, aggregates, l.computed(having, order))
	case grouped:
		l.unshadow(keys, l.items)
		l.unshadow(keys, having)
		for i := range order {
			order[i].Expr = l.unshadow(keys, []expr.Expr{order[i].Expr})[0]
		}
		rows = rows.Aggregate(keys, aggregates...)
	}
	if having != nil {
		rows = l.attach(rows, false, having...).Selection(having[0])
	}
	if len(l.additions) > 0 {
		for _, e := range l.computed(nil, order) {
			rows = l.attach(rows, true, *e)
		}
	}
	return rows, order, grouped
}

// computed points at the expressions that come after any aggregate.
func (l *selectList) computed(having []expr.Expr, order []plan.SortKey) (exprs []*expr.Expr) {
	for _, list := range [][]expr.Expr{l.items, having} {
		for i := range list {
			exprs = append(exprs, &list[i])
		}
	}
	for i := range order {
		exprs = append(exprs, &order[i].Expr)
	}
	return exprs
}

// queryState is what a statement's queries need to know of one another.
type queryState struct {
	// named holds the WITH queries that are in force, innermost last.
	named []*withQuery
	// queries counts those converted so far, and unnamed the subqueries with no alias.
	queries, unnamed int
	// current is the query whose expressions are being converted, if they may hold
	// subqueries. enclosing are those with a subquery under way, innermost last.
	current   *selectList
	enclosing []*selectList
}

const maxQueries = 1000

func (p *parser) countQuery(position int) {
	if p.queries++; p.queries > maxQueries {
		p.fail(fault.New(fault.LimitExceeded, "a statement can have at most %d queries and unions", maxQueries).At(position))
	}
}

// query converts the query that starts at or just after a position.
func (p *parser) query(s *ast.SelectStmt, position int) (query plan.Plan) {
	if w := s.WithClause; w != nil {
		s.WithClause = nil
		return p.with(w, func() plan.Plan { return p.query(s, p.startOf(s, position)) })
	}
	p.countQuery(position)
	p.current = nil
	switch p.refuseClauses(s, position); {
	case s.Op == ast.SetOperation_SETOP_UNION:
		query = p.union(s, position)
	case s.ValuesLists != nil:
		query = p.valuesQuery(s, position)
	default:
		query = p.selectList(s, position).rows()
	}
	return p.limited(query, s)
}

// limited applies OFFSET and LIMIT, which end a query.
func (p *parser) limited(query plan.Plan, s *ast.SelectStmt) plan.Plan {
	p.current = nil
	if n, ok := p.count(s.LimitOffset, "OFFSET", badOffset); ok {
		query = query.Offset(n)
	}
	if n, ok := p.count(s.LimitCount, "LIMIT", badLimit); ok {
		query = query.Limit(n)
	}
	return query
}

// rows converts the rest of a SELECT, as far as OFFSET and LIMIT.
func (l *selectList) rows() plan.Plan {
	s := l.statement
	query, order, grouped := l.group(l.plan, s)
	if s.DistinctClause != nil {
		query = l.distinct(query, order)
	}
	if order != nil {
		query = query.OrderBy(order...)
	}
	// Columns that share a name cannot be referred to, but a lone * can pass them on.
	if len(s.TargetList) > 1 || grouped || s.DistinctClause != nil || !l.whole || l.additions != nil || !l.starRepeatsName() {
		query = query.Projection(l.projection()...)
	}
	return query
}

// count converts the argument of LIMIT or OFFSET, unless it is absent, NULL or ALL.
func (p *parser) count(node *ast.Node, clause string, negative fault.Code) (int64, bool) {
	if node == nil {
		return 0, false
	}
	e := p.expr(node)
	if e.Op == expr.OpCast && e.Type == column.Int64 {
		e = e.Args[0]
	}
	e.Expect(column.Int64)
	value := e.Value
	switch {
	case e.Op != expr.OpLiteral || !value.Type.IsInteger() && value.Type != column.Unknown:
		p.unsupported(e.Position, "%s with anything but a constant bigint", clause)
	case value.Null:
		return 0, false
	case value.Type == column.Unknown:
		var err error
		value, err = column.Parse(column.Int64, value.Text, nil)
		p.check(err, e.Position)
	}
	if value.Int < 0 {
		p.fail(fault.New(negative, "%s must not be negative", clause).At(e.Position))
	}
	return value.Int, true
}

// aggregates adds to found the outermost aggregate calls that it does not yet hold.
func (p *parser) aggregates(found []expr.Expr, exprs ...expr.Expr) []expr.Expr {
	for _, e := range exprs {
		if e.Op != expr.OpCall || !agg.IsAggregate(e.Name) {
			found = p.aggregates(found, e.Args...)
		} else if !slices.ContainsFunc(found, e.Equal) {
			found = append(found, e)
			p.checkWidth(len(found), "a query's aggregates", e.Position)
		}
	}
	return found
}
