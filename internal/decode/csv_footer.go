package decode

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/fault"
)

var totalLabel = regexp.MustCompile(`^(?i:(grand |sub-?)?totals?|sum|summe|gesamt(ergebnis|summe)?)\s*:?$`)

// dropFooter takes a last line that is no data off a file's last chunk, which starts
// at line: PostgreSQL's end marker, or a spreadsheet's row of totals.
func (c *csvFile) dropFooter(chunk []byte, line int) ([]byte, error) {
	start := c.lastRecord(chunk)
	if c.verbatim && string(bytes.TrimRight(chunk[start:], "\r\n")) == `\.` {
		return chunk[:start], nil
	}
	declared := c.opts.TotalRow
	if c.loadsTotals() {
		return chunk, nil
	}
	fields := c.firstRecord(chunk, start)
	label := findLabel(fields)
	if label < 0 {
		return chunk, nil
	}
	line += countLines(chunk[:start])
	if declared == nil {
		if !totalLabel.MatchString(strings.TrimSpace(fields[label])) {
			return chunk, nil
		}
		switch possible, certain := c.isTotal(fields, label); {
		case !possible:
			return chunk, nil
		case !certain:
			return nil, c.locate(fault.New(fault.BadFile, "the last row, %q, could be data or a row of totals", fields[label]).
				WithHint("add TOTAL_ROW true to leave it out, or TOTAL_ROW false to load it"), line)
		}
	}
	c.notices = append(c.notices, fmt.Sprintf("%s, line %d: the row of totals was left out", c.path, line))
	return chunk[:start], nil
}

// loadsTotals reports whether rows of totals are read as data.
func (c *csvFile) loadsTotals() bool {
	if c.opts.TotalRow == nil {
		return c.verbatim
	}
	return !*c.opts.TotalRow
}

// isTotal judges a row whose label, its first field that is not blank, names a total.
// Totals are a label and numbers. They cannot be data if the label is in no column
// of text, or if the row has no time.
func (c *csvFile) isTotal(fields []string, label int) (possible, certain bool) {
	for i, field := range c.declared {
		at := c.positions[i]
		blank := at >= len(fields) || strings.TrimSpace(fields[at]) == ""
		switch {
		case at == label:
			certain = certain || field.Type.IsNumber() || field.Type.IsDatetime()
		case blank:
			certain = certain || field.Type.OnTimeline()
		case !field.Type.IsNumber() && (field.Type.IsDatetime() || !hasOnlyAmounts(fields[at:at+1])):
			return false, false
		}
	}
	return true, certain
}
