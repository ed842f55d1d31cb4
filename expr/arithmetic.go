package expr

import (
	"math"
	"math/bits"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// Floats come first: PostgreSQL prefers them where an argument fits several.
func init() {
	double := column.Float64
	for _, t := range []column.Type{double, column.Float32} {
		define(likeFirst, floatOperator('+'), of(t, t), "+")
		define(likeFirst, floatOperator('-'), of(t, t), "-")
		define(likeFirst, floatOperator('*'), of(t, t), "*")
		define(likeFirst, floatOperator('/'), of(t, t), "/")
		define(likeFirst, pure(func(f float64) float64 { return f }), of(t), "+")
		define(likeFirst, pure(func(f float64) float64 { return -f }), of(t), "-")
		define(likeFirst, pure(math.Abs), of(t), "abs")
	}
	define(likeFirst, pure(math.RoundToEven), of(double), "round")
	define(likeFirst, pure(math.Trunc), of(double), "trunc")
	define(likeFirst, pure(math.Floor), of(double), "floor")
	define(likeFirst, pure(math.Ceil), of(double), "ceil", "ceiling")
	define(likeFirst, pure(func(f float64) float64 { return float64(bit(f > 0) - bit(f < 0)) }), of(double), "sign")
	define(likeFirst, unary(squareRoot), of(double), "sqrt")
	define(likeFirst, newPower(math.Pow), of(double, double), "^", "power", "pow")

	for _, t := range []column.Type{column.Int16, column.Int32, column.Int64} {
		define(likeFirst, addInts, of(t, t), "+")
		define(likeFirst, subtractInts, of(t, t), "-")
		define(likeFirst, multiplyInts, of(t, t), "*")
		define(likeFirst, divideInts(false), of(t, t), "/")
		define(likeFirst, divideInts(true), of(t, t), "%", "mod")
		define(likeFirst, intToInt, of(t), "+")
		define(likeFirst, negateInts(math.MaxInt64), of(t), "-")
		define(likeFirst, negateInts(0), of(t), "abs")
	}
	defineNumerics()
}

func errOutOfRange(t column.Type) error {
	if t.IsTimestamp() {
		t = column.Timestamp
	}
	if t.IsDatetime() {
		return fault.New(fault.DatetimeOverflow, "%s out of range", t.SQL())
	}
	return fault.New(fault.OutOfRange, "%s out of range", t.SQL())
}

func errDivisionByZero() error { return fault.New(fault.DivisionByZero, "division by zero") }

// checkInts refuses results that are too wide for a SMALLINT or an INT.
func (s *step) checkInts() error {
	var half uint64
	switch s.out.Type.Kind {
	case column.KindInt16:
		half = 1 << 15
	case column.KindInt32:
		half = 1 << 31
	default:
		return nil
	}
	for i, n := range s.out.Ints {
		if uint64(n)+half >= 2*half && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return nil
}

func (s *step) ints() (a, b, out []int64) {
	out = s.out.Ints
	return s.args[0].Ints[:len(out)], s.args[1].Ints[:len(out)], out
}

func add(a, b int64) (sum int64, ok bool) {
	sum = a + b
	return sum, (a^sum)&(b^sum) >= 0
}

func subtract(a, b int64) (difference int64, ok bool) {
	difference = a - b
	return difference, (a^b)&(a^difference) >= 0
}

func addInts(s *step) error {
	a, b, out := s.ints()
	for i := range out {
		sum, ok := add(a[i], b[i])
		if out[i] = sum; !ok && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return s.checkInts()
}

func subtractInts(s *step) error {
	a, b, out := s.ints()
	for i := range out {
		difference, ok := subtract(a[i], b[i])
		if out[i] = difference; !ok && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return s.checkInts()
}

func multiplyInts(s *step) error {
	a, b, out := s.ints()
	for i := range out {
		x, y := a[i], b[i]
		hi, lo := bits.Mul64(uint64(x), uint64(y))
		signedHi := int64(hi) - x>>63&y - y>>63&x
		if out[i] = int64(lo); signedHi != int64(lo)>>63 && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return s.checkInts()
}

func divideInts(remainder bool) kernel {
	return func(s *step) error {
		a, b, out := s.ints()
		for i := range out {
			switch {
			case !s.live(i):
			case b[i] == 0:
				return s.fail(i, errDivisionByZero())
			case remainder:
				out[i] = a[i] % b[i]
			case b[i] == -1 && a[i] == math.MinInt64:
				return s.fail(i, errOutOfRange(s.out.Type))
			default:
				out[i] = a[i] / b[i]
			}
		}
		return s.checkInts()
	}
}

// negateInts negates the values up to a bound: all of them, or for abs those up to 0.
func negateInts(upTo int64) kernel {
	return func(s *step) error {
		for i, n := range s.args[0].Ints {
			if n == math.MinInt64 && s.live(i) {
				return s.fail(i, errOutOfRange(s.out.Type))
			}
			s.out.Ints[i] = n * (1 - 2*bit(n <= upTo))
		}
		return s.checkInts()
	}
}

// checkFloat rounds a result to s.out's type. It refuses an infinity if the true
// result is finite, and a zero if that is nonzero.
func (s *step) checkFloat(f float64, finite, nonzero bool) (float64, error) {
	if s.out.Type.Kind == column.KindFloat32 {
		f = float64(float32(f))
	}
	switch {
	case finite && math.IsInf(f, 0):
		return f, fault.New(fault.OutOfRange, "value out of range: overflow")
	case nonzero && f == 0:
		return f, fault.New(fault.OutOfRange, "value out of range: underflow")
	}
	return f, nil
}

func floatOperator(op byte) kernel {
	return func(s *step) (err error) {
		out, single := s.out.Floats, s.out.Type.Kind == column.KindFloat32
		a, b := s.args[0].Floats[:len(out)], s.args[1].Floats[:len(out)]
		for i := range out {
			x, y := a[i], b[i]
			var f float64
			switch op {
			case '+':
				f = x + y
			case '-':
				f = x - y
			case '*':
				f = x * y
			default:
				f = x / y
			}
			if out[i] = f; !single && f != 0 && f-f == 0 || !s.live(i) { // the usual case: finite and not zero
				continue
			}
			if op == '/' && y == 0 && !math.IsNaN(x) {
				return s.fail(i, errDivisionByZero())
			}
			finite := !math.IsInf(x, 0) && !math.IsInf(y, 0)
			if out[i], err = s.checkFloat(f, finite, finite && x != 0 && y != 0 && (op == '*' || op == '/')); err != nil {
				return s.fail(i, err)
			}
		}
		return nil
	}
}

func squareRoot(_ *step, f float64) (float64, error) { return math.Sqrt(f), checkSquareRoot(f) }

func checkSquareRoot(x float64) error {
	if x < 0 {
		return fault.New(fault.BadPower, "cannot take square root of a negative number")
	}
	return nil
}

func newPower(pow func(x, y float64) float64) kernel {
	return dyadic(func(s *step, x, y float64) (float64, error) {
		hasFraction := math.Floor(y) < y
		if err := checkPower(x, y, !hasFraction); err != nil {
			return 0, err
		}
		finite := !math.IsInf(x, 0) && !math.IsInf(y, 0)
		return s.checkFloat(pow(x, y), finite, finite && x != 0)
	})
}

// checkPower needs only the signs of base and exponent.
func checkPower(base, exponent float64, integerExponent bool) error {
	switch {
	case base == 0 && exponent < 0:
		return fault.New(fault.BadPower, "zero raised to a negative power is undefined")
	case base < 0 && !integerExponent:
		return fault.New(fault.BadPower, "a negative number raised to a non-integer power yields a complex result")
	}
	return nil
}
