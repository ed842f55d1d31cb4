package sql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/internal/pgvalue"
)

// objectTypes are the types whose values are OIDs that are spelled as names, each
// with what it names and the error for a name that is not there.
var objectTypes = map[string]struct {
	noun    string
	missing fault.Code
}{
	"regclass": {"relation", fault.UndefinedRelation}, "regtype": {"type", fault.UndefinedObject},
	"regnamespace": {"schema", fault.UndefinedSchema}, "regrole": {"role", fault.UndefinedObject},
}

func typeOIDs() map[string]int64 {
	oids := map[string]int64{}
	for _, t := range pgvalue.Types {
		oids[t.SQL(-1)] = int64(t.OID)
	}
	return oids
}

// objects returns the OIDs of one of [objectTypes], by the names that it prints.
func (c catalogCall) objects(objectType string) map[string]int64 {
	switch objectType {
	case "regtype":
		return typeOIDs()
	case "regnamespace":
		return pgcatalog.Schemas
	case "regrole":
		return c.Roles()
	}
	oids := map[string]int64{}
	for r := range c.Relations {
		if name := pgcatalog.Quote(r.Name); r.Schema == pgcatalog.Information {
			oids[r.Schema+"."+name] = r.OID()
		} else {
			oids[name] = r.OID()
		}
		if key := pgcatalog.Quote(r.KeyName()); len(r.PrimaryKey) > 0 && oids[key] == 0 {
			oids[key] = r.KeyOID()
		}
	}
	return oids
}

var namePart = regexp.MustCompile(`"(?:[^"]|"")*"|[^".]+`)

// oidOf converts a constant name to its OID.
func (c catalogCall) oidOf(objectType string, missingOK bool) expr.Expr {
	written := c.constant(0, column.String)
	if oid, err := strconv.ParseUint(written.Text, 10, 32); err == nil {
		return expr.Lit(int(oid))
	}
	parts := namePart.FindAllString(strings.TrimSpace(written.Text), 3)
	for i, part := range parts {
		if parts[i] = strings.ToLower(part); part[0] == '"' {
			parts[i] = pgcatalog.Quote(strings.ReplaceAll(part[1:len(part)-1], `""`, `"`))
		}
	}
	if len(parts) == 2 && (parts[0] == pgcatalog.Catalog || parts[0] == pgcatalog.Public) && (parts[0] == pgcatalog.Catalog) == (objectType == "regtype" || isSystem(parts[1])) {
		parts = parts[1:]
	}
	name := strings.Join(parts, ".")
	oid, found := c.objects(objectType)[name]
	if objectType == "regtype" && !found {
		if i := slices.IndexFunc(pgvalue.Types, func(t pgvalue.Type) bool { return t.Name == name }); i >= 0 {
			oid, found = int64(pgvalue.Types[i].OID), true
		} else if t, ok := types[name]; ok {
			oid, found = int64(pgvalue.Of(t).OID), true
		}
	}
	switch of := objectTypes[objectType]; {
	case found:
		return expr.Lit(int(oid))
	case !missingOK && !written.Null:
		c.fail(fault.New(of.missing, "%s %.200q does not exist", of.noun, written.Text).At(c.position))
	}
	return null(column.Int64)
}

// catalogTypes are those that weir holds as others, and has only in a cast.
var catalogTypes = map[string]column.Type{"name": column.String, "oid": column.Int64, "char": {Kind: column.KindString, Length: 1}}

// catalogCast converts a cast to or from one of the catalog's types. Of [objectTypes],
// a name gives its OID and an OID gives its name, unless a further cast says which.
func (p *parser) catalogCast(cast *ast.TypeCast, position int) (e expr.Expr, ok bool) {
	target := p.builtin(cast.TypeName.Names, position)
	t, plain := catalogTypes[target]
	object, further := cast, false
	if inner := cast.Arg.GetTypeCast(); inner != nil && objectTypes[target].noun == "" {
		object, further = inner, true
	}
	objectType := p.builtin(object.TypeName.Names, position)
	switch {
	case cast.TypeName.ArrayBounds != nil || object.TypeName.ArrayBounds != nil:
		return e, false
	case target == "regproc": // The catalog holds a function as its name.
		name := catalogCall{parser: p, args: p.exprs(cast.Arg), position: position}.constant(0, column.String)
		name.Text = strings.TrimPrefix(name.Text, pgcatalog.Catalog+".")
		return expr.Lit(name), true
	case objectTypes[objectType].noun == "" && plain:
		return p.expr(cast.Arg).Cast(t), true
	case objectTypes[objectType].noun == "":
		return e, false
	case further && !plain:
		t = p.typeOf(cast.TypeName)
	}
	c := catalogCall{p, p.database(objectType, position), p.exprs(object.Arg), position}
	written := c.args[0]
	named := written.Op == expr.OpLiteral && written.Value.Type.Layout() == column.StringLayout || written.Type.Kind == column.KindString
	if named {
		c.args[0] = c.oidOf(objectType, false)
	}
	if e = c.args[0]; further && !t.IsNumber() || !further && !named {
		e = expr.Call("coalesce", c.nameOf(c.objects(objectType)), p.again(e).Cast(column.String))
	}
	if further {
		e = e.Cast(t)
	}
	return e, true
}
