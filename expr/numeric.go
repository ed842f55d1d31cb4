package expr

import (
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
)

// inexactScale is the least scale of a result that has to be rounded.
const inexactScale = 16

// maxInheritedScale bounds the places that a result keeps from an argument at the cost of its range.
const maxInheritedScale = 20

func defineNumerics() {
	n := column.BareNumeric
	define(sumType, addNumerics(false), of(n, n), "+")
	define(sumType, addNumerics(true), of(n, n), "-")
	define(productType, multiplyNumerics, of(n, n), "*")
	define(quotientType, dyadic(divideNumerics), of(n, n), "/")
	define(sumType, dyadic(numericRemainder), of(n, n), "%", "mod")
	define(likeFirst, numericToNumeric, of(n), "+")
	define(likeFirst, pure(column.Wide.Negate), of(n), "-")
	define(likeFirst, pure(column.Wide.Abs), of(n), "abs")
	define(gives(column.Numeric(1, 0)), pure(func(a column.Wide) column.Wide { return decimal.Of(int64(a.Sign())) }), of(n), "sign")
	define(roundedType, roundNumerics(decimal.HalfAway), of(n), "round")
	define(roundedType, roundNumerics(decimal.HalfAway), of(n, column.Int64), "round")
	define(roundedType, roundNumerics(decimal.TowardZero), of(n), "trunc")
	define(roundedType, roundNumerics(decimal.TowardZero), of(n, column.Int64), "trunc")
	define(roundedType, roundNumerics(decimal.Floor), of(n), "floor")
	define(roundedType, roundNumerics(decimal.Ceiling), of(n), "ceil", "ceiling")
}

func errNumericOverflow() error {
	return fault.New(fault.OutOfRange, "value overflows numeric format").WithHint("a numeric holds %d digits", column.MaxPrecision)
}

// sumType also brings both arguments to the larger scale.
func sumType(args []Resolved) (column.Type, error) {
	t, err := widen(args, column.KindNumeric, nil)
	if err == nil {
		err = toUnit(args, t, nil)
	}
	return numericFor(wholeDigits(t)+1, int(t.Scale), args), err
}

func productType(args []Resolved) (column.Type, error) {
	a, b := args[0].Type, args[1].Type
	whole, scale := wholeDigits(a)+wholeDigits(b), int(a.Scale)+int(b.Scale)
	inherited := min(int(max(a.Scale, b.Scale)), maxInheritedScale)
	if fitting := max(inexactScale, inherited, column.MaxPrecision-whole); scale > fitting {
		whole, scale = whole+1, fitting // rounding may carry
	}
	return numericFor(whole, scale, args), nil
}

func quotientType(args []Resolved) (column.Type, error) {
	a, b := args[0].Type, args[1].Type
	whole, scale := wholeDigits(a)+int(b.Scale), int(max(inexactScale, a.Scale, b.Scale))
	usual := numericFor(whole, scale, args)
	if !foldConstant(&args[1]) || args[1].Value.Wide.Sign() == 0 {
		return usual, nil
	}
	divisor := args[1].Value
	divisorDigits := countWholeDigits(divisor)
	// A large constant divisor needs more places, and leaves room for them.
	whole = wholeDigits(a) - divisorDigits + 1
	needed := divisorDigits + column.MinSignificant
	if foldConstant(&args[0]) {
		whole = countWholeDigits(args[0].Value) - divisorDigits + 1
		needed = chooseConstantQuotientScale(args[0].Value, divisor, scale)
		if whole+scale > column.MaxPrecision && whole <= column.MaxPrecision {
			return numericFor(whole, column.MaxPrecision-whole, nil), nil
		}
	}
	whole = max(whole, 0)
	if needed = min(needed, column.MaxPrecision-whole); needed <= scale {
		return usual, nil
	}
	return numericFor(whole+1, needed, nil), nil
}

// countWholeDigits returns a numeric's digits before the point, or minus its zeros after it.
func countWholeDigits(v column.Value) int { return decimal.CountDigits(v.Wide) - int(v.Type.Scale) }

// chooseConstantQuotientScale returns scale if that holds a / b exactly or to 16 significant
// digits, and otherwise the scale that PostgreSQL gives it.
func chooseConstantQuotientScale(a, b column.Value, scale int) int {
	shift := scale + int(b.Type.Scale) - int(a.Type.Scale)
	quotient, ok := decimal.Quotient(a.Wide, b.Wide, shift)
	if !ok || decimal.CountDigits(quotient) >= inexactScale || decimal.IsExactQuotient(a.Wide, b.Wide, shift) {
		return scale
	}
	aGroup, aLeading := findLeadingGroup(a)
	bGroup, bLeading := findLeadingGroup(b)
	return inexactScale - 4*(aGroup-bGroup-int(bit(aLeading <= bLeading)))
}

// findLeadingGroup returns the position and the value of a numeric's first digit in base 10000.
func findLeadingGroup(v column.Value) (position int, leading uint64) {
	if v.Wide.Sign() == 0 {
		return 0, 0
	}
	position = (countWholeDigits(v) - 1) >> 2
	digits, _ := decimal.Shift(v.Wide.Abs(), -4*position-int(v.Type.Scale), decimal.TowardZero)
	return position, digits.LowBits()
}

// roundedType has as its scale the number of places, if that is a literal.
func roundedType(args []Resolved) (column.Type, error) {
	t, places := args[0].Type, int64(0)
	if len(args) > 1 {
		if places = args[1].Value.Int; !args[1].isLiteral() {
			return numericFor(wholeDigits(t)+1, int(t.Scale), args), nil
		}
	}
	if places > column.MaxPrecision {
		return t, errNumericOverflow()
	}
	args[0] = args[0].allowUnderflow(places)
	return numericFor(wholeDigits(t)+1, int(max(places, 0)), nil), nil
}

func addNumerics(negate bool) kernel {
	return func(s *step) error {
		a, b, out := s.args[0].Wides, s.args[1].Wides, s.out.Wides
		mayOverflow := s.out.Type.Digits() == column.MaxPrecision
		for i := range out {
			if negate {
				out[i] = a[i].Sub(b[i])
			} else {
				out[i] = a[i].Add(b[i])
			}
			if mayOverflow && !decimal.Fits(out[i], column.MaxPrecision) && s.live(i) {
				return s.fail(i, errNumericOverflow())
			}
		}
		return nil
	}
}

func multiplyNumerics(s *step) error {
	a, b, out := s.args[0], s.args[1], s.out.Wides
	drop := int(a.Type.Scale) + int(b.Type.Scale) - int(s.out.Type.Scale)
	for i := range out {
		_, smallA := decimal.Int(a.Wides[i])
		_, smallB := decimal.Int(b.Wides[i])
		if drop == 0 && smallA && smallB { // 2^126 has 38 digits
			out[i] = a.Wides[i].Mul(b.Wides[i])
			continue
		}
		product, ok := decimal.Product(a.Wides[i], b.Wides[i], drop)
		if out[i] = product; !ok && s.live(i) {
			return s.fail(i, errNumericOverflow())
		}
		if s.mayUnderflow(product) && s.live(i) && !decimal.IsExactProduct(a.Wides[i], b.Wides[i], drop) {
			return s.fail(i, s.out.Type.UnderflowError())
		}
	}
	return nil
}

func divideNumerics(s *step, a, b column.Wide) (column.Wide, error) {
	shift := int(s.out.Type.Scale) + int(s.args[1].Type.Scale) - int(s.args[0].Type.Scale)
	q, ok := decimal.Quotient(a, b, shift)
	switch {
	case ok && s.mayUnderflow(q) && !decimal.IsExactQuotient(a, b, shift):
		return q, s.out.Type.UnderflowError()
	case ok:
		return q, nil
	case b.Sign() == 0:
		return q, errDivisionByZero()
	}
	return q, errNumericOverflow()
}

func numericRemainder(_ *step, a, b column.Wide) (column.Wide, error) {
	if b.Sign() == 0 {
		return b, errDivisionByZero()
	}
	return decimal.Remainder(a, b), nil
}

func roundNumerics(rounding decimal.Rounding) kernel {
	return func(s *step) error {
		scale := int(s.args[0].Type.Scale)
		for i, value := range s.args[0].Wides {
			places := 0
			if len(s.args) > 1 {
				places = int(min(max(s.args[1].Ints[i], -column.MaxPrecision-1), int64(scale)))
			}
			value, _ = decimal.Shift(value, places-scale, rounding)
			value, ok := decimal.Shift(value, int(s.out.Type.Scale)-places, rounding)
			if s.out.Wides[i] = value; !ok && s.live(i) {
				return s.fail(i, errNumericOverflow())
			}
		}
		return nil
	}
}
