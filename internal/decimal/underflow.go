package decimal

import (
	"github.com/weir/weir/column"
)

// IsTiny reports whether a has fewer than two digits. A result that is tiny
// and not exact has underflowed.
func IsTiny(a column.Wide) bool { return Fits(a, 1) }

// IsExactProduct reports whether [Product] drops only zeros.
func IsExactProduct(a, b column.Wide, drop int) bool {
	x, y := magnitudeOf(a), magnitudeOf(b)
	var m magnitude
	m.addProduct(&x, y[0], 0)
	m.addProduct(&x, y[1], 1)
	for ; drop > 0; drop -= wordDigits {
		if m.divideByWord(pow10(min(drop, wordDigits))) != 0 {
			return false
		}
	}
	return true
}

// IsExactQuotient reports whether a [Quotient] that is ok leaves no remainder. shift must not be negative.
func IsExactQuotient(a, b column.Wide, shift int) bool {
	m := magnitudeOf(a)
	m.grow(shift)
	return m.divide(b.Abs()).Sign() == 0
}

// CountDigits returns the number of digits in a, which is 0 for zero.
func CountDigits(a column.Wide) int {
	digits := 0
	for digits < column.MaxPrecision && !Fits(a, digits) {
		digits++
	}
	return digits
}
