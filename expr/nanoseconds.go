package expr

import (
	"slices"
	"time"

	"github.com/weir/weir/column"
)

// hasNanoseconds reports whether t is a timestamp with a precision above 6.
func hasNanoseconds(t column.Type) bool { return t.IsTimestamp() && t.Precision > 6 }

// dropsNanoseconds reports whether from has nanoseconds and to is a date or time type without them.
func dropsNanoseconds(from, to column.Type) bool {
	return hasNanoseconds(from) && to.IsDatetime() && !hasNanoseconds(to)
}

// requestsNanoseconds reports whether e may get nanoseconds from a column or a cast.
// Otherwise they can only come from a time.Time or a parameter.
func (e Expr) requestsNanoseconds() bool {
	return e.Op == OpColumn || hasNanoseconds(e.Type) || slices.ContainsFunc(e.Args, Expr.requestsNanoseconds)
}

// truncateConstants truncates to microseconds those of args, e's resolved arguments,
// that derive from a time.Time or a parameter, if e casts them to or combines them
// with a type that has no nanoseconds. They then equal what a write would have stored.
func (e Expr) truncateConstants(args []Resolved, zone *time.Location) (err error) {
	var constants []int
	coarse := e.Op == OpCast && len(args) == 1 && dropsNanoseconds(args[0].Type, e.Type)
	for i, arg := range args {
		switch {
		case !hasNanoseconds(arg.Type):
			coarse = coarse || arg.Type.OnTimeline() && e.Args[i].Op != OpLiteral
		case e.Args[i].requestsNanoseconds():
			return nil
		default:
			constants = append(constants, i)
		}
	}
	if !coarse {
		return nil
	}
	for _, i := range constants {
		args[i], err = args[i].Assign(column.Type{Kind: args[i].Type.Kind, Precision: 6}, zone)
		if err != nil {
			return err
		}
	}
	return nil
}
