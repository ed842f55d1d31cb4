package kafka_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connector/internal/linktest"
)

type step struct {
	Op  string
	Seq int64
	Row json.RawMessage
}

// written returns each partition of "out" as lines of key, op and row, and checks that numbers never fall.
func (c *cluster) written() (lines [][]string) {
	var left int64
	for _, p := range c.PartitionInfos("out") {
		lines, left = append(lines, nil), left+p.HighWatermark
	}
	last := make([]int64, len(lines))
	for consumer := c.connect(kgo.ConsumeTopics("out")); left > 0; {
		fetches := consumer.PollFetches(c.t.Context())
		check(c.t, fetches.Err())
		for _, r := range fetches.Records() {
			s := step{Op: "tombstone"}
			if left--; r.Value == nil {
				check(c.t, json.Unmarshal(r.Headers[0].Value, &s.Seq))
			} else {
				check(c.t, json.Unmarshal(r.Value, &s))
			}
			if s.Seq < last[r.Partition] {
				c.t.Errorf("%s follows number %d", r.Value, last[r.Partition])
			}
			last[r.Partition], lines[r.Partition] = s.Seq, append(lines[r.Partition], strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key, s.Op, s.Row)))
		}
	}
	return lines
}

const table = "CREATE TABLE t (k INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a');"

func TestSinkSendsEachStep(t *testing.T) {
	for more, deleted := range map[string]string{"": `{"k":1} delete {"k":1,"v":"b\""}`, ", tombstones = true": `{"k":1} tombstone`} {
		c, dir := start(t, 1), t.TempDir()
		db := linktest.Open(t, dir, table+"CREATE SINK o FROM t"+c.with("out", more)+`FLUSH; UPDATE t SET v = 'b"'; FLUSH`)
		check(t, db.Close())
		linktest.Open(t, dir, "DELETE FROM t; INSERT INTO t VALUES (2, NULL); FLUSH")
		want := [][]string{{`{"k":1} snapshot {"k":1,"v":"a"}`, `"ready" ready null`, `{"k":1} update {"k":1,"v":"b\""}`, deleted, `{"k":2} insert {"k":2,"v":null}`}}
		if diff := cmp.Diff(want, c.written()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestSinkKeepsARowInOnePartition(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"PRIMARY KEY", ""} {
		c := start(t, 4)
		linktest.Open(t, "", "CREATE TABLE t (k INT "+key+"); CREATE SINK o FROM t"+c.with("out", "")+
			"FLUSH; INSERT INTO t SELECT * FROM generate_series(1, 200); DELETE FROM t; FLUSH")
		steps := 0
		for p, lines := range c.written() {
			if len(lines) < 10 || lines[0] != `"ready" ready null` {
				t.Fatalf("partition %d has %q", p, lines)
			}
			for i, line := range lines {
				if steps++; strings.Contains(line, "insert") && !slices.Contains(lines[i:], strings.Replace(line, "insert", "delete", 1)) {
					t.Errorf("no delete follows %s", line)
				}
			}
		}
		if steps != 404 {
			t.Errorf("there are %d steps", steps)
		}
	}
}

func TestSinkShowsWhatItCannotSend(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	db := linktest.Open(t, "", table+"CREATE SINK o FROM t"+c.with("out", ", max_message_bytes = 2000")+"FLUSH; INSERT INTO t VALUES (2, repeat('x', 3000))")
	fails(t, db.Flush(t.Context()), "22001", `{"op":"insert"`)
	for refusal, code := range map[*kerr.Error]string{kerr.MessageTooLarge: "22001", kerr.TopicAuthorizationFailed: "42501"} {
		fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: refusal, Count: -1})
		check(t, db.Exec(t.Context(), "ALTER SINK o RESET (max_message_bytes)"))
		fails(t, db.Flush(t.Context()), code, refusal.Message)
		check(t, db.Exec(t.Context(), "ALTER SINK o SET (max_message_bytes = 2000)"))
		fault.Remove()
	}
	check(t, db.Exec(t.Context(), "ALTER SINK o RESET (max_message_bytes); FLUSH"))
	if got := c.written()[0]; len(got) != 3 {
		t.Errorf("got %.80q", got)
	}

	check(t, c.DeleteTopic("out"))
	check(t, db.Exec(t.Context(), "DELETE FROM t"))
	linktest.Await(t, db, "SELECT state, error FROM weir_sinks", `failed|kafka: topic "out" does not exist`)
}
