package kafka_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/internal/decode"
)

const benchRecords, benchPartitions = 1_000_000, 4

// BenchmarkSource reads a topic into a durable windowed view, and in turn with the bare
// client, which only decodes it: with weir's own JSON decoder, on every core.
func BenchmarkSource(b *testing.B) {
	c := start(b, benchPartitions)
	for n := range benchRecords {
		c.client.Produce(b.Context(), &kgo.Record{Partition: int32(n % benchPartitions), Value: fmt.Appendf(nil,
			`{"at":"%s","customer":%d,"amount":%d.%02d,"status":"paid"}`, time.Unix(1700000000+int64(n)/100, 0).UTC().Format(time.RFC3339), n*7919%10000, n%500, n%100)}, nil)
	}
	check(b, c.client.Flush(b.Context()))
	var client, source time.Duration
	for b.Loop() {
		runtime.GC()
		client += consume(b, c)
		db := linktest.Open(b, b.TempDir(), "CREATE SOURCE s (at TIMESTAMPTZ, customer BIGINT, amount NUMERIC(12,2), status TEXT)"+c.with("in", ""))
		runtime.GC()
		began := time.Now()
		check(b, db.Exec(b.Context(), `CREATE MATERIALIZED VIEW v AS SELECT window_start, customer, count(*) AS n, sum(amount)
			FROM TUMBLE(s, at, INTERVAL '1 hour') WHERE status = 'paid' GROUP BY window_start, customer; FLUSH`))
		source += time.Since(began)
		linktest.Expect(b, db, "SELECT sum(n) FROM v", fmt.Sprint(benchRecords))
		check(b, db.Close())
	}
	b.ReportMetric(float64(b.N*benchRecords)/client.Seconds(), "client-records/s")
	b.ReportMetric(float64(b.N*benchRecords)/source.Seconds(), "source-records/s")
	b.ReportMetric(100*client.Seconds()/source.Seconds(), "%-of-client")
}

func consume(b *testing.B, c *cluster) time.Duration {
	columns := column.Schema{
		{Name: "at", Type: column.TimestampTZ}, {Name: "customer", Type: column.Int64}, {Name: "amount", Type: column.Numeric(12, 2)}, {Name: "status", Type: column.String},
	}
	work, began := make(chan [][]byte, 64), time.Now()
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		decoder, err := decode.NewRecords(columns, []int{0, 1, 2, 3}, decode.Options{Format: "json"})
		check(b, err)
		group.Go(func() {
			for values := range work {
				if rows, _, err := decoder.Decode(values); err != nil || rows.Rows != len(values) {
					b.Error("not every record was decoded: ", err)
				}
			}
		})
	}
	client := c.connect(kgo.ConsumeTopics("in"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	for left := benchRecords; left > 0; {
		fetches := client.PollRecords(b.Context(), column.BatchRows)
		check(b, fetches.Err())
		values := make([][]byte, 0, column.BatchRows)
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, r.Value) })
		left -= len(values)
		work <- values
	}
	close(work)
	group.Wait()
	return time.Since(began)
}
