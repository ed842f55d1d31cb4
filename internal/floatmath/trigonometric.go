package floatmath

import "math"

// The sum of these is pi/2 to 48 digits.
const (
	halfPiHigh   = 0x1.921fb54442d18p+0
	halfPiMiddle = 0x1.1a62633145c07p-54
	halfPiLow    = math.Pi/2 - halfPiHigh - halfPiMiddle
)

// isReducible reports whether [computeSineCosine] takes x. Package math has the special cases.
func isReducible(x float64) bool { return isPositiveFinite(math.Abs(x)) }

// reduceAngle returns x as a number of quadrants, modulo 4, plus an angle of up to about pi/4.
func reduceAngle(x float64) (angle Extended, quadrant int64) {
	if math.Abs(x) >= 1<<50 {
		return reduceHugeAngle(x)
	}
	count := math.RoundToEven(x * (2 / math.Pi))
	angle = Extend(x).Sub(multiplyExactly(count, halfPiHigh))
	angle = angle.Sub(multiplyExactly(count, halfPiMiddle))
	angle = angle.Sub(multiplyExactly(count, halfPiLow))
	return angle, int64(count) & 3
}

// computeSineCosine returns both to about 21 digits.
func computeSineCosine(x float64) (sine, cosine Extended) {
	angle, quadrant := reduceAngle(x)
	square := angle.Mul(angle).Negate()
	sine, cosine = sumSeries(square, 1, 2, 11).Mul(angle), sumSeries(square, 0, 2, 11)
	for range quadrant {
		sine, cosine = cosine, sine.Negate()
	}
	return sine, cosine
}

// Sin is [math.Sin].
func Sin(x float64) float64 {
	if !isReducible(x) {
		return math.Sin(x)
	}
	sine, _ := computeSineCosine(x)
	return sine.High
}

// Cos is [math.Cos].
func Cos(x float64) float64 {
	if !isReducible(x) {
		return math.Cos(x)
	}
	_, cosine := computeSineCosine(x)
	return cosine.High
}

// Tan is [math.Tan].
func Tan(x float64) float64 {
	if !isReducible(x) {
		return math.Tan(x)
	}
	sine, cosine := computeSineCosine(x)
	return sine.Div(cosine).High
}

// computeAngle returns the angle of the point (x, y), whose distance from the origin is about 1.
// It refines package math's result by a step of Newton's method.
func computeAngle(y, x Extended) float64 {
	estimate := math.Atan2(y.High, x.High)
	if !isReducible(estimate) {
		return estimate
	}
	sine, cosine := computeSineCosine(estimate)
	across := y.Mul(cosine).Sub(x.Mul(sine))
	along := x.High*cosine.High + y.High*sine.High
	return estimate + across.High/along
}

// computeOtherLeg returns the square root of 1 - x*x, or NaN if that is negative.
func computeOtherLeg(x float64) Extended { return addExactly(1, x).Mul(addExactly(1, -x)).Sqrt() }

// Asin is [math.Asin].
func Asin(x float64) float64 { return computeAngle(Extend(x), computeOtherLeg(x)) }

// Acos is [math.Acos].
func Acos(x float64) float64 { return computeAngle(computeOtherLeg(x), Extend(x)) }

// Atan is [math.Atan].
func Atan(x float64) float64 { return Atan2(x, 1) }

// Atan2 is [math.Atan2].
func Atan2(y, x float64) float64 {
	size := max(math.Abs(x), math.Abs(y))
	if !isPositiveFinite(size) {
		return math.Atan2(y, x)
	}
	_, exponent := math.Frexp(size)
	return computeAngle(Extend(math.Ldexp(y, -exponent)), Extend(math.Ldexp(x, -exponent)))
}
