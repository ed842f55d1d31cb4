package expr

import (
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/window"
)

// Resolved is an expression that has been checked. It is plain data, which the
// catalog stores: a call finds its kernel again by its name and its types.
type Resolved struct {
	Op   Op          `json:"Op"`
	Type column.Type `json:"Type"`
	// Name is the function's, or the column's for printing.
	Name string `json:"Name,omitzero"`
	// Index is a column's position in the input.
	Index int          `json:"Index,omitzero"`
	Value column.Value `json:"Value,omitzero"`
	// Zone names the time zone of a call or cast whose result depends on one.
	// It is empty for UTC.
	Zone string     `json:"Zone,omitzero"`
	Args []Resolved `json:"Args,omitempty"`
	// Distinct is an aggregate's.
	Distinct bool `json:"Distinct,omitzero"`
	// Precise makes a numeric underflow an error, and a function of floats correctly rounded.
	// A view that was stored without it must go on as it began, or the rows that it retracts
	// would not cancel those that it has.
	Precise bool `json:"Precise,omitzero"`

	// placeholder, if set, is told the first type that this NULL is given.
	placeholder *column.Type
	// zones has Zone, or the zone that an argument names.
	zones window.Zones
}

// Ref refers to column i of a schema.
func Ref(schema column.Schema, i int) Resolved {
	return Resolved{Op: OpColumn, Type: schema[i].Type, Name: schema[i].Name, Index: i}
}

// Const is a literal that has its type.
func Const(value column.Value) Resolved {
	return Resolved{Op: OpLiteral, Type: value.Type, Value: value}
}

// Equal reports whether two expressions are the same.
func (r Resolved) Equal(other Resolved) bool {
	return r.Op == other.Op && r.Type == other.Type && r.Name == other.Name && r.Index == other.Index && r.Distinct == other.Distinct &&
		r.Precise == other.Precise && r.Zone == other.Zone && r.Value.Equal(other.Value) && slices.EqualFunc(r.Args, other.Args, Resolved.Equal)
}

// Columns returns the input positions that r reads, with repeats.
func (r Resolved) Columns() []int {
	if r.Op == OpColumn {
		return []int{r.Index}
	}
	var columns []int
	for _, arg := range r.Args {
		columns = append(columns, arg.Columns()...)
	}
	return columns
}

// Substitute returns r with each column reference replaced.
func (r Resolved) Substitute(replace func(ref Resolved) Resolved) Resolved {
	if r.Op == OpColumn {
		return replace(r)
	}
	r.Args = slices.Clone(r.Args)
	for i, arg := range r.Args {
		r.Args[i] = arg.Substitute(replace)
	}
	return r
}
