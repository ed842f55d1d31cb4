package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/window"
)

var schema = plan.Schema{
	"orders": {Name: "orders", Time: "order_time", Columns: column.Schema{
		{Name: "order_time", Type: column.Timestamp},
		{Name: "customer_id", Type: column.Int64},
		{Name: "amount", Type: column.Numeric(12, 2)},
		{Name: "region", Type: column.String},
		{Name: "shipped", Type: column.Date},
	}},
	"hourly": {Name: "hourly", Time: "window_start", Segmented: true, Key: []string{"customer_id", "region"}, Columns: column.Schema{
		{Name: "window_start", Type: column.Timestamp},
		{Name: "customer_id", Type: column.Int64},
		{Name: "region", Type: column.String},
		{Name: "n", Type: column.Int64},
	}},
}

var rules = map[string][]plan.Rule{
	"fold":        {plan.FoldConstants},
	"predicates":  {plan.PushPredicates},
	"projections": {plan.PushProjections},
	"distribute":  {distribution.DropTimeKeys},
	"two-phase":   {plan.TwoPhase},
	"windows":     {plan.FindWindowKeys},
	"newest":      {plan.NewestFirst},
	"whole-rows":  {plan.ReadWholeRows},
	"all":         plan.Rules(distribution.DropTimeKeys, plan.TwoPhase),
}

// Each case is `plan [rule...]`, a query, and its printed plan or error.
// Regenerate them with -rewrite, and read the difference.
func TestGoldenPlans(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			statement, err := sql.Parse(d.Input, sql.Environment{Columns: func(p plan.Plan) ([]string, error) {
				r, err := p.Analyze(schema)
				if err != nil {
					return nil, err
				}
				return r.Columns.Names(), nil
			}})
			if err != nil {
				t.Fatal(err)
			}
			r, err := statement.(*sql.Select).Query.Analyze(schema)
			for _, arg := range d.CmdArgs {
				if err == nil {
					r, err = plan.Optimize(r, rules[arg.Key]...)
				}
			}
			if err != nil {
				return "error: " + err.Error()
			}
			stored, err := json.Marshal(r)
			back := new(plan.Resolved)
			if err != nil || json.Unmarshal(stored, back) != nil || !cmp.Equal(r, back) || back.String() != r.String() {
				t.Errorf("the plan does not survive storing: %v\n%s", err, back)
			}
			return r.String()
		})
	})
}

func TestEqual(t *testing.T) {
	build := func(limit int64, customer int) plan.Plan {
		return plan.Scan("orders").Selection(expr.Col("customer_id").Eq(expr.Lit(customer))).Limit(limit)
	}
	analyze := func(p plan.Plan) *plan.Resolved {
		r, err := p.Analyze(schema)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	p := build(1, 42)
	for other, want := range map[*plan.Plan]bool{new(build(1, 42).At(9)): true, new(build(2, 42)): false, new(build(1, 7)): false} {
		if cmp.Equal(p, *other) != want || cmp.Equal(analyze(p), analyze(*other)) != want {
			t.Errorf("equality with\n%s\nis not %v", other, want)
		}
	}
}

func TestScanRangeRoundsToTheColumn(t *testing.T) {
	from := time.Date(1969, 12, 31, 0, 0, 0, 1001, time.FixedZone("", 3600))
	for typ, want := range map[column.Type]string{
		column.Date:        "'1970-01-01' <= #t<Date>",
		column.Timestamp:   "'1969-12-31 00:00:00.000001' <= #t<Timestamp>",
		column.TimestampTZ: "'1969-12-30 23:00:00.000001+00' <= #t<TimestampTZ>",
	} {
		r, err := plan.ScanRange("r", from, time.Time{}).Analyze(plan.Schema{"r": {Name: "r", Time: "t", Columns: column.Schema{{Name: "t", Type: typ}}}})
		if err != nil || !strings.HasSuffix(r.String(), want) {
			t.Errorf("got %v, %v; want %s", r, err, want)
		}
	}
}

func Example() {
	day := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	p := plan.ScanRange("orders", day, day.Add(24*time.Hour)).
		Tumble(expr.Col("order_time"), window.Fixed(time.Hour)).
		Aggregate([]expr.Expr{expr.Col("window_start"), expr.Col("customer_id")}, expr.Call("count").As("n")).
		OrderBy(plan.Desc(expr.Col("n"))).
		Limit(10)
	resolved, err := p.Analyze(schema)
	if err == nil {
		resolved, err = plan.Optimize(resolved, plan.PushProjections, distribution.DropTimeKeys)
	}
	fmt.Println(resolved, err)
	// Output:
	// Limit: 10
	// +----OrderBy: #n<Int64> DESC
	//      +----Aggregate: keys=[#window_start<Timestamp>, #customer_id<Int64>] aggregates=[count(*) AS n]
	//           | distribution: Hash(customer_id)
	//           | dropped #window_start<Timestamp>: it has a date or time type
	//           +----Tumble: #order_time<Timestamp> size=1h
	//                +----Scan: orders columns=[#order_time<Timestamp>, #customer_id<Int64>]
	//                       range: '2024-03-01 00:00:00' <= #order_time<Timestamp> < '2024-03-02 00:00:00' <nil>
}
