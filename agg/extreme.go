package agg

import (
	"math"

	"github.com/weir/weir/column"
)

// extremeOf returns min or max. The state is the value so far.
func extremeOf(t column.Type, greatest bool) Function {
	f := Function{Result: t, IgnoresDuplicates: true, finish: finishCopy}
	switch t.Layout() {
	case column.IntLayout:
		f.newAccumulator = func() accumulator { return &intExtreme{newStates(t), greatest} }
	case column.FloatLayout:
		f.newAccumulator = func() accumulator { return &floatExtreme{intExtreme: intExtreme{newStates(column.Int64), greatest}} }
		f.finish = func(out *column.Vector, state []*column.Vector) error {
			for i, rank := range state[0].Ints {
				out.Floats[i] = column.FloatOfRank(rank)
			}
			return nil
		}
	case column.WideLayout:
		f.newAccumulator = func() accumulator { return &wideExtreme{newSeen(t), greatest} }
	case column.StringLayout:
		f.newAccumulator = func() accumulator { return &stringExtreme{newSeen(t), greatest} }
	}
	return f
}

func allOf(t column.Type) (Function, bool) { return extremeOf(t, false), t == column.Boolean }

type intExtreme struct {
	states
	greatest bool
}

func (e *intExtreme) resize(groups int) {
	worst := int64(math.MaxInt64)
	if e.greatest {
		worst = math.MinInt64
	}
	e.states[0].Ints = resized(e.states[0].Ints, groups, worst)
}

func (e *intExtreme) update(to slots, args []*column.Vector) { e.merge(to, args) }

func (e *intExtreme) merge(to slots, state []*column.Vector) {
	best, values := e.states[0].Ints, state[0].Ints[:len(to.of)]
	if e.greatest {
		for i, slot := range to.of {
			best[slot] = max(best[slot], values[i])
		}
		return
	}
	for i, slot := range to.of {
		best[slot] = min(best[slot], values[i])
	}
}

// floatExtreme keeps a float as its [column.FloatRank].
type floatExtreme struct {
	intExtreme
	ranks column.Vector
}

func (e *floatExtreme) update(to slots, args []*column.Vector) {
	e.ranks.Reset(column.Int64, len(to.of))
	for i, f := range args[0].Floats {
		e.ranks.Ints[i] = column.FloatRank(f)
	}
	e.merge(to, []*column.Vector{&e.ranks})
}

type wideExtreme struct {
	seen
	greatest bool
}

func (e *wideExtreme) update(to slots, args []*column.Vector) { e.merge(to, args) }

func (e *wideExtreme) merge(to slots, state []*column.Vector) {
	best, values := e.states[0].Wides, state[0].Wides
	for i, slot := range to.of {
		if !e.has[slot] || compareWides(state[0].Type, values[i], best[slot]) > 0 == e.greatest {
			best[slot], e.has[slot] = values[i], true
		}
	}
}

// compareWides is a total order: the representations of equal intervals break their tie.
func compareWides(t column.Type, a, b column.Wide) int {
	order := compareWideValues(t, a, b)
	if order == 0 {
		return a.Cmp(b)
	}
	return order
}

// compareWideValues compares as SQL's operators do.
func compareWideValues(t column.Type, a, b column.Wide) int {
	if t.Kind == column.KindInterval {
		a, b = column.SpanOf(a).Length(), column.SpanOf(b).Length()
	}
	return a.Cmp(b)
}

type stringExtreme struct {
	seen
	greatest bool
}

func (e *stringExtreme) update(to slots, args []*column.Vector) { e.merge(to, args) }

func (e *stringExtreme) merge(to slots, state []*column.Vector) {
	best, values := e.states[0].Strings, state[0].Strings
	for i, slot := range to.of {
		if v := values[i]; !e.has[slot] || e.greatest && v > best[slot] || !e.greatest && v < best[slot] {
			best[slot], e.has[slot] = v, true
			e.text[0].borrow(slot)
		}
	}
	e.text[0].keep(best)
}
