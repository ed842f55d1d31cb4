// Package web serves a database over HTTP: loads, queries, subscriptions as
// server-sent events, metrics and the dashboard.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/internal/serve/web/dashboard"
	"github.com/weir/weir/mview"
)

const maxHeaderBytes = 64 << 10

type server struct {
	db     *mview.DB
	policy *access.Policy
	// serving ends as the drain begins.
	serving context.Context
}

// Serve answers requests on l until ctx ends. It then ends subscriptions, lets other
// requests finish for up to the policy's drain time, and returns.
func Serve(ctx context.Context, l net.Listener, db *mview.DB, p *access.Policy) error {
	ctx, stop := context.WithCancel(ctx)
	running, abandon := context.WithCancel(context.WithoutCancel(ctx))
	var work sync.WaitGroup
	defer work.Wait()
	defer abandon()
	defer stop()

	s := &server{db: db, policy: p, serving: ctx}
	board := dashboard.New(db)
	work.Go(func() { board.Watch(ctx) })
	h := &http.Server{
		Handler:           s.guard(s.routes(board)),
		BaseContext:       func(net.Listener) context.Context { return running },
		ReadHeaderTimeout: p.Limits.Handshake,
		IdleTimeout:       p.Limits.Idle,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(p.Log.Handler(), slog.LevelWarn),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				work.Add(1)
			case http.StateClosed:
				work.Done()
			}
		},
	}
	work.Go(func() {
		<-ctx.Done()
		draining, cancel := context.WithTimeout(running, p.Limits.Drain)
		defer cancel()
		_ = h.Shutdown(draining) // what has not finished by then is cut off
		abandon()
		_ = h.Close()
	})
	if l = p.Listener(l); p.TLS != nil {
		// With one request to a connection, the limit on those bounds both.
		config := p.TLS.Clone()
		config.NextProtos = []string{"http/1.1"}
		l = tls.NewListener(l, config)
	}
	err := h.Serve(l)
	stop()
	<-running.Done()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *server) routes(board *dashboard.Dashboard) http.Handler {
	mux := http.NewServeMux()
	page := s.loggedIn(static(dashboard.Assets()))
	for _, route := range []struct {
		method, path string
		handler      handler
	}{
		{"GET", "/{$}", page},
		{"GET", "/assets/", page},
		{"GET", "/healthz", s.health},
		{"GET", "/metrics", s.api(static(s.metrics()))},
		{"GET", "/overview", s.api(static(board))},
		{"POST", "/query", s.api(s.query)},
		{"POST", "/ingest/{relation}", s.api(s.ingest)},
		{"GET", "/subscribe/{view}", s.api(s.subscribe)},
	} {
		mux.Handle(route.method+" "+route.path, s.answer(route.handler))
		mux.Handle(route.path, s.answer(func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Allow", route.method)
			return refuse(http.StatusMethodNotAllowed, fault.New(fault.Unsupported, "%s takes %s, not %s", r.URL.Path, route.method, r.Method))
		}))
	}
	mux.Handle("/", s.answer(func(_ http.ResponseWriter, r *http.Request) error {
		return refuse(http.StatusNotFound, fault.New(fault.UndefinedObject, "there is nothing at %s", r.URL.Path).
			WithHint("the paths are /ingest/{relation}, /query, /subscribe/{view}, /healthz, /metrics, and / for the dashboard"))
	}))
	return mux
}

func static(h http.Handler) sessionHandler {
	return func(w http.ResponseWriter, r *http.Request, _ *mview.Session) error {
		h.ServeHTTP(w, r)
		return nil
	}
}

// health needs no login, so it names no file. The cause goes to the log.
func (s *server) health(w http.ResponseWriter, _ *http.Request) error {
	if err := s.db.Writable(); err != nil {
		s.policy.Log.Error("health check failed", "error", err)
		if fault.Is(err, fault.DiskFull) {
			return fault.New(fault.DiskFull, "the disk is full, so the database takes no writes")
		}
		return refuse(http.StatusServiceUnavailable, fault.New(fault.IO, "the database takes no writes"))
	}
	reply(w, http.StatusOK, map[string]string{"status": "ok"})
	return nil
}
