package sql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/plan"
)

// copy converts the COPY at token start.
func (p *parser) copy(start int) Statement {
	if p.is(start+1, "(") {
		p.liftQuery(start, len(p.tokens))
	}
	// The grammar keeps FORMAT JSON for its JSON functions, so a stand-in is parsed.
	json := false
	for i := p.until(start+1, "from", "to"); i < len(p.tokens); i++ {
		if p.isPhrase(i, "format", "json") && p.isAny(i-1, "(", ",") {
			p.rewrite(i+1, i+2, "text")
			json = true
		}
	}
	s, from := p.tree().GetCopyStmt(), p.position(start)
	p.refuse(s.IsProgram, from, "PROGRAM in COPY")
	p.refuse(s.WhereClause != nil, from, "WHERE in COPY")
	c := &Copy{Columns: names(s.Attlist), Path: s.Filename}
	if p.copyOptions(c, s.Options, s.IsFrom); s.Relation != nil {
		c.Relation, c.Position = p.relation(s.Relation), at(s.Relation.Location)
	}
	if json {
		c.Options.Format = format.JSON
	}
	if c.Path == "" {
		c.Options.Client, c.Options.Format = true, cmp.Or(c.Options.Format, format.Text)
	}
	if s.IsFrom {
		if i := p.untilPhrase(start, "from"); c.Path == "" && !p.is(i+1, "stdin") {
			p.fail(fault.New(fault.Syntax, "COPY FROM takes a file's name or STDIN").At(p.position(i + 1)))
		}
		return c
	}
	i := p.untilPhrase(start, "to")
	to := &CopyTo{Path: c.Path, Options: c.Options, Position: p.position(i)}
	switch {
	case c.Path == "" && !p.is(i+1, "stdout"):
		p.fail(fault.New(fault.Syntax, "COPY TO takes a file's name or STDOUT").At(p.position(i + 1)))
	case s.Relation != nil:
		if to.Query = plan.Scan(c.Relation).At(c.Position).As(c.Relation); c.Columns != nil {
			to.Query = to.Query.Projection(columnsNamed(c.Columns, c.Position)...)
		}
	case s.Query.GetSelectStmt() == nil:
		p.unsupported(p.position(start+2), "COPY of a statement that is not a query")
	default:
		to.Query = p.query(s.Query.GetSelectStmt(), p.position(start+2))
	}
	return to
}

// readingOptions are those that COPY TO has no use for.
var readingOptions = []string{
	"batch_id", "on_error", "reject_limit", "force_null", "force_not_null", "freeze", "total_row", "date_order", "decimal_separator", "epoch_unit", "paths",
}

func (p *parser) copyOptions(c *Copy, options []*ast.Node, reading bool) {
	var seen []string
	for _, node := range options {
		option := node.GetDefElem()
		name, position := option.Defname, at(option.Location)
		if slices.Contains(seen, name) {
			p.fail(fault.New(fault.Syntax, "conflicting or redundant options").At(position))
		}
		seen = append(seen, name)
		p.copyOption(c, option)
		p.refuse(reading && name == "force_quote", position, "FORCE_QUOTE in COPY FROM")
		p.refuse(!reading && slices.Contains(readingOptions, name), position, strings.ToUpper(name)+" in COPY TO")
		p.refuse(!reading && c.Options.MatchHeader, position, "HEADER MATCH in COPY TO")
		p.refuse(!reading && c.Options.Encoding != nil, position, "an ENCODING other than UTF8 in COPY TO")
	}
	if i := slices.Index(seen, "reject_limit"); i >= 0 && !c.IgnoreErrors {
		p.fail(fault.New(fault.BadParameter, "REJECT_LIMIT needs ON_ERROR ignore").At(at(options[i].GetDefElem().Location)))
	}
}

func (p *parser) copyOption(c *Copy, option *ast.DefElem) {
	name, position := option.Defname, at(option.Location)
	switch name {
	case "batch_id":
		c.BatchID = new(p.textOption(option))
	case "on_error":
		value := strings.ToLower(p.textOption(option))
		if c.IgnoreErrors = value == "ignore"; !c.IgnoreErrors && value != "stop" {
			p.fail(fault.New(fault.BadParameter, "ON_ERROR %q not recognized", value).WithHint("use stop or ignore").At(position))
		}
	case "reject_limit":
		if c.RejectLimit, _ = strconv.ParseInt(p.textOption(option), 10, 64); c.RejectLimit <= 0 {
			p.fail(fault.New(fault.BadParameter, "REJECT_LIMIT must be a whole number greater than zero").At(position))
		}
	case "force_quote":
		c.Options.ForceQuote = p.columnsOption(option)
	case "force_null":
		c.Options.ForceNull = p.columnsOption(option)
	case "force_not_null":
		c.Options.ForceNotNull = p.columnsOption(option)
	default:
		value := "true"
		if option.Arg != nil || !slices.Contains([]string{"header", "freeze", "total_row"}, name) {
			value = p.textOption(option)
		}
		if known, err := c.Options.Set(name, value); err != nil {
			p.fail(fault.Locate(err, position))
		} else if !known {
			p.unsupported(position, "COPY option %s", strings.ToUpper(name))
		}
	}
}

func (p *parser) columnsOption(option *ast.DefElem) format.Columns {
	if option.Arg.GetAStar() != nil {
		return format.Columns{""}
	}
	if option.Arg.GetList() == nil {
		p.fail(fault.New(fault.Syntax, "%s takes a list of column names, or *", option.Defname).At(at(option.Location)))
	}
	return names(option.Arg.GetList().Items)
}

func (p *parser) textOption(option *ast.DefElem) string {
	switch arg := option.Arg.GetNode().(type) {
	case *ast.Node_String_:
		return arg.String_.Sval
	case *ast.Node_Integer:
		return strconv.Itoa(int(arg.Integer.Ival))
	case *ast.Node_Float:
		return arg.Float.Fval
	case *ast.Node_Boolean:
		return strconv.FormatBool(arg.Boolean.Boolval)
	}
	p.fail(fault.New(fault.Syntax, "%s requires a parameter", option.Defname).At(at(option.Location)))
	return ""
}

func (p *parser) boolOption(option *ast.DefElem) bool {
	if option.Arg == nil {
		return true
	}
	i := slices.Index([]string{"true", "on", "1", "false", "off", "0"}, strings.ToLower(p.textOption(option)))
	if i < 0 {
		p.fail(fault.New(fault.Syntax, "%s requires a Boolean value", option.Defname).At(at(option.Location)))
	}
	return i < 3
}
