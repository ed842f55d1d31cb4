package agg

import (
	"math"
	"math/big"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
)

// spread is a variance or a standard deviation. Its state is the sum, the sum of
// the squares and the count. They are exact, so the textbook formula cancels
// nothing that matters, and rows can be retracted.
type spread struct{ sample, root, precise bool }

func (s spread) of(t column.Type, precise bool) (Function, bool) {
	s.precise = precise
	if !t.IsNumber() {
		return Function{}, false
	}
	_, newSum := summer(t)
	wholeDigits := t.Digits() - int(t.Scale)
	f := Function{Result: quotientType(t, 2*int(t.Scale), 2*wholeDigits+1)}
	if s.root {
		f.Result = quotientType(t, int(t.Scale), wholeDigits+1)
	}
	newSums := func() adder { return join(newSum(), newExactSquares()) }
	if t.Layout() == column.FloatLayout {
		f.Result = column.Float64
		newSums = func() adder { return join(newSum(), newFloatSquares()) }
	}
	f.newAccumulator = func() accumulator { return join(newSums(), newCounter()) }
	f.finish = func(out *column.Vector, state []*column.Vector) error { return s.finish(out, state, t) }
	return f.retractedBy(newSums), true
}

func (s spread) finish(out *column.Vector, state []*column.Vector, t column.Type) error {
	counts, spent := state[len(state)-1].Ints, int64(0)
	if s.sample {
		spent = 1
	}
	nullWhere(out, counts, func(count int64) bool { return count <= spent })
	// An exact variance is scaled to twice the units of the result, for rounding.
	up, down := new(big.Int).Lsh(tenTo(out.Type.Scale), 1), tenTo(2*t.Scale)
	if s.root {
		up.Mul(up, up)
	}
	var m moments
	for i, count := range counts {
		if out.IsNull(i) {
			continue
		}
		var err error
		if t.Layout() == column.FloatLayout {
			m.readFloats(state, i)
			m.divide(count, count-spent)
			out.Floats[i], err = m.float(s.root)
		} else {
			m.readExact(state, i)
			m.divide(count, count-spent)
			out.Wides[i], err = m.numeric(s, out.Type, up, down)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// moments works out one group's variance after another, reusing its memory.
type moments struct {
	sum, squares, part total
	// The variance is variance / divisor.
	variance      total
	divisor, a, b big.Int
	x, y          big.Float
}

func (m *moments) readFloats(state []*column.Vector, i int) {
	m.sum.readFloatSum(state, i)
	m.part.readFloatSum(state[6:], i)
	m.squares.readFloatSum(state[3:], i).addBig(&m.part.units, m.part.exponent)
}

func (m *moments) readExact(state []*column.Vector, i int) {
	sum, squares := state[:len(state)-4], state[len(state)-4:]
	m.sum.readExactSum(sum, i)
	m.squares.readSquares(squares, i)
}

// divide sets the variance to (count * squares - sum * sum) / (count * freedom).
func (m *moments) divide(count, freedom int64) {
	m.divisor.Mul(m.a.SetInt64(count), m.b.SetInt64(freedom))
	m.variance.read("").addBig(m.b.Mul(&m.a, &m.squares.units), m.squares.exponent)
	m.variance.addBig(m.b.Neg(m.b.Mul(&m.sum.units, &m.sum.units)), 2*m.sum.exponent)
	if m.variance.units.Sign() < 0 { // rows were retracted that never came
		m.variance.units.SetInt64(0)
	}
}

func (m *moments) float(root bool) (float64, error) {
	if m.sum.notFinite != 0 {
		return math.NaN(), nil
	}
	exponent := m.x.SetPrec(53).Quo(m.variance.float(), m.y.SetPrec(0).SetInt(&m.divisor)).MantExp(&m.x)
	v, _ := m.x.Float64()
	if root {
		v, exponent = math.Sqrt(math.Ldexp(v, exponent&1)), exponent>>1
	}
	if v = math.Ldexp(v, exponent); math.IsInf(v, 0) {
		return 0, errFloatOverflow()
	}
	return v, nil
}

func (m *moments) numeric(s spread, result column.Type, up, down *big.Int) (column.Wide, error) {
	twice, remainder := m.variance.units.QuoRem(m.a.Mul(&m.variance.units, up), m.b.Mul(&m.divisor, down), &m.divisor)
	exact := remainder.Sign() == 0
	if s.root {
		square := twice
		twice = m.a.Sqrt(square)
		exact = exact && m.b.Mul(twice, twice).Cmp(square) == 0
	}
	exact = exact && twice.Bit(0) == 0
	w, fits := halve(twice)
	switch {
	case !fits:
		return column.Wide{}, errNumericOverflow()
	case s.precise && !exact && decimal.IsTiny(w):
		return w, result.UnderflowError()
	}
	return w, nil
}
