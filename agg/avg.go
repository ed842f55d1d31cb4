package agg

import (
	"math/big"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
)

// quotientType is the type of an average or a variance of integers or numerics of type t. The
// dividend has dividendScale places, and the result up to wholeDigits before the point. It gets
// more places than the dividend where there is room for them.
func quotientType(t column.Type, dividendScale, wholeDigits int) column.Type {
	scale := min(dividendScale+column.MinSignificant, column.MaxPrecision-wholeDigits)
	return column.Numeric(column.MaxPrecision, uint8(max(16, int(t.Scale), scale)))
}

// avgOf never reports an underflow, because an average has at least the scale of its argument.
func avgOf(t column.Type, _ bool) (Function, bool) {
	f, newSum := summer(t)
	switch {
	case newSum == nil:
		return f, false
	case t.Kind == column.KindInterval:
		f.finish = func(out *column.Vector, state []*column.Vector) error {
			return divideIntervals(out, state, state[3].Ints)
		}
	case t.Layout() == column.FloatLayout:
		f.Result, f.finish = column.Float64, finishFloatAvg
	default:
		f.Result = quotientType(t, int(t.Scale), t.Digits()-int(t.Scale))
		f.finish = func(out *column.Vector, state []*column.Vector) error {
			return finishExactAvg(out, state, out.Type.Scale-t.Scale)
		}
	}
	f.newAccumulator = func() accumulator { return join(newSum(), newCounter()) }
	return f.retractedBy(newSum), true
}

func finishFloatAvg(out *column.Vector, state []*column.Vector) error {
	err := finishFloatSum(out, state)
	for i, count := range state[3].Ints {
		out.Floats[i] /= float64(count)
	}
	return err
}

func finishExactAvg(out *column.Vector, state []*column.Vector, shift uint8) error {
	sum := state[:len(state)-1]
	for i, count := range state[len(sum)].Ints {
		if out.IsNull(i) {
			continue
		}
		var fits bool
		if len(sum) == 1 || sum[1].Ints[i] == 0 {
			out.Wides[i], fits = decimal.Quotient(sum[0].Wides[i], decimal.Of(count), int(shift))
		} else { // a numeric's sum has wrapped, but the average may fit
			twice := &new(total).readExactSum(sum, i).units
			twice.Lsh(twice.Mul(twice, tenTo(shift)), 1)
			out.Wides[i], fits = halve(twice.Quo(twice, big.NewInt(count)))
		}
		if !fits {
			return errNumericOverflow()
		}
	}
	return nil
}
