//go:build integration && linux

package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// list joins n copies of a text, with each one's number for # and the one before for @.
func list(n int, text, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(strings.ReplaceAll(text, "#", fmt.Sprint(i+1)), "@", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

func nest(n int, before, middle, after string) string {
	return strings.Repeat(before, n) + middle + strings.Repeat(after, n)
}

const (
	events   = "CREATE SOURCE s (t TIMESTAMPTZ, k TEXT, n INT); "
	numbers  = " FROM generate_series(1, 10000) AS g(n)"
	endless  = " FROM generate_series(1, 9000000000000000000) AS g(n)"
	hurry    = "SET statement_timeout = 300; "
	timedOut = "statement timeout"
	noMemory = "out of query memory"
	tooMuch  = "of text for a batch"
	filled   = "CREATE CQ q RESAMPLE EVERY 1s BEGIN SELECT count(*) INTO target FROM s GROUP BY TIME(1ms) FILL(0) END; "
	century  = "ADVANCE CLOCK TO '2100-01-01'; "
)

// Each script must print what is wanted, within 2 GiB and 20 seconds of processor time.
func TestLimits(t *testing.T) {
	dir := t.TempDir()
	weir := filepath.Join(dir, "weir")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", weir, ".").CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	write := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("blank.csv.gz", append(zipped("n\n"), bytes.Repeat(zipped(strings.Repeat("\n", 16<<20)), 1000)...))
	write("line.csv.gz", append(zipped("n\n1\n"), bytes.Repeat(zipped(strings.Repeat("1", 16<<20)), 1000)...))
	write("deep.json", []byte(`{"n":`+nest(1e6, "[", "", "]")+"}"))
	for _, c := range cases() {
		t.Run(c.name, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 2097152 && ulimit -t 20 && exec "$@"`, "sh",
				weir, "sql", "--format", "csv", "--nodes", "2", "--memory", "256MiB", "--clock", "2000-01-01")
			run.Dir, run.Stdin = dir, strings.NewReader(c.script)
			out, err := run.CombinedOutput()
			if status := run.ProcessState.ExitCode(); status != 0 && status != 1 || !bytes.Contains(out, []byte(c.want)) {
				t.Fatalf("%v: got %.300s, want %q", err, out, c.want)
			}
			t.Log(run.ProcessState.UserTime() + run.ProcessState.SystemTime())
		})
	}
}

func zipped(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.Bytes()
}

func cases() []struct{ name, script, want string } {
	const table = "CREATE TABLE t (n BIGINT PRIMARY KEY); "
	const hop = "HOP(t, at, INTERVAL '1 second', INTERVAL '1 day')"
	return []struct{ name, script, want string }{
		{"statement", "SELECT '" + strings.Repeat("x", 65<<20) + "'", "longer than 64 MiB"},
		{"tokens", "SELECT 1 WHERE 1 IN (" + strings.Repeat("1,", 30e6) + "1)", "tokens"},
		{"brackets", "SELECT " + nest(1e5, "(", "1", ")"), "nested too deeply"},
		{"operators", "SELECT 1" + strings.Repeat("+1", 1e5), "nested"},
		{"subqueries", nest(200, "SELECT * FROM (", "SELECT 1", ") q"), "nested"},
		{"long IN", "SELECT count(*) AS found" + numbers + " WHERE n IN (" + list(1e5, "#", ",") + ")", "found\n10000"},
		{"IN of expressions", "SELECT count(*)" + numbers + " WHERE 0 IN (" + list(5e4, "n+#", ",") + ")", "operations"},
		{"long OR", "SELECT count(*)" + numbers + " WHERE " + list(5e4, "n=#", " OR "), "operations"},
		{"long AND", "SELECT count(*)" + numbers + " WHERE " + list(4e4, "n<>-#", " AND "), "operations"},
		{"long CASE", "SELECT max(CASE " + list(3000, "WHEN n=# THEN 1/n", " ") + " END) AS found" + numbers, "found\n1"},
		{"expressions in layers", nest(30, "SELECT greatest("+list(2000, "n+#", ",")+") AS n FROM (", "SELECT n"+numbers, ") q"), "operations"},
		{"long VALUES", table + "INSERT INTO t VALUES " + list(5e5, "(#)", ",") + "; SELECT count(*) FROM t", "500000"},
		{"unions", list(2000, "SELECT #", " UNION "), "1000 queries"},
		{"many unions", "SELECT count(*) AS found FROM (" + list(400, "SELECT n+#"+numbers, " UNION ") + ") q", "found\n10399"},
		{"joins", table + "SELECT 1 FROM t t0 " + list(5000, "JOIN t t# ON t#.n = t@.n", " "), "nested"},
		{"many joins", table + "INSERT INTO t SELECT n" + numbers + "; SELECT count(*) AS found FROM t t0 " + list(200, "JOIN t t# ON t#.n = t@.n", " "), "found\n10000"},
		{"WITH that doubles", "WITH q0 AS (SELECT 1), " + list(60, "q# AS (SELECT * FROM q@ UNION ALL SELECT * FROM q@)", ",") + " SELECT * FROM q60", "too large"},
		{"columns that double", nest(60, "SELECT n - n AS n FROM (", "SELECT n"+numbers, ") q") + " WHERE n = 0 ORDER BY n LIMIT 1", "n\n0"},
		{"stars that double", nest(60, "SELECT *, * FROM (", "SELECT 1 AS n", ") q"), "ambiguous"},
		{"operands that double", "SELECT " + nest(60, "(", "n", " BETWEEN 0 AND 1)::int") + numbers, "too large"},
		{"subqueries in a list", "SELECT " + list(1500, "(SELECT #)", ","), "at most"},
		{"regular expression", "SELECT repeat('a', 10000000) ~ (repeat('(a?){1000}', 20) || 'b')", "too long for"},
		{"huge regular expression", "SELECT 'a' ~ repeat('(a|b)', 10000000)", "pattern"},
		{"matches", "SELECT length(regexp_replace(repeat('a', 50000000), '', '', 'g'))", "matches"},
		{"LIKE", "SELECT repeat('a', 10000000) LIKE '%' || repeat('a_', 10000) || 'b%'", "too long for"},
		{"huge LIKE", "SELECT 'a' LIKE repeat('%', 100000000)", "pattern"},
		{"trim", "SELECT btrim(repeat('é', 10000000), repeat('è', 1000000) || 'é')", "too long for"},

		{"columns", "CREATE TABLE t (" + list(1601, "c# INT", ",") + ")", "at most 1600"},
		{"widest table", "CREATE TABLE t (" + list(1597, "c# INT", ",") + "); INSERT INTO t (c1) SELECT n" + numbers + "; SELECT count(*) FROM t", "10000"},
		{"keys", "SELECT 1" + numbers + " GROUP BY " + list(65, "n+#", ","), "at most 64"},
		{"relations", list(10001, "CREATE SOURCE s# (n INT)", ";"), "relations"},
		{"views on a source", events + list(1001, "CREATE MATERIALIZED VIEW v# AS SELECT sum(n+#) FROM s", ";"), "views"},
		{"views on views", "CREATE SOURCE v0 (n INT); " + list(1000, "CREATE MATERIALIZED VIEW v# AS SELECT max(n) AS n FROM v@", ";"), "deep"},
		{"stored value", "CREATE TABLE t (k TEXT); INSERT INTO t SELECT repeat('x', 17000000)", "longer than 16 MiB"},
		{"key", events + "CREATE MATERIALIZED VIEW v AS SELECT repeat(k, n), count(*) FROM s GROUP BY 1; INSERT INTO s VALUES (NULL, 'x', 17000000)", "longer than 16 MiB"},
		{"repeat", "SELECT repeat('x', 2000000000)", tooMuch},
		{"lpad in a batch", "SELECT max(lpad('x', 1000000 + n))" + numbers, tooMuch},
		{"replace", "SELECT " + nest(40, "replace(", "'xx'", ", 'x', 'xxxx')"), tooMuch},
		{"concat", nest(60, "SELECT k || k AS k FROM (", "SELECT n::text AS k"+numbers, ") q"), noMemory},
		{"text in many columns", "SELECT " + list(100, "repeat('x', 100000 + # + n)", ",") + numbers, tooMuch},
		{"text in many constants", "SELECT " + list(100, "repeat('x', 100000000 + #)", ","), tooMuch},
		{"text in many layers", nest(90, "SELECT k || 'x' AS k FROM (", "SELECT repeat('x', 100000 + n) AS k"+numbers, ") q") + " ORDER BY 1", noMemory},
		{"text in many VALUES", "CREATE TABLE t (k TEXT); INSERT INTO t VALUES " + list(500, "(repeat('x', 10000000))", ","), tooMuch},
		{"constant in every row", "CREATE TABLE t AS SELECT n, repeat('x', 10000000)" + numbers, tooMuch},
		{"joined to every row", "CREATE TABLE t AS SELECT repeat('x', 10000000) AS k; CREATE TABLE u AS SELECT * FROM t CROSS JOIN generate_series(1, 10000)", tooMuch},
		{"default in every row", "CREATE TABLE t (n INT, k TEXT DEFAULT '" + strings.Repeat("x", 10e6) + "'); INSERT INTO t (n) SELECT n" + numbers, tooMuch},

		{"compressed file", table + "COPY t FROM 'blank.csv.gz'", "times its size"},
		{"record", table + "COPY t FROM 'line.csv.gz'", "longer than 16 MiB"},
		{"JSON", table + "COPY t FROM 'deep.json'", "nested"},

		{"overlap", events + "CREATE MATERIALIZED VIEW v AS SELECT window_start, count(*) FROM HOP(s, t, INTERVAL '1 second', INTERVAL '9 days') GROUP BY 1", "may overlap"},
		{"HOP in a query", "CREATE TABLE t AS SELECT n, now() AS at" + numbers + "; SELECT count(*) FROM (SELECT window_start, n, count(*) FROM " + hop + " GROUP BY 1, 2) q", noMemory},
		{"HOP on reading", "CREATE SOURCE t (n INT, at TIMESTAMPTZ); CREATE MATERIALIZED VIEW v AS SELECT window_start, n, count(DISTINCT n + 1) FROM " + hop + " GROUP BY 1, 2; INSERT INTO t SELECT n, now()" + numbers + "; SELECT * FROM v ORDER BY 3 LIMIT 1", noMemory},
		{"buckets", events + "CREATE CQ q RESAMPLE EVERY 1d BEGIN SELECT count(*) INTO target FROM s GROUP BY TIME(1ms) END", "buckets"},
		{"frequency", events + "CREATE CQ q RESAMPLE EVERY 1us BEGIN SELECT count(*) INTO target FROM s END", "at least 1ms"},
		{"catching up", events + "CREATE CQ q RESAMPLE EVERY 1ms BEGIN SELECT count(*) INTO target FROM s END; INSERT INTO s VALUES ('2050-01-01'); " + century + "SELECT * FROM target", "2050-01-01 00:00:00+00,1"},
		{"FILL", events + filled + century + hurry + "SELECT count(*) FROM target", timedOut},
		{"FILL that is filtered", events + filled + century + hurry + "SELECT * FROM target WHERE count + 1 = 0", timedOut},
		{"FILL into a view", events + filled + "CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM target; " + hurry + century, timedOut},
		{"FILL for a subscriber", events + filled + "SUBSCRIBE TO target; " + century + "SELECT 'made' AS runs", "made"},

		{"series", hurry + "SELECT count(*)" + endless, timedOut},
		{"cross join", hurry + "SELECT count(*) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b WHERE a + b = 0", timedOut},
		{"endless write", events + "CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM s; " + hurry + "INSERT INTO s (k) SELECT NULL" + endless, timedOut},
		{"sort", "SELECT n" + endless + " ORDER BY n DESC", noMemory},
		{"top", "SELECT n" + endless + " ORDER BY n DESC LIMIT 1000000000", noMemory},
		{"groups", "SELECT lpad(n::text, 100)" + endless + " GROUP BY 1", noMemory},
		{"DISTINCT", "SELECT count(DISTINCT lpad(n::text, 100))" + endless, noMemory},
		{"ranking", "SELECT rank() OVER (ORDER BY n)" + endless, noMemory},
		{"IN a subquery", "SELECT 1" + numbers + " WHERE n::text IN (SELECT lpad(n::text, 100)" + endless + ")", noMemory},
		{"ON CONFLICT", "CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t SELECT lpad(n::text, 10000)" + endless + " ON CONFLICT DO NOTHING", noMemory},
		{"transaction", "CREATE TABLE t (k TEXT); BEGIN; INSERT INTO t SELECT lpad('x', 1000)" + endless, noMemory},
		{"savepoints", "BEGIN; " + strings.Repeat("SAVEPOINT a;", 1e5+1), "savepoints"},
	}
}
