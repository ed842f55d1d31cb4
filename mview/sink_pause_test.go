package mview_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/internal/cluster/local"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// testSinkPause pauses a sink through first, and resumes it through the database that failOver returns.
func testSinkPause(t *testing.T, b *broker, first *mview.DB, failOver func() *mview.DB) {
	expectOps := func(expected string) {
		t.Helper()
		var ops []string
		b.with(func() {
			for _, message := range b.received {
				ops = append(ops, strings.Fields(message)[0])
			}
		})
		if actual := strings.Join(ops, " "); actual != expected {
			t.Fatalf("the sink received %q, expected %q", actual, expected)
		}
	}
	check(t, first.Exec(t.Context(), `CREATE TABLE t (k INT PRIMARY KEY); CREATE SINK out FROM t WITH (connector = 'memory'); FLUSH;
		ALTER SINK out PAUSE; ALTER SINK out PAUSE; INSERT INTO t VALUES (1); FLUSH`))
	expectFault(t, first.Exec(t.Context(), "ALTER SINK t PAUSE"), fault.WrongObject, "sink")
	expectOps("ready")

	second := failOver()
	check(t, second.Exec(t.Context(), "INSERT INTO t VALUES (2); FLUSH"))
	expectRows(t, second, "SELECT state, backlog FROM weir_sinks", "paused|2")
	expectOps("ready")

	check(t, second.Exec(t.Context(), "ALTER SINK out RESUME; FLUSH"))
	expectRows(t, second, "SELECT state, backlog, snapshots FROM weir_sinks", "running|0|1")
	expectOps("ready insert insert")
}

func TestSinkStaysPausedAfterReopening(t *testing.T) {
	t.Parallel()
	b, connector := newBroker()
	directory := t.TempDir()
	db := open(t, directory, "", connector)
	testSinkPause(t, b, db, func() *mview.DB {
		check(t, db.Close())
		return open(t, directory, "", connector)
	})
}

func TestSinkStaysPausedUnderANewLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, connector := newBroker()
		c := local.New()
		leader := open(t, t.TempDir(), "", connector, asMember(c.Join()))
		follower := open(t, t.TempDir(), "", connector, asMember(c.Join()))
		balanced()
		testSinkPause(t, b, follower, func() *mview.DB {
			check(t, leader.Close())
			return follower
		})
	})
}
