package column

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/zoned"
)

const daySeconds = 86400

// TimeRange returns the least and greatest value of a date, time or timestamp
// type: PostgreSQL's, or the whole seconds that fit in 64 bits if they are fewer.
func (t Type) TimeRange() (first, last int64) {
	const firstDay, lastDay = -2440588, 2145042905 // 4714-11-24 BC and 5874897-12-31
	switch {
	case t.Kind == KindDate:
		return firstDay, lastDay
	case t.Kind == KindTime:
		return 0, daySeconds * 1e6
	case t.TicksPerSecond() == 1e9:
		return -9_223_372_036e9, 9_223_372_036e9
	}
	return firstDay * daySeconds * 1e6, 9_223_372_036_854e6
}

// moment is a date, a time of day and an offset from UTC, as they were written.
type moment struct {
	year, month, day            int
	hour, minute, second, nanos int
	offset                      int // seconds east of UTC
	// zone is a name that was written in place of an offset.
	zone string

	hasYear, hasMonth, hasDay, hasClock, hasOffset bool
	bc, hasMeridiem                                bool
}

func (m *moment) hasDate() bool { return m.hasYear && m.hasMonth && m.hasDay }
func (m *moment) days() int64   { return civil.Days(int64(m.year), m.month, m.day) }
func (m *moment) seconds() int  { return m.hour*3600 + m.minute*60 + m.second }

// ticks returns the fraction of a second in a type's unit, rounded to some digits.
func (m *moment) ticks(t Type, digits uint8) int64 {
	if m.nanos == 0 {
		return 0
	}
	ticks, held := int64(m.nanos), uint8(9)
	if t.TicksPerSecond() == 1e6 {
		// PostgreSQL goes through a float, which decides the ties.
		ticks, held = int64(math.RoundToEven(float64(m.nanos)/1e9*1e6)), 6
	}
	if digits == held {
		return ticks
	}
	step := powersOfTen[held-digits]
	return (ticks + step/2) / step * step
}

func parseDate(t Type, s string) (int64, error) {
	var m moment
	if err := m.read(t, s); err != nil {
		return 0, err
	}
	days := m.days()
	if first, last := t.TimeRange(); days < first || days > last {
		return 0, fault.New(fault.DatetimeOverflow, "date out of range: %s", quote(s))
	}
	return days, nil
}

func parseTime(t Type, s string) (int64, error) {
	var m moment
	if err := m.read(t, s); err != nil {
		return 0, err
	}
	return int64(m.seconds())*1e6 + m.ticks(t, 6), nil
}

func parseTimestamp(t Type, s string, zone *zoned.Table) (int64, error) {
	var m moment
	if err := m.read(t, s); err != nil {
		return 0, err
	}
	seconds := m.days()*daySeconds + int64(m.seconds())
	if t.Kind == KindTimestampTZ && m.hasOffset {
		seconds -= int64(m.offset)
	} else if t.Kind == KindTimestampTZ {
		seconds -= zone.WallOffset(seconds)
	}
	high, ticks := bits.Mul64(uint64(max(seconds, -seconds)), uint64(t.TicksPerSecond()))
	if first, last := t.TimeRange(); high != 0 || seconds < 0 && ticks > uint64(-first) || ticks >= uint64(last) {
		return 0, fault.New(fault.DatetimeOverflow, "timestamp out of range: %s", quote(s))
	}
	return seconds*t.TicksPerSecond() + m.ticks(t, t.Precision), nil
}

// read fills m from text that must hold the fields which type t needs.
func (m *moment) read(t Type, s string) error {
	rest := m.readISO(s)
	for rest != "" {
		if ok, hint := m.readField(&rest, t); hint != "" {
			return badSyntax(t, s).WithHint("%s", hint)
		} else if !ok {
			return badSyntax(t, s)
		}
	}
	dated := t.Kind != KindTime || m.hasYear || m.hasMonth || m.hasDay
	if dated && !m.hasDate() || t.Kind == KindTime && !m.hasClock {
		return badSyntax(t, s)
	}
	noYear := m.year == 0
	if m.bc {
		m.year = 1 - m.year
	}
	if dated && (noYear || m.month < 1 || m.month > 12 || m.day < 1 || m.day > civil.DaysInMonth(int64(m.year), m.month)) ||
		m.hour > 24 || m.minute > 59 || m.second > 60 || m.seconds()+min(m.nanos, 1) > daySeconds {
		return fault.New(fault.DatetimeOverflow, "date/time field value out of range: %s", quote(s))
	}
	if m.zone != "" {
		zone, err := zoned.Named(m.zone)
		if err != nil {
			return err
		}
		if dated {
			m.offset = int(zone.WallOffset(m.days()*daySeconds + int64(m.seconds())))
		}
	}
	return nil
}

// readISO reads a leading 2006-01-02 15:04:05 by position, which is several
// times quicker than field by field, and returns what is left.
func (m *moment) readISO(s string) scanner {
	if len(s) < 19 || s[4] != '-' || s[7] != '-' || s[10] != ' ' && s[10] != 'T' || s[13] != ':' || s[16] != ':' || isDigit(scanner(s).at(19)) {
		return scanner(s)
	}
	var worst byte
	pair := func(tens, units byte) int {
		worst = max(worst, tens-'0', units-'0')
		return int(tens-'0')*10 + int(units-'0')
	}
	m.year, m.month, m.day = pair(s[0], s[1])*100+pair(s[2], s[3]), pair(s[5], s[6]), pair(s[8], s[9])
	m.hour, m.minute, m.second = pair(s[11], s[12]), pair(s[14], s[15]), pair(s[17], s[18])
	if worst > 9 {
		*m = moment{}
		return scanner(s)
	}
	m.hasYear, m.hasMonth, m.hasDay, m.hasClock = true, true, true, true
	rest := scanner(s[19:])
	if m.nanos = rest.nanos(); rest == "Z" {
		m.hasOffset, rest = true, ""
	}
	return rest
}

// nanos reads a fraction of a second, if one is next.
func (s *scanner) nanos() int {
	if c := s.at(0); c != '.' && c != ',' || !isDigit(s.at(1)) {
		return 0
	}
	*s = (*s)[1:]
	digits := s.take(isDigit)
	digits = digits[:min(len(digits), 9)]
	n := 0
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n * int(powersOfTen[9-len(digits)])
}

// once marks a field as read, and reports whether it was unread until now.
func once(seen *bool) bool {
	first := !*seen
	*seen = true
	return first
}

// readField reads one field or separator. A hint explains a refusal.
func (m *moment) readField(s *scanner, t Type) (ok bool, hint string) {
	switch c := s.at(0); {
	case isDigit(c):
		return m.readNumber(s, t)
	case isLetter(c):
		return m.readWord(s)
	case (c == '+' || c == '-') && (m.hasClock || m.hasDate()):
		// Straight after a date, -10:00 could as well be a time of day.
		return m.readOffset(s) && (m.hasClock || c == '+'), ""
	case c == ' ' && s.at(1) == '-' && isDigit(s.at(2)) && m.hasDate():
		*s = (*s)[1:] // After a space it is an offset, as JDBC writes with every date.
		return m.readOffset(s), ""
	default:
		*s = (*s)[1:]
		return strings.IndexByte(" \t\r\n,-/.", c) >= 0, ""
	}
}

func (m *moment) readNumber(s *scanner, t Type) (ok bool, hint string) {
	const yearFirst = "the order of day, month and year is ambiguous: write the year first, as in 2024-03-31"
	n, width := s.number()
	next := s.at(0)
	switch {
	case next == ':':
		m.hour = n
		s.skip(':')
		if m.minute, width = s.number(); width > 0 && s.skip(':') {
			m.second, width = s.number()
			m.nanos = s.nanos()
		}
		return width > 0 && s.at(0) != '.' && once(&m.hasClock), ""
	case !m.hasMonth && (next == '-' || next == '/' || next == '.') && isDigit(s.at(1)) && (t.Kind != KindTime || width <= 4):
		if width < 3 {
			return false, yearFirst
		}
		s.skip(next)
		m.year, m.hasMonth = n, true
		if m.month, width = s.number(); width == 3 && s.at(0) != next {
			return m.setOrdinal(m.month) && once(&m.hasYear) && once(&m.hasDay), ""
		}
		ok = s.skip(next)
		m.day, width = s.number()
		return ok && width > 0 && once(&m.hasYear) && once(&m.hasDay), ""
	case width == 8:
		m.year, m.month, m.day = n/1e4, n/100%100, n%100
		return once(&m.hasYear) && once(&m.hasMonth) && once(&m.hasDay), ""
	case m.hasDate() || t.Kind == KindTime:
		switch width {
		case 1, 2:
			m.hour = n
		case 4:
			m.hour, m.minute = n/100, n%100
		case 6:
			m.hour, m.minute, m.second, m.nanos = n/1e4, n/100%100, n%100, s.nanos()
		default:
			return false, ""
		}
		return once(&m.hasClock), ""
	case width > 2:
		m.year = n
		return once(&m.hasYear), ""
	case m.hasDay:
		return false, yearFirst
	}
	m.day, m.hasDay = n, true
	return true, ""
}

// setOrdinal sets the date from the day of m's year, as in ISO 8601's 2024-061.
func (m *moment) setOrdinal(day int) bool {
	for m.month = 1; m.month < 12 && day > civil.DaysInMonth(int64(m.year), m.month); m.month++ {
		day -= civil.DaysInMonth(int64(m.year), m.month)
	}
	m.day = day
	return day >= 1 && day <= 31
}

// readOffset reads +hh, +hhmm, +hh:mm or +hh:mm:ss.
func (m *moment) readOffset(s *scanner) bool {
	west := s.minus()
	hours, width := s.number()
	var minutes, seconds int
	if width > 2 {
		hours, minutes = hours/100, hours%100
	} else if width > 0 && s.skip(':') {
		if minutes, width = s.number(); s.skip(':') {
			seconds, width = s.number()
		}
	}
	if m.offset = hours*3600 + minutes*60 + seconds; west {
		m.offset = -m.offset
	}
	return width > 0 && hours < 16 && minutes < 60 && seconds < 60 && once(&m.hasOffset)
}

var (
	monthNames   = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}
	weekdayNames = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

func (m *moment) readWord(s *scanner) (ok bool, hint string) {
	start := *s
	word := s.take(isLetter)
	is := func(name string) bool { return strings.EqualFold(word, name) }
	abbreviates := func(name string) bool { return len(word) >= 3 && is(name[:min(len(word), len(name))]) }
	switch {
	case word == "Z", is("z"), is("utc"), is("gmt"):
		return once(&m.hasOffset), ""
	case is("t"):
		return isDigit(s.at(0)) && !m.hasClock, ""
	case is("am"), is("pm"):
		ok = m.hasClock && m.hour <= 12 && once(&m.hasMeridiem)
		if m.hour %= 12; is("pm") {
			m.hour += 12
		}
		return ok, ""
	case is("bc"):
		return once(&m.bc), ""
	case is("epoch"):
		ok = *m == moment{}
		*m = moment{year: 1970, month: 1, day: 1, hasYear: true, hasMonth: true, hasDay: true, hasOffset: true}
		return ok, ""
	case is("ad"), slices.ContainsFunc(weekdayNames, abbreviates):
		return true, ""
	}
	if i := slices.IndexFunc(monthNames, abbreviates); i >= 0 {
		m.month = i + 1
		return once(&m.hasMonth), ""
	}
	*s = start
	if m.zone = s.take(func(c byte) bool { return c > ' ' }); isZoneName(m.zone) {
		return once(&m.hasOffset), ""
	}
	if m.hasClock {
		return false, "write a time zone as Z, an offset such as -05:00, or a name such as America/New_York"
	}
	return false, ""
}

// isZoneName reports whether a word is meant as the name of a zone. CET and its
// like are not: they could as well be abbreviations, which have no summer time.
func isZoneName(word string) bool {
	const longest = 64
	if len(word) <= 3 || len(word) > longest {
		return false
	}
	if strings.Contains(word, "/") {
		return true
	}
	_, err := zoned.Named(word)
	return err == nil
}
