package floatmath

import "math"

// The low parts are exact constant arithmetic on the high parts' hexadecimal values.
var (
	ln2  = Extended{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}
	ln10 = Extended{math.Ln10, math.Ln10 - 0x1.26bb1bbb55516p+1}
)

const (
	tableBits = 8
	tableSize = 1 << tableBits
	// maxExponent is beyond the arguments for which exp is finite and not zero.
	maxExponent = 750
)

// tableStep is ln(2) / tableSize.
var tableStep = ln2.scale(-tableBits)

// powersOfTwo has 2^(i / tableSize) at index i.
var powersOfTwo = func() (powers [tableSize]Extended) {
	for i := range powers {
		powers[i] = sumSeries(tableStep.Mul(Extend(float64(i))), 0, 1, len(inverseFactorials))
	}
	return powers
}()

// Exp returns e^a, which is infinite or zero outside the range of floats.
func (a Extended) Exp() Extended {
	if math.IsNaN(a.High) || math.Abs(a.High) > maxExponent {
		return Extend(math.Exp(a.High))
	}
	steps := math.RoundToEven(a.High * (tableSize / math.Ln2))
	remainder := a.Sub(tableStep.Mul(Extend(steps)))
	mantissa := sumSeries(remainder, 0, 1, 9).Mul(powersOfTwo[int(steps)&(tableSize-1)])
	return mantissa.scale(int(steps) >> tableBits)
}

// Log returns the natural logarithm of a, which must be positive and finite.
func (a Extended) Log() Extended {
	fraction, exponent := math.Frexp(a.High)
	if fraction < math.Sqrt2/2 {
		exponent--
	}
	mantissa := a.scale(-exponent)
	// mantissa = e^estimate * (1 + residual), and ln(1 + residual) needs two terms.
	estimate := Extend(math.Log(mantissa.High))
	residual := mantissa.Mul(estimate.Negate().Exp()).Sub(Extend(1))
	correction := residual.Sub(Extend(residual.High * residual.High / 2))
	return estimate.Add(correction).Add(ln2.Mul(Extend(float64(exponent))))
}

func isPositiveFinite(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

// Exp is [math.Exp].
func Exp(x float64) float64 { return Extend(x).Exp().High }

// Log is [math.Log].
func Log(x float64) float64 {
	if !isPositiveFinite(x) {
		return math.Log(x)
	}
	return Extend(x).Log().High
}

// Log10 is [math.Log10].
func Log10(x float64) float64 {
	if !isPositiveFinite(x) {
		return math.Log10(x)
	}
	return Extend(x).Log().Div(ln10).High
}

// LogBase returns the logarithm of x to a base.
func LogBase(base, x float64) float64 {
	if !isPositiveFinite(base) || !isPositiveFinite(x) || base == 1 {
		return math.Log(x) / math.Log(base)
	}
	return Extend(x).Log().Div(Extend(base).Log()).High
}

// Pow is [math.Pow].
func Pow(x, y float64) float64 {
	size := math.Abs(x)
	switch {
	case y == 2:
		return x * x
	case !isPositiveFinite(size), !isPositiveFinite(math.Abs(y)), x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	}
	logarithm := Extend(size).Log()
	exponent := Extend(logarithm.High * y)
	if math.Abs(exponent.High) <= maxExponent {
		exponent = logarithm.Mul(Extend(y))
	}
	result := exponent.Exp().High
	if x < 0 && math.Mod(y, 2) != 0 {
		return -result
	}
	return result
}

// computeHalfExponentials returns e^|x| / 2 and e^-|x| / 2. The first may be finite where e^|x| is not.
func computeHalfExponentials(x float64) (growing, decaying Extended) {
	size := Extend(math.Abs(x))
	return size.Sub(ln2).Exp(), size.Negate().Sub(ln2).Exp()
}

// Sinh is [math.Sinh].
func Sinh(x float64) float64 {
	if math.Abs(x) < 1e-8 || !isPositiveFinite(math.Abs(x)) {
		return x
	}
	growing, decaying := computeHalfExponentials(x)
	if math.IsInf(growing.High, 0) {
		return math.Copysign(growing.High, x)
	}
	return math.Copysign(growing.Sub(decaying).High, x)
}

// Cosh is [math.Cosh].
func Cosh(x float64) float64 {
	if !isPositiveFinite(math.Abs(x)) {
		return math.Cosh(x)
	}
	growing, decaying := computeHalfExponentials(x)
	if math.IsInf(growing.High, 0) {
		return growing.High
	}
	return growing.Add(decaying).High
}
