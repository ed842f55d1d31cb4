package flight

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/mview"
)

const setup = `
	CREATE TABLE items (id BIGINT PRIMARY KEY, name VARCHAR);
	CREATE SOURCE events (id BIGINT, name VARCHAR);
	CREATE MATERIALIZED VIEW totals AS SELECT name, count(*) AS n, sum(id)::bigint AS total FROM events GROUP BY name;`

var (
	idField   = arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true}
	nameField = arrow.Field{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true}
	itemRows  = arrow.NewSchema([]arrow.Field{idField, nameField}, nil)
)

// fixture is a server, and a client of it.
type fixture struct {
	*flightsql.Client
	t       testing.TB
	ctx     context.Context
	address string
	policy  *access.Policy
	// stop drains the server.
	stop func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t testing.TB, changes ...func(*access.Policy)) *fixture {
	return startWith(t, must(access.NewPolicy("", "")), changes...)
}

func startWith(t testing.TB, p *access.Policy, changes ...func(*access.Policy)) *fixture {
	for _, change := range changes {
		change(p)
	}
	db, l := must(mview.Open("", mview.Files(""))), must(net.Listen("tcp", "127.0.0.1:0"))
	f := &fixture{t: t, ctx: t.Context(), address: l.Addr().String(), policy: p}
	f.check(db.Exec(f.ctx, setup))
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- Serve(ctx, l, db, p) }()
	f.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		f.stop()
		f.check(db.Close())
	})
	f.dial(grpc.WithTransportCredentials(insecure.NewCredentials()))
	return f
}

func (f *fixture) dial(options ...grpc.DialOption) {
	client := must(flightsql.NewClient(f.address, nil, nil, options...))
	f.Client, client.Alloc = client, memory.NewGoAllocator()
	f.t.Cleanup(func() { _ = client.Close() })
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) equal(got, want any) {
	f.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Errorf("got %v, want %v", got, want)
	}
}

func (f *fixture) fails(err error, code codes.Code, text string) {
	f.t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), text) {
		f.t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func spell(record arrow.RecordBatch) (rows []string) {
	for i := range int(record.NumRows()) {
		var values []string
		for _, c := range record.Columns() {
			values = append(values, c.ValueStr(i))
		}
		rows = append(rows, strings.Join(values, " "))
	}
	return rows
}

// fetch redeems a result's tickets, and spells its rows.
func (f *fixture) fetch(info *arrowflight.FlightInfo, err error) string {
	f.t.Helper()
	f.check(err)
	var rows []string
	for _, endpoint := range info.Endpoint {
		r, err := f.DoGet(f.ctx, endpoint.Ticket)
		f.check(err)
		if promised := must(arrowflight.DeserializeSchema(info.Schema, memory.NewGoAllocator())); !promised.Equal(r.Schema()) {
			f.t.Errorf("promised %v, sent %v", promised, r.Schema())
		}
		for r.Next() {
			rows = append(rows, spell(r.RecordBatch())...)
		}
		f.check(r.Err())
		r.Release()
	}
	return strings.Join(rows, "; ")
}

func (f *fixture) query(text string) string {
	f.t.Helper()
	return f.fetch(f.Execute(f.ctx, text))
}

func batch(schema *arrow.Schema, json string) arrow.RecordBatch {
	record, _, err := array.RecordFromJSON(memory.NewGoAllocator(), schema, strings.NewReader(json))
	return must(record, err)
}

func stream(records ...arrow.RecordBatch) array.RecordReader {
	return must(array.NewRecordReader(records[0].Schema(), records))
}

func into(table string) *flightsql.ExecuteIngestOpts {
	return &flightsql.ExecuteIngestOpts{Table: table, TableDefinitionOptions: new(flightsql.TableDefinitionOptions)}
}

func eventually(t testing.TB, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened")
		}
	}
}
