package mview_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/mview"
)

const preparedSchema = `
CREATE SOURCE orders (at TIMESTAMPTZ, customer BIGINT, amount NUMERIC(12,2), note VARCHAR(5));
CREATE TABLE customers (id BIGINT PRIMARY KEY, name TEXT, since DATE);
CREATE MATERIALIZED VIEW hourly AS SELECT window_start, customer, count(*) AS n, sum(amount) AS total
	FROM TUMBLE(orders, at, INTERVAL '1 hour') GROUP BY 1, 2;`

func TestPrepareInfersTypes(t *testing.T) {
	s := open(t, "", preparedSchema).Session()
	datadriven.RunTest(t, "prepared/types", func(_ *testing.T, d *datadriven.TestData) string {
		var out strings.Builder
		for line := range strings.Lines(d.Input) {
			if st, err := s.Prepare(line); err != nil {
				fmt.Fprintln(&out, "error:", err)
			} else {
				fmt.Fprintln(&out, st.Params, "->", st.Schema.Types())
			}
		}
		return out.String()
	})
}

func preparedOrders(b *testing.B) *mview.DB {
	return open(b, b.TempDir(), preparedSchema+`INSERT INTO orders
		SELECT TIMESTAMPTZ '2024-01-01' + i / 10000 * INTERVAL '1 hour', i % 10000, i % 977 FROM generate_series(0, 239999) i`)
}

func BenchmarkStatement(b *testing.B) {
	db, hour := preparedOrders(b), time.Date(2024, 1, 1, 5, 0, 0, 0, time.UTC)
	time.Sleep(4 * time.Second) // until the view has been tidied
	for _, c := range []struct{ name, text string }{
		{"point", "SELECT n, total FROM hourly WHERE customer = $1 AND window_start = $2"},
		{"series", "SELECT window_start, n, total FROM hourly WHERE customer = $1 AND window_start < $2::timestamptz + INTERVAL '1 day' ORDER BY window_start"},
		{"rollup", "SELECT date_trunc('day', window_start), sum(n), sum(total) FROM hourly WHERE $1 >= 0 AND $2 < now() GROUP BY 1"},
		{"insert", "INSERT INTO orders VALUES ($2, $1, 12.5)"},
	} {
		s := db.Session()
		st, err := s.Prepare(c.text, column.Int64)
		check(b, err)
		run := func(b *testing.B, query func(i int) (*mview.Result, error)) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				result, err := query(i * 7919 % 10000)
				check(b, err)
				check(b, column.Each(result.Batches(), func(*column.Batch) error { return nil }))
			}
		}
		b.Run(c.name+"/prepared", func(b *testing.B) {
			run(b, func(i int) (*mview.Result, error) {
				return st.Query(b.Context(), column.ValueOf(i), column.ValueOf(hour))
			})
		})
		b.Run(c.name+"/text", func(b *testing.B) {
			before, after, _ := strings.Cut(strings.Replace(c.text, "$2", "'2024-01-01 05:00+00'", 1), "$1")
			run(b, func(i int) (*mview.Result, error) { return s.Query(b.Context(), fmt.Sprint(before, i, after)) })
		})
	}
}

// A session that has seen a shape of query twice answers without planning. A new one plans.
func TestRepeatedQueriesAgreeWithPlannedOnes(t *testing.T) {
	db := open(t, "", preparedSchema+`
		CREATE MATERIALIZED VIEW notes AS SELECT note, at, count(*) AS n FROM orders GROUP BY 1, 2;
		CREATE MATERIALIZED VIEW minutes AS SELECT window_start, max(amount) AS most FROM TUMBLE(orders, at, INTERVAL '1 minute') GROUP BY 1;
		INSERT INTO customers SELECT i, 'n' || i FROM generate_series(-3, 3) i;
		INSERT INTO orders SELECT TIMESTAMPTZ '2024-01-01' + i * INTERVAL '20 minutes', i % 3 - 1, i, (i % 2)::text FROM generate_series(0, 9000) i;
		INSERT INTO orders VALUES (NULL, 1, 1, '1'), ('2024-01-01', NULL, 1, NULL)`)
	numbers := []string{"0", "1", "2", "-1", "2147483648", "-2147483648", "99999999999999999999", "'1'", "'x'", "1.0", "NULL", "1 / 0"}
	times := []string{"'2024-01-01 01:00'", "'2024-01-02'", "'2024-01-01 02:00:00.0000004'", "'2024-01-01 09:00+09'", "'never'", "DATE '2024-01-03'", "'it''s'"}
	r, s := rand.New(rand.NewPCG(1, 2)), db.Session()
	answer := func(s *mview.Session, query string, params ...column.Value) string {
		result, err := s.Query(t.Context(), query, params...)
		if err != nil {
			return err.Error()
		}
		rows, err := coltest.Lines(result.Batches())
		if !strings.Contains(query, "ORDER") {
			slices.Sort(rows)
		}
		return fmt.Sprint(result.Schema, rows, err)
	}
	for round := range 1500 {
		query := []string{
			"SELECT n, total FROM hourly WHERE customer = # AND window_start = @",
			"SELECT *, total / customer FROM hourly h WHERE h.customer = # AND window_start BETWEEN @ AND @ ORDER BY 1",
			"SELECT window_start FROM hourly WHERE customer = # + # AND window_start < @ ORDER BY window_start DESC",
			"SELECT 1 FROM hourly WHERE window_start = TIMESTAMPTZ '2024-01-01' + # * INTERVAL '1 hour' AND customer = #",
			"SELECT n FROM hourly WHERE customer = # AND n > # AND window_start::date = @",
			"SELECT at, n FROM notes WHERE note = # ORDER BY at",
			"SELECT at FROM notes WHERE note = '1' AND (at < @ OR at IS NULL) ORDER BY at",
			"SELECT most FROM minutes WHERE window_start < @ ORDER BY window_start",
			"SELECT name, '#' FROM customers WHERE id = #",
		}[r.IntN(9)]
		for strings.ContainsAny(query, "#@") {
			query = strings.Replace(strings.Replace(query, "#", numbers[r.IntN(1+r.IntN(len(numbers)))], 1), "@", times[r.IntN(1+r.IntN(len(times)))], 1)
		}
		if round == 700 {
			check(t, s.Exec(t.Context(), "SET TIME ZONE 'Asia/Tokyo'; ALTER TABLE customers ADD COLUMN more INT"))
		}
		fresh := db.Session()
		if round >= 700 {
			check(t, fresh.Set("timezone", "Asia/Tokyo"))
		}
		if got, want := answer(s, query), answer(fresh, query); got != want {
			t.Fatalf("%s\n got %.300s\nwant %.300s", query, got, want)
		}
		query, param := "SELECT name FROM customers WHERE id = $1", []column.Value{column.ValueOf(round % 5), column.ValueOf("2"), column.ValueOf(2.0), column.Null(column.Int64)}[r.IntN(4)]
		if got, want := answer(s, query, param), answer(fresh, query, param); got != want {
			t.Fatalf("with %v got %s, want %s", param, got, want)
		}
	}
}

func TestPreparedStatementsFollowTheClockAndTheCatalog(t *testing.T) {
	db := open(t, "", "CREATE TABLE t (id INT, at TIMESTAMPTZ)", mview.ManualClock(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)))
	s := db.Session()
	prepare := func(text string) *mview.Statement {
		st, err := s.Prepare(text)
		check(t, err)
		return st
	}
	plain, clocked, all := prepare("INSERT INTO t VALUES ($1::bigint, $2), (0, DEFAULT)"), prepare("INSERT INTO t VALUES ($1, now())"), prepare("SELECT * FROM t")
	check(t, s.Exec(t.Context(), "ADVANCE CLOCK TO '2024-01-02'; SET TIME ZONE 9"))
	_, err := plain.Query(t.Context(), column.ValueOf("1"), column.ValueOf("2024-03-01 09:00"))
	check(t, err)
	_, err = clocked.Query(t.Context(), column.ValueOf(int32(2)))
	check(t, err)
	expectRows(t, db, "SELECT * FROM t ORDER BY id", "0|NULL", "1|2024-03-01 00:00:00+00", "2|2024-01-02 00:00:00+00")
	if _, err := plain.Query(t.Context(), column.ValueOf(1<<40), column.Null(column.Unknown)); codeOf(err) != "22003" {
		t.Errorf("an id that is too large gave %v", err)
	}
	check(t, db.Exec(t.Context(), "ALTER TABLE t ADD COLUMN more INT"))
	if _, err := all.Query(t.Context()); codeOf(err) != "0A000" || len(prepare("SELECT * FROM t").Schema) != 3 {
		t.Errorf("with a new column, the old statement gave %v and a new one has %v", err, prepare("SELECT * FROM t").Schema)
	}
}
