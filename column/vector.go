package column

import (
	"slices"
	"strings"
)

// Vector is a column of values. Only the slice for its type's [Layout] is used.
//
// A vector that is handed to you is borrowed: do not change it, and do not
// keep it, or any of its strings, past the call. Its memory is reused. To keep
// values, [Vector.Append] them to a vector of your own.
type Vector struct {
	Type Type
	// Nulls marks the NULL rows. It may be nil if there are none. The value
	// under a NULL is arbitrary.
	Nulls   []bool
	Ints    []int64
	Floats  []float64
	Wides   []Wide
	Strings []string

	spareNulls []bool
}

// NewVector returns a vector of n zero values.
func NewVector(t Type, n int) *Vector {
	v := new(Vector)
	v.Reset(t, n)
	return v
}

// VectorOf returns a vector of the given values, which must have type t.
func VectorOf(t Type, values ...Value) *Vector {
	v := NewVector(t, len(values))
	for i, value := range values {
		v.Set(i, value)
	}
	return v
}

// Len returns the number of rows.
func (v *Vector) Len() int {
	switch v.Type.Layout() {
	case IntLayout:
		return len(v.Ints)
	case FloatLayout:
		return len(v.Floats)
	case WideLayout:
		return len(v.Wides)
	default:
		return len(v.Strings)
	}
}

// Reset makes v hold n arbitrary values and no NULLs, reusing its memory.
func (v *Vector) Reset(t Type, n int) {
	v.Type, v.Nulls = t, nil
	switch t.Layout() {
	case IntLayout:
		v.Ints = Resize(v.Ints, n)
	case FloatLayout:
		v.Floats = Resize(v.Floats, n)
	case WideLayout:
		v.Wides = Resize(v.Wides, n)
	default:
		v.Strings = Resize(v.Strings, n)
	}
}

// Resize returns a slice of n arbitrary elements, in s's memory if they fit.
func Resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

// Extend returns s with length n, keeping its elements; the new ones are
// arbitrary. It doubles the capacity, where append would add only a quarter.
func Extend[T any](s []T, n int) []T {
	if cap(s) < n {
		s = append(make([]T, 0, max(n, 2*cap(s))), s...)
	}
	return s[:n]
}

// Grow adds n rows of arbitrary values that are not NULL.
func (v *Vector) Grow(n int) {
	old := v.Len()
	if n += old; v.Nulls != nil {
		v.Nulls = Extend(v.Nulls, n)
		clear(v.Nulls[old:])
	}
	switch v.Type.Layout() {
	case IntLayout:
		v.Ints = Extend(v.Ints, n)
	case FloatLayout:
		v.Floats = Extend(v.Floats, n)
	case WideLayout:
		v.Wides = Extend(v.Wides, n)
	default:
		v.Strings = Extend(v.Strings, n)
	}
}

// TextBytes returns the length of all of v's strings.
func (v *Vector) TextBytes() (n int) {
	for _, s := range v.Strings {
		n += len(s)
	}
	return n
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls[i] }

// HasNulls reports whether any row is NULL.
func (v *Vector) HasNulls() bool { return slices.Contains(v.Nulls, true) }

// MakeNulls returns v.Nulls for writing, all false if it was nil.
func (v *Vector) MakeNulls() []bool {
	if v.Nulls == nil {
		v.spareNulls = Resize(v.spareNulls, v.Len())
		v.Nulls = v.spareNulls
		clear(v.Nulls)
	}
	return v.Nulls
}

// Value returns row i. Its text is borrowed from the vector.
func (v *Vector) Value(i int) Value {
	if v.IsNull(i) {
		return Null(v.Type)
	}
	value := Value{Type: v.Type}
	switch v.Type.Layout() {
	case IntLayout:
		value.Int = v.Ints[i]
	case FloatLayout:
		value.Float = v.Floats[i]
	case WideLayout:
		value.Wide = v.Wides[i]
	default:
		value.Text = v.Strings[i]
	}
	return value
}

// Set stores a value of the vector's type in row i.
func (v *Vector) Set(i int, value Value) {
	if value.Null || v.Nulls != nil {
		v.MakeNulls()[i] = value.Null
	}
	switch v.Type.Layout() {
	case IntLayout:
		v.Ints[i] = value.Int
	case FloatLayout:
		v.Floats[i] = value.Float
	case WideLayout:
		v.Wides[i] = value.Wide
	default:
		v.Strings[i] = value.Text
	}
}

// Fill makes v hold n copies of a value.
func (v *Vector) Fill(value Value, n int) {
	v.Reset(value.Type, n)
	for i := range n {
		v.Set(i, value)
	}
}

// Slice returns rows lo up to hi, sharing v's memory.
func (v *Vector) Slice(lo, hi int) Vector {
	s := Vector{Type: v.Type}
	if v.Nulls != nil {
		s.Nulls = v.Nulls[lo:hi:hi]
	}
	switch v.Type.Layout() {
	case IntLayout:
		s.Ints = v.Ints[lo:hi:hi]
	case FloatLayout:
		s.Floats = v.Floats[lo:hi:hi]
	case WideLayout:
		s.Wides = v.Wides[lo:hi:hi]
	default:
		s.Strings = v.Strings[lo:hi:hi]
	}
	return s
}

// Take makes v hold the given rows of another vector, whose text it borrows.
func (v *Vector) Take(from *Vector, rows []uint32) {
	v.Reset(from.Type, len(rows))
	switch v.Type.Layout() {
	case IntLayout:
		gather(v.Ints, from.Ints, rows)
	case FloatLayout:
		gather(v.Floats, from.Floats, rows)
	case WideLayout:
		gather(v.Wides, from.Wides, rows)
	default:
		gather(v.Strings, from.Strings, rows)
	}
	if from.Nulls != nil {
		gather(v.MakeNulls(), from.Nulls, rows)
	}
}

func gather[T any, I int | uint32](to, from []T, rows []I) []T {
	to = Resize(to, len(rows))
	for i, row := range rows {
		to[i] = from[row]
	}
	return to
}

// Append adds a copy of another vector's rows, text included.
func (v *Vector) Append(from *Vector) {
	old := v.Len()
	if v.Grow(from.Len()); from.HasNulls() {
		copy(v.MakeNulls()[old:], from.Nulls)
	}
	switch v.Type.Layout() {
	case IntLayout:
		copy(v.Ints[old:], from.Ints)
	case FloatLayout:
		copy(v.Floats[old:], from.Floats)
	case WideLayout:
		copy(v.Wides[old:], from.Wides)
	default:
		copyText(v.Strings[old:], from)
	}
}

// copyText copies a vector's strings into one allocation.
func copyText(to []string, from *Vector) {
	size := 0
	for i, s := range from.Strings {
		if !from.IsNull(i) {
			size += len(s)
		}
	}
	var text strings.Builder
	text.Grow(size)
	for i, s := range from.Strings {
		start := text.Len()
		if !from.IsNull(i) {
			text.WriteString(s)
		}
		to[i] = text.String()[start:]
	}
}
