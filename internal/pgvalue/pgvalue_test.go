package pgvalue_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgvalue"
)

func field(t *testing.T, v column.Value, inBinary bool) []byte {
	t.Helper()
	b := &column.Batch{Rows: 1, Columns: []*column.Vector{column.VectorOf(v.Type, v)}}
	var row pgproto3.DataRow
	if err := row.Decode(pgvalue.NewEncoder([]bool{inBinary}, nil).AppendRow(nil, b, 0)); err != nil {
		t.Fatal(err)
	}
	return row.Values[0]
}

func decode(t column.Type, data string) (column.Value, error) {
	var v column.Vector
	_, err := pgvalue.DecodeBinary(&v, t, &column.Vector{Strings: []string{data}})
	return v.Value(0), err
}

func TestTypesAgreeWithPgx(t *testing.T) {
	types := pgtype.NewMap()
	for i, ours := range pgvalue.Types {
		if theirs, ok := types.TypeForOID(ours.OID); !ok || theirs.Name != ours.Name {
			t.Errorf("OID %d is not %s", ours.OID, ours.Name)
		}
		if i <= int(column.KindInterval) && int(ours.Column.Kind) != i {
			t.Errorf("%s is out of place", ours.Name)
		}
	}
	if got := pgvalue.Modifier(column.Numeric(12, 2)); got != 786438 {
		t.Errorf("numeric(12,2) has the modifier %d", got)
	}
}

func TestValuesComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, v := range coltest.Batch(random, coltest.Types, 500).Columns {
		for i := range v.Len() {
			want := v.Value(i)
			data := field(t, want, true)
			if (data == nil) != want.Null {
				t.Fatalf("%s %s is sent as %x", v.Type, want, data)
			}
			if want.Null || v.Type.IsDatetime() && v.Type.Kind != column.KindInterval {
				continue // Random ticks are neither in range nor rounded.
			}
			if got, err := decode(v.Type, string(data)); err != nil || !got.Equal(want) {
				t.Fatalf("%s %s came back as %s, %v", v.Type, want, got, err)
			}
		}
	}
}

// pgx is the oracle: what it sends for some text must read as that text does, and
// what we send must be the same value to it.
func TestBinaryAgreesWithPgx(t *testing.T) {
	types := pgtype.NewMap()
	numerics := []string{"0", "1", "-1", "10000", "0.5", "0.005", "-0.004999", "12345.678", "99999999.99995", "0.00001", "1000000.0001"}
	for ours, texts := range map[column.Type][]string{
		column.BareNumeric:     append(numerics, "1234567890123456789012.0123456789012345"),
		column.Numeric(12, 2):  numerics,
		column.Numeric(20, 0):  numerics,
		column.Numeric(38, 4):  numerics,
		column.Numeric(38, 37): {"9.9999999999999999999999999999999999999", "0"},
		column.Date:            {"1970-01-01", "2024-02-29", "0001-01-01"},
		column.Time:            {"00:00:00", "23:59:59.999999"},
		column.TimestampTZ:     {"1969-12-31 23:59:59.000001+00", "2262-01-01 00:00:00+05"},
		column.Interval:        {"1 year 2 mons -3 days 04:05:06.7"},
		column.Float32:         {"1.5", "-Infinity"},
		column.Int16:           {"-32768"},
		column.Boolean:         {"t", "f"},
		{Kind: column.KindTimestamp, Precision: 3}: {"2024-01-01 00:00:00.0005", "1999-01-01 00:00:00.0004"},
		{Kind: column.KindTimestamp, Precision: 9}: {"1960-01-01 00:00:00.123456"},
	} {
		pg := pgvalue.Of(ours)
		theirs, _ := types.TypeForOID(pg.OID)
		recode := func(format int16, data []byte) []byte {
			value, err := theirs.Codec.DecodeValue(types, pg.OID, format, data)
			if err == nil {
				data, err = types.Encode(pg.OID, pgtype.BinaryFormatCode, value, nil)
			}
			if err != nil {
				t.Fatal(err)
			}
			return data
		}
		for _, text := range texts {
			want, _ := column.Parse(ours, text, nil)
			if got, err := decode(ours, string(recode(0, []byte(text)))); err != nil || !got.Equal(want) {
				t.Errorf("%s %s read as %s, %v", ours, text, got, err)
			}
			if got, want := recode(1, field(t, want, true)), recode(0, field(t, want, false)); !bytes.Equal(got, want) {
				t.Errorf("%s %s sent as %x, want %x", ours, text, got, want)
			}
		}
	}
}

func TestBadBinaryIsRefused(t *testing.T) {
	for _, c := range []struct {
		t    column.Type
		data string
		code fault.Code
	}{
		{column.Int64, "\x00\x00\x00\x01", fault.BadBinary},
		{column.String, "\xff", fault.BadEncoding},
		{column.Date, "\x7f\xff\xff\xff", fault.DatetimeOverflow},
		{column.Timestamp, string(binary.BigEndian.AppendUint64(nil, 1<<63)), fault.DatetimeOverflow},
		{column.BareNumeric, "\x00\x00\x00\x00\xc0\x00\x00\x00", fault.BadBinary},
		{column.BareNumeric, "\x00\x02\x00\x00\x00\x00\x00\x00\x00\x01", fault.BadBinary},
		{column.BareNumeric, "\x00\x01\x7f\xff\x00\x00\x00\x00\x00\x01", fault.OutOfRange},
	} {
		if _, err := decode(c.t, c.data); !fault.Is(err, c.code) {
			t.Errorf("%s %x: %v", c.t, c.data, err)
		}
	}
}

func TestRowsNeedNoAllocation(t *testing.T) {
	types := []column.Type{column.Int64, column.String, column.Numeric(12, 2), column.TimestampTZ, column.Float64}
	b := column.NewBatch(types)
	b.Reset(1)
	dst := make([]byte, 0, 1024)
	for _, formats := range [][]bool{nil, {true, true, true, true, true}} {
		e := pgvalue.NewEncoder(formats, time.UTC)
		if n := testing.AllocsPerRun(10, func() { e.AppendRow(dst, b, 0) }); n != 0 {
			t.Errorf("%v allocations a row", n)
		}
	}
}
