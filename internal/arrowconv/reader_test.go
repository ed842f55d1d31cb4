package arrowconv

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

func checked(t testing.TB) memory.Allocator {
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

func fromJSON(t testing.TB, dt arrow.DataType, json string) arrow.Array {
	a, _, err := array.FromJSON(checked(t), dt, strings.NewReader(json))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Release)
	return a
}

// raw returns an array over the given buffers, valid or not.
func raw(dt arrow.DataType, n int, buffers ...[]byte) arrow.Array {
	list := make([]*memory.Buffer, len(buffers))
	for i, b := range buffers {
		list[i] = memory.NewBufferBytes(b)
	}
	nulls := 0
	if buffers[0] != nil {
		nulls = array.UnknownNullCount
	}
	return array.MakeFromData(array.NewData(dt, n, list, nil, nulls, 0))
}

func fixed[T arrow.FixedWidthType](dt arrow.DataType, values ...T) arrow.Array {
	return raw(dt, len(values), nil, arrow.GetBytes(values))
}

func dictionary(t testing.TB, indices, values arrow.Array) arrow.Array {
	d := array.NewDictionaryArray(&arrow.DictionaryType{IndexType: indices.DataType(), ValueType: values.DataType()}, indices, values)
	t.Cleanup(d.Release)
	return d
}

func recordOf(t testing.TB, a arrow.Array) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: a.DataType()}}, nil)
	record := array.NewRecordBatch(schema, []arrow.Array{a}, int64(a.Len()))
	t.Cleanup(record.Release)
	return record
}

// spell reads an array as a column, and gives its values or else the error.
func spell(t *testing.T, a arrow.Array, declared column.Type) string {
	record := recordOf(t, a)
	var values []string
	r, err := NewReader(record.Schema(), column.Schema{{Name: "x", Type: declared}}, []int{0})
	if err == nil {
		err = column.Each(r.Rows(record, 0, a.Len()), func(b *column.Batch) error {
			if got := b.Columns[0].Type; got != declared {
				t.Errorf("read a %s, want %s", got, declared)
			}
			for i := range b.Rows {
				values = append(values, strings.Clone(b.Columns[0].Value(i).String()))
			}
			return nil
		})
	}
	if err != nil {
		return describe(err)
	}
	return strings.Join(values, "|")
}

func describe(err error) string {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return fmt.Sprint(e.Code, " ", e)
	}
	return fmt.Sprint(err)
}

var (
	numbers = arrow.PrimitiveTypes
	texts   = arrow.BinaryTypes
	times   = arrow.FixedWidthTypes
)

// Each array is read whole, sliced, and through a dictionary.
func TestTypes(t *testing.T) {
	const long = "longer than twelve bytes"
	for _, c := range []struct {
		arrow    arrow.DataType
		json     string
		declared column.Type
		want     string
	}{
		{arrow.Null, `null, null`, column.Date, "NULL|NULL"},
		{times.Boolean, `true, false`, column.Boolean, "t|f"},
		{numbers.Int8, `-128, 127`, column.Int16, "-128|127"},
		{numbers.Int16, `-32768, 1`, column.Int64, "-32768|1"},
		{numbers.Int32, `-5, 7`, column.Numeric(5, 2), "-5.00|7.00"},
		{numbers.Int64, `-5, 7`, column.Float64, "-5|7"},
		{numbers.Uint8, `0, 255`, column.Int16, "0|255"},
		{numbers.Uint16, `0, 65535`, column.Int32, "0|65535"},
		{numbers.Uint32, `0, 4294967295`, column.Int64, "0|4294967295"},
		{numbers.Uint64, `0, 9223372036854775807`, column.Int64, "0|9223372036854775807"},
		{numbers.Uint64, `0, 18446744073709551615`, column.Numeric(22, 1), "0.0|18446744073709551615.0"},
		{times.Float16, `1.5, -2`, column.Float32, "1.5|-2"},
		{numbers.Float32, `0.1, -2`, column.Float32, "0.1|-2"},
		{numbers.Float64, `0.1, 2.675`, column.Numeric(4, 2), "0.10|2.68"},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, `"1.25", "-999.99"`, column.Numeric(5, 2), "1.25|-999.99"},
		{&arrow.Decimal64Type{Precision: 12, Scale: 2}, `"1.25", "-3"`, column.Numeric(5, 1), "1.3|-3.0"},
		{&arrow.Decimal128Type{Precision: 38, Scale: 2}, `"1.25", "-3"`, column.Numeric(38, 2), "1.25|-3.00"},
		{texts.String, `"é", ""`, column.String, "é|"},
		{texts.String, `"2024-02-29", "1999-01-08"`, column.Date, "2024-02-29|1999-01-08"},
		{texts.String, `"\\x", "a"`, column.Bytes, `\x5c78|\x61`},
		{texts.LargeString, `"a", "bc"`, column.String, "a|bc"},
		{texts.StringView, `"a", "` + long + `"`, column.String, "a|" + long},
		{texts.Binary, `"/w==", ""`, column.Bytes, `\xff|\x`},
		{texts.LargeBinary, `"YQ==", "YmM="`, column.String, "a|bc"},
		{texts.BinaryView, `"/w==", "YmM="`, column.Bytes, `\xff|\x6263`},
		{&arrow.FixedSizeBinaryType{ByteWidth: 2}, `"YmM=", "AAE="`, column.Bytes, `\x6263|\x0001`},
		{numbers.Date32, `-1, 1`, column.Date, "1969-12-31|1970-01-02"},
		{numbers.Date64, `-1, 86400000`, column.Date, "1969-12-31|1970-01-02"},
		{times.Time32s, `1, 86399`, column.Time, "00:00:01|23:59:59"},
		{times.Time32ms, `1, 0`, column.Time, "00:00:00.001|00:00:00"},
		{times.Time64us, `1, 0`, column.Time, "00:00:00.000001|00:00:00"},
		{times.Time64ns, `499, 1500`, column.Time, "00:00:00|00:00:00.000001"},
		{&arrow.TimestampType{Unit: arrow.Second}, `-1, 60`, column.Timestamp, "1969-12-31 23:59:59|1970-01-01 00:01:00"},
		{&arrow.TimestampType{Unit: arrow.Second, TimeZone: "Asia/Tokyo"}, `1, 0`, column.Timestamp, "1970-01-01 09:00:01|1970-01-01 09:00:00"},
		{&arrow.TimestampType{Unit: arrow.Second, TimeZone: "-05:00"}, `1, 18000`, column.Date, "1969-12-31|1970-01-01"},
		{&arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "Asia/Tokyo"}, `1, 0`, column.TimestampTZ, "1970-01-01 00:00:00.001+00|1970-01-01 00:00:00+00"},
		{times.Timestamp_us, `-1, 0`, column.Date, "1969-12-31|1970-01-01"},
		{times.Timestamp_ns, `1, 0`, column.Type{Kind: column.KindTimestamp, Precision: 9}, "1970-01-01 00:00:00.000000001|1970-01-01 00:00:00"},
		{times.Timestamp_ns, `1, 1999`, column.Timestamp, "1970-01-01 00:00:00|1970-01-01 00:00:00.000001"},
		{times.Duration_s, `90000, -1`, column.Interval, "25:00:00|-00:00:01"},
		{times.Duration_us, `1, 0`, column.Interval, "00:00:00.000001|00:00:00"},
		{times.Duration_ns, `-1500, 0`, column.Interval, "-00:00:00.000001|00:00:00"},
		{times.MonthInterval, `{"months": 14}, {"months": -1}`, column.Interval, "1 year 2 mons|-1 mons"},
		{times.DayTimeInterval, `{"days": 1, "milliseconds": 5}, {"days": 2}`, column.Interval, "1 day 00:00:00.005|2 days"},
		{times.MonthDayNanoInterval, `{"months": 1, "days": 2, "nanoseconds": 3000}, {"days": 2}`, column.Interval, "1 mon 2 days 00:00:00.000003|2 days"},
	} {
		t.Run(c.arrow.String()+" as "+c.declared.SQL(), func(t *testing.T) {
			whole := fromJSON(t, c.arrow, "[null, "+c.json+", null]")
			sliced := array.NewSlice(whole, 1, 4)
			defer sliced.Release()
			picked := dictionary(t, fromJSON(t, numbers.Uint8, `[1, null, 2, 0]`), sliced)
			first, second, _ := strings.Cut(c.want, "|")
			got := []string{spell(t, whole, c.declared), spell(t, sliced, c.declared), spell(t, picked, c.declared)}
			want := []string{"NULL|" + c.want + "|NULL", c.want + "|NULL", second + "|NULL|NULL|" + first}
			if !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

func TestBadValues(t *testing.T) {
	offsets := func(values ...int32) []byte { return arrow.GetBytes(values) }
	notUTF8 := raw(texts.String, 2, nil, offsets(0, 1, 2), []byte("a\xff"))
	var farView arrow.ViewHeader
	farView.SetString("longer than twelve bytes")
	farView.SetIndexOffset(7, 0)
	for _, c := range []struct {
		array    arrow.Array
		declared column.Type
		want     string
	}{
		{notUTF8, column.String, `22021 row 1, column "x"`},
		{raw(texts.String, 2, nil, offsets(0, 1, 2), []byte("é")), column.String, `22021 row 0, column "x"`},
		{dictionary(t, fixed[int8](numbers.Int8, 0, 0, 1), notUTF8), column.String, `22021 row 2, column "x"`},
		{fixed[uint64](numbers.Uint64, 1, 1<<63), column.Int64, `22003 row 1, column "x": 9223372036854775808 is out of range`},
		{fixed(numbers.Int64, append(make([]int64, 5000), 1<<40)...), column.Int32, `22003 row 5000, column "x"`},
		{fixed(&arrow.Decimal128Type{Precision: 3, Scale: 1}, decimal128.FromI64(-1000)), column.Numeric(3, 1), `22003 row 0, column "x": -100.0 has too many digits`},
		{fixed(&arrow.Decimal128Type{Precision: 38}, decimal128.New(-1<<63, 0)), column.Numeric(38, 0), `22003 row 0`},
		{fixed[int64](times.Timestamp_s, 0, 1<<60), column.TimestampTZ, `22008 row 1`},
		{fixed[int64](times.Timestamp_us, -1<<62), column.TimestampTZ, `22008 row 0`},
		{fixed[int64](times.Duration_ms, -1<<60), column.Interval, `22008 row 0`},
		{fixed[int64](numbers.Date64, 1<<62), column.Date, `22008 row 0`},
		{fixed[int32](times.Time32s, -1), column.Time, `22008 row 0`},
		{fromJSON(t, texts.String, `["1", "one"]`), column.Int64, `22P02 row 1`},
		{fromJSON(t, texts.String, `["abc"]`), column.Type{Kind: column.KindString, Length: 2}, `22001 row 0`},
		{dictionary(t, fixed[int8](numbers.Int8, 0, -1), notUTF8), column.Bytes, `22023 row 1, column "x": malformed`},
		{raw(texts.String, 2, nil, offsets(0, 9, 2), []byte("ab")), column.String, `22023 row 0, column "x": malformed`},
		{raw(texts.StringView, 1, nil, arrow.GetBytes([]arrow.ViewHeader{farView})), column.String, `22023 row 0, column "x": malformed`},
		{fromJSON(t, arrow.ListOf(numbers.Int8), `[[1]]`), column.String, `0A000 column "x": Arrow type list`},
		{fixed[int32](&arrow.Decimal32Type{Precision: 3, Scale: -1}, 1), column.Int64, `0A000 column "x"`},
		{fixed[int32](numbers.Date32, 1), column.Boolean, `42804 column "x"`},
	} {
		if got := spell(t, c.array, c.declared); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s as %s: got %.200s, want %s", c.array.DataType(), c.declared, got, c.want)
		}
	}
}

func TestWhatLiesUnderNullIsNoError(t *testing.T) {
	for dt, declared := range map[arrow.DataType]column.Type{
		numbers.Uint64: column.Int16, times.Timestamp_s: column.Date, times.Time64us: column.Time,
		&arrow.Decimal64Type{Precision: 2}: column.Int16,
	} {
		if got := spell(t, raw(dt, 1, []byte{0}, arrow.GetBytes([]int64{-1 << 62})), declared); got != "NULL" {
			t.Errorf("%s: got %s", dt, got)
		}
	}
}

func TestMatching(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "ID", Type: arrow.ListOf(numbers.Int8)}, {Name: "id", Type: numbers.Int64},
		{Name: "Amount", Type: numbers.Int64}, {Name: "tags", Type: arrow.ListOf(numbers.Int8)},
	}, nil)
	for name, want := range map[string]string{
		"id":     "<nil>",
		"amount": "<nil>",
		"amuont": `42703 no Arrow field matches "amuont" (did you mean "Amount"?)`,
		"Id":     `42702 more than one Arrow field matches "Id": "ID" and "id"`,
	} {
		_, err := NewReader(schema, column.Schema{{Name: "tags", Type: column.String}, {Name: name, Type: column.Int64}}, []int{1})
		if got := describe(err); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestRowsChecksItsArguments(t *testing.T) {
	record := recordOf(t, fixed[int64](numbers.Int64, 1))
	r, err := NewReader(record.Schema(), column.Schema{{Name: "x", Type: column.Int64}}, []int{0})
	if err != nil {
		t.Fatal(err)
	}
	for code, s := range map[string]column.Stream{
		"22023": r.Rows(record, 0, 2),
		"42804": r.Rows(recordOf(t, fixed[int8](numbers.Int8, 1)), 0, 1),
	} {
		if got := describe(column.Each(s, func(*column.Batch) error { return nil })); !strings.HasPrefix(got, code) {
			t.Errorf("got %s, want %s", got, code)
		}
	}
}

func TestSharesMemoryButNeverWritesIt(t *testing.T) {
	ints := []int64{1, 1 << 40, 3}
	record := recordOf(t, fixed(times.Timestamp_us, ints...))
	for _, declared := range []column.Type{column.TimestampTZ, column.Date, {Kind: column.KindTimestampTZ}} {
		r, err := NewReader(record.Schema(), column.Schema{{Name: "x", Type: declared}}, []int{0})
		if err != nil {
			t.Fatal(err)
		}
		for lo := range ints {
			for b, err := range r.Rows(record, lo, len(ints)) {
				if err != nil {
					t.Fatal(err)
				}
				if shared := &b.Columns[0].Ints[0] == &ints[lo]; shared != (declared == column.TimestampTZ) {
					t.Errorf("%s: shared is %t", declared, shared)
				}
			}
		}
	}
	if !slices.Equal(ints, []int64{1, 1 << 40, 3}) {
		t.Errorf("the record now holds %v", ints)
	}
}

func TestSubnormalHalfFloat(t *testing.T) {
	b := array.NewFloat16Builder(memory.NewGoAllocator())
	b.Append(float16.FromBits(0x8200))
	if got := spell(t, b.NewArray(), column.Float64); got != "-3.0517578125e-05" {
		t.Errorf("got %s, want -2^-15", got)
	}
}

func TestExtensionTypes(t *testing.T) {
	const id = "00112233-4455-6677-8899-aabbccddeeff"
	document, _ := extensions.NewJSONType(texts.String)
	for want, extension := range map[string]arrow.DataType{id: extensions.NewUUIDType(), "{}": document} {
		a, _, err := array.FromJSON(memory.NewGoAllocator(), extension, strings.NewReader(`["`+want+`", null]`))
		if err != nil {
			t.Fatal(err)
		}
		if got := spell(t, a, column.String); got != want+"|NULL" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// PostgreSQL's day has a 24:00, and Arrow's has not.
func TestEndOfDayIsRefused(t *testing.T) {
	b := &column.Batch{Rows: 1, Columns: []*column.Vector{{Type: column.Time, Ints: []int64{86400e6}}}}
	if _, err := Record(memory.NewGoAllocator(), Schema(column.Schema{{Name: "x", Type: column.Time}}), b); !fault.Is(err, fault.DatetimeOverflow) {
		t.Errorf("got %v", err)
	}
}
