package decimal

import (
	"math/rand/v2"
	"testing"
)

func TestExtendedFloatsAgreeWithArbitraryPrecision(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	newNumber := func() Number {
		digits := random.Int64N(1<<(1+random.IntN(62))) + 2
		return Number{Digits: Of(digits), Scale: max(CountDigits(Of(digits))+random.IntN(8)-5, 0)}
	}
	for range 300 {
		for _, f := range []Function{Sqrt, Exp, Ln, Log10, Log, Power} {
			x, y, scale := newNumber(), newNumber(), 10+random.IntN(15)
			if x.IsOne() || f == Exp && x.extend().High > 100 {
				continue
			}
			actual, _, actualOK := f.Evaluate(x, y, scale)
			expected, _, expectedOK := f.evaluateExactly(x, y, scale)
			if actualOK != expectedOK || expectedOK && actual != expected {
				t.Errorf("function %d of %v and %v at scale %d: got %v, %v; expected %v, %v", f, x, y, scale, actual, actualOK, expected, expectedOK)
			}
		}
	}
}
