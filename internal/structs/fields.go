// Package structs converts between slices of Go structs and batches.
//
// A field stands for the column that its `weir:"name"` tag names, or else for
// the one with its own name, ignoring case and underscores. Embedded structs
// are flattened. Unexported fields, and those tagged `weir:"-"`, are skipped.
//
// A field is a bool, an integer, a float, a string, a []byte, a [time.Time], a
// [time.Duration] or a [column.Span]. NULL is a nil []byte, a nil pointer to
// any of those, or one of database/sql's Null types. A field that implements
// driver.Valuer is written by that method, and one that implements sql.Scanner is
// read by that method, whatever its underlying type.
//
// Reflection runs once for a type. After it, each column is one loop over the
// fields' addresses.
package structs

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// field is a struct's field, or one of a struct that it embeds.
type field struct {
	goName, tag string
	goType      reflect.Type
	offset      uintptr
	depth       int
}

// name returns what the field calls its column.
func (f field) name() string { return cmp.Or(f.tag, f.goName) }

// resembles reports whether the field stands for a column that it spells differently.
func (f field) resembles(name string) bool { return f.tag == "" && alike(f.goName, name) }

func alike(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}

// fieldsOf lists a struct's fields. As in Go, one hides those of the same name
// that are embedded more deeply.
func fieldsOf(t reflect.Type) ([]field, error) {
	if !isGroup(t) {
		return nil, fault.New(fault.TypeMismatch, "a row must be a struct of columns, not %s", t)
	}
	all, err := appendFields(nil, t, 0, 0)
	return slices.DeleteFunc(slices.Clone(all), func(f field) bool {
		return slices.ContainsFunc(all, func(outer field) bool {
			return outer.depth < f.depth && (outer.name() == f.name() || outer.resembles(f.name()) || f.resembles(outer.name()))
		})
	}), err
}

func appendFields(fields []field, t reflect.Type, offset uintptr, depth int) (_ []field, err error) {
	for f := range t.Fields() {
		tag := f.Tag.Get("weir")
		embedded := f.Anonymous && tag == ""
		switch {
		case tag == "-":
		case embedded && isGroup(f.Type):
			count := len(fields)
			if fields, err = appendFields(fields, f.Type, offset+f.Offset, depth+1); err != nil {
				return nil, err
			}
			opaque := len(fields) == count && f.IsExported()
			if opaque && (implements(f.Type, valuerType) || isScanner(f.Type)) {
				fields = append(fields, field{goName: f.Name, goType: f.Type, offset: offset + f.Offset, depth: depth})
			}
		case embedded && f.Type.Kind() == reflect.Pointer && isGroup(f.Type.Elem()):
			return nil, fault.New(fault.Unsupported, "%s embeds the pointer %s", t, f.Type).WithHint("embed the struct itself, or tag it `weir:\"-\"`")
		case f.IsExported():
			fields = append(fields, field{goName: f.Name, tag: tag, goType: f.Type, offset: offset + f.Offset, depth: depth})
		}
	}
	return fields, nil
}

// isGroup reports whether t is a struct of columns, and not a single value.
func isGroup(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !t.ConvertibleTo(timeType) && t != spanType && !isSQLNull(t)
}

// isSQLNull recognises sql.Null[T], sql.NullString and the like: each is a
// value followed by a Valid flag.
func isSQLNull(t reflect.Type) bool {
	return t.PkgPath() == "database/sql" && t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == "Valid"
}

// nullStyle is how a field says NULL.
type nullStyle uint8

const (
	neverNull nullStyle = iota
	nilBytes
	nilPointer
	validFlag
)

// binding ties a field to a column.
type binding struct {
	codec
	field       field
	column      column.Field
	nulls       nullStyle
	validOffset uintptr
	// scans says that the field is read with its Scan method, and has no codec.
	scans bool
}

func bind(f field, c column.Field) (binding, error) {
	b, t := binding{field: f, column: c}, f.goType
	switch {
	case t.Kind() == reflect.Pointer:
		b.nulls, t = nilPointer, t.Elem()
	case isSQLNull(t):
		b.nulls, b.validOffset, t = validFlag, t.Field(1).Offset, t.Field(0).Type
	case t.Kind() == reflect.Slice:
		b.nulls = nilBytes
	}
	if b.codec = codecOf(t, c.Type); b.load == nil {
		return b, fault.New(fault.Unsupported, "field %s has type %s, which cannot hold column %q", f.goName, f.goType, c.Name)
	}
	return b, nil
}

// cells are the addresses of one field in consecutive rows.
type cells struct {
	first  unsafe.Pointer
	stride uintptr
}

// cellsOf returns the addresses of a slice's elements.
func cellsOf[T any](s []T) cells {
	return cells{unsafe.Pointer(unsafe.SliceData(s)), unsafe.Sizeof(s[0])}
}

// from returns the cells that lie at an offset in these, from a row on.
func (c cells) from(row int, offset uintptr) cells {
	return cells{unsafe.Add(c.first, uintptr(row)*c.stride+offset), c.stride}
}

// pointerTo returns a pointer to the cell of a row, whose type is t.
func (c cells) pointerTo(row int, t reflect.Type) reflect.Value {
	return reflect.NewAt(t, c.from(row, 0).first)
}

func at[V any](c cells, row int) *V { return (*V)(unsafe.Add(c.first, uintptr(row)*c.stride)) }

// checkRowType guards the offsets, which are safe only for the type they came from.
func checkRowType[T any](t reflect.Type) error {
	if given := reflect.TypeFor[T](); given != t {
		return fault.New(fault.TypeMismatch, "the rows have type %s, not %s", given, t)
	}
	return nil
}
