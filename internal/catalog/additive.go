package catalog

import (
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/plan"
)

// lineage says how a column depends on the groups of an aggregate view. Other than the two
// constants, it is the name of the aggregate that combines the column's partial values.
type lineage string

const (
	// fromKeys columns are computed from the group keys alone.
	fromKeys lineage = "keys"
	// notCombinable columns cannot be computed from their values over parts of a group.
	notCombinable lineage = ""
)

// combiners gives, for an aggregate, the one that combines its results over parts of a group.
var combiners = map[string]lineage{"sum": "sum", "count": "sum", "min": "min", "max": "max", "bool_and": "bool_and", "bool_or": "bool_or"}

// CombinesRowsOf reports whether the view stays exact if one group of input reaches it as
// several rows, each the aggregate of some of the group's rows. That is how a row for an expired
// window of input arrives. It holds for a sum of sums, and not for a count or a maximum of them.
func (v *View) CombinesRowsOf(input *View) bool {
	if input.KeepsRows() {
		return true
	}
	inputColumns, ok := input.traceOutput()
	if !ok || v.KeepsRows() {
		return false
	}
	steps := v.Aggregate().Input.Steps()
	var columns []lineage
	for _, position := range steps[0].Operator.(plan.ScanOp).Columns {
		if position == plan.WeightColumn {
			columns = append(columns, notCombinable)
		} else {
			columns = append(columns, inputColumns[position])
		}
	}
	columns, ok = traceSteps(steps[1:], columns)
	if !ok || !areFromKeys(v.op().Keys, columns) {
		return false
	}
	return !slices.ContainsFunc(v.op().Calls, func(call expr.Resolved) bool { return !combinesParts(call, columns) })
}

// traceOutput returns the lineage of the view's columns, or false if which rows it has depends on their aggregates.
func (v *View) traceOutput() ([]lineage, bool) {
	if v.Fill() != nil {
		return nil, false
	}
	columns := slices.Repeat([]lineage{fromKeys}, len(v.op().Keys))
	for _, call := range v.op().Calls {
		combiner := combiners[call.Name]
		if call.Distinct && combiner == "sum" {
			combiner = notCombinable
		}
		columns = append(columns, combiner)
	}
	return traceSteps(v.Plan.Steps()[len(v.Aggregate().Steps()):], columns)
}

// traceSteps follows columns through stateless steps. It returns false if a step selects or windows rows by anything but keys.
func traceSteps(steps []*plan.Resolved, columns []lineage) ([]lineage, bool) {
	for _, step := range steps {
		var decidedBy expr.Resolved
		switch op := step.Operator.(type) {
		case plan.ProjectionOp:
			projected := make([]lineage, len(op.Exprs))
			for i, e := range op.Exprs {
				projected[i] = traceExpr(e, columns)
			}
			columns = projected
			continue
		case plan.SelectionOp:
			decidedBy = op.Predicate
		case plan.WindowOp:
			decidedBy = op.Time
		default:
			return nil, false
		}
		if traceExpr(decidedBy, columns) != fromKeys {
			return nil, false
		}
		windowEdges := slices.Repeat([]lineage{fromKeys}, len(step.Columns)-len(columns))
		columns = slices.Concat(columns, windowEdges)
	}
	return columns, true
}

func traceExpr(e expr.Resolved, columns []lineage) lineage {
	switch {
	case e.Op == expr.OpColumn:
		return columns[e.Index]
	case areFromKeys(e.Args, columns):
		return fromKeys
	case isFiltered(e) && traceExpr(e.Args[0], columns) == fromKeys:
		return traceExpr(e.Args[1], columns)
	}
	return notCombinable
}

// isFiltered reports whether e is CASE WHEN condition THEN value END, as FILTER is planned.
func isFiltered(e expr.Resolved) bool {
	if e.Op != expr.OpCall || e.Name != "case" || len(e.Args) != 3 {
		return false
	}
	return e.Args[2].Op == expr.OpLiteral && e.Args[2].Value.Null
}

func areFromKeys(exprs []expr.Resolved, columns []lineage) bool {
	return !slices.ContainsFunc(exprs, func(e expr.Resolved) bool { return traceExpr(e, columns) != fromKeys })
}

// combinesParts reports whether an aggregate call gives the same result over a group's parts as over the whole group.
func combinesParts(call expr.Resolved, columns []lineage) bool {
	function, err := agg.Lookup(call.Name, call.Args)
	if err != nil {
		return false
	}
	if areFromKeys(call.Args, columns) {
		return call.Distinct || function.IgnoresDuplicates
	}
	if call.Distinct && !function.IgnoresDuplicates {
		return false
	}
	return traceExpr(call.Args[0], columns) == lineage(call.Name)
}
