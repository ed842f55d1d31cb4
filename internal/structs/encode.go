package structs

import (
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/intake"
)

// Encoder turns structs of one type into batches. It is safe for concurrent use.
//
// A time.Time gives a TIMESTAMPTZ its instant, and a column with no zone its own
// wall clock. Nanoseconds are cut off unless the column's precision is above 6.
type Encoder struct {
	rowType reflect.Type
	loader  *intake.Loader[cells]
}

// NewEncoder matches every declared column to a field of struct type t. Other
// fields are ignored. Batches hold the wanted columns (positions in declared),
// in that order and in the declared types.
func NewEncoder(t reflect.Type, declared column.Schema, wanted []int) (*Encoder, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name()
	}
	positions := make([]int, len(declared))
	for i, c := range declared {
		positions[i], err = intake.Match(c.Name, names, "field of "+t.String(), func(j int) bool { return fields[j].resembles(c.Name) })
		if err != nil {
			return nil, err
		}
	}
	inputs := make([]intake.Input[cells], len(wanted))
	for i, c := range wanted {
		f := fields[positions[c]]
		if implements(f.goType, valuerType) {
			inputs[i] = newValuerInput(f, declared[c])
			continue
		}
		b, err := bind(f, declared[c])
		if err != nil {
			return nil, err
		}
		inputs[i] = intake.Input[cells]{Declared: b.column, Natural: b.natural, Unsigned: b.unsigned, Open: b.open}
	}
	loader, err := intake.NewLoader(inputs)
	if err != nil {
		return nil, err
	}
	return &Encoder{rowType: t, loader: loader}, nil
}

// Encode streams rows, which must not change until the stream ends. Errors
// call the first of them row firstIndex.
func Encode[T any](e *Encoder, rows []T, firstIndex int) column.Stream {
	if err := checkRowType[T](e.rowType); err != nil {
		return intake.Fail(err)
	}
	return e.loader.Stream(cellsOf(rows), 0, len(rows), firstIndex)
}

func (b *binding) open() intake.Read[cells] {
	v := new(column.Vector)
	return func(rows cells, lo, hi int) (*column.Vector, int, error) {
		v.Reset(b.natural, hi-lo)
		c := rows.from(lo, b.field.offset)
		switch b.nulls {
		case nilPointer:
			c = b.follow(c, v)
		case validFlag:
			valid, nulls := c.from(0, b.validOffset), v.MakeNulls()
			for i := range nulls {
				nulls[i] = !*at[bool](valid, i)
			}
		case nilBytes:
			for i := range v.Strings {
				if *at[[]byte](c, i) == nil {
					v.MakeNulls()[i] = true
				}
			}
		}
		bad, err := b.load(c, v)
		return v, bad, err
	}
}

func loadInts[V integer](c cells, v *column.Vector) (int, error) {
	to := v.Ints
	for i := range to {
		to[i] = int64(*at[V](c, i))
	}
	return 0, nil
}

func loadFloats[V float32 | float64](c cells, v *column.Vector) (int, error) {
	to := v.Floats
	for i := range to {
		to[i] = float64(*at[V](c, i))
	}
	return 0, nil
}

func loadStrings(c cells, v *column.Vector) (int, error) {
	for i := range v.Strings {
		v.Strings[i] = *at[string](c, i)
	}
	return 0, nil
}

func loadBytes(c cells, v *column.Vector) (int, error) {
	for i := range v.Strings {
		b := *at[[]byte](c, i)
		v.Strings[i] = unsafe.String(unsafe.SliceData(b), len(b))
	}
	return 0, nil
}

func loadDurations(c cells, v *column.Vector) (int, error) {
	for i := range v.Wides {
		v.Wides[i] = column.Span{Micros: at[time.Duration](c, i).Microseconds()}.Wide()
	}
	return 0, nil
}

func loadSpans(c cells, v *column.Vector) (int, error) {
	for i := range v.Wides {
		v.Wides[i] = at[column.Span](c, i).Wide()
	}
	return 0, nil
}

func loadTimes(c cells, v *column.Vector) (int, error) {
	to, ticks, wall := v.Ints, v.Type.TicksPerSecond(), v.Type.Kind == column.KindTimestamp
	limit := math.MaxInt64 / ticks
	for i := range to {
		t := at[time.Time](c, i)
		seconds, fraction := t.Unix(), uint32(t.Nanosecond())
		if wall && t.Location() != time.UTC {
			_, offset := t.Zone()
			seconds += int64(offset)
		}
		if (seconds >= limit || seconds < -limit) && !v.IsNull(i) {
			return i, fault.New(fault.DatetimeOverflow, "%s is out of range for type %s", t.Format(time.RFC3339Nano), v.Type.SQL())
		}
		if ticks == 1e6 {
			fraction /= 1000
		}
		to[i] = seconds*ticks + int64(fraction)
	}
	return 0, nil
}
