package sql

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

const (
	undefinedParameter fault.Code = "42P02"
	indeterminateType  fault.Code = "42P18"
	// maxParameters is what PostgreSQL's protocol can count.
	maxParameters = 65535
)

// Prepared is a statement whose parameters have no values.
type Prepared struct {
	Statement Statement
	// Params are those that were given, and for the others [column.Unknown], which
	// resolving the statement's expressions replaces.
	Params []column.Type
	// Varies says that it has read the clock, the session or a file.
	Varies bool
	// Used says of each parameter whether the statement refers to it.
	Used []bool
}

// Prepare is [Parse] with no values for the parameters.
func Prepare(text string, env Environment, given []column.Type) (Prepared, error) {
	p := newParser(text, env)
	p.preparing, p.types = true, slices.Clone(given)
	statement, err := p.parse()
	return Prepared{statement, p.types, p.varies, p.used}, err
}

// Compact returns p without its statement, unless [Prepared.Bind] can reuse that and it
// has few values beside its parameters. A statement takes far more memory than its text.
func (p Prepared) Compact() Prepared {
	const maxValuesPerParameter, maxOtherValues = 4, 32
	insert := p.getTemplate()
	if insert == nil || len(insert.Rows)*len(insert.Rows[0]) > maxValuesPerParameter*len(p.Params)+maxOtherValues {
		p.Statement = nil
	}
	return p
}

// getTemplate returns the statement if it is a plain INSERT whose rows are all parsed.
func (p Prepared) getTemplate() *Insert {
	insert, _ := p.Statement.(*Insert)
	if insert == nil || p.Varies || insert.Query != nil || insert.OnConflict != nil || insert.Deferred != nil {
		return nil
	}
	return insert
}

// Bind returns what [Parse] would for some parameters, if the statement is a plain
// INSERT of them and of constants. Otherwise, or if they are at fault, it returns nil.
func (p Prepared) Bind(params []column.Value) *Insert {
	template := p.getTemplate()
	if template == nil || !ValidText(params) {
		return nil
	}
	insert := new(*template)
	insert.Rows = make([][]expr.Expr, len(template.Rows))
	for r, row := range template.Rows {
		insert.Rows[r] = slices.Clone(row)
		for c := range row {
			e := &insert.Rows[r][c]
			if e.Op == expr.OpCast {
				e.Args = slices.Clone(e.Args)
				e = &e.Args[0]
			}
			if len(e.Args) > 0 {
				return nil
			} else if e.Expect(column.Unknown) {
				*e = placed(expr.Lit(params[e.Value.Int]), e.Position)
			}
		}
	}
	return insert
}

// ValidText reports whether all text in some parameters is UTF-8.
func ValidText(params []column.Value) bool {
	return !slices.ContainsFunc(params, func(v column.Value) bool { return v.Type.Kind != column.KindBytes && !utf8.ValidString(v.Text) })
}

// countParameters makes room for a type for each parameter, before any is pointed to.
func (p *parser) countParameters() {
	for i, t := range p.tokens {
		if p.text[t.start] != '$' {
			continue
		}
		n := 0
		for j := int(t.start) + 1; j < len(p.text) && '0' <= p.text[j] && p.text[j] <= '9' && n <= maxParameters; j++ {
			n = n*10 + int(p.text[j]-'0')
		}
		if n > maxParameters {
			p.fail(fault.New(fault.LimitExceeded, "a statement may have at most %d parameters", maxParameters).At(p.position(i)))
		}
		p.types = append(p.types, make([]column.Type, max(n-len(p.types), 0))...)
	}
	p.used = make([]bool, len(p.types))
}

// checkUnusedParameters refuses a parameter that the statement does not refer to, unless
// it was declared with a type, or its value is an untyped NULL.
func (p *parser) checkUnusedParameters() {
	for i, used := range p.used {
		switch {
		case used:
		case p.preparing:
			if p.types[i] == column.Unknown {
				p.fail(fault.New(indeterminateType, "could not determine data type of parameter $%d", i+1).WithHint("the statement does not use it"))
			}
		case p.templating || p.params[i] != column.Null(column.Unknown):
			p.fail(fault.New(undefinedParameter, "parameter $%d was given, but the statement does not use it", i+1))
		}
	}
}

// parameter converts $n to the literal that was given for it.
func (p *parser) parameter(ref *ast.ParamRef) expr.Expr {
	i, position := int(ref.Number)-1, at(ref.Location)
	switch {
	case p.stored != "":
		p.unsupported(position, "a parameter in %s", p.stored)
	case i < 0 || i >= len(p.used):
		p.fail(fault.New(undefinedParameter, "there is no parameter $%d", ref.Number).At(position))
	case p.templating:
		p.used[i] = true
		return placed(expr.Col(ParamColumn(i)), position)
	case p.preparing:
		p.used[i] = true
		e := placed(expr.Placeholder(&p.types[i]), position)
		e.Value.Int = int64(i) // for Bind; under a NULL it means nothing else
		return e
	case !ValidText(p.params[i : i+1]):
		p.fail(fault.New(fault.BadEncoding, `invalid byte sequence for encoding "UTF8" in parameter $%d`, ref.Number).At(position))
	}
	p.used[i] = true
	return placed(expr.Lit(p.params[i]), position)
}

// Typed gives a parameter that came as text the type that it was prepared with. A
// number keeps the digits that it was written with.
func Typed(param column.Value, t column.Type, zone *time.Location) (column.Value, error) {
	if param.Null {
		return column.Null(t), nil
	}
	if t.Kind != column.KindNumeric {
		return column.Parse(t, param.Text, zone)
	}
	r, err := expr.Lit(param).Cast(column.BareNumeric).Resolve(nil, zone)
	if err == nil {
		r, err = r.Fold()
	}
	return r.Value, err
}

// Lists reports whether a statement returns rows, and does nothing else before they are read.
func Lists(statement Statement) bool {
	switch statement.(type) {
	case *Describe, *Subscribe, *Show:
		return true
	}
	return false
}
