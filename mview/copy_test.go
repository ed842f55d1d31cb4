package mview_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// writes keeps each write apart.
type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

// pipe runs a COPY with some input, and returns what it wrote.
func pipe(t *testing.T, db *mview.DB, statement, input string) (out writes, err error) {
	s := db.Session()
	s.Stdin = func(int, bool) (io.Reader, error) { return strings.NewReader(input), nil }
	s.Stdout = func(int, bool) (io.Writer, error) { return &out, nil }
	err = s.Exec(t.Context(), statement)
	return out, err
}

func TestCopyWritesARowAtATime(t *testing.T) {
	db := open(t, "", "CREATE TABLE t (n INT, k TEXT)")
	_, err := pipe(t, db, "COPY t FROM STDIN", "1\ta\\nb\n2\t\\N\n\\.\n")
	check(t, err)
	for options, want := range map[string]writes{
		"":                                    {"1\ta\\nb\n", "2\t\\N\n"},
		"CSV HEADER":                          {"n,k\n", "1,\"a\nb\"\n", "2,\n"},
		"(FORMAT csv, FORCE_QUOTE *, NULL x)": {"\"1\",\"a\nb\"\n", "\"2\",x\n"},
		"(FORMAT json)":                       {`{"n":1,"k":"a\u000ab"}` + "\n", `{"n":2,"k":null}` + "\n"},
	} {
		if got, err := pipe(t, db, "COPY (SELECT * FROM t ORDER BY n) TO STDOUT "+options, ""); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", options, got, err)
		}
	}
}

func TestLoad(t *testing.T) {
	db := open(t, "", "CREATE TABLE t (at TIMESTAMPTZ, n INT)")
	options := mview.LoadOptions{Format: "csv", BatchID: "a", IgnoreErrors: true, With: map[string]string{"epoch_unit": "s"}}
	for _, repeated := range []bool{false, true} {
		result, err := db.Session().Load(t.Context(), "t", strings.NewReader("N;At\n1;60\nx;0\n"), options)
		check(t, err)
		if result.Repeated != repeated || !slices.Equal(lines(t, db, "SELECT * FROM t"), []string{"1970-01-01 00:01:00+00|1"}) {
			t.Errorf("got %+v and rows %q", result, lines(t, db, "SELECT * FROM t"))
		}
	}
}

func TestFilesConfinesCopy(t *testing.T) {
	outer := t.TempDir()
	inner := filepath.Join(outer, "files")
	check(t, os.Mkdir(inner, 0o700))
	check(t, os.WriteFile(filepath.Join(outer, "a.csv"), []byte("n\n1\n"), 0o600))
	open(t, "", "CREATE TABLE t (n INT); COPY t TO 'b.csv'; COPY t FROM '*.csv'", mview.Files(inner))
	for _, dir := range []string{inner, ""} {
		db := open(t, "", "CREATE TABLE t (n INT)", mview.Files(dir))
		for _, rest := range []string{"FROM '../a.csv'", "FROM '../*.csv'", "FROM '" + outer + "/a.csv'", "TO '../a.csv'"} {
			if err := db.Exec(t.Context(), "COPY t "+rest); !fault.Is(err, fault.Denied) {
				t.Errorf("%s within %q: %v", rest, dir, err)
			}
		}
	}
}
