package sql

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// A subquery in an expression becomes a left join that adds no rows, and the expression
// reads that join's columns. Their names have spaces, so that they clash with no others.

// subquery is one that is ready to be joined. Its expressions read its rows through
// the table [inside], and may read the enclosing query's too.
type subquery struct {
	rows   plan.Plan
	on     []expr.Expr
	values []expr.Expr
	// total says that it aggregates, so that it has a value even if no row matches.
	total bool
}

const (
	inside = "this subquery"
	marker = "is there"
)

func columnOf(table, name string) expr.Expr {
	return expr.Expr{Op: expr.OpColumn, Table: table, Name: name}
}

func all(terms ...expr.Expr) expr.Expr {
	return expr.Call("and", append([]expr.Expr{expr.Lit(true), expr.Lit(true)}, terms...)...)
}

func conjuncts(e expr.Expr) (terms []expr.Expr) {
	if e.Op != expr.OpCall || e.Name != "and" {
		return []expr.Expr{e}
	}
	for _, arg := range e.Args {
		terms = append(terms, conjuncts(arg)...)
	}
	return terms
}

// subquery converts a scalar subquery, EXISTS, IN, ANY or ALL.
func (p *parser) subquery(link *ast.SubLink) expr.Expr {
	l, position := p.current, at(link.Location)
	switch {
	case p.stored != "":
		p.unsupported(position, "a subquery in an expression of %s", p.stored)
	case l == nil:
		p.fail(unsupported(position, "a subquery here").WithHint("one may be in FROM, or in an expression of a SELECT other than a join's condition"))
	case l.rowless:
		return l.unreached(position)
	case link.SubLinkType == ast.SubLinkType_ARRAY_SUBLINK:
		p.unsupported(position, "an array")
	}
	var left expr.Expr
	if link.Testexpr != nil {
		left = p.expr(link.Testexpr)
	}
	q := l.inner(link.Subselect.GetSelectStmt(), position)
	if link.SubLinkType != ast.SubLinkType_EXISTS_SUBLINK && len(q.values) != 1 {
		p.fail(fault.New(fault.Syntax, "subquery must return only one column").At(position))
	}
	if link.SubLinkType == ast.SubLinkType_EXPR_SUBLINK {
		found, value := l.join(q, true, position)
		if q.total || q.on == nil && value.Op == expr.OpColumn {
			return value
		}
		return expr.Call("case", found, value, expr.Null())
	}
	if q.total {
		p.unsupported(position, "EXISTS, IN, ANY or ALL of an aggregate that reads the enclosing query")
	}
	exists := func(terms ...expr.Expr) expr.Expr {
		narrowed := q
		narrowed.on = slices.Concat(q.on, terms)
		found, _ := l.join(narrowed, false, position)
		return found
	}
	if link.SubLinkType == ast.SubLinkType_EXISTS_SUBLINK {
		return exists()
	}
	symbol, every := "=", link.SubLinkType == ast.SubLinkType_ALL_SUBLINK
	if link.OperName != nil {
		symbol = p.builtin(link.OperName, position)
	}
	// ALL holds unless a row says otherwise. For <> that is an equality, which can be hashed.
	decisive := notIf(every, p.binary(symbol, position, left, q.values[0]))
	if every && symbol == "<>" {
		decisive = left.Eq(q.values[0])
	}
	found := exists(decisive)
	if l.filters(link) && !every {
		return found
	}
	unknown := exists(expr.Call("is null", q.values[0])).Or(expr.Call("is null", p.again(left)).And(exists()))
	return expr.Call("case", found, expr.Lit(!every), unknown, null(column.Boolean), expr.Lit(every))
}

// filters reports whether a subquery is a term of WHERE, where NULL is as good as false.
func (l *selectList) filters(link *ast.SubLink) bool {
	terms := []*ast.Node{l.statement.WhereClause}
	if and := terms[0].GetBoolExpr(); and.GetBoolop() == ast.BoolExprType_AND_EXPR {
		terms = and.Args
	}
	return slices.ContainsFunc(terms, func(term *ast.Node) bool { return term.GetSubLink() == link })
}

// join adds a subquery's join. It returns whether a row matched, and the first value.
func (l *selectList) join(q subquery, sole bool, position int) (found, value expr.Expr) {
	l.countQuery(position)
	table := "subquery " + strconv.Itoa(l.queries)
	named := func(e expr.Expr) (expr.Expr, bool) { return columnOf(table, e.Name), e.Table == inside }
	if q.on == nil {
		q.rows = q.rows.Limit(2) // No more are needed to tell none, one and too many apart.
	}
	join, on := plan.Plan.JoinFirst, placed(rewritten(l.again(all(q.on...)), named), position)
	if sole {
		join = plan.Plan.JoinSole
	}
	l.additions = append(l.additions, addition{name: table, inputs: []expr.Expr{on}, position: position, add: func(rows plan.Plan, on []expr.Expr) plan.Plan {
		return join(rows, q.rows.As(table), on[0])
	}})
	return not(expr.Call("is null", columnOf(table, marker))), rewritten(q.values[0], named)
}

// inner converts the query of a subquery.
func (l *selectList) inner(s *ast.SelectStmt, position int) (q subquery) {
	defer func(enclosing []*selectList) { l.current, l.enclosing = l, enclosing }(l.enclosing)
	l.enclosing = append(l.enclosing, l)
	if s.Op > ast.SetOperation_SETOP_NONE || s.ValuesLists != nil || s.WithClause != nil {
		q.rows = l.query(s, position)
	} else {
		l.countQuery(position)
		l.refuseClauses(s, position)
		list := l.selectList(s, position)
		if slices.ContainsFunc(slices.Concat(list.items, list.where), func(e expr.Expr) bool { return reads(e, list.isOuter) }) {
			return list.correlated(position)
		}
		q.rows = l.limited(list.rows(), s)
	}
	names, err := l.columns(q.rows)
	l.check(err, position)
	q.values = slices.Repeat([]expr.Expr{columnOf(inside, "the value")}, len(names))
	q.rows = q.rows.As(inside, "the value").Projection(expr.Col("the value"), expr.Lit(true).As(marker))
	return q
}

func (l *selectList) has(c expr.Expr) bool {
	if c.Table == "" {
		return len(l.namesakes(c.Name)) > 0
	}
	return slices.ContainsFunc(l.tables, func(t inputTable) bool { return t.name == c.Table })
}

// isOuter reports whether a column is that of the query around this one.
func (l *selectList) isOuter(c expr.Expr) bool {
	if l.has(c) {
		return false
	}
	last := len(l.enclosing) - 1
	if l.enclosing[last].has(c) {
		return true
	}
	if slices.ContainsFunc(l.enclosing, func(outer *selectList) bool { return outer.has(c) }) {
		l.unsupported(c.Position, "a column of a query more than one level out")
	}
	return false
}

// correlated converts a subquery that reads the row of the query around it. The terms
// of WHERE that do so become the condition of its join.
func (l *selectList) correlated(position int) (q subquery) {
	s := l.statement
	if s.GroupClause != nil || s.HavingClause != nil || s.DistinctClause != nil || s.SortClause != nil || s.LimitCount != nil || s.LimitOffset != nil {
		l.unsupported(position, "GROUP BY, HAVING, DISTINCT, ORDER BY, LIMIT or OFFSET in a subquery that reads the enclosing query")
	}
	isInner := func(c expr.Expr) bool { return !l.isOuter(c) }
	var outputs, own []expr.Expr
	output := func(e expr.Expr) expr.Expr {
		outputs = append(outputs, e.As("column "+strconv.Itoa(len(outputs)+1)))
		return columnOf(inside, outputs[len(outputs)-1].Alias)
	}
	// export has the subquery compute each part that reads nothing but its own row.
	export := func(e expr.Expr) (expr.Expr, bool) {
		if reads(e, l.isOuter) || !reads(e, isInner) {
			return e, false
		}
		return output(e), true
	}
	aggregates := l.aggregates(nil, l.items...)
	for _, term := range conjuncts(all(l.where...)) {
		if !reads(term, l.isOuter) {
			own = append(own, term)
			continue
		}
		q.on = append(q.on, rewritten(term, export))
		if aggregates != nil && !isKeyed(q.on[len(q.on)-1]) {
			l.unsupported(term.Position, "a condition other than = between an aggregate subquery and the enclosing query")
		}
	}
	keys := len(outputs)
	for _, item := range l.items {
		q.values = append(q.values, rewritten(item, func(e expr.Expr) (expr.Expr, bool) {
			switch {
			case aggregates == nil && e.Op == expr.OpColumn: // A row that nothing reads must not fail.
				return export(e)
			case e.Op == expr.OpColumn && isInner(e):
				l.ungrouped(e)
			case l.index(aggregates, e) < 0:
				return e, false
			case reads(e, l.isOuter):
				l.unsupported(e.Position, "an aggregate of the enclosing query's columns")
			case e.Name == "count" || e.Name == "approx_count_distinct":
				return expr.Call("coalesce", output(e), expr.Lit(0)), true
			}
			return output(e), true
		}))
	}
	q.rows = l.attach(l.plan, false, slices.Concat(own, outputs)...).Selection(all(own...))
	if q.total = aggregates != nil; q.total {
		q.rows = q.rows.Aggregate(outputs[:keys], outputs[keys:]...)
		for i, e := range outputs {
			outputs[i] = expr.Col(e.Alias)
		}
	}
	q.rows = q.rows.Projection(append(outputs, expr.Lit(true).As(marker))...)
	return q
}

// isKeyed reports whether a term of a join's condition matches one group at most.
func isKeyed(term expr.Expr) bool {
	isInside := func(c expr.Expr) bool { return c.Table == inside }
	keyed := func(key, value expr.Expr) bool { return isInside(key) && !reads(value, isInside) }
	return !reads(term, isInside) || term.Name == "=" && (keyed(term.Args[0], term.Args[1]) || keyed(term.Args[1], term.Args[0]))
}

// unreached stands for a subquery or a use of an array in a query that has no rows to
// compute it for. psql asks in this way about policies and the like.
func (l *selectList) unreached(position int) expr.Expr {
	l.skipped = position
	return expr.Null()
}
