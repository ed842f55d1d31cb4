// Package floatmath has elementary functions that are correctly rounded in nearly all cases, as
// those of the C library under PostgreSQL are. Package math loses several digits in Pow, near
// the zeros of Sin, Cos and Acos, and at the ends of the exponent range.
//
// Intermediate results are computed with twice a float's precision. Only angles from 2^50 on allocate.
package floatmath

import "math"

// Extended is the unevaluated sum of two floats, with about 31 significant digits. High is the
// float nearest to the value.
type Extended struct{ High, Low float64 }

// Extend converts a float.
func Extend(x float64) Extended { return Extended{High: x} }

// addExactly returns a + b with no rounding error.
func addExactly(a, b float64) Extended {
	sum := a + b
	bPart := sum - a
	return Extended{sum, (a - (sum - bPart)) + (b - bPart)}
}

// multiplyExactly returns a * b with no rounding error.
func multiplyExactly(a, b float64) Extended {
	product := float64(a * b) // the conversion keeps the compiler from fusing it with a later sum
	return Extended{product, math.FMA(a, b, -product)}
}

// renormalize is [addExactly] for a low part that is no larger than the high part.
func renormalize(high, low float64) Extended {
	sum := high + low
	return Extended{sum, low - (sum - high)}
}

// Add returns a + b.
func (a Extended) Add(b Extended) Extended {
	sum := addExactly(a.High, b.High)
	return addExactly(sum.High, sum.Low+(a.Low+b.Low))
}

// Sub returns a - b.
func (a Extended) Sub(b Extended) Extended { return a.Add(b.Negate()) }

// Negate returns -a.
func (a Extended) Negate() Extended { return Extended{-a.High, -a.Low} }

// Mul returns a * b.
func (a Extended) Mul(b Extended) Extended {
	product := multiplyExactly(a.High, b.High)
	return renormalize(product.High, product.Low+(a.High*b.Low+a.Low*b.High))
}

// Div returns a / b.
func (a Extended) Div(b Extended) Extended {
	quotient := a.High / b.High
	remainder := a.Sub(b.Mul(Extend(quotient)))
	return renormalize(quotient, remainder.High/b.High)
}

// Sqrt returns the square root of a, which must not be negative.
func (a Extended) Sqrt() Extended {
	if a.High == 0 {
		return a
	}
	root := math.Sqrt(a.High)
	remainder := a.Sub(multiplyExactly(root, root))
	return renormalize(root, remainder.High/(2*root))
}

// scale returns a * 2^exponent.
func (a Extended) scale(exponent int) Extended {
	return Extended{math.Ldexp(a.High, exponent), math.Ldexp(a.Low, exponent)}
}

// inverseFactorials has 1/n! at index n.
var inverseFactorials = func() (terms [28]Extended) {
	terms[0] = Extend(1)
	for n := 1; n < len(terms); n++ {
		terms[n] = terms[n-1].Div(Extend(float64(n)))
	}
	return terms
}()

// sumSeries returns the sum of x^k / (first + k*stride)! for k below count.
func sumSeries(x Extended, first, stride, count int) Extended {
	sum := inverseFactorials[first+(count-1)*stride]
	for k := count - 2; k >= 0; k-- {
		sum = sum.Mul(x).Add(inverseFactorials[first+k*stride])
	}
	return sum
}
