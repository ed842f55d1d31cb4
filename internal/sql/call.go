package sql

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

func (p *parser) function(f *ast.FuncCall) expr.Expr {
	position := at(f.Location)
	name := p.builtin(f.Funcname, position)
	if f.Over != nil {
		return p.rank(name, f)
	}
	p.refuse(f.FuncVariadic, position, "VARIADIC")
	switch special := f.Funcformat == ast.CoercionForm_COERCE_SQL_SYNTAX; {
	case f.AggStar && name != "count":
		p.fail(fault.New(fault.UndefinedFunction, "function %s(*) does not exist", name).At(position))
	case name == "count" && !f.AggStar && f.Args == nil:
		p.fail(fault.New(fault.WrongObject, "count(*) must be used to call a parameterless aggregate function").At(position))
	case slices.Contains(specialForms, name):
		p.fail(fault.New(fault.UndefinedFunction, "function %q does not exist", name).At(position))
	case special && name == "timezone" && len(f.Args) == 1:
		p.unsupported(cmp.Or(position, p.find(1, "at")), "AT LOCAL")
	case special && name == "position":
		name = "strpos" // The grammar has put the arguments in this order.
	}
	if agg.IsAggregate(name) || slices.Contains(orderedAggregates, name) {
		return p.aggregate(name, f)
	}
	p.checkScalarCall(name, f)
	if name == "make_interval" {
		return p.makeInterval(f.Args)
	}
	if name == "array_upper" && len(f.Args) == 2 {
		if e, ok := p.upperBound(f.Args); ok {
			return e
		}
	}
	args := p.exprs(f.Args...)
	if e, ok := p.catalogFunction(name, args, position); ok {
		return e
	}
	switch {
	case len(args) == 2 && name == "format_type":
		return expr.Call(name, args[0], expr.Call("coalesce", args[1], expr.Lit(int32(-1))))
	case name == "set_config":
		p.fail(unsupported(position, "set_config").WithHint("use SET"))
		return expr.Expr{}
	case len(args) == 0 && slices.Contains([]string{"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp"}, name):
		return p.clock(name+"()", position)
	case len(args) == 1 && name == "age":
		return expr.Call(name, p.clock("age() with one argument", position).Cast(column.Date), args[0])
	case len(args) == 1 && name == "date":
		return args[0].Cast(column.Date)
	default:
		return expr.Call(name, args...)
	}
}

// specialForms are the calls that a quoted function name must not reach.
var specialForms = []string{"and", "or", "not", "is null", "is distinct from", "in", "case"}

// orderedAggregates are those that take an ORDER BY, in one place or the other.
var orderedAggregates = []string{"first_value", "last_value", "approx_percentile"}

func (p *parser) aggregate(name string, f *ast.FuncCall) expr.Expr {
	position, args := at(f.Location), p.exprs(f.Args...)
	var order []plan.SortKey
	for _, node := range f.AggOrder {
		order = append(order, p.sortKey(node.GetSortBy(), p.expr(node.GetSortBy().Node)))
	}
	switch {
	case f.AggWithinGroup:
		p.refuse(name != "approx_percentile", position, "WITHIN GROUP on "+name)
		if len(args) != 1 || len(order) != 1 {
			p.fail(fault.New(fault.UndefinedFunction, "%s takes one fraction and one ORDER BY expression", name).At(position))
		}
		p.refuse(order[0].Descending, position, "DESC in "+name)
		args = []expr.Expr{order[0].Expr, args[0]}
	case name == "first_value" || name == "last_value":
		if len(args) != 1 || order == nil {
			p.fail(fault.New(fault.UndefinedFunction, "%s takes one value and an ORDER BY", name).
				WithHint("write it as %s(price ORDER BY order_time)", name).At(position))
		}
		for _, key := range order {
			args = append(args, key.Expr, expr.Lit(key.Descending), expr.Lit(key.NullsFirst))
		}
	default:
		p.refuse(order != nil, position, "ORDER BY in "+name)
	}
	call := expr.Call(name, args...)
	if f.AggDistinct {
		call = call.OfDistinct()
	}
	if f.AggFilter != nil {
		call = p.again(call.Filter(p.expr(f.AggFilter)))
		for _, arg := range call.Args {
			for i, part := range arg.Args {
				arg.Args[i] = placed(part, position)
			}
		}
	}
	return call
}

// sortKey gives an expression the direction of a term of ORDER BY.
func (p *parser) sortKey(by *ast.SortBy, e expr.Expr) plan.SortKey {
	p.refuse(by.UseOp != nil, e.Position, "USING in ORDER BY")
	descending := by.SortbyDir == ast.SortByDir_SORTBY_DESC
	return plan.SortKey{Expr: e, Descending: descending, NullsFirst: by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST ||
		descending && by.SortbyNulls != ast.SortByNulls_SORTBY_NULLS_LAST}
}

// makeInterval puts make_interval's arguments in order, with 0 for those left out.
func (p *parser) makeInterval(nodes []*ast.Node) expr.Expr {
	parts := []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}
	args := slices.Repeat([]expr.Expr{expr.Lit(int32(0))}, max(len(parts), len(nodes)))
	named := false
	for i, node := range nodes {
		position := p.locate(node)
		if arg := node.GetNamedArgExpr(); arg != nil {
			if i, node, named = slices.Index(parts, arg.Name), arg.Arg, true; i < 0 {
				p.fail(fault.New(fault.UndefinedFunction, "make_interval has no argument %q", arg.Name).Suggest(arg.Name, parts).At(position))
			}
			if args[i].Position != 0 {
				p.fail(fault.New(fault.Syntax, "argument name %q used more than once", arg.Name).At(position))
			}
		} else if named {
			p.fail(fault.New(fault.Syntax, "positional argument cannot follow named argument").At(position))
		}
		args[i] = p.expr(node)
	}
	return expr.Call("make_interval", args...)
}

// clock is the current time, which a function or a keyword asks for.
func (p *parser) clock(what string, position int) expr.Expr {
	switch {
	case p.stored != "":
		p.fail(unsupported(position, "%s in %s", what, p.stored).
			WithHint("its result would change with no change to its rows; use it in the query that reads the result"))
	case p.inDefault:
		return expr.Call("now")
	}
	p.varies = true
	return expr.Lit(p.now.Truncate(time.Microsecond))
}

// keywordName is the name of CURRENT_DATE or another function that needs no brackets.
func keywordName(f *ast.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(f.Op.String(), "SVFOP_"), "_N"))
}

func (p *parser) keyword(f *ast.SQLValueFunction) expr.Expr {
	name, position := strings.ToUpper(keywordName(f)), at(f.Location)
	if e, ok := p.catalogFunction(keywordName(f), nil, position); ok {
		return e
	}
	t, ok := map[string]column.Type{
		"CURRENT_DATE": column.Date, "CURRENT_TIMESTAMP": column.TimestampTZ, "LOCALTIMESTAMP": column.Timestamp, "LOCALTIME": column.Time,
	}[name]
	switch {
	case !ok:
		p.unsupported(position, "%s", name)
	case f.Typmod >= 0 && t == column.Time:
		p.unsupported(position, "%s with a precision", name)
	case f.Typmod >= 0:
		t.Precision = uint8(min(f.Typmod, 6))
	}
	if t == column.TimestampTZ {
		return p.clock(name, position)
	}
	return p.clock(name, position).Cast(t)
}
