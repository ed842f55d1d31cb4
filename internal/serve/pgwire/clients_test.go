//go:build integration

package pgwire_test

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	diff "github.com/google/go-cmp/cmp"
)

// installed returns the path of something that .ci/install-clients installs.
func installed(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("WEIR_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache/weir-tools")), "clients", name)
}

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", s.port), "PGUSER=weir", "PGDATABASE=weir",
		"PGPASSWORD=secret", "PGSSLMODE=require", "LC_ALL=C.UTF-8", "NODE_PATH="+installed("node_modules"))
	return cmd
}

func (s *server) run(program string, args ...string) string {
	s.t.Helper()
	out, err := s.command(program, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

// Each program makes its own assertions, and says "ok" at its end.
func TestDrivers(t *testing.T) {
	for name, command := range map[string][]string{
		"node-postgres": {"node", "testdata/client.js"},
		"psycopg":       {installed("python/bin/python"), "testdata/client.py"},
		"JDBC":          {"java", "-XX:TieredStopAtLevel=1", "-cp", installed("jdbc/usr/share/java/*"), "testdata/Client.java"},
	} {
		t.Run(name, func(t *testing.T) { equal(t, startGuarded(t).run(command[0], command[1:]...), "ok\n") })
	}
}

func TestPsql(t *testing.T) {
	want, err := os.ReadFile("testdata/psql.out")
	check(t, err)
	got := startGuarded(t).run("psql", "-X", "-f", "testdata/psql.sql")
	equal(t, diff.Diff(string(want), got), "")
}

func TestPsqlStopsASubscriptionOnCtrlC(t *testing.T) {
	s := startGuarded(t)
	psql := s.command("psql", "-Xt", "--csv", "-v", "FETCH_COUNT=1", "-v", "VERBOSITY=sqlstate", "-c", "SUBSCRIBE TO totals")
	var complaint strings.Builder
	psql.Stderr = &complaint
	out, err := psql.StdoutPipe()
	check(t, err)
	check(t, psql.Start())
	lines := bufio.NewScanner(out)
	for _, op := range []string{"ready,", "insert,"} {
		equal(t, lines.Scan() && strings.HasPrefix(lines.Text(), op), true)
		if op == "ready," {
			check(t, s.db.Exec(t.Context(), "INSERT INTO orders VALUES (now(), 1, 1)"))
		}
	}
	check(t, psql.Process.Signal(os.Interrupt))
	_ = psql.Wait() // It fails, as its statement did.
	if !strings.Contains(complaint.String(), "57014") {
		t.Fatal(complaint.String())
	}
}

func TestPgbench(t *testing.T) {
	for _, mode := range []string{"simple", "extended", "prepared"} {
		s := startGuarded(t)
		s.run("pgbench", "-n", "-M", mode, "-c", "4", "-t", "25", "-f", "testdata/pgbench.sql")
		equal(t, text(t, s.connect("password=secret"), "SELECT sum(total) FROM totals"), "250.00")
	}
}
