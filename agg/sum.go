package agg

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
)

var wideInt = column.Numeric(column.MaxPrecision, 0)

func sumOf(t column.Type) (Function, bool) {
	f, newSum := summer(t)
	f.newAccumulator = func() accumulator { return newSum() }
	return f.retractedBy(newSum), newSum != nil
}

// summer returns how a type's sum is finished, and its accumulator, or nil.
func summer(t column.Type) (Function, func() adder) {
	switch t.Kind {
	case column.KindInt16, column.KindInt32:
		return Function{Result: column.Int64, finish: finishNarrowSum}, newIntSum
	case column.KindInt64:
		return Function{Result: wideInt, finish: finishCopy}, newIntSum
	case column.KindNumeric:
		if t.Precision > 0 {
			t.Precision = column.MaxPrecision
		}
		return Function{Result: t, finish: finishNumericSum}, func() adder { return newNumericSum() }
	case column.KindFloat32, column.KindFloat64:
		return Function{Result: t, finish: finishFloatSum}, func() adder { return newFloatSum() }
	case column.KindInterval:
		return Function{Result: t, finish: func(out *column.Vector, state []*column.Vector) error {
			return divideIntervals(out, state, nil)
		}}, newIntervalSum
	}
	return Function{}, nil
}

// intSum's state is the sum in 128 bits, which 2^63 values cannot overflow.
type intSum struct{ states }

func newIntSum() adder { return &intSum{newStates(wideInt)} }

func (s *intSum) update(to slots, args []*column.Vector) {
	sumInts(s.states[0].Wides, to, args[0].Ints)
}

func (s *intSum) weigh(to slots, args []*column.Vector, weights []int64) {
	weighInts(s.states[0].Wides, to, args[0].Ints, weights)
}

func (s *intSum) merge(to slots, state []*column.Vector) {
	for c, sums := range s.states {
		values := state[c].Wides[:len(to.of)]
		for i, slot := range to.of {
			sums.Wides[slot] = sums.Wides[slot].Add(values[i])
		}
	}
}

func sumInts(sums []column.Wide, to slots, values []int64) {
	values = values[:len(to.of)]
	if to.same {
		sum := sums[to.of[0]]
		for _, v := range values {
			sum = plus(sum, v)
		}
		sums[to.of[0]] = sum
		return
	}
	for i, slot := range to.of {
		sums[slot] = plus(sums[slot], values[i])
	}
}

func plus(sum column.Wide, v int64) column.Wide {
	low, carry := bits.Add64(sum.LowBits(), uint64(v), 0)
	high, _ := bits.Add64(uint64(sum.HighBits()), uint64(v>>63), carry)
	return decimal128.New(int64(high), low)
}

func weighInts(sums []column.Wide, to slots, values, weights []int64) {
	for i, slot := range to.of {
		sums[slot] = sums[slot].Add(product(values[i], weights[i]))
	}
}

func product(a, b int64) column.Wide {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return decimal128.New(int64(high)-a>>63&b-b>>63&a, low)
}

func finishNarrowSum(out *column.Vector, state []*column.Vector) error {
	for i, sum := range state[0].Wides {
		var fits bool
		if out.Ints[i], fits = decimal.Int(sum); !fits && !out.IsNull(i) {
			return fault.New(fault.OutOfRange, "bigint out of range")
		}
	}
	return nil
}

// numericSum's state is the sum in 128 bits, and the signed count of the times
// that it wrapped. So a total that fits is right whatever the order of its terms.
type numericSum struct{ states }

func newNumericSum() *numericSum { return &numericSum{newStates(wideInt, column.Int64)} }

func (s *numericSum) update(to slots, args []*column.Vector) {
	sums, wraps, values := s.states[0].Wides, s.states[1].Ints, args[0].Wides[:len(to.of)]
	if to.same {
		sum, wrapped := sums[to.of[0]], &wraps[to.of[0]]
		for _, v := range values {
			sum = wrappingAdd(sum, v, wrapped)
		}
		sums[to.of[0]] = sum
		return
	}
	for i, slot := range to.of {
		sums[slot] = wrappingAdd(sums[slot], values[i], &wraps[slot])
	}
}

func wrappingAdd(old, v column.Wide, wraps *int64) column.Wide {
	low, carry := bits.Add64(old.LowBits(), v.LowBits(), 0)
	high := old.HighBits() + v.HighBits() + int64(carry)
	if (old.HighBits()^high)&(v.HighBits()^high) < 0 {
		*wraps += v.HighBits()>>63 | 1
	}
	return decimal128.New(high, low)
}

func (s *numericSum) weigh(to slots, args []*column.Vector, weights []int64) {
	sums, wraps := s.states[0].Wides, s.states[1].Ints
	for i, slot := range to.of {
		// The sum and its wraps are one integer of three words.
		v, w, old := args[0].Wides[i], weights[i], sums[slot]
		if w < 0 {
			v, w = v.Negate(), -w
		}
		carried, low := bits.Mul64(v.LowBits(), uint64(w))
		top, middle := bits.Mul64(uint64(v.HighBits()), uint64(w))
		middle, carry := bits.Add64(middle, carried, 0)
		top += carry - uint64(v.HighBits()>>63&w)
		low, carry = bits.Add64(low, old.LowBits(), 0)
		middle, carry = bits.Add64(middle, uint64(old.HighBits()), carry)
		sums[slot] = decimal128.New(int64(middle), low)
		wraps[slot] += int64(top+carry) + old.HighBits()>>63 - int64(middle)>>63
	}
}

func (s *numericSum) merge(to slots, state []*column.Vector) {
	s.update(to, state)
	addInts(s.states[1].Ints, to, state[1].Ints)
}

func finishNumericSum(out *column.Vector, state []*column.Vector) error {
	const safe = 1 << 62 // a sum whose high word is within this of zero has at most 38 digits
	copy(out.Wides, state[0].Wides)
	for i, wraps := range state[1].Ints {
		sum := state[0].Wides[i]
		if (wraps != 0 || sum.HighBits()+safe < 0 && !decimal.Fits(sum, column.MaxPrecision)) && !out.IsNull(i) {
			return errNumericOverflow()
		}
	}
	return nil
}

func errNumericOverflow() error {
	return fault.New(fault.OutOfRange, "numeric overflow: the result needs more than %d digits", column.MaxPrecision)
}

// intervalSum's state is the sums of the months, the days and the microseconds.
type intervalSum struct {
	intSum
	parts [3][]int64
}

func newIntervalSum() adder {
	return &intervalSum{intSum: intSum{newStates(wideInt, wideInt, wideInt)}}
}

func (s *intervalSum) update(to slots, args []*column.Vector) {
	for c, part := range s.split(args[0]) {
		sumInts(s.states[c].Wides, to, part)
	}
}

func (s *intervalSum) weigh(to slots, args []*column.Vector, weights []int64) {
	for c, part := range s.split(args[0]) {
		weighInts(s.states[c].Wides, to, part, weights)
	}
}

func (s *intervalSum) split(intervals *column.Vector) [3][]int64 {
	for c := range s.parts {
		s.parts[c] = column.Resize(s.parts[c], intervals.Len())
	}
	for i, w := range intervals.Wides {
		span := column.SpanOf(w)
		s.parts[0][i], s.parts[1][i], s.parts[2][i] = int64(span.Months), int64(span.Days), span.Micros
	}
	return s.parts
}

// divideIntervals divides interval sums by counts, or by one if there are none.
// As in PostgreSQL, what is left of a month passes down as 30 days.
func divideIntervals(out *column.Vector, state []*column.Vector, counts []int64) error {
	const microsPerDay = 86400e6
	for i := range out.Wides {
		if out.IsNull(i) {
			continue
		}
		n := int64(1)
		if counts != nil {
			n = counts[i]
		}
		months, monthsFit := decimal.Int(state[0].Wides[i])
		days, daysFit := decimal.Int(state[1].Wides[i])
		leftDays := days%n + months%n*30
		months, days = months/n, days/n+leftDays/n
		left := decimal128.FromI64(leftDays % n).Mul(decimal128.FromI64(microsPerDay))
		quotient, _ := decimal.Quotient(left.Add(state[2].Wides[i]), decimal128.FromI64(n), 0)
		micros, microsFit := decimal.Int(quotient)
		if !monthsFit || !daysFit || !microsFit || months != int64(int32(months)) || days != int64(int32(days)) {
			return fault.New(fault.DatetimeOverflow, "interval out of range")
		}
		out.Wides[i] = column.Span{Months: int32(months), Days: int32(days), Micros: micros}.Wide()
	}
	return nil
}
