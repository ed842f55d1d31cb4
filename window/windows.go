package window

import (
	"math"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Span is the ticks since 1970 from Start up to, but not including, End.
type Span struct {
	Start int64 `json:"Start"`
	End   int64 `json:"End"`
}

// Windows is the windows of a TUMBLE or a HOP. Their starts rise, their ends never
// fall, and none is empty. A window with an edge that 64 bits of ticks cannot hold
// is an error. Windows is safe for concurrent use.
type Windows struct {
	edges       edges
	slide, size Duration
	perSecond   int64
	longest     int64
	// aligned says that every end is also a start.
	aligned bool
	// No window near a time in safe can overflow.
	safe Span
	// Where all windows have one length, they start at phase + n*stride. Otherwise
	// stride is 0.
	phase, stride, length int64
}

// NewWindows returns the windows of a size that start every slide. A TUMBLE's slide
// is its size. A zero origin means local 1970-01-01, or Monday the 5th for a slide
// of whole weeks. Columns with no zone take UTC.
//
// If the slide has months or days, window n is from origin + n*slide to origin +
// n*slide + size, by [Apply]. If only the size has months, they count from the
// window's own start.
//
// If the slide is fixed, a window starts whenever the local clock reads origin +
// n*slide: in both passes of a repeated hour, and at the end of a gap that skips
// such a reading. A fixed size ends it size/g such readings of g later, where g is
// the greatest common divisor of slide and size. A size with months or days ends it
// when the clock first reaches the same time on the later date.
//
// Slide and size are at most 100 years, and the size is at most 100,000 slides.
func NewWindows(slide, size Duration, zone *time.Location, origin time.Time, ticksPerSecond int64) (*Windows, error) {
	tick := time.Second / time.Duration(ticksPerSecond)
	if err := checkWindows(slide, size, origin, tick); err != nil {
		return nil, err
	}
	from := anchorAt(origin, zone)
	switch {
	case !origin.IsZero():
	case slide.Months == 0 && slide.flat()%week == 0:
		from = localAnchor(4*secondsPerDay, zone)
	default:
		from = localAnchor(0, zone)
	}
	w := &Windows{slide: slide, size: size, perSecond: ticksPerSecond, aligned: size.isMultipleOf(slide)}
	if slide.isFixed() {
		w.edges = clockEdges{dial{from, slide.Ticks}, size}
	} else {
		w.edges = calendarEdges{from, slide, size}
	}
	if slide.Months == 0 && size.Months == 0 && neverChanges(zone) {
		w.stride, w.length = int64(slide.flat()/tick), int64(size.flat()/tick)
		w.phase = -int64(dial{from, slide.flat()}.past(time.Unix(0, 0), offsetAt(0, zone)) / tick)
	}
	w.longest = int64(stretched(size, zone) / tick)
	margin := w.longest + int64(stretched(slide, zone)/tick)
	w.safe = Span{math.MinInt64 + margin, math.MaxInt64 - margin}
	return w, nil
}

func checkWindows(slide, size Duration, origin time.Time, tick time.Duration) error {
	if err := checkLength("a window's size", size); err != nil {
		return err
	}
	if err := checkLength("a window's slide", slide); err != nil {
		return err
	}
	const tooFine = "window %s %v is finer than its column's precision"
	switch {
	case size.Ticks%tick != 0:
		return fault.New(fault.BadParameter, tooFine, "size", size)
	case slide.Ticks%tick != 0:
		return fault.New(fault.BadParameter, tooFine, "slide", slide)
	case time.Duration(origin.Nanosecond())%tick != 0:
		return fault.New(fault.BadParameter, tooFine, "origin", origin.Format(time.RFC3339Nano))
	case size.Months != 0 && slide.Months == 0 && slide.Ticks != 0 && (slide.Days != 0 || slide.Ticks%day != 0):
		return fault.New(fault.Unsupported, "a window of %s cannot slide by %s: at a month's end, later windows would end sooner", size, slide).
			WithHint("slide by whole days or months, or give the size in days")
	case exceeds(size.times(1), maxOverlap, slide):
		return fault.New(fault.LimitExceeded, "a window of %s cannot slide by %s: at most %d windows may overlap", size, slide, maxOverlap)
	}
	return inRange(origin)
}

// exceeds reports whether length is, on average, more than limit units.
func exceeds(length shift, limit int64, unit Duration) bool {
	return length.mean() > unit.times(limit).mean()
}

// stretched returns a bound on the length of a window of size d. Each time that the
// clock goes back can add to it, so it allows for one change a month.
func stretched(d Duration, zone *time.Location) time.Duration {
	length := d.times(1).longest()
	return length + min(swing(zone), length)*(1+length/(31*day))
}

// Longest returns an upper bound on a window's length in ticks.
func (w *Windows) Longest() int64 { return w.longest }

// Slice returns the stretch between two neighbouring window edges that holds t. For
// a TUMBLE that is the window. It fails if any window that holds t overflows.
func (w *Windows) Slice(t int64) (Span, error) {
	if !w.isPlain(t) {
		return w.slice(t)
	}
	start := w.lastStart(t)
	if w.aligned {
		return Span{start, start + w.stride}, nil
	}
	end := w.lastStart(t-w.length) + w.length
	return Span{max(start, end), min(start, end) + w.stride}, nil
}

func (w *Windows) slice(t int64) (Span, error) {
	at, err := w.instant(t)
	if err != nil {
		return Span{}, err
	}
	p := w.edges.around(at)
	if !w.isSafe(t) {
		if _, err := w.Covering(nil, t); err != nil {
			return Span{}, err
		}
	}
	if !w.aligned {
		ended, open := w.endingAround(at)
		p.cut(at, ended.End, open.End)
	}
	return w.span(p)
}

// After returns the first window that ends after t.
func (w *Windows) After(t int64) (Span, error) {
	if w.isPlain(t) {
		start := w.lastStart(t-w.length) + w.stride
		return Span{start, start + w.length}, nil
	}
	at, err := w.instant(t)
	if err != nil {
		return Span{}, err
	}
	_, p := w.endingAround(at)
	for p.isEmpty() {
		p = w.following(p)
	}
	return w.span(p)
}

// Last returns the last window that starts at or before t.
func (w *Windows) Last(t int64) (Span, error) {
	if w.isPlain(t) {
		start := w.lastStart(t)
		return Span{start, start + w.length}, nil
	}
	at, err := w.instant(t)
	if err != nil {
		return Span{}, err
	}
	p := w.last(at)
	for p.isEmpty() {
		p = w.last(p.Start.Add(-1))
	}
	return w.span(p)
}

// Covering appends the windows that hold t to dst, in order. There are none in the
// gaps that a slide longer than the size leaves.
func (w *Windows) Covering(dst []Span, t int64) ([]Span, error) {
	if w.isPlain(t) {
		for start := w.lastStart(t-w.length) + w.stride; start <= t; start += w.stride {
			dst = append(dst, Span{start, start + w.length})
		}
		return dst, nil
	}
	at, err := w.instant(t)
	if err != nil {
		return dst, err
	}
	for _, p := w.endingAround(at); p.holds(at); p = w.following(p) {
		s, err := w.span(p)
		if err != nil {
			return dst, err
		}
		dst = append(dst, s)
	}
	return dst, nil
}

func (w *Windows) isSafe(t int64) bool { return w.safe.Start <= t && t < w.safe.End }

// isPlain reports whether integer arithmetic gives the windows near t.
func (w *Windows) isPlain(t int64) bool { return w.stride != 0 && w.isSafe(t) }

func (w *Windows) lastStart(t int64) int64 { return t - floorMod(t-w.phase, w.stride) }

func (w *Windows) last(t time.Time) Period {
	start := w.edges.around(t).Start
	return Period{start, w.edges.end(start)}
}

func (w *Windows) following(p Period) Period {
	start := w.edges.around(p.Start).End
	return Period{start, w.edges.end(start)}
}

// endingAround returns the last window that has ended by t, and the next.
func (w *Windows) endingAround(t time.Time) (ended, open Period) {
	stride := Fixed(w.slide.times(1).longest())
	guess := anchor{at: t.Add(-time.Duration(w.size.mean() * 1e9))}
	probe := func(n int64) Period { return w.last(guess.add(stride.times(n))) }
	open = probe(firstAfter(t, t, stride, func(n int64) time.Time { return probe(n).End }) - 1)
	for !open.End.After(t) {
		ended, open = open, w.following(open)
	}
	return ended, open
}

// instant converts from ticks.
func (w *Windows) instant(t int64) (time.Time, error) {
	seconds := t / w.perSecond
	if seconds < math.MinInt64/1000 || seconds > math.MaxInt64/1000 {
		return time.Time{}, outOfRange()
	}
	return time.Unix(seconds, t%w.perSecond*(1e9/w.perSecond)), nil
}

// span converts to ticks.
func (w *Windows) span(p Period) (Span, error) {
	var ticks [2]int64
	for i, t := range [2]time.Time{p.Start, p.End} {
		ticks[i] = t.Unix()*w.perSecond + int64(t.Nanosecond())/(1e9/w.perSecond)
		if back, err := w.instant(ticks[i]); err != nil || !back.Equal(t) {
			return Span{}, fault.New(fault.DatetimeOverflow, "timestamp out of range: its window's edge does not fit")
		}
	}
	return Span{ticks[0], ticks[1]}, nil
}
