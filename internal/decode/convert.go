package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// converter turns a column of text into typed values, for every format. Beyond the
// spellings of SQL it takes those that files have. It keeps its memory between calls.
type converter struct {
	values, one column.Vector
	respelled   []string
	buffer      []byte
}

// convert returns the values, which are valid until the next call. A row that it
// cannot read is added to bad, and is NULL.
func (c *converter) convert(field column.Field, text *column.Vector, s format.Spelling, zone *time.Location, bad *badRows) *column.Vector {
	t := field.Type
	if s.Exact {
		checkExact(field, text, s, bad)
	}
	if s.Epoch != 0 && t.OnTimeline() {
		if _, err := c.values.Parse(column.Int64, text, nil); err == nil {
			fromEpoch(&c.values, field, s.Epoch, bad)
			return &c.values
		}
	} else if !changesMeaning(s, t, text) {
		if _, err := c.values.Parse(t, text, zone); err == nil {
			return &c.values
		}
	}
	plain := c.respell(field, text, s, bad)
	first, err := c.values.Parse(t, &plain, zone)
	for row := first; err != nil && row < len(plain.Strings); row++ {
		single := plain.Slice(row, row+1)
		if _, err := c.one.Parse(t, &single, zone); err != nil {
			bad.addValue(row, field.Name, explain(err, t, text.Strings[row], plain.Strings[row], s))
			c.values.Set(row, column.Null(t))
		} else {
			c.values.Set(row, c.one.Value(0))
		}
	}
	return &c.values
}

// changesMeaning reports whether s may give another meaning to values that SQL would take.
func changesMeaning(s format.Spelling, t column.Type, text *column.Vector) bool {
	if !t.IsNumber() || t.IsInteger() || s.Decimal == 0 || s.Decimal == '.' {
		return false
	}
	return slices.ContainsFunc(text.Strings, func(value string) bool { return strings.IndexByte(value, '.') >= 0 })
}

// respell writes numbers and dates as SQL has them, and leaves the rest to fail.
// It adds to bad an amount in a second currency.
func (c *converter) respell(field column.Field, text *column.Vector, s format.Spelling, bad *badRows) column.Vector {
	t, checkedSymbol := field.Type, ""
	c.respelled, c.buffer = append(c.respelled[:0], text.Strings...), c.buffer[:0]
	for i, value := range text.Strings {
		start, ok := len(c.buffer), false
		switch {
		case text.IsNull(i):
		case t.IsNumber():
			var symbol string
			c.buffer, symbol, ok = appendAmount(c.buffer, strings.TrimSpace(value), t, s)
			if !ok || symbol == "" || symbol == checkedSymbol {
				break
			}
			checkedSymbol = symbol
			if err := checkCurrency(s.Currencies, field.Name, symbol, value); err != nil {
				bad.addValue(i, field.Name, fatalError{err})
				checkedSymbol = ""
			}
		case t.OnTimeline():
			c.buffer, ok = appendDate(c.buffer, strings.TrimSpace(value), t, s)
		}
		if ok {
			c.respelled[i] = borrow(c.buffer[start:])
		}
	}
	return column.Vector{Type: column.String, Strings: c.respelled, Nulls: text.Nulls}
}

// explain makes an error show the value as it was written, and name any option that settles it.
func explain(err error, t column.Type, written, respelled string, s format.Spelling) error {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	e.Message = strings.Replace(e.Message, strconv.Quote(respelled), strconv.Quote(written), 1)
	if written = strings.TrimSpace(written); t.IsNumber() && e.Code == fault.BadText {
		e.Hint = cmp.Or(numberHint(written, s), e.Hint)
	} else if t.OnTimeline() {
		e.Hint = cmp.Or(dateHint(written, s), e.Hint)
	}
	return e
}

// badRows gathers the faults of one batch, to fail with the earliest or set all aside.
type badRows struct {
	faults []badRow
	good   []uint32
}

type badRow struct {
	row int
	// column is empty if the fault is the whole row's.
	column string
	err    error
}

// add marks a row. Of its faults, the first to be added is reported.
func (b *badRows) add(row int, err error) { b.addValue(row, "", err) }

func (b *badRows) addValue(row int, column string, err error) {
	b.faults = append(b.faults, badRow{row, column, err})
}

// fatalError is an error in one row that ON_ERROR ignore cannot skip, because it leaves
// other rows in doubt.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// within puts a place, such as a file and line, in front of the fault.
func (r badRow) within(place string) error {
	if r.column != "" {
		place = fmt.Sprintf("%s, column %q", place, r.column)
	}
	if fatal, ok := errors.AsType[fatalError](r.err); ok {
		return fatalError{fault.Within(fatal.error, "%s", place)}
	}
	return fault.Within(r.err, "%s", place)
}

// settle hands each bad row to refuse, in order, up to its first error. It returns
// the other rows, and is then ready for the next batch.
func (b *badRows) settle(batch *column.Batch, refuse func(badRow) error) (*column.Batch, error) {
	if len(b.faults) == 0 {
		return batch, nil
	}
	slices.SortStableFunc(b.faults, func(x, y badRow) int { return x.row - y.row })
	faults := slices.CompactFunc(b.faults, func(x, y badRow) bool { return x.row == y.row })
	b.faults, b.good = b.faults[:0], b.good[:0]
	for row := range batch.Rows {
		if len(faults) == 0 || faults[0].row != row {
			b.good = append(b.good, uint32(row))
		} else if err := refuse(faults[0]); err != nil {
			return nil, err
		} else {
			faults = faults[1:]
		}
	}
	kept := column.NewBatch(batch.Types())
	kept.Take(batch, b.good)
	return kept, nil
}

// spellRow stands in for the text of a bad row that never had any.
func spellRow(batch *column.Batch, row int, zone *time.Location) (text []byte) {
	for i, v := range batch.Columns {
		if i > 0 {
			text = append(text, ',')
		}
		if !v.IsNull(row) {
			text = v.Value(row).AppendText(text, zone)
		}
	}
	return text
}

// reject sets a bad row aside if the options say so, and else returns its error.
func reject(opts *Options, err error, raw []byte) error {
	if fatal, ok := errors.AsType[fatalError](err); ok {
		return fatal.error
	}
	if opts.Reject == nil {
		return err
	}
	opts.Reject(err.Error(), strings.ToValidUTF8(string(raw), "\ufffd"))
	return nil
}
