package decode

import (
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// parquetFile reads a Parquet file, a row group to a part.
type parquetFile struct {
	*File
	reader     *file.Reader
	content    *io.SectionReader
	properties *parquet.ReaderProperties
	columns    []parquetColumn
	opts       Options
}

func (f *File) openParquet(declared column.Schema, wanted []int, opts Options) (err error) {
	defer f.survive(&err)
	content, err := f.randomAccess()
	if err != nil {
		return err
	}
	footer, err := readParquetFooter(content)
	if err != nil {
		return f.damaged(err)
	}
	footer.usePageCodecs()
	props := parquet.NewReaderProperties(&buffers)
	// Unbuffered, the library allocates each column chunk whole and outside the
	// pool, which is the cheaper way only for a small file.
	props.BufferedStreamEnabled = content.Size() > 64<<10
	p := &parquetFile{File: f, content: content, properties: props, opts: opts}
	p.reader, err = file.NewParquetReader(content, file.WithReadProps(props), file.WithMetadata(footer.FileMetaData))
	if err != nil {
		return f.damaged(err)
	}
	p.columns, err = findColumns(footer, declared, wanted, opts)
	if err != nil {
		return fault.Within(err, "%s", f.path)
	}
	firsts, err := footer.computeRowOffsets()
	if err != nil {
		return f.damaged(err)
	}
	groups := int64(len(firsts) - 1)
	f.parts = func(yield func(column.Stream, error) bool) {
		for i := range groups {
			part := column.Generate(func(emit func(*column.Batch) error) error {
				defer f.done.Add(f.size*(i+1)/groups - f.size*i/groups)
				return p.readGroup(int(i), firsts[i], firsts[i+1], emit)
			})
			if !yield(part, nil) {
				return
			}
		}
	}
	return nil
}

func (f *File) damaged(cause error) error {
	return fault.New(fault.BadFile, "%s is not a readable Parquet file: %v", f.path, cause)
}

// survive turns a panic into an error: the library trusts a file's sizes and offsets.
func (f *File) survive(err *error) {
	if cause := recover(); cause != nil {
		*err = f.damaged(fmt.Errorf("%v", cause))
	}
}

// readGroup emits a row group, which holds the file's rows from first up to end.
func (p *parquetFile) readGroup(group int, first, end int64, emit func(*column.Batch) error) error {
	chunks := make([]*chunk, len(p.columns))
	for i := range chunks {
		chunks[i] = chunkPool.Get().(*chunk)
		defer chunks[i].close()
	}
	if err := p.openGroup(group, chunks); err != nil {
		return err
	}
	batch := &column.Batch{Columns: make([]*column.Vector, len(chunks))}
	for ; first < end; first += column.BatchRows {
		batch.Rows = int(min(end-first, column.BatchRows))
		good, err := p.read(batch, chunks, first)
		if err == nil && good.Rows > 0 {
			err = emit(good)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parquetFile) openGroup(group int, chunks []*chunk) (err error) {
	defer p.survive(&err)
	rows := p.reader.RowGroup(group)
	for i, c := range chunks {
		if err := c.open(p, &p.columns[i], rows); err != nil {
			return p.damaged(fault.Within(err, "column %q", p.columns[i].Name))
		}
	}
	return nil
}

// read fills a batch, which has first rows before it in the file, and returns its good rows.
func (p *parquetFile) read(batch *column.Batch, chunks []*chunk, first int64) (_ *column.Batch, err error) {
	defer p.survive(&err)
	var bad badRows
	place := func(row int) string { return fmt.Sprintf("%s, row %d", p.path, first+int64(row)+1) }
	for i, c := range chunks {
		if err := c.read(batch.Rows); err != nil {
			return nil, p.damaged(fault.Within(err, "column %q", c.Name))
		}
		var row int
		if batch.Columns[i], row, err = c.convert(&bad); err != nil {
			return nil, badRow{row, c.Name, err}.within(place(row))
		}
	}
	return bad.settle(batch, func(r badRow) error {
		return reject(&p.opts, r.within(place(r.row)), spellRow(batch, r.row, p.opts.Zone))
	})
}
