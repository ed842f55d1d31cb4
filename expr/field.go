package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/zoned"
)

func init() {
	truncated := checked("date_trunc", 1, func(args []Resolved) (column.Type, error) { return timestampType(args[1:]) })
	for _, t := range []column.Type{column.TimestampTZ, column.Timestamp} {
		define(truncated, patterned(0, truncationUnit, truncateTimestamps), of(column.String, t), "date_trunc")
	}
	define(truncated, patterned(0, truncationUnit, truncateInZones), of(column.String, column.TimestampTZ, column.String), "date_trunc")
	define(checked("date_trunc", 1, gives(column.Interval)), patterned(0, truncationUnit, truncateSpans), of(column.String, column.Interval), "date_trunc")
	for _, t := range []column.Type{column.TimestampTZ, column.Timestamp, column.Date, column.Time, column.Interval} {
		define(extractType, patterned(0, extractionUnit, extract), of(column.String, t), "extract")
		define(datePartType, patterned(0, extractionUnit, datePart), of(column.String, t), "date_part")
	}
}

// datePartType takes a date for a timestamp without a zone, as PostgreSQL does.
func datePartType(args []Resolved) (_ column.Type, err error) {
	if args[1].Type == column.Date {
		if args[1], err = args[1].cast(column.Timestamp, "", nil); err != nil {
			return column.Float64, err
		}
	}
	return checked("date_part", 1, gives(column.Float64))(args)
}

// field is a unit of date_trunc, or a part that extract gives.
type field struct {
	// nanos is the length of a unit shorter than a day.
	nanos int64
	// months is the length of a unit of a month or more.
	months int64
	// ofDate gives a part of the date, and ofSpan a part of an interval.
	ofDate func(d *date) int64
	ofSpan func(months, days int64) int64
	// digits is how many digits the part has before the point, at most.
	digits int
}

var (
	epochField = &field{digits: 18}
	dayField   = &field{digits: 10, ofDate: func(d *date) int64 { return int64(d.day) }, ofSpan: func(_, days int64) int64 { return days }}
	weekField  = &field{digits: 10, ofDate: func(d *date) int64 { _, week := d.isoWeek(); return week }, ofSpan: func(_, days int64) int64 { return days / 7 }}
	// zoneFields holds the parts of a zone's offset, and how to get each from its seconds.
	zoneFields = map[*field]func(int64) int64{
		fields["timezone"]:        func(seconds int64) int64 { return seconds },
		fields["timezone_hour"]:   func(seconds int64) int64 { return seconds / 3600 },
		fields["timezone_minute"]: func(seconds int64) int64 { return seconds / 60 % 60 },
	}
)

var fields = map[string]*field{
	"microsecond": {digits: 8, nanos: 1e3},
	"millisecond": {digits: 5, nanos: 1e6},
	"second":      {digits: 2, nanos: 1e9},
	"minute":      {digits: 2, nanos: 60e9},
	"hour":        {digits: 10, nanos: 3600e9},
	"day":         dayField,
	"week":        weekField,
	"month":       {digits: 2, months: 1, ofDate: func(d *date) int64 { return int64(d.month) }, ofSpan: func(months, _ int64) int64 { return months % 12 }},
	"quarter":     {digits: 1, months: 3, ofDate: (*date).quarter, ofSpan: func(months, _ int64) int64 { return months%12/3 + 1 - 2*bit(months < 0) }},
	"year":        yearsField(1, ordinal),
	"decade":      yearsField(10, civil.FloorDiv),
	"century":     yearsField(100, ordinal),
	"millennium":  yearsField(1000, ordinal),
	"dow":         {digits: 1, ofDate: (*date).weekday},
	"isodow":      {digits: 1, ofDate: (*date).isoWeekday},
	"doy":         {digits: 3, ofDate: (*date).ofYear},
	"isoyear":     {digits: 7, ofDate: func(d *date) int64 { year, _ := d.isoWeek(); return ordinal(year, 1) }},
	"epoch":       epochField,

	"timezone": {digits: 5}, "timezone_hour": {digits: 2}, "timezone_minute": {digits: 2},
}

var fieldAliases = map[string]string{
	"us": "microsecond", "usec": "microsecond", "ms": "millisecond", "msec": "millisecond", "s": "second", "sec": "second",
	"m": "minute", "min": "minute", "h": "hour", "hr": "hour", "d": "day", "w": "week", "mon": "month", "qtr": "quarter",
	"y": "year", "yr": "year", "centuries": "century", "millennia": "millennium",
}

func yearsField(years int64, number func(year, years int64) int64) *field {
	return &field{
		digits: 9, months: 12 * years,
		ofDate: func(d *date) int64 { return number(d.year, years) },
		ofSpan: func(months, _ int64) int64 { return months / (12 * years) },
	}
}

// findField looks up a field of a type, and checks that a function supports it.
func findField(name string, t column.Type, supports func(*field) bool) (*field, error) {
	name = strings.ToLower(name)
	singular := strings.TrimSuffix(name, "s")
	for _, spelling := range []string{fieldAliases[name], fieldAliases[singular], singular} {
		if f := fields[spelling]; f != nil && supports(f) {
			return f, nil
		} else if f != nil {
			return nil, fault.New(fault.Unsupported, "unit %q not supported for type %s", name, kindName(t))
		}
	}
	return nil, fault.New(fault.BadParameter, "unit %q not recognized for type %s", name, kindName(t)).Suggest(name, slices.Sorted(maps.Keys(fields)))
}

func truncationUnit(s *step, name, _ string) (*field, error) {
	return findField(name, s.out.Type, func(f *field) bool {
		return f.nanos > 0 || f.months > 0 || f == dayField || f == weekField && s.out.Type != column.Interval
	})
}

func truncateTimestamps(s *step, f *field, lo, hi int) error { return f.truncate(s, s.zone, lo, hi) }

func truncateInZones(s *step, f *field, lo, hi int) error {
	return s.eachZone(2, lo, hi, func(zone *zoned.Table, lo, hi int) error { return f.truncate(s, zone, lo, hi) })
}

// truncate keeps an instant's own offset for a unit shorter than a day, so that
// the two passes of a repeated hour stay apart.
func (f *field) truncate(s *step, zone *zoned.Table, lo, hi int) error {
	c := clockOf(s.out.Type, zone)
	var d date
	var truncated int64
	var ok bool
	for i := lo; i < hi; i++ {
		ticks := s.args[1].Ints[i]
		if ok && ticks == s.args[1].Ints[i-1] { // as windows' edges often are
			s.out.Ints[i] = truncated
			continue
		}
		if day, nanos := c.wall(c.split(ticks)); f.nanos > 0 {
			excess := nanos % f.nanos
			if c.unit == microClock {
				excess /= 1000
			}
			truncated, ok = ticks-excess, ticks >= c.first+excess
		} else if i == lo || day != d.number {
			d.moveTo(day)
			truncated, ok = c.ticks(c.resolve(f.firstDay(&d), 0))
		}
		if s.out.Ints[i] = truncated; !ok && s.live(i) {
			return s.fail(i, errOutOfRange(s.out.Type))
		}
	}
	return nil
}

// firstDay returns the start of the day, week or longer unit that holds d.
func (f *field) firstDay(d *date) int64 {
	switch {
	case f == dayField:
		return d.number
	case f == weekField:
		return d.number - d.isoWeekday() + 1
	case f.months <= 12:
		return civil.Days(d.year, d.month-(d.month-1)%int(f.months), 1)
	}
	years := f.months / 12
	first := bit(years >= 100) // decades start in years that end in 0, longer units a year later
	return civil.Days(d.year-floorMod(d.year-first, years), 1, 1)
}

func truncateSpans(s *step, f *field, lo, hi int) error {
	for i := lo; i < hi; i++ {
		span := column.SpanOf(s.args[1].Wides[i])
		switch {
		case f.nanos > 0:
			span.Micros -= span.Micros % (f.nanos / 1000)
		case f.months > 0:
			span = column.Span{Months: span.Months - span.Months%int32(f.months)}
		default:
			span.Micros = 0
		}
		s.out.Wides[i] = span.Wide()
	}
	return nil
}

func partOf(name string, t column.Type) (*field, error) {
	return findField(name, t, func(f *field) bool {
		switch {
		case f == epochField:
			return true
		case f.nanos > 0:
			return t.Kind != column.KindDate
		case t.Kind == column.KindInterval:
			return f.ofSpan != nil
		}
		return t.Kind == column.KindTimestampTZ || f.ofDate != nil && t.OnTimeline()
	})
}

func extractionUnit(s *step, name, _ string) (*field, error) { return partOf(name, s.args[1].Type) }

// typeFor returns the type of a part of a type's values.
func (f *field) typeFor(t column.Type) column.Type {
	scale := 0
	if f == epochField && t.Kind != column.KindDate || f.nanos > 0 && f.nanos <= 1e9 {
		for ticks := t.TicksPerSecond(); ticks > 1 && f.nanos*ticks != 1e9; ticks /= 10 {
			scale++
		}
	}
	return numericFor(f.digits, scale, nil)
}

func extractType(args []Resolved) (column.Type, error) {
	if !args[0].isLiteral() || args[0].Value.Null {
		return column.Unknown, fault.New(fault.Unsupported, "the field of extract must be a constant").WithHint("date_part takes any text")
	}
	f, err := partOf(args[0].Value.Text, args[1].Type)
	if err != nil {
		return column.Unknown, err
	}
	return f.typeFor(args[1].Type), nil
}

func extract(s *step, f *field, lo, hi int) error {
	f.extract(s.out.Wides[lo:hi], s.args[1].Slice(lo, hi), s.zone)
	return nil
}

func datePart(s *step, f *field, lo, hi int) error {
	s.spare.Wides = column.Resize(s.spare.Wides, hi-lo)
	f.extract(s.spare.Wides, s.args[1].Slice(lo, hi), s.zone)
	t := f.typeFor(s.args[1].Type)
	for i, part := range s.spare.Wides {
		s.out.Floats[lo+i] = s.floatOf(part, t)
	}
	return nil
}

// extract writes the digits of a part of each value, at the scale of [field.typeFor].
func (f *field) extract(out []column.Wide, from column.Vector, zone *zoned.Table) {
	c, perSecond, ofZone := clockOf(from.Type, zone), from.Type.TicksPerSecond(), zoneFields[f]
	switch {
	case from.Type.Kind == column.KindInterval:
		for i, span := range from.Wides {
			out[i] = f.extractSpan(column.SpanOf(span))
		}
	case f == epochField:
		factor := 1 + 86399*bit(from.Type.Kind == column.KindDate)
		for i, ticks := range from.Ints {
			out[i] = decimal.Of(ticks * factor)
		}
	case f.nanos > 0:
		for i, ticks := range from.Ints {
			_, nanos := c.wall(c.split(ticks))
			if perSecond == 1e9 && f.nanos <= 1e9 {
				out[i] = decimal.Of(nanos % 60e9)
			} else {
				out[i] = decimal.Of(f.ofMicros(nanos / 1000))
			}
		}
	case ofZone != nil:
		for i, ticks := range from.Ints {
			seconds := wholeSeconds(c.split(ticks))
			out[i] = decimal.Of(ofZone(zone.Offset(seconds)))
		}
	default:
		var d date
		var part column.Wide
		for i, ticks := range from.Ints {
			if day, _ := c.wall(c.split(ticks)); i == 0 || day != d.number {
				d.moveTo(day)
				part = decimal.Of(f.ofDate(&d))
			}
			out[i] = part
		}
	}
}

// ofMicros gives the hours, the minutes, or the microseconds within the minute.
func (f *field) ofMicros(micros int64) int64 {
	switch f.nanos {
	case 3600e9:
		return micros / 3600e6
	case 60e9:
		return micros / 60e6 % 60
	}
	return micros % 60e6
}

func (f *field) extractSpan(span column.Span) column.Wide {
	switch {
	case f == epochField:
		const extraPerYear = 5.25 * microsPerDay // beyond twelve months of 30 days
		return span.Length().Add(decimal.Of(int64(span.Months / 12)).Mul(decimal.Of(extraPerYear)))
	case f.nanos > 0:
		return decimal.Of(f.ofMicros(span.Micros))
	}
	return decimal.Of(f.ofSpan(int64(span.Months), int64(span.Days)))
}
