package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// csvColumn is one field of a batch of records, as text and then as values.
type csvColumn struct {
	texts         []string
	quoted, nulls []bool
	text          column.Vector
	converter
}

var csvColumns = sync.Pool{New: func() any {
	const n = column.BatchRows
	return &csvColumn{texts: make([]string, n), quoted: make([]bool, n), nulls: make([]bool, n)}
}}

// csvRows turns records into batches.
type csvRows struct {
	*csvFile
	records splitter
	// columns has an entry for each field, which is nil unless it is wanted.
	columns []*csvColumn
	batch   column.Batch
}

func (c *csvFile) newRows(data []byte, newColumn func() any) *csvRows {
	p := &csvRows{csvFile: c, records: *c.split(data), columns: make([]*csvColumn, c.width)}
	p.batch.Columns = make([]*column.Vector, len(c.wanted))
	for _, i := range c.wanted {
		p.columns[c.positions[i]] = newColumn().(*csvColumn)
	}
	return p
}

// part decodes one chunk, which starts at line and follows previousLine.
func (c *csvFile) part(chunk []byte, line int, previousLine []byte) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		defer buffers.Free(chunk)
		p, suspect := c.newRows(chunk, csvColumns.Get), !isText(chunk)
		for _, i := range c.wanted {
			defer csvColumns.Put(p.columns[c.positions[i]])
		}
		// The first field is always kept, because it tells most rows from headers and subtotals.
		if p.columns[0] == nil {
			p.columns[0] = csvColumns.Get().(*csvColumn)
			defer csvColumns.Put(p.columns[0])
		}
		firstFields, filter := (*[column.BatchRows]string)(p.columns[0].texts), c.newLabelFilter()
		var (
			bad     badRows
			starts  [column.BatchRows]int32
			counted int32
		)
		refuse := func(r badRow) error {
			line += countLines(chunk[counted:starts[r.row]])
			counted = starts[r.row]
			err := r.within(fmt.Sprintf("%s, line %d", c.path, line))
			if errors.Is(r.err, errOpenQuote) {
				return err // it has swallowed every row after it
			}
			s := c.split(chunk[counted:])
			_, _ = s.record(nil)
			return reject(&c.opts, err, s.data[:s.at-1])
		}
		for s := &p.records; s.nextRecord(); {
			s.unescaped = s.unescaped[:0]
			rows := 0
			for rows < column.BatchRows && s.nextRecord() {
				starts[rows] = int32(s.at)
				err := p.take(rows)
				if filter.matches(firstFields[rows]) {
					skip, nonDataErr := p.checkNonData(firstFields[rows], int(starts[rows]), previousLine)
					if skip {
						continue
					}
					err = cmp.Or(nonDataErr, err)
				}
				if suspect && !isText(chunk[starts[rows]:s.at-1]) && !errors.Is(err, errOpenQuote) {
					err = badEncoding(chunk[starts[rows] : s.at-1])
				}
				if err != nil {
					bad.add(rows, err)
					p.clear(rows)
				}
				rows++
			}
			batch, err := bad.settle(p.typed(rows, &bad), refuse)
			if err == nil && batch.Rows > 0 {
				err = emit(batch)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// isText reports whether data is UTF-8 with no zero byte, which SQL's text cannot hold.
func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// typed makes a batch of the first rows, and adds those that it cannot convert to bad.
func (p *csvRows) typed(rows int, bad *badRows) *column.Batch {
	p.batch.Rows = rows
	for i, at := range p.wanted {
		field, col := p.declared[at], p.columns[p.positions[at]]
		col.text = column.Vector{Type: column.String, Strings: col.texts[:rows]}
		if force, never := p.opts.ForceNull.Has(field.Name), p.opts.ForceNotNull.Has(field.Name); p.verbatim || force || never {
			col.markExactNulls(p.Null, force, never)
		} else {
			col.markNulls(field.Type, p.opts.Null, p.keepsEmptyStrings)
		}
		if p.batch.Columns[i] = &col.text; field.Type != column.String {
			p.batch.Columns[i] = col.convert(field, &col.text, p.spellings[at], p.opts.Zone, bad)
		}
	}
	return &p.batch
}

// take hands the fields of the next record to their columns.
func (p *csvRows) take(row int) (failure error) {
	s := &p.records
	n, extra := 0, false
	for more := true; more; n++ {
		var text string
		var quoted bool
		// Most fields end before the next quote or backslash, and need no more thought.
		end := len(s.data) + 1
		if s.at < s.special {
			end = s.fieldEnd(s.at)
		}
		if end <= s.special {
			text, more = borrow(s.data[s.at:end]), end < len(s.data) && s.data[end] == s.Delimiter
			s.at = end + 1
		} else {
			var err error
			if text, quoted, more, err = s.field(); err != nil && (failure == nil || errors.Is(err, errOpenQuote)) {
				failure = err
			}
		}
		if n >= len(p.columns) {
			extra = extra || n >= p.most || strings.TrimSpace(text) != ""
		} else if col := p.columns[n]; col != nil {
			col.texts[row], col.quoted[row] = text, quoted
		}
	}
	switch {
	case failure != nil:
		return failure
	case extra:
		err := fault.New(fault.BadFile, "extra data after last expected column: found %d fields, expected %d", n, p.width)
		if p.Quote != 0 {
			err.Hint = fmt.Sprintf("put quotes round a value that holds %q", p.Delimiter)
		}
		return err
	case n < p.least:
		err := fault.New(fault.BadFile, "missing data: found %d of %d fields", n, p.least)
		if i := slices.Index(p.positions, n); i >= 0 {
			err.Message = fmt.Sprintf("missing data for column %q: found %d of %d fields", p.declared[i].Name, n, p.least)
		}
		return err
	}
	return nil
}

// clear empties a bad row, some of whose fields may be an earlier batch's.
func (p *csvRows) clear(row int) {
	for _, col := range p.columns {
		if col != nil {
			col.texts[row], col.quoted[row] = p.Null, false
		}
	}
}

// markExactNulls marks NULLs as PostgreSQL does: quotes protect a value unless force
// says otherwise, and never protects the rest.
func (c *csvColumn) markExactNulls(null string, force, never bool) {
	for i, s := range c.text.Strings {
		if c.nulls[i] = s == null && (c.quoted[i] && force || !c.quoted[i] && !never); c.nulls[i] {
			c.text.Nulls = c.nulls[:len(c.text.Strings)]
		}
	}
}

// markNulls marks NULLs as files have them. In a text column only an empty field is
// NULL, because anything else could be a value. Quotes protect a text value if option
// spells NULL, or with keepsEmptyStrings.
func (c *csvColumn) markNulls(t column.Type, option *string, keepsEmptyStrings bool) {
	isText, null := t.Layout() == column.StringLayout, ""
	if option != nil {
		null = *option
	}
	quotesProtect := isText && (option != nil || keepsEmptyStrings)
	for i, s := range c.text.Strings {
		isNull := s == null && (!quotesProtect || !c.quoted[i])
		if !isText && !isNull && (s == "" || !isDigit(s[0])) {
			s = strings.TrimSpace(s)
			isNull = s == "" || s == null || option == nil && spellsNull(s)
		}
		if c.nulls[i] = isNull; isNull {
			c.text.Nulls = c.nulls[:len(c.text.Strings)]
		}
	}
}

// spellsNull reports whether a word is how R, Python, Excel or a database writes a missing value.
func spellsNull(s string) bool {
	if len(s) > 4 || s[0] == '-' {
		return false
	}
	for _, word := range [...]string{"NA", "N/A", "NULL", "#N/A", "None", "<NA>", "NaT", `\N`} {
		if strings.EqualFold(s, word) {
			return true
		}
	}
	return false
}
