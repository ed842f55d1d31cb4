package pgwire_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestCopyComesBackInEveryFormat(t *testing.T) {
	conn := start(t).connect("")
	names := strings.Fields("b i2 i4 i8 f4 f8 n s raw d t ts tz span")
	_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"kinds"}, names, pgx.CopyFromRows([][]any{sample.values()}))
	check(t, err)
	for _, options := range []string{"", "(FORMAT csv, HEADER)", "(FORMAT binary)"} {
		var data bytes.Buffer
		tag, err := conn.PgConn().CopyTo(t.Context(), &data, "COPY kinds TO STDOUT "+options)
		check(t, err)
		equal(t, tag.String(), "COPY 1")
		text(t, conn, "DELETE FROM kinds")
		tag, err = conn.PgConn().CopyFrom(t.Context(), iotest.OneByteReader(&data), "COPY kinds FROM STDIN "+options)
		check(t, err)
		equal(t, tag.String(), "COPY 1")
		wantSample(t, conn)
	}
}

func TestCopyOutSendsARowInEachMessage(t *testing.T) {
	r := start(t).raw()
	r.query(`INSERT INTO items VALUES (1, e'a\n"b'), (2, NULL)`).until("Ready(I)")
	r.query("COPY (SELECT * FROM items ORDER BY id) TO STDOUT").
		expect(`CopyOutResponse "1\ta\\n\"b\n" "2\t\\N\n" CopyDone COPY_2 Ready(I)`)
	r.query("COPY (SELECT * FROM items ORDER BY id) TO STDOUT (FORMAT csv, HEADER)").
		expect(`CopyOutResponse "id,name\n" "1,\"a\n\"\"b\"\n" "2,\n" CopyDone COPY_2 Ready(I)`)
	r.query("COPY (SELECT 1 / (id - id) FROM items) TO STDOUT").until("ERROR(22012)").expect("Ready(I)")
	r.query("SELECT 1").expect("RowDescription [1] SELECT_1 Ready(I)")
}

func TestFailedCopyWritesNothing(t *testing.T) {
	s := start(t)
	conn, rows := s.connect(""), strings.Repeat("2024-01-01\t1\t1\n", 50_000)
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(rows+"bad\n"+rows), "COPY orders FROM STDIN")
	wantCode(t, err, "22P04")
	_, err = conn.PgConn().CopyFrom(t.Context(), io.MultiReader(strings.NewReader(rows), iotest.ErrReader(errors.New("no"))), "COPY orders FROM STDIN")
	wantCode(t, err, "57014")

	gone := s.raw().query("COPY orders FROM STDIN").expect("CopyInResponse").send(&pgproto3.CopyData{Data: []byte(rows)})
	check(t, gone.socket.Close())
	eventually(t, "the connection ends", func() bool { return s.policy.Connections() == 1 })
	equal(t, text(t, conn, "SELECT count(*) FROM totals"), "0")
}

func TestCopyInTheExtendedProtocol(t *testing.T) {
	start(t).raw().send(parse("", "COPY items FROM STDIN"), &pgproto3.Bind{}, &pgproto3.Execute{}, finish).
		expect("ParseComplete BindComplete CopyInResponse").
		send(&pgproto3.CopyData{}, &pgproto3.CopyData{Data: []byte("1\ta\n")}, &pgproto3.CopyDone{}, finish).
		expect("COPY_1 Ready(I)").query("").expect("EmptyQueryResponse Ready(I)")
}
