package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/weir/weir/column"
)

func run(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = Run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), status
}

// TestCommands runs the files in testdata. Each case is a command line and its
// standard input.
func TestCommands(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			args := []string{d.Cmd}
			for _, arg := range d.CmdArgs {
				args = append(args, "--"+arg.String())
			}
			stdout, stderr, status := run(t, d.Input, args...)
			if stderr != "" || status != 0 {
				stdout += fmt.Sprintf("[status %d]\n%s", status, stderr)
			}
			return stdout
		})
	})
}

func TestDataOutlivesTheCommand(t *testing.T) {
	dir := t.TempDir()
	data, script, rows := filepath.Join(dir, "db"), filepath.Join(dir, "setup.sql"), filepath.Join(dir, "rows.csv")
	for path, text := range map[string]string{
		rows: "t,n\n2024-01-01 10:00,1\n2024-01-01 10:30,2\n",
		script: `CREATE SOURCE s (t TIMESTAMP, n INT);
			CREATE MATERIALIZED VIEW v AS SELECT window_start, sum(n) FROM TUMBLE(s, t, 1h) GROUP BY 1;
			COPY s FROM '` + rows + "';\n  oops;",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stdout, stderr, status := run(t, "", "sql", "--data", data, "--nodes", "3", "--memory", "64MB", "-f", script)
	if !strings.HasSuffix(stdout, "COPY 2\n") || !strings.Contains(stderr, script+":4:3") || status != 1 {
		t.Fatalf("status %d\n%s%s", status, stdout, stderr)
	}
	stdout, stderr, status = run(t, "", "sql", "--data", data, "--format", "csv", "-c", "SELECT * FROM v", "-c", "SELECT 1 AS a")
	if want := "window_start,sum\n2024-01-01 10:00:00,3\na\n1\n"; stdout != want || status != 0 {
		t.Errorf("status %d\n%s%s", status, stdout, stderr)
	}
}

func TestCopyUsesTheStandardStreams(t *testing.T) {
	const in = "COPY t FROM STDIN CSV"
	stdout, stderr, status := run(t, "n,k\n1,a\n", "sql", "-c", "CREATE TABLE t (k TEXT, n INT)", "-c", in, "-c", "COPY t TO STDOUT", "-c", in)
	if stdout != "CREATE TABLE\nCOPY 1\na\t1\n" || !strings.Contains(stderr, "an earlier COPY") || status != 1 {
		t.Errorf("status %d\n%s%s", status, stdout, stderr)
	}
}

// A program that waits for each answer before it sends more must not hang.
func TestAnswersComeBeforeInputEnds(t *testing.T) {
	stdin, questions := io.Pipe()
	answers, stdout := io.Pipe()
	status := make(chan int)
	go func() { status <- Run(t.Context(), []string{"sql", "--format", "json"}, stdin, stdout, io.Discard) }()
	decoder := json.NewDecoder(answers)
	for want := range 3 {
		fmt.Fprintf(questions, "SELECT %d AS n;", want)
		var rows []struct{ N int }
		if err := decoder.Decode(&rows); err != nil || len(rows) != 1 || rows[0].N != want {
			t.Fatalf("got %v and error %v, want %d", rows, err, want)
		}
	}
	if questions.Close(); <-status != 0 {
		t.Error("the script failed")
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestCancellingASubscriptionEndsTheScriptQuietly(t *testing.T) {
	const script = `CREATE SOURCE s (day DATE);
		CREATE MATERIALIZED VIEW v AS SELECT day, count(*) FROM s GROUP BY day EMIT EVERY 1h;
		SUBSCRIBE TO v; oops`
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stdout, stderr strings.Builder
	out := writerFunc(func(p []byte) (int, error) { cancel(); return stdout.Write(p) })
	status := Run(ctx, []string{"sql", "--format", "json", "-c", script}, nil, out, &stderr)
	if status != 0 || !strings.Contains(stdout.String(), `"op":"ready"`) || strings.Contains(stderr.String(), "ERROR") {
		t.Errorf("status %d\n%s%s", status, &stdout, &stderr)
	}
}

func TestStreamingFormatsDoNotAllocatePerRow(t *testing.T) {
	schema := column.Schema{{Name: "s", Type: column.String}, {Name: "n", Type: column.Numeric(12, 2)}, {Name: "t", Type: column.Timestamp}}
	batch, w := &column.Batch{Rows: 1000}, bufio.NewWriter(io.Discard)
	for _, field := range schema {
		batch.Columns = append(batch.Columns, column.NewVector(field.Type, batch.Rows))
	}
	for _, format := range []string{"csv", "json"} {
		allocations := testing.AllocsPerRun(3, func() {
			if err := formats[format](w, resultSet{schema: schema, batches: batch.Stream()}); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 100 {
			t.Errorf("%s: %v allocations for %d rows", format, allocations, batch.Rows)
		}
	}
}

func TestLiveRowsArePrintedAsTheyCome(t *testing.T) {
	schema := column.Schema{{Name: "op", Type: column.String}, {Name: "n", Type: column.Int64}}
	for format, want := range map[string][]string{
		"csv":   {"op,n\ninsert,10\n", "x,1\n"},
		"json":  {`{"op":"insert","n":10}` + "\n", `{"op":"x","n":1}` + "\n"},
		"table": {"op     │  n\ninsert │ 10\n", "x      │  1\n"},
	} {
		var out strings.Builder
		var got []string
		batches := func(yield func(*column.Batch, error) bool) {
			for i, op := range []string{"insert", "x"} {
				b := column.NewBatch([]column.Type{column.String, column.Int64})
				b.Reset(1)
				b.Columns[0].Strings[0], b.Columns[1].Ints[0] = op, int64(10-9*i)
				if !yield(b, nil) {
					return
				}
				got = append(got, out.String())
				out.Reset()
			}
		}
		w := bufio.NewWriter(&out)
		err := formats[format](w, resultSet{schema: schema, batches: batches, live: true})
		if err != nil || !slices.Equal(got, want) || w.Buffered() > 0 {
			t.Errorf("%s: got %q and error %v, want %q", format, got, err, want)
		}
	}
}

func TestDemo(t *testing.T) {
	stdout, stderr, status := run(t, "", "demo")
	if status != 0 || stderr != "" {
		t.Fatalf("status %d\n%s", status, stderr)
	}
	for _, want := range []string{"Hash(airport)", "10,000 rows in 151 commits", "3811576", "1 of 8 nodes", "(8 rows)"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("the demo does not show %q:\n%s", want, stdout)
		}
	}
}
