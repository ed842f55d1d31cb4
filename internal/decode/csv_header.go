package decode

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// The header must end within headBytes, and have fewer than headLines above it.
const (
	headBytes = 256 << 10
	headLines = 100
)

// layout is how a CSV file is arranged.
type layout struct {
	syntax
	// start is where the rows begin.
	start int
	// positions holds the field of each declared column.
	positions []int
	// A record has from least to most fields, and those past width are empty.
	// The three differ only where the header or first row has trailing delimiters.
	least, width, most int
	// headerIndex is nil without a header, and under PostgreSQL's rules.
	headerIndex *headerIndex
}

// findLayout reads the head of a file. With an error, start is the place at fault.
func findLayout(head []byte, declared column.Schema, opts Options) (l layout, err error) {
	if l.syntax = syntaxOf(opts); l.verbatim {
		err = l.byFirstLine(head, declared, opts)
		return l, err
	}
	delimiters := l.delimiters(head, opts)
	if !opts.HasHeader() {
		l.byPosition(head, len(declared), delimiters)
		l.keepsEmptyStrings = !l.quotesEveryField(head, l.start)
	} else if err := l.byHeader(head, declared, delimiters, opts); err != nil {
		return l, err
	}
	l.most = max(l.width, len(l.firstRecord(head, l.start)))
	return l, nil
}

// delimiters returns those that a file may have, and passes over Excel's line that names one.
func (l *layout) delimiters(head []byte, opts Options) []byte {
	delimiters := []byte(",;\t|")
	if len(head) > 5 && bytes.EqualFold(head[:4], []byte("sep=")) && isLineEnd(head[5]) && isDelimiter(head[4]) {
		delimiters, l.start = head[4:5], 5
	} else if opts.Format == format.TSV {
		delimiters = []byte("\t,;|")
	}
	if opts.Delimiter != 0 {
		return []byte{opts.Delimiter}
	}
	return delimiters
}

func isDelimiter(c byte) bool { return c > 0 && c < utf8.RuneSelf && c != '"' && !isLineEnd(c) }

// firstRecord returns the fields of the first record from start that is not
// empty, or nil if it is missing or malformed.
func (x syntax) firstRecord(head []byte, start int) []string {
	if s := x.split(head[start:]); s.nextRecord() {
		if fields, err := s.record(nil); err == nil {
			return fields
		}
	}
	return nil
}

// filled counts the fields up to the last that is not blank.
func filled(fields []string) int {
	n := len(fields)
	for n > 0 && strings.TrimSpace(fields[n-1]) == "" {
		n--
	}
	return n
}

func (l *layout) inOrder(n int) {
	l.positions, l.least, l.width, l.most = make([]int, n), n, n, n
	for i := range n {
		l.positions[i] = i
	}
}

// byPosition takes the first delimiter that gives the first row n fields.
func (l *layout) byPosition(head []byte, n int, delimiters []byte) {
	fits := slices.IndexFunc(delimiters, func(delimiter byte) bool {
		l.Delimiter = delimiter
		fields := l.firstRecord(head, l.start)
		return filled(fields) <= n && n <= len(fields)
	})
	l.Delimiter = delimiters[max(fits, 0)]
	l.inOrder(n)
}

// header reads a record that should name the columns, and returns where the rows begin.
func (x syntax) header(head []byte, start int) (names []string, end int, err error) {
	s := x.split(head[start:])
	names, err = s.record(nil)
	if end = start + s.at; end >= headBytes {
		err = fault.New(fault.LimitExceeded, "the header does not end within the first %d KiB", headBytes>>10)
	} else if end < len(head) && head[end-1] == '\r' && head[end] == '\n' {
		end++
	}
	return names, min(end, len(head)), err
}

// byFirstLine goes by position, as PostgreSQL does, unless the first line names the columns.
func (l *layout) byFirstLine(head []byte, declared column.Schema, opts Options) error {
	if l.inOrder(len(declared)); len(head) == 0 || opts.Header != nil && !*opts.Header {
		return nil
	}
	names, end, err := l.header(head, 0)
	if err != nil && opts.HasHeader() {
		return err
	}
	positions, _, err := match(declared, names)
	switch {
	case !opts.HasHeader() && (err != nil || slices.ContainsFunc(positions, func(at int) bool { return strings.TrimSpace(names[at]) == "" })):
		return nil
	case err != nil && opts.Client && len(head) == 1 && !isLineEnd(head[0]):
		// This is all that psql sends of UTF-16LE without a byte order mark.
		return fault.New(fault.BadEncoding, "the data ends after the first character of its header, %q", head).WithHint(psqlUTF16Hint)
	case err != nil:
		// PostgreSQL would skip the line unread, and fill a column from one that has another's name.
		for i, name := range names {
			if at := declared.Index(looseName(name)); at >= 0 && at != i || opts.MatchHeader || !opts.Client {
				return err
			}
		}
	case !opts.HasHeader() && !slices.ContainsFunc(declared, func(f column.Field) bool { return f.Type.IsNumber() || f.Type.IsDatetime() }):
		return fault.New(fault.BadFile, "the first line could be data or a header").WithHint("add HEADER true to skip it, or HEADER false to load it")
	default:
		l.positions, l.least, l.width, l.most = positions, len(names), len(names), len(names)
	}
	l.start = end
	return nil
}

// byHeader takes the first line and delimiter that name every declared column.
// Failing that, it reports what is wrong with the nearest. Unless HEADER is explicit,
// no line above the header may look like data.
func (l *layout) byHeader(head []byte, declared column.Schema, delimiters []byte, opts Options) (failure error) {
	mostFound, mostNames := -1, 0
	var lineStarts []int
	lines := splitter{data: head, at: l.start}
	lines.Delimiter = '\n'
	for n := 0; n < headLines && lines.nextRecord(); n++ {
		for _, l.Delimiter = range delimiters {
			names, end, err := l.header(head, lines.at)
			found := 0
			if err == nil {
				l.positions, found, err = match(declared, names)
			}
			if err == nil {
				l.start, l.least, l.width = end, filled(names), len(names)
				l.padded = l.least > 1 && bytes.Count(head[lines.at:l.start], []byte{l.Delimiter, ' '}) >= l.least-1
				l.keepsEmptyStrings = !l.quotesEveryField(head, lines.at)
				return l.readPreamble(head[:lines.at], lineStarts, names, declared, opts.Header != nil)
			}
			if found > mostFound || n == 0 && found == mostFound && len(names) > mostNames {
				mostFound, mostNames, l.start, failure = found, len(names), lines.at, err
				if text := []byte(strings.Join(names, "")); !isText(text) {
					failure = badEncoding(text)
				}
			}
		}
		lineStarts = append(lineStarts, lines.at)
		lines.at = lines.fieldEnd(lines.at)
	}
	if mostFound == 0 {
		return fault.Within(failure, "no header names the declared columns (without one, use HEADER false)")
	}
	// A file with nothing in it has no header, and no rows.
	if failure == nil {
		l.byPosition(head, len(declared), delimiters)
	}
	return failure
}

// readPreamble indexes the header's names and the lines above it, which begin at lineStarts.
func (l *layout) readPreamble(preamble []byte, lineStarts []int, names []string, declared column.Schema, explicit bool) error {
	var records [][]string
	for _, start := range lineStarts {
		fields := l.firstRecord(preamble, start)
		if !explicit && l.looksLikeRow(fields, declared) {
			l.start = start
			return fault.New(fault.BadFile, "%.100q is above the header, and could be data or a title", strings.Join(fields, ", ")).
				WithHint("move the header to the top, or add HEADER true to skip the lines above it")
		}
		records = append(records, fields)
	}
	l.headerIndex = newHeaderIndex(names, records)
	return nil
}

// looksLikeRow reports whether fields fill the header's width, with a value in each of the
// declared columns of numbers and times, of which there must be one.
func (l *layout) looksLikeRow(fields []string, declared column.Schema) bool {
	if filled(fields) != l.least || isComment(fields) {
		return false
	}
	valueCount := 0
	for i, field := range declared {
		if !field.Type.IsNumber() && !field.Type.IsDatetime() {
			continue
		}
		if l.positions[i] >= len(fields) || !looksLikeValue(strings.TrimSpace(fields[l.positions[i]])) {
			return false
		}
		valueCount++
	}
	return valueCount > 0
}

// isComment reports whether a record starts with #, as a header also may.
func isComment(fields []string) bool { return len(fields) > 0 && strings.HasPrefix(fields[0], "#") }

// isAnnotation reports whether a record is one that InfluxDB's annotated CSV has above a header.
func isAnnotation(fields []string) bool {
	if !isComment(fields) {
		return false
	}
	keyword, _, _ := strings.Cut(fields[0], " ")
	return slices.Contains([]string{"#datatype", "#group", "#default", "#constant"}, keyword)
}

func badEncoding(text []byte) error {
	if utf8.Valid(text) {
		return fault.New(fault.BadEncoding, `invalid byte sequence for encoding "UTF8": 0x00`).WithHint("text cannot hold a zero byte")
	}
	return fault.New(fault.BadEncoding, `invalid byte sequence for encoding "UTF8"`).
		WithHint("save the file as CSV in UTF-8, or add an option such as ENCODING 'win1252'")
}
