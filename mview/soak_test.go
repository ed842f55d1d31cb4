//go:build integration && linux

package mview_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/mview"
)

var (
	soakTime = flag.Duration("soak", 2*time.Second, "how long TestSoak runs; from five minutes on it requires level figures")
	soakRate = flag.Int("soak-rate", 50_000, "the rows that TestSoak writes in a second")
)

// Everything that is kept has a bound: windows, journals of each kind, and batch ids.
const soakViews = `
	CREATE SOURCE events (at TIMESTAMPTZ, customer BIGINT, amount BIGINT);
	CREATE MATERIALIZED VIEW hourly WITH (retention = '14 days') AS
		SELECT window_start AS hour, customer, count(*) AS n, sum(amount) AS amount FROM TUMBLE(events, at, 1h) GROUP BY window_start, customer;
	CREATE MATERIALIZED VIEW totals WITH (retention = '14 days', late = 'reject') AS
		SELECT window_start AS hour, count(*) AS n FROM TUMBLE(events, at, 1h) GROUP BY window_start EMIT ON WINDOW CLOSE;
	CREATE MATERIALIZED VIEW daily WITH (retention = '14 days') AS
		SELECT window_start, customer, sum(amount) AS amount FROM TUMBLE(hourly, hour, 1d) GROUP BY window_start, customer;
	CREATE MATERIALIZED VIEW published WITH (retention = '14 days') AS
		SELECT window_start, count(*) AS n FROM TUMBLE(events, at, 1h) GROUP BY window_start EMIT EVERY 6h;
	CREATE CQ q BEGIN SELECT sum(amount) AS amount INTO sums FROM events GROUP BY TIME(1h) END;
	ALTER MATERIALIZED VIEW sums SET (retention = '14 days');
	CREATE TABLE recent (at TIMESTAMPTZ, customer BIGINT, amount BIGINT) WITH (retention = '2 days');
	CREATE TABLE sessions (id BIGINT PRIMARY KEY, n BIGINT)`

const (
	soakCustomers = 2000
	// Each step is an hour on the database's clock, so twenty minutes are nearly three years.
	soakStep = 50 * time.Millisecond
)

// TestSoak writes at a fixed rate with retention on, and compares the last third of its
// time with the middle third.
func TestSoak(t *testing.T) {
	type event struct {
		At               time.Time
		Customer, Amount int64
	}
	dir, now := t.TempDir(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	db := open(t, dir, soakViews, mview.ManualClock(now), mview.Memory(256<<20))
	ctx, cancel := context.WithCancel(t.Context())
	var subscriber sync.WaitGroup
	defer subscriber.Wait()
	defer cancel()
	subscriber.Go(func() {
		for _, err := range mview.Subscribe[struct{ N int64 }](ctx, db, "totals", "") {
			if err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})

	const periods = 15
	figures, names := map[string][]int64{}, []string{"memory, MiB", "disk, MiB", "read by key, µs", "read of a day, µs", "read of a table, µs", "write, µs"}
	rows, step := make([]event, *soakRate/int(time.Second/soakStep)), 0
	pace := time.NewTicker(soakStep)
	defer pace.Stop()
	for range periods {
		samples := map[string][]int64{}
		timed := func(name string, do func()) {
			start := time.Now()
			do()
			samples[name] = append(samples[name], time.Since(start).Microseconds())
		}
		for end := time.Now().Add(*soakTime / periods); len(samples) == 0 || time.Now().Before(end); step++ {
			<-pace.C
			for i := range rows {
				rows[i] = event{now.Add(rand.N(time.Hour)), rand.Int64N(soakCustomers), rand.Int64N(10_000)}
				if i%50 == 49 {
					rows[i].At = now.Add(-rand.N(48 * time.Hour))
				}
			}
			now = now.Add(time.Hour)
			timed(names[5], func() {
				check(t, db.AdvanceClock(ctx, now))
				_, err := mview.AppendOnce(ctx, db, "events", fmt.Sprint(rand.Uint64()), rows...)
				check(t, err)
				check(t, mview.Append(ctx, db, "recent", rows[:len(rows)/20]...))
				check(t, db.Exec(ctx, fmt.Sprintf("INSERT INTO sessions SELECT i, 1 FROM generate_series(%d, %d) AS g (i); DELETE FROM sessions WHERE id < %d", step*20, step*20+19, step*20-1000)))
			})
			timed(names[2], func() {
				lines(t, db, fmt.Sprint("SELECT sum(n) FROM hourly WHERE customer = ", rand.IntN(soakCustomers)))
			})
			timed(names[3], func() {
				lines(t, db, "SELECT count(*) FROM daily WHERE window_start = date_trunc('day', now()) - INTERVAL '3 days'")
			})
			timed(names[4], func() { lines(t, db, "SELECT count(*) FROM sessions") })
			samples[names[0]], samples[names[1]] = append(samples[names[0]], residentBytes(t)>>20), append(samples[names[1]], storedBytes(t, dir)>>20)
		}
		for name, values := range samples {
			figures[name] = append(figures[name], median(values))
		}
	}

	t.Logf("%d rows in %v; the medians of %d periods:", step*len(rows), *soakTime, periods)
	for _, name := range names {
		if t.Logf("%-20s %v", name, figures[name]); name == names[5] {
			continue // it is mostly the disk's own time
		}
		if middle, last := median(figures[name][periods/3:2*periods/3]), median(figures[name][2*periods/3:]); *soakTime >= 5*time.Minute && last > middle*5/4 {
			t.Errorf("%s grew from %d to %d", name, middle, last)
		}
	}
	expectRows(t, db, "SELECT count(DISTINCT hour) <= 14 * 24 + 2, (SELECT count(*) <= 1020 FROM sessions) FROM hourly", "t|t")
	expectRows(t, db, "SELECT sum(amount) FROM daily WHERE window_start >= date_trunc('day', now()) - INTERVAL '7 days'",
		lines(t, db, "SELECT sum(amount) FROM hourly WHERE hour >= date_trunc('day', now()) - INTERVAL '7 days'")...)
}

func median(values []int64) int64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func residentBytes(t *testing.T) int64 {
	var size, pages int64
	text, err := os.ReadFile("/proc/self/statm")
	check(t, err)
	_, err = fmt.Sscan(string(text), &size, &pages)
	check(t, err)
	return pages * int64(os.Getpagesize())
}

func storedBytes(t *testing.T, dir string) (bytes int64) {
	entries, err := os.ReadDir(filepath.Join(dir, "state"))
	check(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}
