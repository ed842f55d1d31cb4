package expr

import (
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// oversized names the call that stands for a number with more than 38 digits. It is a numeric, as
// in PostgreSQL, so it can be converted to a float or rounded to a declared type. Any other use fails.
const oversized = "oversized number"

func init() {
	fail := unary(func(_ *step, text string) (column.Wide, error) { return column.Wide{}, errOversized(text) })
	define(gives(column.BareNumeric), fail, of(column.Unknown), oversized)
}

func errOversized(text string) error {
	const maxQuoted = 60
	return fault.New(fault.OutOfRange, "number %.*s needs more than the %d digits of a numeric", maxQuoted, text, column.MaxPrecision).
		WithHint("cast it to double precision")
}

func (r Resolved) isOversized() bool { return r.Op == OpCall && r.Name == oversized }

// convertOversized converts r to a numeric type from its text, if r is an oversized number. That
// rounds it, so it is only for explicit casts and assignments.
func (r Resolved) convertOversized(to column.Type, zone *time.Location) (Resolved, error) {
	if !r.isOversized() || to.Kind != column.KindNumeric {
		return r, nil
	}
	return r.Args[0].cast(to, "", zone)
}

// ForColumn returns e as the value of a column of type t, for a caller that converts it only
// after computing it. A literal of more than 38 digits is then left to be read as that type.
func (e Expr) ForColumn(t column.Type) Expr {
	isQuotedCast := e.Op == OpCast && len(e.Args) == 1 && e.Args[0].Op == OpLiteral && e.Args[0].Value.Type == column.Unknown
	if !isQuotedCast || e.Type != column.BareNumeric || e.Args[0].Value.Null || !t.IsNumber() {
		return e
	}
	r, err := e.Resolve(nil, nil)
	if err != nil || !r.isOversized() {
		return e
	}
	return e.Args[0]
}
