package sql

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/internal/setting"
)

// What an expression asks of the session or the catalog is answered as the statement
// is read, like now(), and becomes constants.

// database is the session's view of things, which a function or a cast asks for.
func (p *parser) database(what string, position int) *pgcatalog.Database {
	p.varies = true
	if p.stored != "" || p.inDefault {
		p.fail(unsupported(position, "%s in %s", what, cmp.Or(p.stored, "a DEFAULT")).
			WithHint("its result depends on the session or the catalog, and not on the rows"))
	}
	if p.describeDatabase == nil {
		p.unsupported(position, "%s outside a session", what)
	}
	return p.describeDatabase()
}

func text(s string) expr.Expr { return expr.Lit(column.Value{Type: column.String, Text: s}) }

func null(t column.Type) expr.Expr { return expr.Lit(column.Null(t)) }

// catalogCall is a call of one of [catalogFunctions].
type catalogCall struct {
	*parser
	*pgcatalog.Database
	args     []expr.Expr
	position int
}

type catalogFunction struct {
	// least and most bound the number of arguments.
	least, most int
	convert     func(c catalogCall) expr.Expr
}

func always(least, most int, result expr.Expr) catalogFunction {
	return catalogFunction{least, most, func(catalogCall) expr.Expr { return result }}
}

var currentUser = catalogFunction{0, 0, func(c catalogCall) expr.Expr { return text(c.User) }}

var currentDatabase = catalogFunction{0, 0, func(c catalogCall) expr.Expr { return text(c.Name) }}

var catalogFunctions = map[string]catalogFunction{
	"version":          always(0, 0, text("PostgreSQL "+setting.ServerVersion)),
	"current_schema":   always(0, 0, text(pgcatalog.Public)),
	"current_database": currentDatabase, "current_catalog": currentDatabase,
	"current_user": currentUser, "session_user": currentUser, "current_role": currentUser, "user": currentUser,
	"current_setting":   {1, 2, catalogCall.setting},
	"pg_backend_pid":    {0, 0, func(c catalogCall) expr.Expr { return expr.Lit(c.ProcessID) }},
	"pg_is_in_recovery": always(0, 0, expr.Lit(false)),

	"pg_get_userbyid":     {1, 1, func(c catalogCall) expr.Expr { return c.nameOf(c.Roles()) }},
	"pg_encoding_to_char": {1, 1, func(c catalogCall) expr.Expr { return c.nameOf(map[string]int64{"UTF8": pgcatalog.UTF8}) }},
	"pg_table_is_visible": {1, 1, catalogCall.visible},
	"pg_type_is_visible":  {1, 1, func(c catalogCall) expr.Expr { return c.lookUp(column.Boolean, each(typeOIDs(), expr.Lit(true))) }},
	"to_regclass":         {1, 1, func(c catalogCall) expr.Expr { return c.oidOf("regclass", true) }},
	"to_regtype":          {1, 1, func(c catalogCall) expr.Expr { return c.oidOf("regtype", true) }},
	// The catalog holds an expression as its text.
	"pg_get_expr": {2, 3, func(c catalogCall) expr.Expr { return c.args[0].Cast(column.String) }},
	"pg_get_constraintdef": {1, 2, func(c catalogCall) expr.Expr {
		return c.ofKey(func(r pgcatalog.Relation) string { return "PRIMARY KEY " + r.KeyColumns() })
	}},
	"pg_get_indexdef": {1, 3, catalogCall.indexDefinition},

	// These ask about what weir does not have, or does not measure by relation.
	"obj_description": always(1, 2, null(column.String)), "col_description": always(2, 2, null(column.String)),
	"pg_get_statisticsobjdef_columns": always(1, 1, null(column.String)),
	"pg_relation_is_publishable":      always(1, 1, expr.Lit(false)),
	"array_to_string":                 {2, 3, func(c catalogCall) expr.Expr { return c.ofNullArray(column.String) }},
	"array_length":                    {2, 2, func(c catalogCall) expr.Expr { return c.ofNullArray(column.Int32) }},
	"pg_table_size":                   always(1, 1, null(column.Int64)),
}

// catalogFunction converts a call, if it is of one of [catalogFunctions].
func (p *parser) catalogFunction(name string, args []expr.Expr, position int) (e expr.Expr, ok bool) {
	f, ok := catalogFunctions[name]
	if !ok {
		return e, false
	}
	if len(args) < f.least || len(args) > f.most {
		p.fail(fault.New(fault.UndefinedFunction, "function %s does not take %d arguments", name, len(args)).At(position))
	}
	return f.convert(catalogCall{p, p.database(name, position), args, position}), true
}

// constant returns an argument that must be known as the statement is read.
func (c catalogCall) constant(i int, t column.Type) column.Value {
	r, err := c.args[i].Cast(t).Resolve(nil, nil)
	if fault.Is(err, fault.UndefinedColumn) {
		c.unsupported(c.args[i].Position, "anything but a constant here")
	}
	if err == nil {
		r, err = r.Fold()
	}
	c.check(err, c.position)
	return r.Value
}

func (c catalogCall) setting() expr.Expr {
	name := c.constant(0, column.String)
	if i := slices.IndexFunc(c.Settings, func(s setting.Setting) bool { return strings.EqualFold(s.Name, name.Text) }); i >= 0 {
		return text(c.Settings[i].Value)
	}
	if missingOK := len(c.args) == 2 && c.constant(1, column.Boolean).Int != 0; !missingOK && !name.Null {
		_, err := setting.Defaults().Get(name.Text)
		c.check(err, c.position)
	}
	return null(column.String)
}

// ofNullArray is a function of the only array that weir has: NULL, as the catalog's
// lists of privileges are.
func (c catalogCall) ofNullArray(result column.Type) expr.Expr {
	if array := c.args[0]; !array.Value.Null && !slices.Contains([]string{"datacl", "nspacl", "relacl", "attacl"}, array.Name) {
		c.unsupported(array.Position, "an array")
	}
	return null(result)
}

// lookUp gives the result for the OID that is the first argument, or else NULL.
func (c catalogCall) lookUp(t column.Type, results map[int64]expr.Expr) expr.Expr {
	var args []expr.Expr
	for _, oid := range slices.Sorted(maps.Keys(results)) {
		args = append(args, c.again(c.args[0]).Eq(expr.Lit(int(oid))), results[oid])
	}
	if args == nil {
		return null(t)
	}
	return expr.Call("case", append(args, null(t))...)
}

func each(oids map[string]int64, result expr.Expr) map[int64]expr.Expr {
	results := map[int64]expr.Expr{}
	for _, oid := range oids {
		results[oid] = result
	}
	return results
}

func (c catalogCall) nameOf(oids map[string]int64) expr.Expr {
	names := map[int64]expr.Expr{}
	for name, oid := range oids {
		names[oid] = text(name)
	}
	return c.lookUp(column.String, names)
}

func (c catalogCall) visible() expr.Expr {
	var visible, hidden []expr.Expr
	for name, oid := range c.objects("regclass") {
		if strings.HasPrefix(name, pgcatalog.Information+".") {
			hidden = append(hidden, expr.Lit(int(oid)))
		} else {
			visible = append(visible, expr.Lit(int(oid)))
		}
	}
	return expr.Call("case", c.args[0].In(visible...), expr.Lit(true), c.again(c.args[0]).In(hidden...), expr.Lit(false), expr.Null())
}

func (c catalogCall) ofKey(spell func(pgcatalog.Relation) string) expr.Expr {
	texts := map[int64]expr.Expr{}
	for r := range c.Relations {
		if len(r.PrimaryKey) > 0 {
			texts[r.KeyOID()] = text(spell(r))
		}
	}
	return c.lookUp(column.String, texts)
}

func (c catalogCall) indexDefinition() expr.Expr {
	whole := c.ofKey(func(r pgcatalog.Relation) string {
		return "CREATE UNIQUE INDEX " + pgcatalog.Quote(r.KeyName()) + " ON " + pgcatalog.Quote(r.Name) + " USING " + pgcatalog.KeyMethod + " " + r.KeyColumns()
	})
	if len(c.args) == 1 {
		return whole
	}
	// The second argument picks one column, unless it is 0.
	var names []expr.Expr
	for r := range c.Relations {
		for i, name := range r.PrimaryKey {
			names = append(names, c.again(c.args[0].Eq(expr.Lit(int(r.KeyOID()))).And(c.args[1].Eq(expr.Lit(i+1)))), text(pgcatalog.Quote(name)))
		}
	}
	return expr.Call("case", slices.Concat([]expr.Expr{c.args[1].Eq(expr.Lit(0)), whole}, names, []expr.Expr{null(column.String)})...)
}

// elements converts an array that is known as the statement is read: ARRAY[...] or
// current_schemas(). It returns nothing for any other.
func (p *parser) elements(node *ast.Node) []expr.Expr {
	f := node.GetFuncCall()
	if len(f.GetArgs()) != 1 || p.builtin(f.Funcname, at(f.Location)) != "current_schemas" {
		return p.exprs(node.GetAArrayExpr().GetElements()...)
	}
	if implicit := (catalogCall{parser: p, args: p.exprs(f.Args...), position: at(f.Location)}).constant(0, column.Boolean); implicit.Int != 0 {
		return []expr.Expr{text(pgcatalog.Catalog), text(pgcatalog.Public)}
	}
	return []expr.Expr{text(pgcatalog.Public)}
}

// subscript converts a subscript of current_schemas().
func (p *parser) subscript(n *ast.A_Indirection) (e expr.Expr, ok bool) {
	index := n.Indirection[0].GetAIndices()
	if len(n.Indirection) > 1 || index == nil || index.IsSlice || n.Arg.GetFuncCall() == nil {
		return e, false
	}
	results := map[int64]expr.Expr{}
	for i, element := range p.elements(n.Arg) {
		results[int64(i+1)] = element
	}
	return placed(catalogCall{parser: p, args: p.exprs(index.Uidx)}.lookUp(column.String, results), p.locate(n.Arg)), len(results) > 0
}

// upperBound converts array_upper of an array that [parser.elements] knows.
func (p *parser) upperBound(args []*ast.Node) (e expr.Expr, ok bool) {
	n := len(p.elements(args[0]))
	return catalogCall{parser: p, args: p.exprs(args[1])}.lookUp(column.Int32, map[int64]expr.Expr{1: expr.Lit(int32(n))}), n > 0
}

// collated converts COLLATE, which may only name the order that all text has: by bytes.
func (p *parser) collated(c *ast.CollateClause) expr.Expr {
	if name := p.builtin(c.Collname, at(c.Location)); !slices.Contains([]string{"default", "C", "POSIX", "ucs_basic"}, name) {
		p.fail(unsupported(at(c.Location), "collation %q", name).WithHint(`text is ordered by its bytes, as in "C"`))
	}
	return p.expr(c.Arg)
}

func isSystem(name string) bool {
	_, ok := pgcatalog.Views[name]
	return ok || strings.HasPrefix(name, catalog.SystemPrefix)
}

// scanned returns the name by which a plan scans a relation of any schema.
func (p *parser) scanned(r *ast.RangeVar) string {
	switch {
	case r.Catalogname != "" || r.Schemaname == "":
	case r.Schemaname == pgcatalog.Information:
		return r.Schemaname + "." + r.Relname
	case r.Schemaname == pgcatalog.Catalog && isSystem(r.Relname):
		return r.Relname
	case r.Schemaname == pgcatalog.Catalog, r.Schemaname == pgcatalog.Public && isSystem(r.Relname):
		p.fail(fault.New(fault.UndefinedRelation, "relation %q does not exist", r.Schemaname+"."+r.Relname).At(at(r.Location)))
	}
	return p.relation(r)
}
