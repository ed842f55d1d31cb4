package flight

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"io"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/weir/weir/internal/serve/access"
)

func TestStatements(t *testing.T) {
	f := start(t)
	f.equal(must(f.ExecuteUpdate(f.ctx, "INSERT INTO items VALUES (1, 'a'), (2, NULL)")), 2)
	f.equal(f.query("SELECT * FROM items ORDER BY id"), "1 a; 2 (null)")
	f.equal(f.query("SELECT * FROM items WHERE false"), "")
	f.equal(f.query("DESCRIBE events"), "id bigint; name varchar")
	schema := must(arrowflight.DeserializeSchema(must(f.GetExecuteSchema(f.ctx, "SELECT * FROM items")).Schema, memory.NewGoAllocator()))
	f.equal(schema, itemRows)

	for text, want := range map[string]struct {
		code  codes.Code
		state string
	}{
		"SELEC":                             {codes.InvalidArgument, "42601"},
		"DELETE FROM nothing":               {codes.NotFound, "42P01"},
		"INSERT INTO items VALUES (1, 'b')": {codes.AlreadyExists, "23505"},
		"COPY items FROM 'items.csv'":       {codes.PermissionDenied, "42501"},
		"DELETE FROM items WHERE id = $1":   {codes.InvalidArgument, "22023"},
		"SELECT 1":                          {codes.InvalidArgument, "42809"},
		"BEGIN":                             {codes.Unimplemented, "0A000"},
		"ROLLBACK":                          {codes.Unimplemented, "0A000"},
		"SET TIME ZONE 'Asia/Tokyo'":        {codes.Unimplemented, "0A000"},
	} {
		f.fails(errorOf(f.ExecuteUpdate(f.ctx, text)), want.code, want.state)
	}
	r, err := f.DoGet(f.ctx, must(f.Execute(f.ctx, "SELECT 1 / (id - 1) FROM items")).Endpoint[0].Ticket)
	if err == nil {
		r.Next()
		err = r.Err()
	}
	f.fails(err, codes.InvalidArgument, "22012")

	f.ctx = metadata.AppendToOutgoingContext(f.ctx, "timezone", "Asia/Tokyo")
	f.equal(f.query("SELECT (timestamptz '2024-01-01 00:00Z')::text"), "2024-01-01 09:00:00+09")
}

func TestWriteSentAsQueryRunsOnce(t *testing.T) {
	f := start(t)
	info, err := f.Execute(f.ctx, "INSERT INTO events VALUES (1, 'a')")
	f.equal(f.query("SELECT n FROM totals"), 1)
	f.equal(f.fetch(info, err)+f.fetch(info, err), "")
	f.equal(info.TotalRecords, 1)

	insert := must(f.Prepare(f.ctx, "INSERT INTO events VALUES (1, 'a')"))
	ticket := must(flightsql.CreateStatementQueryTicket(insert.Handle()))
	f.fails(errorOf(f.DoGet(f.ctx, &arrowflight.Ticket{Ticket: ticket})), codes.InvalidArgument, "not that of a query")
	ticket[len(ticket)-3]++
	f.fails(errorOf(f.DoGet(f.ctx, &arrowflight.Ticket{Ticket: ticket})), codes.NotFound, "unknown statement handle")
	f.equal(f.query("SELECT n FROM totals"), 1)
}

func TestPrepared(t *testing.T) {
	f := start(t)
	insert := must(f.Prepare(f.ctx, "INSERT INTO items VALUES ($1, $2)"))
	f.equal(insert.ParameterSchema().Field(0).Type, arrow.PrimitiveTypes.Int64)
	insert.SetRecordReader(stream(batch(itemRows, `[{"id": 1, "name": "a"}, {"id": 2}]`), batch(itemRows, `[{"id": 3, "name": "c"}]`)))
	f.equal(must(insert.ExecuteUpdate(f.ctx)), 3)
	insert.SetParameters(batch(itemRows, `[{"id": 4}, {"id": 1}]`))
	f.fails(errorOf(insert.ExecuteUpdate(f.ctx)), codes.AlreadyExists, "23505")
	insert.SetParameters(batch(itemRows, `[{"id": 5, "name": "e"}]`))
	f.fetch(insert.Execute(f.ctx))
	f.equal(f.query("SELECT id FROM items ORDER BY id"), "1; 2; 3; 5")

	find := must(f.Prepare(f.ctx, "SELECT name FROM items WHERE id >= $1 ORDER BY id LIMIT 1"))
	for _, c := range []struct {
		t          arrow.DataType
		rows, want string
	}{
		{arrow.PrimitiveTypes.Int8, `[{"x": 3}, {"x": 1}]`, "c; a"},
		{arrow.PrimitiveTypes.Uint64, `[{"x": 4}]`, "e"},
		{arrow.PrimitiveTypes.Float64, `[{"x": 3.25}]`, "e"},
		{&arrow.Decimal128Type{Precision: 5, Scale: 2}, `[{"x": "2.25"}]`, "c"},
		{arrow.BinaryTypes.String, `[{"x": "3"}]`, "c"},
		{arrow.Null, `[{"x": null}]`, ""},
	} {
		find.SetParameters(batch(arrow.NewSchema([]arrow.Field{{Name: "x", Type: c.t, Nullable: true}}, nil), c.rows))
		f.equal(f.fetch(find.Execute(f.ctx)), c.want)
	}
	f.check(find.Close(f.ctx))
	f.equal(must(must(f.Prepare(f.ctx, "DELETE FROM items")).ExecuteUpdate(f.ctx)), 4)
}

func TestMetadata(t *testing.T) {
	f := start(t)
	f.equal(f.fetch(f.GetCatalogs(f.ctx)), "weir")
	f.equal(f.fetch(f.GetTableTypes(f.ctx)), "SOURCE; TABLE; VIEW")
	f.equal(f.fetch(f.GetDBSchemas(f.ctx, &flightsql.GetDBSchemasOpts{DbSchemaFilterPattern: new("p_b%")})), "weir public")
	f.equal(f.fetch(f.GetDBSchemas(f.ctx, &flightsql.GetDBSchemasOpts{Catalog: new("other")})), "")
	f.equal(f.fetch(f.GetTables(f.ctx, new(flightsql.GetTablesOpts))), "weir public events SOURCE; weir public items TABLE; weir public totals VIEW")
	f.equal(f.fetch(f.GetTables(f.ctx, &flightsql.GetTablesOpts{TableTypes: []string{"VIEW"}})), "weir public totals VIEW")
	f.equal(f.fetch(f.GetPrimaryKeys(f.ctx, flightsql.TableRef{Table: "items"})), "weir public items id 1 (null)")
	f.equal(f.fetch(f.GetSqlInfo(f.ctx, []flightsql.SqlInfo{flightsql.SqlInfoFlightSqlServerName, 9999})), `0 [0,"weir"]`)
	f.equal(f.fetch(f.GetSqlInfo(f.ctx, []flightsql.SqlInfo{9999})), "")

	info := must(f.GetTables(f.ctx, &flightsql.GetTablesOpts{TableNameFilterPattern: new("ev%"), IncludeSchema: true}))
	record := must(must(f.DoGet(f.ctx, info.Endpoint[0].Ticket)).Read())
	f.equal(must(arrowflight.DeserializeSchema(record.Column(4).(*array.Binary).Value(0), memory.NewGoAllocator())), itemRows)
}

func TestSubscriptionEndsAtShutdown(t *testing.T) {
	f := start(t)
	r := must(f.DoGet(f.ctx, must(f.Execute(f.ctx, "SUBSCRIBE TO totals")).Endpoint[0].Ticket))
	op := r.Schema().FieldIndices("op")[0]
	f.equal(must(r.Read()).Column(op).ValueStr(0), "ready")
	must(f.ExecuteUpdate(f.ctx, "INSERT INTO events VALUES (7, 'a')"))
	f.equal(must(r.Read()).Column(op).ValueStr(0), "insert")
	f.stop()
	f.fails(errorOf(r.Read()), codes.Unavailable, "shutting down")
}

func TestLogins(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	f := startWith(t, must(access.NewPolicy("main", "second")), func(p *access.Policy) { p.TLS = &tls.Config{Certificates: web.TLS.Certificates} })
	f.fails(errorOf(f.Execute(f.ctx, "SELECT 1")), codes.Unavailable, "")

	f.dial(grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})))
	f.fails(errorOf(f.Execute(f.ctx, "SELECT 1")), codes.Unauthenticated, "log in")
	f.fails(errorOf(f.Client.Client.AuthenticateBasicToken(f.ctx, "weir", "second")), codes.Unauthenticated, "failed")
	forged := metadata.AppendToOutgoingContext(f.ctx, "authorization", "Bearer "+base64.StdEncoding.EncodeToString(newSigner().sign([]byte("weir"))))
	f.fails(errorOf(f.Execute(forged, "SELECT 1")), codes.Unauthenticated, "log in")

	writer := metadata.AppendToOutgoingContext(f.ctx, "authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("weir:main")))
	insert := must(f.Prepare(writer, "INSERT INTO items VALUES (1, 'a')"))
	f.ctx = must(f.Client.Client.AuthenticateBasicToken(f.ctx, "reader", "second"))
	create := into("fresh")
	create.TableDefinitionOptions.IfNotExist = flightsql.TableDefinitionOptionsTableNotExistOptionCreate
	for _, err := range []error{
		errorOf(insert.Execute(f.ctx)), errorOf(insert.ExecuteUpdate(f.ctx)), errorOf(f.Execute(f.ctx, "DROP TABLE items")),
		errorOf(f.ExecuteIngest(f.ctx, stream(batch(itemRows, `[{"id": 1}]`)), into("items"))),
		errorOf(f.ExecuteIngest(f.ctx, stream(batch(itemRows, `[{"id": 1}]`)), create)),
	} {
		f.fails(err, codes.PermissionDenied, "25006")
	}
	f.equal(must(insert.ExecuteUpdate(writer)), 1)
	f.equal(f.query("SELECT * FROM items"), "1 a")
}

func TestSilentConnectionIsClosed(t *testing.T) {
	f := start(t, func(p *access.Policy) { p.Limits.Handshake = 50 * time.Millisecond })
	conn := must(net.Dial("tcp", f.address))
	defer conn.Close()
	// HTTP/2's preface and empty settings, after which gRPC alone would wait for ever.
	must(io.WriteString(conn, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"))
	_, _ = io.ReadAll(conn)
	eventually(t, func() bool { return f.policy.Connections() == 0 })
}

// The client, as gRPC's do by default, takes no message over 4 MiB.
func TestWideRowsFitAClientsLimit(t *testing.T) {
	f := start(t)
	rows := f.query("SELECT repeat('x', CASE WHEN n < 5 THEN 1500000 ELSE 3000 END) FROM generate_series(1, 2000) n")
	f.equal(len(rows), 4*1500000+1996*3000+1999*len("; "))
}
