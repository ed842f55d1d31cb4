package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/connector/webhook"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

func TestMain(m *testing.M) { linktest.Main(m, webhook.Connector()) }

const table = "CREATE TABLE t (k BIGINT PRIMARY KEY, s TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');"

type step struct {
	Op  string
	Seq int64
	Row struct {
		K int
		S string
	}
}

// receiver keeps a copy of the table, by the documented rules. Gate may answer in its place.
type receiver struct {
	*httptest.Server
	mu     sync.Mutex
	bodies map[string]string
	latest map[int]step
	ready  int64
}

func newReceiver(t *testing.T, gate func(w http.ResponseWriter, r *http.Request, body []byte) (answered bool)) *receiver {
	c := &receiver{bodies: map[string]string{}, latest: map[int]step{}}
	c.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || gate != nil && gate(w, r, body) {
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		key := r.Header.Get("Idempotency-Key")
		var steps []step
		if before, seen := c.bodies[key]; seen && before != string(body) || json.Unmarshal(body, &steps) != nil {
			t.Errorf("key %s had %s, and now %s", key, before, body)
		}
		c.bodies[key] = string(body)
		for _, s := range steps {
			if s.Op == "ready" {
				c.ready = max(c.ready, s.Seq)
			} else if s.Seq > c.latest[s.Row.K].Seq {
				c.latest[s.Row.K] = s
			}
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *receiver) check(t *testing.T, db *mview.DB) {
	t.Helper()
	linktest.Check(t, db.Flush(t.Context()))
	c.mu.Lock()
	defer c.mu.Unlock()
	var rows []string
	for _, k := range slices.Sorted(maps.Keys(c.latest)) {
		if s := c.latest[k]; s.Op != "delete" && s.Seq >= c.ready {
			rows = append(rows, fmt.Sprint(k, "|", s.Row.S))
		}
	}
	linktest.Expect(t, db, "SELECT * FROM t ORDER BY k", rows...)
}

func TestSignedBoundedBatchesOverTLS(t *testing.T) {
	c := newReceiver(t, func(_ http.ResponseWriter, r *http.Request, body []byte) bool {
		mac := hmac.New(sha256.New, []byte("key"))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || r.Header.Get("Authorization") != "Bearer abc" {
			t.Error(r.Header)
		}
		if n := strings.Count(string(body), `"op"`); n > 2 || len(body) > 1e6 {
			t.Errorf("%d steps in %d bytes", n, len(body))
		}
		return false
	})
	c.StartTLS()
	db := linktest.Open(t, "", table+"INSERT INTO t VALUES (4, 'd'), (5, 'e')")
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw}))
	linktest.Check(t, db.CreateSink(t.Context(), "a\r\nb", "t",
		webhook.Sink{URL: c.URL, Authorization: "Bearer abc", Secret: "whsec_a2V5", BatchRows: 2, TLS: &webhook.TLS{CA: ca}}.Link()))
	c.check(t, db)
	// The libraries that receivers use take the same key with or without its prefix.
	linktest.Check(t, db.Exec(t.Context(), "ALTER SINK \"a\r\nb\" SET (secret = 'a2V5')"))
	linktest.Check(t, db.Exec(t.Context(), "UPDATE t SET s = repeat('x', 600000); DELETE FROM t WHERE k = 2"))
	c.check(t, db)
}

func TestFailuresSkipNothing(t *testing.T) {
	const hang, garble = 1, 2
	for status, want := range map[int32]string{
		307: "failed|307", 400: "failed|400", 401: "failed|401", 429: "retrying|429", 503: "retrying|503", hang: "retrying|in time", garble: "retrying|no proper HTTP",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			var answer atomic.Int32
			var failedKey atomic.Value
			c := newReceiver(t, func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
				now := answer.Load()
				if r.URL.Path != "/hidden" {
					t.Error("followed a redirect")
				}
				switch now {
				case 0:
					return false
				case hang:
					<-r.Context().Done()
				case garble:
					connection, _, _ := http.NewResponseController(w).Hijack()
					fmt.Fprint(connection, "hidden-reply\r\n\r\n")
					connection.Close()
				default:
					w.Header().Set("Location", "/elsewhere")
					http.Error(w, "hidden-reply", int(now))
				}
				failedKey.CompareAndSwap(nil, r.Header.Get("Idempotency-Key"))
				return true
			})
			c.Start()
			db := linktest.Open(t, "", table+fmt.Sprintf("CREATE SINK s FROM t WITH (connector = 'webhook', url = '%s/hidden?hidden=1'); FLUSH", c.URL))
			if answer.Store(status); status == hang {
				linktest.Check(t, db.Exec(t.Context(), "ALTER SINK s SET (timeout = '200ms')"))
			}
			linktest.Check(t, db.Exec(t.Context(), "UPDATE t SET s = 'new'"))
			state, text, _ := strings.Cut(want, "|")
			linktest.Await(t, db, "SELECT state, error LIKE '%"+text+"%', error LIKE '%hidden%' FROM weir_sinks", state+"|t|f")
			linktest.Check(t, db.Exec(t.Context(), "DELETE FROM t WHERE k = 1; ALTER SINK s SET (timeout = '1m')"))
			if answer.Store(0); status == hang {
				linktest.Check(t, db.Exec(t.Context(), "ALTER SINK s RESET (timeout)"))
			}
			linktest.Await(t, db, "SELECT state, backlog FROM weir_sinks", "running|0")
			if c.check(t, db); c.bodies[failedKey.Load().(string)] == "" {
				t.Errorf("%s was not sent again: %q", failedKey.Load(), c.bodies)
			}
		})
	}
}

// The pause holds within a batch's tries, and from the last of them to the next attempt.
func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	var times []time.Time
	var mu sync.Mutex
	c := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		if times = append(times, time.Now()); len(times) > 4 {
			return false
		} else if len(times)%3 == 1 {
			w.Header().Set("Retry-After", "2")
		}
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	c.Start()
	db := linktest.Open(t, "", table+fmt.Sprintf("CREATE SINK s FROM t WITH (connector = 'webhook', url = '%s')", c.URL))
	linktest.Await(t, db, "SELECT state FROM weir_sinks", "running")
	c.check(t, db)
	mu.Lock()
	defer mu.Unlock()
	if min(times[1].Sub(times[0]), times[4].Sub(times[3])) < 2*time.Second {
		t.Error(times)
	}
}

func TestKills(t *testing.T) {
	c, data := newReceiver(t, nil), t.TempDir()
	c.Start()
	db := linktest.Open(t, data, table+fmt.Sprintf("CREATE SINK s FROM t WITH (connector = 'webhook', url = '%s', batch_rows = 7, flush_every = '10ms')", c.URL))
	linktest.Check(t, db.Close())
	linktest.Kill(t, data, "INSERT INTO t SELECT max(k) + 1, '' FROM t; UPDATE t SET s = s || 'x'; DELETE FROM t WHERE length(s) > 9", 100*time.Millisecond)
	c.check(t, linktest.Open(t, data, ""))
}

func TestRefusals(t *testing.T) {
	c := newReceiver(t, nil)
	c.Start()
	db := linktest.Open(t, "", table)
	for _, sink := range []webhook.Sink{
		{}, {URL: "hidden"}, {URL: c.URL, Authorization: "hidden\r\nX: y"}, {URL: c.URL, Secret: "whsec_hidden!"}, {URL: c.URL, BatchRows: -1}, {URL: c.URL, TLS: &webhook.TLS{}},
	} {
		if err := db.CreateSink(t.Context(), "s", "t", sink.Link()); !fault.Is(err, fault.BadParameter) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%v: %v", sink, err)
		}
	}
}
