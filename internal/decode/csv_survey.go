package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/format"
)

// survey returns the spelling of each declared column. What the options leave open
// is settled by the first values in the head of the file that can be read in only
// one way, such as 25/12/2024 or 12,5. A later value that disagrees is an error.
func (c *csvFile) survey(head []byte, ended bool) []format.Spelling {
	spellings := c.opts.GetSpellings(c.declared.Names())
	if c.verbatim {
		return spellings
	}
	if !ended {
		head = head[:c.lastRecord(head)]
	}
	commaLocale := c.opts.Decimal == 0 && c.suggestsDecimalComma(head)
	commas := commaLocale || bytes.IndexByte(head, ',') >= 0 && (c.Delimiter != ',' || bytes.IndexByte(head, c.Quote) >= 0)
	open := slices.DeleteFunc(c.declared.Positions(), func(i int) bool {
		t := c.declared[i].Type
		needsDecimal := t.IsNumber() && commas && spellings[i].Decimal == 0
		needsOrder := t.OnTimeline() && spellings[i].DateOrder == ""
		return !needsDecimal && !needsOrder
	})
	excluded := make([]orderSet, len(c.declared))
	var fields []string
	for s, row := c.split(head), 0; len(open) > 0 && s.nextRecord(); row++ {
		var err error
		if fields, err = s.record(fields[:0]); err != nil || len(fields) < c.least {
			continue
		}
		open = slices.DeleteFunc(open, func(i int) (settled bool) {
			value := strings.TrimSpace(fields[c.positions[i]])
			if c.declared[i].Type.IsNumber() {
				if strings.ContainsAny(value, ".,") {
					number, _ := cutCurrency(value)
					spellings[i].Decimal = shownMark(number)
				}
				return spellings[i].Decimal != 0 || row >= column.BatchRows
			}
			spellings[i].DateOrder = narrowOrder(&excluded[i], value)
			_, short := cutShortDate(value)
			return spellings[i].DateOrder != "" || !short && value != "" && isDigit(value[0])
		})
	}
	c.tell(spellings)
	hasMark := func(mark byte) bool {
		return slices.ContainsFunc(spellings, func(s format.Spelling) bool { return s.Decimal == mark })
	}
	if hasMark(',') || commaLocale && !hasMark('.') {
		for i := range spellings {
			if spellings[i].Decimal == 0 {
				spellings[i].Decimal = eitherMark
			}
		}
	}
	return spellings
}

// suggestsDecimalComma reports whether the file may come from a locale in which 1.234 is an
// integer: it has semicolons, or its first rows have 25.03.2024 or an unquoted 12,5 in any field.
func (x syntax) suggestsDecimalComma(head []byte) bool {
	const rowCount = 20
	if x.Delimiter == ';' {
		return true
	}
	var fields []string
	for s, row := x.split(head), 0; row < rowCount && s.nextRecord(); row++ {
		fields, _ = s.record(fields[:0]) // the reader reports a malformed record
		for _, field := range fields {
			field = strings.TrimSpace(field)
			date, short := cutShortDate(field)
			if short && date.separator == '.' && date.isDayFirstCandidate() {
				return true
			}
			if x.Delimiter != ',' && strings.Contains(field, ",") && shownMark(field) == ',' {
				return true
			}
		}
	}
	return false
}

// tell gives notice of what a survey found, unless it is what SQL assumes.
func (c *csvFile) tell(spellings []format.Spelling) {
	var found []string
	for _, i := range c.wanted {
		if s := spellings[i]; s.DateOrder != c.opts.DateOrder {
			found = append(found, fmt.Sprintf("%q has dates in the order '%s'", c.declared[i].Name, s.DateOrder))
		} else if s.Decimal == ',' && c.opts.Decimal == 0 {
			found = append(found, fmt.Sprintf("%q has decimal commas", c.declared[i].Name))
		}
	}
	if found != nil {
		c.notices = append(c.notices, fmt.Sprintf("%s: its values show that %s", c.path, strings.Join(found, ", and ")))
	}
}
