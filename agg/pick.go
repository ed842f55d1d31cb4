package agg

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// argExtreme defines arg_min(x, y) or arg_max(x, y).
func argExtreme(greatest bool) definition {
	return func(args []expr.Resolved) (Function, error) {
		if len(args) != 2 {
			return Function{}, errNoMatch
		}
		return pickOf(args, []criterion{{argument: 1, descending: greatest}, {argument: 0}}, 1), nil
	}
}

// endValue defines first_value or last_value: of x and one ascending key, or of x
// and any number of (key, descending, nulls first). x is itself the last key.
func endValue(last bool) definition {
	return func(args []expr.Resolved) (Function, error) {
		var criteria []criterion
		switch {
		case len(args) == 1:
			return Function{}, fault.New(fault.UndefinedFunction, "first_value and last_value need an ordering").
				WithHint("Rows arrive in no fixed order. Write first_value(x ORDER BY key).")
		case len(args) == 2:
			criteria = []criterion{{argument: 1, descending: last, nullsFirst: last}}
		case len(args)%3 == 1:
			for i := 1; i < len(args); i += 3 {
				descending, nullsFirst := args[i+1], args[i+2]
				if !isFlag(descending) || !isFlag(nullsFirst) {
					return Function{}, errNoMatch
				}
				criteria = append(criteria, criterion{i, (descending.Value.Int != 0) != last, (nullsFirst.Value.Int != 0) != last})
			}
		default:
			return Function{}, errNoMatch
		}
		return pickOf(args, append(criteria, criterion{argument: 0, descending: last}), 0), nil
	}
}

func isFlag(e expr.Resolved) bool {
	return e.Op == expr.OpLiteral && e.Type == column.Boolean && !e.Value.Null
}

// criterion is one key of the order in which a pick takes the first row.
type criterion struct {
	argument               int
	descending, nullsFirst bool
}

// pickOf returns the aggregate that is the first argument of the first row.
func pickOf(args []expr.Resolved, criteria []criterion, required int) Function {
	// The state has the required argument first, since a NULL there means no rows.
	arguments := []int{required}
	for _, c := range criteria {
		if c.argument != required {
			arguments = append(arguments, c.argument)
		}
	}
	types := make([]column.Type, len(arguments))
	for i, argument := range arguments {
		types[i] = args[argument].Type
	}
	columns := make([]int, len(criteria))
	for i, c := range criteria {
		columns[i] = slices.Index(arguments, c.argument)
	}
	value := slices.Index(arguments, 0)
	return Function{
		Result: args[0].Type, IgnoresDuplicates: true, required: required,
		newAccumulator: func() accumulator {
			return &pick{seen: newSeen(types...), arguments: arguments, criteria: criteria, columns: columns}
		},
		finish: func(out *column.Vector, state []*column.Vector) error {
			for i, null := range state[value].Nulls {
				if null {
					out.MakeNulls()[i] = true
				}
			}
			err := finishCopy(out, state[value:])
			if out.Type.Layout() == column.FloatLayout {
				// Floats that tie, such as 0 and -0, must give the same bits.
				for i, f := range out.Floats {
					out.Floats[i] = column.FloatOfRank(column.FloatRank(f))
				}
			}
			return err
		},
	}
}

// pick's state is the first row so far.
type pick struct {
	seen
	criteria  []criterion
	columns   []int // each criterion's state column
	arguments []int // each state column's argument
	row       []*column.Vector
}

func (p *pick) update(to slots, args []*column.Vector) {
	p.row = p.row[:0]
	for _, argument := range p.arguments {
		p.row = append(p.row, args[argument])
	}
	p.merge(to, p.row)
}

func (p *pick) merge(to slots, rows []*column.Vector) {
	for i, slot := range to.of {
		if !p.has[slot] || p.precedes(rows, i, slot) {
			p.take(rows, i, slot)
		}
	}
	for c, v := range p.states {
		p.text[c].keep(v.Strings)
	}
}

// precedes reports whether row i comes before the one that a slot holds.
func (p *pick) precedes(rows []*column.Vector, i int, slot uint32) bool {
	tieBreak := false // by the first representations that differ, of intervals that are equal
	tied := true
	for k, c := range p.criteria {
		a, b := rows[p.columns[k]], p.states[p.columns[k]]
		if null, heldNull := a.IsNull(i), b.IsNull(int(slot)); null != heldNull {
			return null == c.nullsFirst
		} else if null {
			continue
		}
		var order int
		switch a.Type.Layout() {
		case column.IntLayout:
			order = cmp.Compare(a.Ints[i], b.Ints[slot])
		case column.FloatLayout:
			order = column.CompareFloats(a.Floats[i], b.Floats[slot])
		case column.WideLayout:
			x, y := a.Wides[i], b.Wides[slot]
			if tied && x != y {
				tieBreak, tied = y.Less(x) == c.descending, false
			}
			order = compareWideValues(a.Type, x, y)
		case column.StringLayout:
			order = strings.Compare(a.Strings[i], b.Strings[slot])
		}
		if order != 0 {
			return order > 0 == c.descending
		}
	}
	return tieBreak
}

func (p *pick) take(rows []*column.Vector, i int, slot uint32) {
	p.has[slot] = true
	for c, to := range p.states {
		from := rows[c]
		if null := from.IsNull(i); null || to.Nulls != nil {
			if to.MakeNulls()[slot] = null; null {
				continue
			}
		}
		switch to.Type.Layout() {
		case column.IntLayout:
			to.Ints[slot] = from.Ints[i]
		case column.FloatLayout:
			to.Floats[slot] = from.Floats[i]
		case column.WideLayout:
			to.Wides[slot] = from.Wides[i]
		case column.StringLayout:
			to.Strings[slot] = from.Strings[i]
			p.text[c].borrow(slot)
		}
	}
}
