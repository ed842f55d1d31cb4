package mview_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
	"github.com/weir/weir/state"
)

const fuzzed = `
CREATE SOURCE s (t TIMESTAMPTZ, k INT, n NUMERIC(12,2), WATERMARK FOR t AS t - INTERVAL '5 seconds');
CREATE TABLE r (k INT PRIMARY KEY, x TEXT DEFAULT 'x', f FLOAT8, d DATE, i INTERVAL, b BYTEA, n NUMERIC(12,2), t TIMESTAMP(9));
CREATE MATERIALIZED VIEW v WITH (retention = '1 day') AS
	SELECT window_start, k, sum(n)::int AS n FROM HOP(s, t, INTERVAL '1 hour', INTERVAL '2 hours') GROUP BY 1, 2;
CREATE CQ q RESAMPLE EVERY 1h BEGIN SELECT count(*) INTO c FROM s GROUP BY TIME(30m) FILL(0) END;
INSERT INTO r VALUES (1, 'a', 1.5, '2000-02-29', '1 mon', '\x00', 2.5, '2000-01-01 12:00'), (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO s VALUES ('2000-01-01 00:10', 1, 1), ('2000-01-01 02:10', 2, -1)`

var fuzzing = []mview.Option{mview.Nodes(2), mview.Memory(16 << 20), mview.QueryMemory(16 << 20), mview.Files(""), mview.ManualClock(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))}

// survive fails unless do ends well, in a fault that is the input's, or in being cut short.
func survive(t *testing.T, do func(ctx context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	err := do(ctx)
	if failure, ok := errors.AsType[*mview.Error](err); err != nil && ctx.Err() == nil && (!ok || failure.Code[0] == 'X') {
		t.Fatal(err)
	}
}

// Whatever a script does, every view can be read afterwards.
func FuzzSQL(f *testing.F) {
	seeds, err := os.ReadFile(filepath.Join("fuzzseeds", "statements.sql"))
	check(f, err)
	for line := range strings.Lines(string(seeds)) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, script string) {
		db := open(t, "", fuzzed, fuzzing...)
		survive(t, func(ctx context.Context) error { return db.Exec(ctx, script) })
		for _, name := range lines(t, db, "SELECT name FROM weir_views") {
			if err := readAll(t, db, `SELECT * FROM "`+strings.ReplaceAll(name, `"`, `""`)+`" LIMIT 10000`); err != nil && !fault.Is(err, fault.OutOfMemory) {
				t.Fatalf("%s cannot be read: %v", name, err)
			}
		}
	})
}

func FuzzCopy(f *testing.F) {
	formats := []string{"csv", "json", "text", "binary", "parquet"}
	db := open(f, "", fuzzed+`; CREATE SOURCE into_ (k INT, x TEXT, f FLOAT8, d DATE, i INTERVAL, b BYTEA, n NUMERIC(12,2), t TIMESTAMP(9));
		CREATE MATERIALIZED VIEW every_column AS SELECT min(k) k, min(x) x, min(f) f, min(d) d, min(i) i, min(b) b, min(n) n, min(t) t FROM into_`, fuzzing...)
	for i, format := range formats {
		var data bytes.Buffer
		s := db.Session()
		s.Stdout = func(int, bool) (io.Writer, error) { return &data, nil }
		check(f, s.Exec(f.Context(), "COPY r TO STDOUT (FORMAT "+format+map[string]string{"csv": ", HEADER"}[format]+")"))
		f.Add(uint8(i), data.Bytes())
	}
	f.Add(uint8(0), []byte("sep=;\r\nk;x;f;d;i;b;n;t\r\n1 000;\"a\"\"\";(3);25/12/2024;P1D;a;1.234,5;2024-W09-5\r\nTotal;;3;;;;;"))
	f.Fuzz(func(t *testing.T, i uint8, data []byte) {
		format, s := formats[int(i)%len(formats)], db.Session()
		s.Stdin = func(int, bool) (io.Reader, error) { return bytes.NewReader(data), nil }
		survive(t, func(ctx context.Context) error { return s.Exec(ctx, "COPY into_ FROM STDIN (FORMAT "+format+")") })
		survive(t, func(ctx context.Context) error {
			_, err := s.Load(ctx, "into_", bytes.NewReader(data), mview.LoadOptions{Format: format, IgnoreErrors: i > 127})
			return err
		})
		check(t, readAll(t, db, "SELECT * FROM every_column"))
	})
}

// Any cursor is refused, or leads to the latest changes.
func FuzzCursor(f *testing.F) {
	db := open(f, "", fuzzed, fuzzing...)
	s := db.Session()
	s.SoleWriter = true
	seen := cursors{}
	transcript(f, s, "SUBSCRIBE TO r", seen)
	id, _, _ := strings.Cut(seen["r"], "-")
	all := transcript(f, s, "INSERT INTO r (k) VALUES (3), (4); UPDATE r SET x = 'b'; SUBSCRIBE TO r FROM 'last'", seen)
	for _, seed := range []string{"@-0", "@-3", "@-18446744073709551615", "-", "0-0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		if cursor == "" || strings.ContainsAny(cursor, "'\x00") {
			return
		}
		got := transcript(t, s, "SUBSCRIBE TO r FROM '"+strings.ReplaceAll(cursor, "@", id)+"'", cursors{})
		if !strings.HasSuffix(all, got) && (!strings.HasPrefix(got, "error:") || strings.Contains(got, "internal error:")) {
			t.Errorf("got %s", got)
		}
	})
}

// Checksums keep damage from these decoders. Should any pass, it must not end the process.
func FuzzDefinitionsAndMarks(f *testing.F) {
	files := vfs.NewMem()
	check(f, open(f, "", fuzzed+"; ADVANCE CLOCK TO '2000-01-01 00:00:01'", append(fuzzing, mview.On(files))...).Close())
	const view = 4 // the number of v
	edit := func(t testing.TB, files vfs.FS, do func(*state.Store)) {
		store, err := state.OpenOn(files, "/", 1<<20)
		check(t, err)
		do(store)
		check(t, store.Close())
	}
	edit(f, files, func(store *state.Store) {
		definitions, err := store.Definitions()
		check(f, err)
		mark, err := store.Mark(view)
		if check(f, err); mark == nil {
			f.Fatal("the view has no mark")
		}
		f.Add(definitions[len(definitions)-1], mark)
		f.Add(definitions[len(definitions)-1], mark[:len(mark)/2])
	})
	f.Fuzz(func(t *testing.T, definition, mark []byte) {
		changed := vfs.NewMem()
		_, err := vfs.Clone(files, changed, "/", "/")
		check(t, err)
		edit(t, changed, func(store *state.Store) {
			batch := store.NewBatch(0)
			batch.Define("v", definition)
			batch.SetMark(view, mark)
			check(t, batch.Commit())
		})
		db, err := mview.Open("", append(fuzzing, mview.On(changed))...)
		if err == nil {
			err = errors.Join(readAll(t, db, "SELECT * FROM v"), db.Exec(t.Context(), "INSERT INTO s VALUES ('2000-01-01 03:00', 1, 1)"), db.Close())
		}
		if _, ok := errors.AsType[*mview.Error](err); err != nil && !ok {
			t.Errorf("%v has no code", err)
		}
	})
}
