package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/window"
)

// MaxColumns is the most columns in a relation or in a step's output.
const MaxColumns = 1600

// maxSteps bounds a plan, in which a branch counts each time that it is used.
const maxSteps = 10_000

// Analyze resolves the plan's names against a schema and checks its types.
func (p Plan) Analyze(schema Schema) (*Resolved, error) { return p.AnalyzeUnder(nil, schema) }

// AnalyzeUnder is [Plan.Analyze] with the plan's time zones looked up in zones.
func (p Plan) AnalyzeUnder(zones window.Zones, schema Schema) (*Resolved, error) {
	a, err := (&analyzer{schema: schema, zone: time.UTC, zones: zones, spent: new(spent)}).branch(p)
	if err != nil {
		return nil, err
	}
	return a.output().Under(zones), nil
}

// analyzer holds the plan so far, and the names that its next step may use.
type analyzer struct {
	schema Schema
	plan   *Resolved
	scope  *scope
	zone   *time.Location
	zones  window.Zones
	spent  *spent
}

// spent is what all branches of a plan have used.
type spent struct {
	steps int
	expr.Folder
}

// branch analyzes a plan of its own, which has a's zone unless it was given one.
func (a *analyzer) branch(p Plan) (*analyzer, error) {
	if len(p.steps) == 0 || !slices.Contains([]stepKind{scanStep, oneRowStep, valuesStep, seriesStep}, p.steps[0].kind) {
		return nil, fault.New(fault.Syntax, "a plan must start with a scan")
	}
	if a.spent.steps += len(p.steps); a.spent.steps > maxSteps {
		return nil, fault.New(fault.LimitExceeded, "a query can have at most %d steps", maxSteps)
	}
	b := &analyzer{schema: a.schema, zone: a.zone, zones: a.zones, spent: a.spent}
	if p.zone != nil {
		var err error
		if b.zone, err = a.zones.Load(p.zone.String()); err != nil {
			return nil, err
		}
	}
	for i, s := range p.steps {
		if err := b.analyze(s, p.steps[:i]); err != nil {
			return nil, fault.Locate(err, s.position)
		}
		if len(b.plan.Columns) > MaxColumns {
			return nil, fault.New(fault.LimitExceeded, "a query can have at most %d columns", MaxColumns).At(s.position)
		}
	}
	return b, nil
}

// output returns the plan with the columns that * stands for, which after a join
// may not be those of its last step.
func (a *analyzer) output() *Resolved {
	var shown []int
	for _, b := range a.scope.joined {
		if !b.hidden {
			shown = append(shown, b.column)
		}
	}
	if shown == nil {
		return a.plan
	}
	return a.plan.only(shown)
}

func (a *analyzer) analyze(s step, before []step) error {
	switch s.kind {
	case scanStep:
		return a.scan(s)
	case oneRowStep:
		a.addColumns(OneRowOp{}, nil, "")
	case valuesStep:
		return a.values(s.rows)
	case seriesStep:
		return a.series(s.exprs)
	case joinStep, leftJoinStep, rightJoinStep, lookUpStep, leftLookUpStep, joinFirstStep, joinSoleStep:
		return a.join(s)
	case unionStep:
		return a.union(before, *s.right)
	case distinctStep:
		return a.distinct()
	case tumbleStep, hopStep, bucketsStep:
		return a.window(s)
	case selectionStep:
		return a.selection(s.exprs[0])
	case aggregateStep:
		return a.aggregate(s)
	case projectionStep:
		exprs, err := resolveAll(s.exprs, a.scope.resolve)
		if err != nil {
			return err
		}
		a.addColumns(ProjectionOp{exprs}, fields(s.exprs, exprs), "")
	case orderByStep:
		return a.orderBy(s.order)
	case rankStep:
		return a.rank(s)
	case offsetStep:
		return a.addCount(s, OffsetOp{s.count})
	case limitStep:
		return a.addCount(s, LimitOp{s.count})
	case aliasStep:
		return a.alias(s)
	}
	return nil
}

// add adds an operator that keeps its input's columns.
func (a *analyzer) add(op Operator) {
	a.plan = &Resolved{Operator: op, Input: a.plan, Columns: a.plan.Columns}
}

func (a *analyzer) addColumns(op Operator, columns column.Schema, table string) {
	a.plan = &Resolved{Operator: op, Input: a.plan, Columns: columns}
	a.scope = &scope{columns: columns, table: table, zone: a.zone}
}

func (a *analyzer) addCount(s step, op Operator) error {
	if s.count < 0 {
		return fault.New(fault.BadParameter, "%s must not be negative", strings.ToUpper(op.name()))
	}
	a.add(op)
	return nil
}

func (a *analyzer) scan(s step) error {
	relation, err := a.schema.Relation(s.name)
	if err != nil {
		return err
	}
	op := ScanOp{Relation: relation, Columns: relation.Columns.Positions()}
	if !s.from.IsZero() || !s.to.IsZero() {
		i := relation.Columns.Index(relation.Time)
		if i < 0 {
			return fault.New(fault.UndefinedColumn, "%q has no time column, so it cannot be scanned by time range", s.name)
		}
		op.Range = RangeOf(relation.Columns[i].Type, s.from, s.to)
	}
	a.addColumns(op, relation.Columns, s.name)
	return nil
}

func (a *analyzer) selection(e expr.Expr) error {
	predicate, err := a.scope.condition(e)
	if err != nil {
		return err
	}
	a.add(SelectionOp{predicate})
	return nil
}

func (a *analyzer) distinct() error {
	if a.plan = a.output(); len(a.plan.Columns) > agg.MaxKeys {
		return fault.New(fault.LimitExceeded, "rows of more than %d columns cannot be made distinct", agg.MaxKeys)
	}
	a.addColumns(AggregateOp{Keys: refsTo(a.plan.Columns)}, a.plan.Columns, "")
	return nil
}

func (a *analyzer) aggregate(s step) error {
	if len(s.exprs) > agg.MaxKeys {
		return fault.New(fault.LimitExceeded, "GROUP BY can have at most %d keys", agg.MaxKeys).At(s.exprs[agg.MaxKeys].Position)
	}
	input := a.scope
	if input.input != nil {
		input = &scope{columns: input.columns, zone: a.zone}
	}
	keys, err := resolveAll(s.exprs, input.resolve)
	if err != nil {
		return err
	}
	calls, err := resolveAll(s.aggregates, input.resolveAggregate)
	if err != nil {
		return err
	}
	written, resolved := slices.Concat(s.exprs, s.aggregates), slices.Concat(keys, calls)
	a.addColumns(AggregateOp{Keys: keys, Calls: calls}, fields(written, resolved), "")
	a.scope.input, a.scope.exprs = input, resolved
	a.scope.aliases = mapped(written, func(e expr.Expr) string { return e.Alias })
	return nil
}

func (a *analyzer) orderBy(order []SortKey) error {
	keys := make([]OrderKey, len(order))
	for i, key := range order {
		e, err := a.scope.resolve(key.Expr)
		if err != nil {
			return err
		}
		keys[i] = OrderKey{Expr: e, Descending: key.Descending, NullsFirst: key.NullsFirst}
	}
	a.add(OrderByOp{Keys: keys})
	return nil
}

func (a *analyzer) alias(s step) error {
	if a.plan = a.output(); len(s.columns) > len(a.plan.Columns) {
		return fault.New(fault.UndefinedColumn, "table %q has %d columns available but %d columns specified",
			s.name, len(a.plan.Columns), len(s.columns))
	}
	if len(s.columns) > 0 {
		a.plan = a.plan.Project(a.plan.Columns.Positions())
		for i, name := range s.columns {
			a.plan.Columns[i].Name = name
		}
	}
	a.scope = &scope{columns: a.plan.Columns, table: s.name, zone: a.zone}
	return nil
}
