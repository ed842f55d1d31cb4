package web

import (
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// parameters returns those of the URL, which must be among the known ones if any are
// named. It takes out the one that all have, timezone, for the session.
func parameters(r *http.Request, session *mview.Session, known ...string) (url.Values, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fault.New(fault.BadParameter, "the URL's parameters are malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if known != nil && name != "timezone" && !slices.Contains(known, name) {
			return nil, fault.New(fault.BadParameter, "unknown parameter %q", name).WithHint("those here are %s, timezone", strings.Join(known, ", "))
		}
		if len(values[name]) > 1 {
			return nil, fault.New(fault.BadParameter, "parameter %q is given more than once", name)
		}
	}
	if values.Has("timezone") {
		err = session.Set("timezone", values.Get("timezone"))
		values.Del("timezone")
	}
	return values, err
}

func mediaType(header string) string {
	name, _, _ := mime.ParseMediaType(header)
	return name
}

// body is a request's body, with a limit on its length and errors that are faults.
type body struct{ io.Reader }

// openBody refuses any Content-Encoding but those given, which it leaves to the reader.
func openBody(w http.ResponseWriter, r *http.Request, limit int64, encodings ...string) (io.Reader, error) {
	encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ", "))
	if encoding != "" && encoding != "identity" && !slices.Contains(encodings, encoding) {
		return nil, refuse(http.StatusUnsupportedMediaType, fault.New(fault.Unsupported, "Content-Encoding %q is not supported here", encoding).
			WithHint("use one of: %s", strings.Join(append(encodings, "identity"), ", ")))
	}
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	return body{http.MaxBytesReader(w, r.Body, limit)}, nil
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return n, tooLarge(over.Limit)
	}
	if _, stalled := errors.AsType[refusal](err); err == nil || stalled || errors.Is(err, io.EOF) {
		return n, err
	}
	// A decoder could take io.ErrUnexpectedEOF for a short last block.
	return n, fault.New(fault.ProtocolViolation, "could not read the request's body: %v", err)
}

func tooLarge(limit int64) error {
	return refuse(http.StatusRequestEntityTooLarge, fault.New(fault.LimitExceeded, "the request's body is larger than %s", humanize.IBytes(uint64(limit))))
}
