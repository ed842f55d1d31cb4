// Package plan is weir's logical plans: building, analysis, printing and the
// rule-based optimizer.
//
// SQL and the builder both give a [Plan], which only names things.
// [Plan.Analyze] resolves it against a [Schema] and gives a [Resolved].
// [Optimize] rewrites that, one [Rule] at a time.
package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/window"
)

// Plan is a query whose names and types have not been checked. Start with
// [Scan]. Each method returns a new plan and leaves its receiver as it was.
type Plan struct {
	steps []step
	zone  *time.Location
}

// step is one operator of a Plan. Each kind uses the fields that it needs.
type step struct {
	kind       stepKind
	name       string
	exprs      []expr.Expr
	aggregates []expr.Expr
	order      []SortKey
	columns    []string
	from, to   time.Time
	size       window.Duration
	slide      window.Duration
	count      int64
	right      *Plan
	rows       [][]expr.Expr
	position   int
}

type stepKind string

const (
	scanStep       stepKind = "Scan"
	oneRowStep     stepKind = "OneRow"
	tumbleStep     stepKind = "Tumble"
	hopStep        stepKind = "Hop"
	bucketsStep    stepKind = "Buckets"
	selectionStep  stepKind = "Selection"
	aggregateStep  stepKind = "Aggregate"
	projectionStep stepKind = "Projection"
	orderByStep    stepKind = "OrderBy"
	offsetStep     stepKind = "Offset"
	limitStep      stepKind = "Limit"
	aliasStep      stepKind = "Alias"
	valuesStep     stepKind = "Values"
	seriesStep     stepKind = "Series"
	joinStep       stepKind = "Join"
	leftJoinStep   stepKind = "LeftJoin"
	rightJoinStep  stepKind = "RightJoin"
	lookUpStep     stepKind = "LookUp"
	leftLookUpStep stepKind = "LeftLookUp"
	joinFirstStep  stepKind = "JoinFirst"
	joinSoleStep   stepKind = "JoinSole"
	rankStep       stepKind = "Rank"
	unionStep      stepKind = "UnionAll"
	distinctStep   stepKind = "Distinct"
)

// SortKey is one term of an ordering.
type SortKey struct {
	Expr       expr.Expr
	Descending bool
	NullsFirst bool
}

// Asc orders by e, least first and NULLs last.
func Asc(e expr.Expr) SortKey { return SortKey{Expr: e} }

// Desc orders by e, NULLs first and then the greatest.
func Desc(e expr.Expr) SortKey { return SortKey{Expr: e, Descending: true, NullsFirst: true} }

// Scan reads a source or a view.
func Scan(relation string) Plan { return ScanRange(relation, time.Time{}, time.Time{}) }

// ScanRange reads the rows whose time is in [from, to). A zero time leaves that
// end open. A source's time is its event time; a view's is its window.
func ScanRange(relation string, from, to time.Time) Plan {
	return Plan{}.with(step{kind: scanStep, name: relation, from: from, to: to})
}

// OneRow is one row with no columns: the input of a SELECT with no FROM.
func OneRow() Plan { return Plan{}.with(step{kind: oneRowStep}) }

// Tumble adds window_start and window_end: the edges of the window of the
// given size that holds each row's time.
func (p Plan) Tumble(timeColumn expr.Expr, size window.Duration, options ...WindowOption) Plan {
	return p.window(step{kind: tumbleStep, exprs: []expr.Expr{timeColumn}, size: size, slide: size}, options)
}

// Hop is like Tumble for windows that start every slide, and so may overlap. An
// aggregate must follow, with window_start or window_end among its keys.
func (p Plan) Hop(timeColumn expr.Expr, slide, size window.Duration, options ...WindowOption) Plan {
	return p.window(step{kind: hopStep, exprs: []expr.Expr{timeColumn}, size: size, slide: slide}, options)
}

// Buckets is like Hop for a continuous query, whose schedule gives the windows
// and whose source gives the time.
func (p Plan) Buckets() Plan { return p.with(step{kind: bucketsStep}) }

// WindowOption changes where a window's edges fall.
type WindowOption func(*step)

// WindowZone cuts the windows by the clocks of a zone, such as "Europe/Berlin".
// The default is the plan's zone.
func WindowZone(name string) WindowOption { return func(s *step) { s.name = name } }

// WindowOrigin puts an edge at a constant time. The default is local 1970-01-01,
// or Monday the 5th for whole weeks.
func WindowOrigin(origin expr.Expr) WindowOption {
	return func(s *step) { s.exprs = append(s.exprs[:1], origin) }
}

func (p Plan) window(s step, options []WindowOption) Plan {
	for _, set := range options {
		set(&s)
	}
	return p.with(s)
}

// In sets the plan's time zone, as SET TIME ZONE does for SQL. The default is UTC.
func (p Plan) In(zone *time.Location) Plan {
	p.zone = zone
	return p
}

// Zone returns the plan's time zone.
func (p Plan) Zone() *time.Location { return cmp.Or(p.zone, time.UTC) }

// Selection keeps the rows for which a predicate is true. After an aggregate it
// is SQL's HAVING.
func (p Plan) Selection(predicate expr.Expr) Plan {
	return p.with(step{kind: selectionStep, exprs: []expr.Expr{predicate}})
}

// Aggregate gives one row for each value of the keys: the keys, then the
// aggregates. Up to the next projection, later steps may refer to either by its
// alias or by repeating its expression.
func (p Plan) Aggregate(keys []expr.Expr, aggregates ...expr.Expr) Plan {
	return p.with(step{kind: aggregateStep, exprs: slices.Clone(keys), aggregates: slices.Clone(aggregates)})
}

// Distinct keeps one of each set of equal rows.
func (p Plan) Distinct() Plan { return p.with(step{kind: distinctStep}) }

// Projection computes the output columns.
func (p Plan) Projection(columns ...expr.Expr) Plan {
	return p.with(step{kind: projectionStep, exprs: slices.Clone(columns)})
}

// OrderBy sorts the rows.
func (p Plan) OrderBy(keys ...SortKey) Plan {
	return p.with(step{kind: orderByStep, order: slices.Clone(keys)})
}

// Offset skips the first n rows.
func (p Plan) Offset(n int64) Plan { return p.with(step{kind: offsetStep, count: n}) }

// Limit keeps the first n rows.
func (p Plan) Limit(n int64) Plan { return p.with(step{kind: limitStep, count: n}) }

// As makes the plan a subquery with a name that may qualify its columns, and
// optionally renames the first of them.
func (p Plan) As(alias string, columns ...string) Plan {
	return p.with(step{kind: aliasStep, name: alias, columns: slices.Clone(columns)})
}

// At records where in SQL text the last step was written, as a 1-based byte
// offset, so that its errors point there.
func (p Plan) At(position int) Plan {
	if len(p.steps) > 0 {
		p.steps = slices.Clone(p.steps)
		p.steps[len(p.steps)-1].position = position
	}
	return p
}

func (p Plan) with(s step) Plan { return Plan{append(slices.Clip(p.steps), s), p.zone} }

// Equal reports whether two plans are the same, wherever they were written.
func (p Plan) Equal(other Plan) bool {
	return p.Zone().String() == other.Zone().String() && slices.EqualFunc(p.steps, other.steps, step.equal)
}

func (s step) equal(o step) bool {
	sameKey := func(a, b SortKey) bool {
		return a.Expr.Equal(b.Expr) && a.Descending == b.Descending && a.NullsFirst == b.NullsFirst
	}
	return s.kind == o.kind && s.name == o.name && s.size == o.size && s.slide == o.slide && s.count == o.count &&
		s.from.Equal(o.from) && s.to.Equal(o.to) && slices.Equal(s.columns, o.columns) &&
		sameExprs(s.exprs, o.exprs) && sameExprs(s.aggregates, o.aggregates) &&
		slices.EqualFunc(s.order, o.order, sameKey) &&
		slices.EqualFunc(s.rows, o.rows, sameExprs) && (s.right == nil || s.right.Equal(*o.right))
}

func sameExprs(a, b []expr.Expr) bool { return slices.EqualFunc(a, b, expr.Expr.Equal) }
