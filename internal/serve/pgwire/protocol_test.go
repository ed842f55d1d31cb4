package pgwire_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

var finish = &pgproto3.Sync{}

func parse(name, query string) *pgproto3.Parse { return &pgproto3.Parse{Name: name, Query: query} }

func TestLoggingIn(t *testing.T) {
	s := startGuarded(t)
	for _, options := range []string{"channel_binding=require", "channel_binding=disable", "sslmode=require sslnegotiation=direct", "max_protocol_version=3.2"} {
		equal(t, text(t, s.connect("password=secret "+options), "SELECT 1"), "1")
	}
	for options, code := range map[string]string{"password=peek": "28P01", "user=other password=secret": "28P01", "password=secret sslmode=disable": "28000"} {
		_, err := pgx.Connect(t.Context(), s.dsn("sslmode=require "+options))
		wantCode(t, err, code)
	}
	_, err := s.connect("user=reader password=peek").Exec(t.Context(), "DELETE FROM items")
	wantCode(t, err, "25006")
}

func TestNegotiation(t *testing.T) {
	s := start(t)
	hello := func(version uint32) *pgproto3.StartupMessage {
		return &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{"user": "u", "_pq_.x": "1"}}
	}
	r := s.dial()
	for _, request := range []pgproto3.FrontendMessage{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}} {
		answer, err := io.ReadAll(io.LimitReader(r.send(request).socket, 1))
		check(t, err)
		equal(t, string(answer), "N")
	}
	r.send(hello(3<<16 | 9999)).expect("Version(30002,[_pq_.x]) AuthenticationOk").until("Ready(I)")
	s.dial().send(hello(2 << 16)).expect("FATAL(0A000) closed")
	s.dial().send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"database": "d"}}).expect("FATAL(28000) closed")
	r = s.dial()
	_, err := r.socket.Write(binary.BigEndian.AppendUint32(nil, 1<<20))
	check(t, err)
	r.expect("FATAL(08P01) closed")
}

func TestPortalsGiveAFewRowsAtATime(t *testing.T) {
	r := start(t).raw()
	bind, two := &pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s"}, &pgproto3.Execute{Portal: "p", MaxRows: 2}
	r.query("INSERT INTO items VALUES (1, 'a'), (2, 'b'), (3, 'c')").query("BEGIN").until("Ready(T)")
	r.send(parse("s", "SELECT id FROM items ORDER BY id"), bind, two, finish).expect("ParseComplete BindComplete [1] [2] PortalSuspended Ready(T)")
	r.query("DELETE FROM items").expect("DELETE_3 Ready(T)")
	r.send(two, two, finish).expect("[3] SELECT_1 SELECT_0 Ready(T)")
	r.send(bind, finish).expect("ERROR(42P03) Ready(E)")
	r.send(two, finish).expect("ERROR(25P02) Ready(E)")
	r.query("ROLLBACK").expect("ROLLBACK Ready(I)")

	// Outside a transaction, a portal lasts until Sync.
	r.send(bind, two, &pgproto3.Flush{}).expect("BindComplete [1] [2] PortalSuspended")
	r.send(finish, two, finish).expect("Ready(I) ERROR(34000) Ready(I)")

	r.send(parse("", "SUBSCRIBE TO totals"), &pgproto3.Bind{}, &pgproto3.Execute{MaxRows: 1}, finish).until("PortalSuspended").expect("Ready(I)")
}

func TestAnErrorSkipsToSync(t *testing.T) {
	r := start(t).raw()
	bind, run := &pgproto3.Bind{}, &pgproto3.Execute{}
	insert := parse("", "INSERT INTO items VALUES (1, 'a')")
	r.send(insert, bind, run, parse("", "SELEC"), bind, run, finish).expect("ParseComplete BindComplete INSERT_0_1 ERROR(42601) Ready(I)")
	r.send(insert, bind, run, run, finish).expect("ParseComplete BindComplete INSERT_0_1 ERROR(55000) Ready(I)")
	r.query("SELECT count(*) FROM items").expect("RowDescription [0] SELECT_1 Ready(I)")
	r.send(parse("", ""), bind, &pgproto3.Describe{ObjectType: 'P'}, run, finish).expect("ParseComplete BindComplete NoData EmptyQueryResponse Ready(I)")
	r.query("; -- nothing\n;").expect("EmptyQueryResponse Ready(I)")
	r.send(parse("", "SELECT $1::int"), bind, finish).expect("ParseComplete ERROR(08P01) Ready(I)")
	r.send(&pgproto3.Bind{Parameters: [][]byte{nil}, ResultFormatCodes: []int16{2}}, finish).expect("ERROR(22023) Ready(I)")
	r.send(&pgproto3.FunctionCall{}).expect("ERROR(0A000) Ready(I)")
	r.send(&pgproto3.PasswordMessage{}).expect("FATAL(08P01) closed")
}

func TestSyncReportsAFailedCommit(t *testing.T) {
	s := start(t)
	r := s.raw().send(parse("", "INSERT INTO items VALUES (1, 'a')"), &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Flush{}).until("INSERT_0_1")
	check(t, s.db.Exec(t.Context(), "INSERT INTO items VALUES (1, 'b')"))
	equal(t, strings.HasPrefix(r.send(finish).next(), "ERROR"), true)
	r.expect("Ready(I)").query("SELECT name FROM items").expect("RowDescription [b]")
}

func TestNamedStatements(t *testing.T) {
	r := start(t).raw()
	one := parse("one", "SELECT 1")
	r.send(one, one, finish).expect("ParseComplete ERROR(42P05) Ready(I)")
	r.query("DEALLOCATE one; DEALLOCATE one").expect("DEALLOCATE ERROR(26000) Ready(I)")
	r.send(one, &pgproto3.Close{ObjectType: 'S', Name: "one"}, one, finish).expect("ParseComplete CloseComplete ParseComplete Ready(I)")
	for i := range 101 {
		r.Send(&pgproto3.Bind{DestinationPortal: fmt.Sprint(i), PreparedStatement: "one"})
	}
	r.send(finish).expect(strings.Repeat("BindComplete ", 100) + "ERROR(54000) Ready(I)")
	r.query("DISCARD ALL").expect("DISCARD_ALL Ready(I)")
	r.send(&pgproto3.Describe{ObjectType: 'S', Name: "one"}, finish).expect("ERROR(26000) Ready(I)")
}
