//go:build integration

package nats

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connector/internal/linktest"
)

// BenchmarkSource reads a stream of JSON orders into a durable view, and in turn with the
// bare client, which decodes them into a struct and keeps nothing.
func BenchmarkSource(b *testing.B) {
	const orders = 300_000
	broker := startBroker(b, "")
	broker.create(jetstream.StreamConfig{Duplicates: time.Second})
	for from := 0; from < orders; from += 1000 {
		linktest.Check(b, broker.publishAll(b.Context(), "s.orders", from, from+1000, func(n int) string {
			return fmt.Sprintf(`{"at":"2024-01-01T%02d:%02d:00Z","customer":%d,"amount":%d.25}`, n*24/orders, n%60, n%1000, n%500)
		}))
	}
	var weir, client, undecoded time.Duration
	for b.Loop() {
		db := linktest.Open(b, b.TempDir(), "CREATE SOURCE s (at timestamptz, customer bigint, amount numeric(12,2)) WITH (connector = 'nats', stream = 'S', url = '"+broker.address+"')")
		began := time.Now()
		linktest.Check(b, db.Exec(b.Context(), `CREATE MATERIALIZED VIEW v AS
			SELECT window_start, customer, count(*), sum(amount) FROM TUMBLE(s, at, INTERVAL '1 hour') GROUP BY 1, 2; FLUSH`))
		weir += time.Since(began)
		linktest.Expect(b, db, "SELECT sum(count) FROM v", fmt.Sprint(orders))
		linktest.Check(b, db.Close())
		client += broker.consume(orders, func(body []byte) error {
			var order struct {
				At       time.Time `json:"at"`
				Customer int64     `json:"customer"`
				Amount   float64   `json:"amount"`
			}
			return json.Unmarshal(body, &order)
		})
		undecoded += broker.consume(orders, func([]byte) error { return nil })
	}
	b.ReportMetric(float64(b.N*orders)/weir.Seconds(), "weir-records/s")
	b.ReportMetric(100*client.Seconds()/weir.Seconds(), "%-of-client")
	b.ReportMetric(100*undecoded.Seconds()/weir.Seconds(), "%-of-client-not-decoding")
}

// consume times the bare client over n messages.
func (b *broker) consume(n int, decode func([]byte) error) time.Duration {
	began, done := time.Now(), make(chan error, n)
	consumer, err := b.js.CreateConsumer(b.t.Context(), "S", jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true})
	linktest.Check(b.t, err)
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		n--
		if err := decode(m.Data()); err != nil || n == 0 {
			done <- err
		}
	}, jetstream.PullMaxBytes(pullBytes))
	linktest.Check(b.t, err)
	defer consuming.Stop()
	linktest.Check(b.t, <-done)
	return time.Since(began)
}
