// Package extent rules out errors in what a view computes from its groups, without
// reading them.
//
// No sum is larger than all its view's values put together, and no minimum or average
// larger than the largest. So a few numbers for the whole view, its [Extent], bound
// every group, and a [Proof] follows those bounds through the view's expressions.
//
// A numeric underflow is not ruled out. Any sum with terms of both signs could come near enough
// to zero, so every write would have to read its groups. The read that needs the value fails instead.
package extent

import (
	"math"

	"github.com/weir/weir/column"
)

// Extent sums up the rows that an aggregate has taken in or taken back. It only grows.
type Extent struct {
	Rows float64 `json:"Rows"`
	// Inputs has one for each of [Proof.Inputs], or none if there are no rows.
	Inputs []Values `json:"Inputs,omitempty"`
	// Of says, for the store, which of the aggregate's columns those lead to.
	Of []int `json:"Of,omitempty"`
}

// Values bounds some values. Times and intervals count in seconds. The zero value
// stands for none.
type Values struct {
	// Most is at least the size of each, and Total the sum of the sizes.
	Most  float64 `json:"Most"`
	Total float64 `json:"Total"`
	// Fine is at least 1/size of each that is not zero.
	Fine float64 `json:"Fine"`
	// These say what there may be among them. The sizes leave out the Wild, which are not finite.
	Zero     bool `json:"Zero,omitzero"`
	Negative bool `json:"Negative,omitzero"`
	Wild     bool `json:"Wild,omitzero"`
}

// Plus returns the extent of both's rows.
func (e Extent) Plus(other Extent) Extent {
	if e.Rows == 0 {
		return Extent{Rows: other.Rows, Inputs: other.Inputs, Of: e.Of}
	} else if other.Rows == 0 {
		return e
	}
	both := Extent{Rows: e.Rows + other.Rows, Inputs: make([]Values, len(e.Inputs)), Of: e.Of}
	for i, values := range e.Inputs {
		both.Inputs[i] = values.plus(other.Inputs[i])
	}
	return both
}

// Add takes in a batch of [Proof.Inputs].
func (e *Extent) Add(b *column.Batch) {
	last := len(b.Columns) - 1
	weights := b.Columns[last].Ints
	rows := float64(b.Rows)
	if b.Columns[last].Type == column.Int64 {
		rows *= integers(weights, nil).Most
	}
	if e.Inputs == nil {
		e.Inputs = make([]Values, last)
	}
	e.Rows += rows
	for i, v := range b.Columns[:last] {
		values := measure(v)
		values.Total = values.Most * rows
		e.Inputs[i] = e.Inputs[i].plus(values)
	}
}

// plus stops short of infinity, which JSON cannot hold.
func (v Values) plus(other Values) Values {
	return Values{
		Most: max(v.Most, other.Most), Total: min(v.Total+other.Total, math.MaxFloat64), Fine: min(max(v.Fine, other.Fine), math.MaxFloat64),
		Zero: v.Zero || other.Zero, Negative: v.Negative || other.Negative, Wild: v.Wild || other.Wild,
	}
}

const secondsPerDay = 86400

// measure leaves Total to its caller.
func measure(v *column.Vector) (values Values) {
	switch t := v.Type; {
	case t.Layout() == column.FloatLayout:
		return floats(v)
	case t.Layout() == column.IntLayout:
		values = integers(v.Ints, v.Nulls)
		if t.Kind == column.KindDate {
			values.Most *= secondsPerDay
		} else if t.IsDatetime() {
			values.Most /= float64(t.TicksPerSecond())
		}
	case t.Kind == column.KindNumeric:
		values = numerics(v)
		values.Most, values.Fine = values.Most/math.Pow10(int(t.Scale)), values.Fine*math.Pow10(int(t.Scale))
	case t.Kind == column.KindInterval:
		values = Values{Zero: true, Negative: true}
		for i, w := range v.Wides {
			if s := column.SpanOf(w); !v.IsNull(i) {
				days := 31*math.Abs(float64(s.Months)) + math.Abs(float64(s.Days))
				values.Most = max(values.Most, days*secondsPerDay+math.Abs(float64(s.Micros))/1e6)
			}
		}
	}
	return values
}

func integers(ints []int64, nulls []bool) Values {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	if nulls == nil {
		for _, n := range ints {
			lo, hi = min(lo, n), max(hi, n)
		}
	}
	for i, null := range nulls {
		if !null {
			lo, hi = min(lo, ints[i]), max(hi, ints[i])
		}
	}
	return between(float64(lo), float64(hi))
}

// between bounds the whole numbers from lo to hi.
func between(lo, hi float64) Values {
	if lo > hi {
		return Values{}
	}
	return Values{Most: max(-lo, hi), Fine: 1 / max(1, lo, -hi), Zero: lo <= 0 && hi >= 0, Negative: lo < 0}
}

func numerics(v *column.Vector) Values {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	var wide Values
	for i, w := range v.Wides {
		switch n := int64(w.LowBits()); {
		case v.IsNull(i):
		case w.HighBits() == n>>63:
			lo, hi = min(lo, n), max(hi, n)
		default:
			size := w.Abs()
			wide.Most = max(wide.Most, float64(size.HighBits())*(1<<64)+float64(size.LowBits()))
			wide.Fine, wide.Negative = 1.0/(1<<63), wide.Negative || w.HighBits() < 0
		}
	}
	return wide.plus(between(float64(lo), float64(hi)))
}

// floats compares bits, which are in the order of the sizes.
func floats(v *column.Vector) Values {
	const sign, infinity = 1 << 63, 0x7ff << 52
	var values Values
	most, least, signs := uint64(0), uint64(infinity), uint64(0)
	for i, f := range v.Floats {
		if v.IsNull(i) {
			continue
		}
		signs |= math.Float64bits(f)
		if size := math.Float64bits(f) &^ sign; size-1 < infinity-1 {
			most, least = max(most, size), min(least, size)
		} else {
			values.Zero, values.Wild = values.Zero || size == 0, values.Wild || size != 0
		}
	}
	values.Most, values.Fine, values.Negative = math.Float64frombits(most), 1/math.Float64frombits(least), signs&sign != 0
	return values
}
