package web

import (
	"io"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/mview"
)

// loadMessages is a load's limit, as a multiple of a message's. A load is streamed.
const loadMessages = 16

var loadFormats = map[string]string{
	jsonType:                              format.JSON,
	"application/jsonl":                   format.JSON,
	"application/x-ndjson":                format.JSON,
	"text/csv":                            format.CSV,
	"text/tab-separated-values":           format.TSV,
	"application/vnd.apache.parquet":      format.Parquet,
	"application/vnd.apache.arrow.stream": format.Arrow,
	"application/vnd.apache.arrow.file":   format.Arrow,
	"application/avro":                    format.Avro,
}

// ingest loads the body in one commit. The URL's parameters are COPY's options.
func (s *server) ingest(w http.ResponseWriter, r *http.Request, session *mview.Session) error {
	values, err := parameters(r, session)
	if err != nil {
		return err
	}
	contentType := r.Header.Get("Content-Type")
	options := mview.LoadOptions{Name: "the body", Format: loadFormats[mediaType(contentType)], With: map[string]string{}}
	for name := range values {
		switch value := values.Get(name); name {
		case "format":
			options.Format = value
		case "columns":
			options.Columns = strings.Split(value, ",")
		case "on_error":
			if options.IgnoreErrors = value == "ignore"; !options.IgnoreErrors && value != "stop" {
				return fault.New(fault.BadParameter, "on_error must be stop or ignore, not %q", value)
			}
		default:
			options.With[name] = value
		}
	}
	if options.Format == "" {
		return refuse(http.StatusUnsupportedMediaType, fault.New(fault.Unsupported, "cannot tell the body's format from Content-Type %q", contentType).
			WithHint("send Content-Type: application/json or text/csv, or add ?format=json, csv, parquet or arrow"))
	}
	if keys := r.Header.Values("Idempotency-Key"); keys != nil {
		// An empty key is most likely an unset variable, and a retry would then count twice.
		if options.BatchID = keys[0]; len(keys) > 1 || options.BatchID == "" {
			return fault.New(fault.BadParameter, "Idempotency-Key must be given once, and must not be empty")
		}
	}
	data, err := openBody(w, r, loadMessages*int64(s.policy.Limits.MessageBytes), format.Gzip, format.Zstd)
	if err != nil {
		return err
	}
	result, err := session.Load(r.Context(), r.PathValue("relation"), data, options)
	if err != nil {
		// Many clients read nothing until they have sent everything, and would see only a reset.
		_, _ = io.Copy(io.Discard, data)
		return err
	}
	reply(w, http.StatusOK, outcome{result.Tag, result.Count, result.Repeated, result.Rejected, result.Notices})
	return nil
}
