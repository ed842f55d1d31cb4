// Package encode writes streams of batches as CSV, JSON, Parquet or PostgreSQL's formats.
package encode

import (
	"cmp"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/format"
)

// Options are COPY's options.
type Options = format.Options

type encoder func(io.Writer, column.Schema, column.Stream, Options) error

var encoders = map[string]encoder{
	format.CSV:     csvFile,
	format.TSV:     csvFile,
	format.Text:    writeText,
	format.Binary:  writeBinary,
	format.JSON:    JSONLines,
	format.Parquet: writeParquet,
}

// Output is a result that is ready to be written in some format.
type Output struct {
	encode encoder
	schema column.Schema
	opts   Options
}

// Prepare checks that the options suit a result. The name's extension gives the
// format if they do not.
func Prepare(name string, schema column.Schema, opts Options) (Output, error) {
	encode, err := format.Choose(encoders, name, &opts)
	for i, field := range schema {
		if err == nil && schema.Index(field.Name) < i && (opts.Format == format.JSON || opts.Format == format.Parquet || !opts.Client && opts.HasHeader()) {
			err = fault.New(fault.DuplicateColumn, "column %q specified more than once", field.Name).WithHint("give each column its own name with AS")
		}
	}
	return Output{encode, schema, opts}, cmp.Or(err, opts.CheckColumns(schema.Names()))
}

// Write writes rows, and counts them. For a client, each call of w.Write has one
// whole row, header or trailer, except in Parquet.
func (o Output) Write(w io.Writer, batches column.Stream) (rows int64, err error) {
	err = o.encode(w, o.schema, column.Generate(func(emit func(*column.Batch) error) error {
		return column.Each(batches, func(b *column.Batch) error {
			rows += int64(b.Rows)
			return emit(b)
		})
	}), o.opts)
	return rows, err
}

// File writes rows to a file, compressed if its name says so, and counts them. After
// an error, whatever was at the path is still there.
func File(dir files.Dir, path string, schema column.Schema, batches column.Stream, opts Options) (rows int64, err error) {
	output, err := Prepare(path, schema, opts)
	if err != nil {
		return 0, err
	}
	err = dir.Replace(path, func(w io.Writer) (err error) {
		var compressor io.WriteCloser
		switch _, compression := format.Of(path); compression {
		case format.Gzip:
			compressor = gzip.NewWriter(w)
		case format.Zstd:
			if compressor, err = zstd.NewWriter(w); err != nil {
				return err
			}
		default:
			rows, err = output.Write(w, batches)
			return err
		}
		rows, err = output.Write(compressor, batches)
		return cmp.Or(err, compressor.Close())
	})
	return rows, err
}

// writeRows writes a header, and what appendRow gives for each row. The header waits
// for the first row or the end, so a query that fails at once writes nothing.
func writeRows(w io.Writer, header []byte, batches column.Stream, opts Options, appendRow func(dst []byte, b *column.Batch, row int) []byte) error {
	text, enough := header, 32<<10
	if opts.Client {
		enough = 0
	}
	flush := func() (err error) {
		if len(text) > 0 {
			_, err = w.Write(text)
		}
		text = text[:0]
		return err
	}
	err := column.Each(batches, func(b *column.Batch) error {
		if b.Rows == 0 {
			return nil
		}
		for row := range b.Rows {
			if len(text) >= enough {
				if err := flush(); err != nil {
					return err
				}
			}
			text = appendRow(text, b, row)
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
