package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/mview"
)

// script is the SQL of a request, and the values of its $1, $2 and so on.
type script struct {
	SQL    string  `json:"sql"`
	Params []param `json:"params"`
}

// param is a JSON scalar, as text whose type the statement decides.
type param column.Value

func (p *param) UnmarshalJSON(data []byte) error {
	switch *p = (param{Type: column.Unknown}); data[0] {
	case '[', '{':
		return errors.New("a parameter must be a string, a number, a boolean or null")
	case '"':
		return json.Unmarshal(data, &p.Text)
	case 'n':
		p.Null = true
	default:
		p.Text = string(data)
	}
	return nil
}

func (s *server) query(w http.ResponseWriter, r *http.Request, session *mview.Session) error {
	options, err := parameters(r, session, "format", "limit")
	if err != nil {
		return err
	}
	if r.Header.Get("Idempotency-Key") != "" {
		return fault.New(fault.Unsupported, "Idempotency-Key cannot make a statement safe to repeat").WithHint("send the rows to /ingest/{relation}")
	}
	out, err := newOutput(w, options.Get("format"), r.Header.Get("Accept"))
	if err != nil {
		return err
	}
	if options.Has("limit") {
		if out.limit, err = strconv.Atoi(options.Get("limit")); err != nil || out.limit < 0 {
			return fault.New(fault.BadParameter, "limit must be a number of rows, not %q", options.Get("limit"))
		}
	}
	q, err := s.readScript(w, r)
	if err != nil {
		return err
	}
	if err = q.run(r.Context(), session, out); err == nil {
		_ = out.flush() // only a client that has gone can fail it
		return nil
	}
	if !out.started {
		return err
	}
	// It is too late for a status. Say why, and break off, so that no client can take
	// what it has for the whole.
	_, f := s.describe(err)
	_, _ = io.WriteString(w, "\n")
	_ = json.NewEncoder(w).Encode(f)
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func (s *server) readScript(w http.ResponseWriter, r *http.Request) (q script, err error) {
	in, err := openBody(w, r, int64(s.policy.Limits.MessageBytes))
	if err != nil {
		return q, err
	}
	data, err := io.ReadAll(in)
	switch {
	case err != nil:
		return q, err
	case !utf8.Valid(data):
		return q, fault.New(fault.BadEncoding, "the request's body is not UTF-8")
	case mediaType(r.Header.Get("Content-Type")) == jsonType:
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&q); err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
			err = errors.New("there is more after the object")
		}
		if err != nil {
			return q, fault.New(fault.ProtocolViolation, "could not read the request: %v", err).WithHint(`send {"sql": "...", "params": [...]}`)
		}
		return q, nil
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return q, refuse(http.StatusUnsupportedMediaType,
			fault.New(fault.Syntax, "the body is not SQL").WithHint("if it is JSON, send it with Content-Type: application/json"))
	}
	return script{SQL: string(data)}, nil
}

// run gives out the result of the last statement, and the notices of all. As in
// PostgreSQL, the writes of several statements commit together.
func (q script) run(ctx context.Context, session *mview.Session, out *output) error {
	var pieces []sql.Piece
	for piece, err := range sql.Split(strings.NewReader(q.SQL)) {
		if err != nil {
			return q.locate(err, piece)
		}
		pieces = append(pieces, piece)
	}
	switch {
	case len(pieces) == 0:
		return fault.New(fault.Syntax, "the request has no statement").WithHint("send the SQL as its body")
	case len(pieces) > 1 && len(q.Params) > 0:
		return fault.New(fault.Syntax, "a request with parameters must have only one statement")
	case len(pieces) > 1:
		session.Group()
	}
	initial := *out
	err := q.runPieces(ctx, session, pieces, out)
	// A rerun keeps other writers waiting, so it must not wait for a client to read rows.
	if !out.isCommitting {
		return err
	}
	return session.RetryGroup(ctx, err, func() error {
		*out = initial
		return q.runPieces(ctx, session, pieces, out)
	})
}

func (q script) runPieces(ctx context.Context, session *mview.Session, pieces []sql.Piece, out *output) error {
	for i, piece := range pieces {
		result, err := q.start(ctx, session, piece.Text)
		switch {
		case err != nil:
		case result.Live:
			err = fault.New(fault.Unsupported, "a subscription never ends, so it is not a query").WithHint("follow a view with GET /subscribe/{view}")
		case i < len(pieces)-1:
			out.record(result)
			err = column.Each(result.Batches(), func(*column.Batch) error { return nil })
		case session.Status() != mview.Idle:
			err = fault.New(fault.Unsupported, "a transaction cannot outlast its request, so it was rolled back").WithHint("end it with COMMIT")
		default:
			err = out.write(ctx, session, result)
		}
		if err != nil {
			return q.locate(err, piece)
		}
	}
	return nil
}

func (q script) start(ctx context.Context, session *mview.Session, text string) (*mview.Result, error) {
	if len(q.Params) == 0 {
		return session.Query(ctx, text)
	}
	statement, err := session.Prepare(text)
	if err != nil {
		return nil, err
	}
	values := make([]column.Value, len(q.Params))
	for i, p := range q.Params {
		values[i] = column.Value(p)
	}
	return statement.Query(ctx, values...)
}

// locate turns a position in a statement's bytes into one in the script's characters.
func (q script) locate(err error, piece sql.Piece) error {
	cause, ok := errors.AsType[*fault.Error](err)
	if !ok || cause.Position == 0 {
		return err
	}
	return new(*cause).At(utf8.RuneCountInString(q.SQL[:min(piece.Offset+cause.Position-1, len(q.SQL))]) + 1)
}
