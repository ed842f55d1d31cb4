package column

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"time"
	"unicode/utf8"
)

// FromValuer is [ValueOf] for the result of valuer's Value method, for use as a
// parameter or a key. A nil pointer is NULL. A []byte that is valid text is taken as
// text, because a Valuer returns JSON and decimal numbers that way.
func FromValuer(valuer driver.Valuer) (Value, error) {
	value, err := driver.DefaultParameterConverter.ConvertValue(valuer)
	if err != nil {
		return Value{}, fmt.Errorf("converting %T: %w", valuer, err)
	}
	switch v := value.(type) {
	case nil:
		return Null(Unknown), nil
	case bool:
		return ValueOf(v), nil
	case int64:
		return ValueOf(v), nil
	case float64:
		return ValueOf(v), nil
	case string:
		return ValueOf(v), nil
	case time.Time:
		return ValueOf(v), nil
	case []byte:
		return fromValuerBytes(v), nil
	}
	return Value{}, fmt.Errorf("converting %T: the result type %T is not supported", valuer, value)
}

func fromValuerBytes(data []byte) Value {
	switch {
	case data == nil:
		return Null(Unknown)
	case !utf8.Valid(data) || bytes.ContainsRune(data, 0):
		return ValueOf(data)
	case bytes.ContainsRune(data, '\\'): // An untyped literal would be unescaped if it became a BYTEA.
		return Value{Type: String, Text: string(data)}
	}
	return ValueOf(string(data))
}
