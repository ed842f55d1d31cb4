package mview_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/mview"
)

func codeOf(err error) string {
	if failure, ok := errors.AsType[*mview.Error](err); ok {
		return string(failure.Code)
	}
	return fmt.Sprint(err)
}

func expectRows(t testing.TB, db *mview.DB, query string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, lines(t, db, query)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

const accounts = `
CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT);
CREATE TABLE moves (id INT, amount BIGINT);
CREATE MATERIALIZED VIEW by_id AS SELECT id, sum(amount) AS amount FROM moves GROUP BY id;
CREATE MATERIALIZED VIEW largest AS SELECT max(amount) AS amount FROM by_id;
INSERT INTO accounts SELECT i, 100 FROM generate_series(1, 4) i;`

func TestTransactionEqualsItsStatements(t *testing.T) {
	for seed := range uint64(6) {
		r, options := rand.New(rand.NewPCG(seed, 0)), []mview.Option{mview.Nodes(3), mview.Memory(1 << (10 + 20*(seed%2)))}
		together, apart := open(t, "", accounts, options...), open(t, "", accounts, options...)
		script := []string{"BEGIN"}
		for range 40 {
			statement := fmt.Sprintf([]string{
				"INSERT INTO moves SELECT i %% 7, i FROM generate_series(%d, %d * 300) i",
				"INSERT INTO moves SELECT id + %d, balance FROM accounts WHERE id < %d",
				"UPDATE moves SET amount = amount + %d WHERE id = %d",
				"DELETE FROM moves WHERE id = %d OR amount %% 10 = %d",
				"INSERT INTO accounts VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + excluded.balance",
				"INSERT INTO accounts SELECT id + %d, amount FROM by_id WHERE id < %d ON CONFLICT DO NOTHING",
				"DELETE FROM accounts WHERE id IN (%d, %d)",
			}[r.IntN(7)], r.IntN(8), r.IntN(8))
			if r.IntN(5) == 0 {
				script = append(script, "SAVEPOINT s", statement, "ROLLBACK TO s")
				continue
			}
			script = append(script, statement)
			check(t, apart.Exec(t.Context(), statement))
		}
		check(t, together.Exec(t.Context(), strings.Join(append(script, "COMMIT"), ";\n")))
		for _, relation := range []string{"accounts ORDER BY 1", "moves ORDER BY 1, 2", "by_id ORDER BY 1", "largest"} {
			expectRows(t, together, "SELECT * FROM "+relation, lines(t, apart, "SELECT * FROM "+relation)...)
		}
	}
}

func TestTransactionLosesToAnEarlierCommit(t *testing.T) {
	for _, c := range []struct{ first, meanwhile, code string }{
		{"UPDATE accounts SET balance = 1 WHERE id = 1", "UPDATE accounts SET balance = 2 WHERE id = 2", "<nil>"},
		{"UPDATE accounts SET balance = 1 WHERE id = 1", "UPDATE accounts SET balance = 2 WHERE id = 1", "40001"},
		{"DELETE FROM accounts WHERE id = 1", "DELETE FROM accounts", "40001"},
		{"INSERT INTO accounts VALUES (9, 9)", "INSERT INTO accounts VALUES (9, 0)", "23505"},
		{"INSERT INTO accounts VALUES (9, 9)", "DROP TABLE accounts; CREATE TABLE accounts (id INT, balance BIGINT)", "40001"},
		{"INSERT INTO accounts VALUES (9, 9)", "ALTER TABLE accounts ADD COLUMN note TEXT", "40001"},
		{"INSERT INTO accounts VALUES (9, 9)", "ALTER TABLE accounts RENAME TO ledger; CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM ledger", "<nil>"},
	} {
		db := open(t, "", accounts)
		s := db.Session()
		check(t, s.Exec(t.Context(), "BEGIN; INSERT INTO moves VALUES (1, 1); "+c.first))
		check(t, db.Exec(t.Context(), c.meanwhile))
		expectRows(t, db, "SELECT count(*) FROM moves", "0")
		if got := codeOf(s.Exec(t.Context(), "COMMIT")); got != c.code || s.Status() != mview.Idle {
			t.Errorf("%s, then %s: COMMIT gave %s in status %d, want %s", c.first, c.meanwhile, got, s.Status(), c.code)
		}
		expectRows(t, db, "SELECT count(*) = 1 FROM by_id", map[bool]string{true: "t", false: "f"}[c.code == "<nil>"])
	}
}

func TestConcurrentTransfersKeepTheTotal(t *testing.T) {
	db := open(t, "", accounts)
	var wait sync.WaitGroup
	for worker := range 4 {
		wait.Go(func() {
			s := db.Session()
			for done := 0; done < 25; {
				err := s.Exec(t.Context(), fmt.Sprintf(`BEGIN; INSERT INTO moves VALUES (1, 1);
					UPDATE accounts SET balance = balance - 1 WHERE id = %d; UPDATE accounts SET balance = balance + 1 WHERE id = %d; COMMIT`, worker+1, (worker+1)%4+1))
				if s.Close(); err == nil {
					done++
				} else if codeOf(err) != "40001" {
					t.Error(err)
					return
				}
			}
		})
	}
	wait.Wait()
	expectRows(t, db, "SELECT min(balance), max(balance), count(*) FROM accounts", "100|100|4")
	expectRows(t, db, "SELECT * FROM largest", "100")
}

func TestGroup(t *testing.T) {
	for script, want := range map[string]string{
		"INSERT INTO moves VALUES (1, 1); INSERT INTO moves VALUES (1, 2)":                       "2",
		"INSERT INTO moves VALUES (1, 1); SELECT 1/0":                                            "0",
		"INSERT INTO moves VALUES (1, 1); CREATE TABLE u (x INT); DELETE FROM moves; SELECT 1/0": "1",
		"INSERT INTO moves VALUES (1, 1); INSERT INTO moves SELECT 2, amount FROM largest":       "2",
		"INSERT INTO moves VALUES (1, 1); BEGIN; INSERT INTO moves VALUES (1, 2)":                "0",
		"BEGIN; INSERT INTO moves VALUES (1, 1); COMMIT; DELETE FROM moves; SELECT 1/0":          "1",
	} {
		db := open(t, "", accounts)
		s := db.Session()
		s.Group()
		if err := s.Exec(t.Context(), script); (err != nil) != strings.HasSuffix(script, "1/0") {
			t.Errorf("%s: %v", script, err)
		}
		check(t, s.EndGroup(t.Context()))
		s.Close()
		expectRows(t, db, "SELECT count(*) FROM moves -- after "+script, want)
	}
}

func TestReadOnlySessionChangesNothing(t *testing.T) {
	s := open(t, "", accounts).Session()
	s.ReadOnly = true
	for _, statement := range []string{
		"INSERT INTO moves VALUES (1, 1)", "DELETE FROM accounts", "DROP TABLE accounts", "CREATE TABLE u AS SELECT 1", "COPY accounts TO 'out.csv'",
		"ALTER TABLE accounts RENAME TO u", "BEGIN READ WRITE; TRUNCATE accounts", "SET default_transaction_read_only = off; TRUNCATE accounts",
	} {
		if got := codeOf(s.Exec(t.Context(), statement)); got != "25006" {
			t.Errorf("%s gave %s", statement, got)
		}
		s.Close()
	}
}

func TestQueryMemoryIsBoundedAndGivenBack(t *testing.T) {
	db := open(t, "", accounts, mview.QueryMemory(4<<20))
	for _, statement := range []string{
		"SELECT i FROM generate_series(1, $N) i ORDER BY -i",
		"SELECT i FROM generate_series(1, $N) i ORDER BY -i LIMIT 1000000000",
		"SELECT i, count(*) FROM generate_series(1, $N) i GROUP BY i",
		"SELECT count(DISTINCT i) FROM generate_series(1, $N) i",
		"SELECT count(*) FROM accounts JOIN generate_series(1, $N) i ON i = id",
		"BEGIN; INSERT INTO moves SELECT 1, i * i FROM generate_series(1::bigint, $N) i; ROLLBACK",
	} {
		if got := codeOf(db.Exec(t.Context(), strings.ReplaceAll(statement, "$N", "2000000000"))); got != "53200" {
			t.Errorf("%s gave %s", statement, got)
		}
		check(t, db.Exec(t.Context(), strings.ReplaceAll(statement, "$N", "15000")))
	}
}

func TestQueryMemoryOfATransactionIsFreedAtOnce(t *testing.T) {
	const insert = "INSERT INTO moves SELECT 1, i * i FROM generate_series(1::bigint, %d) i"
	const largeQuery = "SELECT i FROM generate_series(1, 100000) i ORDER BY -i"
	db := open(t, "", accounts, mview.QueryMemory(8<<20))
	s := db.Session()
	defer s.Close()
	expectCode := func(script, expected string) {
		t.Helper()
		if got := codeOf(s.Exec(t.Context(), script)); got != expected {
			t.Fatalf("%s gave %s, expected %s", script, got, expected)
		}
	}
	expectCode("BEGIN; INSERT INTO moves VALUES (1, 1); SAVEPOINT early; "+fmt.Sprintf(insert, 2_000_000_000), "53200")
	check(t, db.Exec(t.Context(), largeQuery))

	// Take all that one session can. Each failure gives back only what came after the last savepoint.
	expectCode("ROLLBACK TO early", "<nil>")
	for s.Exec(t.Context(), "SAVEPOINT late; "+fmt.Sprintf(insert, 2000)) == nil {
	}
	if got := codeOf(db.Exec(t.Context(), largeQuery)); got != "53200" {
		t.Fatalf("the large query gave %s beside a full transaction", got)
	}
	check(t, db.Exec(t.Context(), "SELECT i FROM generate_series(1, 15000) i ORDER BY -i"))

	expectCode("ROLLBACK TO early", "<nil>")
	check(t, db.Exec(t.Context(), largeQuery))
	expectCode("COMMIT", "<nil>")
	expectRows(t, db, "SELECT count(*) FROM moves", "1")
}

func TestRetryGroupExcludesOtherWriters(t *testing.T) {
	const increment = "UPDATE accounts SET balance = balance + 1 WHERE id = 1;"
	db := open(t, "", accounts)
	s := db.Session()
	s.Group()
	check(t, s.Exec(t.Context(), increment+"INSERT INTO moves VALUES (1, 1)"))
	check(t, db.Exec(t.Context(), increment))
	var others sync.WaitGroup
	rerunCount := 0
	check(t, s.RetryGroup(t.Context(), s.EndGroup(t.Context()), func() error {
		rerunCount++
		check(t, s.Exec(t.Context(), increment+"INSERT INTO moves VALUES (1, 1)"))
		waiting, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if err := db.Exec(waiting, increment); err == nil {
			t.Error("another writer committed during the rerun")
		}
		others.Go(func() { check(t, db.Exec(t.Context(), increment)) })
		return s.EndGroup(t.Context())
	}))
	others.Wait()
	expectRows(t, db, fmt.Sprintf("SELECT balance, (SELECT count(*) FROM moves), %d FROM accounts WHERE id = 1", rerunCount), "103|1|1")

	// Part of this group has been committed, so it cannot be run again.
	s.Group()
	check(t, s.Exec(t.Context(), increment+"CREATE TABLE u (x INT);"+increment))
	check(t, db.Exec(t.Context(), increment))
	err := s.RetryGroup(t.Context(), s.EndGroup(t.Context()), func() error { return errors.New("it was run again") })
	if codeOf(err) != "40001" {
		t.Errorf("got %v, expected 40001", err)
	}

	s.Group()
	err = s.Exec(t.Context(), increment+"CREATE TABLE u (x INT)")
	if codeOf(err) != "42P07" || !strings.Contains(err.Error(), "were committed first") {
		t.Errorf("got %v, expected 42P07 and a hint", err)
	}
}
