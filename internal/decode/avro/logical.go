package avro

import (
	"encoding/hex"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/twmb/avro"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
)

// primitives gives the SQL type of each primitive type.
var primitives = map[string]column.Type{
	"null": column.Unknown, "boolean": column.Boolean, "int": column.Int32, "long": column.Int64,
	"float": column.Float32, "double": column.Float64, "bytes": column.Bytes, "string": column.String,
}

// times gives the SQL type of each logical type of time, and its ticks in one of Avro's. The key
// starts with the type that it must annotate; on any other, the specification says to ignore it.
var times = map[[2]string]struct {
	column.Type
	ticks int64
}{
	{"int", "date"}:                    {column.Date, 1},
	{"int", "time-millis"}:             {column.Time, 1000},
	{"long", "time-micros"}:            {column.Time, 1},
	{"long", "timestamp-millis"}:       {column.TimestampTZ, 1000},
	{"long", "timestamp-micros"}:       {column.TimestampTZ, 1},
	{"long", "timestamp-nanos"}:        {column.Type{Kind: column.KindTimestampTZ, Precision: 9}, 1},
	{"long", "local-timestamp-millis"}: {column.Timestamp, 1000},
	{"long", "local-timestamp-micros"}: {column.Timestamp, 1},
	{"long", "local-timestamp-nanos"}:  {column.Type{Kind: column.KindTimestamp, Precision: 9}, 1},
}

func (n *node) isDecimal() bool {
	isBinary := n.kind == "bytes" || n.kind == "fixed"
	return isBinary && n.logicalType == "decimal" && n.scale >= 0 && n.scale <= math.MaxUint8
}

func (n *node) isUUID() bool     { return n.logicalType == "uuid" && n.size == 16 }
func (n *node) isDuration() bool { return n.logicalType == "duration" && n.size == 12 }

// getSQLType returns the type that holds the values of n.
func getSQLType(n *node) column.Type {
	if t, isTime := times[[2]string{n.kind, n.logicalType}]; isTime {
		return t.Type
	}
	switch {
	case n.isDecimal() && n.scale <= column.MaxPrecision:
		precision := n.precision
		if precision < max(n.scale, 1) || precision > column.MaxPrecision {
			precision = column.MaxPrecision
		}
		return column.Numeric(uint8(precision), uint8(n.scale))
	case n.isDecimal(), n.isUUID():
		return column.String
	case n.isDuration():
		return column.Interval
	case n.kind == "fixed":
		return column.Bytes
	}
	if t, isPrimitive := primitives[n.kind]; isPrimitive {
		return t
	}
	return column.String
}

func integer(n *node) step {
	logicalType := n.logicalType
	t, isTime := times[[2]string{n.kind, logicalType}]
	if !isTime {
		return func(s *state) { s.out.Int64(s.long()) }
	}
	first, last := t.TimeRange()
	first, last = first/t.ticks, last/t.ticks
	return func(s *state) {
		n := s.long()
		if n < first || n > last {
			// Some programs write such a value for "never". Only a column that reads it should fail.
			s.out.Str(fmt.Sprintf("%d (%s out of range)", n, logicalType))
			return
		}
		s.out.Buf = append(column.Value{Type: t.Type, Int: n * t.ticks}.AppendTextAt(append(s.out.Buf, '"'), 0), '"')
	}
}

// maxDecimalBytes is far past any numeric, and keeps printing quick.
const maxDecimalBytes = 256

// blob translates bytes or a fixed.
func blob(n *node, read func(*state) []byte) step {
	switch {
	case n.isDecimal():
		return func(s *state) { s.decimal(read(s), n.scale) }
	case n.isUUID():
		return func(s *state) {
			if b := read(s); b != nil {
				s.out.Buf = append(arrowconv.AppendUUID(append(s.out.Buf, '"'), b), '"')
			}
		}
	case n.isDuration():
		return func(s *state) {
			if b := read(s); b != nil {
				d := avro.DurationFromBytes(b)
				s.out.Buf = fmt.Appendf(s.out.Buf, `"%d mons %d days %d ms"`, d.Months, d.Days, d.Milliseconds)
			}
		}
	}
	return func(s *state) {
		s.out.Buf = append(hex.AppendEncode(append(s.out.Buf, `"\\x`...), read(s)), '"')
	}
}

// decimal writes a big-endian integer with its point.
func (s *state) decimal(b []byte, scale int) {
	switch {
	case len(b) == 0 || len(b) > maxDecimalBytes:
		s.fail("a decimal is empty, or too long")
	case len(b) > 16 || scale > column.MaxPrecision:
		s.out.RawStr(avro.RatFromBytes(b, scale).FloatString(scale))
	default:
		high := int64(int8(b[0])) >> 7
		low := uint64(high)
		for _, digit := range b {
			high, low = high<<8|int64(low>>56), low<<8|uint64(digit)
		}
		s.out.Buf = column.Value{Type: column.Numeric(column.MaxPrecision, uint8(scale)), Wide: decimal128.New(high, low)}.AppendText(s.out.Buf, nil)
	}
}
