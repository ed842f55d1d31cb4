package web_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/internal/serve/web"
	"github.com/weir/weir/mview"
)

const orders = `
CREATE SOURCE orders (at TIMESTAMPTZ, customer VARCHAR, amount NUMERIC(30,2));
CREATE MATERIALIZED VIEW hourly AS SELECT window_start AS hour, customer, sum(amount) AS total
	FROM TUMBLE(orders, at, INTERVAL '1 hour') GROUP BY 1, 2;`

type site struct {
	testing.TB
	db     *mview.DB
	policy *access.Policy
	url    string
	client *http.Client
	// stop drains the server, and waits for it.
	stop func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openPolicy(limit func(*access.Limits)) *access.Policy {
	p := must(access.NewPolicy("", ""))
	if limit != nil {
		limit(&p.Limits)
	}
	return p
}

// serve starts a server whose clock stands at noon on 2024-03-01.
func serve(t testing.TB, p *access.Policy, script string) *site {
	db := must(mview.Open("", mview.Nodes(2), mview.Files(""), mview.ManualClock(time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC))))
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- web.Serve(ctx, l, db, p) }()
	s := &site{TB: t, db: db, policy: p, url: "http://" + l.Addr().String(), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		s.stop()
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	s.exec(script)
	return s
}

func (s *site) exec(script string) {
	s.Helper()
	if err := s.db.Exec(s.Context(), script); err != nil {
		s.Fatal(err)
	}
}

// open sends a request such as "GET /healthz", with headers such as "Accept: text/csv".
func (s *site) open(line, body string, headers ...string) *http.Response {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, s.url+path, strings.NewReader(body)))
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			r.Host = value
		case "Login":
			user, password, _ := strings.Cut(value, ":")
			r.SetBasicAuth(user, password)
		default:
			r.Header.Add(name, value)
		}
	}
	response, err := s.client.Do(r)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { response.Body.Close() })
	return response
}

// expect checks a response's status, and that its body has a text.
func (s *site) expect(status int, text, line, body string, headers ...string) string {
	s.Helper()
	response := s.open(line, body, headers...)
	got := must(io.ReadAll(response.Body))
	if response.StatusCode != status || !strings.Contains(string(got), text) {
		s.Errorf("%s %.80q %q:\n got %d %.2000s\nwant %d %s", line, body, headers, response.StatusCode, got, status, text)
	}
	if response.Header.Get("Content-Type") == "application/json" && !json.Valid(got) {
		s.Errorf("%s %.80q: the response is not JSON: %s", line, body, got)
	}
	return string(got)
}

// dial sends the start of a request, and leaves the connection to the test.
func (s *site) dial(text string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	s.Cleanup(func() { conn.Close() })
	must(io.WriteString(conn, text))
	return conn
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}
