package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// unsupportedAggregates are the aggregates of PostgreSQL 18 that weir lacks, other than
// the percentiles and hypotheticalAggregates.
var unsupportedAggregates = strings.Fields(`array_agg bit_and bit_or bit_xor corr covar_pop covar_samp
	json_agg json_agg_strict json_object_agg json_object_agg_strict json_object_agg_unique json_object_agg_unique_strict
	jsonb_agg jsonb_agg_strict jsonb_object_agg jsonb_object_agg_strict jsonb_object_agg_unique jsonb_object_agg_unique_strict
	mode range_agg range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept
	regr_r2 regr_slope regr_sxx regr_sxy regr_syy string_agg xmlagg`)

// hypotheticalAggregates are window functions that WITHIN GROUP makes aggregates.
var hypotheticalAggregates = []string{"cume_dist", "dense_rank", "percent_rank", "rank"}

// checkScalarCall fails if f, a call of a function that is not one of weir's
// aggregates, names an aggregate of PostgreSQL or has an aggregate's clauses.
func (p *parser) checkScalarCall(name string, f *ast.FuncCall) {
	position := at(f.Location)
	clause := slices.Index([]bool{f.AggDistinct, f.AggWithinGroup, f.AggOrder != nil, f.AggFilter != nil}, true)
	switch {
	case slices.Contains(hypotheticalAggregates, name) && f.AggWithinGroup:
		p.unsupported(position, "aggregate function %s", name)
	case name == "percentile_cont", name == "percentile_disc":
		p.fail(unsupported(position, "aggregate function %s", name).WithHint("approx_percentile(x, fraction) is within 1%% of percentile_disc"))
	case slices.Contains(unsupportedAggregates, name), clause >= 0 && !expr.IsFunction(name):
		p.unsupported(position, "aggregate function %s", name)
	case clause >= 0:
		p.fail(fault.New(fault.WrongObject, "%s specified, but %s is not an aggregate function",
			[]string{"DISTINCT", "WITHIN GROUP", "ORDER BY", "FILTER"}[clause], name).At(position))
	}
}
