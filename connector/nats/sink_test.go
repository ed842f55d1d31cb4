//go:build integration

package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connector/internal/linktest"
)

// step is a message of a sink whose view has the columns k and n.
type step struct {
	Op  string
	Seq int64
	Row struct{ K, N int64 }
	key string
}

// steps returns all that a subject of S has.
func (b *broker) steps(subject string) (steps []step) {
	var consumer jetstream.Consumer
	eventually(b.t, func(ctx context.Context) (err error) {
		consumer, err = b.js.CreateConsumer(ctx, "S", jetstream.ConsumerConfig{FilterSubject: subject, AckPolicy: jetstream.AckNonePolicy})
		return err
	})
	messages, err := consumer.Messages()
	linktest.Check(b.t, err)
	defer messages.Stop()
	for range consumer.CachedInfo().NumPending {
		m, err := messages.Next()
		linktest.Check(b.t, err)
		s := step{key: m.Headers().Get(keyHeader)}
		linktest.Check(b.t, json.Unmarshal(m.Data(), &s))
		steps = append(steps, s)
	}
	return steps
}

// apply checks that changes come in order, none twice and none missing, and returns the rows that they leave.
func apply(t *testing.T, steps []step) (lines []string) {
	rows := map[int64]step{}
	for i, s := range steps {
		if s.Op != "snapshot" && s.Op != "ready" && s.Seq != steps[i-1].Seq+1 || s.Op != "ready" && s.key != fmt.Sprintf(`{"k":%d}`, s.Row.K) {
			t.Fatalf("%+v is followed by %+v", steps[max(i-1, 0)], s)
		}
		switch s.Op {
		case "ready":
			maps.DeleteFunc(rows, func(_ int64, row step) bool { return row.Seq < s.Seq })
		case "delete":
			delete(rows, s.Row.K)
		default:
			rows[s.Row.K] = s
		}
	}
	for _, k := range slices.Sorted(maps.Keys(rows)) {
		lines = append(lines, fmt.Sprintf("%d|%d", k, rows[k].Row.N))
	}
	return lines
}

func (b *broker) sink(view string) string {
	return fmt.Sprintf("CREATE SINK %[1]s_out FROM %[1]s WITH (connector = 'nats', url = '%s', subject = 's.%[1]s', flush_every = '50ms');", view, b.address)
}

func TestSink(t *testing.T) {
	b := startBroker(t, "max_payload: 4096")
	b.create(jetstream.StreamConfig{})
	var rows []string
	for k := range 3 * window {
		rows = append(rows, fmt.Sprintf("(%d, 0)", k))
	}
	db := linktest.Open(t, t.TempDir(), `CREATE TABLE t (k int PRIMARY KEY, n int); CREATE TABLE alike (k int); CREATE TABLE big (s text);
		INSERT INTO alike VALUES (1), (1), (1); INSERT INTO t VALUES `+strings.Join(rows, ",")+";"+b.sink("t")+b.sink("alike")+b.sink("big")+
		"FLUSH; DELETE FROM t WHERE k > 2; UPDATE t SET n = 5 WHERE k = 1; FLUSH")
	if got := apply(t, b.steps("s.t")); !slices.Equal(got, []string{"0|0", "1|5", "2|0"}) {
		t.Errorf("got %q", got)
	}
	if got := b.steps("s.alike"); len(got) != 4 {
		t.Errorf("rows that are alike were taken for repeats: %+v", got)
	}
	linktest.Refused(t, db, "INSERT INTO big VALUES (repeat('x', 5000)); FLUSH", "max_payload is 4096")
}
