package decode

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/pgvalue"
)

// binaryFile reads PostgreSQL's binary format: a header, rows that each have a count
// of fields and then a length before each field, and a count of -1.
type binaryFile struct {
	*File
	declared column.Schema
	wanted   []int
}

func (f *File) openBinary(declared column.Schema, wanted []int, _ Options) error {
	data, err := f.bytes()
	if err != nil {
		return err
	}
	head := make([]byte, len(format.BinaryHeader))
	const flags = len(format.BinaryHeader) - 8
	_, short, err := fill(data, head)
	if err != nil {
		return err
	}
	if short || string(head[:flags+2]) != format.BinaryHeader[:flags+2] {
		return fault.New(fault.BadFile, "%s: COPY file signature not recognized", f.path)
	}
	if _, err := io.CopyN(io.Discard, data, int64(binary.BigEndian.Uint32(head[flags+4:]))); errors.Is(err, io.EOF) {
		return fault.New(fault.BadFile, "%s: invalid COPY file header (wrong length)", f.path)
	} else if err != nil {
		return err
	}
	b := &binaryFile{f, declared, wanted}
	f.parts = func(yield func(column.Stream, error) bool) { b.cut(data, yield) }
	return nil
}

func (b *binaryFile) cut(data io.Reader, yield func(column.Stream, error) bool) {
	var before, rows int
	var failure error
	whole := func(data []byte) (length int) {
		if length, rows, failure = b.scan(data); failure != nil {
			return len(data)
		}
		return length
	}
	for chunk, err := range chunks(data, b.chunkBytes, whole) {
		if chunk.last {
			// Like PostgreSQL, take data that stops between rows with no mark at its end.
			n := whole(chunk.data)
			if rest := string(chunk.data[n:]); rest != "" && rest != format.BinaryTrailer {
				failure = fault.New(fault.BadFile, "unexpected EOF in COPY data")
			}
		}
		if errors.Is(err, errLongRecord) {
			failure, rows = fault.New(errLongRecord.Code, "%s", errLongRecord.Message), 0
		}
		if failure != nil {
			err = fault.Within(failure, "%s, row %d", b.path, before+rows+1)
		}
		if !yield(b.part(chunk.data, before, rows), err) || err != nil {
			return
		}
		before += rows
	}
}

// scan measures the rows that end within some data.
func (b *binaryFile) scan(data []byte) (length, rows int, err error) {
	for ; length+2 <= len(data); rows++ {
		at := length + 2
		switch fields := int(int16(binary.BigEndian.Uint16(data[length:]))); {
		case fields == -1 && at == len(data):
			return length, rows, nil
		case fields == -1:
			return length, rows, fault.New(fault.BadFile, "received copy data after EOF marker")
		case fields != len(b.declared):
			return length, rows, fault.New(fault.BadFile, "row field count is %d, expected %d", fields, len(b.declared))
		}
		for range b.declared {
			if at+4 > len(data) {
				return length, rows, nil
			}
			size := int(int32(binary.BigEndian.Uint32(data[at:])))
			if size < -1 {
				return length, rows, fault.New(fault.BadFile, "invalid field size")
			}
			if at += 4; size > len(data)-at {
				return length, rows, nil
			}
			at += max(size, 0)
		}
		length = at
	}
	return length, rows, nil
}

// part decodes the rows of a chunk that has been scanned.
func (b *binaryFile) part(chunk []byte, before, rows int) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		defer buffers.Free(chunk)
		columns := make([]*csvColumn, len(b.declared))
		for _, i := range b.wanted {
			columns[i] = csvColumns.Get().(*csvColumn)
			defer csvColumns.Put(columns[i])
		}
		batch := &column.Batch{Columns: make([]*column.Vector, len(b.wanted))}
		for at, done := 0, 0; done < rows; done += batch.Rows {
			batch.Rows = min(rows-done, column.BatchRows)
			for _, i := range b.wanted {
				columns[i].text = column.Vector{Type: column.Bytes, Strings: columns[i].texts[:batch.Rows]}
			}
			for row := range batch.Rows {
				at += 2
				for _, col := range columns {
					size := int(int32(binary.BigEndian.Uint32(chunk[at:])))
					start := at + 4
					if at = start + max(size, 0); col == nil {
						continue
					}
					if col.texts[row], col.nulls[row] = borrow(chunk[start:at]), size < 0; size < 0 {
						col.text.Nulls = col.nulls[:batch.Rows]
					}
				}
			}
			for c, i := range b.wanted {
				batch.Columns[c] = &columns[i].values
				if row, err := pgvalue.DecodeBinary(batch.Columns[c], b.declared[i].Type, &columns[i].text); err != nil {
					return fault.Within(err, "%s, row %d, column %q", b.path, before+done+row+1, b.declared[i].Name)
				}
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
		return nil
	})
}
