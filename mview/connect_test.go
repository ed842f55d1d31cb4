package mview_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/mview"
)

// broker is a connector's other side, in memory. A record is "time,number".
type broker struct {
	mu         sync.Mutex
	partitions map[string][]string
	down       bool
	// slow is added to the time between two looks for records.
	slow time.Duration
	// received has what a sink has flushed, as "op sequence row".
	received []string
}

func (b *broker) with(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *broker) send(partition string, records ...string) {
	b.with(func() { b.partitions[partition] = append(b.partitions[partition], records...) })
}

func (b *broker) check(password string) (err error) {
	b.with(func() {
		if b.down {
			err = errors.New("no route for " + password)
		}
	})
	return err
}

func newBroker(partitions ...string) (*broker, mview.Option) {
	b := &broker{partitions: map[string][]string{}}
	for _, name := range partitions {
		b.send(name)
	}
	connect := func(e link.Endpoint) (*client, error) {
		c := &client{broker: b, columns: e.Columns, password: e.Options.Text("password")}
		e.Options.Text("topic")
		return c, cmp.Or(e.Options.Err(), b.check(c.password))
	}
	return b, mview.Connectors(mview.Connector{
		Name: "memory", Fixed: []string{"topic"},
		OpenInput:  func(_ context.Context, e link.Endpoint) (link.Input, error) { return connect(e) },
		OpenOutput: func(_ context.Context, e link.Endpoint) (link.Output, error) { return connect(e) },
	})
}

type client struct {
	*broker
	columns  column.Schema
	password string
	pending  []string
}

func (c *client) Close() error              { return nil }
func (c *client) FlushEvery() time.Duration { return time.Hour }

func (c *client) End(context.Context) (link.Positions, error) {
	end := link.Positions{}
	c.with(func() {
		for name, records := range c.partitions {
			end[name] = link.Position{Offset: int64(len(records))}
		}
	})
	return end, c.check(c.password)
}

func (c *client) Read(ctx context.Context, from, until link.Positions, deliver func([]link.Delivery) error) error {
	for from = maps.Clone(from); ctx.Err() == nil; time.Sleep(time.Millisecond + c.slow) {
		end, err := c.End(ctx)
		if until != nil {
			end = until
		}
		var deliveries []link.Delivery
		for name, next := range end {
			var records []string
			c.with(func() { records = c.partitions[name][from[name].Offset:next.Offset] })
			if len(records) > 0 {
				deliveries = append(deliveries, c.decode(link.Delivery{Partition: name, Next: next}, records))
			}
		}
		if err == nil && deliveries != nil {
			err, from = deliver(deliveries), end
		}
		if err != nil || until != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *client) decode(d link.Delivery, records []string) link.Delivery {
	d.Rows = column.NewBatch(c.columns.Types())
	for _, record := range records {
		row, failure := &column.Batch{Rows: 1}, error(nil)
		for i, text := range strings.Split(record, ",") {
			value, err := column.Parse(c.columns[i].Type, text, time.UTC)
			row.Columns, failure = append(row.Columns, column.VectorOf(c.columns[i].Type, value)), cmp.Or(failure, err)
		}
		if failure != nil {
			d.Rejected = append(d.Rejected, link.Rejected{Reason: "undecodable", Raw: record})
		} else {
			d.Rows.Append(row)
		}
	}
	return d
}

func (c *client) Write(_ context.Context, changes link.Changes) error {
	rows, err := coltest.Lines(changes.Rows.Stream())
	for i, row := range rows {
		c.pending = append(c.pending, fmt.Sprint(changes.Ops[i], " ", changes.Sequence[i], " ", row))
	}
	return err
}

func (c *client) Flush(context.Context) error {
	err := c.check(c.password)
	if err == nil {
		c.with(func() { c.received, c.pending = append(c.received, c.pending...), nil })
	}
	return err
}

const linked = `
CREATE SOURCE s (at TIMESTAMPTZ, n INT) WITH (connector = 'memory', password = 'hunter2');
CREATE MATERIALIZED VIEW total AS SELECT count(*) AS rows, sum(n) AS n FROM s;`

func TestConnectorCountsEachRecordOnce(t *testing.T) {
	b, connectors := newBroker("a")
	b.send("a", "2024-01-01,1", "never,1", "2024-01-01,0")
	dir := t.TempDir()
	db := open(t, dir, linked+"FLUSH", connectors)
	check(t, db.Close())
	b.send("new", "2024-01-01,4", "2024-01-01,5")

	db = open(t, dir, `FLUSH;
		CREATE MATERIALIZED VIEW later AS SELECT count(*) AS rows, sum(20 / n) AS n FROM s;
		CREATE MATERIALIZED VIEW above AS SELECT sum(100 / (n - 15)) AS n FROM total`, connectors)
	expectRows(t, db, "SELECT * FROM total UNION ALL SELECT * FROM later", "4|10", "3|29")
	b.send("a", "2024-01-01,2", "2024-01-01,0", "2024-01-01,3")
	check(t, db.Exec(t.Context(), "FLUSH; ALTER SOURCE s RENAME TO renamed; ALTER SOURCE renamed SET (password = 'x'); FLUSH"))
	expectRows(t, db, "SELECT * FROM total UNION ALL SELECT * FROM later", "6|12", "5|45")
	expectRows(t, db, "SELECT relation, reason, raw FROM weir_rejected ORDER BY 2, 3",
		"renamed|undecodable|never,1",
		`renamed|view "above": division by zero|{"at":"2024-01-01 00:00:00+00","n":"3"}`,
		`renamed|view "later": division by zero|{"at":"2024-01-01 00:00:00+00","n":"0"}`,
		`renamed|view "later": division by zero|{"at":"2024-01-01 00:00:00+00","n":"0"}`)
	expectRows(t, db, "SELECT connector, partitions, rejected_rows FROM weir_sources", "memory|2|4")

	check(t, db.Exec(t.Context(), `CREATE SOURCE late (at TIMESTAMPTZ, n INT) WITH (connector = 'memory', start = 'latest')`))
	b.send("a", "2024-01-01,7")
	check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW one AS SELECT sum(n) FROM late; FLUSH; CREATE MATERIALIZED VIEW two AS SELECT sum(n) FROM late"))
	expectRows(t, db, "SELECT * FROM one UNION ALL SELECT * FROM two", "7", "7")
}

func TestViewsCreatedUnderLoadMissNothing(t *testing.T) {
	b, connectors := newBroker("a", "b")
	db := open(t, "", linked, connectors)
	var wait sync.WaitGroup
	wait.Go(func() {
		for i := range 300 {
			b.send("ab"[i%2:][:1], "2024-01-01,1")
			time.Sleep(100 * time.Microsecond)
		}
	})
	for i := range 10 {
		check(t, db.Exec(t.Context(), fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT sum(n) FROM s", i)))
		time.Sleep(5 * time.Millisecond)
	}
	wait.Wait()
	check(t, db.Flush(t.Context()))
	for i := range 10 {
		expectRows(t, db, fmt.Sprint("SELECT * FROM v", i), "300")
	}
}

func eventually(t *testing.T, db *mview.DB, query string, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !slices.Equal(lines(t, db, query), want) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	expectRows(t, db, query, want...)
}

func TestWatermarkWaitsForEveryPartitionAndThroughAnOutage(t *testing.T) {
	t.Parallel()
	b, connectors := newBroker("fast", "slow")
	clock := time.Date(2024, 1, 1, 12, 0, 0, 0, time.UTC)
	db := open(t, "", linked+`CREATE MATERIALIZED VIEW hourly AS
		SELECT window_start, count(*) FROM TUMBLE(s, at, INTERVAL '1 hour') GROUP BY 1 EMIT ON WINDOW CLOSE`, connectors, mview.ManualClock(clock))
	const watermark = "SELECT to_char(watermark, 'HH24:MI') FROM weir_views WHERE name = 'hourly'"
	step := func(partition, record, want string) {
		t.Helper()
		b.send(partition, record)
		check(t, db.Flush(t.Context()))
		expectRows(t, db, watermark, want)
	}
	step("fast", "2024-01-01 09:00,1", "NULL")
	step("slow", "2024-01-01 03:00,1", "03:00")
	step("slow", "2030-01-01 03:00,1", "03:00")

	b.with(func() { b.down = true })
	eventually(t, db, "SELECT state, error FROM weir_sources", "retrying|memory: no route for ***")
	if got := db.Stats().Relations[0].Failure; !strings.Contains(got, "no route") {
		t.Errorf("in an outage the source's failure is %q", got)
	}
	if err := db.Flush(t.Context()); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("in an outage FLUSH gave %v", err)
	}
	check(t, db.AdvanceClock(t.Context(), clock.Add(time.Hour)))
	expectRows(t, db, watermark, "03:00")
	b.with(func() { b.down = false })
	step("slow", "2024-01-01 04:00,1", "04:00")

	check(t, db.AdvanceClock(t.Context(), clock.Add(time.Hour+time.Minute)))
	eventually(t, db, watermark, "09:00")
	expectRows(t, db, "SELECT count(*) FROM hourly", "2")
}

func TestSinkResumesAndNumbersItsChanges(t *testing.T) {
	b, connectors := newBroker()
	dir := t.TempDir()
	db := open(t, dir, `CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH (history = 3); INSERT INTO t VALUES (1, 1);
		CREATE SINK out FROM t WITH (connector = 'memory'); FLUSH; UPDATE t SET n = 2; FLUSH`, connectors)
	check(t, db.Close())
	db = open(t, dir, "INSERT INTO t VALUES (2, 2)")
	eventually(t, db, "SELECT state, backlog FROM weir_sinks", "failed|1")
	check(t, db.Close())
	db = open(t, dir, "FLUSH", connectors)
	check(t, db.Close())
	// More than the history holds.
	check(t, open(t, dir, "DELETE FROM t WHERE id = 1; UPDATE t SET n = 3; UPDATE t SET n = 4; UPDATE t SET n = 5").Close())
	db = open(t, dir, "FLUSH; DELETE FROM t; FLUSH", connectors)
	expectRows(t, db, "SELECT name, view_name, state, backlog, snapshots FROM weir_sinks", "out|t|running|0|2")

	var got []string
	var last int64
	for _, message := range b.received {
		var op, row string
		var sequence int64
		_, err := fmt.Sscan(message, &op, &sequence, &row)
		check(t, err)
		got, last = append(got, fmt.Sprintf("%s %+d %s", op, min(sequence-last, 9), row)), sequence
	}
	want := []string{"snapshot +9 1|1", "ready +0 NULL|NULL", "update +1 1|2", "insert +1 2|2", "snapshot +9 2|5", "ready +0 NULL|NULL", "delete +1 2|5"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinkErrors(t *testing.T) {
	_, connectors := newBroker()
	db := open(t, "", linked+"CREATE SINK out FROM total WITH (connector = 'memory')", connectors)
	for statement, want := range map[string]string{
		"CREATE SOURCE x (n INT) WITH (connector = 'memry')":                 `did you mean "memory"`,
		"CREATE SOURCE x (n INT) WITH (connector = 'memory', topc = 'a')":    `did you mean "topic"`,
		"CREATE SOURCE x (n INT) WITH (connector = 'memory', start = 'now')": "not one of earliest, latest",
		"CREATE SINK x FROM total":                                           "needs a connector",
		"CREATE SINK x FROM s WITH (connector = 'memory')":                   "not a materialized view",
		"CREATE TABLE out (n INT)":                                           "already exists",
		"INSERT INTO s VALUES (now(), 1)":                                    "only from its memory connector",
		"BEGIN; INSERT INTO s VALUES (now(), 1)":                             "only from its memory connector",
		"ALTER SOURCE s SET (topic = 'b')":                                   "cannot be changed",
		"ALTER SINK out SET (flush_every = '1 month')":                       "not a fixed length",
		"DROP MATERIALIZED VIEW total":                                       `sink "out" reads it`,
		"DROP SINK total":                                                    "not a sink",
		"DROP TABLE out":                                                     "does not exist",
	} {
		if err := db.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", statement, err, want)
		}
	}
	check(t, db.Exec(t.Context(), "DROP SINK IF EXISTS x; ALTER SINK out SET (flush_every = '1s'); DROP SOURCE s CASCADE"))
	expectRows(t, db, "SELECT name FROM weir_sinks UNION ALL SELECT name FROM weir_sources")
}
