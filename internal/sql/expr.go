package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgcatalog"
)

// placed gives a position to e, and to the parts of it that were not written out.
func placed(e expr.Expr, position int) expr.Expr {
	if e.Position == 0 && position > 0 {
		e.Position = position
		for i, arg := range e.Args {
			e.Args[i] = placed(arg, position)
		}
	}
	return e
}

func not(e expr.Expr) expr.Expr { return expr.Call("not", e) }

func notIf(negated bool, e expr.Expr) expr.Expr {
	if negated {
		return not(e)
	}
	return e
}

// locate returns the position of any node that has one, or 0.
func (p *parser) locate(node *ast.Node) int {
	m := node.ProtoReflect()
	if field := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); field != nil {
		if located, ok := m.Get(field).Message().Interface().(interface{ GetLocation() int32 }); ok && located.GetLocation() >= 0 {
			return at(located.GetLocation())
		}
	}
	for _, inner := range []*ast.Node{node.GetAIndirection().GetArg(), node.GetTypeCast().GetArg()} {
		if inner != nil {
			return p.locate(inner)
		}
	}
	return 0
}

func (p *parser) exprs(nodes ...*ast.Node) []expr.Expr {
	list := make([]expr.Expr, len(nodes))
	for i, node := range nodes {
		list[i] = p.expr(node)
	}
	return list
}

func (p *parser) expr(node *ast.Node) expr.Expr {
	if p.depth++; p.depth > maxDepth {
		p.fail(tooDeep().At(p.locate(node)))
	}
	defer func() { p.depth-- }()
	switch n := node.GetNode().(type) {
	case *ast.Node_AConst:
		return p.literal(n.AConst)
	case *ast.Node_ColumnRef:
		return p.column(n.ColumnRef)
	case *ast.Node_TypeCast:
		return p.cast(n.TypeCast)
	case *ast.Node_AExpr:
		return placed(p.operator(n.AExpr), at(n.AExpr.Location))
	case *ast.Node_FuncCall:
		return placed(p.function(n.FuncCall), at(n.FuncCall.Location))
	case *ast.Node_SqlvalueFunction:
		return placed(p.keyword(n.SqlvalueFunction), at(n.SqlvalueFunction.Location))
	case *ast.Node_ParamRef:
		return p.parameter(n.ParamRef)
	case *ast.Node_AIndirection:
		if e, ok := p.subscript(n.AIndirection); ok {
			return e
		}
	case *ast.Node_CollateClause:
		return p.collated(n.CollateClause)
	case *ast.Node_SubLink:
		return placed(p.subquery(n.SubLink), at(n.SubLink.Location))
	case *ast.Node_CaseExpr:
		return placed(p.conditional(n.CaseExpr), at(n.CaseExpr.Location))
	case *ast.Node_BooleanTest:
		return placed(p.booleanTest(n.BooleanTest), at(n.BooleanTest.Location))
	case *ast.Node_NullTest:
		negated := n.NullTest.Nulltesttype == ast.NullTestType_IS_NOT_NULL
		return placed(notIf(negated, expr.Call("is null", p.expr(n.NullTest.Arg))), at(n.NullTest.Location))
	case *ast.Node_BoolExpr:
		return placed(expr.Call(connectives[n.BoolExpr.Boolop], p.exprs(n.BoolExpr.Args...)...), at(n.BoolExpr.Location))
	case *ast.Node_CoalesceExpr:
		return placed(expr.Call("coalesce", p.exprs(n.CoalesceExpr.Args...)...), at(n.CoalesceExpr.Location))
	case *ast.Node_MinMaxExpr:
		return placed(expr.Call(extremes[n.MinMaxExpr.Op], p.exprs(n.MinMaxExpr.Args...)...), at(n.MinMaxExpr.Location))
	}
	p.refuseExpr(node)
	return expr.Expr{}
}

var (
	connectives = map[ast.BoolExprType]string{ast.BoolExprType_AND_EXPR: "and", ast.BoolExprType_OR_EXPR: "or", ast.BoolExprType_NOT_EXPR: "not"}
	extremes    = map[ast.MinMaxOp]string{ast.MinMaxOp_IS_GREATEST: "greatest", ast.MinMaxOp_IS_LEAST: "least"}
)

func (p *parser) refuseExpr(node *ast.Node) {
	position := p.locate(node)
	what := strings.ToUpper(p.spelling(p.tokenAt(position))) // Most forms start with their keyword.
	switch node.GetNode().(type) {
	case *ast.Node_AArrayExpr:
		what = "an array"
	case *ast.Node_AIndirection:
		what = "a subscript or a field of a value"
	case *ast.Node_RowExpr:
		what = "a row constructor"
	case *ast.Node_NamedArgExpr:
		what = "the named argument " + node.GetNamedArgExpr().Name
	case *ast.Node_JsonIsPredicate:
		what = "IS JSON"
	case *ast.Node_JsonArrayAgg:
		what, position = "aggregate function json_arrayagg", at(node.GetJsonArrayAgg().GetConstructor().GetLocation())
	case *ast.Node_JsonObjectAgg:
		what, position = "aggregate function json_objectagg", at(node.GetJsonObjectAgg().GetConstructor().GetLocation())
	case *ast.Node_GroupingSet:
		what = "grouping by ROLLUP, CUBE, GROUPING SETS or ()"
	case *ast.Node_SetToDefault:
		p.fail(fault.New(fault.Syntax, "DEFAULT is not allowed in this context").At(position))
	}
	p.unsupported(position, "%s", what)
}

// reference converts a column or a star. The name is empty for * and t.*.
func (p *parser) reference(ref *ast.ColumnRef) expr.Expr {
	last := len(ref.Fields) - 1
	e := placed(expr.Col(ref.Fields[last].GetString_().GetSval()), at(ref.Location))
	if last > 0 {
		schema := ref.Fields[0].GetString_().GetSval()
		if pgcatalog.Schemas[schema] == 0 {
			schema = pgcatalog.Public
		}
		e.Table = p.unqualified(ref.Fields[:last], schema, e.Position)
	}
	return e
}

func (p *parser) column(ref *ast.ColumnRef) expr.Expr {
	e := p.reference(ref)
	if e.Name == "" {
		p.unsupported(e.Position, "* inside an expression")
	}
	if p.inDefault {
		p.fail(fault.New(fault.Unsupported, "cannot use column reference in DEFAULT expression").At(e.Position))
	}
	return e
}

func (p *parser) conditional(c *ast.CaseExpr) expr.Expr {
	var subject expr.Expr
	if c.Arg != nil {
		subject = p.expr(c.Arg)
	}
	args := make([]expr.Expr, 0, 2*len(c.Args)+1)
	for _, node := range c.Args {
		when := node.GetCaseWhen()
		condition := p.expr(when.Expr)
		if c.Arg != nil {
			condition = placed(p.again(subject).Eq(condition), at(when.Location))
		}
		args = append(args, condition, p.expr(when.Result))
	}
	otherwise := expr.Null()
	if c.Defresult != nil {
		otherwise = p.expr(c.Defresult)
	}
	return expr.Call("case", append(args, otherwise)...)
}

func (p *parser) booleanTest(t *ast.BooleanTest) expr.Expr {
	value := expr.Lit(column.Null(column.Boolean))
	test := t.Booltesttype.String()
	if !strings.HasSuffix(test, "UNKNOWN") {
		value = expr.Lit(strings.HasSuffix(test, "TRUE"))
	}
	return notIf(!strings.HasPrefix(test, "IS_NOT"), expr.Call("is distinct from", p.expr(t.Arg), value))
}

func (p *parser) operator(n *ast.A_Expr) expr.Expr {
	position := at(n.Location)
	symbol := p.builtin(n.Name, position)
	if n.Lexpr == nil {
		if symbol != "-" && symbol != "+" {
			p.unsupported(position, "the prefix operator %s", symbol)
		}
		return expr.Call(symbol, p.expr(n.Rexpr))
	}
	left := p.expr(n.Lexpr)
	switch n.Kind {
	case ast.A_Expr_Kind_AEXPR_OP:
		return p.binary(symbol, position, left, p.expr(n.Rexpr))
	case ast.A_Expr_Kind_AEXPR_LIKE, ast.A_Expr_Kind_AEXPR_ILIKE:
		if f := n.Rexpr.GetFuncCall(); f != nil && slices.Equal(names(f.Funcname), []string{"pg_catalog", "like_escape"}) {
			return p.binary(symbol, position, append([]expr.Expr{left}, p.function(f).Args...)...)
		}
		return p.binary(symbol, position, left, p.expr(n.Rexpr))
	case ast.A_Expr_Kind_AEXPR_DISTINCT, ast.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return notIf(n.Kind == ast.A_Expr_Kind_AEXPR_NOT_DISTINCT, expr.Call("is distinct from", left, p.expr(n.Rexpr)))
	case ast.A_Expr_Kind_AEXPR_NULLIF:
		return expr.Call("nullif", left, p.expr(n.Rexpr))
	case ast.A_Expr_Kind_AEXPR_IN:
		return notIf(symbol == "<>", left.In(p.exprs(n.Rexpr.GetList().GetItems()...)...))
	case ast.A_Expr_Kind_AEXPR_OP_ANY, ast.A_Expr_Kind_AEXPR_OP_ALL:
		return p.quantified(n, symbol, left)
	case ast.A_Expr_Kind_AEXPR_SIMILAR:
		p.unsupported(position, "SIMILAR TO")
	}
	bounds := p.exprs(n.Rexpr.GetList().GetItems()...)
	within := left.Ge(bounds[0]).And(p.again(left).Le(bounds[1]))
	if strings.HasSuffix(symbol, "SYMMETRIC") {
		within = within.Or(p.again(left.Between(bounds[1], bounds[0])))
	}
	return notIf(strings.HasPrefix(symbol, "NOT"), within)
}

// binary applies an infix operator. LIKE may have its escape as a third argument.
func (p *parser) binary(symbol string, position int, args ...expr.Expr) expr.Expr {
	switch symbol {
	case "+", "-", "*", "/", "%", "^", "||", "=", "<>", "<", "<=", ">", ">=":
	case "~", "!~", "~*", "!~*":
		return notIf(symbol[0] == '!', expr.Call(strings.TrimPrefix(symbol, "!"), args...))
	case "~~", "!~~":
		return notIf(symbol[0] == '!', expr.Call("like", args...))
	case "~~*", "!~~*":
		return notIf(symbol[0] == '!', expr.Call("ilike", args...))
	default:
		p.unsupported(position, "the operator %s", symbol)
	}
	return expr.Call(symbol, args...)
}

// quantified converts left op ANY (ARRAY[...]), and the same with ALL.
func (p *parser) quantified(n *ast.A_Expr, symbol string, left expr.Expr) expr.Expr {
	list, all := p.elements(n.Rexpr), n.Kind == ast.A_Expr_Kind_AEXPR_OP_ALL
	switch {
	case len(list) == 0 && p.current != nil && p.current.rowless:
		return p.current.unreached(at(n.Location))
	case len(list) == 0:
		p.unsupported(p.locate(n.Rexpr), "ANY or ALL of anything but ARRAY[value, ...]")
	case symbol == "=" && !all, symbol == "<>" && all:
		return notIf(all, left.In(list...))
	}
	for i, element := range list {
		list[i] = p.binary(symbol, at(n.Location), p.again(left), element)
	}
	// The neutral term makes two arguments of one, and has its type checked.
	if list = append(list, expr.Lit(all)); all {
		return expr.Call("and", list...)
	}
	return expr.Call("or", list...)
}
