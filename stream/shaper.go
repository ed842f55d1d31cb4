package stream

import (
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// NewShape works out how to keep an aggregate that has a distribution. The catalog
// holds only the plan, so what it decides is part of the stored format.
func NewShape(op plan.AggregateOp) (*Shape, error) {
	b := shaper{Shape: &Shape{op: op, key: op.Distribution.Key, live: -1}, keys: typesOf(op.Keys)}
	for i, call := range op.Calls {
		f, err := agg.LookupCall(call)
		if err != nil {
			return nil, err
		}
		_, retracts := f.Weighted()
		retracts = retracts && (op.Unique || !f.IgnoresDuplicates) // any_value keeps one value
		b.functions = append(b.functions, len(b.kept))
		switch distinct := call.Distinct && !f.IgnoresDuplicates; {
		case op.Weight != nil && !retracts && !f.IgnoresDuplicates:
			return nil, fault.New(fault.Unsupported, "%s cannot take rows back, and those of this view's input can change", call.Name).
				WithHint("use it in a view on a source, or in a query")
		case distinct || op.Weight != nil && !retracts:
			b.feed(i, f, distinct)
		default:
			b.kept = append(b.kept, b.keeper(f, call.Args, nil))
		}
	}
	if len(b.sets) == 0 {
		b.sets = []*valueSet{{filters: []expr.Resolved{always}}}
	} else {
		b.combine()
	}
	return b.Shape, b.finish()
}

type shaper struct {
	*Shape
	// keys are the aggregate's, then those that hold values, then the number of the set.
	keys     []column.Type
	sets     []*valueSet
	kept     []keptCall
	fedCalls []fedCall
}

// keptCall is a function whose state is in the partial results.
type keptCall struct {
	agg.Function
	args []expr.Resolved
	// sets are those whose inputs it takes. nil means all.
	sets []*valueSet
}

// fedCall is a function that is given a set's values on reading.
type fedCall struct {
	agg.Function
	call   int
	set    *valueSet
	filter expr.Resolved
}

// keeper returns f in the form that the aggregate's input needs.
func (b *shaper) keeper(f agg.Function, args []expr.Resolved, sets []*valueSet) keptCall {
	if b.op.Weight != nil {
		f, _ = f.Weighted()
	}
	return keptCall{f, args, sets}
}

// count returns a function that counts the rows of some sets that pass a filter.
func (b *shaper) count(filter expr.Resolved, sets []*valueSet) keptCall {
	args := []expr.Resolved{always}
	switch {
	case !filter.Equal(always):
		args[0] = onlyIf(filter, always)
	case sets == nil:
		args = nil
	}
	f, _ := agg.Lookup("count", args)
	return b.keeper(f, args, sets)
}

func (b *shaper) feed(call int, f agg.Function, distinct bool) {
	args, filter := withoutFilter(b.op.Calls[call].Args)
	i := slices.IndexFunc(b.sets, func(s *valueSet) bool { return slices.EqualFunc(s.args, args, expr.Resolved.Equal) })
	if i < 0 {
		i, b.sets = len(b.sets), append(b.sets, b.newSet(args))
	}
	set := b.sets[i]
	if !slices.ContainsFunc(set.filters, filter.Equal) {
		set.filters = append(set.filters, filter)
	}
	for _, key := range set.keys {
		if distinct && !slices.Contains(b.spread, key) {
			b.spread = append(b.spread, key)
		}
	}
	b.fedCalls = append(b.fedCalls, fedCall{f, call, set, filter})
}

// newSet finds keys for some arguments. A partial result is of one set, so sets
// share the keys whose types they agree on.
func (b *shaper) newSet(args []expr.Resolved) *valueSet {
	set := &valueSet{args: args}
	for _, arg := range args {
		key := len(b.op.Keys)
		for key < len(b.keys) && (b.keys[key] != arg.Type || slices.Contains(set.keys, key)) {
			key++
		}
		if set.keys = append(set.keys, key); key == len(b.keys) {
			b.keys = append(b.keys, arg.Type)
		}
	}
	return set
}

// combine fits the functions that have a state together with the sets.
func (b *shaper) combine() {
	// They ride on the first set's groups, unless their states can be long.
	host := b.sets[:1]
	if slices.ContainsFunc(b.layout(nil, b.kept).Types(), func(t column.Type) bool { return t.Layout() == column.StringLayout }) {
		host = []*valueSet{{filters: []expr.Resolved{always}}}
		b.sets = append(b.sets, host...)
	}
	tag := len(b.keys)
	if len(b.sets) > 1 {
		b.keys = append(b.keys, column.Int64)
		for i, k := range b.kept {
			if b.kept[i].sets = host; len(k.args) == 0 {
				b.kept[i] = b.count(always, host)
			}
		}
	}
	var functions []agg.Function
	own := b.kept
	for i, f := range b.fedCalls {
		functions, b.functions[f.call] = append(functions, f.Function), len(own)+i
		var conditions []expr.Resolved
		if len(b.sets) > 1 {
			conditions = append(conditions, compare(tag, "=", slices.Index(b.sets, f.set)))
		}
		if f.set.counts(f.filter) {
			conditions = append(conditions, compare(b.counterOf(f.filter, len(own)), ">", 0))
		}
		if b.needsDeduplication(f) {
			b.deduplicated = append(b.deduplicated, distinctCall{function: len(own) + i, firstValue: len(b.values), valueCount: len(f.set.keys)})
		}
		for _, key := range f.set.keys {
			value := expr.Resolved{Op: expr.OpColumn, Type: b.keys[key], Index: key}
			if len(conditions) > 0 {
				value = onlyIf(connect("and", conditions), value)
			}
			b.values = append(b.values, value)
		}
	}
	b.fed, b.result = agg.NewLayout(nil, functions), b.layout(typesOf(b.op.Keys), own, functions...)
}

// needsDeduplication reports whether a DISTINCT call can have equal values in different
// partial results of one group, because the values or the group's keys are intervals.
func (b *shaper) needsDeduplication(f fedCall) bool {
	if f.IgnoresDuplicates {
		return false
	}
	return b.hasIntervalKey() || slices.ContainsFunc(f.set.args, isInterval)
}

// counterOf returns the column that counts each value's rows that pass a filter.
// Such counters start at kept[first].
func (b *shaper) counterOf(filter expr.Resolved, first int) int {
	counter := b.count(filter, slices.DeleteFunc(slices.Clone(b.sets), func(s *valueSet) bool { return !s.counts(filter) }))
	i := first
	for i < len(b.kept) && !b.kept[i].args[0].Equal(counter.args[0]) {
		i++
	}
	if i == len(b.kept) {
		b.kept = append(b.kept, counter)
	}
	return b.columnOf(i)
}

// columnOf returns where the state of kept[i] starts.
func (b *shaper) columnOf(i int) int { return len(b.layout(b.keys, b.kept[:i]).Types()) }

func (b *shaper) layout(keys []column.Type, kept []keptCall, more ...agg.Function) *agg.Layout {
	var functions []agg.Function
	for _, k := range kept {
		functions = append(functions, k.Function)
	}
	return agg.NewLayout(keys, append(functions, more...))
}

func (b *shaper) finish() error {
	if len(b.keys) > agg.MaxKeys {
		return fault.New(fault.LimitExceeded, "a view can have at most %d keys, or columns if it has no aggregate; "+
			"the arguments of DISTINCT, and of min or max over changing rows, count as keys", agg.MaxKeys)
	}
	if b.op.Weight != nil {
		// A count(*) of every input is the sum of the weights.
		i := slices.IndexFunc(b.kept, func(k keptCall) bool { return len(k.args) == 0 })
		if i < 0 {
			i, b.kept = len(b.kept), append(b.kept, b.count(always, nil))
		}
		b.live = b.columnOf(i)
	}
	if b.Layout = b.layout(b.keys, b.kept); b.fed == nil {
		b.result = b.Layout
	}
	for tag, set := range b.sets {
		b.inputs = append(b.inputs, b.input(tag, set))
	}
	return nil
}

// input returns the keys and arguments for one set's rows, with NULL in the others'.
func (b *shaper) input(tag int, set *valueSet) []expr.Resolved {
	input := slices.Clone(b.op.Keys)
	for _, t := range b.keys[len(input):] {
		input = append(input, expr.Const(column.Null(t)))
	}
	for i, value := range set.values() {
		input[set.keys[i]] = value
	}
	if len(b.sets) > 1 {
		input[len(input)-1] = expr.Const(column.ValueOf(tag))
	}
	for _, k := range b.kept {
		taken := k.sets == nil || slices.Contains(k.sets, set)
		for _, arg := range k.args {
			if !taken {
				arg = nullOf(arg)
			}
			input = append(input, arg)
		}
		switch {
		case b.op.Weight != nil && taken:
			input = append(input, *b.op.Weight)
		case b.op.Weight != nil:
			input = append(input, expr.Const(column.ValueOf(0)))
		}
	}
	return input
}
