// Package natsproc runs nats-server processes on the loopback interface, for benchmarks and tests.
package natsproc

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Safe is the configuration with which a member starts: writes are synced, and its account
// may ask the servers whether they are. Clients need no password.
const Safe = `
jetstream { store_dir: store, sync_interval: always }
accounts {
  SYS { exports: [{service: "$SYS.REQ.SERVER.PING.VARZ", response_type: stream}] }
  WEIR {
    jetstream: enabled
    users: [{user: weir, password: secret}]
    imports: [{service: {account: SYS, subject: "$SYS.REQ.SERVER.PING.VARZ"}}]
  }
}
system_account: SYS
no_auth_user: weir
`

// Server is one nats-server.
type Server struct {
	// Name is its server_name, and URL is where clients reach it.
	Name, URL string

	program, dir string
	command      *exec.Cmd
}

// Servers are one server, or a cluster of them.
type Servers []*Server

// Start runs n servers under a directory, with a configuration to which it adds their names,
// ports and routes. They may not yet have elected a leader. Each must be killed.
func Start(program, dir string, n int, config string) (Servers, error) {
	addresses, err := freeAddresses(2 * n)
	var servers Servers
	for i := 0; i < n && err == nil; i++ {
		s := &Server{Name: fmt.Sprint("n", i), URL: "nats://" + addresses[i], program: program}
		text := fmt.Sprintf("server_name: %s\nlisten: %q\nlog_file: log\n%s\n", s.Name, addresses[i], config)
		if n > 1 {
			text += fmt.Sprintf("cluster { name: weir, listen: %q, routes: [\"nats://%s\"] }\n", addresses[n+i], strings.Join(addresses[n:], `", "nats://`))
		}
		if s.dir, err = os.MkdirTemp(dir, s.Name); err == nil {
			err = os.WriteFile(filepath.Join(s.dir, "config"), []byte(text), 0o600)
		}
		if servers = append(servers, s); err == nil {
			err = s.Restart()
		}
	}
	if err != nil {
		servers.Kill()
		return nil, err
	}
	return servers, nil
}

func freeAddresses(n int) (addresses []string, _ error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // Each is held until all are chosen, so that they differ.
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// URLs lists the servers, separated by commas.
func (servers Servers) URLs() string {
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.URL)
	}
	return strings.Join(urls, ",")
}

// Kill is [Server.Kill] for each.
func (servers Servers) Kill() {
	for _, s := range servers {
		s.Kill()
	}
}

// Process returns that of a server which is running.
func (s *Server) Process() *os.Process { return s.command.Process }

// Kill ends the server without warning, if it is running.
func (s *Server) Kill() {
	if s.command != nil {
		_ = s.command.Process.Kill() // It may have died already.
		_ = s.command.Wait()         // It reports the signal.
		s.command = nil
	}
}

// Restart kills the server if it is running, starts it on the same data and ports, and waits until it listens.
func (s *Server) Restart() error {
	s.Kill()
	command := exec.Command(s.program, "-c", "config")
	var complaints strings.Builder
	command.Dir, command.Stderr = s.dir, &complaints
	if err := command.Start(); err != nil {
		return err
	}
	s.command = command
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "nats://")); err == nil {
			return conn.Close()
		}
	}
	s.Kill()
	log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // There is none if the configuration is bad.
	return fmt.Errorf("the NATS server %s does not listen: %s%s", s.Name, &complaints, log)
}
