package expr

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/column"
)

// orders is a set of the results of a comparison.
type orders int64

const (
	less orders = 1 << iota
	equal
	greater
)

// has returns 1 if the set holds an order of -1, 0 or 1.
func (o orders) has(order int64) int64 { return int64(o) >> ((order + 1) & 3) & 1 }

var comparisons = map[string]orders{
	"=": equal, "<>": less | greater, "<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func init() {
	for name, accept := range comparisons {
		forms[name] = form{least: 2, most: 2, resolve: align, safe: true, run: func(s *step) error {
			compare(s.out.Ints, s.args[0], s.args[1], accept)
			return nil
		}}
	}
	forms["is distinct from"] = form{least: 2, most: 2, resolve: align, run: isDistinct, seesNulls: true, safe: true}
	forms["in"] = form{least: 2, resolve: align, run: isIn, seesNulls: true, safe: true}
	forms["nullif"] = form{least: 2, most: 2, resolve: resolveNullif, run: nullif, seesNulls: true, safe: true}
	forms["greatest"] = form{least: 1, resolve: unify, run: extreme(greater), seesNulls: true, safe: true}
	forms["least"] = form{least: 1, resolve: unify, run: extreme(less), seesNulls: true, safe: true}
}

// compare sets out to 1 where a's order against b is accepted, and to 0
// elsewhere. It pays no heed to NULLs.
func compare(out []int64, a, b *column.Vector, accept orders) {
	switch layout := a.Type.Layout(); {
	case layout == column.IntLayout:
		x, y := a.Ints[:len(out)], b.Ints[:len(out)]
		for i := range out {
			out[i] = accept.has(bit(x[i] > y[i]) - bit(x[i] < y[i]))
		}
	case layout == column.FloatLayout:
		for i := range out {
			out[i] = accept.has(int64(column.CompareFloats(a.Floats[i], b.Floats[i])))
		}
	case a.Type.Kind == column.KindInterval:
		for i := range out {
			out[i] = accept.has(int64(compareSpans(a.Wides[i], b.Wides[i])))
		}
	case layout == column.WideLayout:
		for i := range out {
			out[i] = accept.has(bit(b.Wides[i].Less(a.Wides[i])) - bit(a.Wides[i].Less(b.Wides[i])))
		}
	case accept == equal || accept == less|greater:
		for i := range out {
			out[i] = accept.has(bit(a.Strings[i] != b.Strings[i]))
		}
	default:
		for i := range out {
			out[i] = accept.has(int64(strings.Compare(a.Strings[i], b.Strings[i])))
		}
	}
}

func compareSpans(a, b column.Wide) int {
	return column.SpanOf(a).Length().Cmp(column.SpanOf(b).Length())
}

// compared is [compare] into the step's scratch space.
func (s *step) compared(a, b *column.Vector, accept orders) []int64 {
	s.scratch = column.Resize(s.scratch, a.Len())
	compare(s.scratch, a, b, accept)
	return s.scratch
}

func isDistinct(s *step) error {
	a, b := s.args[0], s.args[1]
	compare(s.out.Ints, a, b, less|greater)
	for i := range s.out.Ints {
		if a.IsNull(i) || b.IsNull(i) {
			s.out.Ints[i] = bit(a.IsNull(i) != b.IsNull(i))
		}
	}
	return nil
}

// resolveNullif widens the first argument as PostgreSQL does, since its type is
// the result's: nullif(count, 0.0) is a numeric.
func resolveNullif(name string, args []Resolved, zone *time.Location) (t column.Type, _ []Resolved, err error) {
	if args[0].Type.IsInteger() && args[1].Type.IsInteger() { // which compare as they are
		return args[0].Type, args, nil
	}
	if kind, clash := commonKind(args, false); clash == nil && !args[0].Type.OnTimeline() && args[0].Type.Layout() != column.FloatLayout {
		if args[0], err = args[0].toKind(kind, args, zone); err != nil {
			return t, nil, err
		}
	}
	if _, args, err = align(name, args, zone); err != nil {
		return t, nil, err
	}
	return args[0].Type, args, nil
}

func nullif(s *step) error {
	a, b := s.args[0], s.args[1]
	s.pick(a, nil)
	nulls := s.out.MakeNulls()
	for i, same := range s.compared(a, b, equal) {
		nulls[i] = nulls[i] || same != 0 && !b.IsNull(i)
	}
	return nil
}

// extreme is greatest or least, which ignore NULLs.
func extreme(better orders) kernel {
	return func(s *step) error {
		s.pick(s.args[0], nil)
		for _, arg := range s.args[1:] {
			wins := s.compared(arg, &s.out, better)
			for i := range wins {
				wins[i] = (wins[i] | bit(s.out.IsNull(i))) &^ bit(arg.IsNull(i))
			}
			s.pick(arg, wins)
		}
		return nil
	}
}

// valueSet is the literals of an IN list, sorted.
type valueSet struct {
	values  *column.Vector
	hasNull bool
}

// splitList separates the literals of an IN list from its other arguments.
func splitList(args []Resolved) (set *valueSet, rest []Resolved) {
	set, rest = new(valueSet), args[:1:1]
	var values []column.Value
	for _, arg := range args[1:] {
		switch {
		case !arg.isLiteral():
			rest = append(rest, arg)
		case arg.Value.Null:
			set.hasNull = true
		default:
			values = append(values, arg.Value)
		}
	}
	set.values = column.VectorOf(args[0].Type, values...)
	slices.Sort(set.values.Ints)
	slices.Sort(set.values.Floats)
	slices.Sort(set.values.Strings)
	slices.SortFunc(set.values.Wides, set.wideOrder())
	return set, rest
}

func (set *valueSet) wideOrder() func(a, b column.Wide) int {
	if set.values.Type.Kind == column.KindInterval {
		return compareSpans
	}
	return column.Wide.Cmp
}

// identity returns a string that only equal sets of one type share.
func (set *valueSet) identity() string {
	id := []byte{byte(bit(set.hasNull))}
	for i := range set.values.Len() {
		v := set.values.Value(i)
		for _, word := range [...]uint64{uint64(v.Int), math.Float64bits(v.Float), uint64(v.Wide.HighBits()), v.Wide.LowBits(), uint64(len(v.Text))} {
			id = binary.AppendUvarint(id, word)
		}
		id = append(id, v.Text...)
	}
	return string(id)
}

func search[T cmp.Ordered](found []int64, values, sorted []T) {
	for i := range found {
		_, ok := slices.BinarySearch(sorted, values[i])
		found[i] = bit(ok)
	}
}

func isIn(s *step) error {
	value, list, found := s.args[0], s.list.values, s.out.Ints
	switch value.Type.Layout() {
	case column.IntLayout:
		search(found, value.Ints, list.Ints)
	case column.FloatLayout:
		search(found, value.Floats, list.Floats)
	case column.StringLayout:
		search(found, value.Strings, list.Strings)
	default:
		order := s.list.wideOrder()
		for i := range found {
			_, ok := slices.BinarySearchFunc(list.Wides, value.Wides[i], order)
			found[i] = bit(ok)
		}
	}
	for _, item := range s.args[1:] {
		s.addNulls(item)
		for i, same := range s.compared(value, item, equal) {
			found[i] |= same &^ bit(item.IsNull(i))
		}
	}
	if s.list.hasNull || s.out.Nulls != nil { // a NULL item matters only if no other matches
		for i, null := range s.out.MakeNulls() {
			s.out.Nulls[i] = (null || s.list.hasNull) && found[i] == 0
		}
	}
	s.addNulls(value)
	return nil
}
