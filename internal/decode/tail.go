package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// The sizes that the user of a [Tail] works in.
const (
	HeadBytes      = headBytes
	RunBytes       = chunkBytes
	MaxRecordBytes = maxRecordBytes
)

// Tail decodes a text file that may still be growing, in runs of whole records that can
// start anywhere in it.
type Tail struct {
	// Start is where the records begin, and Line is that place's number.
	Start, Line int

	path     string
	declared column.Schema
	opts     Options
	// csv is nil for JSON Lines.
	csv  *csvFile
	idle sync.Pool // of *jsonLines
}

// HasLines reports whether a file of some format that starts with head can be read by a
// [Tail]. UTF-16 cannot, nor JSON that is an array or is pretty-printed.
func HasLines(name string, head []byte) bool {
	if hasUTF16Mark(head) {
		return false
	} else if name != format.JSON {
		return name == format.CSV || name == format.TSV
	}
	first, _, ended := bytes.Cut(bytes.TrimLeft(head, "\ufeff \t\r\n"), []byte("\n"))
	if bytes.HasPrefix(first, []byte("[")) {
		inside := bytes.TrimSpace(first[1:])
		return len(inside) > 0 && inside[0] != '{' && inside[0] != ']'
	}
	return !ended || string(bytes.TrimSpace(first)) != "{"
}

// NewTail looks at a file's first [HeadBytes], or at all of it that there is. With ended,
// nothing will be added to the last line of those. It returns nil while there is no line
// to tell by.
func NewTail(path string, head []byte, ended bool, declared column.Schema, opts Options) (*Tail, error) {
	t := &Tail{Line: 1, path: path, declared: declared, opts: opts}
	if rest, marked := bytes.CutPrefix(head, []byte("\ufeff")); marked {
		head, t.Start, t.opts.Encoding = rest, len(head)-len(rest), nil
	}
	if _, err := format.Choose(messageFormats, path, &t.opts); err != nil {
		return nil, err
	} else if t.opts.Format == format.JSON {
		_, err := jsonPaths(declared, declared.Positions(), &t.opts)
		return t, err
	}
	c := &csvFile{File: &File{path: path}, opts: t.opts, declared: declared, wanted: declared.Positions()}
	if !ended && len(head)+t.Start < headBytes {
		head = head[:c.split(head).lastLineEnd(0, len(head))]
	}
	if c.Delimiter = '\n'; !c.split(head).nextRecord() {
		return nil, nil
	}
	text := t.text(head)
	var err error
	c.layout, err = findLayout(text, declared, c.opts)
	if t.Line += countLines(text[:c.start]); err != nil {
		return nil, c.locate(err, t.Line)
	}
	if t.csv, c.spellings = c, c.survey(text[c.start:], len(head) < headBytes-t.Start); t.opts.Encoding == nil {
		t.Start += c.start
	} else {
		t.Start += len(bytes.Runes(text[:c.start]))
	}
	return t, nil
}

// text returns data as UTF-8. The other encodings have one byte for each character.
func (t *Tail) text(data []byte) []byte {
	if t.opts.Encoding != nil {
		data, _ = t.opts.Encoding.NewDecoder().Bytes(data) // which replaces what it cannot map
	}
	return data
}

// Whole returns the length of the records that end within some data. A JSON object at
// the file's end needs no newline to show that it is whole.
func (t *Tail) Whole(data []byte, atEnd bool) int {
	if t.csv != nil {
		return t.csv.split(data).wholeRecords()
	}
	n := bytes.LastIndexByte(data, '\n') + 1
	if atEnd && bytes.HasSuffix(data, []byte("}")) && json.Valid(data[n:]) {
		return len(data)
	}
	return n
}

// Lines counts the line ends in some data.
func (t *Tail) Lines(data []byte) int {
	if t.csv != nil {
		return countLines(data)
	}
	return bytes.Count(data, []byte("\n"))
}

// Decode appends to rows the good ones of some whole records, which start at line, and
// rejects the others. With atEnd they are the file's last. Calls may overlap.
func (t *Tail) Decode(rows *column.Batch, data []byte, line int, atEnd bool, refuse func(reason, raw string)) {
	opts := t.opts
	opts.Reject, data = refuse, t.text(data)
	if t.csv == nil {
		t.decodeJSON(rows, data, line, &opts)
		return
	}
	c, body := *t.csv, data
	if c.opts, c.File = opts, (&File{path: t.path, loadsAmbiguousRows: true}); atEnd {
		if kept, err := c.dropFooter(data, line); err == nil {
			body = kept
		}
	}
	// A part frees its chunk.
	err := column.Each(c.part(append(buffers.Allocate(len(body))[:0], body...), line, nil), func(b *column.Batch) error {
		rows.Append(b)
		return nil
	})
	if err != nil {
		_ = reject(&opts, err, body[c.split(body).wholeRecords():])
	}
	if len(body) < len(data) {
		_ = reject(&opts, errors.New(c.notices[0]), bytes.TrimSpace(data[len(body):]))
	}
}

// jsonLines reads each line as a message, so that what becomes of it does not depend on
// the lines that arrive with it.
type jsonLines struct {
	jsonMessages
	records *Records
	lines   [][]byte
	numbers []int
	// valid says that all the lines are UTF-8.
	valid bool
}

// add is quick for a line that is just an object.
func (j *jsonLines) add(line []byte) error {
	if rows, found := j.Rows(), j.Found; j.valid && line[0] == '{' {
		if end, err := j.Record(borrow(line), 0); err == nil && end == len(line) && j.Found > found {
			return nil
		}
		j.Truncate(rows)
	}
	return j.jsonMessages.add(line)
}

func (t *Tail) decodeJSON(rows *column.Batch, data []byte, line int, opts *Options) {
	j, _ := t.idle.Get().(*jsonLines)
	if j == nil {
		records, _ := NewRecords(t.declared, t.declared.Positions(), t.opts) // NewTail checked the options
		j = &jsonLines{jsonMessages: records.rows.(jsonMessages), records: records}
		records.rows = j
	}
	defer t.idle.Put(j)
	for j.valid = utf8.Valid(data); len(data) > 0; {
		for j.lines, j.numbers = j.lines[:0], j.numbers[:0]; len(data) > 0 && len(j.lines) < column.BatchRows; line++ {
			end := bytes.IndexByte(data, '\n')
			if end < 0 {
				end = len(data)
			}
			text := data[:end]
			if end == 0 || text[0] != '{' || text[end-1] != '}' {
				text = bytes.Trim(text, " \t\r")
			}
			if data = data[min(end+1, len(data)):]; len(text) > 0 {
				j.lines, j.numbers = append(j.lines, text), append(j.numbers, line)
			}
		}
		good, failures, _ := j.records.Decode(j.lines) // only ToJSON gives an error
		rows.Append(good)
		for _, f := range failures {
			_ = reject(opts, fault.Within(f.Err, "%s, line %d", t.path, j.numbers[f.Message]), j.lines[f.Message])
		}
	}
}

// ReadFile is [Read] for an open file of some size, which stays open.
func ReadFile(path string, file *os.File, size int64, declared column.Schema, opts Options) (*File, error) {
	f := &File{path: path, source: file, size: size, done: new(atomic.Int64), loadsAmbiguousRows: true}
	return f.begin(declared, declared.Positions(), opts)
}

// IsCompressed reports whether a file that starts with head is.
func IsCompressed(head []byte) bool { return compression(head[:min(len(head), 4)]) != "" }

// Expand returns a compressed stream's content, whose errors are ready for the user.
func Expand(path string, stored io.Reader) (io.ReadCloser, error) {
	f := &File{path: path, source: stored, done: new(atomic.Int64)}
	content, err := f.bytes()
	return struct {
		io.Reader
		io.Closer
	}{content, f}, err
}

// Check refuses options that no file of a name could be read with.
func Check(path string, declared column.Schema, opts Options) error {
	_, err := format.Choose(readers, path, &opts)
	if err == nil {
		_, err = jsonPaths(declared, nil, &opts)
	}
	return err
}
