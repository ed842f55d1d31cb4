package web_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/serve/access"
)

var guarded = []string{"POST /query", "POST /ingest/orders", "GET /subscribe/hourly", "GET /metrics", "GET /overview"}

func TestLogins(t *testing.T) {
	s := serve(t, must(access.NewPolicy("main-secret", "read-secret")), orders)
	const writer, reader = "Login: weir:main-secret", "Login: reader:read-secret"
	for _, line := range append(guarded, "GET /", "GET /assets/app.js") {
		if response := s.open(line, ""); response.StatusCode != 401 || !strings.HasPrefix(response.Header.Get("WWW-Authenticate"), "Basic") {
			t.Errorf("%s with no login: %s", line, response.Status)
		}
	}
	s.expect(200, "ok", "GET /healthz", "")
	s.expect(401, `"28P01"`, "POST /query", "SELECT 1", "Login: weir:read-secret")
	s.expect(200, `"count":1`, "POST /ingest/orders", orderCSV, asCSV, writer)
	s.expect(403, `"25006"`, "POST /ingest/orders", orderCSV, asCSV, reader)
	s.expect(403, `"25006"`, "POST /query", "DROP SOURCE orders CASCADE", reader)
	s.expect(200, `"total":1.50`, "POST /query", "TABLE hourly", reader)
	s.expect(200, "<title>", "GET /", "", reader)
	s.expect(200, `"hourly"`, "GET /overview", "", reader)
	if event := s.follow("/subscribe/hourly", reader)(); event["event"] != "snapshot" {
		t.Errorf("the reader's subscription gave %q", event)
	}
}

func TestOtherOriginsAndHostsAreRefused(t *testing.T) {
	s := serve(t, openPolicy(nil), orders)
	for _, line := range guarded {
		for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.test", "Origin: null"} {
			s.expect(403, "another origin", line, "", header)
		}
		s.expect(421, "other.test", line, "", "Host: other.test:8433", "Sec-Fetch-Site: same-origin")
	}
	s.expect(421, "does not answer", "GET /", "", "Host: localhost.other.test")
	for _, header := range []string{"Host: localhost:1", "Host: [::1]:8433", "Origin: " + s.url, "Sec-Fetch-Site: same-origin"} {
		s.expect(200, "rows", "POST /query", "SELECT 1", header)
	}
	// A link to the dashboard may be followed, but the page cannot be framed.
	page := s.open("GET /", "", "Sec-Fetch-Site: cross-site")
	if page.StatusCode != 200 || !strings.Contains(page.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Errorf("the page gave %s and %q", page.Status, page.Header)
	}
	if preflight := s.open("OPTIONS /query", "", "Origin: http://other.test"); preflight.Header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("a preflight was allowed")
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // its certificate is for example.com and 127.0.0.1
	defer lender.Close()
	p := openPolicy(nil)
	p.TLS = &tls.Config{Certificates: lender.TLS.Certificates}
	s := serve(t, p, "")
	if plain := s.open("GET /healthz", ""); plain.StatusCode != 400 {
		t.Errorf("plain HTTP gave %s", plain.Status)
	}
	s.url, s.client = strings.Replace(s.url, "http", "https", 1), lender.Client()
	s.expect(200, "rows", "POST /query", "SELECT 1")
	s.expect(200, "rows", "POST /query", "SELECT 1", "Host: example.com")
	s.expect(421, "certificate", "POST /query", "SELECT 1", "Host: other.test")
}

func TestSizeLimits(t *testing.T) {
	s := serve(t, openPolicy(func(l *access.Limits) { l.MessageBytes = 64 }), orders)
	rows := orderCSV + strings.Repeat("1,ada,2024-03-01\n", 100)
	s.expect(413, "64 B", "POST /query", "SELECT 1"+strings.Repeat(" ", 64))
	s.expect(413, "1.0 KiB", "POST /ingest/orders", rows, asCSV)
	unsized := must(s.client.Post(s.url+"/ingest/orders", "text/csv", io.MultiReader(strings.NewReader(rows))))
	defer unsized.Body.Close()
	if unsized.StatusCode != 413 {
		t.Errorf("a chunked body gave %s", unsized.Status)
	}
	s.expect(200, `"rows":[]`, "POST /query", "TABLE hourly")
	if long := s.open("GET /healthz", "", "Cookie: "+strings.Repeat("x", 80<<10)); long.StatusCode != 431 {
		t.Errorf("a long header gave %s", long.Status)
	}
}

func TestStalledClientsAreDropped(t *testing.T) {
	brief := func(l *access.Limits) { l.Stall, l.Handshake, l.Idle = 2*time.Second, 2*time.Second, time.Second }
	s := serve(t, openPolicy(brief), orders+`
		CREATE TABLE big AS SELECT i, repeat('x', 4000) AS text FROM generate_series(1, 8000) AS g (i);`)
	const post = " HTTP/1.1\r\nHost: localhost\r\n" + asCSV + "\r\nContent-Length: "
	const endless = "SELECT * FROM generate_series(1, 1000000000)"
	upload := s.dial("POST /ingest/orders" + post + "999\r\n\r\n" + orderCSV)
	s.dial("POST /nowhere" + post + "999\r\n\r\n")
	s.dial("GET /healthz HTTP/1.1\r\n")
	s.dial("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
	for _, unread := range []string{fmt.Sprint("POST /query", post, len(endless), "\r\n\r\n", endless), "GET /subscribe/big HTTP/1.1\r\nHost: localhost\r\n\r\n"} {
		must(s.dial(unread).Read(make([]byte, 1)))
	}
	if got := string(must(io.ReadAll(upload))); !strings.HasPrefix(got, "HTTP/1.1 408") {
		t.Errorf("a stalled upload gave %s", got)
	}
	s.eventually("all are dropped", func() bool { return s.policy.Connections() == 0 })

	// A quiet view is no stall, and nothing of the upload was kept.
	lines := bufio.NewScanner(s.open("GET /subscribe/hourly", "").Body)
	for keepAlives := 0; keepAlives < 3; {
		if !lines.Scan() || strings.Contains(lines.Text(), "snapshot") {
			t.Fatalf("got %q, %v", lines.Text(), lines.Err())
		}
		if lines.Text() == ":" {
			keepAlives++
		}
	}
}

// upload returns once the server is reading the body of a load.
func (s *site) upload() (net.Conn, *bufio.Reader) {
	conn := s.dial(fmt.Sprintf("POST /ingest/orders HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n%s\r\nContent-Length: %d\r\n\r\n", asCSV, len(orderCSV)))
	replies := bufio.NewReader(conn)
	must(http.ReadResponse(replies, nil))
	return conn, replies
}

func TestDrainLetsALoadFinish(t *testing.T) {
	s := serve(t, openPolicy(func(l *access.Limits) { l.Drain = time.Hour }), orders)
	next := s.follow("/subscribe/hourly")
	conn, replies := s.upload()
	go s.stop()
	for len(next()) > 0 { // until the drain has ended it
	}
	must(io.WriteString(conn, orderCSV))
	if response := must(http.ReadResponse(replies, nil)); response.StatusCode != 200 {
		t.Errorf("the load gave %s", response.Status)
	}
}

func TestDrainHasALimit(t *testing.T) {
	s := serve(t, openPolicy(func(l *access.Limits) { l.Drain, l.Stall = 10*time.Millisecond, time.Hour }), orders)
	s.upload()
	if s.stop(); s.policy.Connections() != 0 {
		t.Error("a connection outlived the server")
	}
}
