package flight

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
)

// maxSavedBytes keeps a handle within the 4 MiB that gRPC clients take by default.
const maxSavedBytes = 1 << 20

// parameters are rows of values for $1, $2 and so on.
type parameters struct {
	types []column.Type
	each  func(use func(row []column.Value) error) error
}

// noParameters runs a statement once.
var noParameters = parameters{each: func(use func([]column.Value) error) error { return use(nil) }}

// readParameters takes columns by position. Each keeps its type, but text is read as
// a quoted literal would be.
func readParameters(r array.RecordReader) (parameters, error) {
	given, err := schemaOf(r)
	if err != nil || given.NumFields() == 0 {
		return noParameters, err
	}
	fields, positions := given.Fields(), make([]int, given.NumFields())
	for i := range fields {
		fields[i].Name, positions[i] = fmt.Sprint("$", i+1), i
	}
	schema := arrow.NewSchema(fields, nil)
	columns, err := arrowconv.Columns(schema)
	if err != nil {
		return parameters{}, err
	}
	types := columns.Types()
	for i, t := range types {
		if t == column.String || t == column.Unknown {
			types[i], columns[i].Type = column.Unknown, column.String
		}
	}
	reader, err := arrowconv.NewReader(schema, columns, positions)
	return parameters{types, func(use func([]column.Value) error) error {
		for record, err := range records(r) {
			if err != nil {
				return err
			}
			renamed := array.NewRecordBatch(schema, record.Columns(), record.NumRows())
			err := column.Each(reader.Rows(renamed, 0, int(record.NumRows())), func(b *column.Batch) error { return eachRow(b, types, use) })
			if renamed.Release(); err != nil {
				return err
			}
		}
		return nil
	}}, err
}

func eachRow(b *column.Batch, types []column.Type, use func([]column.Value) error) error {
	for i := range b.Rows {
		row := make([]column.Value, len(types))
		for c, v := range b.Columns {
			row[c] = v.Value(i)
			row[c].Type, row[c].Text = types[c], strings.Clone(row[c].Text) // The batch's memory is used again.
		}
		if err := use(row); err != nil {
			return err
		}
	}
	return nil
}

// maxRecordedBytes bounds the parameters that are kept to run an update again.
const maxRecordedBytes = 4 << 20

// parameterRecorder keeps the rows of parameters, which can be read from their stream only once.
type parameterRecorder struct {
	rows  [][]column.Value
	bytes int
	// isComplete says that the stream has ended, and rows has all of it.
	isComplete bool
}

// record returns parameters that give the rows of params, and add them to r.
func (r *parameterRecorder) record(params parameters) parameters {
	return parameters{params.types, func(use func([]column.Value) error) error {
		err := params.each(func(row []column.Value) error {
			r.add(row)
			return use(row)
		})
		r.isComplete = err == nil && r.bytes <= maxRecordedBytes
		return err
	}}
}

func (r *parameterRecorder) add(row []column.Value) {
	const valueBytes = 64
	for _, value := range row {
		r.bytes += valueBytes + len(value.Text)
	}
	if r.bytes <= maxRecordedBytes {
		r.rows = append(r.rows, row)
	}
}

func (r *parameterRecorder) replay(use func([]column.Value) error) error {
	for _, row := range r.rows {
		if err := use(row); err != nil {
			return err
		}
	}
	return nil
}

// saveParameters copies an upload to an Arrow stream.
func saveParameters(r array.RecordReader) ([]byte, error) {
	schema, err := schemaOf(r)
	if err != nil || schema.NumFields() == 0 {
		return nil, err
	}
	if _, err := arrowconv.Columns(schema); err != nil {
		return nil, err
	}
	var saved bytes.Buffer
	w := ipc.NewWriter(&saved, ipc.WithSchema(schema))
	for record, err := range records(r) {
		if err == nil {
			err = w.Write(record)
		}
		if err != nil {
			return nil, readFailure(err)
		}
		if saved.Len() > maxSavedBytes {
			return nil, fault.New(fault.LimitExceeded, "a query's parameters may take at most %d bytes", maxSavedBytes).
				WithHint("execute a write as an update, which takes any number")
		}
	}
	err = w.Close()
	return saved.Bytes(), err
}
