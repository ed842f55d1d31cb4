package sql

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// selectList is a query's output, which GROUP BY and ORDER BY may refer to.
type selectList struct {
	*parser
	fromItem
	items []expr.Expr
	names []string
	// whole says that a star has stood for all of the input.
	whole bool

	statement *ast.SelectStmt
	// where holds WHERE's condition, if there is one.
	where []expr.Expr
	// additions are those that its expressions need, until they are attached.
	additions []addition
	// skipped is the position of something that was [selectList.unreached], or 0.
	skipped int
}

// namesakes returns the input's columns that a bare name could mean.
func (l *selectList) namesakes(name string) []inputColumn {
	return slices.DeleteFunc(slices.Clone(l.star()), func(c inputColumn) bool { return c.name != name })
}

// tableOf returns the table that a column belongs to, or "" if that is not clear.
func (l *selectList) tableOf(e expr.Expr) string {
	switch {
	case e.Op != expr.OpColumn || e.Table != "" || l.tables == nil:
		return e.Table
	case len(l.tables) == 1:
		return l.tables[0].name
	}
	if found := l.namesakes(e.Name); len(found) == 1 {
		return found[0].table
	}
	return ""
}

// addStar adds the columns of a table, or with no name those of all.
func (l *selectList) addStar(table string, position int) {
	columns := l.star
	switch i := slices.IndexFunc(l.tables, func(t inputTable) bool { return t.name == table }); {
	case i >= 0:
		columns = l.tables[i].columns
	case table != "":
		l.fail(fault.New(fault.UndefinedRelation, "missing FROM-clause entry for table %q", table).At(position))
	case l.tables == nil:
		l.fail(fault.New(fault.Syntax, "SELECT * with no tables specified is not valid").At(position))
	}
	l.whole = table == "" || len(l.tables) == 1
	for _, c := range columns() {
		e := placed(expr.Col(c.name), position)
		if len(l.tables) > 1 && (!c.merged || len(l.namesakes(c.name)) > 1) {
			e.Table = c.table
		}
		l.items, l.names = append(l.items, e), append(l.names, c.name)
	}
}

func (l *selectList) add(target *ast.ResTarget) {
	position := max(at(target.Location), 1) // TABLE t has an unwritten *.
	if ref := target.Val.GetColumnRef(); ref != nil && l.reference(ref).Name == "" {
		l.addStar(l.reference(ref).Table, position)
	} else {
		l.items = append(l.items, l.item(target.Val))
		name, _ := outputName(target.Val)
		l.names = append(l.names, cmp.Or(target.Name, name))
	}
	l.checkWidth(len(l.items), "target lists", position)
}

// item converts an item, which may be the one function that gives a set of rows: a
// relation's ancestors, of which it has none.
func (l *selectList) item(node *ast.Node) expr.Expr {
	if f := node.GetFuncCall(); len(f.GetArgs()) == 1 && l.builtin(f.Funcname, at(f.Location)) == "pg_partition_ancestors" {
		l.where = append(l.where, expr.Lit(false))
		return null(column.Int64)
	}
	return l.expr(node)
}

// outputName is the name that PostgreSQL gives a column with no alias. A weak one
// gives way to that of a cast or a CASE around it.
func outputName(node *ast.Node) (name string, strong bool) {
	last := func(parts []*ast.Node) string { return parts[len(parts)-1].GetString_().GetSval() }
	var inner *ast.Node
	name = "?column?"
	switch n := node.GetNode().(type) {
	case *ast.Node_ColumnRef:
		return last(n.ColumnRef.Fields), true
	case *ast.Node_FuncCall:
		return last(n.FuncCall.Funcname), true
	case *ast.Node_SqlvalueFunction:
		return keywordName(n.SqlvalueFunction), true
	case *ast.Node_CoalesceExpr:
		return "coalesce", true
	case *ast.Node_MinMaxExpr:
		return extremes[n.MinMaxExpr.Op], true
	case *ast.Node_AExpr:
		if n.AExpr.Kind == ast.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *ast.Node_CollateClause:
		return outputName(n.CollateClause.Arg)
	case *ast.Node_SubLink:
		if n.SubLink.SubLinkType == ast.SubLinkType_EXISTS_SUBLINK {
			return "exists", true
		}
		if targets := n.SubLink.Subselect.GetSelectStmt().GetTargetList(); n.SubLink.Testexpr == nil && targets != nil {
			name, _ = outputName(targets[0].GetResTarget().Val)
			return cmp.Or(targets[0].GetResTarget().Name, name, "?column?"), true
		}
	case *ast.Node_TypeCast:
		inner, name = n.TypeCast.Arg, last(n.TypeCast.TypeName.Names)
	case *ast.Node_CaseExpr:
		inner, name = n.CaseExpr.Defresult, "case"
	}
	if inner != nil {
		if innerName, strong := outputName(inner); strong {
			return innerName, true
		}
	}
	return name, false
}

func (l *selectList) starRepeatsName() bool {
	return len(slices.Compact(slices.Sorted(slices.Values(l.names)))) < len(l.names)
}

func (l *selectList) projection() []expr.Expr {
	columns := make([]expr.Expr, len(l.items))
	for i, item := range l.items {
		columns[i] = item.As(l.names[i])
	}
	return columns
}

// same is like Equal, but takes t.c and c for one column.
func (l *selectList) same(a, b expr.Expr) bool {
	return a.Op == b.Op && a.Name == b.Name && (a.Table == b.Table || l.tableOf(a) == l.tableOf(b)) &&
		a.Distinct == b.Distinct && a.Type == b.Type && a.Value.Equal(b.Value) && slices.EqualFunc(a.Args, b.Args, l.same)
}

func (l *selectList) index(list []expr.Expr, e expr.Expr) int {
	return slices.IndexFunc(list, func(item expr.Expr) bool { return l.same(item, e) })
}

// term converts a term of GROUP BY or ORDER BY, where a number or a bare name may
// stand for an item. Only in GROUP BY does an input column win over an item.
func (l *selectList) term(node *ast.Node, clause string) expr.Expr {
	e := l.expr(node)
	if c := node.GetAConst(); c != nil {
		if c.GetIval() == nil {
			l.fail(fault.New(fault.Syntax, "non-integer constant in %s", clause).At(e.Position))
		}
		if n := e.Value.Int; n < 1 || n > int64(len(l.items)) {
			l.fail(fault.New(badReference, "%s position %d is not in select list", clause, n).At(e.Position))
		}
		return l.again(l.items[e.Value.Int-1])
	}
	if e.Op != expr.OpColumn || e.Table != "" {
		return e
	}
	var named []expr.Expr
	for i, item := range l.items {
		if l.names[i] == e.Name {
			named = append(named, item)
		}
	}
	allAre := func(e expr.Expr) bool {
		return !slices.ContainsFunc(named, func(item expr.Expr) bool { return !l.same(item, e) })
	}
	if allAre(e) || clause == "GROUP BY" && len(l.namesakes(e.Name)) > 0 {
		return e
	}
	if !allAre(named[0]) {
		l.fail(fault.New(fault.AmbiguousColumn, "%s %q is ambiguous", clause, e.Name).At(e.Position))
	}
	return l.again(named[0])
}

// groupKeys adds the terms of GROUP BY to keys, leaving out repeats.
func (l *selectList) groupKeys(keys []expr.Expr, terms []*ast.Node) []expr.Expr {
	for _, node := range terms {
		if row := node.GetRowExpr(); row.GetRowFormat() == ast.CoercionForm_COERCE_IMPLICIT_CAST {
			keys = l.groupKeys(keys, row.Args)
			continue
		}
		key := l.term(node, "GROUP BY")
		if i := l.index(l.items, key); i >= 0 && key.Op != expr.OpColumn {
			key.Alias = l.names[i]
		}
		if l.index(keys, key) < 0 {
			keys = append(keys, key)
			l.checkWidth(len(keys), "GROUP BY", key.Position)
		}
	}
	return keys
}

// unshadow qualifies each column that has the name of a key's alias. Above an
// aggregate a plan would take it for that key, but SQL means the input's column.
func (l *selectList) unshadow(keys, exprs []expr.Expr) []expr.Expr {
	for i, e := range exprs {
		if e.Op == expr.OpColumn && slices.ContainsFunc(keys, func(key expr.Expr) bool { return key.Alias == e.Name }) {
			if exprs[i].Table = l.tableOf(e); exprs[i].Table == "" && l.tables != nil {
				if len(l.namesakes(e.Name)) > 1 {
					l.fail(fault.New(fault.AmbiguousColumn, "column reference %q is ambiguous", e.Name).At(e.Position))
				}
				exprs[i].Table = l.tables[0].name
			}
		}
		exprs[i].Args = l.unshadow(keys, slices.Clone(e.Args))
	}
	return exprs
}

func (l *selectList) sortKeys(terms []*ast.Node) []plan.SortKey {
	var keys []plan.SortKey
	for _, node := range terms {
		by := node.GetSortBy()
		key := l.sortKey(by, l.term(by.Node, "ORDER BY"))
		keys = append(keys, key)
		l.checkWidth(len(keys), "ORDER BY", key.Expr.Position)
	}
	return keys
}

// distinct computes the items and groups by all of them. It changes the items
// and the sort keys into references to the result.
func (l *selectList) distinct(query plan.Plan, order []plan.SortKey) plan.Plan {
	computed, refs := l.projection(), make([]expr.Expr, len(l.items))
	for i, name := range uniqueNames(l.names) {
		computed[i].Alias, refs[i] = name, placed(expr.Col(name), computed[i].Position)
	}
	for i, key := range order {
		item := l.index(l.items, key.Expr)
		if item < 0 {
			l.fail(fault.New(badReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list").At(key.Expr.Position))
		}
		order[i].Expr = refs[item]
	}
	l.items = refs
	return query.Projection(computed...).Aggregate(refs)
}

// uniqueNames numbers each name that has come before.
func uniqueNames(names []string) []string {
	unique, taken := slices.Clone(names), map[string]bool{}
	for i := range unique {
		for taken[unique[i]] {
			unique[i] += "_" + strconv.Itoa(i+1)
		}
		taken[unique[i]] = true
	}
	return unique
}
