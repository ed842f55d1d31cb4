package expr

import (
	"slices"
	"time"

	"github.com/weir/weir/column"
)

// The library, which each file of functions adds to. It is fixed after init.
var (
	functions = map[string][]overload{}
	forms     = map[string]form{}
)

// overload is a function for fixed kinds of argument. It is NULL if any of them is.
type overload struct {
	params []column.Kind
	result typing
	run    kernel
}

// typing gives a call's type. It may convert the arguments, within their kinds.
type typing func(args []Resolved) (column.Type, error)

// define adds an overload under each name. Of two that suit a call equally, the
// one defined first wins.
func define(result typing, run kernel, params []column.Kind, names ...string) {
	for _, name := range names {
		functions[name] = append(functions[name], overload{params, result, run})
	}
}

// of lists the kinds of an overload's parameters.
func of(types ...column.Type) []column.Kind {
	kinds := make([]column.Kind, len(types))
	for i, t := range types {
		kinds[i] = t.Kind
	}
	return kinds
}

func gives(t column.Type) typing {
	return func([]Resolved) (column.Type, error) { return t, nil }
}

func likeFirst(args []Resolved) (column.Type, error) { return args[0].Type, nil }

// checked is a typing that also tries a call's pattern or unit, if that is a
// literal. A bad one is then refused when a view is made, and not when its
// first row arrives. subject is the position of the other argument.
func checked(name string, subject int, result typing) typing {
	return func(args []Resolved) (column.Type, error) {
		trial := apply(name, column.Unknown, slices.Clone(args)...)
		sample := column.Value{Type: args[subject].Type}
		sample.Type.Precision = min(sample.Type.Precision, 6) // any unit of 1970 is in range
		if trial.Args[subject] = Const(sample); trial.hasConstantArgs() {
			trial.Type, _ = result(trial.Args)
			if _, err := trial.evaluate(); err != nil {
				return trial.Type, err
			}
		}
		return result(args)
	}
}

// form is a call with rules of its own for types, NULLs or the number of arguments.
type form struct {
	// least and most bound the number of arguments; most is 0 for no bound.
	least, most int
	// resolve gives the call's type and its converted arguments.
	resolve func(name string, args []Resolved, zone *time.Location) (column.Type, []Resolved, error)
	run     kernel
	// seesNulls is set if a NULL argument does not make the result NULL.
	seesNulls bool
	// safe is set if run cannot fail, so that it need not skip unreached rows.
	safe bool
}

func (f form) takes(args int) bool { return args >= f.least && (f.most == 0 || args <= f.most) }
