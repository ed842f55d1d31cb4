//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const asProgram = "WEIR_TEST_AS_PROGRAM"

// TestMain lets the tests run their own binary as weir.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	return cmd
}

// weir runs a command to its end, and expects a status and some text in its output.
func weir(t *testing.T, status int, want string, args ...string) {
	t.Helper()
	cmd := command(t, args...)
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), want) {
		t.Fatalf("weir %s: %v\n%s", args[0], err, out)
	}
}

type server struct {
	*exec.Cmd
	stdout          io.Reader
	postgreSQL, web string
	dial            pgconn.DialFunc
	client          *http.Client
}

func launch(t *testing.T, dir string, flags ...string) *server {
	s := &server{Cmd: command(t, append([]string{"serve", "--data", dir, "--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--flight=", "--drain-timeout=1s"}, flags...)...)}
	s.dial, s.client = new(net.Dialer).DialContext, http.DefaultClient
	stdout, err := s.StdoutPipe()
	s.stdout, s.Stderr = stdout, t.Output()
	check(t, errors.Join(err, s.Start()))
	t.Cleanup(func() { _ = s.Wait() })
	return s
}

// serve returns a server once it has opened its database.
func serve(t *testing.T, dir string, flags ...string) *server {
	t.Helper()
	s := launch(t, dir, flags...)
	s.opened(t)
	return s
}

func (s *server) opened(t *testing.T) {
	t.Helper()
	_, err := fmt.Fscanf(bufio.NewReader(s.stdout), "PostgreSQL %s\nDashboard %s\n", &s.postgreSQL, &s.web)
	check(t, err)
}

func (s *server) kill(t *testing.T) {
	t.Helper()
	check(t, s.Process.Kill())
	if err := s.Wait(); s.ProcessState.Exited() {
		t.Fatalf("the server ended by itself: %v", err)
	}
}

func (s *server) stop() error { return errors.Join(s.Process.Signal(syscall.SIGTERM), s.Wait()) }

// query returns the rows of the last of some statements.
func (s *server) query(t *testing.T, statements string) (string, error) {
	config, err := pgconn.ParseConfig(s.postgreSQL)
	if err != nil {
		return "", err
	}
	config.DialFunc = s.dial
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	results, err := conn.Exec(t.Context(), statements).ReadAll()
	if err != nil {
		return "", err
	}
	return strings.Trim(fmt.Sprintf("%s", results[len(results)-1].Rows), "[]"), nil
}

func (s *server) must(t *testing.T, statements string) string {
	t.Helper()
	rows, err := s.query(t, statements)
	check(t, err)
	return rows
}

// fetch returns the status and the body of an answer.
func (s *server) fetch(t *testing.T, method, path, body string, header http.Header) (int, string, error) {
	request, err := http.NewRequestWithContext(t.Context(), method, s.web+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
