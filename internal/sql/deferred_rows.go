package sql

import (
	"errors"
	"iter"
	"slices"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

const (
	// chunkTokens is how many tokens of an INSERT's rows are parsed at once, plus the rest of a row.
	chunkTokens = 4096
	// chunkPrefix makes a statement of a chunk.
	chunkPrefix = "INSERT INTO t VALUES "
)

// DeferredRows are the rows of a long INSERT after its first chunk. They are parsed a
// chunk at a time as they are read, so that no syntax tree holds them all.
type DeferredRows struct {
	// Count is the number of rows.
	Count int

	text string
	env  Environment
	// width is the number of values that each row must have.
	width  int
	chunks []byteRange
	// firstToken up to endToken are the rows' tokens, with the comma before them.
	firstToken, endToken int
}

// byteRange is the part of a statement's text from start up to end.
type byteRange struct{ start, end int }

// findValuesKeyword returns the index of the token VALUES in INSERT ... VALUES, or 0 for any other statement.
func (p *parser) findValuesKeyword() int {
	if !p.is(0, "insert") {
		return 0
	}
	index := p.until(0, "values", "select", "with", "table")
	if !p.is(index, "values") {
		return 0
	}
	return index
}

// findDeferredRows returns nil unless the statement is an INSERT of more than one chunk
// of VALUES. One with parameters is parsed whole, for [Prepared.Bind].
func (p *parser) findDeferredRows() *DeferredRows {
	if p.isChunk || len(p.tokens) <= chunkTokens || len(p.used) > 0 {
		return nil
	}
	keyword := p.findValuesKeyword()
	if keyword == 0 {
		return nil
	}
	d := &DeferredRows{text: p.text, env: p.env}
	chunkStart := keyword + 1
	// next is the token after a row: a comma, or the end of the list.
	next := keyword
	for next == keyword || p.is(next, ",") {
		if !p.is(next+1, "(") {
			return nil
		}
		closing := p.until(next+2, ")")
		if closing == len(p.tokens) {
			return nil
		}
		next = closing + 1
		if d.firstToken > 0 {
			d.Count++
		}
		if next-chunkStart < chunkTokens && p.is(next, ",") {
			continue
		}
		if d.firstToken == 0 {
			d.firstToken = next
		} else {
			d.chunks = append(d.chunks, byteRange{int(p.tokens[chunkStart].start), int(p.tokens[closing].end)})
		}
		chunkStart = next + 1
	}
	endsList := next == len(p.tokens) || p.isAny(next, ";", "on")
	if d.Count == 0 || !endsList {
		return nil
	}
	d.endToken = next
	return d
}

// Chunks yields the rows in order, some at a time. It ends after an error.
func (d *DeferredRows) Chunks() iter.Seq2[[][]expr.Expr, error] {
	return func(yield func([][]expr.Expr, error) bool) {
		for _, chunk := range d.chunks {
			rows, err := d.parseChunk(chunk)
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}

func (d *DeferredRows) parseChunk(chunk byteRange) ([][]expr.Expr, error) {
	offset := chunk.start - len(chunkPrefix)
	p := newParser(chunkPrefix+d.text[chunk.start:chunk.end], d.env)
	p.isChunk = true
	statement, err := p.parse()
	if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Position > 0 {
		failure.Position += offset
	}
	if err != nil {
		return nil, err
	}
	rows := statement.(*Insert).Rows
	for _, row := range rows {
		shiftPositions(row, offset)
	}
	if len(rows[0]) != d.width {
		return nil, newRowWidthError(rows[0])
	}
	return rows, nil
}

// shiftPositions adds offset to the positions of exprs and of their arguments.
func shiftPositions(exprs []expr.Expr, offset int) {
	for i := range exprs {
		e := &exprs[i]
		if e.Position > 0 {
			e.Position += offset
		}
		e.Args = slices.Clone(e.Args) // BETWEEN and CASE share an operand between calls.
		shiftPositions(e.Args, offset)
	}
}

func newRowWidthError(row []expr.Expr) error {
	return fault.New(fault.Syntax, "VALUES lists must all be the same length").At(row[0].Position)
}
