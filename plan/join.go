package plan

import (
	"math"
	"slices"
	"time"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// JoinOp pairs each row of its input, the left side, with the rows of Right that
// match it. It puts out the left side's columns, then the right's.
type JoinOp struct {
	Right *Resolved `json:"Right"`
	// LeftKeys are over the input and RightKeys over Right. Pairwise they have the
	// same type, and must be equal and not NULL. With none, every pair is tried.
	LeftKeys  []expr.Resolved `json:"LeftKeys,omitempty"`
	RightKeys []expr.Resolved `json:"RightKeys,omitempty"`
	// Residual, over the output, is the rest of the condition.
	Residual *expr.Resolved `json:"Residual,omitzero"`
	// Outer keeps a left row that nothing matches, with NULLs on the right.
	Outer bool `json:"Outer,omitzero"`
	// AsOf makes a look-up: a row sees the right side as it stands on its arrival.
	AsOf bool `json:"AsOf,omitzero"`
	// First gives a left row its first match only. With Sole, a second is an error.
	First bool `json:"First,omitzero"`
	Sole  bool `json:"Sole,omitzero"`
}

const using = "using"

// Using is the condition of a join on columns that both sides have. Each pair
// becomes one column, and those come first.
func Using(columns ...string) expr.Expr { return expr.Call(using, mapped(columns, expr.Col)...) }

// Join pairs each row with those of right for which a condition is true. A query
// holds the right side in memory. [Plan.As] names the sides, and an
// [expr.Expr]'s Table picks one.
func (p Plan) Join(right Plan, on expr.Expr) Plan { return p.join(joinStep, right, on) }

// LeftJoin is like Join, and also keeps the rows that nothing matches.
func (p Plan) LeftJoin(right Plan, on expr.Expr) Plan { return p.join(leftJoinStep, right, on) }

// RightJoin is like Join, and also keeps the rows of right that nothing matches.
func (p Plan) RightJoin(right Plan, on expr.Expr) Plan { return p.join(rightJoinStep, right, on) }

// LookUp is like Join, but in a view each row sees the right side as it stands
// when the row arrives.
func (p Plan) LookUp(right Plan, on expr.Expr) Plan { return p.join(lookUpStep, right, on) }

// LeftLookUp is like LookUp, and also keeps the rows that nothing matches.
func (p Plan) LeftLookUp(right Plan, on expr.Expr) Plan { return p.join(leftLookUpStep, right, on) }

// JoinFirst is like LeftJoin, but gives each row only its first match, as EXISTS needs.
func (p Plan) JoinFirst(right Plan, on expr.Expr) Plan { return p.join(joinFirstStep, right, on) }

// JoinSole is like JoinFirst, but a second match is an error, as for a scalar subquery.
func (p Plan) JoinSole(right Plan, on expr.Expr) Plan { return p.join(joinSoleStep, right, on) }

func (p Plan) join(kind stepKind, right Plan, on expr.Expr) Plan {
	return p.with(step{kind: kind, right: &right, exprs: []expr.Expr{on}})
}

func (a *analyzer) join(s step) error {
	b, err := a.branch(*s.right)
	if err != nil {
		return err
	}
	first, second := a.scope.bindings(), b.scope.bindings()
	taken := tablesOf(first)
	for _, table := range tablesOf(second) {
		if slices.Contains(taken, table) {
			return fault.New(duplicateAlias, "table name %q specified more than once", table)
		}
	}
	// A right join is a left join of the sides swapped, with the names as written.
	left, right, shifted := a.plan, b.plan, second
	if s.kind == rightJoinStep {
		left, right, shifted = right, left, first
	}
	for i := range shifted {
		shifted[i].column += len(left.Columns)
	}
	op := JoinOp{Right: right, Outer: s.kind != joinStep && s.kind != lookUpStep, AsOf: s.kind == lookUpStep || s.kind == leftLookUpStep}
	op.First, op.Sole = s.kind == joinFirstStep || s.kind == joinSoleStep, s.kind == joinSoleStep
	a.plan = left
	a.addColumns(op, slices.Concat(left.Columns, right.Columns), "")
	a.scope.joined = slices.Concat(first, second)

	joined := a.plan
	var terms []expr.Resolved
	if on := s.exprs[0]; on.Op == expr.OpCall && on.Name == using {
		terms, err = a.using(on.Args, len(first), s.kind == rightJoinStep)
	} else {
		var condition expr.Resolved
		condition, err = a.scope.condition(on)
		terms = Conjuncts(condition)
	}
	if err != nil {
		return err
	}
	joined.Operator = op.matching(terms, len(left.Columns))
	return nil
}

// using returns the equalities of a USING list, and merges each pair's names. The
// first few of the scope's names are those of the side that was written first.
func (a *analyzer) using(columns []expr.Expr, first int, swapped bool) (terms []expr.Resolved, err error) {
	names, all := a.scope.joined, a.plan.Columns
	var merged []binding
	exprs, wider := refsTo(all), slices.Clip(all)
	for _, c := range columns {
		if slices.ContainsFunc(merged, func(b binding) bool { return b.name == c.Name }) {
			return nil, fault.New(fault.DuplicateColumn, "column name %q appears more than once in USING clause", c.Name)
		}
		var pair []expr.Resolved
		for i, side := range [][]binding{names[:first], names[first:]} {
			which := []string{"left", "right"}[i]
			switch at, n := find(side, "", c.Name); n {
			case 0:
				return nil, fault.New(fault.UndefinedColumn, "column %q specified in USING clause does not exist in %s table", c.Name, which)
			case 1:
				side[at].hidden, pair = true, append(pair, expr.Ref(all, side[at].column))
			default:
				return nil, fault.New(fault.AmbiguousColumn, "common column name %q appears more than once in %s table", c.Name, which)
			}
		}
		t, err := commonType("JOIN/USING", pair[0].Type, pair[1].Type)
		if err != nil {
			return nil, err
		}
		term, err := over(operand(0).Eq(operand(1)), a.zone, pair...)
		if err != nil {
			return nil, err
		}
		kept := pair[0]
		if swapped {
			kept = pair[1]
		}
		name := binding{name: c.Name, column: kept.Index}
		if kept.Type != t {
			if kept, err = kept.Assign(t, a.zone); err != nil {
				return nil, err
			}
			name.column, exprs, wider = len(wider), append(exprs, kept), append(wider, column.Field{Name: c.Name, Type: t})
		}
		terms, merged = append(terms, term), append(merged, name)
	}
	if len(wider) > len(all) {
		a.addColumns(ProjectionOp{exprs}, wider, "")
	}
	a.scope.joined = slices.Concat(merged, names)
	return terms, nil
}

// matching returns the join with more terms in its condition. Those that equate
// its sides become keys. The left side has width columns.
func (j JoinOp) matching(terms []expr.Resolved, width int) JoinOp {
	var rest []expr.Resolved
	for _, term := range terms {
		if left, right, ok := j.keys(term, width); ok {
			j.LeftKeys, j.RightKeys = append(slices.Clip(j.LeftKeys), left), append(slices.Clip(j.RightKeys), right)
		} else if !isTrue(term) {
			rest = append(rest, term)
		}
	}
	if j.Residual = nil; rest != nil {
		j.Residual = new(conjunction(rest))
	}
	return j
}

func (j JoinOp) keys(term expr.Resolved, width int) (left, right expr.Resolved, ok bool) {
	if term.Op != expr.OpCall || term.Name != "=" || len(j.LeftKeys) == agg.MaxKeys {
		return left, right, false
	}
	if left, right = term.Args[0], term.Args[1]; sideOf(left, width) == rightSide {
		left, right = right, left
	}
	if sideOf(left, width) != leftSide || sideOf(right, width) != rightSide {
		return left, right, false
	}
	right = shift(right, -width)
	if j.AsOf {
		if narrow, bare, ok := narrowed(left, right); ok {
			return narrow, bare, true
		}
	}
	// The sides have one unit already, so only modifiers can differ.
	both, err := over(expr.Call("coalesce", operand(0), operand(1)), time.UTC, left, right)
	if err != nil {
		return left, right, false
	}
	return both.Args[0], both.Args[1], true
}

// narrowed gives a key the type of the narrower column that it is looked up in, so
// that the column stays bare. A value that does not fit matches nothing: it is NULL.
func narrowed(key, right expr.Resolved) (_, bare expr.Resolved, ok bool) {
	if right.Op == expr.OpCast && right.Type.IsInteger() && right.Args[0].Type.IsInteger() && right.Args[0].Type.Kind < right.Type.Kind {
		right = right.Args[0]
	}
	cast := operand(0).Cast(right.Type)
	fits := cast.Eq(operand(0))
	switch {
	case right.Op != expr.OpColumn || right.Type == key.Type:
		return key, right, false
	case right.Type == column.Int16:
		fits = operand(0).Between(expr.Lit(math.MinInt16), expr.Lit(math.MaxInt16))
	case right.Type == column.Int32:
		fits = operand(0).Between(expr.Lit(math.MinInt32), expr.Lit(math.MaxInt32))
	case right.Type.Length == 0:
		return key, right, false
	}
	key, err := over(expr.Call("case", fits, cast, expr.Lit(column.Null(right.Type))), time.UTC, key)
	return key, right, err == nil && key.Type == right.Type
}

// side is the sides of a join that an expression reads.
type side uint8

const (
	leftSide side = 1 << iota
	rightSide
)

func sideOf(e expr.Resolved, width int) (s side) {
	for _, i := range e.Columns() {
		if i < width {
			s |= leftSide
		} else {
			s |= rightSide
		}
	}
	return s
}

func shift(e expr.Resolved, by int) expr.Resolved {
	return renumber(e, func(i int) int { return i + by })
}

func (JoinOp) name() string { return "Join" }

// mapExprs leaves out RightKeys, whose positions are not the input's.
func (j JoinOp) mapExprs(f exprMap) Operator {
	if j.LeftKeys = mapped(j.LeftKeys, f); j.Residual != nil {
		j.Residual = new(f(*j.Residual))
	}
	return j
}

func (j JoinOp) kind() stepKind {
	switch {
	case j.Sole:
		return joinSoleStep
	case j.First:
		return joinFirstStep
	case j.AsOf && j.Outer:
		return leftLookUpStep
	case j.AsOf:
		return lookUpStep
	case j.Outer:
		return leftJoinStep
	}
	return joinStep
}

func (j JoinOp) describe(*Resolved) []string {
	lines := []string{"every pair"}
	if len(j.LeftKeys) > 0 {
		lines[0] = "[" + list(j.LeftKeys, expr.Resolved.String) + "] = [" + list(j.RightKeys, expr.Resolved.String) + "]"
	}
	if j.Residual != nil {
		lines = append(lines, "where: "+j.Residual.String())
	}
	return lines
}
