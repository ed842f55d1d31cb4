package expr

import (
	"math"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
)

const (
	badLogarithm fault.Code = "2201E"
	badBuckets   fault.Code = "2201G"
)

func init() {
	double, numeric, integer := column.Float64, column.BareNumeric, column.Int64
	for name, f := range map[string]func(float64) float64{
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "cot": func(x float64) float64 { return 1 / math.Tan(x) },
		"asin": math.Asin, "acos": math.Acos, "atan": math.Atan, "cbrt": math.Cbrt,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh,
	} {
		define(likeFirst, unary(inDomain(f)), of(double), name)
	}
	const degree = math.Pi / 180
	define(likeFirst, unary(representable(math.Exp)), of(double), "exp")
	define(likeFirst, unary(representable(func(x float64) float64 { return x / degree })), of(double), "degrees")
	define(likeFirst, unary(representable(func(x float64) float64 { return x * degree })), of(double), "radians")
	define(likeFirst, dyadic(func(_ *step, y, x float64) (float64, error) { return math.Atan2(y, x), nil }), of(double, double), "atan2")
	define(likeFirst, newLogarithm(math.Log), of(double), "ln")
	define(likeFirst, unary(func(s *step, x float64) (float64, error) { return logarithm(s, 10, x) }), of(double), "log", "log10")
	defineElementary(decimal.Log, of(numeric, numeric), "log") // first, so that it takes integers
	define(likeFirst, dyadic(logarithm), of(double, double), "log")
	define(gives(double), eachRow(func(*step, int) (float64, error) { return math.Pi, nil }), nil, "pi")

	define(wholeQuotientType, dyadic(wholeQuotient), of(numeric, numeric), "div")
	for _, t := range []column.Type{column.Int32, integer} {
		define(likeFirst, thenCheckInts(dyadic(greatestDivisor)), of(t, t), "gcd")
		define(likeFirst, thenCheckInts(dyadic(leastMultiple)), of(t, t), "lcm")
	}
	define(gives(column.Int32), thenCheckInts(eachRow(floatBucket)), of(double, double, double, integer), "width_bucket")
	define(numericBucketType, thenCheckInts(eachRow(numericBucket)), of(numeric, numeric, numeric, integer), "width_bucket")
}

// inDomain refuses an argument for which f has no value.
func inDomain(f func(float64) float64) func(*step, float64) (float64, error) {
	return func(_ *step, x float64) (float64, error) {
		y := f(x)
		if math.IsNaN(y) && !math.IsNaN(x) {
			return y, fault.New(fault.OutOfRange, "input is out of range")
		}
		return y, nil
	}
}

// representable refuses a result of f that overflows or underflows.
func representable(f func(float64) float64) func(*step, float64) (float64, error) {
	return func(s *step, x float64) (float64, error) {
		finite := !math.IsInf(x, 0)
		return s.checkFloat(f(x), finite, finite && x != 0)
	}
}

func checkLogarithm(x float64) error {
	switch {
	case x == 0:
		return fault.New(badLogarithm, "cannot take logarithm of zero")
	case x < 0:
		return fault.New(badLogarithm, "cannot take logarithm of a negative number")
	}
	return nil
}

func checkLogarithmBase(base, x float64) error {
	err := checkLogarithm(min(base, x))
	if err == nil && base == 1 {
		return errDivisionByZero()
	}
	return err
}

// logarithm is exact for a whole power, so that floor(log(1000)) is 3.
func logarithm(_ *step, base, x float64) (float64, error) {
	if err := checkLogarithmBase(base, x); err != nil {
		return 0, err
	}
	y := math.Log(x) / math.Log(base)
	if whole := math.Round(y); math.Abs(y-whole) < 1e-12 && math.Abs(math.Pow(base, whole)/x-1) < 1e-16*math.Abs(whole) {
		return whole, nil
	}
	return y, nil
}

func wholeQuotientType(args []Resolved) (column.Type, error) {
	whole := wholeDigits(args[0].Type) + int(args[1].Type.Scale)
	_, err := sumType(args)
	return numericFor(whole, 0, nil), err
}

func wholeQuotient(s *step, a, b column.Wide) (column.Wide, error) {
	remainder, err := numericRemainder(s, a, b)
	quotient, _ := decimal.Quotient(a.Sub(remainder), b, 0)
	return quotient, err
}

func thenCheckInts(run kernel) kernel {
	return func(s *step) error {
		if err := run(s); err != nil {
			return err
		}
		return s.checkInts()
	}
}

func greatestDivisor(s *step, a, b int64) (int64, error) {
	for b != 0 {
		a, b = b, a%b
	}
	return s.inRange(max(a, -a), a != math.MinInt64)
}

func leastMultiple(s *step, a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	divisor, err := greatestDivisor(s, a, b)
	if err != nil {
		return 0, err
	}
	return s.inRange(decimal.Int(decimal.Of(a / divisor).Mul(decimal.Of(b)).Abs()))
}

func checkBuckets(count int64, empty bool) error {
	switch {
	case count <= 0:
		return fault.New(badBuckets, "count must be greater than zero")
	case count > math.MaxInt32:
		return errOutOfRange(column.Int32)
	case empty:
		return fault.New(badBuckets, "lower bound cannot equal upper bound")
	}
	return nil
}

func floatBucket(s *step, i int) (int64, error) {
	x, low, high, count := s.args[0].Floats[i], s.args[1].Floats[i], s.args[2].Floats[i], s.args[3].Ints[i]
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch err := checkBuckets(count, low == high); {
	case err != nil:
		return 0, err
	case math.IsNaN(x) || math.IsNaN(low) || math.IsNaN(high):
		return 0, fault.New(badBuckets, "operand, lower bound, and upper bound cannot be NaN")
	case math.IsInf(low, 0) || math.IsInf(high, 0):
		return 0, fault.New(badBuckets, "lower and upper bounds must be finite")
	case x < low:
		return 0, nil
	case x >= high:
		return count + 1, nil
	case math.IsInf(high-low, 0):
		x, low, high = x/2, low/2, high/2
	}
	return min(int64(float64(count)*((x-low)/(high-low)))+1, count), nil
}

func numericBucketType(args []Resolved) (column.Type, error) {
	_, err := sumType(args[:3])
	return column.Int32, err
}

func numericBucket(s *step, i int) (int64, error) {
	x, low, high, count := s.args[0].Wides[i], s.args[1].Wides[i], s.args[2].Wides[i], s.args[3].Ints[i]
	if high.Less(low) {
		x, low, high = x.Negate(), low.Negate(), high.Negate()
	}
	switch err := checkBuckets(count, low == high); {
	case err != nil || x.Less(low):
		return 0, err
	case !x.Less(high):
		return count + 1, nil
	}
	width, narrow := decimal.Sum(high, low.Negate())
	scaled, ok := decimal.Product(x.Sub(low), decimal.Of(count), 0)
	if !narrow || !ok {
		return 0, errNumericOverflow()
	}
	bucket, err := wholeQuotient(s, scaled, width)
	return int64(bucket.LowBits()) + 1, err
}
