package expr

import (
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/zoned"
)

// kernel fills s.out from s.args. The rows that are NULL in s.out beforehand
// have arbitrary arguments, and must raise no error.
type kernel func(s *step) error

// step computes one part of an expression, and owns the memory for it.
type step struct {
	id     int
	source Resolved
	// run is nil if the step only lends a column, a literal or its argument.
	run       kernel
	seesNulls bool
	args      []*column.Vector
	out       column.Vector
	badRow    int

	// location is the source's zone, and zone its table. Both are nil for UTC.
	location *time.Location
	zone     *zoned.Table
	// named has the tables of the zones that an argument has named.
	named map[string]*zoned.Table

	// unreached is NULL in the rows outside the branch that the step is within.
	within    *branch
	unreached *column.Vector

	// earlier is the text that the steps before have made for this batch.
	earlier int

	// What kernels keep between batches.
	text    []byte
	scratch []int64
	list    *valueSet
	memo    any
	spare   column.Vector
}

func (s *step) eval(in *column.Batch) error {
	r := &s.source
	switch {
	case s.run != nil:
		s.out.Reset(r.Type, in.Rows)
		s.text = s.text[:0]
		if s.unreached != nil {
			s.addNulls(s.unreached)
		}
		for i := 0; i < len(s.args) && !s.seesNulls; i++ {
			s.addNulls(s.args[i])
		}
		return s.run(s)
	case r.Op == OpLiteral:
		if s.spare.Type != r.Type || s.spare.Len() < in.Rows {
			s.spare.Fill(r.Value, in.Rows)
		}
		s.out = s.spare.Slice(0, in.Rows)
	case r.Op == OpCast:
		s.out = *s.args[0]
	default:
		if r.Index >= len(in.Columns) || in.Columns[r.Index] == nil ||
			in.Columns[r.Index].Type.Layout() != r.Type.Layout() || in.Columns[r.Index].Len() != in.Rows {
			return fault.New(fault.TypeMismatch, "the batch has no column %s with %d rows", r, in.Rows)
		}
		s.out = *in.Columns[r.Index]
	}
	s.out.Type = r.Type
	return nil
}

func (s *step) addNulls(from *column.Vector) {
	switch {
	case from.Nulls == nil:
	case s.out.Nulls == nil:
		copy(s.out.MakeNulls(), from.Nulls)
	default:
		for i, null := range from.Nulls {
			s.out.Nulls[i] = bit(s.out.Nulls[i])|bit(null) != 0
		}
	}
}

// live reports whether row i is wanted and not NULL.
func (s *step) live(i int) bool { return !s.out.IsNull(i) }

func (s *step) fail(row int, err error) error {
	s.badRow = row
	return err
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// since returns what was appended to s.text from start on, without a copy. It
// stays valid until the next batch, even if s.text grows and moves.
func (s *step) since(start int) string {
	return unsafe.String(unsafe.SliceData(s.text[start:]), len(s.text)-start)
}

// room returns an error unless s.text may grow by count times size bytes.
func (s *step) room(count int64, size int) error {
	needed := len(s.text) + int(min(max(count, 0), column.MaxText+1))*size
	if err := column.CheckText(s.earlier + needed); err != nil {
		return err
	}
	// Earlier rows keep the old memory alive, and append's small steps would leave four times as much.
	if needed > 1<<20 && needed > cap(s.text)-cap(s.text)/8 && cap(s.text) < column.MaxText {
		s.text = append(make([]byte, 0, min(max(needed+needed/4, 2*cap(s.text)), column.MaxText)), s.text...)
	}
	return nil
}

// build is a kernel for text: write appends each row's to s.text.
func build(write func(s *step, row int) error) kernel {
	return func(s *step) error { return s.buildRows(0, len(s.out.Strings), write) }
}

// buildRows is [build] for rows lo up to hi.
func (s *step) buildRows(lo, hi int, write func(s *step, row int) error) error {
	for i := lo; i < hi; i++ {
		start := len(s.text)
		if s.live(i) {
			err := write(s, i)
			if err == nil {
				err = s.room(0, 0)
			}
			if err != nil {
				return s.fail(i, err)
			}
		}
		s.out.Strings[i] = s.since(start)
	}
	return nil
}

// element is what a layout holds.
type element interface {
	int64 | float64 | column.Wide | string
}

func elements[T element](v *column.Vector) (values []T) {
	switch p := any(&values).(type) {
	case *[]int64:
		*p = v.Ints
	case *[]float64:
		*p = v.Floats
	case *[]column.Wide:
		*p = v.Wides
	case *[]string:
		*p = v.Strings
	}
	return values
}

// unary makes a kernel of a function of one value. The commonest operators
// have loops of their own instead, which save the call.
func unary[A, R element](f func(s *step, a A) (R, error)) kernel {
	return func(s *step) (err error) {
		a, out := elements[A](s.args[0]), elements[R](&s.out)
		for i := range out {
			if s.live(i) {
				if out[i], err = f(s, a[i]); err != nil {
					return s.fail(i, err)
				}
			}
		}
		return nil
	}
}

// pure is [unary] for a function that cannot fail.
func pure[A, R element](f func(A) R) kernel {
	return unary(func(_ *step, a A) (R, error) { return f(a), nil })
}

// dyadic is [unary] for two values.
func dyadic[A, B, R element](f func(s *step, a A, b B) (R, error)) kernel {
	return func(s *step) (err error) {
		a, b, out := elements[A](s.args[0]), elements[B](s.args[1]), elements[R](&s.out)
		for i := range out {
			if s.live(i) {
				if out[i], err = f(s, a[i], b[i]); err != nil {
					return s.fail(i, err)
				}
			}
		}
		return nil
	}
}

// eachRow is [unary] for any number of values, which f finds by their row.
func eachRow[R element](f func(s *step, row int) (R, error)) kernel {
	return func(s *step) error { return fillRows(s, 0, s.out.Len(), f) }
}

// fillRows is [eachRow] for rows lo up to hi.
func fillRows[R element](s *step, lo, hi int, f func(s *step, row int) (R, error)) (err error) {
	out := elements[R](&s.out)
	for i := lo; i < hi; i++ {
		if s.live(i) {
			if out[i], err = f(s, i); err != nil {
				return s.fail(i, err)
			}
		}
	}
	return nil
}

// swapped runs a kernel with its two arguments the other way round.
func swapped(run kernel) kernel {
	return func(s *step) error {
		s.args[0], s.args[1] = s.args[1], s.args[0]
		err := run(s)
		s.args[0], s.args[1] = s.args[1], s.args[0]
		return err
	}
}

// patterned makes a kernel for a function whose argument at is a pattern or a
// unit, nearly always the same one. It is compiled only when it changes, and run
// gets the rows lo up to hi that share it. Text that follows is part of the pattern.
func patterned[P any](at int, compile func(s *step, pattern, option string) (P, error), run func(s *step, p P, lo, hi int) error) kernel {
	return patternedWith(at, at+1, compile, run)
}

// patternedWith is [patterned] for an option that is argument next.
func patternedWith[P any](at, next int, compile func(s *step, pattern, option string) (P, error), run func(s *step, p P, lo, hi int) error) kernel {
	type memo struct {
		pattern, option string
		compiled        P
	}
	return func(s *step) error {
		patterns := s.args[at].Strings
		options, constant := patterns, s.source.Args[at].isLiteral()
		if next < len(s.args) && s.args[next].Type.Kind == column.KindString {
			options, constant = s.args[next].Strings, constant && s.source.Args[next].isLiteral()
		}
		for lo := 0; lo < len(patterns); lo++ {
			if !s.live(lo) {
				continue
			}
			hi := lo + 1
			if constant {
				hi = len(patterns)
			}
			m, _ := s.memo.(*memo)
			if m == nil || m.pattern != patterns[lo] || m.option != options[lo] {
				if len(patterns[lo]) > maxPatternBytes {
					return s.fail(lo, fault.New(fault.LimitExceeded, "a pattern can have at most %d KiB", maxPatternBytes>>10))
				}
				m = &memo{pattern: strings.Clone(patterns[lo]), option: strings.Clone(options[lo])}
				var err error
				if m.compiled, err = compile(s, m.pattern, m.option); err != nil {
					return s.fail(lo, err)
				}
				s.memo = m
			}
			if err := run(s, m.compiled, lo, hi); err != nil {
				return err
			}
			lo = hi - 1
		}
		return nil
	}
}
