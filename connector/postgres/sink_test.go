//go:build integration

package postgres

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/internal/link"
)

func TestEveryTypeAndAwkwardNames(t *testing.T) {
	pg := shared(t)
	const odd = `"a ""b""; %s --"`
	db := linktest.Open(t, t.TempDir(), `CREATE TABLE t (`+odd+` int PRIMARY KEY, "select" boolean, c0 smallint, gone bigint, r real, d double precision,
			n numeric(12,2), bare numeric, s text, v varchar(3), b bytea, day date, clock time, ts timestamp(3), tz timestamptz, i interval);
		INSERT INTO t VALUES (1, true, -2, 9007199254740993, 1.5, 'NaN', -3.25, 0.000125, E'é''\\\n', 'abc', '\x00ff', '1999-12-31', '23:59:59.5',
			'1960-01-02 03:04:05.678', '2024-02-29 12:00+02', '1 month -2 days 3 seconds');
		INSERT INTO t (`+odd+`) VALUES (2), (3)`)
	linktest.Check(t, db.CreateSink(t.Context(), "out", "t", Sink{URL: string(pg), Table: `x"; DROP %d`}.Link()))
	linktest.Check(t, db.Exec(t.Context(), `FLUSH; DELETE FROM t WHERE `+odd+` = 3; UPDATE t SET gone = 4 WHERE gone IS NULL; FLUSH;
		ALTER SINK out SET (flush_every = '1s')`)) // which checks the table that it made
	pg.run(t, `CREATE VIEW t AS SELECT * FROM "x""; DROP %d"`)
	pg.agrees(t, db, `SELECT `+odd+`, "select", c0, gone, r, d, n, bare, s, v, b, day, clock, ts, tz, i FROM t`)
}

// The work makes groups come and go, with NULLs in each part of their keys.
const (
	views = `CREATE TABLE t (id int PRIMARY KEY, n int);
		CREATE MATERIALIZED VIEW v AS SELECT nullif(n % 7, 0) AS a, nullif(n % 53, 1)::text AS b, count(*) AS c, sum(id) AS s FROM t GROUP BY 1, 2;
		CREATE MATERIALIZED VIEW one AS SELECT count(*) AS c, sum(n) AS s FROM t;
		CREATE MATERIALIZED VIEW maybe AS SELECT sum(n) AS s FROM t HAVING sum(n) % 2 = 0;`
	work = "UPDATE t SET n = (n * 31 + id) % 10007"
)

func fill(pg server) string {
	var rows []string
	for id := range 200 {
		rows = append(rows, fmt.Sprintf("(%d, %d)", id, id))
	}
	return views + "INSERT INTO t VALUES " + strings.Join(rows, ", ") + ";" + pg.sink("v") + pg.sink("one") + pg.sink("maybe")
}

var queries = []string{"SELECT a, b, c, s FROM v", "SELECT c, s FROM one", "SELECT s FROM maybe"}

func TestFollowsChanges(t *testing.T) {
	pg := shared(t)
	db := linktest.Open(t, t.TempDir(), fill(pg))
	for _, step := range []string{"", work, work + ";" + work, "UPDATE t SET n = n + 1 WHERE id = 1", "DROP SINK v_out; DROP SINK one_out;" + work + ";" + pg.sink("v") + pg.sink("one"),
		"DROP SINK v_out; DELETE FROM t;" + pg.sink("v")} {
		linktest.Check(t, db.Exec(t.Context(), step))
		for _, query := range queries {
			pg.agrees(t, db, query)
		}
	}
}

func TestRepeatsAndLargeFlushes(t *testing.T) {
	pg := shared(t)
	spec := link.Endpoint{Options: link.NewOptions(Sink{URL: string(pg), Table: "t"}.Link().Options), Keyed: true, Key: []int{0},
		Columns: column.Schema{{Name: "k", Type: column.Int64}, {Name: "s", Type: column.String}}}
	out, err := openOutput(t.Context(), spec)
	linktest.Check(t, err)
	defer out.Close()
	write := func(op string, sequence, key int64, text string) {
		rows := &column.Batch{Rows: 1, Columns: []*column.Vector{{Type: column.Int64, Ints: []int64{key}}, {Type: column.String, Strings: []string{text}}}}
		linktest.Check(t, out.Write(t.Context(), link.Changes{Ops: []string{op}, Sequence: []int64{sequence}, Rows: rows}))
	}
	expect := func(want ...string) {
		t.Helper()
		if got := pg.run(t, "SELECT k, left(s, 3), weir_sequence FROM t ORDER BY k"); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	write("snapshot", 10, 1, strings.Repeat("x", copyBytes))
	write("ready", 10, 0, "")
	write("delete", 11, 1, "")
	write("insert", 12, 1, "new")
	expect()
	linktest.Check(t, out.Flush(t.Context()))
	expect("1|new|12")
	write("snapshot", 10, 1, "old")
	write("ready", 10, 0, "")
	linktest.Check(t, out.Flush(t.Context()))
	write("delete", 11, 1, "")
	linktest.Check(t, out.Flush(t.Context()))
	expect("1|new|12")
}

func TestExistingTable(t *testing.T) {
	pg := shared(t)
	db := linktest.Open(t, t.TempDir(), "CREATE TABLE t (k varchar(5) PRIMARY KEY, n numeric(12,2)); INSERT INTO t VALUES ('a', 1.5)")
	for definition, want := range map[string]string{
		"k text PRIMARY KEY, n numeric":                                       `no column "weir_sequence"`,
		"k text PRIMARY KEY, weir_sequence bigint":                            `no column "n"`,
		"k text PRIMARY KEY, n numeric(12,1), weir_sequence bigint":           "is numeric(12,1), but the sink writes numeric(12,2)",
		"k text UNIQUE, n numeric, weir_sequence bigint":                      "no unique key",
		"k text, n numeric, weir_sequence bigint, PRIMARY KEY (k, n)":         "no unique key",
		"k text PRIMARY KEY, n numeric, weir_sequence bigint, x int NOT NULL": `column "x"`,
	} {
		pg.run(t, "DROP TABLE IF EXISTS t; CREATE TABLE t ("+definition+")")
		linktest.Refused(t, db, pg.sink("t"), want)
	}
	pg.run(t, `DROP TABLE t; CREATE TABLE t (id serial, weir_sequence bigint, n numeric, note text, k text PRIMARY KEY);
		INSERT INTO t (k, n) VALUES ('a', 0), ('stale', 0)`)
	linktest.Check(t, db.Exec(t.Context(), pg.sink("t")))
	pg.agrees(t, db, "SELECT k, n FROM t")

	// A table that is made again would lack the rows that were sent before.
	pg.run(t, "DROP TABLE t")
	linktest.Check(t, db.Exec(t.Context(), "INSERT INTO t VALUES ('b', 2)"))
	linktest.Await(t, db, "SELECT state FROM weir_sinks WHERE error LIKE '%is gone%'", "failed")
}

func TestLostRowsAreSentAgain(t *testing.T) {
	pg, dir := shared(t), t.TempDir()
	const query, status = "SELECT k FROM t", "SELECT state, backlog, snapshots FROM weir_sinks"
	db := linktest.Open(t, dir, "CREATE TABLE t (k int PRIMARY KEY); INSERT INTO t VALUES (1), (2);"+pg.sink("t")+"FLUSH")
	reopenAfter := func(script string) {
		linktest.Check(t, db.Close())
		pg.run(t, script)
		db = linktest.Open(t, dir, "")
	}

	reopenAfter("CREATE TABLE saved AS TABLE t")
	linktest.Check(t, db.Exec(t.Context(), "INSERT INTO t VALUES (3)"))
	linktest.Await(t, db, status, "running|0|1")
	reopenAfter("SELECT")
	linktest.Await(t, db, status, "running|0|1")

	// The table goes back to an earlier state, as after a restore or a failover.
	reopenAfter("DELETE FROM t; INSERT INTO t TABLE saved")
	linktest.Await(t, db, status, "running|0|2")
	pg.agrees(t, db, query)

	pg.run(t, "TRUNCATE t")
	linktest.Check(t, db.Exec(t.Context(), "INSERT INTO t VALUES (4)"))
	linktest.Await(t, db, status, "running|0|3")
	pg.agrees(t, db, query)

	// The table is ahead of the sink, as after weir is restored from a backup.
	reopenAfter("INSERT INTO t SELECT 5, max(weir_sequence) + 1 FROM t")
	linktest.Await(t, db, status, "running|0|4")
	pg.agrees(t, db, query)
}

func TestKilled(t *testing.T) {
	pg, dir := shared(t), t.TempDir()
	linktest.Check(t, linktest.Open(t, dir, fill(pg)).Close())
	linktest.Kill(t, dir, work, 200*time.Millisecond)
	db := linktest.Open(t, dir, "")
	for _, query := range queries {
		pg.agrees(t, db, query)
	}
}

func TestOwnServer(t *testing.T) {
	pg, cert, crash := own(t)
	db := linktest.Open(t, t.TempDir(), fill(pg))
	t.Run("access", func(t *testing.T) {
		pg.run(t, "CREATE USER reader PASSWORD 'hunter2'")
		t.Setenv("PGPASSWORD", "hunter2")
		sink := func(url, more string) string {
			return fmt.Sprintf("CREATE SINK s FROM t WITH (connector = 'postgresql', table = 't', url = '%s'%s)", url, more)
		}
		bare := strings.Replace(string(pg), ":hunter2", "", 1)
		linktest.Refused(t, db, sink(bare, ""), `password authentication failed for user "weir"`)
		linktest.Refused(t, db, sink(strings.Replace(string(pg), "weir", "reader", 1), ""), "permission denied for schema")
		linktest.Refused(t, db, sink(string(pg), ", tls = true"), "unknown authority")
		linktest.Check(t, db.Exec(t.Context(), sink(bare, ", password = 'hunter2', tls_ca = '"+cert+"'")))
		pg.agrees(t, db, "SELECT id, n FROM t")
	})
	t.Run("two hosts", func(t *testing.T) {
		url := strings.Replace(string(pg), "@", "@"+linktest.FreeAddress(t).String()+",", 1)
		linktest.Check(t, db.Exec(t.Context(), "ALTER SINK v_out SET (url = '"+url+"');"+work))
		pg.agrees(t, db, queries[0])
	})
	t.Run("publication", func(t *testing.T) {
		pg.run(t, `CREATE PUBLICATION everything FOR ALL TABLES;
			CREATE TABLE existing (n int, weir_sequence bigint, UNIQUE NULLS NOT DISTINCT (n))`)
		linktest.Check(t, db.Exec(t.Context(), `CREATE MATERIALIZED VIEW existing AS SELECT n FROM t GROUP BY n;
			CREATE MATERIALIZED VIEW created AS SELECT n FROM t GROUP BY n;`+pg.sink("existing")+pg.sink("created")+"FLUSH;"+work))
		for _, query := range append(queries, "SELECT n FROM existing", "SELECT n FROM created") {
			pg.agrees(t, db, query)
		}
	})
	t.Run("crashes", func(t *testing.T) {
		stop := linktest.Load(t, 5*time.Millisecond, func(int) error { return db.Exec(t.Context(), work) })
		for range *linktest.Kills {
			for tries := 1; db.Flush(t.Context()) != nil; tries++ {
				if tries == 100 {
					t.Fatal(linktest.Lines(t, db, "SELECT * FROM weir_sinks"))
				}
			}
			time.Sleep(rand.N(100 * time.Millisecond))
			crash()
		}
		t.Logf("crashed PostgreSQL %d times, under %d updates", *linktest.Kills, stop())
		linktest.Check(t, db.Exec(t.Context(), work))
		linktest.Await(t, db, "SELECT DISTINCT state, backlog FROM weir_sinks", "running|0")
		crash() // what was flushed must outlive this
		for _, query := range append(queries, "SELECT id, n FROM t") {
			pg.agrees(t, db, query)
		}
	})
}
