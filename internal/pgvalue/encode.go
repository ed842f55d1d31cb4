package pgvalue

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/zoned"
)

var be = binary.BigEndian

// Encoder writes rows in the form that a DataRow and binary COPY share: the number of
// fields, then each with its length.
type Encoder struct {
	binary []bool
	zone   *zoned.Table
}

// NewEncoder returns an encoder that writes the columns marked in binary in that
// format, and the rest as text, with instants in a zone. A nil slice marks none.
func NewEncoder(binary []bool, zone *time.Location) Encoder {
	return Encoder{binary, zoned.Of(zone)}
}

// AppendRow appends one row of a batch.
func (e Encoder) AppendRow(dst []byte, b *column.Batch, row int) []byte {
	dst = be.AppendUint16(dst, uint16(len(b.Columns)))
	for i, v := range b.Columns {
		dst = be.AppendUint32(dst, math.MaxUint32) // the length of a NULL
		start := len(dst)
		switch {
		case v.IsNull(row):
			continue
		case e.binary != nil && e.binary[i]:
			dst = appendBinary(dst, v, row)
		case v.Type.Kind == column.KindString:
			dst = append(dst, v.Strings[row]...)
		case v.Type.Kind == column.KindTimestampTZ:
			dst = v.Value(row).AppendTextAt(dst, e.zone.Offset(civil.FloorDiv(v.Ints[row], v.Type.TicksPerSecond())))
		default:
			dst = v.Value(row).AppendTextAt(dst, 0)
		}
		be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

func appendBinary(dst []byte, v *column.Vector, row int) []byte {
	switch v.Type.Kind {
	case column.KindBoolean:
		return append(dst, byte(v.Ints[row]))
	case column.KindInt16:
		return be.AppendUint16(dst, uint16(v.Ints[row]))
	case column.KindInt32:
		return be.AppendUint32(dst, uint32(v.Ints[row]))
	case column.KindInt64, column.KindTime:
		return be.AppendUint64(dst, uint64(v.Ints[row]))
	case column.KindFloat32:
		return be.AppendUint32(dst, math.Float32bits(float32(v.Floats[row])))
	case column.KindFloat64:
		return be.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case column.KindNumeric:
		return appendNumeric(dst, v.Wides[row], v.Type)
	case column.KindDate:
		return be.AppendUint32(dst, uint32(v.Ints[row]-epochDays))
	case column.KindTimestamp, column.KindTimestampTZ:
		micros := v.Ints[row]
		if v.Type.Precision > 6 { // The format has no room for nanoseconds.
			micros = civil.FloorDiv(micros, 1000)
		}
		return be.AppendUint64(dst, uint64(micros-epochMicros))
	case column.KindInterval:
		s := column.SpanOf(v.Wides[row])
		return be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, uint64(s.Micros)), uint32(s.Days)), uint32(s.Months))
	default:
		return append(dst, v.Strings[row]...)
	}
}
