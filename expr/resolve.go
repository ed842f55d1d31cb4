package expr

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// maxDepth is how deeply an expression may nest.
const maxDepth = 1000

// Scope gives meaning to names. [Expr.Resolve] offers it every part of the
// expression, outermost first; when ok, the result stands for that whole part.
// It must resolve, or give the error for, every [OpColumn].
type Scope func(e Expr) (r Resolved, ok bool, err error)

// Resolve checks e's names and types, and makes its conversions explicit. A
// nil scope has no columns. A bare literal may stay [column.Unknown].
// The zone is the session's, from window.LoadZone, or nil for UTC.
//
// Both sides of a comparison come out with the same kind and unit. If one is a
// literal that converts to the other's type without loss, it is the literal
// that is converted. Nested ANDs and ORs are flattened.
func (e Expr) Resolve(scope Scope, zone *time.Location) (Resolved, error) {
	return e.resolve(scope, zone, 0)
}

func (e Expr) resolve(scope Scope, zone *time.Location, depth int) (r Resolved, err error) {
	defer func() { err = fault.Locate(err, e.Position) }()
	if depth > maxDepth {
		return r, fault.New(fault.LimitExceeded, "expression is nested more than %d deep", maxDepth)
	}
	if scope != nil {
		if r, ok, err := scope(e); ok || err != nil {
			return r, err
		}
	}
	args := make([]Resolved, len(e.Args))
	for i, arg := range e.Args {
		args[i], err = arg.resolve(scope, zone, depth+1)
		if fault.Is(err, fault.Grouping) && e.Op == OpCall && !IsFunction(e.Name) {
			// The query uses the unknown function as an aggregate.
			return r, fault.New(fault.UndefinedFunction, "function %s is not supported", e.Name)
		}
		if err != nil {
			return r, err
		}
	}
	if err := e.truncateConstants(args, zone); err != nil {
		return r, err
	}
	switch {
	case e.Distinct:
		return r, fault.New(fault.WrongObject, "DISTINCT specified, but %s is not an aggregate function", e.Name)
	case e.Op == OpColumn:
		return r, fault.New(fault.UndefinedColumn, "column %q does not exist", e.Name)
	case e.placeholder != nil:
		r = Const(column.Null(*e.placeholder))
		r.placeholder = e.placeholder
		return r, nil
	case e.Op == OpLiteral:
		return Const(e.Value), nil
	case e.Op == OpCast && len(args) == 1:
		return args[0].explicit(e.Type, zone)
	case e.Op == OpCall:
		return resolveCall(e.Name, args, zone)
	}
	return r, fault.New(fault.Syntax, "expression is empty or malformed")
}

// IsFunction reports whether name is a scalar function, an operator or a special form of [Call].
func IsFunction(name string) bool {
	_, isForm := forms[name]
	return isForm || functions[name] != nil
}

func resolveCall(name string, args []Resolved, zone *time.Location) (Resolved, error) {
	if f, ok := forms[name]; ok {
		if !f.takes(len(args)) {
			return Resolved{}, undefined(name, args)
		}
		t, args, err := f.resolve(name, args, zone)
		if err == nil {
			allowComparedUnderflow(name, args)
		}
		return apply(name, t, args...).inZone(zone), err
	}
	if functions[name] == nil {
		known := slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(forms))
		slices.Sort(known)
		return Resolved{}, undefined(name, args).Suggest(name, known)
	}
	if err := convertRoundedFloat(name, args, zone); err != nil {
		return Resolved{}, err
	}
	best := choose(selectOverloads(name, args), args)
	if best == nil {
		return Resolved{}, undefined(name, args).WithHint("you might need to add explicit type casts")
	}
	for i, kind := range best.params {
		var err error
		if args[i], err = args[i].toKind(kind, args, zone); err != nil {
			return Resolved{}, err
		}
	}
	allowComparedUnderflow(name, args)
	t, err := best.result(args)
	r := apply(name, t, args...).inZone(zone)
	r.Precise = err == nil && r.needsPrecise()
	if err == nil && (name == "-" && len(args) == 1 || len(args) == 0) { // a negative number is a literal, and so is pi()
		r = r.tryEvaluate()
	}
	return r, err
}

func apply(name string, t column.Type, args ...Resolved) Resolved {
	return Resolved{Op: OpCall, Type: t, Name: name, Args: args}
}

// choose returns the first overload that needs the fewest conversions, or nil.
func choose(overloads []overload, args []Resolved) (best *overload) {
	const impossible = 1 << 10
	least := impossible
	for i, o := range overloads {
		if len(o.params) != len(args) {
			continue
		}
		cost := 0
		for j, kind := range o.params {
			if from := args[j].Type; !widens(from, kind) {
				cost += impossible
			} else if from.Kind != kind {
				cost++
			}
		}
		if cost < least {
			best, least = &overloads[i], cost
		}
	}
	return best
}

// undefined is the error for a call that nothing matches.
func undefined(name string, args []Resolved) *fault.Error {
	types := make([]string, len(args))
	for i, arg := range args {
		types[i] = kindName(arg.Type)
	}
	switch {
	case isInfix(name) && len(args) == 2:
		return fault.New(fault.UndefinedFunction, "operator does not exist: %s %s %s", types[0], strings.ToUpper(name), types[1])
	case isInfix(name) && len(args) == 1:
		return fault.New(fault.UndefinedFunction, "operator does not exist: %s %s", strings.ToUpper(name), types[0])
	}
	return fault.New(fault.UndefinedFunction, "function %s(%s) does not exist", name, strings.Join(types, ", "))
}

// kindName spells a type without its modifiers, as error messages do.
func kindName(t column.Type) string {
	name, _, _ := strings.Cut(t.SQL(), "(")
	return name
}
