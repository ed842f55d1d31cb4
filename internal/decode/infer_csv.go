package decode

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

func (in *Inferred) fromCSV(ctx context.Context) error {
	for _, path := range in.paths {
		if err := in.peek(path, in.readHeader); err != nil {
			return err
		}
		if in.Columns != nil {
			initial := profile{spelling: in.opts.Spelling, commaDelimited: in.delimiter == ','}
			return in.chooseTypes(ctx, slices.Repeat([]profile{initial}, len(in.Columns)))
		}
	}
	return nil
}

// grid is the first records of a file, as one delimiter splits them.
type grid struct {
	records [][]string
	starts  []int
	// width is the commonest number of fields above one, and votes how many records have it.
	width, votes int
}

func (x syntax) grid(head []byte, start int) (g grid) {
	for s := x.split(head[start:]); len(g.records) < 2*headLines && s.nextRecord(); {
		at := start + s.at
		fields, err := s.record(nil)
		if err != nil {
			fields = nil
		}
		g.records, g.starts = append(g.records, fields), append(g.starts, at)
	}
	records := g.records[max(0, slices.IndexFunc(g.records, func(fields []string) bool { return !isComment(fields) })):]
	counts := map[int]int{}
	for _, fields := range records {
		n := len(fields)
		if counts[n]++; n > 1 && (counts[n] > g.votes || counts[n] == g.votes && n > g.width) {
			g.width, g.votes = n, counts[n]
		}
	}
	// A delimiter that only a few rows have is part of their text.
	first := slices.IndexFunc(records, func(fields []string) bool { return len(fields) > 1 })
	if first < 0 || 2*counts[1] > len(records)+first || first > 0 && len(records)-first == 1 && first >= 3 {
		g.width, g.votes = 1, 0
	}
	return g
}

// readHeader finds the delimiter that gives most records one width, and then the first
// record that fills most of it. It names no columns if the file is empty.
func (in *Inferred) readHeader(f *File) error {
	text, err := f.text(&in.opts)
	if err != nil {
		return err
	}
	head := make([]byte, headBytes)
	n, ended, err := fill(text, head)
	if err != nil {
		return err
	}
	l := layout{syntax: syntaxOf(in.opts)}
	var best grid
	head = head[:n]
	for i, delimiter := range l.delimiters(head, in.opts) {
		l.Delimiter = delimiter
		records := head
		if whole := l.split(head).wholeRecords(); !ended && whole > l.start {
			records = head[:whole]
		}
		// Of two that fit as well, a comma is the likelier to be part of the values.
		if g := l.grid(records, l.start); i == 0 || g.votes > best.votes || g.votes > 0 && g.votes == best.votes && g.width >= best.width {
			best, in.delimiter = g, delimiter
		}
	}
	if len(best.records) == 0 {
		return nil
	}
	l.Delimiter = in.delimiter
	in.commaLocale = l.suggestsDecimalComma(head[l.start:])
	if !in.opts.HasHeader() {
		return in.name(distinctNames(make([]string, best.width)))
	}
	names, at, err := best.header(in.opts.Header != nil)
	line := 1 + countLines(head[:best.starts[at]])
	if text := []byte(strings.Join(names, "")); !isText(text) {
		err = badEncoding(text)
	}
	if err != nil {
		return fault.Within(err, "%s, line %d", f.path, line)
	}
	if at > 0 {
		in.Notices = append(in.Notices, fmt.Sprintf("%s: line %d is the header, and those above it were left out", f.path, line))
	}
	return in.name(distinctNames(names))
}

// header returns the names of the columns, and which record has them. Unless the user
// has said that there is one, it must not look like data.
func (g grid) header(promised bool) (names []string, at int, err error) {
	width := 1
	for _, fields := range g.records {
		if len(fields) == g.width {
			width = max(width, filled(fields))
		}
	}
	for at, fields := range g.records {
		named, hasValues := 0, slices.ContainsFunc(fields, looksLikeValue)
		for _, field := range fields {
			if strings.TrimSpace(field) != "" {
				named++
			}
		}
		switch {
		case g.isCommentLine(at):
		case len(fields) < width || 2*named <= width && (width > 2 || strings.TrimSpace(fields[0]) != ""):
		case !hasValues || promised || named == width && g.namesValues(at):
			return fields[:max(width, filled(fields))], at, nil
		case named >= width:
			return fields, at, fault.New(fault.BadFile, "%.100q could be a header or data", strings.Join(fields, ", ")).
				WithHint("add HEADER true or HEADER false")
		}
	}
	return nil, 0, fault.New(fault.BadFile, "no line looks like a header").WithHint("add HEADER false, or DELIMITER")
}

// isCommentLine reports whether a record starts with # and is not a header such as "#id,name".
func (g grid) isCommentLine(index int) bool {
	if !isComment(g.records[index]) || index+1 == len(g.records) {
		return false
	}
	next := g.records[index+1]
	hasData := !isComment(g.records[len(g.records)-1])
	isProse := strings.HasPrefix(g.records[index][0], "# ") && !slices.ContainsFunc(next, looksLikeValue)
	return isProse || isAnnotation(g.records[index]) || isComment(next) && hasData || g.namesValues(index+1)
}

// namesValues reports whether a record has a word above what is a value in all the next few.
func (g grid) namesValues(at int) bool {
	below := g.records[at+1 : min(at+11, len(g.records))]
	for i, field := range g.records[at] {
		if field = strings.TrimSpace(field); len(below) > 0 && field != "" && !isDigit(field[0]) && !spellsNull(field) && !looksLikeValue(field) &&
			!slices.ContainsFunc(below, func(fields []string) bool { return i >= len(fields) || !looksLikeValue(fields[i]) }) {
			return true
		}
	}
	return false
}

// looksLikeValue reports whether a field is a number or a date.
func looksLikeValue(field string) bool {
	p := profile{notBoolean: true}
	p.observe(&column.Vector{Type: column.String, Strings: []string{field}})
	return !p.isText && strings.ContainsAny(field, "0123456789")
}
