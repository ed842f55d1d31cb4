package decimal

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/cockroachdb/apd/v3"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/floatmath"
)

// Number is a numeric with its scale: Digits / 10^Scale.
type Number struct {
	Digits column.Wide
	Scale  int
}

// Function is an elementary function of one or two numbers.
type Function uint8

// The functions. The caller checks that the arguments are in their domains.
const (
	Sqrt  Function = iota // of x
	Exp                   // e^x
	Ln                    // of x
	Log10                 // of x
	Log                   // of y to the base x
	Power                 // x^y
)

// maxEstimate bounds the estimated results that are worth computing. Its inverse does too.
const maxEstimate = 1e50

// Evaluate returns f(x, y) * 10^scale, rounded half away from zero. It is not ok if that has more
// than 38 digits. exact is only reliable for a result that [IsTiny]. It allocates only where
// extended floats cannot decide the rounding.
func (f Function) Evaluate(x, y Number, scale int) (result column.Wide, exact, ok bool) {
	if f == Power && x.Digits.Sign() == 0 {
		if y.Digits.Sign() != 0 {
			return result, true, true
		}
		result, ok = Shift(Of(1), scale, HalfAway)
		return result, true, ok
	}
	if f == Power && x.Digits.Sign() < 0 {
		result, exact, ok = f.Evaluate(Number{x.Digits.Negate(), x.Scale}, y, scale)
		if exponent, _ := Shift(y.Digits, -y.Scale, TowardZero); exponent.LowBits()&1 != 0 {
			result = result.Negate()
		}
		return result, exact, ok
	}
	if f.isZeroAt(x, y) {
		return result, true, true
	}
	estimate, errorBound := f.estimate(x, y)
	switch size := math.Abs(estimate.High); {
	case size > maxEstimate:
		return result, false, false
	case size < 1/maxEstimate && (f == Exp || f == Power):
		return result, false, true
	}
	result, decided := roundEstimate(estimate.Mul(powersOfTen[scale]), errorBound*powersOfTen[scale].High)
	if decided && !IsTiny(result) {
		return result, false, true
	}
	return f.evaluateExactly(x, y, scale)
}

// isZeroAt reports whether a root or a logarithm is exactly zero.
func (f Function) isZeroAt(x, y Number) bool {
	switch f {
	case Sqrt:
		return x.Digits.Sign() == 0
	case Ln, Log10:
		return x.IsOne()
	case Log:
		return y.IsOne()
	}
	return false
}

// IsInteger reports whether n has no fraction.
func (n Number) IsInteger() bool {
	return Remainder(n.Digits, decimal128.GetScaleMultiplier(n.Scale)).Sign() == 0
}

// IsOne reports whether n is 1.
func (n Number) IsOne() bool { return n.Digits == decimal128.GetScaleMultiplier(n.Scale) }

var powersOfTen = func() (powers [column.MaxPrecision + 1]floatmath.Extended) {
	for i := range powers {
		powers[i] = extendWide(decimal128.GetScaleMultiplier(i))
	}
	return powers
}()

// extendWide converts by parts that floats hold exactly.
func extendWide(w column.Wide) floatmath.Extended {
	if w.Sign() < 0 {
		return extendWide(w.Negate()).Negate()
	}
	var sum floatmath.Extended
	for _, word := range [...]uint64{uint64(w.HighBits()), w.LowBits()} {
		sum = floatmath.Extended{High: sum.High * (1 << 64), Low: sum.Low * (1 << 64)}
		sum = sum.Add(floatmath.Extend(float64(word &^ math.MaxUint32)))
		sum = sum.Add(floatmath.Extend(float64(word & math.MaxUint32)))
	}
	return sum
}

func (n Number) extend() floatmath.Extended { return extendWide(n.Digits).Div(powersOfTen[n.Scale]) }

// estimate returns f(x, y) and a bound on its absolute error. The estimate is NaN where even its
// order of magnitude is in doubt.
func (f Function) estimate(x, y Number) (value floatmath.Extended, errorBound float64) {
	// The relative error of the extended operations, and the absolute error of a logarithm, with a wide margin.
	const epsilon = 1e-28
	switch f {
	case Sqrt:
		value = x.extend().Sqrt()
		return value, epsilon * value.High
	case Exp:
		value = x.extend().Exp()
		return value, epsilon * value.High
	case Ln:
		return x.extend().Log(), epsilon
	case Log10:
		return Log.estimate(Number{Digits: Of(10)}, x)
	case Log:
		divisor := x.extend().Log()
		if math.Abs(divisor.High) < 1e-20 {
			return floatmath.Extend(math.NaN()), 0
		}
		value = y.extend().Log().Div(divisor)
		return value, epsilon * (1 + math.Abs(value.High)) * (1 + 1/math.Abs(divisor.High))
	}
	exponent := y.extend()
	logarithm := x.extend().Log()
	if math.Abs(exponent.High) > 1e20 && math.Abs(logarithm.High) < 1e-10 {
		return floatmath.Extend(math.NaN()), 0
	}
	value = logarithm.Mul(exponent).Exp()
	return value, epsilon * value.High * (1 + math.Abs(exponent.High))
}

// roundEstimate rounds to an integer, unless the error leaves the direction in doubt.
func roundEstimate(value floatmath.Extended, errorBound float64) (rounded column.Wide, decided bool) {
	if math.IsNaN(value.High) || errorBound > 0.1 {
		return rounded, false
	}
	// The bound keeps the value below 1e28, so its quotient by 2^48 and the remainder fit in floats.
	const split = 1 << 48
	upper := math.Round(value.High / split)
	remainder := value.Sub(floatmath.Extend(upper * split))
	lower := math.Round(remainder.High)
	fraction := remainder.Sub(floatmath.Extend(lower)).High
	rounded = Of(int64(upper)).Mul(Of(split)).Add(Of(int64(lower)))
	return rounded, math.Abs(fraction) < 0.5-errorBound-1e-15
}

func (n Number) toArbitrary() *apd.Decimal {
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(n.Digits.BigInt()), -int32(n.Scale))
}

// evaluateExactly is [Function.Evaluate] in arbitrary precision, for a positive base.
func (f Function) evaluateExactly(x, y Number, scale int) (result column.Wide, exact, ok bool) {
	// Rounding to fewer digits first removes the error from a result that is exact, or a tie.
	const workingDigits, trustedDigits = 60, 50
	const maxMultiplications = 1000 // up to this, a whole power is quicker without logarithms
	context := apd.BaseContext.WithPrecision(workingDigits)
	calculator := apd.MakeErrDecimal(context)
	a, b, value := x.toArbitrary(), y.toArbitrary(), new(apd.Decimal)
	switch f {
	case Sqrt:
		calculator.Sqrt(value, a)
	case Exp:
		calculator.Exp(value, a)
	case Ln:
		calculator.Ln(value, a)
	case Log10:
		calculator.Log10(value, a)
	case Log:
		calculator.Ln(a, a)
		calculator.Ln(b, b)
		calculator.Quo(value, b, a)
	case Power:
		if y.IsInteger() && math.Abs(y.extend().High) <= maxMultiplications {
			calculator.Pow(value, a, b)
			break
		}
		calculator.Ln(a, a)
		calculator.Mul(a, a, b)
		if limit := apd.New(200, 0); new(apd.Decimal).Abs(a).Cmp(limit) > 0 {
			return result, false, a.Negative
		}
		calculator.Exp(value, a)
	}
	context.Precision = trustedDigits
	calculator.Round(value, value)
	value.Exponent += int32(scale)
	rounded := calculator.RoundToIntegralValue(new(apd.Decimal), value)
	digits := rounded.Coeff.MathBigInt()
	if calculator.Err() != nil || rounded.NumDigits()+int64(rounded.Exponent) > column.MaxPrecision && digits.Sign() != 0 {
		return result, false, false
	}
	result, ok = Shift(decimal128.FromBigInt(digits), int(rounded.Exponent), HalfAway)
	if rounded.Negative {
		result = result.Negate()
	}
	return result, rounded.Cmp(value) == 0, ok
}
