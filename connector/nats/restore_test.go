//go:build integration

package nats

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connector/internal/linktest"
)

// streamBackup is the server's snapshot of stream S, as `nats stream backup` takes it.
type streamBackup struct {
	Config json.RawMessage `json:"config"`
	State  json.RawMessage `json:"state"`
	chunks [][]byte
}

// sendRequest decodes the response into result, and fails the test if it has an error.
func (b *broker) sendRequest(subject string, body []byte, result any) {
	b.t.Helper()
	reply, err := b.js.Conn().RequestWithContext(b.t.Context(), subject, body)
	linktest.Check(b.t, err)
	if len(reply.Data) == 0 {
		return
	}
	var response struct{ Error *jetstream.APIError }
	linktest.Check(b.t, errors.Join(json.Unmarshal(reply.Data, &response), json.Unmarshal(reply.Data, result)))
	if response.Error != nil {
		b.t.Fatal(response.Error)
	}
}

func (b *broker) backUpStream() (backup streamBackup) {
	inbox, err := b.js.Conn().SubscribeSync(nats.NewInbox())
	linktest.Check(b.t, err)
	b.sendRequest("$JS.API.STREAM.SNAPSHOT.S", fmt.Appendf(nil, `{"deliver_subject":%q}`, inbox.Subject), &backup)
	for {
		chunk, err := inbox.NextMsgWithContext(b.t.Context())
		linktest.Check(b.t, err)
		if len(chunk.Data) == 0 {
			return backup
		}
		backup.chunks = append(backup.chunks, chunk.Data)
		if chunk.Reply != "" {
			linktest.Check(b.t, chunk.Respond(nil))
		}
	}
}

func (b *broker) restoreStream(backup streamBackup) {
	linktest.Check(b.t, b.js.DeleteStream(b.t.Context(), "S"))
	request, err := json.Marshal(backup)
	linktest.Check(b.t, err)
	var response struct {
		Subject string `json:"deliver_subject"`
	}
	b.sendRequest("$JS.API.STREAM.RESTORE.S", request, &response)
	for _, chunk := range append(backup.chunks, nil) {
		b.sendRequest(response.Subject, chunk, new(struct{}))
	}
}

func TestRestoredStreamCountsEachMessageOnce(t *testing.T) {
	for _, c := range []struct{ name, options, expected string }{
		{"error", "", "4|15"},
		{"skip", ", on_expired = 'skip'", "4|15"},
		{"latest", ", start = 'latest'", "3|14"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, directory := startBroker(t, ""), t.TempDir()
			b.create(jetstream.StreamConfig{})
			b.publish("s.a", "1")
			db := linktest.Open(t, directory, b.source(c.options))
			b.publish("s.a", "2")
			linktest.Check(t, errors.Join(db.Flush(t.Context()), db.Close()))
			b.publish("s.a", "4")
			b.restoreStream(b.backUpStream())
			b.publish("s.a", "8")

			db = linktest.Open(t, directory, "CREATE MATERIALIZED VIEW later AS SELECT count(*), sum(n) FROM s")
			linktest.Expect(t, db, total, c.expected)
			linktest.Expect(t, db, "SELECT * FROM later", c.expected)
			linktest.Expect(t, db, "SELECT partitions, rejected_rows FROM weir_sources", "1|0")
		})
	}
}

func TestStreamRestoredFromAnOlderBackup(t *testing.T) {
	b := startBroker(t, "")
	b.create(jetstream.StreamConfig{})
	b.publish("s.a", "1", "2")
	backup := b.backUpStream()
	b.publish("s.a", "4")
	db := linktest.Open(t, t.TempDir(), b.source("")+"FLUSH")
	b.restoreStream(backup)
	b.publish("s.a", "8", "16")
	linktest.Await(t, db, "SELECT state FROM weir_sources WHERE error LIKE '%lost its newest%'", "failed")
	linktest.Await(t, db, total, "3|7")
	linktest.Check(t, db.Exec(t.Context(), "ALTER SOURCE s SET (on_expired = 'skip')"))
	linktest.Expect(t, db, total, "5|31")
	linktest.Expect(t, db, "SELECT reason LIKE '%lost its newest%' FROM weir_rejected", "t")
}
