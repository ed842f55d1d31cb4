// Package arrowconv converts between Arrow records and weir's batches.
package arrowconv

import (
	"cmp"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/intake"
	"github.com/weir/weir/window"
)

// Reader reads records of one Arrow schema as batches of declared columns. It
// is safe for concurrent use.
type Reader struct {
	schema *arrow.Schema
	loader *intake.Loader[arrow.RecordBatch]
}

// NewReader matches every declared column to an Arrow field by name: exactly,
// or else ignoring case. Other fields are ignored. Batches hold the wanted
// columns (positions in declared), in that order and in the declared types.
func NewReader(schema *arrow.Schema, declared column.Schema, wanted []int) (*Reader, error) {
	return NewReaderIn(nil, schema, declared, wanted)
}

// NewReaderIn is [NewReader] with a zone, in place of UTC, for times that have none.
func NewReaderIn(zone *time.Location, schema *arrow.Schema, declared column.Schema, wanted []int) (*Reader, error) {
	names := make([]string, schema.NumFields())
	for i := range names {
		names[i] = schema.Field(i).Name
	}
	positions := make([]int, len(declared))
	for i, c := range declared {
		var err error
		positions[i], err = intake.Match(c.Name, names, "Arrow field", func(j int) bool { return strings.EqualFold(names[j], c.Name) })
		if err != nil {
			return nil, err
		}
	}
	inputs := make([]intake.Input[arrow.RecordBatch], len(wanted))
	for i, c := range wanted {
		var err error
		if inputs[i], err = input(positions[c], schema.Field(positions[c]).Type, declared[c]); err != nil {
			return nil, intake.InColumn(err, declared[c].Name)
		}
		inputs[i].Zone = cmp.Or(inputs[i].Zone, zone)
	}
	loader, err := intake.NewLoader(inputs)
	if err != nil {
		return nil, err
	}
	return &Reader{schema: schema, loader: loader}, nil
}

// Rows streams rows lo up to hi of a record. The batches share the record's
// memory where they can, so it must not be released before the stream ends.
func (r *Reader) Rows(record arrow.RecordBatch, lo, hi int) column.Stream {
	if !r.schema.Equal(record.Schema()) {
		return intake.Fail(fault.New(fault.TypeMismatch, "the Arrow record's schema is not the one that it was said to have"))
	}
	if lo < 0 || lo > hi || int64(hi) > record.NumRows() {
		return intake.Fail(fault.New(fault.BadParameter, "rows %d to %d are not in an Arrow record of %d", lo, hi, record.NumRows()))
	}
	return r.loader.Stream(record, lo, hi, 0)
}

// input reads the field at a position, of Arrow type t, as a declared column.
func input(position int, t arrow.DataType, declared column.Field) (intake.Input[arrow.RecordBatch], error) {
	var indices format
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		indices, t = formatOf(dictionary.IndexType, column.Int64), dictionary.ValueType
	}
	f := formatOf(t, declared.Type)
	if f.fill == nil {
		return intake.Input[arrow.RecordBatch]{}, unsupported(t)
	}
	f.natural = intake.Verbatim(f.natural, declared.Type)
	open := func() intake.Read[arrow.RecordBatch] {
		values, keys := &cursor{format: f}, &cursor{format: indices}
		return func(record arrow.RecordBatch, lo, hi int) (*column.Vector, int, error) {
			data := record.Column(position).Data()
			if indices.fill == nil {
				return values.read(data, lo, hi-lo, nil)
			}
			picks, bad, err := keys.read(data, lo, hi-lo, nil)
			if err != nil {
				return nil, bad, err
			}
			return values.read(data.Dictionary(), 0, hi-lo, picks)
		}
	}
	zone, err := wallZone(t, declared.Type)
	return intake.Input[arrow.RecordBatch]{Declared: declared, Natural: f.natural, Unsigned: t.ID() == arrow.UINT64, Zone: zone, Open: open}, err
}

// wallZone returns an Arrow timestamp's own zone, if a column keeps only the wall clock.
func wallZone(t arrow.DataType, declared column.Type) (*time.Location, error) {
	timestamp, ok := t.(*arrow.TimestampType)
	if !ok || declared.Kind == column.KindTimestampTZ || declared.Kind == column.KindString {
		return nil, nil
	}
	return window.LoadZone(timestamp.TimeZone)
}

// Columns returns the columns that hold an Arrow schema's values as they are. A field
// of nothing but NULLs has the type Unknown.
func Columns(schema *arrow.Schema) (column.Schema, error) {
	columns := make(column.Schema, schema.NumFields())
	for i, field := range schema.Fields() {
		t := field.Type
		if dictionary, ok := t.(*arrow.DictionaryType); ok {
			t = dictionary.ValueType
		}
		f := formatOf(t, column.Unknown)
		if f.fill == nil {
			return nil, intake.InColumn(unsupported(t), field.Name)
		}
		if t.ID() == arrow.UINT64 {
			f.natural = column.Numeric(20, 0)
		}
		columns[i] = column.Field{Name: field.Name, Type: f.natural}
	}
	return columns, nil
}

func unsupported(t arrow.DataType) error {
	return fault.New(fault.Unsupported, "Arrow type %s is not supported", t)
}
