//go:build integration && unix

package main

import (
	"flag"
	"fmt"
	"testing"
	"time"
)

var reopenRows = flag.Int("reopen-rows", 1_000_000, "the rows that TestReopen ingests; from 100 million on it requires five seconds")

// TestReopen times a killed server from its start to its first answer. It is killed five
// times on the way, since the time depends on how much has yet to be paged.
func TestReopen(t *testing.T) {
	const statement, stages = 50_000, 5
	dir := t.TempDir()
	s := serve(t, dir)
	s.must(t, `CREATE SOURCE orders (at TIMESTAMPTZ, customer BIGINT, amount BIGINT);
		CREATE MATERIALIZED VIEW hourly AS SELECT window_start, customer, count(*) AS n, sum(amount) AS amount FROM TUMBLE(orders, at, 1h) GROUP BY window_start, customer;
		CREATE MATERIALIZED VIEW customers AS SELECT customer, count(*) AS n FROM orders GROUP BY customer;
		CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM orders`)
	rows := 0
	for stage := 1; stage <= stages; stage++ {
		// A million rows to an hour, from half a million customers.
		for ; rows < *reopenRows*stage/stages; rows += statement {
			s.must(t, fmt.Sprintf("INSERT INTO orders SELECT '%s'::timestamptz, i * 7919 %% 500009, i %% 1000 FROM generate_series(%d::bigint, %d) AS g (i)",
				time.Unix(int64(rows)*3600/1_000_000, 0).UTC().Format(time.RFC3339), rows, rows+statement-1))
		}
		s.kill(t)
		start := time.Now()
		s = serve(t, dir)
		got := s.must(t, "SELECT n, (SELECT sum(n) FROM hourly WHERE customer = 0) = (SELECT n FROM customers WHERE customer = 0) FROM total")
		took := time.Since(start)
		t.Logf("with %d rows, reopened in %v", rows, took.Round(time.Millisecond))
		if got != fmt.Sprint(rows, " t") || *reopenRows >= 100_000_000 && took > 5*time.Second {
			t.Errorf("got %s after %v", got, took)
		}
	}
	if got := s.must(t, "SELECT sum(n), (SELECT sum(n) FROM customers) FROM hourly"); got != fmt.Sprint(rows, " ", rows) {
		t.Errorf("the views have %s rows, of %d", got, rows)
	}
	check(t, s.stop())
}
