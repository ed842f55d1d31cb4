package expr

import (
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/zoned"
)

// keepsBits reports whether a cast leaves every value as it is stored, in UTC.
func keepsBits(from, to column.Type) bool {
	switch {
	case from.IsInteger() && to.IsInteger(), from.Layout() == column.FloatLayout && to.Layout() == column.FloatLayout:
		return to.Kind >= from.Kind
	case from.IsTimestamp() && to.IsTimestamp():
		return from.TicksPerSecond() == to.TicksPerSecond() && to.Precision >= from.Precision
	case from.Kind != to.Kind:
		return false
	case from.Kind == column.KindNumeric:
		return to.Scale == from.Scale && to.Digits() >= from.Digits()
	}
	return to.Length == 0 || from.Length > 0 && to.Length >= from.Length
}

// castKernel returns nil if there is no such cast.
func castKernel(from, to column.Type) kernel {
	isFloat := func(t column.Type) bool { return t.Layout() == column.FloatLayout }
	switch {
	case to.Kind == column.KindUnknown:
		return nil
	case to.Kind == column.KindString:
		return castToText
	case from.Kind == column.KindString || from.Kind == column.KindUnknown:
		return castFromText
	case from.IsInteger() && to.Kind == column.KindBoolean:
		return intToBoolean
	case to.IsInteger() && (from.IsInteger() || from.Kind == column.KindBoolean):
		return intToInt
	case from.IsInteger() && isFloat(to):
		return intToFloat
	case from.IsInteger() && to.IsNumber():
		return intToNumeric
	case isFloat(from) && to.IsInteger():
		return floatToInt
	case isFloat(from) && isFloat(to):
		return floatToReal
	case isFloat(from) && to.IsNumber():
		return floatToNumeric
	case from.IsNumber() && to.IsInteger():
		return numericToInt
	case from.IsNumber() && isFloat(to):
		return numericToFloat
	case from.IsNumber() && to.IsNumber():
		return numericToNumeric
	case from.IsTimestamp() && to.Kind == column.KindDate:
		return timestampToDate
	case from.OnTimeline() && to.OnTimeline(), from.IsTimestamp() && to.Kind == column.KindTime:
		return castOnTimeline
	case from.Kind == column.KindTime && to.Kind == column.KindInterval:
		return timeToInterval
	case from.Kind == column.KindInterval && to.Kind == column.KindTime:
		return intervalToTime
	}
	return nil
}

func castFromText(s *step) (err error) {
	text := *s.args[0]
	if s.unreached != nil { // Parse overwrites the NULLs of s.out
		s.spare.Nulls = append(s.spare.Nulls[:0], s.out.Nulls...)
		text.Nulls = s.spare.Nulls
	}
	to := s.out.Type
	if to == column.BareNumeric && !s.source.Precise {
		to.Precision = column.MaxPrecision // a declared scale rounds any value
	}
	s.badRow, err = s.out.Parse(to, &text, s.location)
	s.out.Type = s.source.Type
	return err
}

var printText = build(func(s *step, i int) error {
	if value := s.args[0].Value(i); value.Type.Kind == column.KindBoolean {
		s.text = strconv.AppendBool(s.text, value.Int != 0)
	} else {
		s.appendText(value)
	}
	return nil
})

func castToText(s *step) error {
	if from := s.args[0]; from.Type.Kind == column.KindString || from.Type.Kind == column.KindUnknown {
		copy(s.out.Strings, from.Strings)
	} else if err := printText(s); err != nil {
		return err
	}
	limit := int64(s.out.Type.Length)
	for i := 0; limit > 0 && i < len(s.out.Strings); i++ {
		if text := s.out.Strings[i]; int64(len(text)) > limit && s.live(i) {
			end := charOffset(text, limit)
			if s.source.Name == assignment && strings.TrimLeft(text[end:], " ") != "" {
				return s.fail(i, fault.New(fault.StringTooLong, "value too long for type character varying(%d)", limit))
			}
			s.out.Strings[i] = text[:end]
		}
	}
	return nil
}

var intToBoolean = pure(func(n int64) int64 { return bit(n != 0) })

func intToInt(s *step) error {
	copy(s.out.Ints, s.args[0].Ints)
	return s.checkInts()
}

func intToFloat(s *step) error {
	single := s.out.Type.Kind == column.KindFloat32
	for i, n := range s.args[0].Ints {
		if s.out.Floats[i] = float64(n); single {
			s.out.Floats[i] = float64(float32(n))
		}
	}
	return nil
}

func intToNumeric(s *step) error {
	for i, n := range s.args[0].Ints {
		s.out.Wides[i] = decimal.Of(n)
	}
	return s.rescale(s.out.Wides, s.args[0].Type)
}

func numericToNumeric(s *step) error { return s.rescale(s.args[0].Wides, s.args[0].Type) }

// rescale fills s.out with the digits of another integer or numeric type.
func (s *step) rescale(values []column.Wide, from column.Type) error {
	by, digits := int(s.out.Type.Scale)-int(from.Scale), s.out.Type.Digits()
	if factor, ok := decimal.Shift(decimal.Of(1), by, decimal.HalfAway); ok && by >= 0 && wholeDigits(from) <= wholeDigits(s.out.Type) {
		for i, value := range values {
			s.out.Wides[i] = value.Mul(factor)
		}
		return nil
	}
	for i, value := range values {
		shifted, ok := decimal.Shift(value, by, decimal.HalfAway)
		if s.out.Wides[i] = shifted; (!ok || !decimal.Fits(shifted, digits)) && s.live(i) {
			return s.fail(i, errFieldOverflow(s.out.Type))
		}
		if s.mayUnderflow(shifted) && s.live(i) && !decimal.IsExactProduct(value, decimal.Of(1), -by) {
			return s.fail(i, s.out.Type.UnderflowError())
		}
	}
	return nil
}

func errFieldOverflow(t column.Type) error {
	return fault.New(fault.OutOfRange, "numeric field overflow").
		WithHint("a field with precision %d, scale %d must round to an absolute value less than 10^%d", t.Digits(), t.Scale, wholeDigits(t))
}

func floatToInt(s *step) error {
	for i, f := range s.args[0].Floats {
		f = math.RoundToEven(f)
		if s.out.Ints[i] = int64(f); (f < -1<<63 || f >= 1<<63 || math.IsNaN(f)) && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return s.checkInts()
}

var floatToReal = unary(func(s *step, f float64) (float64, error) { return s.checkFloat(f, !math.IsInf(f, 0), f != 0) })

// countFloatDigits returns the significant digits that a cast to numeric keeps of a float of type t.
func countFloatDigits(t column.Type) int {
	if t.Kind == column.KindFloat32 {
		return 6
	}
	return 15
}

var floatToNumeric = unary(func(s *step, f float64) (column.Wide, error) {
	significant, scale := countFloatDigits(s.args[0].Type), int(s.out.Type.Scale)
	switch digits, ok := decimal.FromFloat(f, significant, scale); {
	case ok && f != 0 && s.mayUnderflow(digits):
		// All the digits of a tiny value that does not round to zero are in this many more places.
		finer, _ := decimal.FromFloat(f, significant, scale+significant)
		if digits.Sign() == 0 || !decimal.IsExactProduct(finer, decimal.Of(1), significant) {
			return digits, s.out.Type.UnderflowError()
		}
		return digits, nil
	case ok && decimal.Fits(digits, s.out.Type.Digits()):
		return digits, nil
	case math.IsNaN(f) || math.IsInf(f, 0):
		return digits, fault.New(fault.Unsupported, "cannot convert %s to numeric", column.ValueOf(f))
	default:
		return digits, errFieldOverflow(s.out.Type)
	}
})

func numericToInt(s *step) error {
	scale := int(s.args[0].Type.Scale)
	for i, value := range s.args[0].Wides {
		if scale > 0 {
			value, _ = decimal.Shift(value, -scale, decimal.HalfAway)
		}
		n, ok := decimal.Int(value)
		if s.out.Ints[i] = n; !ok && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return s.checkInts()
}

var numericToFloat = unary(func(s *step, value column.Wide) (float64, error) {
	return s.floatOf(value, s.args[0].Type), nil
})

// floatOf returns the float of s.out's type that is nearest to a numeric.
func (s *step) floatOf(value column.Wide, t column.Type) float64 {
	size, exactDigits, exactScale := 64, 15, uint8(22)
	if s.out.Type.Kind == column.KindFloat32 {
		size, exactDigits, exactScale = 32, 7, 10
	}
	if t.Scale <= exactScale && decimal.Fits(value, exactDigits) { // exact operands, so one rounding
		f := float64(int64(value.LowBits())) / math.Pow10(int(t.Scale))
		if size == 32 {
			f = float64(float32(f))
		}
		return f
	}
	s.text = column.Value{Type: t, Wide: value}.AppendText(s.text[:0], nil)
	f, _ := strconv.ParseFloat(s.since(0), size) // every numeric is in range
	return f
}

// timestampToDate is the commonest cast, and has nothing to round or to check.
func timestampToDate(s *step) error {
	c, days := clockOf(s.args[0].Type, s.zone), s.out.Ints
	if c.zone == nil && c.unit == microClock {
		// Times that lie together mostly share a day, and that saves a division.
		var day, midnight int64
		for i, ticks := range s.args[0].Ints {
			if uint64(ticks-midnight) >= microsPerDay {
				day, _ = c.split(ticks)
				midnight = day * microsPerDay
			}
			days[i] = day
		}
		return nil
	}
	for i, ticks := range s.args[0].Ints {
		days[i], _ = c.wall(c.split(ticks))
	}
	return nil
}

func castOnTimeline(s *step) error { return s.convertTimes(s.args[0], s.zone, 0, len(s.out.Ints)) }

// convertTimes gives rows lo up to hi of s.out the wall-clock readings of v's.
func (s *step) convertTimes(v *column.Vector, zone *zoned.Table, lo, hi int) error {
	from, to := clockOf(v.Type, zone), clockOf(s.out.Type, zone)
	unit := int64(1)
	if t := s.out.Type; t.IsTimestamp() {
		unit = int64(math.Pow10(9 - int(t.Precision)))
	} else if t.Kind == column.KindTime {
		unit = 1000
	}
	truncates := s.source.Name == assignment
	for i := lo; i < hi; i++ {
		day, nanos := from.wall(from.split(v.Ints[i]))
		if truncates {
			nanos -= nanos % 1000
		}
		if unit > 1 && nanos != 0 {
			// PostgreSQL rounds halves away from its own epoch.
			const year2000 = 10957
			nanos = (nanos + unit/2 - bit(day < year2000)) / unit * unit
		}
		converted, ok := to.ticks(to.resolve(day, nanos))
		if s.out.Ints[i] = converted; !ok && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return nil
}

var (
	timeToInterval = pure(func(micros int64) column.Wide { return column.Span{Micros: micros}.Wide() })
	intervalToTime = pure(func(span column.Wide) int64 { return floorMod(column.SpanOf(span).Micros, microsPerDay) })
)
