package sql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/plan"
)

// fromItem is all or part of a FROM clause.
type fromItem struct {
	plan   plan.Plan
	tables []inputTable
	// star gives the columns that * stands for.
	star func() []inputColumn
	// end is a position that is past any join in the item.
	end int
	// rowless says that it can have no rows, whatever the database holds.
	rowless bool
}

// inputTable is a name that qualifies columns. They are found only when needed.
type inputTable struct {
	name    string
	columns func() []inputColumn
}

type inputColumn struct {
	table, name string
	// merged says that USING made it of two, one of which is table's.
	merged bool
}

func (c inputColumn) namesake(other inputColumn) bool { return c.name == other.name }

// from converts the FROM clause of the query at a position.
func (p *parser) from(items []*ast.Node, position int) fromItem {
	if len(items) == 0 {
		return fromItem{plan: plan.OneRow(), star: func() []inputColumn { return nil }}
	}
	all := p.fromItem(items[0], p.find(position, "from"))
	for _, node := range items[1:] {
		comma := p.position(p.until(p.tokenAt(all.end), ","))
		next := p.fromItem(node, min(comma, len(p.text)))
		all = p.joined(all, next, all.plan.Join(next.plan, expr.Lit(true)).At(next.end))
	}
	return all
}

// fromItem converts the item that follows the token at a position.
func (p *parser) fromItem(node *ast.Node, position int) fromItem {
	if p.depth++; p.depth > maxDepth {
		p.fail(tooDeep().At(position))
	}
	defer func() { p.depth-- }()
	switch n := node.GetNode().(type) {
	case *ast.Node_RangeVar:
		if i := p.asOf(p.tokenAt(at(n.RangeVar.Location))); i > 0 && p.isKeyword(p.tokenAt(at(n.RangeVar.Location))-1, "join") {
			p.refuseAsOf(i)
		}
		return p.table(n.RangeVar)
	case *ast.Node_RangeFunction:
		return p.tableFunction(n.RangeFunction, position)
	case *ast.Node_RangeSubselect:
		p.refuse(n.RangeSubselect.Lateral, position, "LATERAL")
		position = p.position(p.tokenAt(position) + 1)
		name := "unnamed_subquery"
		if n.RangeSubselect.Alias == nil {
			if p.unnamed++; p.unnamed > 1 {
				name += "_" + strconv.Itoa(p.unnamed)
			}
		}
		return p.aliased(p.query(n.RangeSubselect.Subquery.GetSelectStmt(), position), name, n.RangeSubselect.Alias, position)
	case *ast.Node_JoinExpr:
		return p.join(n.JoinExpr, position)
	case *ast.Node_RangeTableSample:
		p.refuse(true, position, "TABLESAMPLE")
	}
	p.refuseExpr(node)
	return fromItem{}
}

func (p *parser) table(r *ast.RangeVar) fromItem {
	name, position := p.scanned(r), at(r.Location)
	item := p.aliased(p.scan(name, r.Schemaname == "", position), p.tableName(r.Relname, position), r.Alias, position)
	if v, ok := pgcatalog.Views[name]; ok && v.Rows == nil {
		item.rowless = !slices.ContainsFunc(p.named, func(q *withQuery) bool { return q.name == name })
	}
	return item
}

// aliased makes a table of some rows, under its alias if it has one.
func (p *parser) aliased(rows plan.Plan, name string, alias *ast.Alias, position int) fromItem {
	name = cmp.Or(alias.GetAliasname(), name)
	rows = rows.As(name, names(alias.GetColnames())...).At(position)
	star := sync.OnceValue(func() (columns []inputColumn) {
		names, err := p.columns(rows)
		p.check(err, 0)
		for _, column := range names {
			columns = append(columns, inputColumn{table: name, name: column})
		}
		return columns
	})
	return fromItem{plan: rows, tables: []inputTable{{name, star}}, star: star, end: position}
}

// series converts generate_series. An alias with no list names the column too.
func (p *parser) series(call expr.Expr, named []*ast.Node, alias *ast.Alias) fromItem {
	args := call.Args
	if len(args) == 2 {
		args = append(args, expr.Lit(int32(1)))
	}
	if len(args) != 3 || named != nil {
		p.fail(fault.New(fault.UndefinedFunction, "generate_series takes a start, a stop and a step").At(call.Position))
	}
	if alias != nil && alias.Colnames == nil {
		alias.Colnames = []*ast.Node{{Node: &ast.Node_String_{String_: &ast.String{Sval: alias.Aliasname}}}}
	}
	return p.aliased(plan.Series(args[0], args[1], args[2]).At(call.Position), call.Name, alias, call.Position)
}

// windowFunctions describes TUMBLE and HOP.
var windowFunctions = map[string]struct {
	arguments      int
	takes, example string
}{
	"tumble": {3, "TUMBLE takes a source, its time column and a size", "TUMBLE(orders, order_time, INTERVAL '1 hour')"},
	"hop":    {4, "HOP takes a source, its time column, a slide and a size", "HOP(orders, order_time, INTERVAL '5 minutes', INTERVAL '1 hour')"},
}

// tableFunction converts TUMBLE, HOP or generate_series.
func (p *parser) tableFunction(r *ast.RangeFunction, from int) fromItem {
	p.refuse(r.Lateral, from, "LATERAL")
	p.refuse(r.Ordinality, from, "WITH ORDINALITY")
	p.refuse(r.IsRowsfrom, from, "ROWS FROM")
	if r.Coldeflist != nil {
		p.unsupported(p.locate(r.Coldeflist[0]), "a column definition list")
	}
	node := r.Functions[0].GetList().GetItems()[0]
	var named []*ast.Node
	if i := slices.IndexFunc(node.GetFuncCall().GetArgs(), func(arg *ast.Node) bool { return arg.GetNamedArgExpr() != nil }); i >= 0 {
		f := node.GetFuncCall()
		f.Args, named = f.Args[:i], f.Args[i:]
	}
	call := p.expr(node) // This refuses DISTINCT and the like.
	if call.Name == "generate_series" {
		return p.series(call, named, r.Alias)
	}
	function, known := windowFunctions[call.Name]
	if !known {
		name, _ := outputName(node)
		p.unsupported(call.Position, "%s in FROM", strings.ToUpper(name))
	}
	if len(call.Args) != function.arguments || call.Args[0].Op != expr.OpColumn {
		p.fail(fault.New(fault.UndefinedFunction, "%s", function.takes).WithHint("write it as %s", function.example).At(call.Position))
	}
	args, source, time := node.GetFuncCall().Args, call.Args[0].Position, call.Args[1]
	if time.Op != expr.OpColumn {
		p.unsupported(time.Position, "a window over anything but a column")
	}
	name := p.unqualified(args[0].GetColumnRef().Fields, "public", source)
	rows := p.scan(name, call.Args[0].Table == "", source)
	if slices.ContainsFunc(p.named, func(q *withQuery) bool { return q.name == name }) {
		rows = rows.As(name)
	}
	if call.Name == "hop" {
		rows = rows.Hop(time, p.duration(args[2]), p.duration(args[3]), p.windowOptions(named)...)
	} else {
		rows = rows.Tumble(time, p.duration(args[2]), p.windowOptions(named)...)
	}
	return p.aliased(rows.At(call.Position), p.tableName(name, source), r.Alias, call.Position)
}

// windowOptions converts timezone => z and origin => t.
func (p *parser) windowOptions(args []*ast.Node) []plan.WindowOption {
	var options []plan.WindowOption
	var seen []string
	for _, node := range args {
		arg := node.GetNamedArgExpr()
		if arg == nil {
			p.fail(fault.New(fault.Syntax, "positional argument cannot follow named argument").At(p.locate(node)))
		}
		switch value := p.expr(arg.Arg); {
		case slices.Contains(seen, arg.Name):
			p.fail(fault.New(fault.Syntax, "argument name %q used more than once", arg.Name).At(at(arg.Location)))
		case arg.Name == "origin":
			options = append(options, plan.WindowOrigin(value))
		case arg.Name != "timezone":
			p.fail(fault.New(fault.UndefinedFunction, "a window has no argument %q", arg.Name).
				WithHint("its named arguments are timezone and origin").At(at(arg.Location)))
		default:
			options = append(options, plan.WindowZone(p.zoneName(value)))
		}
		seen = append(seen, arg.Name)
	}
	return options
}
