package mview_test

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/local"
	"github.com/weir/weir/mview"
)

// threeMembers runs a file's statements through a member that does not lead. Reopening
// closes all three, and one loses its directory.
func threeMembers(t *testing.T, join func() cluster.Backend) opener {
	dirs := []string{"a", "b", "c"}
	return func(clock mview.Option) (*mview.DB, func()) {
		var members []*mview.DB
		for i, dir := range dirs {
			members = append(members, open(t, dir, "", clock, mview.Memory(1<<(10+20*min(i, 1))), mview.Cluster(cluster.Config{Backend: join(), SnapshotBytes: 1 << 17})))
		}
		eventually(t, members[2], "SELECT count(*), sum(share_count), min(share_count) FROM weir_members", "3|32|10")
		check(t, members[2].Exec(t.Context(), "FLUSH"))
		return members[2], func() {
			for _, db := range slices.Backward(members) {
				check(t, db.Close())
			}
			dirs = append(dirs[1:], dirs[0])
			check(t, os.RemoveAll(dirs[1]))
		}
	}
}

func TestSQLThroughACluster(t *testing.T) {
	eachSQLFile(t, func(t *testing.T, path string) {
		run := func(t *testing.T) {
			c := local.New(local.MaxBytes(8 << 10))
			runSQLFile(t, path, false, threeMembers(t, func() cluster.Backend { return c.Join() }))
		}
		text, err := os.ReadFile(path)
		if check(t, err); bytes.Contains(text, []byte("statement_timeout")) {
			run(t) // synctest's clock stands still while a query runs
		} else {
			synctest.Test(t, run)
		}
	})
}
