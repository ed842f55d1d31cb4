// Package decimal is checked arithmetic on the unscaled digits of numerics.
// A result of more than 38 digits is reported, never wrapped. Only [Function.Evaluate] allocates.
package decimal

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/column"
)

// Rounding says what becomes of dropped digits.
type Rounding uint8

// The ways to round.
const (
	HalfAway Rounding = iota
	TowardZero
	Floor
	Ceiling
)

// Of widens an integer.
func Of(n int64) column.Wide { return decimal128.New(n>>63, uint64(n)) }

// Int narrows a to an integer, if it fits.
func Int(a column.Wide) (n int64, ok bool) {
	n = int64(a.LowBits())
	return n, a.HighBits() == n>>63
}

// Fits reports whether a has at most that many digits, from 0 to 38.
func Fits(a column.Wide, digits int) bool {
	limit := decimal128.GetScaleMultiplier(digits)
	if a.HighBits() < 0 {
		return a.Add(limit).HighBits() >= 0 && a.Add(limit) != column.Wide{}
	}
	return a.Less(limit)
}

// Sum returns a + b. Both must have at most 38 digits: then a sum that wraps
// still has 39.
func Sum(a, b column.Wide) (sum column.Wide, ok bool) {
	sum = a.Add(b)
	return sum, Fits(sum, column.MaxPrecision)
}

// Product returns a * b / 10^drop, rounded half away from zero.
func Product(a, b column.Wide, drop int) (product column.Wide, ok bool) {
	negative := a.HighBits()^b.HighBits() < 0
	x, y := magnitudeOf(a), magnitudeOf(b)
	var m magnitude
	if x[1]|y[1] == 0 {
		m[1], m[0] = bits.Mul64(x[0], y[0])
	} else {
		m.addProduct(&x, y[0], 0)
		m.addProduct(&x, y[1], 1)
	}
	m.shrink(drop, HalfAway, negative)
	return m.signed(negative)
}

// Quotient returns a * 10^shift / b, rounded half away from zero. It is not ok
// if that has more than 38 digits or b is zero.
func Quotient(a, b column.Wide, shift int) (q column.Wide, ok bool) {
	negative := a.HighBits()^b.HighBits() < 0
	m, divisor := magnitudeOf(a), b.Abs()
	if b == (column.Wide{}) || !m.grow(shift) {
		return q, false
	}
	rest := m.divide(divisor)
	if shift < 0 {
		m.shrink(-shift, HalfAway, negative)
	} else if !rest.Less(divisor.Sub(rest)) {
		m.increment()
	}
	return m.signed(negative)
}

// Remainder returns a % b, which has a's sign. b must not be zero.
func Remainder(a, b column.Wide) column.Wide {
	m := magnitudeOf(a)
	rest := m.divide(b.Abs())
	if a.HighBits() < 0 {
		return rest.Negate()
	}
	return rest
}

// Shift returns a * 10^by, rounded if by is negative.
func Shift(a column.Wide, by int, rounding Rounding) (shifted column.Wide, ok bool) {
	negative := a.HighBits() < 0
	m := magnitudeOf(a)
	if !m.grow(by) {
		return shifted, false
	}
	m.shrink(-by, rounding, negative)
	return m.signed(negative)
}

// FromFloat returns f * 10^scale as PostgreSQL converts it: rounded first to
// the significant digits that its type is good for, then half away from zero.
func FromFloat(f float64, significant, scale int) (a column.Wide, ok bool) {
	// Away from a tie, and with digits to spare, the first rounding changes nothing.
	scaled := f * math.Pow10(scale)
	if near := math.RoundToEven(scaled); math.Abs(scaled) < math.Pow10(significant-2) && math.Abs(scaled-near) < 0.49 {
		return Of(int64(near)), true
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return a, false
	}
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], f, 'e', significant-1, 64), []byte("e"))
	return Shift(Of(digitsOf(mantissa)), int(digitsOf(exponent))-(significant-1)+scale, HalfAway)
}

// digitsOf reads a signed number, ignoring its point.
func digitsOf(text []byte) (n int64) {
	for _, c := range text {
		if c >= '0' {
			n = n*10 + int64(c-'0')
		}
	}
	if text[0] == '-' {
		return -n
	}
	return n
}
