// Package column holds weir's data in memory: SQL types, single values, and
// the vectors and batches that every operator works on.
//
// All types share four layouts (see [Layout]), so code that only moves, sorts
// or packs values is written four times at most. Batches convert to and from
// Arrow at the edges, without a copy where the layouts agree.
package column

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/fault"
)

// Kind is a SQL type without its modifiers.
type Kind uint8

// The kinds. KindUnknown is the type of a quoted literal or a bare NULL until
// its context gives it another.
const (
	KindUnknown Kind = iota
	KindBoolean
	KindInt16
	KindInt32
	KindInt64
	KindFloat32
	KindFloat64
	KindNumeric
	KindString
	KindBytes
	KindDate
	KindTime
	KindTimestamp
	KindTimestampTZ
	KindInterval
)

// Layout says which slice of a [Vector] holds a type's values.
type Layout uint8

const (
	// IntLayout holds booleans (0 or 1), integers, dates (days since 1970),
	// times (microseconds since midnight) and timestamps (ticks since 1970).
	IntLayout Layout = iota
	// FloatLayout holds both float types; a Float32 is widened exactly.
	FloatLayout
	// WideLayout holds numerics (the unscaled digits) and intervals (see [Span]).
	WideLayout
	// StringLayout holds text (valid UTF-8), bytes and unknown literals.
	StringLayout
)

type kindInfo struct {
	name, sql string
	layout    Layout
}

var kinds = [...]kindInfo{
	KindUnknown:     {"Unknown", "unknown", StringLayout},
	KindBoolean:     {"Boolean", "boolean", IntLayout},
	KindInt16:       {"Int16", "smallint", IntLayout},
	KindInt32:       {"Int32", "integer", IntLayout},
	KindInt64:       {"Int64", "bigint", IntLayout},
	KindFloat32:     {"Float32", "real", FloatLayout},
	KindFloat64:     {"Float64", "double precision", FloatLayout},
	KindNumeric:     {"Numeric", "numeric", WideLayout},
	KindString:      {"String", "varchar", StringLayout},
	KindBytes:       {"Bytes", "bytea", StringLayout},
	KindDate:        {"Date", "date", IntLayout},
	KindTime:        {"Time", "time", IntLayout},
	KindTimestamp:   {"Timestamp", "timestamp", IntLayout},
	KindTimestampTZ: {"TimestampTZ", "timestamptz", IntLayout},
	KindInterval:    {"Interval", "interval", WideLayout},
}

// MarshalText spells the kind by name, so stored catalogs do not depend on the
// order of the constants.
func (k Kind) MarshalText() ([]byte, error) { return []byte(kinds[k].name), nil }

// UnmarshalText reads what [Kind.MarshalText] wrote.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.IndexFunc(kinds[:], func(info kindInfo) bool { return info.name == string(text) })
	if i < 0 {
		return fmt.Errorf("unknown type %q", text)
	}
	*k = Kind(i)
	return nil
}

// MaxPrecision is the most digits that a numeric holds.
const MaxPrecision = 38

// Type is a SQL type. Every type is nullable.
type Type struct {
	Kind Kind `json:"Kind"`
	// Precision is a numeric's digits in all, or a timestamp's digits of a second.
	Precision uint8 `json:"Precision,omitzero"`
	// Scale is a numeric's digits after the point.
	Scale uint8 `json:"Scale,omitzero"`
	// Length is the most characters in a VARCHAR(n), or 0 for no limit.
	Length int32 `json:"Length,omitzero"`
}

// The types that need no modifier.
var (
	Unknown     = Type{Kind: KindUnknown}
	Boolean     = Type{Kind: KindBoolean}
	Int16       = Type{Kind: KindInt16}
	Int32       = Type{Kind: KindInt32}
	Int64       = Type{Kind: KindInt64}
	Float32     = Type{Kind: KindFloat32}
	Float64     = Type{Kind: KindFloat64}
	String      = Type{Kind: KindString}
	Bytes       = Type{Kind: KindBytes}
	Date        = Type{Kind: KindDate}
	Time        = Type{Kind: KindTime}
	Timestamp   = Type{Kind: KindTimestamp, Precision: 6}
	TimestampTZ = Type{Kind: KindTimestampTZ, Precision: 6}
	Interval    = Type{Kind: KindInterval}
	// BareNumeric is NUMERIC with no modifier: 22 digits before the point and 16
	// after it, printed without trailing zeros. Its Precision is 0.
	BareNumeric = Type{Kind: KindNumeric, Scale: 16}
)

// Numeric returns NUMERIC(precision, scale).
func Numeric(precision, scale uint8) Type {
	return Type{Kind: KindNumeric, Precision: precision, Scale: scale}
}

// Layout returns where a vector of this type keeps its values.
func (t Type) Layout() Layout { return kinds[t.Kind].layout }

// Digits returns how many digits a numeric type holds.
func (t Type) Digits() int {
	if t.Precision == 0 {
		return MaxPrecision
	}
	return int(t.Precision)
}

// TicksPerSecond returns the unit of a time or timestamp: nanoseconds above
// precision 6, else microseconds. Values are rounded to the precision.
func (t Type) TicksPerSecond() int64 {
	if t.Precision > 6 {
		return 1e9
	}
	return 1e6
}

// IsInteger reports whether t is SMALLINT, INT or BIGINT.
func (t Type) IsInteger() bool { return t.Kind >= KindInt16 && t.Kind <= KindInt64 }

// IsNumber reports whether t is an integer, a float or a numeric.
func (t Type) IsNumber() bool { return t.Kind >= KindInt16 && t.Kind <= KindNumeric }

// IsDatetime reports whether t is a date, time, timestamp or interval.
func (t Type) IsDatetime() bool { return t.Kind >= KindDate }

// IsTimestamp reports whether t is a timestamp, with or without a zone.
func (t Type) IsTimestamp() bool { return t.Kind == KindTimestamp || t.Kind == KindTimestampTZ }

// OnTimeline reports whether t is a date or a timestamp, and so can be windowed.
func (t Type) OnTimeline() bool { return t.Kind == KindDate || t.IsTimestamp() }

// String spells the type as plans print it: Int64, Numeric(12,2).
func (t Type) String() string { return kinds[t.Kind].name + t.modifier() }

// SQL spells the type as SQL does: bigint, numeric(12,2).
func (t Type) SQL() string { return kinds[t.Kind].sql + t.modifier() }

func (t Type) modifier() string {
	switch {
	case t.Kind == KindNumeric && t.Precision > 0:
		return fmt.Sprintf("(%d,%d)", t.Precision, t.Scale)
	case t.IsTimestamp() && t.Precision != 6:
		return fmt.Sprintf("(%d)", t.Precision)
	case t.Length > 0:
		return fmt.Sprintf("(%d)", t.Length)
	}
	return ""
}

// Validate reports a kind or a modifier that weir cannot hold.
func (t Type) Validate() error {
	plain := Type{Kind: t.Kind}
	switch {
	case t.Kind == KindUnknown || int(t.Kind) >= len(kinds):
		return fault.New(fault.UndefinedObject, "a column needs a type")
	case t == BareNumeric:
		return nil
	case t.Kind == KindNumeric:
		if t.Precision < 1 || t.Precision > MaxPrecision || t.Scale > t.Precision {
			return fault.New(fault.BadParameter, "NUMERIC takes a precision from 1 to %d and a scale from 0 to the precision", MaxPrecision)
		}
		plain.Precision, plain.Scale = t.Precision, t.Scale
	case t.IsTimestamp():
		if t.Precision > 9 {
			return fault.New(fault.BadParameter, "TIMESTAMP takes a precision from 0 to 9")
		}
		plain.Precision = t.Precision
	case t.Kind == KindString:
		plain.Length = max(t.Length, 0)
	}
	if t != plain {
		return fault.New(fault.BadParameter, "type %s does not take that modifier", plain.SQL())
	}
	return nil
}
