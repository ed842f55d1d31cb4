// Package window is weir's time arithmetic: durations, zones, the edges of
// windows, and schedules. It does no I/O, and never reads the clock.
package window

import (
	"math"
	"time"

	"github.com/weir/weir/internal/fault"
)

const (
	day  = 24 * time.Hour
	week = 7 * day

	// maxLength bounds the durations of windows, schedules and ranges. It is a little
	// over 100 years, and twice it fits a time.Duration.
	maxLength = 36525 * day
	// maxOverlap bounds how many windows, ranges or buckets hold one instant.
	maxOverlap = 100_000
)

// Duration is a length of time in three parts that are never flattened,
// because months and days have no fixed length.
type Duration struct {
	Months int32         `json:"Months,omitzero"`
	Days   int32         `json:"Days,omitzero"`
	Ticks  time.Duration `json:"Ticks,omitzero"`
}

// Fixed returns a duration with no calendar part.
func Fixed(d time.Duration) Duration { return Duration{Ticks: d} }

// Negate returns d with the sign of each part reversed.
func (d Duration) Negate() Duration { return Duration{-d.Months, -d.Days, -d.Ticks} }

// Apply adds d to b. It adds the months to b's date in the zone, clamping to the
// month's last day; adds the days; resolves that local time as [Resolve] does; and
// then adds the ticks. With no months and no days it only adds the ticks.
//
// The result is in UTC. One that 64 bits of microseconds cannot hold is an error.
func Apply(b time.Time, d Duration, zone *time.Location) (time.Time, error) {
	if err := inRange(b); err != nil {
		return time.Time{}, err
	}
	t := anchorAt(b, zone).add(d.times(1))
	return t, inRange(t)
}

// Compare returns -1, 0 or +1 as a is shorter than, equal to or longer than b.
// Common months cancel, the rest count by their shortest and longest lengths, and a
// day counts as 24 hours. If the answer depends on the date, decided is false.
func Compare(a, b Duration) (c int, decided bool) {
	least, most := a.times(1).plus(-1, b).signs(0)
	if least != most {
		return 0, false
	}
	return least, true
}

// isFixed reports whether d has no calendar part.
func (d Duration) isFixed() bool { return d.Months == 0 && d.Days == 0 }

// flat returns the days and ticks of d, as if no clock ever changed.
func (d Duration) flat() time.Duration { return time.Duration(d.Days)*day + d.Ticks }

// mean returns the average length of d in seconds.
func (d Duration) mean() float64 { return d.times(1).mean() }

// isMultipleOf reports whether each part of d is the same multiple of unit's.
func (d Duration) isMultipleOf(unit Duration) bool {
	return unit.times(int64(math.Round(d.mean()/unit.mean()))) == d.times(1)
}

// checkLength refuses a duration that is not positive, or is too long. With no
// negative part, its multiples never run backwards.
func checkLength(what string, d Duration) error {
	switch {
	case d == Duration{} || d.mean() < 0:
		return fault.New(fault.BadParameter, "%s must be greater than zero", what)
	case d.Months < 0 || d.Days < 0 || d.Ticks < 0:
		return fault.New(fault.BadParameter, "%s must have no negative part, but is %s", what, d)
	case d.mean() > maxLength.Seconds():
		return fault.New(fault.LimitExceeded, "%s must be at most 100 years", what)
	}
	return nil
}

// The instants that Apply, schedules and runs take and give.
var earliest, latest = time.UnixMicro(math.MinInt64), time.UnixMicro(math.MaxInt64)

func inRange(instants ...time.Time) error {
	for _, t := range instants {
		if t.Before(earliest) || t.After(latest) {
			return outOfRange()
		}
	}
	return nil
}

func outOfRange() error { return fault.New(fault.DatetimeOverflow, "timestamp out of range") }
