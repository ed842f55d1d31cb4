package expr

import (
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

func init() {
	forms["and"] = form{least: 1, resolve: resolveLogic, run: connective, seesNulls: true, safe: true}
	forms["or"] = form{least: 1, resolve: resolveLogic, run: connective, seesNulls: true, safe: true}
	forms["not"] = form{least: 1, most: 1, resolve: resolveLogic, run: not, safe: true}
	forms["is null"] = form{least: 1, most: 1, resolve: anyArgs(column.Boolean), run: isNull, seesNulls: true, safe: true}
	forms["case"] = form{least: 3, resolve: resolveCase, run: chooseCase, seesNulls: true, safe: true}
	forms["coalesce"] = form{least: 1, resolve: unify, run: coalesce, seesNulls: true, safe: true}
}

// outcomes is a set of the values of a condition.
type outcomes uint8

const (
	whenFalse outcomes = 1 << iota
	whenTrue
	whenNull
)

// goesOn says after which outcomes of an argument a form evaluates the next.
var goesOn = map[string]outcomes{"and": whenTrue | whenNull, "or": whenFalse | whenNull, "coalesce": whenNull}

// nullOthers is a kernel that makes NULL the rows with any other outcome.
func (o outcomes) nullOthers(s *step) error {
	condition, nulls := s.args[0], s.out.MakeNulls()
	for i := range nulls {
		outcome := whenNull
		if !condition.IsNull(i) {
			outcome = whenFalse << bit(o != whenNull && condition.Ints[i] != 0) // coalesce's may be of any type
		}
		nulls[i] = bit(nulls[i])|bit(o&outcome == 0) != 0
	}
	return nil
}

// anyArgs resolves a form that takes arguments of any types.
func anyArgs(result column.Type) func(string, []Resolved, *time.Location) (column.Type, []Resolved, error) {
	return func(_ string, args []Resolved, _ *time.Location) (column.Type, []Resolved, error) {
		return result, args, nil
	}
}

func (r Resolved) asCondition(name string) (Resolved, error) {
	if !widens(r.Type, column.KindBoolean) {
		return r, fault.New(fault.TypeMismatch, "argument of %s must be type boolean, not type %s", strings.ToUpper(name), kindName(r.Type))
	}
	return r.cast(column.Boolean, "", nil)
}

func resolveLogic(name string, args []Resolved, _ *time.Location) (_ column.Type, _ []Resolved, err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		args[i], err = args[i].asCondition(name)
	}
	if name != "not" {
		args = flatten(name, args)
	}
	return column.Boolean, args, err
}

// flatten replaces each call of name with its arguments.
func flatten(name string, args []Resolved) (flat []Resolved) {
	for _, arg := range args {
		if arg.Op == OpCall && arg.Name == name {
			flat = append(flat, arg.Args...)
		} else {
			flat = append(flat, arg)
		}
	}
	return flat
}

// connective is AND or OR: one decisive argument settles it, whatever is NULL.
func connective(s *step) error {
	settled, neutral := s.out.Ints, bit(s.source.Name == "and")
	clear(settled)
	for _, arg := range s.args {
		s.addNulls(arg)
		values := arg.Ints[:len(settled)]
		if arg.Nulls == nil {
			for i, value := range values {
				settled[i] |= value ^ neutral
			}
		}
		for i, null := range arg.Nulls {
			settled[i] |= (values[i] ^ neutral) & bit(!null)
		}
	}
	for i, null := range s.out.Nulls {
		s.out.Nulls[i] = bit(null)&^settled[i] != 0
	}
	for i := range settled {
		settled[i] ^= neutral
	}
	return nil
}

func not(s *step) error {
	for i, value := range s.args[0].Ints {
		s.out.Ints[i] = value ^ 1
	}
	return nil
}

func isNull(s *step) error {
	clear(s.out.Ints)
	for i, null := range s.args[0].Nulls {
		s.out.Ints[i] = bit(null)
	}
	return nil
}

func resolveCase(name string, args []Resolved, zone *time.Location) (t column.Type, _ []Resolved, err error) {
	last := len(args) - 1
	if last%2 != 0 {
		return t, nil, fault.New(fault.Syntax, "CASE takes pairs of a condition and a result, then the result for other rows")
	}
	results := []Resolved{args[last]}
	for i := 0; i < last; i += 2 {
		if args[i], err = args[i].asCondition("case/when"); err != nil {
			return t, nil, err
		}
		results = append(results, args[i+1])
	}
	if t, results, err = unify(name, results, zone); err != nil {
		return t, nil, err
	}
	for i, result := range results[1:] {
		args[2*i+1] = result
	}
	args[last] = results[0]
	return t, args, nil
}

// chooseCase works from the last branch to the first, so that the first wins.
func chooseCase(s *step) error {
	last := len(s.args) - 1
	s.pick(s.args[last], nil)
	s.scratch = column.Resize(s.scratch, s.out.Len())
	for at := last - 2; at >= 0; at -= 2 {
		condition := s.args[at]
		for i, value := range condition.Ints {
			s.scratch[i] = bit(value != 0) &^ bit(condition.IsNull(i))
		}
		s.pick(s.args[at+1], s.scratch)
	}
	return nil
}

func coalesce(s *step) error {
	s.pick(s.args[0], nil)
	for _, arg := range s.args[1:] {
		if s.out.Nulls == nil {
			break
		}
		s.scratch = column.Resize(s.scratch, s.out.Len())
		for i, null := range s.out.Nulls {
			s.scratch[i] = bit(null)
		}
		s.pick(arg, s.scratch)
	}
	if !s.out.HasNulls() {
		s.out.Nulls = nil
	}
	return nil
}

// pick copies into s.out the rows at which where is 1, or all rows if it is nil.
func (s *step) pick(from *column.Vector, where []int64) {
	switch s.out.Type.Layout() {
	case column.IntLayout:
		pick(s.out.Ints, from.Ints, where)
	case column.FloatLayout:
		pick(s.out.Floats, from.Floats, where)
	case column.WideLayout:
		pick(s.out.Wides, from.Wides, where)
	default:
		pick(s.out.Strings, from.Strings, where)
	}
	if from.Nulls != nil {
		pick(s.out.MakeNulls(), from.Nulls, where)
	} else if s.out.Nulls != nil {
		for i, chosen := range where {
			s.out.Nulls[i] = bit(s.out.Nulls[i])&^chosen != 0
		}
	}
}

func pick[T any](to, from []T, where []int64) {
	if where == nil {
		copy(to, from)
	}
	for i, chosen := range where {
		to[i] = [2][]T{to, from}[chosen&1][i] // a branch here would be unpredictable
	}
}
