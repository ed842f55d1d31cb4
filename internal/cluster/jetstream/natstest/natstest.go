// Package natstest runs real NATS servers for tests, configured as a cluster needs them.
// .ci/install-nats builds the program.
package natstest

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/cluster/jetstream/natsproc"
)

// Safe is [natsproc.Safe].
const Safe = natsproc.Safe

// Server is a server that is killed when the test ends, and whose failures are the test's.
type Server struct {
	*natsproc.Server
	t testing.TB
}

// Servers are one server, or a cluster of them.
type Servers []*Server

// Program returns the path of nats-server.
func Program() string {
	tools := cmp.Or(os.Getenv("WEIR_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache/weir-tools"))
	return filepath.Join(tools, "nats-v2.15.3/nats-server")
}

// Start runs n servers with the [Safe] configuration. They may not yet have elected a leader.
func Start(t testing.TB, n int) Servers { return StartWith(t, n, Safe) }

// StartWith runs n servers with a configuration, to which it adds their names, ports and routes.
func StartWith(t testing.TB, n int, config string) (servers Servers) {
	t.Helper()
	started, err := natsproc.Start(Program(), t.TempDir(), n, config)
	if err != nil {
		t.Fatalf("%v; .ci/install-nats builds the program", err)
	}
	t.Cleanup(started.Kill)
	for _, s := range started {
		servers = append(servers, &Server{s, t})
	}
	return servers
}

// URLs lists the servers, separated by commas.
func (servers Servers) URLs() string {
	var all natsproc.Servers
	for _, s := range servers {
		all = append(all, s.Server)
	}
	return all.URLs()
}

// Signal sends the running server a signal, such as one that pauses it.
func (s *Server) Signal(signal os.Signal) {
	if err := s.Process().Signal(signal); err != nil {
		s.t.Error(err)
	}
}

// Restart is [natsproc.Server.Restart].
func (s *Server) Restart() {
	s.t.Helper()
	if err := s.Server.Restart(); err != nil {
		s.t.Fatal(err)
	}
}
