package decode

import (
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
)

// chunk reads one column of one row group, a batch at a time. Only the buffer
// for its physical type is used.
type chunk struct {
	*parquetColumn
	pages     pages
	reader    file.ColumnChunkReader
	converter *expr.Converter
	// deltas, once needed, reads a fixed-length column's pages as if its values varied in length.
	// It is not closed, which would close the pages twice.
	deltas *file.ByteArrayColumnChunkReader
	pool   *sync.Pool

	rows   int
	levels [column.BatchRows]int16
	// nulls is nil if the batch has none.
	nulls, spareNulls []bool

	bools    []bool
	int32s   []int32
	int64s   []int64
	int96s   []parquet.Int96
	float32s []float32
	float64s []float64
	arrays   []parquet.ByteArray
	fixed    []parquet.FixedLenByteArray
	// kept holds the bytes of values that outlive their page.
	kept []byte

	values column.Vector
	parsed converter
}

var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

func (c *chunk) open(source *parquetFile, col *parquetColumn, group *file.RowGroupReader) error {
	meta, err := group.MetaData().ColumnChunk(col.index)
	if err != nil {
		return err
	}
	if meta.NumValues() != group.NumRows() {
		return errRowCount
	}
	reader, err := source.openPages(meta)
	if err != nil {
		return err
	}
	c.parquetColumn, c.pool = col, source.reader.BufferPool()
	c.pages = pages{PageReader: reader, leaf: col.leaf, arrays: c.pages.arrays[:0]}
	c.pages.alwaysCompressed = col.fromParquetCpp && meta.Compression() != compress.Codecs.Uncompressed
	c.reader = file.NewColumnReader(col.leaf, &c.pages, &buffers, c.pool) //nolint:staticcheck // deprecated, but nothing else takes a PageReader
	c.converter, err = col.converter()
	return err
}

func (c *chunk) close() {
	if c.reader != nil {
		c.reader.Close()
	}
	c.parquetColumn, c.reader, c.deltas, c.converter, c.pages = nil, nil, nil, nil, pages{arrays: c.pages.arrays}
	chunkPool.Put(c)
}

// read decodes n rows in their physical type.
func (c *chunk) read(n int) error {
	c.rows, c.nulls, c.kept = n, nil, c.kept[:0]
	switch r := c.reader.(type) {
	case *file.BooleanColumnChunkReader:
		return readRows(c, &c.bools, decoder[bool]{general: r.ReadBatch})
	case *file.Int32ColumnChunkReader:
		return readRows(c, &c.int32s, decoder[int32]{general: r.ReadBatch, simple: simpleNumbers[int32]})
	case *file.Int64ColumnChunkReader:
		return readRows(c, &c.int64s, decoder[int64]{general: r.ReadBatch, simple: simpleNumbers[int64]})
	case *file.Int96ColumnChunkReader:
		return readRows(c, &c.int96s, decoder[parquet.Int96]{general: r.ReadBatch})
	case *file.Float32ColumnChunkReader:
		return readRows(c, &c.float32s, decoder[float32]{general: r.ReadBatch, simple: simpleNumbers[float32]})
	case *file.Float64ColumnChunkReader:
		return readRows(c, &c.float64s, decoder[float64]{general: r.ReadBatch, simple: simpleNumbers[float64]})
	case *file.ByteArrayColumnChunkReader:
		return readRows(c, &c.arrays, decoder[parquet.ByteArray]{general: r.ReadBatchInPage, simple: simpleArrays, keep: keep[parquet.ByteArray]})
	default:
		return readRows(c, &c.fixed, decoder[parquet.FixedLenByteArray]{general: c.readFixed, keep: keep[parquet.FixedLenByteArray]})
	}
}

// readFixed adds DELTA_BYTE_ARRAY, which the library has only for values that vary in
// length. Java's writer gives it to large decimals in version 2 of the format.
func (c *chunk) readFixed(rows int64, values []parquet.FixedLenByteArray, levels, _ []int16) (int64, int, error) {
	if parquet.Encoding(c.pages.Page().Encoding()) != parquet.Encodings.DeltaByteArray {
		return c.reader.(*file.FixedLenByteArrayColumnChunkReader).ReadBatchInPage(rows, values, levels, nil)
	}
	if c.deltas == nil {
		node := schema.NewByteArrayNode(c.Name, c.leaf.SchemaNode().RepetitionType(), -1)
		leaf := schema.NewColumn(node, c.leaf.MaxDefinitionLevel(), 0)
		c.deltas = file.NewColumnReader(leaf, &c.pages, &buffers, c.pool).(*file.ByteArrayColumnChunkReader) //nolint:staticcheck // as in open
	}
	c.arrays = column.Resize(c.arrays, int(rows))
	read, n, err := c.deltas.ReadBatchInPage(rows, c.arrays, levels, nil)
	for i, value := range c.arrays[:n] {
		if values[i] = parquet.FixedLenByteArray(value); len(value) != c.leaf.TypeLength() {
			return 0, 0, errors.New("a value is not of its column's length")
		}
	}
	return read, n, cmp.Or(err, c.deltas.Err())
}

// decoder is the ways to read one physical type.
type decoder[T any] struct {
	// general is the library's reader, which takes any page.
	general func(rows int64, values []T, levels, repetitions []int16) (int64, int, error)
	// simple, if set, reads a page that [pages] found simple.
	simple func(*pages, []T) error
	// keep, if set, saves values that borrow from a page before the next replaces it.
	keep func(*chunk, []T)
}

// readRows fills a buffer with a value for each row, the zero value for a NULL.
func readRows[T any](c *chunk, buffer *[]T, d decoder[T]) error {
	*buffer = column.Resize(*buffer, c.rows)
	values, filled := *buffer, 0
	for row := 0; row < c.rows; {
		rows, err := c.pages.take(c.rows - row)
		if err != nil {
			return err
		}
		n, levels := rows, c.levels[row:row+rows]
		if c.pages.simple && d.simple != nil {
			err = d.simple(&c.pages, values[filled:filled+n])
			// Levels matter only if another page brings NULLs into the batch.
			for i := 0; rows < c.rows && i < rows; i++ {
				levels[i] = 1
			}
		} else {
			var read int64
			if read, n, err = d.general(int64(rows), values[filled:], levels, nil); err == nil && read != int64(rows) {
				err = cmp.Or(c.reader.Err(), io.ErrUnexpectedEOF)
			}
		}
		if err != nil {
			return err
		}
		if row += rows; row < c.rows && d.keep != nil {
			d.keep(c, values[filled:filled+n])
		}
		filled += n
	}
	if filled == c.rows {
		return nil
	}
	c.spareNulls = column.Resize(c.spareNulls, c.rows)
	c.nulls = c.spareNulls
	var zero T
	for row := c.rows - 1; row >= 0; row-- {
		if c.nulls[row] = c.levels[row] == 0; c.nulls[row] {
			values[row] = zero
		} else if filled--; filled >= 0 {
			values[row] = values[filled]
		}
	}
	if filled != 0 {
		return errRowCount
	}
	return nil
}

func keep[T ~[]byte](c *chunk, values []T) {
	for i, value := range values {
		c.kept = append(c.kept, value...)
		values[i] = c.kept[len(c.kept)-len(value):]
	}
}
