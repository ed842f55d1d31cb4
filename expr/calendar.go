package expr

import (
	"math"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/zoned"
)

// This file has the functions that make dates, times and intervals from their parts.
func init() {
	n, double, interval := column.Int64, column.Float64, column.Interval
	define(gives(column.TimestampTZ), unary(fromEpoch), of(double), "to_timestamp")
	define(gives(column.Date), makeTimes, of(n, n, n), "make_date")
	define(gives(column.Time), eachRow(func(s *step, i int) (int64, error) { return timeOfDay(s.args, i) }), of(n, n, double), "make_time")
	define(gives(column.Timestamp), makeTimes, of(n, n, n, n, n, double), "make_timestamp")
	define(gives(column.TimestampTZ), makeTimes, of(n, n, n, n, n, double), "make_timestamptz")
	define(gives(column.TimestampTZ), makeTimes, of(n, n, n, n, n, double, column.String), "make_timestamptz")
	define(gives(interval), eachRow(makeSpan), of(n, n, n, n, n, n, double), "make_interval")
	define(likeFirst, unary(justify(true, false)), of(interval), "justify_hours")
	define(likeFirst, unary(justify(false, true)), of(interval), "justify_days")
	define(likeFirst, unary(justify(true, true)), of(interval), "justify_interval")
	for _, t := range []column.Type{column.TimestampTZ, column.Timestamp} {
		define(gives(interval), ages, of(t, t), "age")
		define(binType, binTimestamps, of(interval, t, t), "date_bin")
	}
}

func fromEpoch(s *step, seconds float64) (int64, error) {
	first, last := column.TimestampTZ.TimeRange()
	whole := math.Floor(seconds)
	if !(whole >= float64(first/1e6) && whole <= float64(last/1e6)) {
		return 0, errOutOfRange(s.out.Type)
	}
	micros := int64(whole)*1e6 + int64(math.RoundToEven((seconds-whole)*1e6))
	return s.inRange(micros, micros >= first && micros <= last)
}

// dayNumber checks a date, in which year 0 is 1 BC.
func dayNumber(year, month, day int64) (number int64, ok bool) {
	if year != int64(int32(year)) || month < 1 || month > 12 || day < 1 || day > int64(civil.DaysInMonth(year, int(month))) {
		return 0, false
	}
	return civil.Days(year, int(month), int(day)), true
}

// timeOfDay returns the microseconds in an hour, a minute and some seconds.
func timeOfDay(parts []*column.Vector, i int) (int64, error) {
	hour, minute, seconds := parts[0].Ints[i], parts[1].Ints[i], parts[2].Floats[i]
	fine := math.RoundToEven(seconds * 1e6)
	micros := (hour*60+minute)*60e6 + int64(fine)
	if uint64(hour) > 24 || uint64(minute) > 59 || !(fine >= 0 && fine <= 60e6) || micros > microsPerDay {
		return 0, fault.New(fault.DatetimeOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, seconds)
	}
	return micros, nil
}

// makeTimes takes a date's parts, then perhaps a time's, then perhaps a zone.
func makeTimes(s *step) error {
	inZone := func(zone *zoned.Table, lo, hi int) error {
		c := clockOf(s.out.Type, zone)
		return fillRows(s, lo, hi, func(s *step, i int) (micros int64, err error) {
			year, month, day := s.args[0].Ints[i], s.args[1].Ints[i], s.args[2].Ints[i]
			number, ok := dayNumber(year+bit(year < 0), month, day)
			if !ok || year == 0 {
				return 0, fault.New(fault.DatetimeOverflow, "date field value out of range: %d-%02d-%02d", year, month, day)
			}
			if len(s.args) > 3 {
				if micros, err = timeOfDay(s.args[3:], i); err != nil {
					return 0, err
				}
			}
			return s.inRange(c.ticks(c.resolve(later(number, micros*1000, 0))))
		})
	}
	if len(s.args) == 7 {
		return s.eachZone(6, 0, len(s.out.Ints), inZone)
	}
	return inZone(s.zone, 0, len(s.out.Ints))
}

func makeSpan(s *step, i int) (column.Wide, error) {
	var parts [6]int64
	fine := math.RoundToEven(s.args[6].Floats[i] * 1e6)
	ok := fine >= -1<<63 && fine < 1<<63
	for j := range parts {
		parts[j] = s.args[j].Ints[i]
		ok = ok && parts[j] == int64(int32(parts[j]))
	}
	micros, fits := add(parts[4]*3600e6+parts[5]*60e6, int64(fine))
	return checkedSpan(parts[0]*12+parts[1], parts[2]*7+parts[3], micros, ok && fits)
}

// carry moves whole units from small to large, and leaves the two with one sign.
func carry(large, small, unit int64) (int64, int64) {
	large, small = large+small/unit, small%unit
	borrowed := bit(large > 0 && small < 0) - bit(large < 0 && small > 0)
	return large - borrowed, small + borrowed*unit
}

// justify turns 24 hours into a day, or 30 days into a month, or both.
func justify(hours, months bool) func(*step, column.Wide) (column.Wide, error) {
	return func(_ *step, wide column.Wide) (column.Wide, error) {
		span := column.SpanOf(wide)
		m, d, micros := int64(span.Months), int64(span.Days), span.Micros
		if hours && months {
			m, d = 0, d+30*m
		}
		if hours {
			d, micros = carry(d, micros, microsPerDay)
		}
		if months {
			m, d = carry(m, d, 30)
		}
		return checkedSpan(m, d, micros, true)
	}
}

// ages subtracts what two wall clocks read, field by field. A month that is
// borrowed has the length of the earlier date's.
func ages(s *step) error {
	clocks := [2]clock{clockOf(s.args[0].Type, s.zone), clockOf(s.args[1].Type, s.zone)}
	var dates [2]date
	return fillRows(s, 0, len(s.out.Wides), func(s *step, i int) (column.Wide, error) {
		var days, instants, nanos [2]int64
		for j := range clocks {
			days[j], instants[j] = clocks[j].split(s.args[j].Ints[i])
			var day int64
			day, nanos[j] = clocks[j].wall(days[j], instants[j])
			dates[j].moveTo(day)
		}
		late, early, sign := 0, 1, int64(1)
		if days[0] < days[1] || days[0] == days[1] && instants[0] < instants[1] {
			late, early, sign = 1, 0, -1
		}
		a, b := &dates[late], &dates[early]
		months := (a.year-b.year)*12 + int64(a.month-b.month)
		day, rest := later(int64(a.day-b.day), nanos[late]-nanos[early], 0)
		if day < 0 {
			months, day = months-1, day+int64(civil.DaysInMonth(b.year, b.month))
		}
		return checkedSpan(sign*months, sign*day, sign*((rest+500)/1000), true)
	})
}

func binType(args []Resolved) (column.Type, error) {
	t, err := widen(args[1:], args[1].Type.Kind, nil)
	if stride := args[0]; err == nil && stride.isLiteral() && !stride.Value.Null {
		_, err = strideMicros(stride.Value.Wide)
	}
	if err == nil {
		err = toUnit(args[1:], t, nil)
	}
	t.Precision = max(t.Precision, 6)
	return t, err
}

func strideMicros(stride column.Wide) (int64, error) {
	span := column.SpanOf(stride)
	switch micros, ok := decimal.Int(span.Length()); {
	case span.Months != 0:
		return 0, fault.New(fault.Unsupported, "timestamps cannot be binned into intervals containing months or years")
	case !ok:
		return 0, errOutOfRange(column.Interval)
	case micros <= 0:
		return 0, fault.New(fault.DatetimeOverflow, "stride must be greater than zero")
	default:
		return micros, nil
	}
}

func binTimestamps(s *step) error {
	first, _ := s.out.Type.TimeRange()
	perMicro := s.out.Type.TicksPerSecond() / 1e6
	var known column.Wide
	var stride int64
	return fillRows(s, 0, len(s.out.Ints), func(s *step, i int) (int64, error) {
		if stride == 0 || s.args[0].Wides[i] != known {
			micros, err := strideMicros(s.args[0].Wides[i])
			if err != nil {
				return 0, err
			}
			if micros > math.MaxInt64/perMicro {
				return 0, errOutOfRange(column.Interval)
			}
			known, stride = s.args[0].Wides[i], micros*perMicro
		}
		ticks := s.args[1].Ints[i]
		elapsed, ok := subtract(ticks, s.args[2].Ints[i])
		if !ok {
			return 0, errOutOfRange(column.Interval)
		}
		start, ok := subtract(ticks, floorMod(elapsed, stride))
		return s.inRange(start, ok && start >= first)
	})
}
