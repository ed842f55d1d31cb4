package mview_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/mview"
)

// settable is a wall clock that runs, and can be set.
type settable struct{ offset atomic.Int64 }

func (c *settable) set(t testing.TB, text string) {
	to, err := time.Parse(time.DateTime, text)
	check(t, err)
	c.offset.Store(int64(time.Until(to)))
}

func (c *settable) option() mview.Option {
	return mview.WallClock(func() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) })
}

const clockViews = `
	CREATE SOURCE s (at TIMESTAMPTZ, n INT) WITH (idle_timeout = 1ms);
	CREATE MATERIALIZED VIEW closed WITH (late = 'reject') AS SELECT window_start, sum(n) AS n FROM TUMBLE(s, at, 1h) GROUP BY window_start EMIT ON WINDOW CLOSE;
	CREATE MATERIALIZED VIEW kept WITH (retention = '2 hours') AS SELECT window_start, sum(n) AS n FROM TUMBLE(s, at, 1h) GROUP BY window_start;
	CREATE MATERIALIZED VIEW published AS SELECT sum(n) AS n FROM s EMIT EVERY 1s;
	CREATE CQ daily BEGIN SELECT sum(n) AS n INTO days FROM s GROUP BY TIME(1d) END`

func TestClockJumps(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"while running": false, "across restarts": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, clock := t.TempDir(), new(settable)
			clock.set(t, "2030-01-01 10:00:00")
			db := open(t, dir, clockViews, clock.option())
			jump := func(to string) {
				if !restart {
					clock.set(t, to)
					return
				}
				check(t, db.Close())
				clock.set(t, to)
				db = open(t, dir, "", clock.option())
			}
			type row struct {
				At time.Time
				N  int32
			}
			write := func(id string, want bool) {
				t.Helper()
				applied, err := mview.AppendOnce(t.Context(), db, "s", id, row{time.Date(2030, 1, 1, 10, 0, 0, 0, time.UTC), 1})
				if check(t, err); applied != want {
					t.Fatalf("batch %s: applied is %v", id, applied)
				}
			}
			// settled waits until the watermark has followed the clock for a while, and expects no harm.
			settled := func(runs, total string) {
				t.Helper()
				eventually(t, db, "SELECT count(*), count(DISTINCT scheduled_at) FROM weir_cq_runs", runs+"|"+runs)
				time.Sleep(300 * time.Millisecond)
				compare(t, db, "SELECT (SELECT count(*) FROM closed), (SELECT count(*) FROM weir_rejected), (SELECT sum(n) FROM kept)", []string{"0|0|" + total}, false)
			}

			write("a", true)
			jump("2030-04-11 10:00:00")
			settled("100", "1")
			write("a", false)
			write("b", true)
			eventually(t, db, "SELECT n FROM published", "2")

			jump("2001-01-01 00:00:00")
			write("c", true)
			settled("100", "3")

			jump("2030-01-01 10:05:00")
			write("d", true)
			for _, id := range []string{"a", "b", "c"} {
				write(id, false)
			}
			settled("100", "4")
			eventually(t, db, "SELECT n FROM published", "4")
			compare(t, db, "SELECT n FROM days", []string{"4"}, false)

			jump("2030-04-12 10:00:00")
			settled("101", "4")
		})
	}
}

func TestClockJumpIsNotAnIdlePartition(t *testing.T) {
	t.Parallel()
	clock := new(settable)
	clock.set(t, "2030-01-01 12:00:00")
	b, connector := newBroker("ahead", "behind")
	b.send("ahead", "2030-01-01 11:30:00,1")
	b.send("behind", "2030-01-01 10:30:00,1")
	db := open(t, "", `CREATE SOURCE s (at TIMESTAMPTZ, n BIGINT) WITH (connector = 'memory', idle_timeout = 10m);
		CREATE MATERIALIZED VIEW closed AS SELECT window_start, sum(n) AS n FROM TUMBLE(s, at, 1h) GROUP BY window_start EMIT ON WINDOW CLOSE; FLUSH`,
		connector, clock.option())
	clock.set(t, "2030-01-02 12:00:00")
	time.Sleep(1500 * time.Millisecond) // for a poll
	compare(t, db, "SELECT n FROM closed", nil, false)
	b.send("behind", "2030-01-01 11:30:00,1")
	eventually(t, db, "SELECT n FROM closed", "1")
}
