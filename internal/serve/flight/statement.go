package flight

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// handle is a statement's text, and any parameters bound to it, as an Arrow stream.
// It grants nothing: a statement runs with the rights of whoever presents it.
type handle struct {
	text   string
	params []byte
}

func (s *server) seal(h handle) []byte {
	return s.handles.sign(append(protowire.AppendString(nil, h.text), h.params...))
}

func (s *server) unseal(signed []byte) (handle, error) {
	content, ok := s.handles.verify(signed)
	if !ok {
		return handle{}, fault.New(fault.UndefinedObject, "unknown statement handle").WithHint("prepare it again if the server has restarted")
	}
	text, size := protowire.ConsumeString(content)
	return handle{text, content[size:]}, nil
}

// bound is a statement with its rows of parameters, in a session that must be closed.
type bound struct {
	*mview.Statement
	session *mview.Session
	params  parameters
}

func (s *server) bind(ctx context.Context, text string, params parameters) (bound, error) {
	session, err := s.session(ctx)
	if err != nil {
		return bound{}, err
	}
	statement, err := session.Prepare(text, params.types...)
	return bound{statement, session, params}, err
}

func (s *server) bindHandle(ctx context.Context, signed []byte) (bound, error) {
	h, err := s.unseal(signed)
	if err != nil {
		return bound{}, err
	}
	params := noParameters
	if len(h.params) > 0 {
		r, err := ipc.NewReader(bytes.NewReader(h.params))
		if err == nil {
			params, err = readParameters(r)
		}
		if err != nil {
			return bound{}, err
		}
	}
	return s.bind(ctx, h.text, params)
}

// each runs the statement for each row of parameters.
func (b bound) each(ctx context.Context, use func(*mview.Result) error) error {
	if len(b.params.types) != len(b.Params) {
		return fault.New(fault.BadParameter, "the statement takes %d parameters, but %d are bound", len(b.Params), len(b.params.types))
	}
	return b.params.each(func(row []column.Value) error {
		result, err := b.Query(ctx, row...)
		if err != nil {
			return err
		}
		return use(result)
	})
}

// sessionTags are those of the statements that only leave something in a session.
var sessionTags = []string{"SET", "RESET", "BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK"}

// update runs a statement that returns no rows, in one transaction.
func (b bound) update(ctx context.Context) (rows int64, err error) {
	defer b.session.Close()
	if b.Schema != nil {
		return 0, fault.New(fault.WrongObject, "the statement returns rows").WithHint("execute it as a query")
	}
	ctx, reportRejections := countRejections(ctx)
	defer reportRejections()
	if len(b.Params) > 0 {
		b.session.Group()
	}
	var recorder parameterRecorder
	b.params = recorder.record(b.params)
	rows, err = b.commitEach(ctx)
	if !recorder.isComplete {
		return rows, err
	}
	b.params.each = recorder.replay
	err = b.session.RetryGroup(ctx, err, func() (err error) {
		rows, err = b.commitEach(ctx)
		return err
	})
	return rows, err
}

// commitEach runs the statement for each row of parameters, and ends the session's group.
func (b bound) commitEach(ctx context.Context) (rows int64, err error) {
	err = b.each(ctx, func(result *mview.Result) error {
		if rows += result.Count; slices.Contains(sessionTags, result.Tag) {
			return fault.New(fault.Unsupported, "%s would have no effect: each Flight call is a session and a transaction of its own", result.Tag).
				WithHint("the timezone header sets a call's zone")
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return rows, b.session.EndGroup(ctx)
}

func noTransaction(id []byte) error {
	if len(id) > 0 {
		return fault.New(fault.Unsupported, "transactions that span Flight calls are not supported")
	}
	return nil
}

func serialize(schema *arrow.Schema) []byte {
	return arrowflight.SerializeSchema(schema, memory.DefaultAllocator)
}

// info describes a result that has one ticket, or none.
func info(d *arrowflight.FlightDescriptor, schema *arrow.Schema, ticket []byte) *arrowflight.FlightInfo {
	i := &arrowflight.FlightInfo{FlightDescriptor: d, Schema: serialize(schema), TotalRecords: -1, TotalBytes: -1}
	if ticket != nil {
		i.Endpoint = []*arrowflight.FlightEndpoint{{Ticket: &arrowflight.Ticket{Ticket: ticket}}}
	}
	return i
}

// execute gives a query's ticket. Any other statement runs now and gets no ticket,
// since a client may redeem one twice or never.
func (s *server) execute(ctx context.Context, d *arrowflight.FlightDescriptor, signed []byte) (*arrowflight.FlightInfo, error) {
	b, err := s.bindHandle(ctx, signed)
	if err != nil {
		return nil, err
	}
	if b.Schema == nil {
		i := info(d, arrowconv.Schema(nil), nil)
		i.TotalRecords, err = b.update(ctx)
		return i, err
	}
	ticket, err := flightsql.CreateStatementQueryTicket(signed)
	return info(d, arrowconv.Schema(b.Schema), ticket), err
}

func (s *server) GetFlightInfoStatement(ctx context.Context, q flightsql.StatementQuery, d *arrowflight.FlightDescriptor) (*arrowflight.FlightInfo, error) {
	if err := noTransaction(q.GetTransactionId()); err != nil {
		return nil, err
	}
	return s.execute(ctx, d, s.seal(handle{text: q.GetQuery()}))
}

func (s *server) GetFlightInfoPreparedStatement(ctx context.Context, q flightsql.PreparedStatementQuery, d *arrowflight.FlightDescriptor) (*arrowflight.FlightInfo, error) {
	return s.execute(ctx, d, q.GetPreparedStatementHandle())
}

func schemaResult(b bound, err error) (*arrowflight.SchemaResult, error) {
	if err != nil {
		return nil, err
	}
	return &arrowflight.SchemaResult{Schema: serialize(arrowconv.Schema(b.Schema))}, nil
}

func (s *server) GetSchemaStatement(ctx context.Context, q flightsql.StatementQuery, _ *arrowflight.FlightDescriptor) (*arrowflight.SchemaResult, error) {
	return schemaResult(s.bind(ctx, q.GetQuery(), noParameters))
}

func (s *server) GetSchemaPreparedStatement(ctx context.Context, q flightsql.PreparedStatementQuery, _ *arrowflight.FlightDescriptor) (*arrowflight.SchemaResult, error) {
	return schemaResult(s.bindHandle(ctx, q.GetPreparedStatementHandle()))
}

func (s *server) DoGetStatement(ctx context.Context, ticket flightsql.StatementQueryTicket) (*arrow.Schema, chunks, error) {
	b, err := s.bindHandle(ctx, ticket.GetStatementHandle())
	if err != nil {
		return nil, nil, err
	}
	if b.Schema == nil {
		return nil, nil, fault.New(fault.WrongObject, "the ticket is not that of a query")
	}
	out := make(chan arrowflight.StreamChunk)
	go func() { // The library reads out to its end, whatever becomes of the call.
		defer close(out)
		defer b.session.Close()
		if err := s.guard(ctx, func() error { return s.send(ctx, b, out) }); err != nil {
			out <- arrowflight.StreamChunk{Err: err}
		}
	}()
	return arrowconv.Schema(b.Schema), out, nil
}

type chunks = <-chan arrowflight.StreamChunk

func (s *server) send(ctx context.Context, b bound, out chan<- arrowflight.StreamChunk) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return b.each(ctx, func(result *mview.Result) error {
		if result.Live {
			defer context.AfterFunc(s.running, func() { cancel(errDraining) })()
		}
		schema := arrowconv.Schema(result.Schema)
		for rows, err := range result.Batches() {
			if err = cmp.Or(context.Cause(ctx), err); err != nil {
				return err
			}
			if err := sendRows(schema, rows, out); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
}

// maxSentBytes leaves room for a header in the 4 MiB that gRPC clients take by default.
const maxSentBytes = 3 << 20

func sendRows(schema *arrow.Schema, rows *column.Batch, out chan<- arrowflight.StreamChunk) error {
	if half := rows.Rows / 2; half > 0 && rows.Bytes() > maxSentBytes {
		if err := sendRows(schema, rows.Slice(0, half), out); err != nil {
			return err
		}
		return sendRows(schema, rows.Slice(half, rows.Rows), out)
	}
	// The library does not release a record that it fails to send, so the collector must.
	record, err := arrowconv.Record(memory.NewGoAllocator(), schema, rows)
	if err == nil {
		out <- arrowflight.StreamChunk{Data: record}
	}
	return err
}

func (s *server) DoPutCommandStatementUpdate(ctx context.Context, u flightsql.StatementUpdate) (int64, error) {
	b, err := s.bind(ctx, u.GetQuery(), noParameters)
	if err = cmp.Or(noTransaction(u.GetTransactionId()), err); err != nil {
		return 0, err
	}
	return b.update(ctx)
}

func (s *server) CreatePreparedStatement(ctx context.Context, r flightsql.ActionCreatePreparedStatementRequest) (flightsql.ActionCreatePreparedStatementResult, error) {
	b, err := s.bind(ctx, r.GetQuery(), noParameters)
	if err = cmp.Or(noTransaction(r.GetTransactionId()), err); err != nil {
		return flightsql.ActionCreatePreparedStatementResult{}, err
	}
	params := make(column.Schema, len(b.Params))
	for i, t := range b.Params {
		params[i] = column.Field{Name: fmt.Sprint("$", i+1), Type: t}
	}
	return flightsql.ActionCreatePreparedStatementResult{
		Handle: s.seal(handle{text: r.GetQuery()}), IsUpdate: new(b.Schema == nil),
		DatasetSchema: arrowconv.Schema(b.Schema), ParameterSchema: arrowconv.Schema(params),
	}, nil
}

// ClosePreparedStatement has nothing to free.
func (s *server) ClosePreparedStatement(context.Context, flightsql.ActionClosePreparedStatementRequest) error {
	return nil
}

// DoPutPreparedStatementQuery answers with a new handle, which holds the parameters.
func (s *server) DoPutPreparedStatementQuery(_ context.Context, q flightsql.PreparedStatementQuery, r arrowflight.MessageReader, _ arrowflight.MetadataWriter) ([]byte, error) {
	h, err := s.unseal(q.GetPreparedStatementHandle())
	if err == nil {
		h.params, err = saveParameters(r)
	}
	return s.seal(h), err
}

func (s *server) DoPutPreparedStatementUpdate(ctx context.Context, u flightsql.PreparedStatementUpdate, r arrowflight.MessageReader) (int64, error) {
	h, err := s.unseal(u.GetPreparedStatementHandle())
	if err != nil {
		return 0, err
	}
	params, err := readParameters(r)
	if err != nil {
		return 0, err
	}
	b, err := s.bind(ctx, h.text, params)
	if err != nil {
		return 0, err
	}
	return b.update(ctx)
}
