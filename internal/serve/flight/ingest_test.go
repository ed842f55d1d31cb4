package flight

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/weir/weir/internal/serve/access"
)

var dictionaryRows = arrow.NewSchema([]arrow.Field{
	idField, {Name: "name", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
}, nil)

// alike is a batch of n rows.
func alike(schema *arrow.Schema, n, id int, name string) arrow.RecordBatch {
	return batch(schema, "["+strings.Repeat(fmt.Sprintf(`,{"id": %d, "name": %q}`, id, name), n)[1:]+"]")
}

// Buffers are used again, so each batch has text of its own that a later one would overwrite.
func TestIngestKeepsEveryBatch(t *testing.T) {
	f := start(t)
	streams := 0
	for _, schema := range []*arrow.Schema{itemRows, dictionaryRows} {
		for _, options := range [][]ipc.Option{nil, {ipc.WithZstd()}, {ipc.WithLZ4()}} {
			var records []arrow.RecordBatch
			for i := range 100 {
				records = append(records, alike(schema, 20, i/2, fmt.Sprint("name ", i/2)))
			}
			f.equal(must(f.ExecuteIngestWithIPC(f.ctx, stream(records...), into("events"), options)), 2000)
			streams++
		}
	}
	f.equal(f.query("SELECT count(*), min(n), max(n) FROM totals WHERE name = 'name ' || (total / n)::text"), fmt.Sprint(50, 40*streams, 40*streams))
}

func TestIngestOptions(t *testing.T) {
	f := start(t)
	ingest := func(options *flightsql.ExecuteIngestOpts, rows ...string) (int64, error) {
		var records []arrow.RecordBatch
		for _, r := range rows {
			records = append(records, batch(itemRows, r))
		}
		return f.ExecuteIngest(f.ctx, stream(records...), options)
	}
	const one, two = `[{"id": 1, "name": "a"}]`, `[{"id": 2, "name": "b"}]`

	once := into("events")
	once.Options = map[string]string{"batch_id": "x"}
	f.equal([]int64{must(ingest(once, one, two)), must(ingest(once, one, two))}, "[2 0]")
	f.equal(f.query("SELECT sum(n) FROM totals"), 2)
	once.Options = map[string]string{"batchid": "x"}
	f.fails(errorOf(ingest(once, one)), codes.InvalidArgument, "unknown ingest option")

	odd := into(`a "b"; c`)
	f.fails(errorOf(ingest(odd, one)), codes.NotFound, "42P01")
	odd.TableDefinitionOptions.IfNotExist = flightsql.TableDefinitionOptionsTableNotExistOptionCreate
	odd.TableDefinitionOptions.IfExists = flightsql.TableDefinitionOptionsTableExistsOptionFail
	f.equal(must(ingest(odd, one)), 1)
	f.fails(errorOf(ingest(odd, two)), codes.AlreadyExists, "42P07")
	f.equal(f.query(`SELECT * FROM "a ""b""; c"`), "1 a")

	items := into("items")
	f.fails(errorOf(ingest(items, one, two, one)), codes.AlreadyExists, "23505")
	f.equal(must(ingest(items, one)), 1)
	items.TableDefinitionOptions.IfExists = flightsql.TableDefinitionOptionsTableExistsOptionReplace
	f.fails(errorOf(ingest(items, two, two)), codes.AlreadyExists, "23505")
	f.equal(f.query("SELECT * FROM items"), "1 a")
	f.equal(must(ingest(items, two, `[{"id": 3, "name": "c"}]`, `[{"id": 4, "name": "d"}]`)), 3)
	f.equal(f.query("SELECT * FROM items ORDER BY id"), "2 b; 3 c; 4 d")
	items.Schema = new("other")
	f.fails(errorOf(ingest(items, one)), codes.NotFound, "only schema")
}

func TestIngestPastTheLimit(t *testing.T) {
	f := start(t, func(p *access.Policy) { p.Limits.MessageBytes = 16 << 10 })
	large, small := alike(itemRows, 4000, 1, "a"), alike(itemRows, 500, 1, "a")
	f.fails(errorOf(f.ExecuteIngest(f.ctx, stream(small, large), into("events"))), codes.ResourceExhausted, "larger than max")
	zstd := []ipc.Option{ipc.WithZstd()}
	f.fails(errorOf(f.ExecuteIngestWithIPC(f.ctx, stream(alike(itemRows, 2500, 1, "a")), into("events"), zstd)), codes.ResourceExhausted, "unpack to more")
	must(f.ExecuteIngestWithIPC(f.ctx, stream(slices.Repeat([]arrow.RecordBatch{small}, 10)...), into("events"), zstd))
	f.equal(f.query("SELECT n FROM totals"), 5000)
}

// messages collects an upload.
type messages []*arrowflight.FlightData

func (m *messages) Send(data *arrowflight.FlightData) error {
	*m = append(*m, proto.CloneOf(data))
	return nil
}

func uploadOf(record arrow.RecordBatch, options ...ipc.Option) (m messages) {
	w := arrowflight.NewRecordWriter(&m, append(options, ipc.WithSchema(record.Schema()))...)
	command := must(anypb.New((*pb.CommandStatementIngest)(into("events"))))
	w.SetFlightDescriptor(&arrowflight.FlightDescriptor{Type: arrowflight.DescriptorCMD, Cmd: must(proto.Marshal(command))})
	must(0, w.Write(record))
	return m
}

func (f *fixture) put(m messages) arrowflight.FlightService_DoPutClient {
	put := must(f.Client.Client.DoPut(f.ctx))
	for _, data := range m {
		_ = put.Send(data) // Recv says why.
	}
	return put
}

func outcome(put arrowflight.FlightService_DoPutClient) (err error) {
	for err == nil {
		_, err = put.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestStalledIngestWritesNothing(t *testing.T) {
	f := start(t, func(p *access.Policy) { p.Limits.Stall = time.Second })
	f.fails(outcome(f.put(uploadOf(alike(itemRows, 5, 1, "a")))), codes.Canceled, "")
	f.equal(f.query("SELECT * FROM totals"), "")
}

func TestStalledReaderGetsAnError(t *testing.T) {
	f := start(t, func(p *access.Policy) { p.Limits.Stall = time.Second })
	must(f.ExecuteUpdate(f.ctx, "CREATE TABLE many (id BIGINT, name VARCHAR)"))
	must(f.ExecuteIngest(f.ctx, stream(slices.Repeat([]arrow.RecordBatch{alike(itemRows, 1000, 1, "some text")}, 50)...), into("many")))
	f.dial(grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	eventually(t, func() bool {
		r, rows := must(f.DoGet(f.ctx, must(f.Execute(f.ctx, "SELECT * FROM many")).Endpoint[0].Ticket)), int64(0)
		for time.Sleep(1500 * time.Millisecond); r.Next(); {
			rows += r.RecordBatch().NumRows()
		}
		if r.Err() == nil {
			f.equal(rows, 50_000)
		}
		return r.Err() != nil
	})
}

func TestDrain(t *testing.T) {
	f := start(t, func(p *access.Policy) { p.Limits.Drain = time.Minute })
	put := f.put(uploadOf(alike(itemRows, 5, 1, "a")))
	f.query("SELECT 1") // It follows the upload on the connection.
	go f.stop()
	eventually(t, func() bool { return status.Code(errorOf(f.Execute(f.ctx, "SELECT 1"))) == codes.Unavailable })
	f.check(put.CloseSend())
	f.check(outcome(put))

	f = start(t, func(p *access.Policy) { p.Limits.Drain = time.Millisecond })
	put = f.put(uploadOf(alike(itemRows, 5, 1, "a")))
	f.query("SELECT 1")
	f.stop()
	f.fails(outcome(put), codes.Unavailable, "")
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	var log strings.Builder
	f := start(t, func(p *access.Policy) { p.Log = slog.New(slog.NewTextHandler(&log, nil)) })
	wide := arrow.NewSchema([]arrow.Field{
		idField, {Name: "name", Type: arrow.BinaryTypes.StringView, Nullable: true},
		{Name: "extra", Type: arrow.ListOf(arrow.FixedWidthTypes.Timestamp_us), Nullable: true},
	}, new(arrow.MetadataFrom(map[string]string{"k": "v"})))
	const name = "longer than a view holds"
	seeds := []messages{
		uploadOf(alike(itemRows, 9, 1, name)), uploadOf(alike(itemRows, 9, 1, name), ipc.WithZstd()),
		uploadOf(alike(dictionaryRows, 9, 1, name)), uploadOf(alike(wide, 9, 1, name)),
	}
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 1500 {
		var m messages
		for _, data := range seeds[i%len(seeds)] {
			_ = m.Send(data)
		}
		victim := m[random.IntN(len(m))]
		part := victim.DataHeader
		if len(victim.DataBody) > 0 && random.IntN(3) == 0 {
			part = victim.DataBody
		}
		part[random.IntN(len(part))] = []byte{0, 1, 0x7f, 0xff, byte(random.Uint32())}[random.IntN(5)]
		put := f.put(m)
		f.check(put.CloseSend())
		if err := outcome(put); status.Code(err) == codes.Internal || status.Code(err) == codes.Unknown {
			t.Fatalf("case %d: %v\n%s", i, err, &log)
		} else if err != nil {
			refused++
		}
	}
	if refused < 300 {
		t.Errorf("only %d were refused", refused)
	}
}

func TestMessageWithOnlyMetadata(t *testing.T) {
	f, m := start(t), uploadOf(alike(itemRows, 5, 1, "a"))
	put := f.put(messages{m[0], {AppMetadata: []byte("note")}, m[1]})
	f.check(put.CloseSend())
	f.check(outcome(put))
	f.equal(f.query("SELECT n FROM totals"), 5)
}
