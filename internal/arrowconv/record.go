package arrowconv

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/intake"
)

// Schema returns the Arrow schema of records that hold the given columns.
func Schema(s column.Schema) *arrow.Schema {
	fields := make([]arrow.Field, len(s))
	for i, f := range s {
		fields[i] = arrow.Field{Name: f.Name, Type: arrowType(f.Type), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

var plainTypes = [...]arrow.DataType{
	column.KindUnknown:  arrow.BinaryTypes.String,
	column.KindBoolean:  arrow.FixedWidthTypes.Boolean,
	column.KindInt16:    arrow.PrimitiveTypes.Int16,
	column.KindInt32:    arrow.PrimitiveTypes.Int32,
	column.KindInt64:    arrow.PrimitiveTypes.Int64,
	column.KindFloat32:  arrow.PrimitiveTypes.Float32,
	column.KindFloat64:  arrow.PrimitiveTypes.Float64,
	column.KindString:   arrow.BinaryTypes.String,
	column.KindBytes:    arrow.BinaryTypes.Binary,
	column.KindDate:     arrow.FixedWidthTypes.Date32,
	column.KindTime:     arrow.FixedWidthTypes.Time64us,
	column.KindInterval: arrow.FixedWidthTypes.MonthDayNanoInterval,
}

func arrowType(t column.Type) arrow.DataType {
	switch {
	case t.Kind == column.KindNumeric:
		return &arrow.Decimal128Type{Precision: int32(t.Digits()), Scale: int32(t.Scale)}
	case t.IsTimestamp():
		timestamp := &arrow.TimestampType{Unit: arrow.Microsecond}
		if t.TicksPerSecond() == 1e9 {
			timestamp.Unit = arrow.Nanosecond
		}
		if t.Kind == column.KindTimestampTZ {
			timestamp.TimeZone = "UTC"
		}
		return timestamp
	}
	return plainTypes[t.Kind]
}

// Record returns a copy of a batch, for the caller to release. The schema is
// what [Schema] gave for the batch's columns.
func Record(mem memory.Allocator, schema *arrow.Schema, b *column.Batch) (arrow.RecordBatch, error) {
	if schema.NumFields() != len(b.Columns) {
		return nil, fault.New(fault.TypeMismatch, "the Arrow schema has %d fields for %d columns", schema.NumFields(), len(b.Columns))
	}
	arrays := make([]arrow.Array, len(b.Columns))
	for i, v := range b.Columns {
		a, err := newArray(mem, schema.Field(i), v)
		if err != nil {
			return nil, err
		}
		defer a.Release()
		arrays[i] = a
	}
	return array.NewRecordBatch(schema, arrays, int64(b.Rows)), nil
}

func newArray(mem memory.Allocator, field arrow.Field, v *column.Vector) (arrow.Array, error) {
	if !arrow.TypeEqual(field.Type, arrowType(v.Type)) {
		return nil, intake.InColumn(fault.New(fault.TypeMismatch, "Arrow type %s is not the one for %s", field.Type, v.Type.SQL()), field.Name)
	}
	b := &buffers{mem: mem}
	defer func() { memory.ReleaseBuffers(b.list) }()
	nulls := b.addValidity(v)
	if bad, err := b.addValues(v); err != nil {
		return nil, intake.InRow(err, bad, field.Name)
	}
	data := array.NewData(field.Type, v.Len(), b.list, nil, nulls, 0)
	defer data.Release()
	return array.MakeFromData(data), nil
}

// buffers collects the memory of one array.
type buffers struct {
	mem  memory.Allocator
	list []*memory.Buffer
}

// add appends a buffer of n arbitrary values, and returns them for writing.
func add[T arrow.FixedWidthType](b *buffers, n int) []T {
	buffer := memory.NewResizableBuffer(b.mem)
	buffer.Resize(n * int(unsafe.Sizeof(*new(T))))
	b.list = append(b.list, buffer)
	return arrow.GetData[T](buffer.Bytes())
}

// addBitmap appends a bitmap of the values that are set, and counts the others.
func addBitmap[T comparable](b *buffers, values []T, set T) (unset int) {
	bits := add[byte](b, bitutil.CeilByte(len(values))/8)
	clear(bits)
	for i, x := range values {
		if x == set {
			bitutil.SetBit(bits, i)
		} else {
			unset++
		}
	}
	return unset
}

func addNarrowed[To int16 | int32 | float32, From int64 | float64](b *buffers, from []From) {
	to := add[To](b, len(from))
	for i, x := range from {
		to[i] = To(x)
	}
}

// addCopy zeroes what lies under a NULL, which may be another row's value, or
// one that Arrow's validation refuses.
func addCopy[T arrow.FixedWidthType](b *buffers, from []T, nulls []bool) {
	to := add[T](b, len(from))
	copy(to, from)
	for i, null := range nulls {
		if null {
			to[i] = *new(T)
		}
	}
}

func (b *buffers) addValidity(v *column.Vector) (nulls int) {
	if !v.HasNulls() {
		b.list = append(b.list, nil)
		return 0
	}
	return addBitmap(b, v.Nulls, false)
}

func (b *buffers) addValues(v *column.Vector) (badRow int, err error) {
	switch v.Type.Kind {
	case column.KindBoolean:
		addBitmap(b, v.Ints, 1)
	case column.KindInt16:
		addNarrowed[int16](b, v.Ints)
	case column.KindInt32, column.KindDate:
		addNarrowed[int32](b, v.Ints)
	case column.KindTime:
		for i, micros := range v.Ints {
			if micros == 86400e6 && !v.IsNull(i) {
				return i, fault.New(fault.DatetimeOverflow, "time %q is out of range for Arrow", v.Value(i))
			}
		}
		addCopy(b, v.Ints, v.Nulls)
	case column.KindInt64, column.KindTimestamp, column.KindTimestampTZ:
		addCopy(b, v.Ints, v.Nulls)
	case column.KindFloat32:
		addNarrowed[float32](b, v.Floats)
	case column.KindFloat64:
		addCopy(b, v.Floats, v.Nulls)
	case column.KindNumeric:
		addCopy(b, v.Wides, v.Nulls)
	case column.KindInterval:
		return b.addIntervals(v)
	default:
		return b.addStrings(v)
	}
	return 0, nil
}

func (b *buffers) addIntervals(v *column.Vector) (badRow int, err error) {
	to := add[arrow.MonthDayNanoInterval](b, len(v.Wides))
	for i, w := range v.Wides {
		var s column.Span
		if !v.IsNull(i) {
			s = column.SpanOf(w)
		}
		to[i] = arrow.MonthDayNanoInterval{Months: s.Months, Days: s.Days, Nanoseconds: s.Micros * 1000}
		if to[i].Nanoseconds/1000 != s.Micros {
			return i, fault.New(fault.DatetimeOverflow, "interval %q is out of range for Arrow", v.Value(i))
		}
	}
	return 0, nil
}

func (b *buffers) addStrings(v *column.Vector) (badRow int, err error) {
	offsets, size := add[int32](b, len(v.Strings)+1), 0
	offsets[0] = 0
	for i, s := range v.Strings {
		if !v.IsNull(i) {
			size += len(s)
		}
		if size > math.MaxInt32 {
			return i, fault.New(fault.LimitExceeded, "an Arrow array holds at most 2 GiB of text")
		}
		offsets[i+1] = int32(size)
	}
	text := add[byte](b, size)
	for i, s := range v.Strings {
		copy(text[offsets[i]:offsets[i+1]], s)
	}
	return 0, nil
}
