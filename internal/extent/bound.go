package extent

import (
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
)

// bound is what is known of an expression's values.
type bound struct {
	Values
	// doubt says that computing them may fail.
	doubt bool
	// from lists the aggregate's columns that they come from.
	from []int
	// Each of these is an aggregate's argument, or empty. In a group that has no value
	// of nullWith they are NULL, and only in one with no value of zeroWith are they zero.
	nullWith, zeroWith string
}

// limit returns a size up to which every value is one of a type's.
func limit(t column.Type) float64 {
	switch {
	case t.IsInteger():
		return math.Ldexp(1, 16<<(t.Kind-column.KindInt16)-1)
	case t.Kind == column.KindFloat32:
		return math.MaxFloat32
	case t.Kind == column.KindFloat64:
		return math.MaxFloat64
	case t.Kind == column.KindNumeric:
		return math.Pow10(t.Digits() - int(t.Scale))
	case t.Kind == column.KindInterval:
		return 9e12
	case t.IsTimestamp() && t.Precision > 6:
		return 9e9
	case t.OnTimeline():
		return 2e11
	}
	return math.Inf(1)
}

// anyOf bounds all values of a type.
func anyOf(t column.Type) Values {
	v := Values{Most: limit(t), Fine: math.Pow10(int(t.Scale)), Zero: true, Negative: true}
	if t.Layout() == column.FloatLayout {
		v.Fine, v.Wild = math.Inf(1), true
	} else if !t.IsNumber() {
		v.Most = math.Inf(1)
	}
	return v
}

// afterAdding returns the Fine of sums of the values, in which they may nearly cancel.
func (v Values) afterAdding(t column.Type) float64 {
	switch {
	case !v.Negative:
		return v.Fine
	case t.Layout() == column.FloatLayout:
		return v.Fine * (1 << 53)
	}
	return math.Pow10(int(t.Scale))
}

// as rounds a result to its type, and doubts one that may not fit.
func (b bound) as(t column.Type) bound {
	const slack = 1.01 // for the rounding of the bounds themselves
	if t.IsNumber() && t.Layout() != column.FloatLayout {
		fine := math.Pow10(int(t.Scale))
		if !(b.Fine <= fine) {
			b.Zero, b.zeroWith = true, ""
		}
		if b.Most += 1 / fine; 2*b.Fine < fine {
			fine = 2 * b.Fine
		}
		b.Fine = fine
	}
	b.doubt = b.doubt || b.Wild && t.Layout() != column.FloatLayout || !(b.Most*slack <= limit(t))
	return b
}

// shrunk is [bound.as] for an operation that refuses to round a float to zero.
func (b bound) shrunk(t column.Type) bound {
	b.doubt = b.doubt || t.Layout() == column.FloatLayout && !(b.Fine <= limit(t))
	return b.as(t)
}

// scope is what is known where an expression stands.
type scope struct {
	columns []bound
	// nonzero is what a CASE has tested.
	nonzero []expr.Resolved
}

func (s scope) bound(r expr.Resolved) (b bound) {
	switch r.Op {
	case expr.OpColumn:
		b = s.columns[r.Index]
	case expr.OpLiteral:
		b.Values = measure(column.VectorOf(r.Type, r.Value))
	default:
		args := s.arguments(r)
		if r.Op == expr.OpCast {
			b = cast(r, args[0])
		} else {
			b = call(r, args)
		}
		b.from = nil
		for _, arg := range args {
			b.doubt, b.from = b.doubt || arg.doubt, append(b.from, arg.from...)
		}
		slices.Sort(b.from)
		b.from = slices.Compact(b.from)
	}
	b.Zero = b.Zero && !slices.ContainsFunc(s.nonzero, r.Equal)
	return b
}

func (s scope) arguments(r expr.Resolved) []bound {
	args := make([]bound, len(r.Args))
	for i, arg := range r.Args {
		within := s
		if r.Name == "case" && i%2 == 1 {
			if test := r.Args[i-1]; len(test.Args) == 2 && isZero(test.Args[1]) && len(s.nonzero) < 16 {
				switch tested := append(slices.Clip(s.nonzero), test.Args[0]); test.Name {
				case "<", ">", "<>":
					within.nonzero = tested
				case "=", "<=", ">=":
					s.nonzero = tested
				}
			}
		}
		args[i] = within.bound(arg)
	}
	return args
}

func isZero(r expr.Resolved) bool {
	return r.Op == expr.OpLiteral && r.Type.IsNumber() && r.Value.Equal(column.Value{Type: r.Type})
}

func cast(r expr.Resolved, b bound) bound {
	switch from, to := r.Args[0].Type, r.Type; {
	case from.IsNumber() && to.IsNumber():
		return b.shrunk(to)
	case from.OnTimeline() && to.OnTimeline():
		b.Most += 2 * secondsPerDay
		return b.as(to)
	case from.Kind == column.KindBoolean && to.IsInteger():
		return bound{Values: between(0, 1)}
	case to.Kind == column.KindString && to.Length == 0, from.IsInteger() && to.Kind == column.KindBoolean:
		return bound{}
	}
	return bound{doubt: true}
}

// call knows the usual functions, and doubts the others.
func call(r expr.Resolved, args []bound) bound {
	var all bound // of any one argument
	for _, arg := range args {
		all.Values = all.plus(arg.Values)
	}
	if all.Fine == math.MaxFloat64 {
		all.Fine = math.Inf(1)
	}
	switch r.Name {
	case "=", "<>", "<", "<=", ">", ">=", "is distinct from", "is null", "in", "and", "or", "not",
		"||", "concat", "concat_ws", "lower", "upper", "initcap", "btrim", "trim", "ltrim", "rtrim", "left", "right", "md5", "starts_with":
		return bound{}
	case "length", "char_length", "octet_length":
		return bound{Values: between(0, 1<<30)}
	case "case":
		all = bound{Values: args[len(args)-1].Values}
		for i := 1; i < len(args); i += 2 {
			all.Values = all.plus(args[i].Values)
		}
		return all
	case "coalesce", "least":
		return all
	case "greatest":
		for i, arg := range r.Args {
			if arg.Op == expr.OpLiteral && !arg.Value.Null && !args[i].Negative {
				all.Negative, all.Zero = false, all.Zero && args[i].Zero
			}
		}
		return all
	case "nullif":
		args[0].Zero = args[0].Zero && !isZero(r.Args[1])
		return args[0]
	case "+", "-", "*", "/", "%":
		return arithmetic(r, args, all)
	case "abs":
		all.Negative = false
		return all.as(r.Type)
	case "round", "trunc", "floor", "ceil", "ceiling":
		b := args[0]
		b.Most, b.Zero, b.zeroWith, b.Fine = b.Most+1, true, "", math.Pow10(int(r.Type.Scale))
		b.doubt = len(args) > 1 && (args[1].Negative || r.Args[1].Op != expr.OpLiteral)
		return b.as(r.Type)
	case "sqrt":
		all.Most, all.Fine, all.doubt = math.Sqrt(all.Most), math.Sqrt(all.Fine), all.Negative
		return all.as(r.Type)
	case "date_trunc", "extract", "date_part", "timezone":
		return ofTime(r, 0, args[1])
	case "to_char":
		return ofTime(r, 1, args[0])
	}
	return bound{doubt: true}
}

// ofTime is for a function of a time and a pattern. One that is a literal has been tried.
func ofTime(r expr.Resolved, pattern int, b bound) bound {
	doubt := len(r.Args) != 2 || r.Args[pattern].Op != expr.OpLiteral || !(b.Most <= limit(column.Timestamp))
	const year = 366 * secondsPerDay
	b = bound{Values: Values{Most: b.Most + 1000*year, Fine: 1e9, Zero: true, Negative: true}, doubt: doubt}
	switch {
	case r.Type.IsDatetime():
		return b.as(r.Type)
	case !strings.EqualFold(r.Args[pattern].Value.Text, "epoch"):
		b.Most = 1e8
	}
	return b
}

func arithmetic(r expr.Resolved, args []bound, b bound) bound {
	if len(args) == 1 {
		b.Negative = true
		return b.as(r.Type)
	}
	x, y := args[0], args[1]
	if b.nullWith = x.nullWith; b.nullWith == "" {
		b.nullWith = y.nullWith
	}
	byZero := y.Zero && (y.zeroWith == "" || y.zeroWith != x.nullWith)
	switch r.Name {
	case "*":
		b.Most, b.Fine = x.Most*y.Most, x.Fine*y.Fine
	case "/":
		b.Most, b.Fine, b.Zero, b.doubt = x.Most*y.Fine, x.Fine*y.Most, x.Zero || y.Wild, byZero
	case "%":
		b.Fine, b.Zero, b.doubt = math.Inf(1), true, byZero
	default:
		if b.Most = x.Most + y.Most; r.Type.Kind == column.KindDate {
			b.Most = x.Most*ofDays(r.Args[0]) + y.Most*ofDays(r.Args[1])
		}
		b.Negative = b.Negative || r.Name == "-"
		b.Zero, b.Fine = b.Negative || x.Zero && y.Zero, b.afterAdding(r.Type)
		return b.as(r.Type)
	}
	return b.shrunk(r.Type)
}

// ofDays returns the seconds in each unit of a term that is added to a date.
func ofDays(term expr.Resolved) float64 {
	if term.Type.IsInteger() {
		return secondsPerDay
	}
	return 1
}
