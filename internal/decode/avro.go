package decode

import (
	"errors"
	"io"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode/avro"
	"github.com/weir/weir/internal/fault"
)

// avroFile is an Avro container file. As a reader it gives JSON Lines, with errors that are ready for the user.
type avroFile struct {
	path      string
	container *avro.Container
	input     errorRecorder
}

// errorRecorder keeps the last error of a reader, other than io.EOF.
type errorRecorder struct {
	reader io.Reader
	err    error
}

func (r *errorRecorder) Read(buffer []byte) (int, error) {
	n, err := r.reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// openAvro reads an Avro container file through the JSON reader, with a line for each record.
func (f *File) openAvro(declared column.Schema, wanted []int, opts Options) error {
	file, err := f.readAvroHeader()
	if err != nil {
		return err
	}
	lines := f.within(file)
	lines.chunkBytes, lines.lineNoun = f.chunkBytes, "record"
	opts.Exact = false // inferred types come from the schema, not from a sample
	err = lines.openJSON(declared, wanted, opts)
	f.parts = lines.parts
	return err
}

// readAvroColumns returns the columns that an Avro container file's schema gives.
func (f *File) readAvroColumns() (column.Schema, error) {
	file, err := f.readAvroHeader()
	if err != nil {
		return nil, err
	}
	columns, err := file.container.Schema.Columns()
	return columns, file.wrapError(err)
}

func (f *File) readAvroHeader() (*avroFile, error) {
	content, err := f.bytes()
	if err != nil {
		return nil, err
	}
	file := &avroFile{path: f.path, input: errorRecorder{reader: content}}
	file.container, err = avro.OpenContainer(&file.input)
	if err != nil {
		return nil, file.wrapError(err)
	}
	f.closers = append(f.closers, file.container)
	return file, nil
}

func (a *avroFile) Read(buffer []byte) (int, error) {
	n, err := a.container.Read(buffer)
	return n, a.wrapError(err)
}

// wrapError names the file in an error about its format. An error of the stream's own passes unchanged.
func (a *avroFile) wrapError(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return err
	case a.input.err != nil:
		return a.input.err
	}
	return fault.New(fault.BadFile, "%s is not readable as Avro: %v", a.path, err)
}
