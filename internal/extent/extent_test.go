package extent_test

import (
	"testing"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/extent"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
)

// That a proof is sound is tested with whole views. This tests that the usual ones have one.
func TestWhatAViewCostsItsWrites(t *testing.T) {
	columns := column.Schema{
		{Name: "t", Type: column.TimestampTZ}, {Name: "k", Type: column.String}, {Name: "i", Type: column.Int32},
		{Name: "b", Type: column.Int64}, {Name: "n", Type: column.Numeric(12, 2)}, {Name: "f", Type: column.Float64},
	}
	rows := column.NewBatch(columns.Types())
	rows.Reset(2)
	for c, texts := range [][]string{{"2024-01-01", "2030-01-01"}, {"a", "b"}, {"-5", "9000"}, {"1", "5000000"}, {"-0.01", "999.99"}, {"0", "-12.5"}} {
		for i, text := range texts {
			value, err := column.Parse(columns[c].Type, text, time.UTC)
			if err != nil {
				t.Fatal(err)
			}
			rows.Columns[c].Set(i, value)
		}
	}
	for want, expressions := range map[string][]string{
		"nothing": {"count(*), sum(b), sum(n), avg(b), min(f), max(k), count(DISTINCT i)", "round(avg(n), 2)", "sum(b) > 0, upper(k)", "100.0 * count(i) / count(*)"},
		"a measure": {
			"sum(i), sum(f), avg(f), stddev(b)", "sum(n) / count(*)", "sum(f) / count(f)", "sum(b)::bigint", "count(*)::int", "round(avg(f)::numeric, 2)",
			"sum(n) / sum(b)", "100.0 * sum(i) / nullif(sum(n), 0)", "CASE WHEN sum(i) > 0 THEN sum(n) / sum(i) END", "max(t) - min(t)",
			"t::date, t + INTERVAL '1 hour', to_char(t, 'YYYY'), extract(hour FROM t)::int",
		},
		"a read": {"100 / sum(i)", "sum(b)::int", "max(k)::int", "sum(n) / count(f)", "sqrt(sum(f))"},
	} {
		for _, e := range expressions {
			parsed, err := sql.Parse("SELECT "+e+" FROM s GROUP BY t, k", sql.Environment{Columns: func(plan.Plan) ([]string, error) { return columns.Names(), nil }})
			if err != nil {
				t.Fatal(err)
			}
			view, err := parsed.(*sql.Select).Query.Analyze(plan.Schema{"s": {Name: "s", Columns: columns}})
			if err == nil {
				view, err = plan.Optimize(view, plan.FoldConstants)
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := cost(t, view, rows); got != want {
				t.Errorf("%s costs %s, want %s", e, got, want)
			}
		}
	}
}

// cost is for two million rows like the given ones.
func cost(t *testing.T, view *plan.Resolved, rows *column.Batch) string {
	proof := extent.NewProof(view)
	if proof == nil {
		return "nothing"
	}
	program, err := expr.Compile(proof.Inputs(view.Steps()[1].Operator.(plan.AggregateOp))...)
	if err == nil {
		rows, err = program.Eval(rows)
	}
	if err != nil {
		t.Fatal(err)
	}
	var e extent.Extent
	e.Add(rows)
	for range 20 {
		e = e.Plus(e)
	}
	if proof.Holds(e) {
		return "a measure"
	}
	return "a read"
}
