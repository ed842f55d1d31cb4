// Package agg is hash aggregation: the group table and the accumulators.
//
// A partial result is a row of ordinary columns: a group's key, then each
// aggregate's state. So the code that packs, sorts and stores batches serves
// partial results too. Every aggregate keeps one law: merging the partial
// results of any split of the rows, in any order, equals aggregating all of them.
// That is why ingest never has to read what is stored.
package agg

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// Function is an aggregate over given argument types.
type Function struct {
	// Result is the type of its value.
	Result column.Type
	// IgnoresDuplicates says that only the set of argument values matters, so
	// that the value can be computed again from those that are left.
	IgnoresDuplicates bool
	// Rounds says that the result is a numeric which is rounded to its type's scale.
	Rounds bool

	arguments int
	// required is the argument whose NULL makes it skip a row.
	required int
	// zeroIfEmpty says that a state of zeros stands for no values. Otherwise a
	// NULL in the first state column does, and the aggregate is then NULL.
	zeroIfEmpty    bool
	newAccumulator func() accumulator
	// finish computes the rows of out that are not NULL from partial results.
	finish func(out *column.Vector, state []*column.Vector) error
	// weighted is the retractable form, if there is one.
	weighted *Function
}

// merger keeps one aggregate's state for all groups, in flat columns indexed by
// slot. It never sees a row that is to be skipped, or an empty partial result.
type merger interface {
	// resize drops all groups if given 0, or else adds empty ones.
	resize(groups int)
	merge(to slots, state []*column.Vector)
	// state returns its columns. They are part of the stored format.
	state() []*column.Vector
	// textBytes returns the memory that its strings keep alive.
	textBytes() int
}

// accumulator is a merger that takes rows too.
type accumulator interface {
	merger
	update(to slots, args []*column.Vector)
}

// slots says which group each row of a batch belongs to.
type slots struct {
	of []uint32
	// same is set if they are all equal.
	same bool
}

// A definition gives the aggregate over some arguments, or errNoMatch.
type definition func(args []expr.Resolved) (Function, error)

var errNoMatch = errors.New("no aggregate takes these arguments")

var functions = map[string]definition{
	"count":     countOf,
	"sum":       unary(sumOf),
	"min":       unary(func(t column.Type) (Function, bool) { return extremeOf(t, false), true }),
	"max":       unary(func(t column.Type) (Function, bool) { return extremeOf(t, true), true }),
	"any_value": unary(anyValueOf),

	"bool_and": unary(allOf),
	"every":    unary(allOf),
	"bool_or":  unary(func(t column.Type) (Function, bool) { return extremeOf(t, true), t == column.Boolean }),

	"arg_min":     argExtreme(false),
	"arg_max":     argExtreme(true),
	"first_value": endValue(false),
	"last_value":  endValue(true),

	"approx_count_distinct": unary(approxCountOf),
	"approx_percentile":     approxPercentileOf,
}

// roundingFunctions are the aggregates that divide. precise is as in [expr.Resolved].
var roundingFunctions = map[string]func(t column.Type, precise bool) (Function, bool){
	"avg":         avgOf,
	"variance":    spread{sample: true}.of,
	"var_samp":    spread{sample: true}.of,
	"var_pop":     spread{}.of,
	"stddev":      spread{sample: true, root: true}.of,
	"stddev_samp": spread{sample: true, root: true}.of,
	"stddev_pop":  spread{root: true}.of,
}

// findDefinition returns nil if there is no such aggregate.
func findDefinition(name string, precise bool) definition {
	if of := roundingFunctions[name]; of != nil {
		return unary(func(t column.Type) (Function, bool) { return of(t, precise) })
	}
	return functions[name]
}

func unary(of func(column.Type) (Function, bool)) definition {
	return func(args []expr.Resolved) (Function, error) {
		if len(args) == 1 {
			if f, ok := of(args[0].Type); ok {
				return f, nil
			}
		}
		return Function{}, errNoMatch
	}
}

// IsAggregate reports whether a name, in lower case, is an aggregate's.
func IsAggregate(name string) bool { return findDefinition(name, false) != nil }

// Lookup finds an aggregate by name and arguments. count with none is count(*).
// Some take literals as parameters; these still have a column in [Table.Update].
func Lookup(name string, args []expr.Resolved) (Function, error) { return lookup(name, args, false) }

// LookupCall is [Lookup] for a call in a plan. It keeps the call's result type, whose scale a
// stored plan fixes.
func LookupCall(call expr.Resolved) (Function, error) {
	f, err := lookup(call.Name, call.Args, call.Precise)
	if err != nil || !f.Rounds {
		return f, err
	}
	f.Result = call.Type
	f.weighted.Result = call.Type
	return f, nil
}

func lookup(name string, args []expr.Resolved, precise bool) (Function, error) {
	if of := findDefinition(name, precise); of != nil {
		if f, err := of(args); !errors.Is(err, errNoMatch) {
			f.arguments = len(args)
			f.Rounds = roundingFunctions[name] != nil && f.Result.Kind == column.KindNumeric
			return f, err
		}
	}
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Type.SQL()
	}
	return Function{}, fault.New(fault.UndefinedFunction, "function %s(%s) does not exist", name, strings.Join(names, ", "))
}

// Layout is the shape of an aggregation: its key's types and its aggregates.
type Layout struct {
	keys      []column.Type
	functions []Function
	types     []column.Type
	// starts[i] is the first state column of aggregate i; the last is the end.
	starts []int
	// weighers has an empty accumulator for each aggregate that is weighted.
	weighers []weigher
}

// NewLayout returns the layout for at most [MaxKeys] key columns.
func NewLayout(keys []column.Type, functions []Function) *Layout {
	l := &Layout{keys: keys, functions: functions, types: slices.Clone(keys)}
	for _, f := range functions {
		l.starts = append(l.starts, len(l.types))
		a := f.newAccumulator()
		if w, ok := a.(weighted); ok {
			l.weighers = append(l.weighers, w.weigher)
		}
		for _, v := range a.state() {
			l.types = append(l.types, v.Type)
		}
	}
	l.starts = append(l.starts, len(l.types))
	return l
}

// Keys returns the number of key columns.
func (l *Layout) Keys() int { return len(l.keys) }

// Types returns the columns of a partial result.
func (l *Layout) Types() []column.Type { return slices.Clip(l.types) }

// GroupBytes estimates a group's memory in a table, apart from its text. It
// allows for the hash table and for slices that have room to grow.
func (l *Layout) GroupBytes() int { return 12*keyWords(l.types) + 12 }

// Finish computes aggregate i of each partial result into out.
func (l *Layout) Finish(i int, out *column.Vector, partials *column.Batch) error {
	f, state := l.functions[i], partials.Columns[l.starts[i]:l.starts[i+1]]
	out.Reset(f.Result, partials.Rows)
	if state[0].Nulls != nil {
		copy(out.MakeNulls(), state[0].Nulls)
	}
	return f.finish(out, state)
}
