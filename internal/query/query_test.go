package query

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/plan"
)

// held is a [Relation] in memory, read in three parts. Its columns are a, b and so on.
type held struct {
	*column.Batch
	opened *int
}

func (h held) open(_ *execution, step *plan.Resolved) (parts []column.Stream, _ error) {
	*h.opened++
	for i := range 3 {
		parts = append(parts, h.Pick(step.Operator.(plan.ScanOp).Columns).Slice(h.Rows*i/3, h.Rows*(i+1)/3).Stream())
	}
	return parts, nil
}

// prepare plans a query over the relations l and r.
func prepare(t testing.TB, p plan.Plan, l, r *column.Batch) (_ Query, opened *int) {
	t.Helper()
	schema, batches, opened := plan.Schema{}, map[string]*column.Batch{"l": l, "r": r}, new(int)
	for name, b := range batches {
		schema[name] = &plan.Relation{Name: name}
		for i, v := range b.Columns {
			schema[name].Columns = append(schema[name].Columns, column.Field{Name: string(rune('a' + i)), Type: v.Type})
		}
	}
	resolved, err := p.Analyze(schema)
	if err == nil {
		resolved, err = plan.Optimize(resolved, plan.Rules(distribution.DropTimeKeys, plan.TwoPhase)...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Query{Plan: resolved, Nodes: 3, Memory: 1 << 30, Pool: budget.New(1 << 30), Relation: func(name string) Relation { return held{batches[name], opened} }}, opened
}

func lines(t *testing.T, p plan.Plan, l, r *column.Batch) []string {
	t.Helper()
	q, _ := prepare(t, p, l, r)
	rows, err := coltest.Lines(column.Generate(func(emit func(*column.Batch) error) error { return q.Run(t.Context(), emit) }))
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func col(table, name string) expr.Expr { return expr.Expr{Op: expr.OpColumn, Table: table, Name: name} }

func randomTypes(random *rand.Rand, n int) (types []column.Type) {
	for range n {
		types = append(types, coltest.Types[random.IntN(len(coltest.Types))])
	}
	return types
}

func TestJoinAgreesWithNestedLoops(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		types := randomTypes(random, 3)
		for i, typ := range types {
			if typ == column.Interval { // The oracle tells equal intervals apart.
				types[i] = column.Int64
			}
		}
		l, r := coltest.Batch(random, types, random.IntN(1<<random.IntN(9))), coltest.Batch(random, types, random.IntN(1<<random.IntN(9)))
		keys, residual, outer := random.IntN(3), random.IntN(2) == 0, random.IntN(2) == 0
		on := expr.Lit(true)
		for _, name := range []string{"a", "b"}[:keys] {
			on = on.And(col("r", name).Eq(col("l", name)))
		}
		if residual {
			on = on.And(col("l", "c").Lt(col("r", "c")))
		}
		holds := func(c, i, j, sign int) bool {
			a, b := l.Columns[c].Value(i), r.Columns[c].Value(j)
			return !a.Null && !b.Null && coltest.Compare(a, b) == sign
		}
		var want []string
		for i := range l.Rows {
			before := len(want)
			for j := range r.Rows {
				if (keys < 1 || holds(0, i, j, 0)) && (keys < 2 || holds(1, i, j, 0)) && (!residual || holds(2, i, j, -1)) {
					want = append(want, coltest.Row(l.Columns, i)+"|"+coltest.Row(r.Columns, j))
				}
			}
			if outer && len(want) == before {
				want = append(want, coltest.Row(l.Columns, i)+"|NULL|NULL|NULL")
			}
		}
		p := plan.Scan("l").Join(plan.Scan("r"), on)
		if outer {
			p = plan.Scan("l").LeftJoin(plan.Scan("r"), on)
		}
		if got := lines(t, p, l, r); !slices.Equal(got, want) {
			t.Fatalf("seed %d, %v: got %d rows, want %d others\n%s", seed, types, len(got), len(want), p)
		}
	}
}

func TestTopAgreesWithSorting(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		rows := coltest.Batch(random, randomTypes(random, 3), random.IntN(15_000))
		var keys []plan.SortKey
		for _, name := range []string{"a", "b"}[:1+random.IntN(2)] {
			keys = append(keys, plan.SortKey{Expr: expr.Col(name), Descending: random.IntN(2) == 0, NullsFirst: random.IntN(2) == 0})
		}
		p, n := plan.Scan("l").OrderBy(keys...).Offset(random.Int64N(3)), 1+random.Int64N(1<<random.IntN(11))
		// A selection, though it keeps every row, hides the limit from the rule.
		want := lines(t, p.Selection(expr.Call("is null", expr.Col("a")).Eq(expr.Call("is null", expr.Col("a")))).Limit(n), rows, rows)
		if got := lines(t, p.Limit(n), rows, rows); !slices.Equal(got, want) {
			t.Fatalf("seed %d, %v: got %v, want %v", seed, rows.Types(), got, want)
		}
	}
}

func integers(n int, value func(i int) int64) *column.Batch {
	v := column.NewVector(column.Int64, n)
	for i := range v.Ints {
		v.Ints[i] = value(i)
	}
	return &column.Batch{Rows: n, Columns: []*column.Vector{v}}
}

func TestScansOpenAtOneCommit(t *testing.T) {
	rows := integers(5, func(i int) int64 { return int64(i) })
	l := plan.Scan("l")
	for want, p := range map[int]plan.Plan{0: l, 3: l.UnionAll(l).Join(plan.Scan("r"), plan.Using("a"))} {
		q, opened := prepare(t, p, rows, rows)
		within := 0
		q.AtOneCommit = func(open func() error) error {
			defer func() { within = *opened }()
			return open()
		}
		if err := q.Run(t.Context(), func(*column.Batch) error { return nil }); err != nil || within != want {
			t.Errorf("%d scans were opened at one commit, want %d: %v", within, want, err)
		}
	}
}

func TestEndlessQueriesCanBeCancelled(t *testing.T) {
	rows := integers(100_000, func(i int) int64 { return int64(i) })
	for _, p := range []plan.Plan{plan.Series(expr.Lit(1), expr.Lit(int64(1)<<62), expr.Lit(1)), plan.Scan("l").Join(plan.Scan("r"), expr.Lit(true))} {
		q, _ := prepare(t, p, rows, rows)
		ctx, cancel := context.WithCancel(t.Context())
		if err := q.Run(ctx, func(*column.Batch) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v from\n%s", err, p)
		}
	}
}

func BenchmarkQuery(b *testing.B) {
	const rows, keys = 1 << 20, 10_000
	l, r := integers(rows, func(int) int64 { return rand.Int64N(keys) }), integers(keys, func(i int) int64 { return int64(i) })
	for name, p := range map[string]plan.Plan{
		"join":   plan.Scan("l").Join(plan.Scan("r"), plan.Using("a")),
		"top":    plan.Scan("l").OrderBy(plan.Desc(expr.Col("a"))).Limit(10),
		"sort":   plan.Scan("l").OrderBy(plan.Desc(expr.Col("a"))),
		"series": plan.Series(expr.Lit(1), expr.Lit(rows), expr.Lit(1)),
	} {
		b.Run(name, func(b *testing.B) {
			q, _ := prepare(b, p, l, r)
			for b.Loop() {
				if err := q.Run(b.Context(), func(*column.Batch) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(rows*float64(b.N)/b.Elapsed().Seconds()/1e6, "Mrows/s")
		})
	}
}

func BenchmarkPlanValues(b *testing.B) {
	rows := make([][]expr.Expr, 100_000)
	for i := range rows {
		rows[i] = []expr.Expr{expr.Lit(i), expr.Lit(fmt.Sprint(i))}
	}
	for b.Loop() {
		prepare(b, plan.Values(rows...), new(column.Batch), new(column.Batch))
	}
}
