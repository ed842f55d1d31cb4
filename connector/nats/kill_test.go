//go:build integration

package nats

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/mview"
)

// burst is how many numbers each step of the load publishes.
const burst = 50

// underLoad has a database read the numbers 0, 1, 2 and so on while they are published, and
// send a view of them back. After disturb, each must have counted once, and each change have arrived once.
func underLoad(t *testing.T, disturb func(b *broker, db *mview.DB, dir string) *mview.DB) {
	b, dir := startBroker(t, ""), t.TempDir()
	b.create(jetstream.StreamConfig{Duplicates: time.Hour})
	db := linktest.Open(t, dir, b.source(", subjects = 's.in'")+"CREATE MATERIALIZED VIEW parts AS SELECT n % 10 AS k, count(*) AS n FROM s GROUP BY 1;"+b.sink("parts"))
	stop := linktest.Load(t, 2*time.Millisecond, func(step int) error {
		return retry(t.Context(), func(ctx context.Context) error {
			return b.publishAll(ctx, "s.in", step*burst, (step+1)*burst, strconv.Itoa)
		})
	})
	db = disturb(b, db, dir)
	n := stop() * burst
	eventually(t, db.Flush)
	linktest.Expect(t, db, total, fmt.Sprintf("%d|%d", n, n*(n-1)/2))
	steps := b.steps("s.parts")
	linktest.Expect(t, db, "SELECT * FROM parts ORDER BY k", apply(t, steps)...)
	linktest.Expect(t, db, "SELECT count(*) FROM weir_rejected", "0")
	t.Logf("%d messages in, %d out", n, len(steps))
}

// publishAll publishes some numbers, so that the server drops any that it already has.
func (b *broker) publishAll(ctx context.Context, subject string, from, to int, body func(int) string) error {
	var acks []jetstream.PubAckFuture
	for n := from; n < to; n++ {
		ack, err := b.js.PublishAsync(subject, []byte(body(n)), jetstream.WithMsgID(strconv.Itoa(n)))
		if err != nil {
			return err
		}
		acks = append(acks, ack)
	}
	return awaitAll(ctx, acks)
}

func TestProcessKilled(t *testing.T) {
	underLoad(t, func(_ *broker, db *mview.DB, dir string) *mview.DB {
		linktest.Check(t, db.Close())
		linktest.Kill(t, dir, "", 200*time.Millisecond)
		return linktest.Open(t, dir, "")
	})
}

func TestBrokerKilled(t *testing.T) {
	underLoad(t, func(b *broker, db *mview.DB, _ string) *mview.DB {
		for kill := range *linktest.Kills {
			eventually(t, db.Flush)
			if kill == 1 { // a stream whose config has changed is still the same one
				eventually(t, func(ctx context.Context) error {
					_, err := b.js.UpdateStream(ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"s.>"}, Duplicates: 2 * time.Hour})
					return err
				})
			}
			time.Sleep(rand.N(200 * time.Millisecond))
			b.kill()
			linktest.Await(t, db, "SELECT state FROM weir_sources", "retrying")
			b.start()
		}
		t.Logf("killed the broker %d times", *linktest.Kills)
		return db
	})
}
