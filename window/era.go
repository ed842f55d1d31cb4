package window

import (
	"iter"
	"sync"
	"time"
)

// always is wider than any column's range.
var always = Period{time.Unix(-1<<60, 0), time.Unix(1<<60, 0)}

// era is a period in which a zone keeps one offset. The next may have the same.
type era struct {
	Period
	// offset is in seconds. jump is how far the clock moved forward at the start.
	offset, jump int64
}

// eraAt returns the era that holds t.
func eraAt(t time.Time, zone *time.Location) era {
	e := era{Period: always, offset: offsetAt(t.Unix(), zone)}
	start, _ := t.In(zone).ZoneBounds()
	if start.IsZero() {
		e.End = eraEnd(t, zone)
		return e
	}
	// Past the last listed change, ZoneBounds works from the yearly rule alone, and
	// can give a start before that change.
	for e.End = start; !e.End.After(t); e.End = eraEnd(e.Start, zone) {
		e.Start = e.End
	}
	e.jump = e.offset - offsetAt(e.Start.Unix()-1, zone)
	return e
}

func eraEnd(t time.Time, zone *time.Location) time.Time {
	_, end := t.In(zone).ZoneBounds()
	switch {
	case end.IsZero():
		return always.End
	case !end.After(t): // ZoneBounds ends every year after 365 days
		return end.Add(day)
	}
	return end
}

// neverChanges reports whether a zone has had only one offset, as UTC has.
func neverChanges(zone *time.Location) bool {
	return eraEnd(always.Start, zone).Equal(always.End)
}

// eras yields a zone's eras from an instant until only yearly rules remain.
func eras(since time.Time, zone *time.Location) iter.Seq[era] {
	return func(yield func(era) bool) {
		for t := since; t.Year() < 2100; {
			e := eraAt(t, zone)
			if !yield(e) {
				return
			}
			t = e.End
		}
	}
}

// swingSince returns how far a zone's offsets differ from an instant on.
func swingSince(since time.Time, zone *time.Location) time.Duration {
	least := offsetAt(since.Unix(), zone)
	most := least
	for e := range eras(since, zone) {
		least, most = min(least, e.offset), max(most, e.offset)
	}
	return time.Duration(most-least) * time.Second
}

var swings sync.Map // a *time.Location to its swing

// swing returns how far a zone's offsets have ever differed.
func swing(zone *time.Location) time.Duration {
	if neverChanges(zone) {
		return 0
	}
	known, ok := swings.Load(zone)
	if !ok {
		known = swingSince(earliest, zone)
		swings.Store(zone, known)
	}
	return known.(time.Duration)
}
