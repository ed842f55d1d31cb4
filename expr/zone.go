package expr

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/zoned"
	"github.com/weir/weir/window"
)

func init() {
	for _, pair := range [][2]column.Type{{column.TimestampTZ, column.Timestamp}, {column.Timestamp, column.TimestampTZ}} {
		result := func(args []Resolved) (column.Type, error) {
			return column.Type{Kind: pair[1].Kind, Precision: args[1].Type.Precision}, nil
		}
		define(checked("timezone", 1, result), atTimeZone, of(column.String, pair[0]), "timezone")
	}
}

// Under returns r with the zones that it names looked up in zones.
func (r Resolved) Under(zones window.Zones) Resolved {
	r.zones, r.Args = zones, slices.Clone(r.Args)
	for i, arg := range r.Args {
		r.Args[i] = arg.Under(zones)
	}
	return r
}

// ReadsZone reports whether r's result may depend on the rules of the zone with a name.
func (r Resolved) ReadsZone(name string) bool {
	if i, ok := zoneArguments[r.Name]; ok && r.Op == OpCall && i < len(r.Args) {
		if arg := r.Args[i]; !arg.isLiteral() || strings.EqualFold(arg.Value.Text, name) {
			return true
		}
	}
	return r.Zone == name || slices.ContainsFunc(r.Args, func(arg Resolved) bool { return arg.ReadsZone(name) })
}

// zoneArguments has the functions that can be given a zone's name, and which argument that is.
var zoneArguments = map[string]int{"timezone": 0, "date_trunc": 2, "make_timestamptz": 6}

func (r Resolved) isInstant() bool { return r.Type.Kind == column.KindTimestampTZ }

// inZone gives a call or a cast the session's zone, if its result depends on that.
func (r Resolved) inZone(zone *time.Location) Resolved {
	if zone.String() != "UTC" && r.readsSessionZone() { // nil is UTC too
		r.Zone, r.zones = zone.String(), func(string) (*time.Location, error) { return zone, nil }
	}
	return r
}

func (r Resolved) readsSessionZone() bool {
	if r.Op == OpCast {
		return r.isInstant() != r.Args[0].isInstant()
	}
	if r.Name == "to_timestamp" && len(r.Args) == 2 || r.Name == "make_timestamptz" && len(r.Args) == 6 {
		return true
	}
	if !slices.ContainsFunc(r.Args, Resolved.isInstant) {
		return false
	}
	switch r.Name {
	case "concat", "concat_ws", "format", "to_char", "age":
		return true
	case "date_trunc":
		return len(r.Args) == 2
	case "extract", "date_part":
		f, _ := partOf(r.Args[0].Value.Text, r.Args[1].Type)
		return f != epochField
	case "+", "-":
		return slices.ContainsFunc(r.Args, func(arg Resolved) bool {
			span := column.SpanOf(arg.Value.Wide)
			return arg.Type == column.Interval && (!arg.isLiteral() || span.Months != 0 || span.Days != 0)
		})
	}
	return false
}

// eachZone splits rows lo up to hi into runs for which an argument names the same zone.
func (s *step) eachZone(arg, lo, hi int, run func(zone *zoned.Table, lo, hi int) error) error {
	names := s.args[arg].Strings
	for end := lo; lo < hi; lo = end {
		if end++; !s.live(lo) {
			continue
		}
		if s.source.Args[arg].isLiteral() {
			end = hi
		}
		for end < hi && names[end] == names[lo] {
			end++
		}
		if names[lo] == "" { // a missing name is not UTC
			return s.fail(lo, fault.New(fault.BadParameter, `time zone "" not recognized`))
		}
		zone, err := s.zoneNamed(names[lo])
		if err != nil {
			return s.fail(lo, err)
		}
		if err := run(zone, lo, end); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) zoneNamed(name string) (*zoned.Table, error) {
	if table, ok := s.named[name]; ok {
		return table, nil
	}
	zone, err := s.source.zones.Load(name)
	if err != nil {
		return nil, err
	}
	if s.named == nil {
		s.named = map[string]*zoned.Table{}
	}
	s.named[zone.String()] = zoned.Of(zone)
	return zoned.Of(zone), nil
}

func atTimeZone(s *step) error {
	return s.eachZone(0, 0, len(s.out.Ints), func(zone *zoned.Table, lo, hi int) error {
		return s.convertTimes(s.args[1], zone, lo, hi)
	})
}

// appendText adds a value's spelling to s.text.
func (s *step) appendText(v column.Value) {
	var offset int64
	if v.Type.Kind == column.KindTimestampTZ {
		offset = s.zone.Offset(civil.FloorDiv(v.Int, v.Type.TicksPerSecond()))
	}
	s.text = v.AppendTextAt(s.text, offset)
}
