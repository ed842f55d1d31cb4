package decode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode/jsonscan"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// jsonFile reads JSON objects: a line each, pretty-printed, or in an array.
type jsonFile struct {
	*File
	declared  column.Schema
	opts      Options
	idle      sync.Pool // of *jsonRows
	spellings []format.Spelling

	// The last part to finish checks that a file with records had some column.
	unfinished      atomic.Int32
	anyRows, anyHit atomic.Bool
	sample          string
}

func (f *File) openJSON(declared column.Schema, wanted []int, opts Options) error {
	j := &jsonFile{File: f, declared: declared, opts: opts}
	paths, err := jsonPaths(declared, wanted, &opts)
	if err != nil {
		return err
	}
	text, err := f.text(&opts)
	j.idle.New = func() any {
		rows := newJSONRows(paths, declared.Pick(wanted), &j.opts)
		if j.spellings != nil {
			rows.spellings = j.spellings
		}
		if opts.Exact && len(wanted) == len(declared) {
			// SELECT * must not lose a field that the first rows lacked.
			rows.Stray = func(path string) error {
				return fault.New(fault.UndefinedColumn, "field %.100q is not among the columns", path)
			}
		}
		return rows
	}
	j.unfinished.Store(1) // for the last part
	f.parts = func(yield func(column.Stream, error) bool) {
		err := f.cutJSON(text, func(p *jsonPart) bool {
			if !p.last {
				j.unfinished.Add(1)
			}
			if j.spellings == nil {
				j.survey(*p)
			}
			return yield(column.Generate(func(emit func(*column.Batch) error) error { return j.decode(p, emit) }), nil)
		})
		if err != nil {
			yield(nil, err)
		}
	}
	return err
}

// survey looks at the first part. As in CSV, the first date that can be read in only
// one way, such as 25/12/2024, settles the order for its column.
func (j *jsonFile) survey(p jsonPart) {
	rows := j.idle.Get().(*jsonRows)
	defer j.idle.Put(rows)
	j.spellings, j.sample = rows.spellings, string(p.data[:min(len(p.data), 400)])
	lenient := &Options{Reject: func(_, _ string) {}}
	for start := 0; start >= 0 && rows.Rows() < column.BatchRows; {
		start, _ = p.next(rows.Scanner, lenient)
	}
	for i, field := range rows.fields {
		var excluded orderSet
		for row, c := 0, rows.Columns[i]; row < rows.Rows() && field.Type.OnTimeline() && j.spellings[i].DateOrder == ""; row++ {
			if c.Kinds[row] == jsonscan.String {
				j.spellings[i].DateOrder = narrowOrder(&excluded, strings.TrimSpace(c.Texts[row]))
			}
		}
	}
}

// jsonPart is some whole records.
type jsonPart struct {
	piece
	text jsonText
	path string
	// lineNoun is what messages call a line.
	lineNoun string
	// line is the number of the line at position counted.
	line, counted int
}

// cutJSON hands out parts until take returns false.
func (f *File) cutJSON(text io.Reader, take func(*jsonPart) bool) error {
	var arrays, started bool
	line, open, nextOpen := 1, 0, 0
	lineNoun := cmp.Or(f.lineNoun, "line")
	start := func(data string) {
		if !started {
			arrays, started = startsArray(data), jsonscan.SkipSpace(data, 0) < len(data)
		}
	}
	whole := func(b []byte) (end int) {
		data := borrow(b)
		if start(data); arrays {
			end, nextOpen = jsonscan.LastClose(data, open, 1)
			return end
		}
		if end = jsonscan.LastBreak(data); end > 0 {
			return end
		}
		if first := jsonscan.SkipSpace(data, 0); !strings.HasPrefix(data[first:], "{") {
			return strings.LastIndexByte(data, '\n') + 1
		}
		end, _ = jsonscan.LastClose(data, 0, 0)
		return end
	}
	for piece, err := range chunks(text, f.chunkBytes, whole) {
		if errors.Is(err, errLongRecord) {
			return fault.New(fault.LimitExceeded, "%s, %s %d: a record is longer than %d MiB", f.path, lineNoun, line, maxRecordBytes>>20).
				WithHint("each row must be an object of its own, on its own line or in a top-level array")
		} else if err != nil {
			return err
		}
		data := borrow(piece.data)
		start(data)
		p := &jsonPart{piece: piece, text: jsonText{data: data, arrays: arrays, inArray: open > 0}, path: f.path, lineNoun: lineNoun, line: line}
		if line, open = line+strings.Count(data, "\n"), nextOpen; !take(p) {
			break
		}
	}
	return nil
}

// place names the line of a position.
func (p *jsonPart) place(at int) string {
	p.line += strings.Count(p.text.data[min(p.counted, at):at], "\n") - strings.Count(p.text.data[at:max(p.counted, at)], "\n")
	p.counted = at
	return fmt.Sprintf("%s, %s %d", p.path, p.lineNoun, p.line)
}

// next reads a record into a scanner, and returns where it starts, or -1 after the last.
func (p *jsonPart) next(s *jsonscan.Scanner, opts *Options) (start int, err error) {
	for t := &p.text; ; {
		more, err := t.advance()
		if err == nil && !more && p.last {
			err = t.finish()
		}
		if err != nil {
			return -1, fault.Within(err, "%s", p.place(t.at))
		} else if !more {
			return -1, nil
		}
		start = t.at
		if err = t.read(s); err == nil {
			return start, nil
		}
		// A line that is cut short is noticed only on a later one, so only a record
		// that is pretty-printed is blamed where the fault was found.
		at := start
		if first, _, _ := strings.Cut(t.data[start:t.at], "\n"); strings.TrimSpace(first) == "{" {
			at = t.at
		}
		if err = fault.Within(err, "%s", p.place(at)); opts.Reject == nil || !t.passOver(s, start) {
			return -1, err
		}
		_ = reject(opts, err, []byte(strings.TrimSpace(t.data[start:t.at])))
	}
}

func (j *jsonFile) decode(p *jsonPart, emit func(*column.Batch) error) error {
	defer buffers.Free(p.data)
	rows := j.idle.Get().(*jsonRows)
	defer j.idle.Put(rows)
	p.text.suspect = !utf8.Valid(p.data)
	var starts [column.BatchRows]int32
	var bad badRows
	for start := 0; start >= 0; {
		var failure error
		for rows.Reset(); rows.Rows() < column.BatchRows && start >= 0; {
			row := rows.Rows()
			start, failure = p.next(rows.Scanner, &j.opts)
			starts[row] = int32(start)
		}
		// The rows before a failure go first, since one of them may be bad too.
		batch, err := bad.settle(rows.convert(&bad), func(r badRow) error {
			start := int(starts[r.row])
			end, _ := rows.Skip(p.text.data, start)
			return reject(&j.opts, r.within(p.place(start)), p.data[start:end])
		})
		if err == nil && failure == nil && batch.Rows > 0 {
			j.anyRows.Store(true)
			err = emit(batch)
		}
		if err = cmp.Or(err, failure); err != nil {
			return err
		}
	}
	if rows.Found > 0 {
		j.anyHit.Store(true)
	}
	if j.unfinished.Add(-1) == 0 && j.anyRows.Load() && !j.anyHit.Load() {
		return fault.Within(noColumnFound(j.declared, j.sample), "%s", j.path)
	}
	return nil
}
