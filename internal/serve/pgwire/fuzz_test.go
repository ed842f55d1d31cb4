package pgwire

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/mview"
)

// script is a client that has said all that it will.
type script struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *script) Read(b []byte) (int, error)  { return s.in.Read(b) }
func (s *script) Write(b []byte) (int, error) { return s.out.Write(b) }

// play serves one client on a new database, and returns the answer and the log.
func play(t *testing.T, in io.Reader) (answer *bytes.Buffer, log string) {
	db, err := mview.Open("", mview.Nodes(1), mview.Files(""))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var logged strings.Builder
	policy, _ := access.NewPolicy("", "")
	policy.Log = slog.New(slog.NewTextHandler(&logged, nil))
	socket, _ := net.Pipe()
	client := &script{Conn: socket, in: in}
	c := newServer(db, policy).admit(client)
	defer time.AfterFunc(time.Second, func() { _ = c.end(errShutdown) }).Stop()
	c.serve()
	return &client.out, logged.String()
}

func session(messages ...pgproto3.FrontendMessage) []byte {
	data, _ := (&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "u", "options": "-c TimeZone=UTC"}}).Encode(nil)
	for _, m := range messages {
		data, _ = m.Encode(data)
	}
	return data
}

// Whatever a client sends, nothing panics, and it is answered in whole messages.
func FuzzMessages(f *testing.F) {
	create, sync := &pgproto3.Query{String: "CREATE TABLE t (n NUMERIC(9,2), s TEXT); INSERT INTO t VALUES (1, 'a'), (2, NULL)"}, &pgproto3.Sync{}
	f.Add(session(create, &pgproto3.Query{String: "COPY t FROM STDIN; COPY t TO STDOUT"}, &pgproto3.CopyData{Data: []byte("3\tc\n")}, &pgproto3.CopyDone{}))
	f.Add(session(create, &pgproto3.Query{String: "COPY t FROM STDIN BINARY"}, &pgproto3.CopyFail{Message: "no"}, &pgproto3.FunctionCall{}, &pgproto3.Terminate{}))
	f.Add(session(create, &pgproto3.Query{String: "BEGIN"},
		&pgproto3.Parse{Name: "s", Query: "SELECT *, $2 FROM t WHERE n > $1", ParameterOIDs: []uint32{1700, 0}}, &pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s", ParameterFormatCodes: []int16{1, 0}, Parameters: [][]byte{make([]byte, 8), nil}, ResultFormatCodes: []int16{1}},
		&pgproto3.Describe{ObjectType: 'P', Name: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Flush{}, sync,
		&pgproto3.Execute{Portal: "p"}, &pgproto3.Close{ObjectType: 'P', Name: "p"}, sync))
	f.Add(append([]byte("\x00\x00\x00\x08\x04\xd2\x16\x2f"), session()...))
	f.Add([]byte("\x00\x00\x00\x10\x04\xd2\x16\x2e\x00\x00\x00\x01abcd"))
	f.Fuzz(func(t *testing.T, data []byte) {
		answer, log := play(t, bytes.NewReader(data))
		if strings.Contains(log, "panic in a connection") {
			t.Fatal(log)
		}
		for rest := bytes.TrimLeft(answer.Bytes(), "N"); len(rest) > 0; rest = rest[1+be.Uint32(rest[1:]):] {
			if len(rest) < headerBytes || len(rest) <= int(be.Uint32(rest[1:])) {
				t.Fatalf("the answer ends in part of a message: %q", rest)
			}
		}
	})
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("oops") }

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	answer, log := play(t, panicking{})
	if !strings.Contains(answer.String(), "XX000") || !strings.Contains(log, "oops") {
		t.Fatalf("answered %q, and logged %s", answer, log)
	}
}
