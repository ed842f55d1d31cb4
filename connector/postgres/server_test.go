//go:build integration

package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/mview"
)

// server is the URL of a PostgreSQL.
type server string

// shared returns a schema of the test's own, on the server in WEIR_POSTGRES.
func shared(t *testing.T) server {
	if os.Getenv("WEIR_POSTGRES") == "" {
		t.Fatal("WEIR_POSTGRES must give the address of a PostgreSQL; .ci/run starts one")
	}
	c, err := pgconn.ParseConfig(os.Getenv("WEIR_POSTGRES"))
	linktest.Check(t, err)
	schema := "s" + strings.ToLower(rand.Text())
	s := server("postgres://?" + url.Values{"host": {c.Host}, "port": {strconv.Itoa(int(c.Port))}, "user": {c.User}, "password": {c.Password},
		"dbname": {c.Database}, "options": {"-csearch_path=" + schema}}.Encode())
	s.run(t, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { s.run(t, "DROP SCHEMA "+schema+" CASCADE") })
	return s
}

// own starts a server with passwords and TLS, and returns a function that crashes it and starts it again.
func own(t *testing.T) (_ server, cert string, crash func()) {
	dir, err := os.MkdirTemp("/tmp", "weir-sink") //nolint:usetesting // another user must reach it
	linktest.Check(t, err)
	var as []string
	run := func(command ...string) {
		command = slices.Concat(as, command)
		process := exec.Command(command[0], command[1:]...)
		process.Dir = dir
		if out, err := process.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command, err, out)
		}
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	cert, key := linktest.WriteCertificate(t, dir)
	linktest.Check(t, os.WriteFile(filepath.Join(dir, "password"), []byte("hunter2"), 0o600))
	if os.Getuid() == 0 {
		run("chown", "-R", "nobody", dir)
		as = []string{"runuser", "-u", "nobody", "--"}
	}
	bin, address := cmp.Or(os.Getenv("WEIR_POSTGRES_PREFIX"), "/var/tmp/weir-postgresql-18")+"/bin/", linktest.FreeAddress(t)
	run(bin+"initdb", "-D", "data", "-U", "weir", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-locale", "--no-sync")
	// With synchronous_commit off, a crash loses the last commits of a client that does not ask for more.
	options := fmt.Sprintf("-F -h %s -p %d -k '' -c ssl=on -c ssl_cert_file=%s -c ssl_key_file=%s -c synchronous_commit=off", address.IP, address.Port, cert, key)
	crash = func() { run(bin+"pg_ctl", "-D", "data", "-l", "log", "-m", "immediate", "-o", options, "restart") }
	crash()
	t.Cleanup(func() { run(bin+"pg_ctl", "-D", "data", "-m", "immediate", "stop") })
	return server("postgres://weir:hunter2@" + address.String() + "/postgres"), cert, crash
}

// run returns the last statement's rows, as [linktest.Lines] does.
func (s server) run(t *testing.T, script string) (lines []string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgconn.Connect(ctx, string(s))
	linktest.Check(t, err)
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, "SET timezone = 'UTC';"+script).ReadAll()
	linktest.Check(t, err)
	for _, row := range results[len(results)-1].Rows {
		var values []string
		for _, value := range row {
			if values = append(values, string(value)); value == nil {
				values[len(values)-1] = "NULL"
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return lines
}

// sink returns the statement that sends a view to a table of the same name.
func (s server) sink(view string) string {
	return fmt.Sprintf("CREATE SINK %[1]s_out FROM %[1]s WITH (connector = 'postgresql', url = '%s', table = '%[1]s', flush_every = '5ms');", view, s)
}

// agrees flushes, and checks that a query gives the same rows on both sides.
func (s server) agrees(t *testing.T, db *mview.DB, query string) {
	t.Helper()
	linktest.Check(t, db.Flush(t.Context()))
	if got, want := slices.Sorted(slices.Values(s.run(t, query))), slices.Sorted(slices.Values(linktest.Lines(t, db, query))); !slices.Equal(got, want) {
		t.Fatalf("%s\nPostgreSQL has %d: %.2000q\nthe view has %d: %.2000q", query, len(got), strings.Join(got, " "), len(want), strings.Join(want, " "))
	}
}
