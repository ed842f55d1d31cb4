package web_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// BenchmarkRequests times one client's requests to a database in memory.
func BenchmarkRequests(b *testing.B) {
	for _, c := range []struct {
		name, path, contentType, body string
		rows                          int
	}{
		{"one row", "/ingest/orders", "application/json", order, 1},
		{"JSON Lines", "/ingest/orders", "application/x-ndjson", strings.Repeat(order+"\n", 100_000), 100_000},
		{"CSV", "/ingest/orders", "text/csv", orderCSV + strings.Repeat("1.50,ada,2024-03-01 09:15\n", 99_999), 100_000},
		{"point read", "/query", "application/json", `{"sql": "SELECT * FROM hourly WHERE customer = $1", "params": ["ada"]}`, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := serve(b, openPolicy(nil), orders+"INSERT INTO orders VALUES (now(), 'ada', 1)")
			for b.Loop() {
				response := must(http.Post(s.url+c.path, c.contentType, strings.NewReader(c.body)))
				must(io.Copy(io.Discard, response.Body))
				if response.Body.Close(); response.StatusCode != http.StatusOK {
					b.Fatal(response.Status)
				}
			}
			b.ReportMetric(float64(b.N*c.rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
