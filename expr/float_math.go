package expr

import (
	"github.com/weir/weir/internal/floatmath"
)

// overloadKey identifies a function of floats.
type overloadKey struct {
	name      string
	arguments int
}

// preciseKernels replace the library's kernels in calls that are [Resolved.Precise].
var preciseKernels = map[overloadKey]kernel{
	{"sin", 1}:   unary(inDomain(floatmath.Sin)),
	{"cos", 1}:   unary(inDomain(floatmath.Cos)),
	{"tan", 1}:   unary(inDomain(floatmath.Tan)),
	{"cot", 1}:   unary(inDomain(func(x float64) float64 { return 1 / floatmath.Tan(x) })),
	{"asin", 1}:  unary(inDomain(floatmath.Asin)),
	{"acos", 1}:  unary(inDomain(floatmath.Acos)),
	{"atan", 1}:  pure(floatmath.Atan),
	{"atan2", 2}: dyadic(func(_ *step, y, x float64) (float64, error) { return floatmath.Atan2(y, x), nil }),
	{"sinh", 1}:  pure(floatmath.Sinh),
	{"cosh", 1}:  pure(floatmath.Cosh),
	{"exp", 1}:   unary(representable(floatmath.Exp)),
	{"ln", 1}:    newLogarithm(floatmath.Log),
	{"log", 1}:   newLogarithm(floatmath.Log10),
	{"log10", 1}: newLogarithm(floatmath.Log10),
	{"log", 2}:   dyadic(computeLogarithm),
	{"^", 2}:     newPower(floatmath.Pow),
	{"power", 2}: newPower(floatmath.Pow),
	{"pow", 2}:   newPower(floatmath.Pow),
}

func newLogarithm(log func(float64) float64) kernel {
	return unary(func(_ *step, x float64) (float64, error) { return log(x), checkLogarithm(x) })
}

func computeLogarithm(_ *step, base, x float64) (float64, error) {
	return floatmath.LogBase(base, x), checkLogarithmBase(base, x)
}
