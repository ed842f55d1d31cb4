package structs

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"strings"

	"github.com/weir/weir/column"
)

var scannerType = reflect.TypeFor[sql.Scanner]()

// isScanner reports whether a field of type t is read with [sql.Scanner]. An interface
// is not, because it has no concrete type to allocate.
func isScanner(t reflect.Type) bool {
	return t.Kind() != reflect.Interface && implements(t, scannerType)
}

// scanRows passes each row of v to the Scan method of its field. A pointer field stays nil for NULL.
func (b *binding) scanRows(c cells, v *column.Vector) (badRow int, err error) {
	t := b.field.goType
	for i := range v.Len() {
		target := c.pointerTo(i, t)
		if t.Kind() == reflect.Pointer {
			if v.IsNull(i) {
				continue
			}
			target.Elem().Set(reflect.New(t.Elem()))
			target = target.Elem()
		}
		if err := target.Interface().(sql.Scanner).Scan(toDriverValue(v.Value(i))); err != nil {
			return i, wrapMethodError(err, "Scan", b.field)
		}
	}
	return 0, nil
}

// toDriverValue returns a copy of value in the Go type that a PostgreSQL driver gives a Scanner.
func toDriverValue(value column.Value) driver.Value {
	switch t := value.Type; {
	case value.Null:
		return nil
	case t.Kind == column.KindBoolean:
		return value.Int != 0
	case t.IsInteger():
		return value.Int
	case t.Layout() == column.FloatLayout:
		return value.Float
	case t.OnTimeline():
		return t.Time(value.Int)
	case t.Kind == column.KindBytes:
		return []byte(value.Text)
	case t.Layout() == column.StringLayout:
		return strings.Clone(value.Text)
	}
	return value.String()
}
