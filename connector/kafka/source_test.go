package kafka_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/connector/internal/linktest"
)

func TestResumesAndFillsLaterViews(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"newest": kversion.Stable(), "without topic ids": kversion.V2_4_0()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, dir := start(t, 3, kfake.MaxVersions(versions)), t.TempDir()
			c.send(0, numbers(1, 5000)...)
			db := c.source(dir, "")
			c.send(2, numbers(5001, 6000)...)
			linktest.Expect(t, db, total, "6000|18003000")
			check(t, db.Close())

			c.send(1, numbers(6001, 6010)...)
			db = linktest.Open(t, dir, "")
			linktest.Expect(t, db, total, "6010|18063055")
			check(t, c.DeleteRecords("in", 0, 4000))
			check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW later AS SELECT count(*), min(n) FROM s"))
			c.send(0, `{"n":7000}`)
			linktest.Expect(t, db, "SELECT * FROM later", "2011|4001")
			linktest.Expect(t, db, "SELECT state, error, partitions FROM weir_sources", "running|NULL|3")
		})
	}
}

func TestStartsAtLatest(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	c.send(0, numbers(1, 10)...)
	db := c.source("", ", start = latest")
	c.send(0, `{"n":100}`)
	c.send(1, `{"n":200}`)
	linktest.Expect(t, db, total, "2|300")
	check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW later AS SELECT sum(n) FROM s"))
	linktest.Expect(t, db, "SELECT * FROM later", "300")
}

func TestFormatsAndCompressions(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		var values []string
		for range 100 {
			values = append(values, "03/04/2024;1,5\n04/04/2024;NA")
		}
		send(t, c.connect(kgo.ProducerBatchCompression(codec)), 0, values...)
	}
	db := linktest.Open(t, "", "CREATE SOURCE s (day DATE, x NUMERIC(4,1))"+
		c.with("in", ", format = csv, delimiter = ';', date_order = dmy, decimal_separator = ',', null = 'NA'")+
		"CREATE MATERIALIZED VIEW v AS SELECT day, count(*), sum(x) FROM s GROUP BY day")
	linktest.Expect(t, db, "SELECT * FROM v ORDER BY day", "2024-04-03|500|750.0", "2024-04-04|500|NULL")
}

func TestBadRecordsStopNothing(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	c.send(0, `{"n":1}`, `{"n":"x"}`, "\xff\x00", `[{"n":2},{"n":3}]`)
	check(t, c.client.ProduceSync(t.Context(), &kgo.Record{Key: []byte("k")}).FirstErr())
	const places = "SELECT split_part(reason, ':', 1) AS place, raw FROM weir_rejected ORDER BY place"
	db := c.source("", "")
	linktest.Expect(t, db, total, "3|6")
	linktest.Expect(t, db, places, `partition 0, offset 1|{"n":"x"}`, `partition 0, offset 2|\xff00`, "partition 0, offset 4|k")
	linktest.Expect(t, c.source("", ", on_tombstone = skip"), "SELECT count(*) FROM weir_rejected", "2")
}

func TestReadsOnlyWhatIsCommitted(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	db, producer := c.source("", ""), c.connect(kgo.TransactionalID("t"))
	for i, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		before := linktest.Lines(t, db, total)
		check(t, producer.BeginTransaction())
		send(t, producer, 0, numbers(1, 10)...)
		send(t, producer, 1, `{"n":45}`)
		linktest.Expect(t, db, total, before...)
		check(t, producer.EndTransaction(t.Context(), commit))
		linktest.Expect(t, db, total, fmt.Sprint(11*(i/2+1), "|", 100*(i/2+1)))
	}
	check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW later AS SELECT sum(n) FROM s"))
	linktest.Expect(t, db, "SELECT * FROM later", "200")
}

func TestPassesCompactedAndExpiredRecordsAtTheStart(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	check(t, c.DeleteTopic("in"))
	check(t, c.CreateTopic("in", 2, map[string]string{"cleanup.policy": "compact,delete"}))
	for n := range 10 {
		for p := range int32(2) {
			check(t, c.client.ProduceSync(t.Context(), &kgo.Record{Partition: p, Key: fmt.Append(nil, n%2), Value: []byte(numbers(n, n)[0])}).FirstErr())
		}
	}
	check(t, c.DeleteRecords("in", 1, 10))
	db := c.source("", "")
	linktest.Expect(t, db, total, "10|45")
	c.Compact()
	check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW later AS SELECT count(*) < 10, max(n) FROM s"))
	linktest.Expect(t, db, "SELECT * FROM later", "t|9")
	linktest.Expect(t, c.source("", ""), "SELECT records < 10 FROM total", "t")
}

func (c *cluster) grow(partitions int32) {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "in", Count: partitions}}
	_, err := request.RequestWith(c.t.Context(), c.client)
	check(c.t, err)
}

func TestFollowsNewPartitionsAndLeaders(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	db := c.source("", "")
	c.send(0, `{"n":1}`)
	linktest.Expect(t, db, total, "1|1")
	c.grow(3)
	send(t, c.connect(), 2, numbers(2, 4)...)
	linktest.Expect(t, db, total, "4|10")
	for n := range int32(4) {
		check(t, c.MoveTopicPartition("in", 2, n%2))
		send(t, c.connect(), 2, `{"n":0}`)
		linktest.Expect(t, db, total, fmt.Sprint(5+n, "|10"))
	}
}

// diverge has the next leader say that the last one's records end at an offset.
func diverge(c *cluster, offset int64) {
	c.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "in", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: offset}}}}
		return response, nil, true
	})
	check(c.t, c.MoveTopicPartition("in", 0, 1-c.LeaderFor("in", 0)))
}

func TestLostRecordsAreAnError(t *testing.T) {
	recreate := func(c *cluster) {
		check(c.t, c.DeleteTopic("in"))
		check(c.t, c.CreateTopic("in", 1, nil))
		send(c.t, c.connect(), 0, numbers(1, 3)...)
	}
	for name, test := range map[string]struct {
		versions      *kversion.Versions
		lose          func(*cluster)
		reason, after string
	}{
		"expired": {kversion.Stable(), func(c *cluster) {
			c.send(0, numbers(11, 20)...)
			check(c.t, c.DeleteRecords("in", 0, 18))
		}, "offsets 10 to 17 expired before they were read", "12|94"},
		"created again": {kversion.Stable(), recreate, "the topic was deleted and created again, so any records from offset 10 on are gone", "13|61"},
		"shorter":       {kversion.V2_4_0(), recreate, "the log was truncated to offset 3 after it had been read to 10", "10|55"},
		"overwritten": {kversion.Stable(), func(c *cluster) {
			c.send(0, `{"n":100}`)
			diverge(c, 9)
		}, "the log was truncated to offset 9 after it had been read to 10", "12|165"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, dir := start(t, 1, kfake.MaxVersions(test.versions)), t.TempDir()
			c.send(0, numbers(1, 10)...)
			db := c.source(dir, "")
			linktest.Expect(t, db, total, "10|55")
			check(t, db.Close())
			test.lose(c)

			db = linktest.Open(t, dir, "")
			fails(t, db.Flush(t.Context()), "72000", test.reason)
			linktest.Await(t, db, "SELECT state, records FROM weir_sources CROSS JOIN total", "failed|10")
			check(t, db.Exec(t.Context(), "ALTER SOURCE s SET (on_expired = skip)"))
			linktest.Expect(t, db, total, test.after)
			linktest.Expect(t, db, rejected, `topic "in", partition 0: `+test.reason+"|")
		})
	}
}

func TestLossWhileRunning(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	db := c.source("", "")
	c.send(0, `{"n":1}`)
	linktest.Expect(t, db, total, "1|1")
	const state = "SELECT state, error LIKE '%%%s%%' FROM weir_sources"

	outage := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets}, Err: kerr.KafkaStorageError, Count: -1})
	linktest.Await(t, db, fmt.Sprintf(state, "KAFKA_STORAGE_ERROR"), "retrying|t")
	c.send(0, numbers(2, 5)...)
	check(t, c.DeleteRecords("in", 0, 3))
	outage.Remove()
	linktest.Await(t, db, fmt.Sprintf(state, "offsets 1 to 2 expired"), "failed|t")
	check(t, db.Exec(t.Context(), "ALTER SOURCE s SET (on_expired = skip)"))
	linktest.Expect(t, db, total, "3|10")

	check(t, c.DeleteTopic("in"))
	linktest.Await(t, db, fmt.Sprintf(state, "does not exist"), "failed|t")
	check(t, c.CreateTopic("in", 2, nil))
	send(t, c.connect(), 1, `{"n":100}`)
	linktest.Await(t, db, total, "4|110")
	linktest.Expect(t, db, "SELECT partitions, rejected_rows FROM weir_sources", "2|2")
}

func TestWatermarkWaitsForEachPartition(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	db := linktest.Open(t, "", "CREATE SOURCE s (at TIMESTAMPTZ)"+c.with("in", ", idle_timeout = '1h', epoch_unit = s")+`
		CREATE MATERIALIZED VIEW v AS SELECT window_start, count(*) AS n FROM TUMBLE(s, at, INTERVAL '1 hour') GROUP BY window_start EMIT ON WINDOW CLOSE`)
	at := func(hours int) string { return fmt.Sprintf(`{"at":%d}`, 1700002800+hours*3600) }
	c.send(0, at(0), at(1), at(5))
	linktest.Expect(t, db, "SELECT n FROM v")
	c.send(1, at(0), at(1))
	linktest.Expect(t, db, "SELECT n FROM v", "2")
	c.send(1, at(1), at(9))
	linktest.Expect(t, db, "SELECT n FROM v ORDER BY window_start", "2", "3")
}

func TestKeepsItsPlaceWhenTopicsGetIDs(t *testing.T) {
	t.Parallel()
	logs, dir := t.TempDir(), t.TempDir()
	c := start(t, 1, kfake.DataDir(logs), kfake.MaxVersions(kversion.V2_4_0()))
	c.send(0, numbers(1, 3)...)
	db := c.source(dir, ", start = latest")
	c.send(0, numbers(4, 5)...)
	linktest.Expect(t, db, total, "2|9")
	check(t, db.Close())
	var ports []int
	for _, address := range c.ListenAddrs() {
		ports = append(ports, int(netip.MustParseAddrPort(address).Port()))
	}
	c.Close()

	c = start(t, 1, kfake.DataDir(logs), kfake.Ports(ports...))
	c.send(0, `{"n":6}`)
	db = linktest.Open(t, dir, "FLUSH; CREATE MATERIALIZED VIEW later AS SELECT sum(n) FROM s")
	linktest.Expect(t, db, "SELECT records, later.sum, partitions FROM total CROSS JOIN later CROSS JOIN weir_sources", "3|15|1")
}

func TestNewPartitionThatHasExpired(t *testing.T) {
	t.Parallel()
	c, dir := start(t, 1), t.TempDir()
	db := c.source(dir, "")
	c.send(0, `{"n":1}`)
	linktest.Expect(t, db, total, "1|1")
	check(t, db.Close())
	c.grow(2)
	send(t, c.connect(), 1, numbers(1, 3)...)
	check(t, c.DeleteRecords("in", 1, 2))
	fails(t, linktest.Open(t, dir, "").Flush(t.Context()), "72000", "partition 1: offsets 0 to 1 expired")
}
