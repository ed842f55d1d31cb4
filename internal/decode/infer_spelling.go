package decode

import (
	"regexp"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// digits is the room that some numbers need.
type digits struct {
	whole, scale, significant int
	// float marks an exponent, NaN or an infinity, and big an integer past bigint.
	float, big, invalid bool
}

// measure returns the digits of a number whose decimal separator is mark. A code such as 007
// is invalid, and so is a rare spelling such as 3-, (3) or 1 234.
func measure(s string, mark byte) (d digits) {
	if !isDigit(s[len(s)-1]) {
		s = strings.TrimPrefix(strings.ToLower(s), "-")
		return digits{float: true, invalid: s != "nan" && s != "inf" && s != "infinity"}
	}
	var scratch [64]byte
	plain, ok := appendUngrouped(scratch[:0], s, mark)
	whole, rest := cutDigits(strings.TrimPrefix(borrow(plain), "-"))
	fraction, exponent := cutDigits(strings.TrimPrefix(rest, "."))
	isCode := len(whole) > 1 && whole[0] == '0' || s[0] == '+' && len(whole) > 7 // as in a telephone number
	isRare := len(plain) != len(s) && strings.Trim(s, "0123456789+-.,eE") != ""
	d.invalid, d.float = !ok || isCode || isRare || len(whole)+len(fraction) == 0, exponent != ""
	d.big = len(whole) > 19 || len(whole) == 19 && whole > "9223372036854775807"
	trimmed := strings.TrimRight(fraction, "0")
	d.whole, d.significant = len(whole), len(whole)+len(trimmed)
	d.scale = max(len(trimmed), min(len(fraction), 1)) // 5.0 is not written as an integer
	if whole == "0" || whole == "" {
		d.significant = len(strings.TrimLeft(trimmed, "0"))
	}
	return d
}

func isBoolean(s string) bool {
	return s == "t" || s == "f" || strings.EqualFold(s, "true") || strings.EqualFold(s, "false")
}

// longDate matches 2024/3/1, 1 Mar 2024, 01-Mar-2024 and March 1, 2024, perhaps after a weekday.
var longDate = regexp.MustCompile(`^(?i:\d{4}[/-]\d\d?[/-]\d\d?|([a-z]{3,9},? )?(\d\d?[ -][a-z]{3,9}[ -]|[a-z]{3,9}\.? \d\d?,? )\d{4})`)

// classifyDate reports whether s is a date in a common spelling, and whether it has a time
// of day and a zone. With hasOrder, DATE_ORDER says that values such as 1.2.24 are dates.
func classifyDate(s string, hasOrder bool) (ok, clock, zone bool) {
	var rest string
	switch d, short := cutShortDate(s); {
	case short:
		isCommon := d.separator == '/' || !isDigit(d.middle[0]) || len(d.last) == 4 || d.isDayFirstCandidate()
		rest, ok = d.rest, hasOrder || isCommon && (d.separator != ' ' || !isDigit(d.middle[0]))
	case len(s) >= 10 && s[4] == '-' && s[7] == '-': // avoids the regular expression
		rest, ok = s[10:], true
	default:
		date := longDate.FindString(s)
		rest, ok = s[len(date):], date != ""
	}
	clock, zone = classifyClock(strings.TrimLeft(rest, " T,"))
	return ok && (clock || rest == ""), clock, zone
}

// classifyClock reports whether s starts with hours and minutes, and whether a zone follows.
func classifyClock(s string) (clock, zone bool) {
	hour, rest := cutDigits(s)
	clock = hour != "" && len(hour) <= 2 && len(rest) >= 3 && rest[0] == ':' && isDigit(rest[2])
	return clock, strings.TrimLeft(rest, "0123456789:., apmAPM") != ""
}

// fitsInferredType reports whether s has a common spelling of t, and t keeps all of it.
func fitsInferredType(t column.Type, s string, spelling *format.Spelling) bool {
	switch {
	case t.IsNumber():
		d := measure(s, '.')
		if d.invalid || spelling.Decimal == ',' {
			d = measure(s, ',')
		}
		// The parser of integers refuses a fraction itself.
		return !d.invalid && (t == column.Float64 || !d.float && (t == column.Int64 || d.scale <= max(int(t.Scale), 1)))
	case t.OnTimeline():
		ok, clock, zone := classifyDate(s, spelling.DateOrder != "")
		return ok && (!clock || t != column.Date) && (!zone || t.Kind == column.KindTimestampTZ)
	case t.Kind == column.KindTime:
		clock, zone := classifyClock(s)
		return clock && !zone
	}
	return t != column.Boolean || isBoolean(s)
}

// checkExact marks the values that an inferred type would take, but not as they are written.
func checkExact(field column.Field, text *column.Vector, spelling format.Spelling, bad *badRows) {
	isNumber := field.Type.IsNumber()
	for row, s := range text.Strings {
		if _, rest := cutDigits(s); text.IsNull(row) || isNumber && rest == "" && (len(s) < 2 || s[0] != '0') {
			continue
		}
		if s = strings.TrimSpace(s); s != "" && !fitsInferredType(field.Type, s, &spelling) {
			bad.addValue(row, field.Name, fault.New(fault.BadText, "%.100q does not fit type %s", s, field.Type.SQL()))
		}
	}
}
