package pgwire_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/internal/serve/pgwire"
	"github.com/weir/weir/mview"
)

const schema = `
CREATE TABLE items (id BIGINT PRIMARY KEY, name TEXT);
CREATE SOURCE orders (at TIMESTAMPTZ, customer BIGINT, amount NUMERIC(12,2));
CREATE MATERIALIZED VIEW totals AS SELECT customer, sum(amount) AS total FROM orders GROUP BY customer;
CREATE TABLE kinds (b BOOLEAN, i2 SMALLINT, i4 INT, i8 BIGINT, f4 REAL, f8 DOUBLE PRECISION, n NUMERIC(12,2),
	s TEXT, raw BYTEA, d DATE, t TIME, ts TIMESTAMP, tz TIMESTAMPTZ, span INTERVAL, WATERMARK FOR tz AS tz);`

// endless is a query that no test outlasts.
const endless = `SELECT count(*) FROM generate_series(1, 1000000000000) AS g(n) WHERE n % 7 = 8`

type server struct {
	t      testing.TB
	db     *mview.DB
	policy *access.Policy
	port   int
	// stop drains the server.
	stop func()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func wantCode(t testing.TB, err error, code string) pgconn.PgError {
	t.Helper()
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || failure.Code != code {
		t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
	return *failure
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func start(t testing.TB, changes ...func(*access.Limits)) *server {
	policy, err := access.NewPolicy("", "")
	check(t, err)
	for _, change := range changes {
		change(&policy.Limits)
	}
	return startWith(t, policy)
}

// startGuarded needs TLS, and the password "secret", or "peek" from the reader.
func startGuarded(t testing.TB) *server {
	policy, err := access.NewPolicy("secret", "peek")
	check(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "localhost"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	policy.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	return startWith(t, policy)
}

func startWith(t testing.TB, policy *access.Policy) *server {
	db, err := mview.Open("")
	check(t, err)
	check(t, db.Exec(t.Context(), schema))
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- pgwire.Serve(ctx, l, db, policy) }()
	s := &server{t: t, db: db, policy: policy, port: l.Addr().(*net.TCPAddr).Port}
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		s.stop()
		check(t, db.Close())
		equal(t, policy.Connections(), 0)
	})
	return s
}

func (s *server) dsn(more string) string {
	return fmt.Sprintf("host=127.0.0.1 port=%d user=weir dbname=weir sslmode=prefer %s", s.port, more)
}

func (s *server) connect(more string) *pgx.Conn {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.dsn(more))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// text runs a query by itself, and returns its rows as "a,b;c,d".
func text(t testing.TB, conn *pgx.Conn, query string) string {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), query).ReadAll()
	check(t, err)
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, spell(row))
	}
	return strings.Join(rows, ";")
}

func spell(row [][]byte) string {
	var fields []string
	for _, field := range row {
		fields = append(fields, string(field))
	}
	return strings.Join(fields, ",")
}

// raw is a client that sends whatever messages a test likes.
type raw struct {
	t      testing.TB
	socket net.Conn
	*pgproto3.Frontend
}

func (s *server) dial() *raw {
	socket, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.port))
	check(s.t, err)
	check(s.t, socket.SetDeadline(time.Now().Add(time.Minute)))
	s.t.Cleanup(func() { _ = socket.Close() })
	return &raw{s.t, socket, pgproto3.NewFrontend(socket, socket)}
}

func (s *server) raw() *raw {
	r := s.dial()
	r.send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "weir"}})
	for r.next() != "Ready(I)" {
		continue
	}
	return r
}

func (r *raw) send(messages ...pgproto3.FrontendMessage) *raw {
	for _, m := range messages {
		r.Send(m)
	}
	check(r.t, r.Flush())
	return r
}

func (r *raw) query(text string) *raw { return r.send(&pgproto3.Query{String: text}) }

// next describes the next message in a word.
func (r *raw) next() string {
	message, err := r.Receive()
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		r.t.Fatal(err)
	}
	switch m := message.(type) {
	case nil:
		return "closed"
	case *pgproto3.ReadyForQuery:
		return fmt.Sprintf("Ready(%c)", m.TxStatus)
	case *pgproto3.ErrorResponse:
		return m.Severity + "(" + m.Code + ")"
	case *pgproto3.CommandComplete:
		return strings.ReplaceAll(string(m.CommandTag), " ", "_")
	case *pgproto3.DataRow:
		return "[" + spell(m.Values) + "]"
	case *pgproto3.CopyData:
		return fmt.Sprintf("%q", m.Data)
	case *pgproto3.NegotiateProtocolVersion:
		return fmt.Sprintf("Version(%x,%s)", m.NewestMinorProtocol, m.UnrecognizedOptions)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

func (r *raw) expect(words string) *raw {
	r.t.Helper()
	for i, want := range strings.Fields(words) {
		if got := r.next(); got != want {
			r.t.Fatalf("message %d of %s is %s", i+1, words, got)
		}
	}
	return r
}

// until passes over messages up to the one given.
func (r *raw) until(word string) *raw {
	r.t.Helper()
	for got := r.next(); got != word; got = r.next() {
		if got == "closed" {
			r.t.Fatal("closed before", word)
		}
	}
	return r
}
