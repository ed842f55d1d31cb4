package mview_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// quota is a file system in memory that has only so much room.
type quota struct {
	vfs.FS
	limit atomic.Int64
	// hidden is set if it does not say how much, as with a user's quota.
	hidden bool
}

func newQuota(hidden bool) *quota {
	q := &quota{hidden: hidden}
	q.limit.Store(1 << 40)
	q.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && q.used() >= q.limit.Load() {
			return syscall.EDQUOT
		}
		return nil
	}))
	return q
}

func (q *quota) used() (bytes int64) {
	names, _ := q.List("/")
	for _, name := range names {
		if info, err := q.Stat("/" + name); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

func (q *quota) leave(room int64) { q.limit.Store(q.used() + room) }

func (q *quota) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if q.hidden {
		return vfs.DiskUsage{}, errors.ErrUnsupported
	}
	return vfs.DiskUsage{AvailBytes: uint64(max(q.limit.Load()-q.used(), 0))}, nil
}

func awaitWritable(t *testing.T, db *mview.DB, want bool) {
	t.Helper()
	for start := time.Now(); (db.Writable() == nil) != want; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("Writable is still %v", db.Writable())
		}
	}
}

func expectFull(t *testing.T, err error) {
	t.Helper()
	if !fault.Is(err, fault.DiskFull) {
		t.Fatalf("got %v, want a full disk", err)
	}
}

func TestEverythingResumesAfterAFullDisk(t *testing.T) {
	t.Parallel()
	q, clock := newQuota(false), new(settable)
	clock.set(t, "2030-01-01 10:00:00")
	b, connector := newBroker("only")
	db := open(t, "", `CREATE SOURCE s (at TIMESTAMPTZ, n BIGINT) WITH (connector = 'memory');
		CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM s;
		CREATE MATERIALIZED VIEW published AS SELECT sum(n) AS n FROM s EMIT EVERY 1h;
		CREATE CQ q BEGIN SELECT sum(n) AS n INTO sums FROM s GROUP BY TIME(1h) END;
		CREATE SINK out FROM total WITH (connector = 'memory');
		CREATE TABLE t (n INT); INSERT INTO t VALUES (1); FLUSH`, mview.On(q), clock.option(), connector)

	q.leave(0)
	b.send("only", "2030-01-01 10:00:00,5")
	clock.set(t, "2030-01-01 12:30:00")
	for _, statement := range []string{"INSERT INTO t VALUES (2)", "DELETE FROM t", "CREATE TABLE u (n INT)", "CREATE MATERIALIZED VIEW w AS SELECT count(*) FROM t", "FLUSH"} {
		expectFull(t, db.Exec(t.Context(), statement))
	}
	expectFull(t, db.Writable())
	eventually(t, db, "SELECT count(*) FROM weir_cqs WHERE state LIKE 'FAILED: the disk is full%'", "1")
	expectRows(t, db, "SELECT n FROM t", "1")

	q.leave(1 << 30)
	check(t, db.Exec(t.Context(), "INSERT INTO t VALUES (3)"))
	eventually(t, db, "SELECT n FROM total", "5")
	eventually(t, db, "SELECT state, (SELECT count(*) FROM weir_cq_runs), (SELECT sum(n) FROM sums) FROM weir_cqs", "ACTIVE|2|5")
	clock.set(t, "2030-01-01 13:30:00")
	eventually(t, db, "SELECT n FROM published", "5")
	check(t, db.Flush(t.Context()))
	expectRows(t, db, "SELECT sum(n) FROM t", "4")
}

const (
	bulkyViews = `CREATE SOURCE s (k BIGINT, noise FLOAT8);
		CREATE MATERIALIZED VIEW bulky AS SELECT k, sum(noise) AS noise FROM s GROUP BY k;
		CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM s`
	bulkyRows = 5000
)

func insertBulky(first, rows int) string {
	return fmt.Sprintf("INSERT INTO s SELECT i * i, sqrt(i) FROM generate_series(%d::bigint, %d) AS g (i)", first, first+rows-1)
}

func TestFillingTheDiskAndDropping(t *testing.T) {
	t.Parallel()
	q := newQuota(false)
	db := open(t, "", bulkyViews, mview.On(q), mview.Memory(4<<20))
	q.leave(24 << 20)
	// What a statement spills before it fails is given back.
	expectFull(t, db.Exec(t.Context(), insertBulky(0, 5_000_000)))
	waitForUsageBelow(t, q, emptyStoreBytes)

	// A compaction's output can fill the disk briefly, long before the view does.
	const minRowCount = 500_000
	rowCount := 0
	for {
		err := db.Exec(t.Context(), insertBulky(rowCount, bulkyRows))
		if err == nil {
			rowCount += bulkyRows
			continue
		}
		expectFull(t, err)
		if rowCount >= minRowCount {
			break
		}
		q.limit.Add(1 << 20)
	}
	expectRows(t, db, "SELECT n, (SELECT count(*) FROM bulky) FROM total", fmt.Sprint(rowCount, "|", rowCount))
	check(t, db.Exec(t.Context(), "DROP MATERIALIZED VIEW bulky"))
	waitForUsageBelow(t, q, emptyStoreBytes)
	awaitWritable(t, db, true)
	expectRows(t, db, "SELECT n FROM total", fmt.Sprint(rowCount))
}

// emptyStoreBytes is less than one recycled log takes under a memory budget of 4 MiB.
const emptyStoreBytes = 512 << 10

func waitForUsageBelow(t *testing.T, q *quota, maxBytes int64) {
	t.Helper()
	for start := time.Now(); q.used() >= maxBytes; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("the store uses %d bytes, expected fewer than %d", q.used(), maxBytes)
		}
	}
}

// A commit that finds the disk full halfway waits, until there is room or the database is closed.
func TestFullDiskWithoutWarning(t *testing.T) {
	t.Parallel()
	q := newQuota(true)
	db, err := mview.Open("", mview.On(q))
	check(t, err)
	check(t, db.Exec(t.Context(), bulkyViews))
	strand := func(first int) <-chan error {
		q.leave(0)
		done := make(chan error, 1)
		go func() { done <- db.Exec(t.Context(), insertBulky(first, 10)) }()
		awaitWritable(t, db, false)
		return done
	}
	done := strand(0)
	expectRows(t, db, "SELECT count(*) FROM bulky", "0")
	q.leave(1 << 30)
	check(t, <-done)
	awaitWritable(t, db, true)

	done = strand(10)
	expectFull(t, db.Close())
	expectFull(t, <-done)
	_, err = mview.Open("", mview.On(q))
	expectFull(t, err)
	q.leave(1 << 30)
	expectRows(t, open(t, "", "", mview.On(q)), "SELECT n, (SELECT count(*) FROM bulky) FROM total", "10|10")
}
