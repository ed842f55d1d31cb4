package web

import (
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/mview"
)

// safeHeaders go on every response. With Trusted Types and no policy, no script can
// turn a string into markup.
var safeHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
}

// guard sets the headers and the deadlines that hold for every request.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safeHeaders {
			w.Header().Set(name, value)
		}
		out := pacedWriter{w, http.NewResponseController(w), s.policy.Limits.Stall}
		out.extend()
		defer out.extend()
		if r.ContentLength != 0 {
			in := &pacedReader{ReadCloser: r.Body, control: out.control, stall: out.stall}
			in.extend() // the server reads what a handler leaves
			r = r.WithContext(r.Context())
			r.Body = in
		}
		next.ServeHTTP(out, r)
	})
}

// pacedWriter fails a write that the peer leaves unread for too long.
type pacedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	stall   time.Duration
}

func (w pacedWriter) extend() { _ = w.control.SetWriteDeadline(time.Now().Add(w.stall)) }

// Write goes in pieces, so that a slow reader of a long text is not taken for a stalled one.
func (w pacedWriter) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, 64<<10) {
		w.extend()
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// pacedReader fails a read that the peer leaves waiting for too long.
type pacedReader struct {
	io.ReadCloser
	control *http.ResponseController
	stall   time.Duration
	// ended stops further deadlines, which would cancel the request as it runs.
	ended error
}

func (r *pacedReader) extend() { _ = r.control.SetReadDeadline(time.Now().Add(r.stall)) }

func (r *pacedReader) Read(p []byte) (n int, err error) {
	if r.ended != nil {
		return 0, r.ended
	}
	r.extend()
	if n, r.ended = r.ReadCloser.Read(p); errors.Is(r.ended, os.ErrDeadlineExceeded) {
		r.ended = refuse(http.StatusRequestTimeout, fault.New(fault.ProtocolViolation, "the request's body stalled for %v", r.stall))
	}
	return n, r.ended
}

type sessionHandler func(http.ResponseWriter, *http.Request, *mview.Session) error

// api is loggedIn for what a page from another origin may not ask, even with a GET.
func (s *server) api(next sessionHandler) handler {
	origins, admit := http.NewCrossOriginProtection(), s.loggedIn(next)
	return func(w http.ResponseWriter, r *http.Request) error {
		if origins.Check(&http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}) != nil {
			return fault.New(fault.Denied, "a page from another origin may not use this server")
		}
		return admit(w, r)
	}
}

// loggedIn gives next a session with the rights of the request's login.
func (s *server) loggedIn(next sessionHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if host := (&url.URL{Host: r.Host}).Hostname(); !s.isOwnName(host) {
			return refuse(http.StatusMisdirectedRequest, fault.New(fault.Denied, "this server does not answer to the name %q", host).
				WithHint("use localhost, its IP address, or a name in its certificate"))
		}
		user, password, given := r.BasicAuth()
		login, err := access.Login{}, error(nil)
		if given || !s.policy.NeedsPassword() {
			login, err = s.policy.Check(r.RemoteAddr, user, password)
		} else {
			err = fault.New(fault.BadPassword, "a password is required").WithHint("log in as %s or %s, with Basic authentication", access.Writer, access.Reader)
		}
		if err != nil {
			w.Header().Set("WWW-Authenticate", `Basic realm="weir", charset="UTF-8"`)
			return err
		}
		session := login.Session(s.db)
		defer session.Close()
		return next(w, r, session)
	}
}

// isOwnName refuses a name that its owner may have pointed at this address, to make
// a page of theirs the same origin as the server.
func (s *server) isOwnName(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") {
		return true
	}
	if s.policy.TLS != nil {
		for _, certificate := range s.policy.TLS.Certificates {
			if certificate.Leaf != nil && certificate.Leaf.VerifyHostname(host) == nil {
				return true
			}
		}
	}
	return false
}
