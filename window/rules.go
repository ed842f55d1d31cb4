package window

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"
)

// Zones finds zones by name. A database has its own, so that what it has stored
// outlasts a change to the system's. Nil is [LoadZone].
type Zones func(name string) (*time.Location, error)

// Load returns the zone with a name.
func (z Zones) Load(name string) (*time.Location, error) {
	if z == nil {
		return LoadZone(name)
	}
	return z(name)
}

// Rules is a zone as a list, which can be compared, spliced and stored. The first
// element holds from the beginning of time.
type Rules []Transition

// Transition is an instant from which a zone has another offset or abbreviation.
type Transition struct {
	// At is in seconds since 1970, and Offset in seconds ahead of UTC.
	At           int64
	Offset       int32
	Abbreviation string
}

// The time package does not give out a zone's yearly rule. So Rules lists one whole
// cycle of the calendar after the last irregular change, and [Rules.Zone] repeats that.
const (
	cycleStart   = 4102444800 // 2100-01-01
	cycleSeconds = 146097 * secondsPerDay
	cycles       = 20 // into the year 10100
)

// RulesOf lists a zone's rules.
func RulesOf(zone *time.Location) (r Rules) {
	for t := always.Start; t.Unix() < cycleStart+cycleSeconds; t = eraEnd(t, zone) {
		abbreviation, offset := t.In(zone).Zone()
		r = r.then(Transition{t.Unix(), int32(offset), abbreviation})
	}
	return r
}

// then adds a transition, unless it changes nothing.
func (r Rules) then(t Transition) Rules {
	if n := len(r) - 1; n >= 0 && r[n].Offset == t.Offset && r[n].Abbreviation == t.Abbreviation {
		return r
	}
	return append(r, t)
}

// index returns the transition that is in force at an instant.
func (r Rules) index(at int64) int {
	i, _ := slices.BinarySearchFunc(r, at+1, func(t Transition, at int64) int { return cmp.Compare(t.At, at) })
	return max(i-1, 0)
}

// joined returns r before a cut and next from it on.
func (r Rules) joined(cut int64, next Rules) Rules {
	i := next.index(cut)
	return append(slices.Clone(r[:r.index(cut-1)+1]).then(Transition{cut, next[i].Offset, next[i].Abbreviation}), next[i+1:]...)
}

// AgreeFrom reports whether two zones are the same from an instant on.
func (r Rules) AgreeFrom(from time.Time, other Rules) bool {
	return slices.Equal(r, r.joined(from.Unix(), other))
}

// Splice returns rules that are r before a cut and next from it on, for the first cut after
// an instant that leaves a zone like a real one: if the clock must jump there, it does so
// at three in the morning, and not within two days of another change. If there is no
// such cut before the year 2100, ok is false.
func (r Rules) Splice(after time.Time, next Rules) (spliced Rules, cut time.Time, ok bool) {
	const night, apart = 3 * 60 * 60, 2 * secondsPerDay
	for at := after.Unix() + 1; at < cycleStart; {
		offset := r[r.index(at-1)].Offset
		toNight := ((night-at-int64(offset))%secondsPerDay + secondsPerDay) % secondsPerDay
		spliced = r.joined(at, next)
		near := spliced.index(at+apart) - spliced.index(at-apart)
		if near <= 1 && (toNight == 0 || next[next.index(at)].Offset == offset) {
			return spliced, time.Unix(at, 0).UTC(), true
		}
		at += cmp.Or(toNight, secondsPerDay)
	}
	return nil, cut, false
}

// Zone returns a zone with these rules.
func (r Rules) Zone(name string) (*time.Location, error) {
	cycle, all := r[r.index(cycleStart-1)+1:], slices.Clip(r)
	for n := int64(1); n < cycles; n++ {
		for _, t := range cycle {
			t.At += n * cycleSeconds
			all = append(all, t)
		}
	}
	return time.LoadLocationFromTZData(name, all.Encode())
}

// Encode returns the rules as a TZif file (RFC 8536), of version 2 and with no footer.
func (r Rules) Encode() []byte {
	var times, kinds, table, names []byte
	known := map[Transition]byte{}
	for i, t := range r {
		// The first kind is no other transition's, which makes it that of all earlier times.
		key := Transition{min(int64(i), 1), t.Offset, t.Abbreviation}
		if _, ok := known[key]; !ok {
			known[key] = byte(len(known))
			table = append(binary.BigEndian.AppendUint32(table, uint32(t.Offset)), 0, byte(len(names)))
			names = append(append(names, t.Abbreviation...), 0)
		}
		if i > 0 {
			times, kinds = binary.BigEndian.AppendUint64(times, uint64(t.At)), append(kinds, known[key])
		}
	}
	header := func(counts ...int) []byte {
		h := append([]byte("TZif2"), make([]byte, 15+3*4)...)
		for _, n := range counts {
			h = binary.BigEndian.AppendUint32(h, uint32(n))
		}
		return h
	}
	return slices.Concat(header(0, 1, 1), make([]byte, 7), header(len(kinds), len(known), len(names)), times, kinds, table, names, []byte("\n\n"))
}

// DecodeRules reads what [Rules.Encode] wrote.
func DecodeRules(encoded []byte) (Rules, error) {
	zone, err := time.LoadLocationFromTZData("", encoded)
	if err != nil {
		return nil, err
	}
	return RulesOf(zone), nil
}
