// Package expr is weir's scalar expressions: building them, giving them types,
// and evaluating them over columns. One implementation serves views and queries.
//
// An [Expr] names columns and functions. [Expr.Resolve] checks it against a
// scope and gives a [Resolved], in which every part has a type and every
// conversion is explicit. [Compile] turns those into a [Program].
package expr

import (
	"slices"

	"github.com/weir/weir/column"
)

// Op says what a part of an expression is.
type Op string

// The parts of an expression. Operators and SQL's special forms are calls.
const (
	OpColumn  Op = "column"
	OpLiteral Op = "literal"
	OpCall    Op = "call"
	OpCast    Op = "cast"
)

// Expr is an expression whose names and types have not been checked.
type Expr struct {
	Op Op `json:"Op"`
	// Name is the column's or the function's.
	Name string `json:"Name"`
	// Table qualifies a column, as in t.name.
	Table string `json:"Table"`
	// Value is a literal's.
	Value column.Value `json:"Value"`
	// Type is a cast's target.
	Type column.Type `json:"Type"`
	Args []Expr      `json:"Args"`
	// Distinct makes an aggregate count equal arguments once.
	Distinct bool `json:"Distinct"`
	// Alias names the result in a projection or an aggregate.
	Alias string `json:"Alias"`
	// Position is the 1-based byte offset in SQL text, for errors. It is no part
	// of the expression's identity.
	Position int `json:"Position"`

	placeholder *column.Type
}

// Col refers to a column.
func Col(name string) Expr { return Expr{Op: OpColumn, Name: name} }

// Lit is a constant; see [column.ValueOf] for its type.
func Lit[T column.Scalar](value T) Expr { return Expr{Op: OpLiteral, Value: column.ValueOf(value)} }

// Null is a NULL that takes the type its context needs.
func Null() Expr { return Lit(column.Null(column.Unknown)) }

// Placeholder stands for a value that is not known yet. If its type is
// [column.Unknown], resolving it sets the type that its context needs.
func Placeholder(t *column.Type) Expr {
	e := Lit(column.Null(*t))
	e.placeholder = t
	return e
}

// Expect reports whether e is a [Placeholder], and gives it a type if it has none.
func (e Expr) Expect(t column.Type) bool {
	if e.placeholder != nil && *e.placeholder == column.Unknown {
		*e.placeholder = t
	}
	return e.placeholder != nil
}

// Call applies a function, an aggregate or an operator, by its SQL name in
// lower case. count with no arguments is count(*). Besides the symbols
// (+ - * / % ^ || = <> < <= > >= ~ ~*), SQL's special forms are:
//
//	"and", "or"          two or more arguments
//	"not", "is null"     one argument
//	"is distinct from"   two arguments
//	"in"                 the value, then the list
//	"like", "ilike"      the text, the pattern, and optionally the escape
//	"case"               condition, result, condition, result, ..., else
//	"extract"            the field's name as a literal, then the value
func Call(name string, args ...Expr) Expr { return Expr{Op: OpCall, Name: name, Args: args} }

// Cast converts e to a type.
func (e Expr) Cast(to column.Type) Expr { return Expr{Op: OpCast, Type: to, Args: []Expr{e}} }

// As names the result.
func (e Expr) As(alias string) Expr {
	e.Alias = alias
	return e
}

// OfDistinct is an aggregate with DISTINCT.
func (e Expr) OfDistinct() Expr {
	e.Distinct = true
	return e
}

// Filter is an aggregate with FILTER (WHERE condition). Aggregates skip NULLs, so
// the arguments become NULL in the other rows.
func (e Expr) Filter(condition Expr) Expr {
	if e.Args = slices.Clone(e.Args); len(e.Args) == 0 {
		e.Args = []Expr{Lit(true)}
	}
	for i, arg := range e.Args {
		if i == 0 || arg.Op != OpLiteral {
			e.Args[i] = Call("case", condition, arg, Null())
			e.Args[i].Position = condition.Position
		}
	}
	return e
}

// Eq is e = other.
func (e Expr) Eq(other Expr) Expr { return Call("=", e, other) }

// Ne is e <> other.
func (e Expr) Ne(other Expr) Expr { return Call("<>", e, other) }

// Lt is e < other.
func (e Expr) Lt(other Expr) Expr { return Call("<", e, other) }

// Le is e <= other.
func (e Expr) Le(other Expr) Expr { return Call("<=", e, other) }

// Gt is e > other.
func (e Expr) Gt(other Expr) Expr { return Call(">", e, other) }

// Ge is e >= other.
func (e Expr) Ge(other Expr) Expr { return Call(">=", e, other) }

// And is e AND other.
func (e Expr) And(other Expr) Expr { return Call("and", e, other) }

// Or is e OR other.
func (e Expr) Or(other Expr) Expr { return Call("or", e, other) }

// Between is e BETWEEN low AND high.
func (e Expr) Between(low, high Expr) Expr { return e.Ge(low).And(e.Le(high)) }

// In is e IN (list).
func (e Expr) In(list ...Expr) Expr { return Call("in", append([]Expr{e}, list...)...) }

// Equal reports whether two expressions are the same, wherever they were written.
func (e Expr) Equal(other Expr) bool {
	return e.Op == other.Op && e.Name == other.Name && e.Table == other.Table && e.Alias == other.Alias && e.Distinct == other.Distinct &&
		e.placeholder == other.placeholder && e.Type == other.Type && e.Value.Equal(other.Value) && slices.EqualFunc(e.Args, other.Args, Expr.Equal)
}
