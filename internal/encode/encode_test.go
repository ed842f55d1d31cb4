package encode

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/window"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// samples holds awkward values of every type.
var samples = []struct {
	name   string
	t      column.Type
	values string
}{
	{"s", column.String, "plain|| |a,b;c|\"q\"|two\r\nlines|\\.|NA|\\N|é\t| x "},
	{"raw", column.Bytes, `|\x00ff`},
	{"flag", column.Boolean, "t|f"},
	{"small", column.Int16, "-32768|7"},
	{"n", column.Int32, "-2147483648|0"},
	{"id", column.Int64, "-9223372036854775808|9223372036854775807"},
	{"r", column.Float32, "0.1|-Infinity"},
	{"f", column.Float64, "0.1|NaN|1e300|5e-324"},
	{"price", column.Numeric(12, 2), "-9999999999.99|0.05"},
	{"wide", column.Numeric(38, 3), "-99999999999999999999999999999999999.999|1"},
	{"bare", column.BareNumeric, "0.0000000000000001|-5"},
	{"d", column.Date, "0044-03-15 BC|2024-02-29"},
	{"t", column.Time, "24:00|01:02:03.000004"},
	{"ts", column.Timestamp, "1969-12-31 23:59:59.999999|20000-01-01"},
	{"ts9", column.Type{Kind: column.KindTimestamp, Precision: 9}, "2024-01-01 00:00:00.000000001"},
	{"tz", column.TimestampTZ, "2024-11-03 05:30Z|2024-11-03 06:30Z|1800-01-01 00:00Z"},
	{"span", column.Interval, "-1 mon 2 days -00:00:00.000001|0"},
}

// sampleRows starts with a row of NULLs.
func sampleRows(n int) (schema column.Schema, b *column.Batch) {
	random := rand.New(rand.NewPCG(1, 2))
	b = &column.Batch{Rows: n}
	for _, sample := range samples {
		values := []column.Value{column.Null(sample.t)}
		for text := range strings.SplitSeq(sample.values, "|") {
			values = append(values, must(column.Parse(sample.t, text, nil)))
		}
		v := column.NewVector(sample.t, n)
		for i := range n {
			v.Set(i, values[random.IntN(len(values))*min(i, 1)])
		}
		schema, b.Columns = append(schema, column.Field{Name: sample.name, Type: sample.t}), append(b.Columns, v)
	}
	return schema, b
}

func TestFilesLoadBack(t *testing.T) {
	for _, c := range []struct {
		name          string
		opts          Options
		rows, columns int
	}{
		{"a.csv", Options{Zone: must(window.LoadZone("America/New_York"))}, 5000, len(samples)},
		{"a.tsv", Options{}, 300, len(samples)},
		{"two_text_columns.csv", Options{Null: new(`\N`)}, 5000, 2},
		{"two_text_columns.tsv", Options{Null: new(`\N`)}, 300, 2},
		{"no_header.csv", Options{Header: new(false), Null: new(`\N`)}, 300, 1},
		{"no_header_mixed.csv", Options{Header: new(false)}, 300, 3},
		{"a.dat", Options{Format: "csv", Header: new(false), Delimiter: ':', Null: new(`\N`)}, 300, len(samples)},
		{"text.csv", Options{Null: new(`\N`)}, 300, 1},
		{"a.csv.gz", Options{Null: new("")}, 300, len(samples)},
		{"a.parquet.zst", Options{}, 300, len(samples)},
		{"a.text", Options{Format: "text"}, 5000, len(samples)},
		{"a.binary", Options{Format: "binary"}, 5000, len(samples)},
		{"none.binary", Options{Format: "binary"}, 0, len(samples)},
		{"client.csv", Options{Client: true, Quote: '\'', Escape: '\\'}, 5000, len(samples)},
		{"none.csv", Options{}, 0, len(samples)},
		{"a.parquet", Options{}, 5000, len(samples)},
		{"groups.parquet", Options{}, groupRows + 5000, 1},
		{"none.parquet", Options{}, 0, len(samples)},
	} {
		schema, b := sampleRows(min(c.rows, 5000))
		for schema, b = schema[:c.columns], b.Pick(schema[:c.columns].Positions()); b.Rows < c.rows; {
			b.Append(b.Clone())
		}
		if c.opts.Format == "binary" { // which holds only microseconds
			kept := slices.DeleteFunc(schema.Positions(), func(i int) bool { return schema[i].Type.TicksPerSecond() > 1e6 && schema[i].Type.IsTimestamp() })
			schema, b = schema.Pick(kept), b.Pick(kept)
		}
		path := filepath.Join(t.TempDir(), c.name)
		if rows, err := File(files.Dir{}, path, schema, b.Stream(), c.opts); err != nil || rows != int64(b.Rows) {
			t.Fatalf("%s: %d rows, %v", c.name, rows, err)
		}
		checkFile(t, path, schema, b, c.opts)
	}
}

// checkFile reads a file as COPY FROM does.
func checkFile(t *testing.T, path string, schema column.Schema, b *column.Batch, opts Options) {
	file := must(decode.Open(files.Dir{}, path, schema, schema.Positions(), opts))
	var got []string
	for part, err := range file.Parts() {
		got = append(got, must(coltest.Lines(must(part, err)))...)
	}
	if want := must(coltest.Lines(b.Stream())); file.Close() != nil || !slices.Equal(got, want) {
		t.Errorf("%s: the %d rows that were read are not the %d that were written", filepath.Base(path), len(got), len(want))
	}
}

func TestFailureLeavesTheOldFile(t *testing.T) {
	schema, b := sampleRows(3000)
	failure := errors.New("the query failed")
	for _, name := range []string{"a.csv", "a.json", "a.parquet"} {
		dir := t.TempDir()
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		failing := column.Concat([]column.Stream{b.Stream(), column.Generate(func(func(*column.Batch) error) error { return failure })})
		_, err := File(files.Dir{}, path, schema, failing, Options{})
		if !errors.Is(err, failure) || string(must(os.ReadFile(path))) != "old" || len(must(os.ReadDir(dir))) != 1 {
			t.Errorf("%s: got error %v and files %v", name, err, must(os.ReadDir(dir)))
		}
		must(File(files.Dir{}, path, schema, b.Stream(), Options{}))
		if info := must(os.Stat(path)); info.Size() < 1000 || info.Mode() != 0o600 {
			t.Errorf("%s: replaced by %d bytes with mode %v", name, info.Size(), info.Mode())
		}
	}
}

// fullDisk takes a number of bytes.
type fullDisk int

func (d *fullDisk) Write(p []byte) (int, error) {
	if *d -= fullDisk(len(p)); *d < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestFailedWritesAreErrors(t *testing.T) {
	schema, b := sampleRows(100)
	for name, encode := range encoders {
		for _, room := range []fullDisk{0, 10, 1000, 3000} {
			if err := encode(&room, schema, b.Stream(), Options{}); err == nil {
				t.Errorf("%s: no error", name)
			}
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	schema, all := sampleRows(100_000)
	columns := []int{schema.Index("ts"), schema.Index("id"), schema.Index("price"), schema.Index("s")}
	for name, encode := range encoders {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := encode(io.Discard, schema.Pick(columns), all.Pick(columns).Stream(), Options{}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*all.Rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
