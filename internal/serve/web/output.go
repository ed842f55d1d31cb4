package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/encode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// heldBytes is how much of a result is held back, so that an error can still have its status.
const heldBytes = 256 << 10

type encoding struct {
	contentType string
	rows        func(io.Writer, column.Schema, column.Stream, encode.Options) error
}

const jsonType = "application/json"

// formats of the JSON type put their rows in an object, with the columns and notices.
var formats = map[string]encoding{
	"json":   {jsonType, encode.JSONArray},
	"arrays": {jsonType, textArrays},
	"jsonl":  {"application/x-ndjson", encode.JSONLines},
	"csv":    {"text/csv; charset=utf-8", encode.CSV},
}

// output is the response to a query.
type output struct {
	encoding
	w       http.ResponseWriter
	limit   int
	notices []string
	// rejected is the sum of [mview.Result.Rejected] over the request.
	rejected int64
	held     []byte
	started  bool
	// isCommitting is set once the last statement has run and given no rows.
	isCommitting bool
}

func newOutput(w http.ResponseWriter, name, accept string) (*output, error) {
	if name == "" {
		name = "json"
		for _, other := range []string{"csv", "jsonl"} {
			if mediaType(formats[other].contentType) == mediaType(accept) {
				name = other
			}
		}
	}
	f, ok := formats[name]
	if !ok {
		return nil, fault.New(fault.BadParameter, "unknown format %q", name).WithHint("use json, arrays, jsonl or csv")
	}
	return &output{encoding: f, w: w, limit: math.MaxInt}, nil
}

func (o *output) Write(p []byte) (int, error) {
	if o.held = append(o.held, p...); len(o.held) < heldBytes {
		return len(p), nil
	}
	return len(p), o.flush()
}

func (o *output) flush() error {
	if !o.started {
		o.w.Header().Set("Content-Type", o.contentType)
	}
	if o.rejected > 0 {
		name := "Weir-Rejected"
		if o.started {
			name = http.TrailerPrefix + name
		}
		o.w.Header().Set(name, strconv.FormatInt(o.rejected, 10))
	}
	_, err := o.w.Write(o.held)
	if o.started, o.held = true, o.held[:0]; err != nil {
		return fault.New(fault.ProtocolViolation, "the client stopped reading: %v", err)
	}
	return nil
}

// outcome is the JSON of a statement that gives no rows.
type outcome struct {
	Tag      string   `json:"tag"`
	Count    int64    `json:"count"`
	Repeated bool     `json:"repeated,omitzero"`
	Rejected int64    `json:"rejected,omitzero"`
	Notices  []string `json:"notices,omitempty"`
}

type field struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

var errEnough = errors.New("the limit was reached")

// record notes what a statement has to report besides its rows.
func (o *output) record(result *mview.Result) {
	o.notices = append(o.notices, result.Notices...)
	o.rejected += result.Rejected
}

// commit ends the session's group, and notes what views rejected in its commit.
func (o *output) commit(ctx context.Context, session *mview.Session) error {
	return session.EndGroup(mview.WithRejectionHandler(ctx, func(rejection mview.Rejection) {
		o.record(&mview.Result{Notices: []string{rejection.String()}, Rejected: rejection.Rows})
	}))
}

// write sends the result of a request's last statement, and commits the request.
func (o *output) write(ctx context.Context, session *mview.Session, result *mview.Result) error {
	o.record(result)
	if result.Schema == nil {
		o.isCommitting = true
		if err := o.commit(ctx, session); err != nil {
			return err
		}
		o.contentType = jsonType
		return json.NewEncoder(o).Encode(outcome{result.Tag, result.Count, result.Repeated, o.rejected, o.notices})
	}
	truncated := false
	rows := column.Generate(func(emit func(*column.Batch) error) error {
		err := column.Each(result.Batches(), func(b *column.Batch) error {
			if truncated = b.Rows > o.limit; !truncated {
				o.limit -= b.Rows
				return emit(b)
			}
			if err := emit(b.Slice(0, o.limit)); err != nil {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
	wrapped := o.contentType == jsonType
	if wrapped {
		fields := make([]field, len(result.Schema))
		for i, f := range result.Schema {
			fields[i] = field{f.Name, f.Type.SQL()}
		}
		o.held = append(appendMember(o.held, `{"columns":`, fields), `,"rows":`...)
	}
	if err := o.rows(o, result.Schema, rows, encode.Options{Zone: result.Zone}); err != nil {
		return err
	}
	if err := o.commit(ctx, session); err != nil || !wrapped {
		return err
	}
	if o.notices != nil {
		o.held = appendMember(o.held, `,"notices":`, o.notices)
	}
	if truncated {
		o.held = append(o.held, `,"truncated":true`...)
	}
	o.held = append(o.held, "}\n"...)
	return nil
}

func appendMember[T field | string](dst []byte, key string, values []T) []byte {
	text, _ := json.Marshal(values) // strings always can be
	return append(append(dst, key...), text...)
}

// textArrays writes each row as an array of texts and nulls. That keeps columns of
// one name apart, and numbers exact in a client that would read them as floats.
func textArrays(w io.Writer, _ column.Schema, batches column.Stream, opts encode.Options) error {
	e := jx.NewStreamingEncoder(w, 32<<10)
	e.ArrStart()
	var text []byte
	err := column.Each(batches, func(b *column.Batch) error {
		for row := range b.Rows {
			e.ArrStart()
			for _, v := range b.Columns {
				if v.IsNull(row) {
					e.Null()
					continue
				}
				text = v.Value(row).AppendText(text[:0], opts.Zone)
				e.ByteStr(text)
			}
			if failed := e.ArrEnd(); failed {
				return e.Close()
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	e.ArrEnd()
	return e.Close()
}
