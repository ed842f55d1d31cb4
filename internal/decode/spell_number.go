package decode

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/format"
)

// eitherMark is the decimal separator of a column whose own values do not show it,
// in a file that may have decimal commas: there even 1.234 is ambiguous.
const eitherMark = '?'

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutDigits returns the digits that lead s, and what follows them.
func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

// appendNumber respells a number whose decimal separator is mark, or unknown if that
// is 0. If it could be misread, what is appended is no number.
func appendNumber(dst []byte, s string, mark byte, integer bool) (_ []byte, ok bool) {
	start, settled := len(dst), mark == '.' || mark == ','
	if !settled {
		shown := shownMark(s)
		if shown == ',' && mark == 0 || shown == 0 && strings.ContainsAny(s, ".,") && (mark != 0 || strings.Contains(s, ",")) {
			return append(dst, '?'), true
		}
		if mark = shown; shown == 0 {
			mark = '.'
		}
	}
	if dst, ok = appendUngrouped(dst, s, mark); !ok {
		if mark == ',' && strings.Contains(s, ".") {
			return append(dst, '?'), true
		}
		return dst, false
	}
	if integer && bytes.ContainsAny(dst[start:], "eE") {
		// From twelve digits on, a spreadsheet writes an exponent and drops the last of them.
		if f, err := strconv.ParseFloat(borrow(dst[start:]), 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1e11 {
			dst = strconv.AppendInt(dst[:start], int64(f), 10)
		}
		return dst, true
	}
	// pandas writes 3.0 in a column of integers that has a gap. With three zeros,
	// the point could separate thousands.
	whole, zeros, _ := strings.Cut(borrow(dst[start:]), ".")
	if integer && whole != "" && (settled || len(zeros) != 3) && strings.Trim(zeros, "0") == "" {
		dst = dst[:start+len(whole)]
	}
	return dst, true
}

// appendUngrouped writes a number with a point, a plain minus, and nothing between
// thousands. It fails unless the groups are of three digits, or as in 12,34,567.
func appendUngrouped(dst []byte, s string, mark byte) (_ []byte, ok bool) {
	start := len(dst)
	switch r, size := utf8.DecodeRuneInString(s); {
	case r == '-', r == '−':
		dst, s = append(dst, '-'), s[size:]
	case r == '+':
		s = s[size:]
	case r == '(' && strings.HasSuffix(s, ")"): // as accounts write a debit
		dst, s = append(dst, '-'), s[1:len(s)-1]
	case strings.HasSuffix(s, "-"):
		dst, s = append(dst, '-'), s[:len(s)-1]
	}
	first, s := cutDigits(s)
	dst = append(dst, first...)
	separator, size := utf8.DecodeRuneInString(s)
	if separator != rune(mark) && strings.ContainsRune(".,' \u00a0\u202f\u2009’", separator) {
		last, between := "", s[:size]
		for ok = first != "" && first[0] != '0' && len(first) <= 3; ok && strings.HasPrefix(s, between); ok = len(last) == 2 || len(last) == 3 {
			last, s = cutDigits(s[size:])
			dst = append(dst, last...)
		}
		if len(last) != 3 {
			return dst[:start], false
		}
	}
	if s != "" && s[0] == mark {
		var fraction string
		fraction, s = cutDigits(s[1:])
		dst = append(append(dst, '.'), fraction...)
	}
	if s != "" && s[0]|0x20 != 'e' {
		return dst[:start], false
	}
	return append(dst, s...), true
}

// shownMark returns the only decimal separator with which s is a number, or else 0.
func shownMark(s string) byte {
	var scratch [64]byte
	_, point := appendUngrouped(scratch[:0], s, '.')
	_, comma := appendUngrouped(scratch[:0], s, ',')
	switch {
	case point == comma:
		return 0
	case point:
		return '.'
	}
	return ','
}

// numberHint says why the separators of a number were refused, if they were.
func numberHint(s string, spelling format.Spelling) string {
	mark := spelling.Decimal
	s, symbol := cutCurrency(s)
	switch {
	case strings.Contains(s, "%"):
		return "a number cannot have a percent sign: remove it, or declare the column text"
	case symbol != "" && spelling.Currencies == nil:
		return "only COPY reads currency symbols: remove it, or declare the column text"
	case s == "-":
		return "if a dash is a missing value, add NULL '-'"
	}
	if strings.Trim(s, "+-0123456789,. ") != "" || !strings.ContainsAny(s, ".,") {
		return ""
	}
	switch shown, settled := shownMark(s), mark == '.' || mark == ','; {
	case settled && shown != 0 && shown != mark:
		return "the column's decimal separator is '" + string(mark) + "'; DECIMAL_SEPARATOR sets it"
	case settled, shown == '.':
		return ""
	case shown == ',':
		return "for a decimal comma, add DECIMAL_SEPARATOR ','"
	}
	return "the separator is ambiguous, as it could mark decimals or thousands: add DECIMAL_SEPARATOR '.' or ','"
}
