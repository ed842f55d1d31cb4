package cli

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/weir/weir/mview"
)

var anyPorts = []string{"--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--flight=127.0.0.1:0"}

// serverFiles moves to a directory with a password and a certificate for 127.0.0.1,
// and returns a client that trusts it.
func serverFiles(t *testing.T) *http.Client {
	t.Chdir(t.TempDir())
	web := httptest.NewTLSServer(nil)
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	for path, content := range map[string][]byte{
		"cert": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
		"key":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"pass": []byte("hush\n"), "empty": nil, "files/rows.csv": []byte("n\n1\n2\n"), "files/sub/pass": []byte("hush"),
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return web.Client()
}

func TestServeRefusesUnsafeSettings(t *testing.T) {
	serverFiles(t)
	if err := os.Symlink("files/sub", "link"); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // What is wrongly accepted stops at once.
	for flags, want := range map[string]string{
		"--listen=:0":                                  "needs a password (WEIR_PASSWORD or --password-file) and TLS",
		"--http=0.0.0.0:0 --password-file=pass":        "needs TLS",
		"--flight=:0 --tls-cert=cert --tls-key=key":    "needs a password",
		"--listen= --http= --flight=":                  "nothing to serve",
		"--listen=5433":                                "missing port",
		"--reader-password-file=pass":                  "needs the main password",
		"--password-file=empty":                        "is empty",
		"--tls-cert=cert":                              "tls-key",
		"--tls-cert=cert --tls-key=pass":               "--tls-cert and --tls-key",
		"--data=":                                      "--data must name",
		"--files=.":                                    "overlaps",
		"--files=files/sub --data=files":               "overlaps",
		"--files=files --data=link/a/b":                "overlaps",
		"--files=files --password-file=files/sub/pass": "overlaps",
		"--files=missing":                              "must name a directory",
		"--max-connections=0":                          "at least 1",
		"--max-message=0":                              "at least 1KiB",
		"--stall-timeout=0":                            "greater than zero",
	} {
		var out strings.Builder
		args := append(append([]string{"serve", "--data=db"}, anyPorts...), strings.Fields(flags)...)
		if status := Run(ctx, args, nil, &out, &out); status != 1 || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hush") {
			t.Errorf("%s: status %d, %s", flags, status, &out)
		}
	}
	if _, err := os.Stat("db"); err == nil {
		t.Error("a refused start made the data directory")
	}
}

// startServer runs a command until the test ends, and returns the URLs that it prints.
func startServer(t *testing.T, args ...string) (postgreSQL, dashboard string) {
	r, w := io.Pipe()
	status := make(chan int)
	go func() {
		code := Run(t.Context(), append(args, anyPorts...), nil, w, t.Output())
		_ = w.Close()
		status <- code
	}()
	t.Cleanup(func() {
		if code := <-status; code != 0 {
			t.Errorf("status %d", code)
		}
	})
	var urls []string
	for lines := bufio.NewScanner(r); len(urls) < 3; {
		if !lines.Scan() {
			t.Fatal("the server did not start")
		}
		urls = append(urls, lines.Text()[strings.LastIndex(lines.Text(), " ")+1:])
	}
	return urls[0], urls[2]
}

// ask returns a statement's rows, or else its error.
func ask(t *testing.T, url, statement string) string {
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		return err.Error()
	}
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s", results[0].Rows)
}

func TestServe(t *testing.T) {
	client := serverFiles(t)
	t.Setenv("WEIR_READER_PASSWORD", "second")
	url, dashboard := startServer(t, "serve", "--data=db", "--files=files", "--password-file=pass", "--tls-cert=cert", "--tls-key=key")
	const writer, reader = "&password=hush", "&user=reader&password=second"
	for _, c := range [][3]string{
		{writer, "CREATE TABLE t (n INT)", "[]"},
		{writer, "COPY t FROM 'rows.csv'", "[]"},
		{writer, "COPY t FROM '../pass' (FORMAT csv)", "42501"},
		{reader, "SELECT sum(n) FROM t", "[[3]]"},
		{reader, "DELETE FROM t", "25006"},
		{"&password=second", "SELECT 1", "28P01"},
	} {
		if got := ask(t, url+"&sslrootcert=cert"+c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s: got %s, want %s", c[1], got, c[2])
		}
	}
	response, err := client.Get(dashboard + "healthz")
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Error(response.Status)
	}
}

func TestLiveDemo(t *testing.T) {
	url, _ := startServer(t, "demo", "--serve")
	for statement, want := range map[string]string{
		"SELECT sum(strikes) > 5000, max(window_start) > now() - interval '5 minutes' FROM by_phase": "[[t t]]",
		"SELECT sum(dollars) > 0 FROM repair_costs":                                                  "[[t]]",
		"SELECT state FROM weir_cqs":                                                                 "[[ACTIVE]]",
		"COPY strikes FROM 'strikes.csv'":                                                            "42501",
	} {
		if got := ask(t, url, statement); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", statement, got, want)
		}
	}
}

// A commit that waits for room on the disk ends only when the database is closed.
func TestShutdownDoesNotWaitForEver(t *testing.T) {
	var f serverFlags
	cmd := new(cobra.Command)
	f.register(cmd)
	if err := cmd.ParseFlags(append(anyPorts, "--drain-timeout=10ms")); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cmd.SetContext(ctx)
	cmd.SetOut(io.Discard)
	err := f.run(cmd, func() (*mview.DB, error) { return mview.Open("") }, func(_ context.Context, db *mview.DB) error {
		for cancel(); db.Writable() == nil; {
			time.Sleep(time.Millisecond)
		}
		return db.Writable()
	})
	if !errors.Is(err, mview.ErrClosed) {
		t.Error(err)
	}
}
