package pgwire_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/serve/access"
)

func (s *server) waitForNobody() {
	s.t.Helper()
	eventually(s.t, "every connection has ended", func() bool { return s.policy.Connections() == 0 })
}

func TestSubscriptionStreamsUntilCancelled(t *testing.T) {
	s := start(t, func(l *access.Limits) { l.Connections = 1 })
	conn := s.connect("sslmode=disable")
	_, err := pgx.Connect(t.Context(), s.dsn(""))
	wantCode(t, err, "53300")

	rows, _ := conn.Query(t.Context(), "SUBSCRIBE TO totals")
	next := func() string {
		equal(t, rows.Next(), true)
		return string(rows.RawValues()[0])
	}
	equal(t, next(), "ready")
	s.dial().send(&pgproto3.CancelRequest{ProcessID: conn.PgConn().PID(), SecretKey: []byte("nope")}).expect("closed")
	check(t, s.db.Exec(t.Context(), "INSERT INTO orders VALUES (now(), 1, 1)"))
	equal(t, next(), "insert")
	check(t, conn.PgConn().CancelRequest(t.Context()))
	equal(t, rows.Next(), false)
	wantCode(t, rows.Err(), "57014")

	// A request that finds nothing running does not hit the next statement.
	check(t, conn.PgConn().CancelRequest(t.Context()))
	equal(t, text(t, conn, "SELECT count(*) FROM totals"), "1")
}

func TestQueryIsCancelled(t *testing.T) {
	conn := start(t).connect("")
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			_ = conn.PgConn().CancelRequest(ctx)
		}
	}()
	_, err := conn.Exec(t.Context(), endless)
	stop()
	<-stopped
	wantCode(t, err, "57014")
}

func TestWorkStopsWhenItsClientGoes(t *testing.T) {
	s := start(t)
	for _, query := range []string{endless, "SUBSCRIBE TO totals", "BEGIN; INSERT INTO items VALUES (1, 'a')"} {
		check(t, s.raw().query(query).send(&pgproto3.Terminate{}).socket.Close())
	}
	s.waitForNobody()
	equal(t, text(t, s.connect(""), "SELECT count(*) FROM items"), "0")
}

func TestMessagesThatComeDuringAStatementAreKept(t *testing.T) {
	r := start(t).raw().query("SET statement_timeout = 300").until("Ready(I)")
	r.query(endless).query("SET statement_timeout = 0").query("SELECT length('" + strings.Repeat("x", 20_000) + "')")
	r.until("ERROR(57014)").expect("Ready(I) SET Ready(I) RowDescription [20000] SELECT_1 Ready(I)")
}

func TestTimeLimits(t *testing.T) {
	const short = 50 * time.Millisecond
	start(t, func(l *access.Limits) { l.Handshake = short }).dial().until("closed")
	start(t, func(l *access.Limits) { l.Idle = short }).raw().expect("FATAL(57P05) closed")
	start(t, func(l *access.Limits) { l.IdleInTransaction = short }).raw().query("BEGIN").expect("BEGIN Ready(T) FATAL(25P03) closed")

	s := start(t, func(l *access.Limits) { l.Stall = 10 * short })
	s.raw().query("SELECT n FROM generate_series(1, 1000000000000) AS g(n)")
	_, err := s.raw().socket.Write([]byte("Q\x00\x00\x00\x10SEL"))
	check(t, err)
	s.waitForNobody()
}

func TestSizeLimits(t *testing.T) {
	r := start(t, func(l *access.Limits) { l.MessageBytes = 1000 }).raw()
	long := "SELECT '" + strings.Repeat("x", 600) + "'"
	r.send(parse("a", long), parse("b", long), finish).expect("ParseComplete ERROR(54000) Ready(I)")
	r.send(&pgproto3.Close{ObjectType: 'S', Name: "a"}, parse("b", long), finish).expect("CloseComplete ParseComplete Ready(I)")
	_, err := r.socket.Write([]byte("Q\x7f\xff\xff\xff"))
	check(t, err)
	r.expect("FATAL(54000) closed")
}

func TestDraining(t *testing.T) {
	s := start(t)
	idle, open := s.raw(), s.raw().query("BEGIN").until("Ready(T)")
	subscriber := s.raw().query("SUBSCRIBE TO totals").expect("RowDescription")
	writer := s.raw().send(parse("", "INSERT INTO items VALUES (1, 'a')"), &pgproto3.Flush{}).expect("ParseComplete")
	go s.stop()
	for _, r := range []*raw{idle, open, subscriber} {
		r.until("FATAL(57P01)").expect("closed")
	}
	writer.send(&pgproto3.Bind{}, &pgproto3.Execute{}, finish).expect("BindComplete INSERT_0_1 Ready(I) FATAL(57P01) closed")

	s = start(t, func(l *access.Limits) { l.Drain = time.Millisecond })
	slow := s.raw().send(parse("", endless), &pgproto3.Flush{}, &pgproto3.Bind{}, &pgproto3.Execute{}, finish).expect("ParseComplete")
	s.stop()
	slow.until("FATAL(57P01)")
}
