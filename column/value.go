package column

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Wide is a 128-bit value: a numeric's unscaled digits, or a packed [Span].
type Wide = decimal128.Num

// Span is an INTERVAL. Its parts stay apart, because months and days have no
// fixed length.
type Span struct {
	Months, Days int32
	Micros       int64
}

// Wide packs the span for a vector.
func (s Span) Wide() Wide {
	return decimal128.New(int64(s.Months)<<32|int64(uint32(s.Days)), uint64(s.Micros))
}

// SpanOf unpacks what [Span.Wide] packed.
func SpanOf(w Wide) Span {
	return Span{Months: int32(w.HighBits() >> 32), Days: int32(w.HighBits()), Micros: int64(w.LowBits())}
}

// Length returns the microseconds by which PostgreSQL compares intervals: a
// month counts as 30 days, and a day as 24 hours.
func (s Span) Length() Wide {
	days := decimal128.FromI64(int64(s.Months)*30 + int64(s.Days))
	return days.Mul(decimal128.FromI64(86400e6)).Add(decimal128.FromI64(s.Micros))
}

// Value is one value. Only the field for its type's [Layout] is set.
type Value struct {
	Type  Type
	Null  bool
	Int   int64
	Float float64
	Wide  Wide
	Text  string
}

// Null returns the NULL of a type.
func Null(t Type) Value { return Value{Type: t, Null: true} }

// Scalar lists the Go types that [ValueOf] takes.
type Scalar interface {
	bool | int | int16 | int32 | int64 | float32 | float64 | string | []byte | time.Time | time.Duration | Span | Value
}

// ValueOf converts a Go value. A string is like a quoted SQL literal: it takes
// the type that its context needs. A time.Time is a TIMESTAMPTZ. Its nanoseconds
// are truncated where it is stored in, compared with or cast to a type that has none,
// and so are a time.Duration's. For a driver.Valuer, see [FromValuer].
func ValueOf[T Scalar](value T) Value {
	switch v := any(value).(type) {
	case bool:
		if v {
			return Value{Type: Boolean, Int: 1}
		}
		return Value{Type: Boolean}
	case int:
		return Value{Type: Int64, Int: int64(v)}
	case int16:
		return Value{Type: Int16, Int: int64(v)}
	case int32:
		return Value{Type: Int32, Int: int64(v)}
	case int64:
		return Value{Type: Int64, Int: v}
	case float32:
		return Value{Type: Float32, Float: float64(v)}
	case float64:
		return Value{Type: Float64, Float: v}
	case string:
		return Value{Type: Unknown, Text: v}
	case []byte:
		return Value{Type: Bytes, Text: string(v)}
	case time.Time:
		if v.Nanosecond()%1000 != 0 && time.Unix(0, v.UnixNano()).Equal(v) {
			return Value{Type: Type{Kind: KindTimestampTZ, Precision: 9}, Int: v.UnixNano()}
		}
		return Value{Type: TimestampTZ, Int: v.UnixMicro()}
	case time.Duration:
		return Value{Type: Interval, Wide: Span{Micros: v.Microseconds()}.Wide()}
	case Span:
		return Value{Type: Interval, Wide: v.Wide()}
	default:
		return v.(Value)
	}
}

// Equal reports whether two values are the same, in type too. NULL equals
// NULL, and NaN equals NaN.
func (v Value) Equal(other Value) bool {
	if v.Float != v.Float && other.Float != other.Float {
		v.Float, other.Float = 0, 0
	}
	return v == other
}
