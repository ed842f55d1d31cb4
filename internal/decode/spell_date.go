package decode

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// shortDate is a date that does not start with a whole year, such as 3/4/2024 or 01-Mar-24.
type shortDate struct {
	first, middle, last string
	separator           byte
	// rest is what follows the date.
	rest string
}

func cutShortDate(s string) (d shortDate, ok bool) {
	d.first, s = cutDigits(s)
	if d.first == "" || len(d.first) > 2 || s == "" || strings.IndexByte("/.- ", s[0]) < 0 {
		return d, false
	}
	d.separator = s[0]
	if d.middle, s, ok = strings.Cut(s[1:], s[:1]); !ok || d.middle == "" {
		return d, false
	}
	d.last, d.rest = cutDigits(s)
	return d, len(d.last) == 2 || len(d.last) == 4 && isDigit(d.middle[0])
}

// orderSet is a set of orders of day, month and year.
type orderSet uint8

const (
	dayFirst orderSet = 1 << iota
	monthFirst
	yearFirst
	allOrders = dayFirst | monthFirst | yearFirst
)

// getOnlyOrder returns the value of DATE_ORDER for a set of one order, or else "".
// A year of two digits is never assumed to come first.
func (s orderSet) getOnlyOrder() string {
	switch s {
	case dayFirst:
		return "dmy"
	case monthFirst:
		return "mdy"
	}
	return ""
}

// getOrders returns the orders in which d has a month up to 12 and a day up to 31.
func (d shortDate) getOrders() (orders orderSet) {
	first, _ := strconv.Atoi(d.first)
	last, _ := strconv.Atoi(d.last)
	middle := 0
	if isDigit(d.middle[0]) {
		middle, _ = strconv.Atoi(d.middle)
		if first <= 12 && middle <= 31 {
			orders |= monthFirst
		}
	}
	if middle <= 12 && first <= 31 {
		orders |= dayFirst
	}
	if middle <= 12 && last <= 31 && len(d.first) == 2 && len(d.last) == 2 {
		orders |= yearFirst
	}
	return orders
}

// isDayFirstCandidate tells 1.3.2024 and 01.03.24 from a version such as 1.3.24, or an IP address.
func (d shortDate) isDayFirstCandidate() bool {
	isPadded := len(d.first) == 2 && len(d.middle) == 2
	return (isPadded || len(d.last) == 4) && !strings.HasPrefix(d.rest, ".") && d.getOrders()&dayFirst != 0
}

// narrowOrder adds to excluded the orders in which s is no date, unless that would leave none.
// It returns the only order that is left, or "".
func narrowOrder(excluded *orderSet, s string) string {
	if d, short := cutShortDate(s); short && d.getOrders()&^*excluded != 0 {
		*excluded |= allOrders &^ d.getOrders()
	}
	return (allOrders &^ *excluded).getOnlyOrder()
}

// appendDate respells a date or timestamp that SQL would not take, if it can.
// A count of nanoseconds is truncated to a tick of type t.
func appendDate(dst []byte, s string, t column.Type, spelling format.Spelling) (_ []byte, ok bool) {
	// A spreadsheet that writes 1.70142E+12 has dropped the last digits.
	if spelling.Epoch != 0 && !strings.Contains(s, "E+") {
		if whole, fraction, ok := cutCount(expandExponent(s)); ok {
			return appendEpoch(dst, whole, fraction, spelling.Epoch, t), true
		}
	}
	d, ok := cutShortDate(s)
	if !ok {
		return appendWeekDate(dst, s)
	}
	year, month, day := d.last, d.middle, d.first
	order := spelling.DateOrder
	if order == "" {
		order = d.getOrders().getOnlyOrder()
	}
	switch {
	case order == "mdy" && isDigit(month[0]):
		month, day = day, month
	case order == "ymd" && len(year) == 2:
		year, day = day, year
	case order == "dmy", day == month && d.getOrders()&yearFirst == 0:
	default:
		return dst, false
	}
	// The centuries are PostgreSQL's.
	if len(year) == 2 && year < "70" {
		dst = append(dst, "20"...)
	} else if len(year) == 2 {
		dst = append(dst, "19"...)
	}
	dst = append(append(dst, year...), '-')
	dst = append(append(dst, month...), '-')
	return append(append(dst, day...), d.rest...), true
}

// appendWeekDate respells ISO 8601's 2024-W09-5 or 2024W095.
func appendWeekDate(dst []byte, s string) (_ []byte, ok bool) {
	digits, s := cutDigits(s)
	s, ok = strings.CutPrefix(strings.TrimPrefix(s, "-"), "W")
	if !ok || len(digits) != 4 || len(s) < 3 {
		return dst, false
	}
	year, _ := strconv.Atoi(digits)
	week, _ := strconv.Atoi(s[:2])
	weekday, rest := cutDigits(strings.TrimPrefix(s[2:], "-"))
	day, _ := strconv.Atoi(weekday)
	// The first week is the one with 4 January in it.
	fourth := time.Date(year, 1, 4, 0, 0, 0, 0, time.UTC)
	date := fourth.AddDate(0, 0, 7*(week-1)+day-1-(int(fourth.Weekday())+6)%7)
	if y, w := date.ISOWeek(); y != year || w != week || day < 1 || day > 7 {
		return dst, false
	}
	return append(date.AppendFormat(dst, time.DateOnly), rest...), true
}

// cutCount takes apart a plain decimal number.
func cutCount(s string) (whole, fraction string, ok bool) {
	whole, fraction, _ = strings.Cut(s, ".")
	digits, rest := cutDigits(strings.TrimPrefix(whole, "-"))
	_, more := cutDigits(fraction)
	return whole, fraction, digits != "" && rest == "" && more == ""
}

// expandExponent writes a number such as 1.7014212E9 without its exponent, exactly.
// It returns any other text as it is.
func expandExponent(s string) string {
	const maxExponent = 19 // of an int64
	index := strings.IndexAny(s, "eE")
	if index < 0 {
		return s
	}
	whole, fraction, ok := cutCount(s[:index])
	exponent, err := strconv.Atoi(s[index+1:])
	if !ok || err != nil || exponent < 0 || exponent > maxExponent {
		return s
	}
	if exponent < len(fraction) {
		return whole + fraction[:exponent] + "." + fraction[exponent:]
	}
	return whole + fraction + strings.Repeat("0", exponent-len(fraction))
}

func appendEpoch(dst []byte, whole, fraction string, unit time.Duration, t column.Type) []byte {
	n, err := strconv.ParseInt(whole, 10, 64)
	var nanos int64
	for i, worth := 0, int64(unit)/10; i < len(fraction); i, worth = i+1, worth/10 {
		nanos += int64(fraction[i]-'0') * worth
	}
	if whole[0] == '-' {
		nanos = -nanos
	}
	perSecond := int64(time.Second / unit)
	if seconds := n / perSecond; err == nil && seconds >= firstEpochSecond && seconds <= lastEpochSecond {
		at := time.Unix(seconds, n%perSecond*int64(unit)+nanos).UTC()
		if unit == time.Nanosecond {
			at = at.Truncate(time.Second / time.Duration(t.TicksPerSecond()))
		}
		return at.AppendFormat(dst, time.RFC3339Nano)
	}
	return append(dst, '?')
}

// A count must fall in the years 1 to 9999, which shows up milliseconds taken for seconds.
const firstEpochSecond, lastEpochSecond = -62135596800, 253402300799

// fromEpoch turns integers that count units since 1970 into dates or timestamps, in
// place and in UTC. A row that does not fit is added to bad.
func fromEpoch(v *column.Vector, field column.Field, unit time.Duration, bad *badRows) {
	t := field.Type
	v.Type = t
	perSecond, perTick := int64(time.Second/unit), int64(time.Second)/t.TicksPerSecond()
	step := int64(math.Pow10(9 - int(t.Precision)))
	first, last := int64(firstEpochSecond), int64(lastEpochSecond)
	if perTick == 1 {
		first, last = math.MinInt64/int64(time.Second), math.MaxInt64/int64(time.Second)-1
	}
	for i, n := range v.Ints {
		seconds, nanos := n/perSecond, n%perSecond*int64(unit)
		if nanos < 0 {
			seconds, nanos = seconds-1, nanos+1e9
		}
		nanos -= nanos % perTick
		switch {
		case v.IsNull(i):
		case seconds < first || seconds > last:
			bad.addValue(i, field.Name, fault.New(fault.DatetimeOverflow, "%d is out of range for type %s", n, t.SQL()).WithHint(unitHint))
			v.MakeNulls()[i] = true
		case t.Kind == column.KindDate:
			v.Ints[i] = (seconds-firstEpochSecond)/86400 + firstEpochSecond/86400
		default:
			v.Ints[i] = seconds*t.TicksPerSecond() + (nanos+step/2)/step*step/perTick
		}
	}
}

const (
	epochHint = "for a count since 1970, add EPOCH_UNIT 's', 'ms', 'us' or 'ns'"
	unitHint  = "is EPOCH_UNIT right?"
)

// dateHint names the option that settles a date which was refused, if one does.
func dateHint(s string, spelling format.Spelling) string {
	whole, _, count := cutCount(expandExponent(s))
	d, short := cutShortDate(s)
	switch {
	case count && spelling.Epoch == 0 && len(whole) == 5:
		return "this looks like a spreadsheet's count of days: give the cells a date format before saving"
	case count && spelling.Epoch == 0:
		return epochHint
	case count && strings.Contains(s, "E+"):
		return "a spreadsheet drops digits when it writes an exponent: give the cells a number format before saving"
	case count:
		return unitHint
	case !short:
		return ""
	case spelling.DateOrder != "":
		return "the column's dates are in the order '" + spelling.DateOrder + "'; DATE_ORDER sets it"
	case len(d.last) == 2:
		return "the order of day, month and year is ambiguous: add DATE_ORDER 'dmy', 'mdy' or 'ymd'"
	}
	return "the order of day and month is ambiguous: add DATE_ORDER 'dmy' or 'mdy'"
}
