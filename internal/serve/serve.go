// Package serve opens a database to the network: it binds an address for each
// protocol, refuses settings that would expose the data, and runs the protocols,
// which are in its subpackages, until they have drained.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/internal/serve/flight"
	"github.com/weir/weir/internal/serve/pgwire"
	"github.com/weir/weir/internal/serve/web"
	"github.com/weir/weir/mview"
)

// Addresses has a host and port for each protocol. An empty one is off, and port 0
// is any free port.
type Addresses struct{ PostgreSQL, HTTP, Flight string }

// Endpoint is where a protocol listens.
type Endpoint struct {
	Protocol, URL string

	listener net.Listener
	serve    func(context.Context, net.Listener, *mview.DB, *access.Policy) error
}

// Server has bound its addresses.
type Server struct {
	Endpoints []Endpoint

	policy *access.Policy
}

// Listen binds the addresses. One that is not loopback needs a password and TLS.
func Listen(a Addresses, p *access.Policy) (*Server, error) {
	s := &Server{policy: p}
	for _, protocol := range []struct {
		Endpoint
		address, plainURL, secureURL string
	}{
		{Endpoint{Protocol: "PostgreSQL", serve: pgwire.Serve}, a.PostgreSQL, "postgresql://weir@%s/weir", "postgresql://weir@%s/weir?sslmode=verify-full"},
		{Endpoint{Protocol: "Flight SQL", serve: flight.Serve}, a.Flight, "grpc://%s", "grpc+tls://%s"},
		{Endpoint{Protocol: "Dashboard", serve: web.Serve}, a.HTTP, "http://%s/", "https://%s/"},
	} {
		if protocol.address == "" {
			continue
		}
		l, err := listen(protocol.address, p)
		if err != nil {
			s.Close()
			return nil, err
		}
		url := protocol.plainURL
		if p.TLS != nil {
			url = protocol.secureURL
		}
		protocol.listener, protocol.URL = l, fmt.Sprintf(url, l.Addr())
		s.Endpoints = append(s.Endpoints, protocol.Endpoint)
	}
	if len(s.Endpoints) == 0 {
		return nil, errors.New("every address is empty, so there is nothing to serve")
	}
	return s, nil
}

// listen judges the IP address that it binds, whatever name led to it.
func listen(address string, p *access.Policy) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	var missing []string
	if !p.NeedsPassword() {
		missing = append(missing, "a password (WEIR_PASSWORD or --password-file)")
	}
	if p.TLS == nil {
		missing = append(missing, "TLS (--tls-cert and --tls-key)")
	}
	if !resolved.IP.IsLoopback() && missing != nil {
		return nil, fmt.Errorf("other machines can reach %q, so it needs %s", address, strings.Join(missing, " and "))
	}
	return net.ListenTCP("tcp", resolved)
}

// Serve runs until ctx ends or a protocol fails, and returns once all have drained.
func (s *Server) Serve(ctx context.Context, db *mview.DB) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, e := range s.Endpoints {
		group.Go(func() error { return e.serve(ctx, e.listener, db, s.policy) })
	}
	return group.Wait()
}

// Close frees the addresses.
func (s *Server) Close() {
	for _, e := range s.Endpoints {
		_ = e.listener.Close() // Serving may have closed it already.
	}
}
