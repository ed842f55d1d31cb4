package decode

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"pgregory.net/rapid"

	"github.com/weir/weir/column"
	"github.com/weir/weir/window"
)

// parquetOf returns a file of rows, which are JSON objects.
func parquetOf(t rapid.TB, fields []arrow.Field, rows []string, props ...parquet.WriterProperty) string {
	schema := arrow.NewSchema(fields, nil)
	table, err := array.TableFromJSON(memory.NewGoAllocator(), schema, []string{"[" + strings.Join(rows, ",") + "]"})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := pqarrow.WriteTable(table, &out, math.MaxInt32, parquet.NewWriterProperties(props...), pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestParquetTypes(t *testing.T) {
	for _, c := range []struct {
		stored   arrow.DataType
		json     string
		declared column.Type
		want     string
	}{
		{arrow.FixedWidthTypes.Boolean, "true", column.Boolean, "t"},
		{arrow.PrimitiveTypes.Int8, "-5", column.Int16, "-5"},
		{arrow.PrimitiveTypes.Uint32, "4000000000", column.Int64, "4000000000"},
		{arrow.PrimitiveTypes.Uint64, `"18446744073709551615"`, column.BareNumeric, "18446744073709551615"},
		{arrow.PrimitiveTypes.Float32, "1.5", column.Float64, "1.5"},
		{arrow.PrimitiveTypes.Float64, "1.25", column.Numeric(4, 2), "1.25"},
		{arrow.FixedWidthTypes.Float16, "1.5", column.Float32, "1.5"},
		{&arrow.Decimal128Type{Precision: 30, Scale: 2}, `"-12.35"`, column.Numeric(5, 1), "-12.4"},
		{arrow.FixedWidthTypes.Date32, `"2024-02-29"`, column.Date, "2024-02-29"},
		{arrow.FixedWidthTypes.Time32ms, `"04:05:06.7"`, column.Time, "04:05:06.7"},
		{arrow.FixedWidthTypes.Time64ns, `"04:05:06.7"`, column.Time, "04:05:06.7"},
		{arrow.FixedWidthTypes.Timestamp_ms, "1500", column.TimestampTZ, "1970-01-01 00:00:01.5+00"},
		{arrow.FixedWidthTypes.Timestamp_ns, "1999", column.Timestamp, "1970-01-01 00:00:00.000001"},
		{arrow.BinaryTypes.String, `"2024-03-01"`, column.Date, "2024-03-01"},
		{arrow.BinaryTypes.Binary, `"/w=="`, column.Bytes, `\xff`},
		{arrow.Null, "null", column.Int64, "NULL"},

		{arrow.BinaryTypes.Binary, `"/w=="`, column.String, `error: f.parquet, row 2, column "v": invalid byte sequence`},
		{arrow.PrimitiveTypes.Int64, "70000", column.Int16, `error: f.parquet, row 2, column "v": smallint out of range`},
		{arrow.FixedWidthTypes.Timestamp_ms, "10000000000000000", column.Timestamp, `error: f.parquet, row 2, column "v": the stored value 10000000000000000 is out`},
		{arrow.PrimitiveTypes.Int64, "1", column.Timestamp, `error: f.parquet: column "v": the file holds plain integers`},
		{arrow.ListOf(arrow.PrimitiveTypes.Int64), "[1]", column.Int64, `error: f.parquet: column "v": lists, maps and structs`},
	} {
		path := writeFile(t, "f.parquet", parquetOf(t, []arrow.Field{{Name: "V", Type: c.stored, Nullable: true}}, []string{"{}", `{"V":` + c.json + "}"}))
		declared := column.Schema{{Name: "v", Type: c.declared}}
		if !strings.HasPrefix(c.want, "error") {
			c.want = "NULL\n" + c.want + "\n"
		}
		if got := showAll(path, declared); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s as %s: got %q, want %q", c.stored, c.declared, got, c.want)
		}
		if got := show(path, declared, nil, Options{}, 0); got != "\n\n" {
			t.Errorf("%s, not wanted: got %q, want two rows", c.stored, got)
		}
	}
}

func TestTimesFollowTheZone(t *testing.T) {
	zone, err := window.LoadZone("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	declared := column.Schema{{Name: "wall", Type: column.TimestampTZ}, {Name: "instant", Type: column.Timestamp}, {Name: "text", Type: column.TimestampTZ}}
	fields := []arrow.Field{
		{Name: "wall", Type: &arrow.TimestampType{Unit: arrow.Millisecond}},
		{Name: "instant", Type: arrow.FixedWidthTypes.Timestamp_ms},
		{Name: "text", Type: arrow.BinaryTypes.String},
	}
	for name, content := range map[string]string{
		"f.parquet": parquetOf(t, fields, []string{`{"wall": 0, "instant": 0, "text": "2024-01-01 09:00"}`}),
		"f.csv":     "wall,instant,text\n1970-01-01,1970-01-01 09:00,2024-01-01 09:00",
	} {
		const want = "1969-12-31 15:00:00+00|1970-01-01 09:00:00|2024-01-01 00:00:00+00\n"
		if got := show(writeFile(t, name, content), declared, every(declared), Options{Zone: zone}, chunkBytes); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

// drawPeople returns a Parquet file laid out in some way, and its rows.
func drawPeople(t *rapid.T, most int) (content, want string) {
	nullable := rapid.Bool().Draw(t, "nullable")
	distinct, repeat := rapid.IntRange(1, 3000).Draw(t, "distinct"), rapid.IntRange(1, 20).Draw(t, "repeat")
	nullEvery := rapid.IntRange(1, 2*most).Draw(t, "null every")
	var rows []string
	var shown strings.Builder
	for i := range most - rapid.IntRange(0, most-1).Draw(t, "fewer rows") {
		if n := i / repeat * 7919 % distinct; nullable && (i+1)%nullEvery == 0 {
			rows = append(rows, "{}")
			shown.WriteString("NULL|NULL\n")
		} else {
			rows = append(rows, fmt.Sprintf(`{"id":%d,"full_name":"n%d"}`, n, n))
			fmt.Fprintf(&shown, "%d|\"n%d\"\n", n, n)
		}
	}
	id := rapid.SampledFrom([]arrow.DataType{arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float64}).Draw(t, "type")
	return parquetOf(t,
		[]arrow.Field{{Name: "id", Type: id, Nullable: nullable}, {Name: "full_name", Type: arrow.BinaryTypes.String, Nullable: nullable}}, rows,
		parquet.WithBatchSize(100),
		parquet.WithDictionaryDefault(rapid.Bool().Draw(t, "dictionary")),
		parquet.WithDictionaryPageSizeLimit(1<<rapid.IntRange(8, 20).Draw(t, "dictionary size")),
		parquet.WithDataPageSize(1<<rapid.IntRange(6, 16).Draw(t, "page size")),
		parquet.WithMaxRowGroupLength(int64(most/rapid.IntRange(1, 3).Draw(t, "groups"))),
		parquet.WithDataPageVersion(rapid.SampledFrom([]parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2}).Draw(t, "version")),
		parquet.WithCompression(rapid.SampledFrom([]compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy}).Draw(t, "codec")),
	), shown.String()
}

func TestParquetLayoutChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.parquet")
	rapid.Check(t, func(t *rapid.T) {
		content, want := drawPeople(t, 5000)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := showAll(path, people); got != want {
			t.Fatalf("got\n%.300s\nwant\n%.300s", got, want)
		}
	})
}

func TestDamagedParquetNeverLosesRowsSilently(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.parquet")
	rapid.Check(t, func(t *rapid.T) {
		content, want := drawPeople(t, 50)
		damaged := []byte(content)
		damaged[rapid.IntRange(0, len(damaged)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := showAll(path, people); !strings.HasPrefix(got, "error: ") && strings.Count(got, "\n") != strings.Count(want, "\n") {
			t.Fatalf("got\n%swant an error or\n%s", got, want)
		}
	})
}

// arrow-go cannot write this encoding. pyarrow did, two rows to a page.
func TestFixedLengthDeltas(t *testing.T) {
	const want = "1.25\nNULL\n-1.25\n1.26\n123456789012345678901.00\n"
	if got := showAll("testdata/fixed_deltas.parquet", column.Schema{{Name: "x", Type: column.Numeric(30, 2)}}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
