package encode

import (
	"bytes"
	"io"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/format"
)

type csvWriter struct {
	format.Dialect
	opts Options
	// markBlankRows keeps a row of NULLs from looking like a line to skip.
	markBlankRows bool
	// special marks the bytes that call for quotes, and forced the columns.
	special [256]bool
	forced  []bool
	field   []byte
}

// CSV writes what PostgreSQL's COPY does: by default NULL is empty, and the empty string is "".
func CSV(w io.Writer, schema column.Schema, batches column.Stream, opts Options) error {
	return (&csvWriter{opts: opts}).write(w, schema, batches)
}

// csvFile is [CSV] that COPY FROM reads back whole.
func csvFile(w io.Writer, schema column.Schema, batches column.Stream, opts Options) error {
	return (&csvWriter{opts: opts, markBlankRows: !opts.Client}).write(w, schema, batches)
}

func (c *csvWriter) write(w io.Writer, schema column.Schema, batches column.Stream) error {
	c.Dialect = c.opts.Dialect()
	for _, b := range []byte{'\r', '\n', c.Quote, c.Delimiter} {
		c.special[b] = true
	}
	for _, field := range schema {
		c.forced = append(c.forced, c.opts.ForceQuote.Has(field.Name))
	}
	var header []byte
	if c.opts.HasHeader() {
		header = appendHeader(schema, func(dst []byte, start int) []byte { return c.endField(dst, start, false) })
	}
	return writeRows(w, header, batches, c.opts, c.appendRow)
}

func appendHeader(schema column.Schema, endField func(dst []byte, start int) []byte) (header []byte) {
	for _, field := range schema {
		header = endField(append(header, field.Name...), len(header))
	}
	header[len(header)-1] = '\n'
	return header
}

func (c *csvWriter) appendRow(dst []byte, b *column.Batch, row int) []byte {
	start, columns := len(dst), b.Columns
	for i, v := range columns {
		if v.IsNull(row) {
			dst = append(append(dst, c.Null...), c.Delimiter)
		} else {
			dst = c.endField(v.Value(row).AppendText(dst, c.opts.Zone), len(dst), c.forced[i])
		}
	}
	if c.markBlankRows && len(dst)-start == len(columns) {
		// Outside a text column, quotes with nothing in them can only mean NULL.
		// If every column is text, the row is kept, but its first field loads as the empty string.
		i := slices.IndexFunc(columns, func(v *column.Vector) bool { return v.Type.Layout() != column.StringLayout })
		dst = slices.Insert(dst, start+max(i, 0), c.Quote, c.Quote)
	}
	dst[len(dst)-1] = '\n'
	return dst
}

// endField quotes the field that ends dst, if it needs that, and adds a delimiter.
func (c *csvWriter) endField(dst []byte, start int, quote bool) []byte {
	field := dst[start:]
	quote = quote || string(field) == c.Null || string(field) == `\.` ||
		!c.opts.Client && (len(field) == 0 || field[0] <= ' ' && len(bytes.TrimSpace(field)) == 0)
	for _, b := range field {
		quote = quote || c.special[b]
	}
	if quote {
		c.field, dst = append(c.field[:0], field...), append(dst[:start], c.Quote)
		for _, b := range c.field {
			if b == c.Quote || b == c.Escape {
				dst = append(dst, c.Escape)
			}
			dst = append(dst, b)
		}
		dst = append(dst, c.Quote)
	}
	return append(dst, c.Delimiter)
}
