package decode

import (
	"bytes"
	"errors"
	"io"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// csvFile cuts CSV, or PostgreSQL's text format, into chunks of whole records.
type csvFile struct {
	*File
	layout
	opts     Options
	declared column.Schema
	wanted   []int
	// spellings has an entry for each declared column.
	spellings []format.Spelling
}

func (f *File) openCSV(declared column.Schema, wanted []int, opts Options) error {
	if err := opts.CheckColumns(declared.Names()); err != nil {
		return err
	}
	text, err := f.text(&opts)
	if err != nil {
		return err
	}
	head := buffers.Allocate(headBytes)
	f.closers = append(f.closers, lent(head))
	n, ended, err := fill(text, head)
	if err != nil {
		return err
	}
	head = head[:n]
	c := &csvFile{File: f, opts: opts, declared: declared, wanted: wanted}
	c.layout, err = findLayout(head, declared, opts)
	line := 1 + countLines(head[:c.start])
	if err != nil {
		return c.locate(err, line)
	}
	c.spellings = c.survey(head[c.start:], ended)
	rows := io.MultiReader(bytes.NewReader(head[c.start:]), text)
	f.parts = func(yield func(column.Stream, error) bool) { c.cut(rows, line, yield) }
	return nil
}

func (c *csvFile) locate(err error, line int) error {
	return fault.Within(err, "%s, line %d", c.path, line)
}

// cut yields the parts of some text, which starts at line.
func (c *csvFile) cut(text io.Reader, line int, yield func(column.Stream, error) bool) {
	var previousLine []byte
	for chunk, err := range chunks(text, c.chunkBytes, c.lastRecord) {
		if errors.Is(err, errLongRecord) {
			err = c.locate(err, line)
		} else if err == nil && chunk.last {
			chunk.data, err = c.dropFooter(chunk.data, line)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		first := line
		line += countLines(chunk.data)
		if len(chunk.data) == 0 {
			buffers.Free(chunk.data)
			continue
		}
		part := c.part(chunk.data, first, previousLine)
		previousLine = bytes.Clone(c.getLastLine(chunk.data, previousLine))
		if !yield(part, nil) {
			return
		}
	}
}

// lastRecord returns where the last record that is not blank begins. Cutting there
// leaves a file's last record in its last chunk.
func (c *csvFile) lastRecord(data []byte) int {
	const mostBlanks = 64 << 10
	s, end := c.split(data), len(data)
	for end > max(len(data)-mostBlanks, 0) && s.isBlank(data[end-1]) {
		end--
	}
	return c.split(data[:end]).wholeRecords()
}
