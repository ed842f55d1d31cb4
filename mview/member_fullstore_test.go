//go:build integration

package mview_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/jetstream"
	"github.com/weir/weir/internal/cluster/jetstream/natstest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// openTwoMembers returns a leader and a follower that hold half of the shares each.
func openTwoMembers(t *testing.T, urls string) (leader, follower *mview.DB) {
	join := func() *mview.DB {
		backend, err := jetstream.Connect(t.Context(), jetstream.Config{URLs: urls})
		check(t, err)
		return open(t, t.TempDir(), "", mview.Cluster(cluster.Config{Backend: backend}))
	}
	leader = join()
	follower = join()
	eventually(t, follower, "SELECT count(*), max(share_count) FROM weir_members", "2|16")
	return leader, follower
}

// execWhenSpaceIsFree repeats statement for as long as it fails with code 53100.
func execWhenSpaceIsFree(t *testing.T, db *mview.DB, statement string) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := db.Exec(t.Context(), statement)
		if !fault.Is(err, fault.DiskFull) || time.Since(start) > time.Minute {
			check(t, err)
			return
		}
	}
}

// fillStore inserts batches of batchRowCount rows until one is refused, and returns how many rows were committed.
func fillStore(t *testing.T, db *mview.DB, batchRowCount int) (rowCount int) {
	t.Helper()
	for ; ; rowCount += batchRowCount {
		err := db.Exec(t.Context(), insertBulky(rowCount, batchRowCount))
		if err != nil {
			expectFull(t, err)
			return rowCount
		}
	}
}

func limitServer(limit string) string {
	return strings.Replace(natstest.Safe, "store_dir: store", "store_dir: store, "+limit, 1)
}

func limitAccount(limit string) string {
	return strings.Replace(natstest.Safe, "jetstream: enabled", "jetstream: {"+limit+"}", 1)
}

func TestFullJetStreamStore(t *testing.T) {
	const inlineRowCount, stagedRowCount = 10_000, 100_000
	for _, c := range []struct {
		name                       string
		serverCount, batchRowCount int
		config                     string
	}{
		{"server", 1, inlineRowCount, limitServer("max_file_store: 16MB")},
		{"account", 1, stagedRowCount, limitAccount("max_file: 16MB")},
		{"stream", 1, inlineRowCount, limitAccount("max_file: 40MB, max_bytes_required: true")},
		{"three servers", 3, stagedRowCount, limitServer("max_file_store: 20MB")},
		{"account on three servers", 3, inlineRowCount, limitAccount("max_file: 48MB")},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, db := openTwoMembers(t, natstest.StartWith(t, c.serverCount, c.config).URLs())
			check(t, db.Exec(t.Context(), bulkyViews))
			rowCount := fillStore(t, db, c.batchRowCount)
			expectRows(t, db, "SELECT n, (SELECT count(*) FROM bulky) FROM total", fmt.Sprint(rowCount, "|", rowCount))

			check(t, db.Exec(t.Context(), "DROP MATERIALIZED VIEW bulky"))
			execWhenSpaceIsFree(t, db, "CREATE MATERIALIZED VIEW again AS SELECT k, sum(noise) FROM s GROUP BY k")
			// This fits only if the dropped view's space has been freed.
			execWhenSpaceIsFree(t, db, insertBulky(0, rowCount/2))
			expectRows(t, db, "SELECT n, (SELECT count(*) FROM again) FROM total", fmt.Sprint(rowCount+rowCount/2, "|", rowCount/2))
		})
	}
}

func TestFullLogIsTrimmedWithoutADrop(t *testing.T) {
	_, db := openTwoMembers(t, natstest.StartWith(t, 1, limitAccount("max_file: 10MB")).URLs())
	check(t, db.Exec(t.Context(), bulkyViews))
	// A statement larger than the store leaves nothing behind.
	expectFull(t, db.Exec(t.Context(), insertBulky(0, 1_000_000)))
	// These add more to the log than the store holds, but all to the same groups.
	const batchCount, batchRowCount = 100, 10_000
	for range batchCount {
		execWhenSpaceIsFree(t, db, insertBulky(0, batchRowCount))
	}
	expectRows(t, db, "SELECT n, (SELECT count(*) FROM bulky) FROM total", fmt.Sprint(batchCount*batchRowCount, "|", batchRowCount))
}

func TestStoreFilledByAnotherStream(t *testing.T) {
	urls := natstest.StartWith(t, 1, limitServer("max_file_store: 8MB")).URLs()
	leader, db := openTwoMembers(t, urls)
	check(t, db.Exec(t.Context(), bulkyViews+";"+insertBulky(0, 100)))
	conn, err := nats.Connect(urls)
	check(t, err)
	defer conn.Close()
	js, err := conn.JetStream()
	check(t, err)
	_, err = js.AddStream(&nats.StreamConfig{Name: "other"})
	check(t, err)
	for err == nil {
		_, err = js.Publish("other", make([]byte, 512<<10))
	}
	awaitWritable(t, db, false)
	expectFull(t, db.Writable())

	check(t, leader.Close())
	expectRows(t, db, "SELECT count(*) FROM bulky", "100")
	expectFull(t, db.Exec(t.Context(), insertBulky(100, 1)))
	check(t, js.DeleteStream("other"))
	execWhenSpaceIsFree(t, db, insertBulky(100, 1))
	expectRows(t, db, "SELECT count(*) FROM bulky", "101")
}
