package pgvalue

import (
	"fmt"
	"math"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// DecodeBinary is [column.Vector.Parse] for the binary format: it makes v hold the
// values of type t whose bytes are raw's strings. NULLs stay NULL, and text is
// borrowed. With an error it returns the row at fault.
func DecodeBinary(v *column.Vector, t column.Type, raw *column.Vector) (badRow int, err error) {
	if t.Layout() == column.StringLayout && t.Kind != column.KindBytes {
		return v.Parse(t, raw, nil)
	}
	v.Reset(t, len(raw.Strings))
	if raw.Nulls != nil {
		copy(v.MakeNulls(), raw.Nulls)
	}
	switch {
	case t.Kind == column.KindBytes:
		copy(v.Strings, raw.Strings)
		return 0, nil
	case t.Kind == column.KindNumeric:
		return decodeEach(v.Wides, t, raw, decodeNumeric)
	case t.Kind == column.KindInterval:
		return decodeEach(v.Wides, t, raw, decodeInterval)
	case t.IsDatetime():
		return decodeEach(v.Ints, t, raw, decodeDatetime)
	case t.Layout() == column.FloatLayout:
		return decodeEach(v.Floats, t, raw, decodeFloat)
	}
	return decodeEach(v.Ints, t, raw, decodeInteger)
}

// Decode reads a parameter of this type, in the binary format. A numeric becomes
// untyped text, which keeps the digits that it came with.
func (t Type) Decode(data string) (column.Value, error) {
	switch {
	case t.Column == column.BareNumeric:
		return spellNumeric(data)
	case t.OID == oidOID && len(data) == 4:
		data = "\x00\x00\x00\x00" + data
	case t.OID == jsonbOID:
		data = strings.TrimPrefix(data, "\x01") // the format's version
	case t.OID == uuidOID && len(data) != 16:
		return column.Value{}, fault.New(fault.BadBinary, "incorrect binary data format for type uuid")
	case t.OID == uuidOID:
		data = fmt.Sprintf("%x-%x-%x-%x-%x", data[:4], data[4:6], data[6:8], data[8:10], data[10:])
	}
	var v column.Vector
	if _, err := DecodeBinary(&v, t.Column, &column.Vector{Strings: []string{data}}); err != nil {
		return column.Value{}, err
	}
	value := v.Value(0)
	if t.Column.Kind == column.KindBytes {
		return value, nil
	}
	return value, checkZeroByte(value.Text)
}

// DecodeText reads a parameter in the text format, as an untyped value.
func DecodeText(data string) (column.Value, error) {
	return column.Value{Text: data}, checkZeroByte(data)
}

// checkZeroByte refuses text with a zero byte, which PostgreSQL's clients cannot read back.
func checkZeroByte(text string) error {
	if strings.Contains(text, "\x00") {
		return fault.New(fault.BadEncoding, `invalid byte sequence for encoding "UTF8": 0x00`)
	}
	return nil
}

func decodeEach[T any](to []T, t column.Type, raw *column.Vector, decode func(column.Type, string) (T, error)) (badRow int, err error) {
	var zero T
	size := int(Types[t.Kind].Size)
	for i, s := range raw.Strings {
		if raw.IsNull(i) {
			to[i] = zero
		} else if size > 0 && len(s) != size {
			return i, badBinary(t).WithHint("it takes %d bytes, not %d", size, len(s))
		} else if to[i], err = decode(t, s); err != nil {
			return i, err
		}
	}
	return 0, nil
}

func badBinary(t column.Type) *fault.Error {
	return fault.New(fault.BadBinary, "incorrect binary data format for type %s", t.SQL())
}

// signed reads a big-endian integer of two, four or eight bytes.
func signed(s string) int64 {
	switch len(s) {
	case 2:
		return int64(int16(be.Uint16([]byte(s))))
	case 4:
		return int64(int32(be.Uint32([]byte(s))))
	}
	return int64(be.Uint64([]byte(s)))
}

func decodeInteger(t column.Type, s string) (int64, error) {
	if t.Kind == column.KindBoolean {
		return int64(min(s[0], 1)), nil
	}
	return signed(s), nil
}

func decodeFloat(t column.Type, s string) (float64, error) {
	if t.Kind == column.KindFloat32 {
		return float64(math.Float32frombits(uint32(signed(s)))), nil
	}
	return math.Float64frombits(uint64(signed(s))), nil
}

func decodeInterval(_ column.Type, s string) (column.Wide, error) {
	return column.Span{Micros: signed(s[:8]), Days: int32(signed(s[8:12])), Months: int32(signed(s[12:]))}.Wide(), nil
}

func decodeDatetime(t column.Type, s string) (int64, error) {
	n, epoch, ticks := signed(s), int64(0), int64(1)
	first, last := t.TimeRange()
	switch {
	case t.Kind == column.KindDate:
		epoch = epochDays
	case t.Precision > 6:
		epoch, ticks, first, last = epochMicros, 1000, first/1000, last/1000
	case t.IsTimestamp():
		epoch = epochMicros
	}
	if n < first-epoch || n > last-epoch {
		return 0, fault.New(fault.DatetimeOverflow, "%s out of range", t.SQL())
	}
	if t.IsTimestamp() && t.Precision < 6 { // As in PostgreSQL, halves go away from its epoch.
		step := int64(math.Pow10(6 - int(t.Precision)))
		n = (n + n%step) / step * step
	}
	return (n + epoch) * ticks, nil
}
