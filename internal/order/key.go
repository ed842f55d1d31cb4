// Package order puts rows in order: by sorting a batch, and by encoding a row as
// bytes that sort the same way.
package order

import (
	"encoding/binary"
	"strings"

	"github.com/weir/weir/column"
)

// The first byte of an encoded value. [After] is greater than either.
const (
	valueTag = 1
	nullTag  = 2
)

// After is appended to a key to give a bound above every key that starts with it.
const After = 0xff

// AppendKey adds the canonical encoding of one row of the given columns. Identical
// rows encode alike, and the bytes sort as an ascending [Sorter.Sort] does. Both
// page keys and vnodes are made from it, so it is part of the stored format,
// and package state specifies it.
func AppendKey(dst []byte, columns []*column.Vector, row int) []byte {
	for _, v := range columns {
		if v.IsNull(row) {
			dst = append(dst, nullTag)
			continue
		}
		switch v.Type.Layout() {
		case column.IntLayout:
			dst = AppendInt(dst, v.Ints[row])
		case column.FloatLayout:
			dst = AppendInt(dst, column.FloatRank(v.Floats[row]))
		case column.WideLayout:
			dst = append(dst, valueTag)
			if v.Type.Kind == column.KindInterval {
				dst = appendWide(dst, column.SpanOf(v.Wides[row]).Length())
			}
			dst = appendWide(dst, v.Wides[row])
		case column.StringLayout:
			dst = appendString(dst, v.Strings[row])
		}
	}
	return dst
}

// AppendEqualityKey is [AppendKey] for testing rows with SQL's =. All representations of
// one interval, such as '1 day' and '24 hours', get the encoding of the one that has whole
// days and no months.
func AppendEqualityKey(dst []byte, columns []*column.Vector, row int) []byte {
	for i, v := range columns {
		if v.Type.Kind != column.KindInterval || v.IsNull(row) {
			dst = AppendKey(dst, columns[i:i+1], row)
			continue
		}
		span := column.SpanOf(v.Wides[row])
		dst = appendWide(append(dst, valueTag), span.Length())
		dst = appendWide(dst, normalizeSpan(span).Wide())
	}
	return dst
}

// normalizeSpan returns the same span for all spans of one length. Days may wrap around.
func normalizeSpan(span column.Span) column.Span {
	const microsPerDay = 86400e6
	days := int64(span.Months)*30 + int64(span.Days) + span.Micros/microsPerDay
	micros := span.Micros % microsPerDay
	switch {
	case days > 0 && micros < 0:
		days, micros = days-1, micros+microsPerDay
	case days < 0 && micros > 0:
		days, micros = days+1, micros-microsPerDay
	}
	return column.Span{Days: int32(days), Micros: micros}
}

// AppendInt adds the encoding of an integer that is not NULL.
func AppendInt(dst []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, valueTag), uint64(v)^signBit)
}

const signBit = 1 << 63

func appendWide(dst []byte, w column.Wide) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(w.HighBits())^signBit)
	return binary.BigEndian.AppendUint64(dst, w.LowBits())
}

func appendString(dst []byte, s string) []byte {
	dst = append(dst, valueTag)
	for {
		zero := strings.IndexByte(s, 0)
		if zero < 0 {
			return append(append(dst, s...), 0, 1)
		}
		dst = append(append(dst, s[:zero]...), 0, 0xff)
		s = s[zero+1:]
	}
}
