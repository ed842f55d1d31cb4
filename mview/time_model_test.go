package mview_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"
)

// This file is calendar time written plainly, with no use of package window.

// wallOf returns what a zone's clocks show at an instant, as a time in UTC.
func wallOf(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// instantOf undoes wallOf. The offset from before a change serves for gaps and overlaps.
func instantOf(wall time.Time, zone *time.Location) time.Time {
	by := func(near time.Time) time.Time { return wall.Add(near.Sub(wallOf(near, zone))) }
	before, after := by(wall.AddDate(0, 0, -1)), by(wall.AddDate(0, 0, 1))
	if !wallOf(before, zone).Equal(wall) && wallOf(after, zone).Equal(wall) {
		return after
	}
	return before
}

// grain is the length that a scenario's other lengths are multiples of.
type grain struct {
	unit   string
	length time.Duration // roughly, for days and months
}

func (g grain) times(n int) string {
	if g.unit == "" {
		return fmt.Sprintf("'%d minutes'", n*int(g.length.Minutes()))
	}
	return fmt.Sprintf("'%d %s'", n, g.unit)
}

func (g grain) add(t time.Time, n int, zone *time.Location) time.Time {
	switch wall := wallOf(t, zone); g.unit {
	case "days":
		return instantOf(wall.AddDate(0, 0, n), zone)
	case "months":
		first := wall.AddDate(0, n, 1-wall.Day())
		return instantOf(first.AddDate(0, 0, min(wall.Day(), first.AddDate(0, 1, -1).Day())-1), zone)
	}
	return t.Add(time.Duration(n) * g.length)
}

const gridPoints = 300

// grid returns a schedule's occurrences.
func (g grain) grid(from time.Time, zone *time.Location) (points []time.Time) {
	for n := range gridPoints {
		points = append(points, g.add(from, n, zone))
	}
	return points
}

// edges returns the edges of windows. Those of a fixed length follow the local clock.
func (g grain) edges(origin time.Time, zone *time.Location) (points []time.Time) {
	if g.unit != "" {
		return g.grid(origin, zone)
	}
	const step = 15 * time.Minute
	for t := origin; len(points) < gridPoints; t = t.Add(step) {
		wall := wallOf(t, zone)
		if reading := wall.Add(-(wall.Sub(wallOf(origin, zone)) % g.length)); reading.Equal(wall) || reading.After(wallOf(t.Add(-step), zone)) {
			points = append(points, t)
		}
	}
	return points
}

// pointAt returns the number of the last point that is not after t.
func pointAt(points []time.Time, t time.Time) int {
	return sort.Search(len(points), func(i int) bool { return points[i].After(t) }) - 1
}

func later(a, b time.Time) time.Time  { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
func sooner(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

type reading struct {
	At *time.Time
	K  *int64
	N  int32
}

// slot names a view's row. Its time is zero for NULL.
type slot struct {
	Time time.Time
	K    string
}

// timeline is a source, its clock and its watermark.
type timeline struct {
	grain
	zone *time.Location
	// wall is set if the time column is a TIMESTAMP.
	wall        bool
	boundary    time.Time
	delay, idle time.Duration

	now, newest, watermark time.Time
	heardAt, heardMark     time.Time
	// newestInstant is newest as continuous queries see it. They differ around a clock change.
	newestInstant time.Time
}

// value returns an instant as the time column has it.
func (l *timeline) value(t time.Time) time.Time {
	if l.wall {
		return wallOf(t, l.zone)
	}
	return t
}

func (l *timeline) instant(value time.Time) time.Time {
	if l.wall {
		return instantOf(value, l.zone)
	}
	return value
}

// hear restarts the count of silence.
func (l *timeline) hear() {
	l.heardAt = l.now
	l.pass()
	l.heardMark = l.watermark
}

func (l *timeline) pass() {
	if l.newest.IsZero() {
		return
	}
	trail := func(t time.Time) time.Time { return l.value(t.Add(-l.delay)) }
	newest := l.instant(l.newest)
	l.watermark = later(l.watermark, trail(sooner(newest, l.now)))
	if idle := l.heardAt.Add(l.idle); l.now.After(idle) {
		l.watermark = later(l.watermark, sooner(later(l.heardMark, trail(sooner(newest, idle))).Add(l.now.Sub(idle)), trail(l.now)))
	}
}

// timedView is a view or a continuous query. Its lengths are in grains.
type timedView struct {
	*timeline
	name            string
	points          []time.Time
	size, retention int
	keyed           bool

	// odd keeps only the rows whose total is, and byEnd shows window_end.
	odd, byEnd bool

	onClose, rejects bool
	// every is the period of EMIT EVERY, or of the runs.
	every int

	continuous, discards bool
	start, end           int
	fill                 string

	accepted                  []reading
	next, published, rejected int
	made                      []int
	// live is the first window that has not expired.
	live int
}

func newTimedView(random *rand.Rand, l *timeline, name string) *timedView {
	v := &timedView{timeline: l, name: name, size: pick(random, 1, 1, 2, 3), retention: pick(random, 0, 0, 2, 5), keyed: random.IntN(4) > 0}
	switch random.IntN(5) {
	case 0:
		v.onClose = true
	case 1:
		v.every = 1 + random.IntN(3)
	case 2, 3:
		v.continuous, v.discards, v.every, v.end = true, random.IntN(3) == 0, 1+random.IntN(3), random.IntN(2)
		v.start = v.every + v.end + random.IntN(4)
		if v.size == 1 {
			v.fill = pick(random, "", "NULL", "7", "PREVIOUS", "LINEAR")
		}
		v.points = l.grid(l.boundary, l.zone)
		for w := range gridPoints - 1 {
			// Where buckets share a wall-clock time, retention is not exact, and a line has no slope.
			if !v.key(w).Before(v.key(w + 1)) {
				v.retention, v.fill = 0, strings.Replace(v.fill, "LINEAR", "PREVIOUS", 1)
			}
		}
		return v
	}
	v.odd, v.byEnd = random.IntN(4) == 0, random.IntN(4) == 0
	if v.rejects, v.points = random.IntN(3) == 0, l.edges(l.boundary, l.zone); l.wall {
		v.points = l.edges(l.value(l.boundary), time.UTC)
	}
	return v
}

func (v *timedView) sql() string {
	or := func(is bool, yes, no string) string { return map[bool]string{true: yes, false: no}[is] }
	boundary, key, by := wallOf(v.boundary, v.zone).Format("'2006-01-02 15:04'"), or(v.keyed, "k", "0::bigint AS k"), or(v.keyed, ", k", "")
	retain := or(v.retention > 0, fmt.Sprintf("ALTER MATERIALIZED VIEW %s SET (retention = %s);\n", v.name, v.times(v.retention)), "")
	span := func(n int) string { return "INTERVAL " + v.times(n) }
	if v.continuous {
		return fmt.Sprintf("CREATE CQ %s RESAMPLE EVERY %s BOUNDARY %s RANGE %s, %s TIMEOUT POLICY %s BEGIN SELECT %s, sum(n) AS total INTO %[1]s FROM s GROUP BY TIME(%[8]s, %s)%s %s END;\n",
			v.name, span(v.every), boundary, span(v.start), span(v.end), or(v.discards, "DISCARD", "BLOCKED"), key, span(v.size), span(1), by, or(v.fill != "", "FILL("+v.fill+")", "")) + retain
	}
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s WITH (late = '%s') AS SELECT %s AS time, %s, sum(n) AS total FROM %s, %s, origin => %s) GROUP BY 1%s %s;\n",
		v.name, or(v.rejects, "reject", "amend"), or(v.byEnd, "window_end", "window_start"), key, or(v.size == 1, "TUMBLE(s, at", "HOP(s, at, "+span(1)), span(v.size), boundary, by+or(v.odd, " HAVING sum(n) % 2 = 1", ""),
		or(v.every > 0, "EMIT EVERY "+span(v.every)+" BOUNDARY "+boundary, or(v.onClose, "EMIT ON WINDOW CLOSE", ""))) + retain
}

// place returns the last window that starts at or before a value of the time column.
func (v *timedView) place(value time.Time) int {
	if v.continuous {
		value = v.instant(value)
	}
	return pointAt(v.points, value)
}

func (v *timedView) key(window int) time.Time {
	if v.continuous {
		return v.value(v.points[window])
	}
	if v.byEnd {
		window += v.size
	}
	return v.points[window]
}

func (v *timedView) closed(window int) bool { return !v.points[window+v.size].After(v.watermark) }

// isCovered reports whether a run that was made, or is still to come, has a row in its range.
func (v *timedView) isCovered(r reading) bool {
	if r.At == nil {
		return false
	}
	slice := v.place(*r.At)
	hasSlice := func(run int) bool { return run*v.every-v.start <= slice && slice < run*v.every-v.end }
	return slice >= v.next*v.every-v.start || slices.ContainsFunc(v.made, hasSlice)
}

func (v *timedView) write(rows []reading) {
	for _, r := range rows {
		isTooOld := r.At != nil && (v.place(*r.At) < v.live || v.rejects && v.closed(v.place(*r.At)-v.size+1))
		if isTooOld || v.continuous && !v.isCovered(r) {
			v.rejected++
		} else {
			v.accepted = append(v.accepted, r)
		}
	}
}

// tick does what is due.
func (v *timedView) tick(afterDowntime bool) {
	due := func(n int) time.Time { return v.add(v.boundary, n*v.every, v.zone) }
	if v.every > 0 && (v.next == 0 || v.discards && afterDowntime && !due(v.next+1).After(v.now)) {
		for due(v.next).Before(v.now) {
			v.next++
		}
	}
	for ; v.every > 0 && !due(v.next).After(v.now); v.next++ {
		v.made, v.published = append(v.made, v.next), len(v.accepted)
	}
	for ; v.retention > 0; v.live++ {
		end, newest := v.instant(v.points[v.live+v.size]), v.instant(v.newest)
		if v.continuous {
			end, newest = v.points[min(v.live+v.size, (v.live+v.start)/v.every*v.every-v.end)], v.newestInstant
		}
		if !v.add(end, v.retention, v.zone).Before(sooner(newest, v.now)) {
			break
		}
	}
}

func (v *timedView) expired(s slot) bool { return !s.Time.IsZero() && s.Time.Before(v.key(v.live)) }

func (v *timedView) series(r reading) string {
	if v.keyed {
		return spell(r.K)
	}
	return "0"
}

// rows returns what the view shows.
func (v *timedView) rows() map[slot]string {
	accepted, totals := v.accepted, map[slot]int{}
	if v.every > 0 && !v.continuous {
		accepted = accepted[:v.published]
	}
	for _, r := range accepted {
		if r.At == nil {
			if !v.continuous && !v.onClose {
				totals[slot{K: v.series(r)}] += int(r.N)
			}
			continue
		}
		last, counted := v.place(*r.At), map[time.Time]bool{}
		for w := last - v.size + 1; w <= last; w++ {
			covers := func(run int) bool { return run*v.every-v.start <= w && last < run*v.every-v.end }
			if !counted[v.key(w)] && (!v.continuous || slices.ContainsFunc(v.made, covers)) && (!v.onClose || v.closed(w)) {
				totals[slot{v.key(w), v.series(r)}] += int(r.N)
				counted[v.key(w)] = true
			}
		}
	}
	rows := map[slot]string{}
	for _, run := range v.made {
		v.fillRun(rows, totals, run)
	}
	for s, total := range totals {
		if !v.odd || total%2 == 1 {
			rows[s] = fmt.Sprint(total)
		}
	}
	maps.DeleteFunc(rows, func(s slot, _ string) bool { return v.expired(s) })
	return rows
}

func (v *timedView) fillRun(rows map[slot]string, totals map[slot]int, run int) {
	if v.fill == "" {
		return
	}
	for _, k := range []string{"NULL", "0", "1", "2", "3"} {
		var buckets []slot
		for w := run*v.every - v.start; w < run*v.every-v.end; w++ {
			buckets = append(buckets, slot{v.key(w), k})
		}
		has := func(s slot) bool { return totals[s] > 0 }
		if !slices.ContainsFunc(buckets, has) && (v.keyed || k != "0") {
			continue
		}
		var before slot
		for i, s := range buckets {
			switch next := slices.IndexFunc(buckets[i:], has); {
			case has(s):
				before = s
			case v.fill == "7":
				rows[s] = "7"
			case v.fill == "PREVIOUS" && has(before):
				rows[s] = fmt.Sprint(totals[before])
			case v.fill == "LINEAR" && has(before) && next >= 0:
				after := buckets[i+next]
				rise := float64(totals[after]-totals[before]) * s.Time.Sub(before.Time).Minutes() / after.Time.Sub(before.Time).Minutes()
				rows[s] = fmt.Sprint(math.Round(float64(totals[before]) + rise))
			default:
				rows[s] = cmp.Or(rows[s], "NULL")
			}
		}
	}
}
