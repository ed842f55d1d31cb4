package encode

import (
	"io"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/pgvalue"
)

// writeText writes PostgreSQL's text format.
func writeText(w io.Writer, schema column.Schema, batches column.Stream, opts Options) error {
	d := opts.Dialect()
	// escapes holds what follows the backslash, for each byte that needs one.
	escapes := [256]byte{'\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '\v': 'v'}
	if escapes[d.Delimiter] == 0 {
		escapes[d.Delimiter] = d.Delimiter
	}
	var header, field []byte
	endField := func(dst []byte, start int) []byte {
		if first := slices.IndexFunc(dst[start:], func(c byte) bool { return escapes[c] != 0 }); first >= 0 {
			field, dst = append(field[:0], dst[start+first:]...), dst[:start+first]
			for _, c := range field {
				if escapes[c] != 0 {
					dst, c = append(dst, '\\'), escapes[c]
				}
				dst = append(dst, c)
			}
		}
		return append(dst, d.Delimiter)
	}
	if opts.HasHeader() {
		header = appendHeader(schema, endField)
	}
	return writeRows(w, header, batches, opts, func(dst []byte, b *column.Batch, row int) []byte {
		for _, v := range b.Columns {
			if v.IsNull(row) {
				dst = append(append(dst, d.Null...), d.Delimiter)
			} else {
				dst = endField(v.Value(row).AppendText(dst, opts.Zone), len(dst))
			}
		}
		dst[len(dst)-1] = '\n'
		return dst
	})
}

// writeBinary writes PostgreSQL's binary format. As there, the header goes out with the first row.
func writeBinary(w io.Writer, schema column.Schema, batches column.Stream, opts Options) error {
	encoder, header := pgvalue.NewEncoder(slices.Repeat([]bool{true}, len(schema)), opts.Zone), format.BinaryHeader
	err := writeRows(w, nil, batches, opts, func(dst []byte, b *column.Batch, row int) []byte {
		dst, header = append(dst, header...), ""
		return encoder.AppendRow(dst, b, row)
	})
	if err == nil {
		_, err = io.WriteString(w, header+format.BinaryTrailer)
	}
	return err
}
