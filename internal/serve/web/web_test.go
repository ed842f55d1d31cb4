package web_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/mview"
)

const (
	asJSON = "Content-Type: application/json"
	asCSV  = "Content-Type: text/csv"
	asForm = "Content-Type: application/x-www-form-urlencoded"

	order    = `{"at": "2024-03-01T09:15:00Z", "customer": "ada", "amount": 1.50}`
	orderCSV = "amount,customer,at\n1.50,ada,2024-03-01 09:15\n"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(io.WriteString(w, text))
	w.Close()
	return b.String()
}

// columnar returns an order as Parquet, and as an Arrow stream.
func columnar(t *testing.T) (parquet, arrow string) {
	const query = "SELECT TIMESTAMPTZ '2024-03-01 09:15' AS at, 'ada' AS customer, 1.50 AS amount"
	db, path := must(mview.Open("")), filepath.Join(t.TempDir(), "order.parquet")
	defer db.Close()
	must(db.Query(t.Context(), "COPY ("+query+") TO '"+path+"'"))
	var stream strings.Builder
	for record, err := range must(db.Query(t.Context(), query)).Arrow() {
		w := ipc.NewWriter(&stream, ipc.WithSchema(must(record, err).Schema()))
		must(0, errors.Join(w.Write(record), w.Close()))
	}
	return string(must(os.ReadFile(path))), stream.String()
}

// encodeAvroOrder returns an order as an Avro container file.
func encodeAvroOrder() string {
	schema := avro.MustParse(`{"type":"record","name":"order","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"customer","type":"string"},{"name":"amount","type":"double"}]}`)
	var file strings.Builder
	w := must(ocf.NewWriter(&file, schema))
	must(0, errors.Join(w.Encode(map[string]any{"at": int64(1709284500000), "customer": "ada", "amount": 1.5}), w.Close()))
	return file.String()
}

func TestIngest(t *testing.T) {
	s, total := serve(t, openPolicy(nil), orders), 0
	parquet, arrow := columnar(t)
	for _, c := range []struct {
		rows        int
		query, body string
		headers     []string
	}{
		{1, "", order, []string{asJSON}},
		{2, "", "[" + order + ",\n" + order + "]", []string{asJSON + "; charset=utf-8"}},
		{2, "", order + "\n" + order + "\n", []string{"Content-Type: application/x-ndjson"}},
		{1, "", orderCSV, []string{asCSV}},
		{1, "?format=csv", orderCSV, []string{asForm}},
		{1, "?delimiter=%3B&header=false&columns=customer,amount,at&timezone=Asia/Tokyo", "ada;1.50;2024-03-01 18:15\n", []string{asCSV}},
		{1, "?on_error=ignore", orderCSV + "x,ada,2024-03-01\n", []string{asCSV}},
		{1, "", gzipped(orderCSV), []string{asCSV, "Content-Encoding: gzip"}},
		{1, "", string(must(zstd.NewWriter(nil)).EncodeAll([]byte(order), nil)), []string{asJSON, "Content-Encoding: zstd"}},
		{1, "", parquet, []string{"Content-Type: application/vnd.apache.parquet"}},
		{1, "", arrow, []string{"Content-Type: application/vnd.apache.arrow.stream"}},
		{1, "", encodeAvroOrder(), []string{"Content-Type: application/avro"}},
	} {
		s.expect(200, fmt.Sprintf(`"count":%d`, c.rows), "POST /ingest/orders"+c.query, c.body, c.headers...)
		total += c.rows
	}
	s.expect(200, fmt.Sprintf("hour,customer,total\n2024-03-01 09:00:00+00,ada,%.2f\n", 1.5*float64(total)), "POST /query?format=csv", "TABLE hourly")
	s.expect(200, `weir_rejected_rows_total{relation="orders"} 1`, "GET /metrics", "")
}

func TestIngestRefusalsWriteNothing(t *testing.T) {
	s := serve(t, openPolicy(nil), orders+"CREATE SOURCE unread (x INT);")
	s.expect(415, "send Content-Type", "POST /ingest/orders", order, asForm)
	s.expect(415, "gzip", "POST /ingest/orders", order, asJSON, "Content-Encoding: br")
	s.expect(400, "line 3", "POST /ingest/orders", orderCSV+"x,ada,2024-03-01\n", asCSV)
	cut := gzipped(orderCSV + strings.Repeat("1,ada,2024-03-01\n", 100))
	s.expect(400, `"code"`, "POST /ingest/orders", cut[:len(cut)-6], asCSV, "Content-Encoding: gzip")
	s.expect(400, `delimeter`, "POST /ingest/orders?delimeter=x", orderCSV, asCSV)
	s.expect(400, "Idempotency-Key", "POST /ingest/orders", orderCSV, asCSV, "Idempotency-Key: ")
	s.expect(404, `"42P01"`, "POST /ingest/order", orderCSV, asCSV)
	s.expect(400, `"42809"`, "POST /ingest/hourly", orderCSV, asCSV)
	s.expect(409, "no view reads", "POST /ingest/unread", "x\n1\n", asCSV)
	s.expect(405, "takes POST", "GET /ingest/orders", "")
	s.expect(404, "/ingest/", "POST /orders", "")

	long := "amount,customer,at\nx,ada,2024-03-01\n" + strings.Repeat("1,ada,2024-03-01\n", 1<<20)
	eager := s.dial(fmt.Sprintf("POST /ingest/orders HTTP/1.0\r\nHost: localhost\r\n%s\r\nContent-Length: %d\r\n\r\n%s", asCSV, len(long), long))
	if got := must(io.ReadAll(eager)); !bytes.Contains(got, []byte("line 2")) {
		t.Errorf("a client that sends all before it reads got %s", got)
	}

	// The client hangs up between two rows.
	conn := s.dial("POST /ingest/orders HTTP/1.1\r\nHost: localhost\r\n" + asCSV + "\r\nContent-Length: 9999\r\n\r\n" + orderCSV)
	must(0, conn.(interface{ CloseWrite() error }).CloseWrite())
	if got := must(io.ReadAll(conn)); !bytes.Contains(got, []byte("08P01")) {
		t.Errorf("a body that was cut short gave %s", got)
	}
	s.expect(200, `"rows":[]`, "POST /query", "TABLE hourly")
}

func TestIdempotencyKey(t *testing.T) {
	s := serve(t, openPolicy(nil), orders)
	s.expect(200, `"count":1}`, "POST /ingest/orders", orderCSV, asCSV, "Idempotency-Key: a")
	s.expect(200, `"repeated":true`, "POST /ingest/orders", orderCSV, asCSV, "Idempotency-Key: a")
	s.expect(409, `\"a\"`, "POST /ingest/orders", orderCSV+"2,bob,2024-03-01\n", asCSV, "Idempotency-Key: a")
	s.expect(200, `{"sum":1.50}`, "POST /query", "SELECT sum(total) FROM hourly")
	s.expect(400, "Idempotency-Key", "POST /query", "INSERT INTO orders VALUES (now(), 'ada', 1)", "Idempotency-Key: b")
}

func TestQuery(t *testing.T) {
	s := serve(t, openPolicy(nil), "CREATE TABLE t (id BIGINT PRIMARY KEY, name VARCHAR);")
	for _, c := range []struct {
		query, body, header string
		status              int
		want                string
	}{
		{"", `{"sql": "INSERT INTO t VALUES ($1, $2), (2, $3)", "params": [9007199254740993, "'; --", null]}`, asJSON, 200, `{"tag":"INSERT 0 2","count":2}`},
		{"", `{"sql": "SELECT * FROM t WHERE id = $1 AND $2", "params": [9007199254740993, true]}`, asJSON, 200, `{"id":9007199254740993,"name":"'; --"}`},
		{"", "SELECT 1 + 1 AS n", asForm, 200, `{"columns":[{"name":"n","type":"integer"}],"rows":[` + "\n" + `{"n":2}`},
		{"", "SELECT * FROM t WHERE id = 2", "Accept: text/csv", 200, "id,name\n2,\n"},
		{"?format=jsonl", "SELECT * FROM t WHERE id = 2", asForm, 200, `{"id":2,"name":null}` + "\n"},
		{"?format=arrays", "SELECT id, id, name FROM t ORDER BY 1", asForm, 200, `[["2","2",null],["9007199254740993","9007199254740993","'; --"]]}`},
		{"?format=arrays&limit=2", "SELECT * FROM generate_series(1, 1000000000)", asForm, 200, `[["1"],["2"]],"truncated":true}`},
		{"?format=arrays&limit=2", "SELECT * FROM generate_series(1, 2)", asForm, 200, `[["1"],["2"]]}`},
		{"?timezone=Asia/Tokyo", "SELECT now()", asForm, 200, "2024-03-01 21:00:00+09"},
		{"", "DROP TABLE IF EXISTS u; SELECT 1", asForm, 200, `"notices":["`},
		{"", "SELECT 'é';\nSELECT 'ü', namex FROM t", asForm, 400, `"position":25}`},
		{"", "SELECT namex FROM t", asForm, 400, `"hint":"`},
		{"", "SELECT 1 / (id - 2) FROM t", asForm, 400, `"22012"`},
		{"", "INSERT INTO t VALUES (3); INSERT INTO t VALUES (2)", asForm, 409, `"23505"`},
		{"", "BEGIN; INSERT INTO t VALUES (3)", asForm, 400, "rolled back"},
		{"", "BEGIN; INSERT INTO t VALUES (4); COMMIT", asForm, 200, "COMMIT"},
		{"?format=arrays", "SELECT id FROM t WHERE id < 9 ORDER BY 1", asForm, 200, `[["2"],["4"]]`},
		{"", "SUBSCRIBE TO t", asForm, 400, "/subscribe/"},
		{"", "COPY t FROM 'rows.csv'", asForm, 403, `"42501"`},
		{"", " -- nothing", asForm, 400, "no statement"},
		{"", "SELECT '\xff'", asForm, 400, "UTF-8"},
		{"", `{"sql": "SELECT 1"}`, asForm, 415, "application/json"},
		{"", `{"query": "SELECT 1"}`, asJSON, 400, "unknown field"},
		{"", `{"sql": "SELECT 1"} {}`, asJSON, 400, "more after"},
		{"", `{"sql": "SELECT $1", "params": [[1]]}`, asJSON, 400, "must be a string"},
		{"", `{"sql": "SELECT $1", "params": [1, 2]}`, asJSON, 400, "2 were given"},
		{"?format=xml", "SELECT 1", asForm, 400, "unknown format"},
		{"?fromat=csv", "SELECT 1", asForm, 400, "unknown parameter"},
		{"?limit=-1", "SELECT 1", asForm, 400, "limit"},
	} {
		s.expect(c.status, c.want, "POST /query"+c.query, c.body, c.header)
	}
}

func TestErrorInMidStreamBreaksTheResponse(t *testing.T) {
	s := serve(t, openPolicy(nil), "")
	for _, format := range []string{"json", "arrays", "jsonl", "csv"} {
		got, err := io.ReadAll(s.open("POST /query?format="+format, "SELECT i, 1 / (100000 - i) FROM generate_series(1, 100000) AS g (i)").Body)
		if err == nil || json.Valid(got) || !bytes.HasSuffix(got, []byte(`"division by zero"}}`+"\n")) {
			t.Errorf("%s: read error %v, and the body ends %q", format, err, got[max(0, len(got)-100):])
		}
	}
}

// follow returns what gives a subscription's events, each as its fields.
func (s *site) follow(path string, headers ...string) func() map[string]string {
	lines := bufio.NewScanner(s.open("GET "+path, "", headers...).Body)
	return func() map[string]string {
		event := map[string]string{}
		for lines.Scan() && (lines.Text() != "" || len(event) == 0) {
			if name, value, ok := strings.Cut(lines.Text(), ": "); ok {
				event[name] = value
			}
		}
		return event
	}
}

func TestSubscribe(t *testing.T) {
	s := serve(t, openPolicy(nil), `CREATE TABLE "a""/b" (op VARCHAR PRIMARY KEY, n INT); INSERT INTO "a""/b" VALUES (E'x\r\n\nevent: y', 1);`)
	const path = "/subscribe/a%22%2Fb"
	next := s.follow(path)
	expect := func(name, data string) string {
		t.Helper()
		event := next()
		if event["event"] != name || !strings.Contains(event["data"], data) {
			t.Fatalf("got %q, want %s with %s", event, name, data)
		}
		return event["id"]
	}
	expect("snapshot", `event: y","n":1}`)
	ready := expect("ready", "{}")
	s.exec(`UPDATE "a""/b" SET n = 2; DELETE FROM "a""/b"`)
	updated := expect("update", `"n":2`)
	expect("delete", `"n":2`)

	next = s.follow(path + "?cursor=" + ready)
	expect("update", `"n":2`)
	next = s.follow(path+"?cursor="+ready, "Last-Event-ID: "+updated)
	expect("delete", `"n":2`)
	next = s.follow(path, "Last-Event-ID: abc-1")
	expect("failure", `"72000"`)
	next = s.follow(path, "Last-Event-ID: '; DROP TABLE x; --")
	expect("failure", "is not a cursor")
	s.expect(404, `"42P01"`, "GET /subscribe/nothing", "")

	next = s.follow(path)
	expect("ready", "{}")
	s.stop()
	expect("", "")
}

func TestMetrics(t *testing.T) {
	s := serve(t, openPolicy(nil), orders+`
		CREATE MATERIALIZED VIEW strict WITH (late = 'reject') AS SELECT window_start, count(*) FROM TUMBLE(orders, at, INTERVAL '1 hour') GROUP BY 1;
		CREATE MATERIALIZED VIEW daily AS SELECT window_start, count(*) FROM TUMBLE(orders, at, INTERVAL '1 day') GROUP BY 1;
		CREATE CQ report RESAMPLE EVERY 1h BEGIN SELECT count(*) AS n INTO reports FROM orders END;
		CREATE MATERIALIZED VIEW inverses AS SELECT sum(1 / (n - 1)) FROM reports WHERE time >= '2024-03-01 12:00';
		INSERT INTO orders VALUES ('2024-03-01 11:30', 'ada', 1), ('2024-03-01 08:00', 'ada', 1);
		INSERT INTO orders VALUES ('2024-03-01 11:00', 'ada', 1), ('2024-03-01 10:59:59', 'ada', 1), (NULL, 'ada', 1);
		INSERT INTO orders VALUES ('2024-03-01 09:00', 'ada', 1), ('2024-03-01 11:10', 'ada', 1);
		INSERT INTO orders VALUES ('2024-03-01 09:00', 'ada', 1);`)
	expect := func(lines ...string) {
		t.Helper()
		got := s.expect(200, "go_goroutines", "GET /metrics", "")
		for _, line := range lines {
			if !strings.Contains(got, "\nweir_"+line+"\n") {
				t.Errorf("no %s in\n%s", line, got)
			}
		}
	}
	expect(`rows_written_total{relation="orders"} 8`, `late_rows_total{view="hourly"} 3`, `late_rows_total{view="strict"} 3`,
		`late_rows_total{view="daily"} 0`, `late_rows_total{view="reports"} 7`,
		`rejected_rows_total{relation="hourly"} 0`, `rejected_rows_total{relation="strict"} 3`,
		`watermark_lag_seconds{view="hourly"} 1800`, `schedule_lag_seconds{view="reports"} 0`, "writable 1")
	if got := s.expect(200, `weir_node_rows_total{node="1",view="hourly"}`, "GET /metrics", ""); strings.Contains(got, "weir_commit_duration_seconds_count 0") {
		t.Error("no commit was timed")
	}
	// The run at 13:00 makes the view above divide by zero, and stays due.
	s.exec("INSERT INTO orders VALUES ('2024-03-01 12:00', 'ada', 1); ADVANCE CLOCK TO '2024-03-01 13:01'")
	expect(`schedule_lag_seconds{view="reports"} 60`)
	s.expect(200, "division by zero", "GET /overview", "")

	s.expect(200, "ok", "GET /healthz", "")
	must(0, s.db.Close())
	s.expect(503, "takes no writes", "GET /healthz", "")
	expect("writable 0")
}
