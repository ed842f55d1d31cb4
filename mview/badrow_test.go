package mview_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

func readAll(t testing.TB, db *mview.DB, query string) error {
	result, err := db.Query(t.Context(), query)
	if err != nil {
		return err
	}
	return column.Each(result.Batches(), func(*column.Batch) error { return nil })
}

func isUnderflow(err error) bool {
	return err != nil && strings.Contains(err.Error(), "numeric underflow")
}

// A write fails just when the view's query would fail over the rows with it. A numeric underflow
// may fail the read instead.
func TestAWriteFailsIfItsViewCouldNotBeRead(t *testing.T) {
	values := [][]string{
		{"0", "1", "-1", "2", "30000", "2000000000", "-2147483648"},
		{"0", "1", "-1", "3", "1000000000", "5000000000000000000", "-9223372036854775808"},
		{"0", "0.01", "-0.01", "2.5", "99999.99", "6e17", "6e35"},
		{"0", "1", "-1", "0.25", "1e-320", "1e-170", "1e170", "1.5e308", "'NaN'", "'-Infinity'"},
	}
	forms := []string{
		"%s + %s", "%s - %s", "%s * %s", "%s / %s", "%s / nullif(%s, 0)", "%s / greatest(%s, 1)", "%s / (%s + 1)", "coalesce(%s, %s)", "least(%s, %s)",
		"CASE WHEN %[2]s > 0 THEN %[1]s / %[2]s END", "CASE WHEN %[2]s = 0 THEN 0 ELSE %[1]s / %[2]s END", "CASE WHEN %[2]s >= 0 THEN %[1]s / %[2]s END",
		"%[1]s::smallint", "%[1]s::int", "%[1]s::bigint", "%[1]s::real", "%[1]s::float8", "%[1]s::numeric(7,2)", "round(%[1]s::numeric, 1)", "floor(%[1]s)",
		"sqrt(%[1]s::float8)", "abs(%[1]s)", "- %[1]s", "%s::numeric %% %s::numeric",
	}
	refused := 0
	for seed := range uint64(300) {
		rnd := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[rnd.IntN(len(from))] }
		var expression func(depth int) string
		expression = func(depth int) string {
			if depth > 0 {
				return "(" + fmt.Sprintf(pick(forms...), expression(rnd.IntN(depth)), expression(rnd.IntN(depth))) + ")"
			}
			f, of := pick("sum", "sum", "avg", "min", "max", "count", "stddev", "var_pop"), pick("i", "b", "n", "f")
			return pick(f+"("+of+")", f+"("+of+")", f+"("+of+")", "count(*)", "100")
		}
		query := "SELECT count(*) AS copies, " + expression(rnd.IntN(4)) + " AS x FROM %s" + pick("", " GROUP BY k", " GROUP BY k HAVING "+expression(1)+" > 0")
		on := func(relation string) string { return strings.Replace(query, "%s", relation, 1) }
		const columns = "(k INT, i INT, b BIGINT, n NUMERIC(38,2), f FLOAT8)"
		db := open(t, "", "CREATE TABLE plain "+columns+"; CREATE "+pick("SOURCE", "TABLE")+" s "+columns, mview.Nodes(2))
		check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW v AS "+on("s")))
		oracle, wild := db.Session(), 2+rnd.IntN(9)
		for range 12 {
			row := pick("1", "2")
			for _, of := range values {
				row += ", " + pick(pick(of[:min(wild, len(of))]...), of[1], of[1], "NULL")
			}
			check(t, oracle.Exec(t.Context(), "BEGIN; INSERT INTO plain VALUES ("+row+")"))
			want := oracle.Exec(t.Context(), on("plain"))
			check(t, oracle.Exec(t.Context(), "COMMIT"))
			err := db.Exec(t.Context(), "INSERT INTO s VALUES ("+row+")")
			if err == nil && isUnderflow(want) {
				if err := readAll(t, db, "SELECT * FROM v"); !isUnderflow(err) {
					t.Fatalf("seed %d: %s with (%s): reading gave %v, expected %v", seed, on("s"), row, err, want)
				}
				break // s has the row, and plain does not
			}
			if (err == nil) != (want == nil) || err != nil && (!strings.Contains(err.Error(), `view "v"`) || fault.Is(err, fault.Internal)) {
				t.Fatalf("seed %d: %s with (%s): got %v, want %v", seed, on("s"), row, err, want)
			} else if err != nil {
				refused++
			} else if err := readAll(t, db, "SELECT * FROM v"); err != nil {
				t.Fatalf("seed %d: %s with (%s) cannot be read: %v", seed, on("s"), row, err)
			}
		}
		check(t, db.Close())
	}
	if refused < 100 {
		t.Errorf("only %d writes were refused", refused)
	}
}

// Writes that each fit must not overflow together.
func TestConcurrentWritesCannotOverflowAView(t *testing.T) {
	db := open(t, "", "CREATE SOURCE s (n INT); CREATE MATERIALIZED VIEW v AS SELECT sum(n)::smallint AS total FROM s")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 10 {
				if err := db.Exec(t.Context(), "INSERT INTO s VALUES (1000)"); err != nil && !fault.Is(err, fault.OutOfRange) {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if got := lines(t, db, "SELECT * FROM v"); got[0] != "32000" {
		t.Errorf("got %v, want 32000", got)
	}
}

func TestAConnectorsRowThatWouldOverflowAViewIsSetAside(t *testing.T) {
	b, connectors := newBroker("a")
	for range 4 {
		b.send("a", "2024-01-01,10000")
	}
	b.send("a", "2024-01-01,7")
	db := open(t, "", linked, connectors)
	check(t, db.Exec(t.Context(), "CREATE SOURCE fresh (at TIMESTAMPTZ, n INT) WITH (connector = 'memory'); CREATE MATERIALIZED VIEW narrow AS SELECT sum(n)::smallint FROM fresh; FLUSH"))
	expectRows(t, db, "SELECT * FROM narrow", "30007")
	expectRows(t, db, "SELECT reason FROM weir_rejected", `view "narrow": smallint out of range`)
}

// BenchmarkVetting shows what a write pays for each way of ruling out a bad row.
func BenchmarkVetting(b *testing.B) {
	type row struct {
		K, Wide int64
		Narrow  int32
	}
	rows := make([]row, 1<<16)
	for i := range rows {
		rows[i] = row{int64(i * 7919 % 1000), int64(i), int32(i)}
	}
	for _, c := range [][2]string{{"types", "sum(wide)"}, {"extent", "sum(narrow)"}, {"reading", "gcd(count(*), 6), sum(wide)"}} {
		b.Run(c[0], func(b *testing.B) {
			db := open(b, "", "CREATE SOURCE s (k BIGINT, wide BIGINT, narrow INT); CREATE MATERIALIZED VIEW v AS SELECT k, count(*), "+c[1]+" FROM s GROUP BY k", mview.Nodes(1))
			for b.Loop() {
				check(b, mview.Append(b.Context(), db, "s", rows...))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(rows)), "ns/row")
		})
	}
}
