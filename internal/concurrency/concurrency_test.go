package concurrency

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/local"
	"github.com/weir/weir/internal/leaktest"
	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/internal/serve/pgwire"
	"github.com/weir/weir/mview"
)

var (
	firstSeed      = flag.Uint64("first-seed", 1, "the first seed to run")
	seedCount      = flag.Uint64("seeds", 2, "how many seeds to run")
	operationCount = flag.Int("operations", 50, "how many operations each session runs")
)

const sessionCount = 12

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestConcurrentSessions(t *testing.T) {
	outcomes := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		for mode, memberCount := range map[string]int{"embedded": 0, "cluster": 3} {
			t.Run(fmt.Sprintf("%s/seed=%d", mode, seed), func(t *testing.T) {
				for code, count := range runSeed(t, seed, openDatabases(t, seed, memberCount)) {
					outcomes[code] += count
				}
			})
		}
	}
	t.Logf("writes by SQLSTATE: %v", outcomes)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openDatabases opens the members of a cluster, or with memberCount 0 one embedded database. Odd seeds have little memory.
func openDatabases(t *testing.T, seed uint64, memberCount int) (databases []*mview.DB) {
	backend := local.New()
	for range max(memberCount, 1) {
		options := []mview.Option{mview.Nodes(1 + int(seed%4)), mview.Memory(1 << (30 - 14*(seed%2)))}
		if memberCount > 0 {
			options = append(options, mview.Cluster(cluster.Config{Backend: backend.Join()}))
		}
		db, err := mview.Open(t.TempDir(), options...)
		check(t, err)
		t.Cleanup(func() { check(t, db.Close()) })
		databases = append(databases, db)
	}
	return databases
}

// connectByWire serves db on a port of its own, and connects to it.
func connectByWire(t *testing.T, db *mview.DB) client {
	policy, err := access.NewPolicy("", "")
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	served := make(chan error)
	go func() { served <- pgwire.Serve(ctx, listener, db, policy) }()
	t.Cleanup(func() {
		stop()
		check(t, <-served)
	})
	conn, err := pgconn.Connect(ctx, fmt.Sprintf("postgresql://weir@%s/weir?sslmode=disable", listener.Addr()))
	check(t, err)
	t.Cleanup(func() { check(t, conn.Close(ctx)) })
	return wireClient{conn}
}

// runSeed runs the sessions and checks the result. It returns how many writes had each SQLSTATE.
func runSeed(t *testing.T, seed uint64, databases []*mview.DB) map[string]int {
	first, m := databases[0], newModel()
	check(t, first.Exec(t.Context(), schema))
	views := map[string]string{}
	for i, query := range viewQueries {
		name := fmt.Sprint("view_", i)
		if i == 0 {
			name = "by_bucket"
		}
		views[name] = query
		check(t, first.Exec(t.Context(), fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s", name, query)))
	}
	replicas := startReplicas(t, seed, databases)

	var workers []*worker
	var running errgroup.Group
	for i := range sessionCount {
		db := databases[i%len(databases)]
		w := &worker{ctx: t.Context(), db: db, model: m, random: rand.New(rand.NewPCG(seed, uint64(i))), viewName: fmt.Sprint("scratch_", i)}
		w.client = goClient{db, db.Session()}
		if i >= sessionCount/2 {
			w.client = connectByWire(t, db)
		}
		workers = append(workers, w)
	}
	for _, w := range workers {
		running.Go(func() (err error) {
			for i := 0; i < *operationCount && err == nil; i++ {
				err = w.runOperation()
			}
			return err
		})
	}
	check(t, running.Wait())

	for _, w := range workers {
		if w.viewQuery != "" {
			views[w.viewName] = w.viewQuery
		}
	}
	checkFinalState(t, workers[0], views)
	for _, r := range replicas {
		checkReplica(t, r, readRows(t, workers[0], "SELECT k, n FROM "+r.view))
	}
	return m.outcomes
}

func startReplicas(t *testing.T, seed uint64, databases []*mview.DB) (replicas []*replica) {
	var following errgroup.Group
	for i, view := range []string{"by_bucket", "view_1", "view_2", "view_5", "billed", "total_usage"} {
		r, db := &replica{view: view, rows: map[int64]int64{}}, databases[i%len(databases)]
		replicas = append(replicas, r)
		check(t, db.Exec(t.Context(), "SELECT * FROM "+view)) // so that this member knows of the view
		following.Go(func() error { return r.follow(t.Context(), db, rand.New(rand.NewPCG(seed, uint64(sessionCount+i)))) })
	}
	t.Cleanup(func() { check(t, following.Wait()) })
	return replicas
}

// readRows returns a query's rows, sorted as text.
func readRows(t *testing.T, w *worker, query string) []string {
	_, rows, err := w.runStatement(t.Context(), query)
	check(t, err)
	slices.Sort(rows)
	return rows
}

func checkFinalState(t *testing.T, w *worker, views map[string]string) {
	queries := slices.Clone(invariantQueries)
	for name, query := range views {
		queries = append(queries, newDifferenceQuery(name, query))
	}
	for _, query := range queries {
		if err := w.expectNoRows(query); err != nil {
			t.Error(err)
		}
	}
	for relation, columns := range map[string]string{"counters": "id, n", "billed": "k, n", "total_usage": "k, n"} {
		actual := readRows(t, w, fmt.Sprintf("SELECT %s FROM %s", columns, relation))
		if diff := cmp.Diff(w.model.getExpectedRows(relation), actual); diff != "" {
			t.Errorf("%s differs from the acknowledged writes (-expected +actual):\n%s", relation, diff)
		}
	}
	versions := readRows(t, w, "SELECT id, version FROM versions")
	if len(versions) != len(w.model.versions) {
		t.Errorf("versions has %d rows, expected %d", len(versions), len(w.model.versions))
	}
	for _, row := range versions {
		var key, version int64
		_, err := fmt.Sscanf(row, "%d|%d", &key, &version)
		check(t, err)
		if !w.model.isFinalVersion(key, version) {
			t.Errorf("key %d has version %d, after the writes %v", key, version, w.model.versions[key])
		}
	}
}

// checkReplica waits until a replica has the expected rows.
func checkReplica(t *testing.T, r *replica, expected []string) {
	deadline := time.Now().Add(30 * time.Second)
	for !slices.Equal(r.getRows(), expected) {
		if time.Now().After(deadline) {
			t.Fatalf("the subscription to %s differs from it (-view +replica):\n%s", r.view, cmp.Diff(expected, r.getRows()))
		}
		time.Sleep(5 * time.Millisecond)
	}
}
