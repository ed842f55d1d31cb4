package web_test

import (
	"io"
	"testing"
)

func TestWritesReportRejectedRows(t *testing.T) {
	s := serve(t, openPolicy(nil), `CREATE SOURCE events (at TIMESTAMPTZ);
		CREATE MATERIALIZED VIEW strict WITH (late = 'reject') AS SELECT window_start, count(*) FROM TUMBLE(events, at, 1h) GROUP BY 1;
		INSERT INTO events VALUES ('2020-03-09')`)
	const insert = "INSERT INTO events VALUES ('2020-03-01');"
	s.expect(200, `"count":3,"rejected":2,"notices":["2 rows were rejected by \"strict\"`, "POST /ingest/events", "at\n2020-03-01\n2020-03-02\n2020-03-09\n", "Content-Type: text/csv")
	s.expect(200, `"rejected":1,`, "POST /query", insert)
	s.expect(200, `"rejected":2,`, "POST /query", insert+insert)
	s.expect(200, `1 row was rejected`, "POST /query", insert+"SELECT 1")
	response := s.open("POST /query?format=csv", insert+"SELECT 1")
	if got := response.Header.Get("Weir-Rejected"); got != "1" {
		t.Errorf("the Weir-Rejected header is %q, expected 1", got)
	}
}

func TestLongResultReportsRejectedRowsInATrailer(t *testing.T) {
	s := serve(t, openPolicy(nil), `CREATE SOURCE events (at DATE);
		CREATE MATERIALIZED VIEW strict WITH (late = 'reject') AS SELECT window_start, count(*) FROM TUMBLE(events, at, 1d) GROUP BY 1;
		INSERT INTO events VALUES ('2020-03-09')`)
	response := s.open("POST /query?format=csv", "INSERT INTO events VALUES ('2020-03-01'); SELECT * FROM generate_series(1, 100000)")
	must(io.ReadAll(response.Body))
	if got := response.Trailer.Get("Weir-Rejected"); got != "1" {
		t.Errorf("the Weir-Rejected trailer is %q, expected 1", got)
	}
}
