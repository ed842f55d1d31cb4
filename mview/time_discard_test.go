package mview_test

import (
	"testing"
	"time"

	"github.com/weir/weir/mview"
)

func TestDiscardKeepsSkipping(t *testing.T) {
	clock := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	dir := t.TempDir()
	db := open(t, dir, `CREATE SOURCE s (t TIMESTAMPTZ);
		CREATE CQ q TIMEOUT POLICY DISCARD BEGIN SELECT count(*) INTO target FROM s GROUP BY TIME(1s) FILL(0) END`, mview.ManualClock(clock))
	for range 1010 {
		clock = clock.Add(5 * time.Second)
		check(t, db.Stall(t.Context(), clock))
	}
	// The first run, and one after each skip.
	expectRows(t, db, "SELECT count(*) FROM target", "1011")
	check(t, db.Close())
	check(t, mview.Check(t.Context(), dir))

	db = open(t, dir, "INSERT INTO s VALUES ('2000-01-01 00:00:09.5'), ('2000-01-01 00:00:11.5')", mview.ManualClock(clock))
	expectRows(t, db, "SELECT count(*), sum(count) FROM target", "1011|1")
	expectRows(t, db, "SELECT raw FROM weir_rejected", `{"t":"2000-01-01 00:00:11.5+00"}`)
}
