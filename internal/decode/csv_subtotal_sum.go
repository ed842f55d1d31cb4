package decode

import (
	"math"
	"strconv"
	"strings"
)

// maxSubtotalRows bounds the rows that are added up to test one subtotal.
const maxSubtotalRows = 200

// mayBeSum reports whether some amount in fields may be the sum of its column over the last few
// lines of earlier. It is true if those lines are too many to tell, or go on before earlier
// because that does not start at the file's first row.
func (c *csvFile) mayBeSum(fields []string, earlier []byte, startsFile bool) bool {
	// A column has one sum for a decimal point, and one for a decimal comma.
	sums := make([][2]float64, len(fields))
	s := splitter{syntax: c.syntax, data: earlier}
	end := len(earlier)
	for rowCount := 1; rowCount <= maxSubtotalRows; rowCount++ {
		for end > 0 && s.isBlank(earlier[end-1]) {
			end--
		}
		if end == 0 {
			return !startsFile
		}
		start := s.lastLineEnd(0, end)
		row := c.firstRecord(earlier[:end], start)
		end = start
		if isSubtotalRow(row) {
			continue
		}
		for i := range min(len(row), len(fields)) {
			for convention, mark := range ".," {
				addend, _ := parseAmount(row[i], mark)
				sums[i][convention] += addend
				total, decimals := parseAmount(fields[i], mark)
				// Each row may have been rounded for display.
				tolerance := 0.0
				if decimals > 0 {
					tolerance = float64(rowCount) / 2 / math.Pow10(decimals)
				}
				if decimals >= 0 && math.Abs(sums[i][convention]-total) <= tolerance {
					return true
				}
			}
		}
	}
	return true
}

func isSubtotalRow(fields []string) bool {
	index := findLabel(fields)
	if index < 0 {
		return false
	}
	_, ok := cutSubtotalLabel(fields[index])
	return ok
}

// parseAmount returns the number in field, whose decimal separator is mark, and its count of
// decimal places. That count is -1 if field has no number.
func parseAmount(field string, mark rune) (amount float64, decimals int) {
	plain := strings.Map(func(r rune) rune {
		switch {
		case r == mark:
			return '.'
		case '0' <= r && r <= '9':
			return r
		}
		return -1
	}, field)
	amount, err := strconv.ParseFloat(plain, 64)
	if err != nil {
		return 0, -1
	}
	if strings.ContainsAny(field, "-−(") {
		amount = -amount
	}
	_, fraction, _ := strings.Cut(plain, ".")
	return amount, len(fraction)
}
