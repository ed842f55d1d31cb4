package mview_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// formatList joins count items, each of which is format applied to its index.
func formatList(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestLongStatementsAreBounded(t *testing.T) {
	db := open(t, "", "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)", mview.QueryMemory(32<<20))
	for _, c := range []struct {
		statement string
		expected  fault.Code
	}{
		{"SELECT a FROM t WHERE a IN (" + strings.Repeat("1,", 500_000) + "1)", fault.LimitExceeded},
		{"SELECT a FROM t WHERE a IN (" + formatList("%d", 50_000) + ")", fault.OutOfMemory},
		{"DELETE FROM t WHERE a = ANY (ARRAY[" + formatList("%d", 50_000) + "])", fault.OutOfMemory},
		{"INSERT INTO t SELECT * FROM (VALUES " + formatList("(%d)", 50_000) + ") v", fault.OutOfMemory},
	} {
		_, queryErr := db.Query(t.Context(), c.statement)
		_, prepareErr := db.Session().Prepare(c.statement)
		if !fault.Is(queryErr, c.expected) || !fault.Is(prepareErr, c.expected) {
			t.Errorf("%.40s: Query gave %v and Prepare %v, expected %s", c.statement, queryErr, prepareErr, c.expected)
		}
	}
	// Each run needs half of the memory, so it must have been released before the next.
	query := "SELECT a FROM t WHERE a IN (" + formatList("%d", 10_000) + ")"
	for range 3 {
		expectLines(t, "within the budget", lines(t, db, query), "1")
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := db.Query(canceled, query); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled context gave %v", err)
	}
}

func TestLongInsertIsParsedInChunks(t *testing.T) {
	// The syntax tree of all the rows would not fit in this much memory.
	db := open(t, "", "CREATE TABLE t (a INT PRIMARY KEY, b TEXT DEFAULT 'default')", mview.QueryMemory(4<<20))
	const rowCount = 5000
	insert := "INSERT INTO t (a, b) VALUES " + formatList("(%d, 'x),(' /* ), */ )", rowCount)
	for _, c := range []struct{ suffix, atFault, message string }{
		{", (1 2)", "2)", "syntax error"},
		{", (-1, 'a', 'b')", "-1", "same length"},
		{", ('abc', 'a')", "'abc'", "invalid input syntax"},
		{", (-1, 'é' || nope(1))", "nope", "does not exist"},
		{", (-1, 'a') RETURNING a", "RETURNING", "not supported"},
	} {
		statement := insert + c.suffix
		_, err := open(t, "", "CREATE TABLE t (a INT, b TEXT)").Query(t.Context(), statement)
		failure, ok := errors.AsType[*mview.Error](err)
		if !ok || !strings.Contains(failure.Message, c.message) || failure.Position != strings.LastIndex(statement, c.atFault)+1 {
			t.Errorf("%s: got %#v, expected %q at %s", c.suffix, err, c.message, c.atFault)
		}
	}
	_, err := db.Query(t.Context(), insert+", (1 2)")
	if !fault.Is(err, fault.Syntax) {
		t.Errorf("a syntax error in the last row gave %v", err)
	}
	expectLines(t, "after the error", lines(t, db, "SELECT count(*) FROM t"), "0")

	prepared, err := db.Session().Prepare(insert + ", (-1, DEFAULT);")
	check(t, err)
	_, err = prepared.Query(t.Context())
	check(t, err)
	const summary = "SELECT b, count(*), sum(a) FROM t GROUP BY b ORDER BY b"
	expectLines(t, "inserted", lines(t, db, summary), "default|1|-1", "x),(|5000|12497500")
	check(t, db.Exec(t.Context(), insert+" ON CONFLICT (a) DO UPDATE SET b = 'updated'"))
	expectLines(t, "updated", lines(t, db, summary), "default|1|-1", "updated|5000|12497500")
}
