//go:build integration && linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const clusterViews = `
	CREATE SOURCE events (at TIMESTAMPTZ, batch BIGINT, k BIGINT);
	CREATE MATERIALIZED VIEW batches AS SELECT batch, count(*) AS n FROM events GROUP BY batch;
	CREATE MATERIALIZED VIEW hourly AS SELECT window_start AS hour, k, count(*) AS n FROM TUMBLE(events, at, 1h) GROUP BY window_start, k;
	CREATE MATERIALIZED VIEW daily AS SELECT window_start, sum(n) AS n FROM TUMBLE(hourly, hour, 1d) GROUP BY window_start;
	CREATE MATERIALIZED VIEW overall AS SELECT sum(n) AS n FROM daily;
	CREATE CQ each_second BEGIN SELECT count(*) AS n INTO seconds FROM events GROUP BY TIME(1s) FILL(0) END;
	CREATE TABLE entries (batch BIGINT PRIMARY KEY, n BIGINT);
	CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT);
	CREATE MATERIALIZED VIEW sides AS SELECT id % 2 AS side, sum(balance) AS balance FROM accounts GROUP BY id % 2;
	INSERT INTO accounts SELECT id, 0 FROM generate_series(0, 9) AS g (id)`

// everything gives each batch's rows, and under negative numbers the totals that follow from them.
const everything = `
	SELECT batch, n FROM batches UNION ALL SELECT batch, n FROM entries
	UNION ALL SELECT -1, coalesce(sum(n), 0)::bigint FROM overall UNION ALL SELECT -2, coalesce(sum(n), 0)::bigint FROM hourly
	UNION ALL SELECT -3 - side, balance::bigint FROM sides`

// A batch's number, modulo this many, says how it is written.
const (
	posted = iota
	inserted
	transferred
	upserted
	ways
)

// rowsOf is a batch's rows. Some are too many for a record to carry itself.
func rowsOf(batch int) int {
	if batch%128 == 64 {
		return 20_000
	}
	return 1 + batch%7
}

// model knows what has become of each batch.
type model struct {
	t  *testing.T
	mu sync.Mutex
	// present lists the batches that have been acknowledged or read, in the order that they first were.
	present []int
	seen    map[int]bool
	refused map[int]error
	next    int
	// unsettled are posted batches that are to be sent again, through any member.
	unsettled []int
	outcomes  map[string]int
	// followed are those that the subscriber has had.
	followed map[int]bool
	cursor   string
}

func (m *model) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *model) saw(batch int) {
	if !m.seen[batch] {
		m.seen[batch], m.present = true, append(m.present, batch)
	}
	if err := m.refused[batch]; err != nil {
		m.t.Errorf("batch %d is there, though its write failed: %v", batch, err)
	}
}

// codeOf returns the server's SQLSTATE, or else that for an outcome which is not known.
func codeOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return "08007"
}

func (m *model) send(s *server, batch int) error {
	now, n := time.Now().UTC().Format(time.RFC3339Nano), rowsOf(batch)
	statements := fmt.Sprintf("INSERT INTO entries VALUES (%d, %d)", batch, n)
	switch batch % ways {
	case posted:
		return m.post(s, batch)
	case inserted:
		statements = fmt.Sprintf("INSERT INTO events SELECT '%s'::timestamptz, %d, k FROM generate_series(1, %d) AS g (k)", now, batch, n)
	case transferred:
		statements = fmt.Sprintf("BEGIN; UPDATE accounts SET balance = balance - 1 WHERE id = %d; %s; UPDATE accounts SET balance = balance + 1 WHERE id = %[1]d + 1; COMMIT", batch%5*2, statements)
	case upserted:
		statements += " ON CONFLICT (batch) DO UPDATE SET n = entries.n + excluded.n"
	}
	_, err := s.query(m.t, statements)
	return err
}

// postedAt is the time of posted rows, which must be the same when they are sent again.
var postedAt = time.Now().UTC().Add(30 * time.Minute).Format(time.RFC3339)

func (m *model) post(s *server, batch int) error {
	var csv strings.Builder
	for k := range rowsOf(batch) {
		fmt.Fprintf(&csv, "%s,%d,%d\n", postedAt, batch, k*7919%1_000_003)
	}
	status, body, err := s.fetch(m.t, "POST", "ingest/events?header=false", csv.String(), http.Header{"Content-Type": {"text/csv"}, "Idempotency-Key": {fmt.Sprint(batch)}})
	if err != nil || status == http.StatusOK {
		return err
	}
	var answer struct{ Error *pgconn.PgError }
	if err := json.Unmarshal([]byte(body), &answer); err != nil {
		return err
	}
	return answer.Error
}

func (m *model) write(s *server) error {
	var batch int
	var again bool
	m.locked(func() {
		if again = len(m.unsettled) > 0; again {
			batch, m.unsettled = m.unsettled[0], m.unsettled[1:]
		} else {
			batch, m.next = m.next, m.next+1
		}
	})
	err := m.send(s, batch)
	m.locked(func() {
		switch code := codeOf(err); {
		case err == nil:
			m.outcomes["acknowledged"]++
			m.saw(batch)
		case code == "08007" || again:
			if m.outcomes["unknown"]++; batch%ways == posted {
				m.unsettled = append(m.unsettled, batch)
			}
		default:
			m.outcomes[err.Error()]++
			if m.refused[batch] = err; m.seen[batch] {
				m.saw(batch)
			}
			m.expect(err)
		}
	})
	return err
}

// expect fails the test for an error that faults do not explain.
func (m *model) expect(err error) {
	if !slices.Contains([]string{"08007", "08000", "57P03", "40001"}, codeOf(err)) {
		m.t.Errorf("unexpected error: %v", err)
	}
}

// read checks that an answer is of one commit, and has all that was known before it began.
func (m *model) read(s *server) error {
	var known []int
	m.locked(func() { known = m.present })
	text, err := s.query(m.t, everything)
	if err != nil {
		m.expect(err)
		return err
	}
	rows, events, transfers := map[int]int{}, 0, 0
	for row := range strings.SplitSeq(text, "] [") {
		var batch, n int
		if _, err := fmt.Sscan(row, &batch, &n); err != nil {
			m.t.Errorf("the row %q: %v", row, err)
		}
		if rows[batch] += n; batch < 0 {
			continue
		}
		if rows[batch] != rowsOf(batch) {
			m.t.Errorf("batch %d has %d rows, not %d", batch, rows[batch], rowsOf(batch))
		}
		if batch%ways <= inserted {
			events += n
		} else if batch%ways == transferred {
			transfers++
		}
		m.locked(func() { m.saw(batch) })
	}
	if got, want := [...]int{rows[-1], rows[-2], -rows[-3], rows[-4]}, [...]int{events, events, transfers, transfers}; got != want {
		m.t.Errorf("the totals are %v, and those of the batches %v", got, want)
	}
	for _, batch := range known {
		if rows[batch] == 0 {
			m.t.Errorf("batch %d was there, and is not now", batch)
			break
		}
	}
	return nil
}

// readOne reads the newest batch by its key, which asks only one member.
func (m *model) readOne(s *server) error {
	var known []int
	if m.locked(func() { known = m.present }); len(known) == 0 {
		return nil
	}
	batch, relation := known[len(known)-1], "batches"
	if batch%ways > inserted {
		relation = "entries"
	}
	got, err := s.query(m.t, fmt.Sprintf("SELECT n FROM %s WHERE batch = %d", relation, batch))
	if err != nil {
		m.expect(err)
	} else if got != fmt.Sprint(rowsOf(batch)) {
		m.t.Errorf("batch %d has %q rows, not %d", batch, got, rowsOf(batch))
	}
	return err
}

// follow subscribes from the last cursor until that fails. Each batch must come once, and whole.
func (m *model) follow(s *server) error {
	var cursor string
	m.locked(func() { cursor = m.cursor })
	request, err := http.NewRequestWithContext(m.t.Context(), "GET", s.web+"subscribe/batches", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Last-Event-ID", cursor)
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	event, lines := map[string]string{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		if field, value, _ := strings.Cut(lines.Text(), ": "); lines.Text() != "" {
			event[field] = value
			continue
		}
		var row struct{ Batch, N int }
		m.locked(func() {
			switch err := json.Unmarshal([]byte(event["data"]), &row); {
			case event["event"] == "" || event["event"] == "failure" && !strings.Contains(event["data"], "72000"):
			case event["event"] == "ready":
				m.cursor = event["id"]
			case event["event"] == "insert" && err == nil && row.N == rowsOf(row.Batch) && !m.followed[row.Batch]:
				m.cursor, m.followed[row.Batch] = event["id"], true
				m.saw(row.Batch)
			default:
				m.t.Errorf("the subscriber got %v", event)
			}
		})
		clear(event)
	}
	return lines.Err()
}

// settle checks the subscriber and the continuous query, once the writers have stopped.
func (m *model) settle(s *server) {
	t := m.t
	for len(m.unsettled) > 0 {
		check(t, m.write(s))
	}
	check(t, m.read(s))
	total := 0
	until(t, "the subscriber has every batch", func() (all bool) {
		all, total = true, 0
		m.locked(func() {
			for _, batch := range m.present {
				if all = all && (batch%ways > inserted || m.followed[batch]); batch%ways == inserted {
					total += rowsOf(batch)
				}
			}
		})
		return all
	})
	now := time.Now().UTC().Format(time.RFC3339Nano)
	until(t, "the schedule has caught up", func() bool {
		return s.must(t, "SELECT max(range_end) > '"+now+"' FROM weir_cq_runs") == "t"
	})
	if got := s.must(t, "SELECT sum(n), count(*) - extract(epoch FROM max(time) - min(time))::int FROM seconds"); got != fmt.Sprint(total, " 1") {
		t.Errorf("the continuous query's rows, and its buckets less their span, are %s, not %d 1", got, total)
	}
	if got := s.must(t, `SELECT count(*) - count(DISTINCT scheduled_at), count(*) - extract(epoch FROM max(scheduled_at) - min(scheduled_at))::int
		FROM weir_cq_runs`); got != "0 1" {
		t.Errorf("the repeated runs, and the runs less their span, are %s", got)
	}
	t.Logf("writes: %v", m.outcomes)
}
