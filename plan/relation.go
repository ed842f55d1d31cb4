package plan

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// Schema is the relations that a plan may scan, by name.
type Schema map[string]*Relation

// Relation finds a relation; its error suggests the near name.
func (s Schema) Relation(name string) (*Relation, error) {
	if relation := s[name]; relation != nil {
		return relation, nil
	}
	return nil, fault.New(fault.UndefinedRelation, "relation %q does not exist", name).
		Suggest(name, slices.Sorted(maps.Keys(s)))
}

// Relation is what a plan knows of a source or a view.
type Relation struct {
	Name    string        `json:"Name"`
	Columns column.Schema `json:"Columns"`
	// Time names the date or timestamp column that a scan's range limits, if any.
	Time string `json:"Time,omitzero"`
	// Key names the columns that, when all are fixed, lead a read to one node.
	Key []string `json:"Key,omitempty"`
	// PrimaryKey is a table's, and ID tells it from any other, whatever its name.
	PrimaryKey []string `json:"PrimaryKey,omitempty"`
	ID         uint32   `json:"ID,omitzero"`
	// TimeLike names the columns of other types that are computed only from time.
	TimeLike []string `json:"TimeLike,omitempty"`
	// Segmented says that the rows are stored in segments of Time.
	Segmented bool `json:"Segmented,omitzero"`
}

// Range is the times from First to Last, both included, in a column's own unit.
// The zero Range has no limit, and is the only one that holds NULL.
type Range struct {
	Limited bool  `json:"Limited"`
	First   int64 `json:"First"`
	Last    int64 `json:"Last"`
}

// From returns r without the times before first.
func (r Range) From(first int64) Range { return r.Within(first, math.MaxInt64) }

// Before returns r without the times from end on.
func (r Range) Before(end int64) Range {
	if end == math.MinInt64 {
		return r.Within(1, 0)
	}
	return r.Within(math.MinInt64, end-1)
}

// Within returns r without the times before first or after last.
func (r Range) Within(first, last int64) Range {
	if r.Limited {
		first, last = max(first, r.First), min(last, r.Last)
	}
	return Range{Limited: true, First: first, Last: last}
}

// And returns the times that are in both ranges.
func (r Range) And(other Range) Range {
	if !other.Limited {
		return r
	}
	return r.Within(other.First, other.Last)
}

// Widen returns r with more times at each end.
func (r Range) Widen(before, after int64) Range {
	if r.Limited && r.First <= r.Last {
		r.First, r.Last = max(r.First, math.MinInt64+before)-before, min(r.Last, math.MaxInt64-after)+after
	}
	return r
}

// Overlaps reports whether r holds any time from first to last.
func (r Range) Overlaps(first, last int64) bool {
	return !r.Limited || max(first, r.First) <= min(last, r.Last)
}

// RangeOf returns the values of a time column that lie in [from, to).
func RangeOf(t column.Type, from, to time.Time) (r Range) {
	if t.TicksPerSecond() == 1e6 { // as the values were truncated when they were written
		from, to = from.Truncate(time.Microsecond), to.Truncate(time.Microsecond)
	}
	if !from.IsZero() {
		r = r.From(t.Ticks(from))
	}
	if !to.IsZero() {
		r = r.Before(t.Ticks(to))
	}
	return r
}
