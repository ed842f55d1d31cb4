package encode

import (
	"io"
	"math"
	"strconv"
	"time"

	"github.com/weir/weir/column"
)

// JSONLines writes an object on each line.
func JSONLines(w io.Writer, schema column.Schema, batches column.Stream, opts Options) error {
	o := NewObjects(schema, opts.Zone)
	return writeRows(w, nil, batches, opts, func(dst []byte, b *column.Batch, row int) []byte {
		return append(o.Append(dst, b.Columns, row), '\n')
	})
}

// JSONArray writes an array with an object on each line. After an error the array
// is left open, so that part of a result cannot pass for the whole.
func JSONArray(w io.Writer, schema column.Schema, batches column.Stream, opts Options) error {
	o, separator, end := NewObjects(schema, opts.Zone), "[\n", "[]\n"
	err := writeRows(w, nil, batches, opts, func(dst []byte, b *column.Batch, row int) []byte {
		dst, separator, end = append(dst, separator...), ",\n", "\n]\n"
		return o.Append(dst, b.Columns, row)
	})
	if err == nil {
		_, err = io.WriteString(w, end)
	}
	return err
}

// Objects spells rows as JSON objects. It is not safe for concurrent use.
type Objects struct {
	keys  [][]byte
	zone  *time.Location
	field []byte
}

// NewObjects returns a speller for rows of at least one column.
func NewObjects(schema column.Schema, zone *time.Location) *Objects {
	o := &Objects{zone: zone}
	for _, field := range schema {
		o.keys = append(o.keys, append(appendJSONString(nil, []byte(field.Name)), ':'))
	}
	return o
}

// Append appends one row of some columns to dst.
func (o *Objects) Append(dst []byte, columns []*column.Vector, row int) []byte {
	dst = append(dst, '{')
	for i, v := range columns {
		dst = append(dst, o.keys[i]...)
		switch value := v.Value(row); {
		case value.Null:
			dst = append(dst, "null"...)
		case v.Type == column.Boolean:
			dst = strconv.AppendBool(dst, value.Int != 0)
		case v.Type.IsNumber() && !math.IsNaN(value.Float) && !math.IsInf(value.Float, 0):
			dst = value.AppendText(dst, o.zone)
		default:
			o.field = value.AppendText(o.field[:0], o.zone)
			dst = appendJSONString(dst, o.field)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = '}'
	return dst
}

// appendJSONString quotes UTF-8 text. encoding/json would allocate for each value.
func appendJSONString(dst, s []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range s {
		switch {
		case c == '"', c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
