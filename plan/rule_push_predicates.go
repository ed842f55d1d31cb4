package plan

import (
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
)

// PushPredicates moves each term of a selection towards the scan. There, a
// bound on the time column becomes the scan's range, and equality on the whole
// key becomes its key.
func PushPredicates(r *Resolved) (*Resolved, error) { return push(r, nil), nil }

// push returns r filtered by terms, which are over r's output. Terms stay in
// order, so one that guards another, as b <> 0 guards a/b > 1, still comes first.
func push(r *Resolved, terms []expr.Resolved) *Resolved {
	step := *r
	var below, above []expr.Resolved
	switch op := r.Operator.(type) {
	case SelectionOp:
		return push(r.Input, slices.Concat(Conjuncts(op.Predicate), terms))
	case ScanOp:
		step.Operator, above = op.absorb(terms)
	case JoinOp:
		return pushIntoJoin(r, op, terms)
	case UnionOp:
		step.Input, step.Operator = push(r.Input, terms), UnionOp{push(op.Right, mapped(terms, func(term expr.Resolved) expr.Resolved {
			return term.Substitute(func(ref expr.Resolved) expr.Resolved { return expr.Ref(op.Right.Columns, ref.Index) })
		}))}
	default:
		for _, term := range terms {
			// A term that passes one that stays would lose it as a guard.
			if moved, ok := through(r, term); ok && (above == nil || cannotFail(moved)) {
				below = append(below, moved)
			} else {
				above = append(above, term)
			}
		}
		if r.Input != nil {
			step.Input = push(r.Input, below)
		}
	}
	return filtered(&step, above)
}

func filtered(r *Resolved, terms []expr.Resolved) *Resolved {
	if len(terms) == 0 {
		return r
	}
	return &Resolved{Operator: SelectionOp{conjunction(terms)}, Input: r, Columns: r.Columns}
}

func conjunction(terms []expr.Resolved) expr.Resolved {
	if len(terms) == 1 {
		return terms[0]
	}
	return expr.Resolved{Op: expr.OpCall, Name: "and", Type: column.Boolean, Args: terms}
}

// Conjuncts returns the terms that a predicate joins with AND.
func Conjuncts(e expr.Resolved) []expr.Resolved {
	if e.Op == expr.OpCall && e.Name == "and" {
		return e.Args
	}
	return []expr.Resolved{e}
}

// through rewrites a term over r's output as one over its input, if it may move.
func through(r *Resolved, term expr.Resolved) (expr.Resolved, bool) {
	var sources []expr.Resolved
	switch op := r.Operator.(type) {
	case OrderByOp:
		return term, true
	case WindowOp:
		added := func(i int) bool { return i >= len(r.Input.Columns) }
		return term, !slices.ContainsFunc(term.Columns(), added)
	case ProjectionOp:
		sources = op.Exprs
	case AggregateOp:
		sources = op.Keys
	}
	if len(sources) == 0 {
		return term, false
	}
	// Only a column or its date is put in: more would be computed twice. A key
	// stands for all the inputs that equal it, which a term may tell apart.
	_, grouped := r.Operator.(AggregateOp)
	for _, i := range term.Columns() {
		if i >= len(sources) || grouped && hasEqualRepresentations(sources[i].Type) {
			return term, false
		}
		if source, _ := withoutDateCast(sources[i]); source.Op != expr.OpColumn {
			return term, false
		}
	}
	return term.Substitute(func(ref expr.Resolved) expr.Resolved { return sources[ref.Index] }), true
}

// hasEqualRepresentations reports whether equal values of type t can differ, as 0 and -0 do,
// or '1 day' and '24 hours'.
func hasEqualRepresentations(t column.Type) bool {
	return t.Layout() == column.FloatLayout || t.Kind == column.KindInterval
}

func withoutDateCast(e expr.Resolved) (expr.Resolved, bool) {
	if e.Op == expr.OpCast && e.Type == column.Date && e.Args[0].Type.IsTimestamp() {
		return e.Args[0], true
	}
	return e, false
}

// bound is a term of the form `column op value`, or `column::date op value`.
type bound struct {
	column int
	op     string
	value  column.Value
	byDate bool
	zone   string
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

func boundOf(term expr.Resolved) (b bound, ok bool) {
	if term.Op != expr.OpCall || mirrored[term.Name] == "" {
		return b, false
	}
	left, right, op := term.Args[0], term.Args[1], term.Name
	if left.Op == expr.OpLiteral {
		left, right, op = right, left, mirrored[op]
	}
	zone := left.Zone
	left, byDate := withoutDateCast(left)
	ok = left.Op == expr.OpColumn && right.Op == expr.OpLiteral && !right.Value.Null
	return bound{column: left.Index, op: op, value: right.Value, byDate: byDate, zone: zone}, ok
}

func cannotFail(term expr.Resolved) bool {
	_, ok := boundOf(term)
	return ok
}

// Absorb narrows the scan by a predicate's terms, and reports whether that leaves nothing to filter.
func (s ScanOp) Absorb(terms []expr.Resolved) (_ ScanOp, whole bool) {
	s, rest := s.absorb(terms)
	return s, len(rest) == 0
}

// absorb takes into the scan the terms that it can apply itself.
func (s ScanOp) absorb(terms []expr.Resolved) (ScanOp, []expr.Resolved) {
	rest := make([]expr.Resolved, 0, len(terms))
	key, keyTerms := make([]column.Value, len(s.Relation.Key)), make([]int, len(s.Relation.Key))
	for _, term := range terms {
		if b, ok := boundOf(term); ok {
			field := s.Relation.Columns[s.Columns[b.column]]
			if field.Name == s.Relation.Time {
				// Where clocks go back over midnight a date's times are not all in a row,
				// so in a zone the range is loose, and the term stays.
				if s.Range = b.narrow(s.Range, field.Type); b.zone == "" {
					continue
				}
			}
			// A seek would find only one representation of an interval.
			seekable := field.Type.Kind != column.KindInterval && b.value.Type.Scale == field.Type.Scale
			if k := slices.Index(s.Relation.Key, field.Name); k >= 0 && b.op == "=" && !b.byDate && seekable {
				key[k], keyTerms[k] = b.value, len(rest)+1
			}
		}
		rest = append(rest, term)
	}
	if k := slices.Index(s.Relation.Key, s.Relation.Time); k >= 0 && s.Range.Limited && s.Range.First == s.Range.Last {
		key[k], keyTerms[k] = column.Value{Type: s.Relation.Columns[s.Relation.Columns.Index(s.Relation.Time)].Type, Int: s.Range.First}, -1
	}
	if len(key) == 0 || s.Key != nil || slices.Contains(keyTerms, 0) {
		return s, rest
	}
	s.Key = key
	slices.Sort(keyTerms)
	for _, term := range slices.Backward(keyTerms) {
		if term > 0 {
			rest = slices.Delete(rest, term-1, term)
		}
	}
	return s, rest
}

func (b bound) narrow(r Range, t column.Type) Range {
	// The times that equal the value are those from first up to end.
	first, end := b.value.Int, b.value.Int+1
	if b.byDate {
		first, end = t.Ticks(column.Date.Time(first)), t.Ticks(column.Date.Time(end))
	}
	var times Range
	switch b.op {
	case "=":
		times = times.From(first).Before(end)
	case "<":
		times = times.Before(first)
	case "<=":
		times = times.Before(end)
	case ">=":
		times = times.From(first)
	case ">":
		times = times.From(end)
	}
	if b.zone != "" {
		day := t.Ticks(column.Date.Time(1))
		times = times.Widen(day, day)
	}
	return r.And(times)
}
