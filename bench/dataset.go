package bench

import (
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/encode"
	"github.com/weir/weir/internal/files"
)

// series gives a number for each row. Being a pure function, it lets a check
// recompute any row, and lets input of any size be made a batch at a time.
type series func(row int) int64

// uniform draws from 0 up to n, by SplitMix64. Each stream of a seed is independent.
func uniform(seed, stream uint64, n int64) series {
	mix := func(x uint64) uint64 {
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		return x ^ x>>31
	}
	origin := mix(mix(seed) + stream)
	return func(row int) int64 {
		drawn, _ := bits.Mul64(mix(origin+uint64(row)*0x9e3779b97f4a7c15), uint64(n))
		return int64(drawn)
	}
}

func rowNumber(row int) int64 { return int64(row) }

func (s series) then(f func(int64) int64) series { return func(row int) int64 { return f(s(row)) } }

// Times are in microseconds from 1970.
const (
	second   = int64(time.Second / time.Microsecond)
	hour     = 3600 * second
	day      = 24 * hour
	firstDay = 19783 * day // 2024-03-01
)

// spanning spreads rows evenly, in order, over a span from firstDay.
func spanning(span int64, rows int) series {
	step := float64(span) / float64(rows)
	return func(row int) int64 { return firstDay + int64((float64(row)+0.5)*step) }
}

// field is a column, and how to make its values from some row on.
type field struct {
	column.Field
	fill func(v *column.Vector, first int)
}

func fieldOf[T any](name string, t column.Type, values func(*column.Vector) []T, s series, convert func(int64) T) field {
	return field{column.Field{Name: name, Type: t}, func(v *column.Vector, first int) {
		out := values(v)
		for i := range out {
			out[i] = convert(s(first + i))
		}
	}}
}

func intField(name string, t column.Type, s series) field {
	return fieldOf(name, t, func(v *column.Vector) []int64 { return v.Ints }, s, func(n int64) int64 { return n })
}

func bigint(name string, s series) field { return intField(name, column.Int64, s) }

// textField spells a series of numbers below n.
func textField(name, format string, n int, s series) field {
	words := make([]string, n)
	for i := range words {
		words[i] = fmt.Sprintf(format, i)
	}
	return fieldOf(name, column.String, func(v *column.Vector) []string { return v.Strings }, s, func(i int64) string { return words[i] })
}

// nullIfZero makes an integer field's zeros NULL.
func (f field) nullIfZero() field {
	return field{f.Field, func(v *column.Vector, first int) {
		f.fill(v, first)
		for i, n := range v.Ints {
			v.MakeNulls()[i] = n == 0
		}
	}}
}

// dataset is generated rows.
type dataset struct {
	rows   int
	fields []field
}

func (d dataset) schema() (schema column.Schema) {
	for _, f := range d.fields {
		schema = append(schema, f.Field)
	}
	return schema
}

// columns spells the schema for CREATE.
func (d dataset) columns() string {
	var columns []string
	for _, f := range d.fields {
		columns = append(columns, f.Name+" "+f.Type.SQL())
	}
	return strings.Join(columns, ", ")
}

func (d dataset) batches(size int) column.Stream {
	return func(yield func(*column.Batch, error) bool) {
		b := column.NewBatch(d.schema().Types())
		for first := 0; first < d.rows; first += size {
			b.Reset(min(size, d.rows-first))
			for i, f := range d.fields {
				f.fill(b.Columns[i], first)
			}
			if !yield(b, nil) {
				return
			}
		}
	}
}

// eachRecord makes the rows into Arrow batches, one at a time.
func (d dataset) eachRecord(size int, do func(arrow.RecordBatch) error) error {
	schema := arrowconv.Schema(d.schema())
	return column.Each(d.batches(size), func(b *column.Batch) error {
		record, err := arrowconv.Record(memory.NewGoAllocator(), schema, b)
		if err != nil {
			return err
		}
		return do(record)
	})
}

// records makes all the rows at once, so that a load need not pause for them.
func (d dataset) records(size int) (records []arrow.RecordBatch, err error) {
	err = d.eachRecord(size, func(r arrow.RecordBatch) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

// save writes the rows in the format of the path's extension, with no header.
func (d dataset) save(path string) error {
	_, err := encode.File(files.Dir{}, path, d.schema(), d.batches(column.BatchRows), encode.Options{Header: new(false)})
	return err
}

// load commits the rows a batch at a time, and returns the time spent in the commits.
func (db *database) load(relation string, d dataset) (spent time.Duration, err error) {
	err = d.eachRecord(largeBatch, func(r arrow.RecordBatch) error {
		start := time.Now()
		err := db.AppendArrow(db.ctx, relation, r)
		spent += time.Since(start)
		return err
	})
	return spent, err
}
