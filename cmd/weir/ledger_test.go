//go:build unix

package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const ledgerViews = `
	CREATE SOURCE events (at TIMESTAMPTZ, client INT, batch BIGINT, k BIGINT);
	CREATE MATERIALIZED VIEW batches AS SELECT client, batch, count(*) AS n, sum(k) AS k FROM events GROUP BY client, batch;
	CREATE MATERIALIZED VIEW hourly AS SELECT window_start AS hour, k, count(*) AS n FROM TUMBLE(events, at, 1h) GROUP BY window_start, k;
	CREATE MATERIALIZED VIEW daily AS SELECT window_start, sum(n) AS n FROM TUMBLE(hourly, hour, 1d) GROUP BY window_start;
	CREATE MATERIALIZED VIEW overall AS SELECT sum(n) AS n FROM daily;
	CREATE TABLE entries (client INT, batch BIGINT, k BIGINT, PRIMARY KEY (batch, k));
	CREATE MATERIALIZED VIEW entered AS SELECT client, batch, count(*) AS n, sum(k) AS k FROM entries GROUP BY client, batch;
	CREATE TABLE head (id INT PRIMARY KEY, batches BIGINT);
	INSERT INTO head VALUES (1, 0)`

// Clients 0 and 1 post batches with ids, 2 inserts them, and 3 writes two tables in a transaction.
const (
	postingClients = 2
	tableClient    = 3
	clients        = 4
)

// ledger is a load in which each client writes its batches 0, 1, 2 and so on, one at a time.
type ledger struct {
	// acknowledged counts each client's.
	acknowledged [clients]atomic.Int64
}

// size is a batch's rows. Some are large enough to spill.
func size(batch int64) int64 { return 1 + batch%7 + batch%16/15*3000 }

const sizeInSQL = "(1 + batch % 7 + batch % 16 / 15 * 3000)"

var errRefused = errors.New("the server refused a write")

func write(t *testing.T, s *server, client int, batch int64) (repeated bool, err error) {
	at := fmt.Sprintf("2020-01-%02d %02d:00", 1+batch/200%28, batch/10%24)
	if client < postingClients {
		var csv strings.Builder
		for k := range size(batch) {
			fmt.Fprintf(&csv, "%s,%d,%d,%d\n", at, client, batch, k+1)
		}
		status, body, err := s.fetch(t, "POST", "ingest/events?header=false", csv.String(), http.Header{"Content-Type": {"text/csv"}, "Idempotency-Key": {fmt.Sprint(client, "-", batch)}})
		if err == nil && status != http.StatusOK {
			err = fmt.Errorf("%w: %s", errRefused, body)
		}
		return strings.Contains(body, `"repeated":true`), err
	}
	rows := fmt.Sprintf("%d, %d, k FROM generate_series(1, %d) AS g (k)", client, batch, size(batch))
	statements := fmt.Sprintf("INSERT INTO events SELECT '%s'::timestamptz, %s", at, rows)
	if client == tableClient {
		statements = "BEGIN; INSERT INTO entries SELECT " + rows + "; UPDATE head SET batches = batches + 1 WHERE id = 1; COMMIT"
	}
	_, err = s.query(t, statements)
	if _, answered := errors.AsType[*pgconn.PgError](err); answered {
		err = fmt.Errorf("%w: %w", errRefused, err)
	}
	return false, err
}

// load has each client write until it fails. The function that it returns waits for that.
func (l *ledger) load(t *testing.T, s *server) func() []error {
	var writers sync.WaitGroup
	errs := make([]error, clients)
	for client := range clients {
		writers.Go(func() {
			for repeated := false; ; l.acknowledged[client].Add(1) {
				batch := l.acknowledged[client].Load()
				if repeated, errs[client] = write(t, s, client, batch); errs[client] != nil {
					return
				} else if repeated {
					t.Errorf("the id of client %d's batch %d was stored without its rows", client, batch)
				}
			}
		})
	}
	return func() []error { writers.Wait(); return errs }
}

func (l *ledger) counts() (counts [clients]int64) {
	for client := range counts {
		counts[client] = l.acknowledged[client].Load()
	}
	return counts
}

// audit checks that a database has each client's first batches, whole and once, from least
// to most of them and one more, and that all its views agree. It returns how many it has.
func audit(t *testing.T, s *server, least, most [clients]int64) (found [clients]int64) {
	t.Helper()
	for client := range clients {
		view := map[bool]string{false: "batches", true: "entered"}[client == tableClient]
		var next, wrong int64
		_, err := fmt.Sscan(s.must(t, fmt.Sprintf(`SELECT count(*), coalesce(max(batch) + 1, 0), count(*) FILTER (WHERE n <> %s OR 2 * k <> n * (n + 1))
			FROM %s WHERE client = %d`, sizeInSQL, view, client)), &found[client], &next, &wrong)
		if check(t, err); found[client] != next || wrong > 0 || next < least[client] || next > most[client]+1 {
			t.Fatalf("client %d has %d batches below %d, %d of them wrong; %d to %d were acknowledged", client, found[client], next, wrong, least[client], most[client])
		}
		if client < postingClients && next > 0 {
			repeated, err := write(t, s, client, next-1)
			if check(t, err); !repeated {
				t.Fatalf("client %d's batch %d was stored without its id", client, next-1)
			}
		}
	}
	for _, queries := range [][]string{
		{"sum(n) FROM batches", "sum(n) FROM hourly", "sum(n) FROM daily", "sum(n) FROM overall"},
		{"sum(k) FROM batches", "sum(k * n) FROM hourly"},
		{"sum(k) FROM entered", "sum(k) FROM entries"},
		{"count(*) FROM entered", "batches FROM head"},
	} {
		want := s.must(t, "SELECT "+queries[0])
		for _, query := range queries[1:] {
			if got := s.must(t, "SELECT "+query); got != want {
				t.Fatalf("%s is %s, but %s is %s", queries[0], want, query, got)
			}
		}
	}
	return found
}
