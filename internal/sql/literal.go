package sql

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
)

func (p *parser) literal(c *ast.A_Const) expr.Expr {
	e, position := expr.Null(), at(c.Location)
	switch v := c.Val.(type) {
	case *ast.A_Const_Ival:
		e.Value = column.Value{Type: column.Int32, Int: int64(v.Ival.Ival)}
	case *ast.A_Const_Fval:
		e = parseNumber(v.Fval.Fval)
	case *ast.A_Const_Boolval:
		e = expr.Lit(v.Boolval.Boolval)
	case *ast.A_Const_Sval:
		e.Value = column.Value{Type: column.Unknown, Text: v.Sval.Sval}
	case *ast.A_Const_Bsval:
		p.unsupported(position, "a bit string")
	}
	return placed(e, position)
}

// parseNumber gives a number the narrowest type that holds it as written. One that needs more
// than 38 digits stays text under a cast, for the resolver to convert or refuse.
func parseNumber(text string) expr.Expr {
	text = strings.ToLower(strings.ReplaceAll(text, "_", ""))
	if len(text) < maxQuote && strings.ContainsAny(text, "xob") {
		n, _ := new(big.Int).SetString(text, 0)
		text = n.String()
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		if n == int64(int32(n)) {
			return expr.Lit(int32(n))
		}
		return expr.Lit(n)
	}
	mantissa, power, _ := strings.Cut(text, "e")
	exponent, _ := strconv.ParseInt(power, 10, 16) // It is 0 if absent, and saturates.
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "-0")
	scale := len(fraction) - int(exponent)
	zeros := max(-scale, 0)
	if precision := max(len(digits)+zeros, scale, 1); precision <= column.MaxPrecision {
		if n, ok := new(big.Int).SetString(whole+fraction+strings.Repeat("0", zeros), 10); ok {
			return expr.Lit(column.Value{Type: column.Numeric(uint8(precision), uint8(scale+zeros)), Wide: decimal128.FromBigInt(n)})
		}
	}
	if trimmed := strings.TrimRight(fraction, "0"); trimmed != fraction && power == "" {
		return parseNumber(whole + "." + trimmed)
	}
	return expr.Lit(text).Cast(column.BareNumeric)
}

// intervalFields names the bits by which the grammar records INTERVAL '1' HOUR.
var intervalFields = map[int32]string{1 << 2: "year", 1 << 1: "month", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}

func (p *parser) cast(c *ast.TypeCast) expr.Expr {
	target, position := c.TypeName, at(c.Location)
	if position == 0 { // The type is written first, as in DATE '2024-01-01'.
		position = at(target.Location)
	}
	if e, ok := p.catalogCast(c, position); ok {
		return placed(e, position)
	}
	arg := p.expr(c.Arg)
	if len(target.Typmods) == 1 && c.Arg.GetAConst().GetSval() != nil && p.builtin(target.Names, position) == "interval" {
		field, digits := intervalFields[target.Typmods[0].GetAConst().GetIval().GetIval()], "+-0123456789 "
		if field == "second" {
			digits += "."
		}
		if field != "" && strings.Trim(arg.Value.Text, digits) == "" {
			arg.Value.Text += " " + field
			return placed(arg.Cast(column.Interval), position)
		}
	}
	return placed(arg.Cast(p.typeOf(target)), position)
}

// isString reports whether e is a quoted constant with no type.
func isString(e expr.Expr) bool {
	return e.Op == expr.OpLiteral && e.Value.Type == column.Unknown && !e.Value.Null
}
