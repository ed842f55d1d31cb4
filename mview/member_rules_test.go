package mview_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/local"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

func asMember(backend cluster.Backend) mview.Option {
	return mview.Cluster(cluster.Config{Backend: backend})
}

// balanced waits for the shares to have moved.
func balanced() { time.Sleep(5 * time.Second) }

func expectFault(t *testing.T, err error, code fault.Code, words string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want code %s and %q", err, code, words)
	}
}

func TestADirectoryStaysWithItsCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, member, single := local.New(), t.TempDir(), t.TempDir()
		check(t, open(t, member, "CREATE TABLE t (n INT); INSERT INTO t VALUES (1)", asMember(c.Join())).Close())
		check(t, open(t, single, "CREATE TABLE t (n INT); INSERT INTO t VALUES (2)").Close())
		_, err := mview.Open(member)
		expectFault(t, err, fault.NotReady, "a cluster's member")
		_, err = mview.Open(member, asMember(local.New().Join()))
		expectFault(t, err, fault.NotReady, "another cluster")
		_, err = mview.Open(single, asMember(c.Join()))
		expectFault(t, err, fault.NotReady, "no cluster's")
		expectRows(t, open(t, member, "", asMember(c.Join())), "SELECT n FROM t", "1")
		expectRows(t, open(t, single, ""), "SELECT n FROM t", "2")
	})
}

func TestWhatAClusterRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Chdir(t.TempDir())
		check(t, os.WriteFile("rows.csv", []byte("n\n1\n"), 0o600))
		c, onDisk := local.New(), mview.Connectors(mview.Connector{Name: "disk", Paths: []string{"path"}})
		_, inMemory := newBroker("a")
		leader := open(t, "leader", "CREATE TABLE t (n INT)", asMember(c.Join()), inMemory, onDisk)
		older := open(t, "older", "COPY t FROM 'rows.csv'", asMember(c.Join()), onDisk)
		balanced()
		const sink = "CREATE SINK k FROM t WITH (connector = 'memory')"
		for _, db := range []*mview.DB{leader, older} {
			expectFault(t, db.Exec(t.Context(), "CREATE SOURCE s (n INT) WITH (connector = 'disk', path = 'x')"), fault.Unsupported, "disk connector cannot be used")
			expectFault(t, db.Exec(t.Context(), "CREATE TABLE u AS SELECT * FROM 'rows.csv'"), fault.Unsupported, "cannot read a file")
			expectFault(t, db.Exec(t.Context(), sink), fault.Unsupported, "does not have the connector memory")
			expectFault(t, db.Backup(t.Context(), "copy"), fault.Unsupported, "only part")
		}
		if _, err := os.Stat("copy"); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("a refused backup left its directory: %v", err)
		}
		check(t, older.Close())
		balanced()
		check(t, leader.Exec(t.Context(), sink))
		expectRows(t, leader, "SELECT n FROM t", "1")
	})
}

// overtaken is a backend that does something else before its next call.
type overtaken struct {
	*local.Member
	first atomic.Pointer[func()]
}

func (o *overtaken) Call(ctx context.Context, address string) (cluster.Call, error) {
	if first := o.first.Swap(nil); first != nil {
		(*first)()
	}
	return o.Member.Call(ctx, address)
}

func TestAStatementThatAnotherMembersOvertakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, c := t.Context(), local.New()
		leader := open(t, "", "CREATE TABLE t (n BIGINT); CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM t", asMember(c.Join()))
		backend := &overtaken{Member: c.Join()}
		follower := open(t, "", "", asMember(backend))
		balanced()
		type row struct{ N int64 }
		overtake := func(script string) { backend.first.Store(new(func() { check(t, leader.Exec(ctx, script)) })) }
		sameID := func(id string, n int64) {
			backend.first.Store(new(func() {
				_, err := mview.AppendOnce(ctx, leader, "t", id, row{n})
				check(t, err)
			}))
		}

		sameID("a", 1)
		if applied, err := mview.AppendOnce(ctx, follower, "t", "a", row{1}); applied || err != nil {
			t.Errorf("a repeat gave %v, %v", applied, err)
		}
		sameID("b", 10)
		_, err := mview.AppendOnce(ctx, follower, "t", "b", row{20})
		expectFault(t, err, fault.Unique, "used for other rows")

		overtake("CREATE MATERIALIZED VIEW most AS SELECT max(n) FROM t")
		check(t, mview.Append(ctx, follower, "t", row{100}))
		expectRows(t, follower, "SELECT * FROM total, most", "111|100")

		overtake("ALTER TABLE t ADD COLUMN m INT")
		expectRows(t, follower, "SELECT sum(n) FROM t", "111")
		overtake("DROP MATERIALIZED VIEW most")
		expectFault(t, follower.Exec(ctx, "SELECT * FROM most"), fault.UndefinedRelation, "dropped")
		overtake("DROP TABLE t CASCADE")
		expectFault(t, follower.Exec(ctx, "INSERT INTO t VALUES (1)"), fault.UndefinedRelation, "does not exist")
	})
}

func TestAClusterGoesOnWithoutAFullLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, full := local.New(), new(atomic.Bool)
		leader := open(t, "", "CREATE TABLE t (n INT); INSERT INTO t VALUES (1)", asMember(c.Join()), mview.On(fillingDisk{vfs.NewMem(), full}))
		other := open(t, "", "", asMember(c.Join()))
		balanced()
		const members = "SELECT is_self, role, share_count FROM weir_members ORDER BY 1"
		expectRows(t, other, members, "f|leader|16", "t|follower|16")
		full.Store(true)
		time.Sleep(10 * time.Second)
		expectFault(t, leader.Writable(), fault.DiskFull, "")
		check(t, other.Exec(t.Context(), "INSERT INTO t VALUES (2)"))
		expectRows(t, other, members, "f|stuck|0", "t|leader|32")
		full.Store(false)
		time.Sleep(10 * time.Second)
		expectRows(t, other, members, "f|follower|16", "t|leader|16")
		expectRows(t, leader, "SELECT sum(n) FROM t", "3")
	})
}

func TestExplainAnalyzeCountsMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := local.New()
		open(t, "", `CREATE SOURCE s (k INT); CREATE MATERIALIZED VIEW v AS SELECT k, count(*) AS n FROM s GROUP BY 1;
			INSERT INTO s SELECT * FROM generate_series(1, 1000)`, asMember(c.Join()))
		db := open(t, "", "", asMember(c.Join()))
		balanced()
		for query, want := range map[string]string{
			"SELECT n FROM v WHERE k = 7": "members: 1, which sent 1 rows",
			"SELECT n FROM v WHERE k < 8": "members: 2, which sent 7 rows",
			"SELECT sum(n) FROM v":        "members: 2, which sent 2 rows",
		} {
			if got := strings.Join(lines(t, db, "EXPLAIN ANALYZE "+query), "\n"); !strings.Contains(got, want) {
				t.Errorf("%s: want %q in\n%s", query, want, got)
			}
		}
	})
}

func TestNewLeadersNeitherSkipNorRepeatARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, script := local.New(), `CREATE TABLE t (at TIMESTAMPTZ, k INT);
			CREATE CQ q BEGIN SELECT k, count(*) AS n INTO counts FROM t GROUP BY TIME(2s), k END;
			CREATE MATERIALIZED VIEW published AS SELECT k, count(*) AS n FROM t GROUP BY 1 EMIT EVERY 2s`
		var backends []*local.Member
		var members []*mview.DB
		for range 3 {
			backends = append(backends, c.Join())
			members, script = append(members, open(t, "", script, asMember(backends[len(members)]))), ""
		}
		balanced()
		const rounds = 8
		for round := range rounds {
			leader := slices.IndexFunc(members, func(db *mview.DB) bool {
				return lines(t, db, "SELECT role FROM weir_members WHERE is_self")[0] == "leader"
			})
			time.Sleep(time.Duration(round) * 250 * time.Millisecond)
			backends[leader].Cut()
			check(t, members[(leader+1)%3].Exec(t.Context(), "INSERT INTO t SELECT now(), k FROM generate_series(1, 100) k"))
			backends[leader].Heal()
			balanced()
			expectRows(t, members[leader], "SELECT sum(n)::int / 100 FROM counts UNION ALL SELECT sum(n)::int / 100 FROM published", fmt.Sprint(round+1), fmt.Sprint(round+1))
		}
		expectRows(t, members[0], `SELECT count(*) = count(DISTINCT scheduled_at), count(*) = extract(epoch FROM max(scheduled_at) - min(scheduled_at)) / 2 + 1,
			count(*) > 30 FROM weir_cq_runs`, "t|t|t")
	})
}

func TestAWriteThatOutlivesItsTermFindsItsBatchID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type row struct{ K int64 }
		var rows []row
		for k := range int64(100) {
			rows = append(rows, row{k})
		}
		c := local.New()
		backend := c.Join()
		leader := open(t, "", "CREATE TABLE t (k BIGINT PRIMARY KEY)", asMember(backend))
		other := open(t, "", "", asMember(c.Join()))
		balanced()
		backend.Cut()
		late := make(chan error)
		go func() { // It waits for row numbers, having found the id unused.
			_, err := mview.AppendOnce(t.Context(), leader, "t", "a", rows...)
			late <- err
		}()
		_, err := mview.AppendOnce(t.Context(), other, "t", "a", rows...)
		time.Sleep(10 * time.Second)
		backend.Heal()
		check(t, errors.Join(err, <-late))
		expectRows(t, leader, "SELECT count(*) FROM t", "100")
	})
}
