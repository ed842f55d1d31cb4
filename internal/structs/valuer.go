package structs

import (
	"database/sql/driver"
	"fmt"
	"reflect"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/intake"
)

var valuerType = reflect.TypeFor[driver.Valuer]()

// implements reports whether the values of a field of type t must be converted by the
// method of an interface, whatever its receiver. A Null type of database/sql needs
// that only if the type inside it does.
func implements(t, methods reflect.Type) bool {
	if isSQLNull(t) {
		return implements(t.Field(0).Type, methods)
	}
	return t.Implements(methods) || reflect.PointerTo(t).Implements(methods)
}

// wrapMethodError names the field whose Value or Scan method failed. errors.Is still finds err.
func wrapMethodError(err error, method string, f field) error {
	return fmt.Errorf("method %s of field %s: %w", method, f.goName, err)
}

// valuerReader reads a field that implements [driver.Valuer]. The Go type that Value
// returns may differ between rows, so it converts the rows of each type separately.
type valuerReader struct {
	field    field
	declared column.Type
	groups   []*valueGroup
	out      column.Vector
}

// valueGroup holds the values of one Go type in one batch.
type valueGroup struct {
	codec
	convert intake.Convert
	goType  reflect.Type
	// values is a slice of goType, whose element i belongs to row rows[i].
	values reflect.Value
	rows   []int
	loaded column.Vector
}

func newValuerInput(f field, declared column.Field) intake.Input[cells] {
	return intake.Input[cells]{Declared: declared, Natural: declared.Type, Open: func() intake.Read[cells] {
		r := &valuerReader{field: f, declared: declared.Type}
		return r.read
	}}
}

func (r *valuerReader) read(rows cells, lo, hi int) (*column.Vector, int, error) {
	r.out.Fill(column.Null(r.declared), hi-lo)
	for _, g := range r.groups {
		g.rows = g.rows[:0]
	}
	c := rows.from(lo, r.field.offset)
	for i := range hi - lo {
		value, err := callValuer(c.pointerTo(i, r.field.goType))
		if err == nil && value != nil {
			err = r.addValue(i, value)
		}
		if err != nil {
			return nil, i, wrapMethodError(err, "Value", r.field)
		}
	}
	for _, g := range r.groups {
		if badRow, err := g.copyTo(&r.out); err != nil {
			return nil, badRow, err
		}
	}
	return &r.out, 0, nil
}

// callValuer returns the value of the field at pointer. A nil pointer or interface is NULL.
func callValuer(pointer reflect.Value) (driver.Value, error) {
	for pointer.Kind() == reflect.Interface || !pointer.Type().Implements(valuerType) {
		pointer = pointer.Elem()
		if !pointer.IsValid() {
			return nil, nil
		}
	}
	if pointer.Kind() == reflect.Pointer && pointer.IsNil() {
		return nil, nil
	}
	return pointer.Interface().(driver.Valuer).Value()
}

func (r *valuerReader) addValue(row int, value driver.Value) error {
	if bytes, ok := value.([]byte); ok {
		if bytes == nil {
			return nil
		}
		value = string(bytes) // The Valuer may reuse its buffer. A BYTEA takes a string verbatim.
	}
	g, err := r.findGroup(reflect.TypeOf(value))
	if err != nil {
		return err
	}
	if len(g.rows) == g.values.Len() {
		g.values = reflect.Append(g.values, reflect.ValueOf(value))
	} else {
		g.values.Index(len(g.rows)).Set(reflect.ValueOf(value))
	}
	g.rows = append(g.rows, row)
	return nil
}

func (r *valuerReader) findGroup(t reflect.Type) (_ *valueGroup, err error) {
	for _, g := range r.groups {
		if g.goType == t {
			return g, nil
		}
	}
	g := &valueGroup{codec: codecOf(t, r.declared), goType: t, values: reflect.Zero(reflect.SliceOf(t))}
	if g.load == nil {
		return nil, fault.New(fault.Unsupported, "the result type %s is not supported", t)
	}
	g.convert, err = intake.NewConvert(g.natural, r.declared, g.unsigned)
	if err != nil {
		return nil, err
	}
	r.groups = append(r.groups, g)
	return g, nil
}

// copyTo converts the group's values and stores them in their rows of out.
func (g *valueGroup) copyTo(out *column.Vector) (badRow int, err error) {
	if len(g.rows) == 0 {
		return 0, nil
	}
	v := &g.loaded
	v.Reset(g.natural, len(g.rows))
	badRow, err = g.load(cells{g.values.UnsafePointer(), g.goType.Size()}, v)
	if err == nil {
		v, badRow, err = g.convert(v)
	}
	if err != nil {
		return g.rows[badRow], err
	}
	for i, row := range g.rows {
		out.Set(row, v.Value(i))
	}
	return 0, nil
}
