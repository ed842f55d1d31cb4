package structs

import (
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/intake"
)

// Decoder turns batches into structs of one type. It is safe for concurrent use.
//
// Times come back in UTC. An integer field takes no fraction. A time.Duration
// counts a day as 24 hours, and takes no months.
type Decoder struct {
	rowType  reflect.Type
	columns  []int
	bindings []binding
	idle     sync.Pool
}

// NewDecoder matches every field of struct type t to a column of the schema.
// Other columns are skipped.
func NewDecoder(t reflect.Type, schema column.Schema) (*Decoder, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 {
		return nil, fault.New(fault.TypeMismatch, "%s has no exported field to hold a column", t)
	}
	d, names := &Decoder{rowType: t}, schema.Names()
	for _, f := range fields {
		c, err := intake.Match(f.name(), names, "column", func(j int) bool { return f.resembles(names[j]) })
		if err != nil {
			return nil, fault.Within(err, "field %s of %s", f.goName, t)
		}
		if i := slices.Index(d.columns, c); i >= 0 {
			return nil, fault.New(fault.AmbiguousColumn, "fields %s and %s of %s both match column %q", fields[i].goName, f.goName, t, names[c])
		}
		b := binding{field: f, column: schema[c], scans: isScanner(f.goType)}
		if !b.scans {
			b, err = bind(f, schema[c])
		}
		if err != nil {
			return nil, err
		}
		d.columns, d.bindings = append(d.columns, c), append(d.bindings, b)
	}
	converters, err := d.converters()
	if err != nil {
		return nil, err
	}
	d.idle.Put(converters)
	return d, nil
}

// Columns returns the positions in the schema that the struct uses. A batch
// given to [Decode] holds exactly these, in this order. Do not change the slice.
func (d *Decoder) Columns() []int { return d.columns }

// Decode returns a batch's rows, overwriting into's memory if they fit there.
// Their strings, byte slices and pointers are the caller's to keep. An error
// counts its row from the start of the batch.
func Decode[T any](d *Decoder, b *column.Batch, into []T) ([]T, error) {
	if err := checkRowType[T](d.rowType); err != nil {
		return nil, err
	}
	into = column.Resize(into, b.Rows)
	clear(into)
	if err := d.decode(b, cellsOf(into)); err != nil {
		return nil, err
	}
	return into, nil
}

func (d *Decoder) decode(batch *column.Batch, rows cells) error {
	// A vector that is longer than its batch would be written past the rows' end.
	fits := func(v *column.Vector, b binding) bool { return v.Type == b.column.Type && v.Len() == batch.Rows }
	if !slices.EqualFunc(batch.Columns, d.bindings, fits) {
		return fault.New(fault.TypeMismatch, "the batch does not hold the columns of %s", d.rowType)
	}
	if batch.Rows == 0 {
		return nil
	}
	converters, err := d.converters()
	if err != nil {
		return err
	}
	defer d.idle.Put(converters)
	for i, v := range batch.Columns {
		b := &d.bindings[i]
		if bad, err := b.write(rows.from(0, b.field.offset), v, (*converters)[i]); err != nil {
			return intake.InRow(err, bad, b.column.Name)
		}
	}
	return nil
}

func (b *binding) write(c cells, v *column.Vector, converter *expr.Converter) (badRow int, err error) {
	if b.scans {
		return b.scanRows(c, v)
	}
	if b.whole {
		if i := firstFraction(v); i >= 0 {
			return i, fault.New(fault.OutOfRange, "%s is not a whole number", v.Value(i)).WithHint("make field %s a float64 or a string", b.field.goName)
		}
	}
	if v, badRow, err = converter.Convert(v); err != nil {
		return badRow, err
	}
	switch b.nulls {
	case nilPointer:
		c = b.allocate(c, v)
	case validFlag:
		valid := c.from(0, b.validOffset)
		for i := range v.Len() {
			*at[bool](valid, i) = !v.IsNull(i)
		}
	case neverNull:
		if i := slices.Index(v.Nulls, true); i >= 0 {
			return i, fault.New(fault.TypeMismatch, "field %s cannot hold NULL", b.field.goName).WithHint("use a pointer: *%s", b.field.goType)
		}
	}
	return b.store(c, v)
}

// converters returns a converter for each column, for one goroutine's use.
func (d *Decoder) converters() (*[]*expr.Converter, error) {
	if converters, ok := d.idle.Get().(*[]*expr.Converter); ok {
		return converters, nil
	}
	converters := make([]*expr.Converter, len(d.bindings))
	for i, b := range d.bindings {
		if b.scans {
			continue
		}
		var err error
		if converters[i], err = expr.NewConverter(b.column.Type, b.storedType(), nil); err != nil {
			return nil, fault.Within(err, "column %q into field %s of type %s", b.column.Name, b.field.goName, b.field.goType)
		}
	}
	return &converters, nil
}

// storedType returns the type that the column is converted to. Integers are
// left wide, for their store checks the range of the Go type.
func (b *binding) storedType() column.Type {
	switch t := b.column.Type; {
	case !b.whole:
		return b.natural
	case t.IsInteger() || t.Kind == column.KindNumeric && t.Scale == 0:
		return t
	case t.Kind == column.KindNumeric:
		return column.Numeric(column.MaxPrecision, 0)
	}
	return column.Int64
}

// firstFraction returns the first row that a cast to an integer would round, or -1.
func firstFraction(v *column.Vector) int {
	switch {
	case v.Type.Layout() == column.FloatLayout:
		for i, x := range v.Floats {
			if x != math.Trunc(x) && !v.IsNull(i) {
				return i
			}
		}
	case v.Type.Scale > 0:
		one := decimal128.GetScaleMultiplier(int(v.Type.Scale))
		for i, w := range v.Wides {
			if !v.IsNull(i) && decimal.Remainder(w, one).Sign() != 0 {
				return i
			}
		}
	}
	return -1
}
