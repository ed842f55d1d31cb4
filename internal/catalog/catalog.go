// Package catalog is the definitions of sources and views: the checks on them,
// and the structures in which they are stored.
package catalog

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/stored"
	"github.com/weir/weir/plan"
)

// Entry is one stored definition. A table has both a Source and a View. Its JSON is part of the stored format, whose
// version the store keeps.
type Entry struct {
	Source *Source `json:"Source,omitzero"`
	View   *View   `json:"View,omitzero"`
	Sink   *Sink   `json:"Sink,omitzero"`
	// Database is stored under the empty name.
	Database *Settings `json:"Database,omitzero"`
}

// Settings may be given for a view, a database or a process. The narrowest wins.
type Settings struct {
	// SearchDays bounds how far back max(time) looks. It is -1 for no bound, and
	// nil if it is not set.
	SearchDays *int `json:"SearchDays,omitzero"`
}

// Encode returns the stored form.
func (e Entry) Encode() ([]byte, error) { return json.Marshal(e) }

// Decode reads what [Entry.Encode] wrote.
func Decode(data []byte) (e Entry, err error) {
	if err = stored.Decode(data, &e); err != nil || e == (Entry{}) {
		return e, fault.New(fault.Corrupt, "a stored definition cannot be read: %v", err).WithHint("if a newer weir wrote it, open it with that")
	}
	return e, nil
}

// Source is a stream of rows that feeds views. Its Time is its event time.
type Source struct {
	plan.Relation
	Timing Timing `json:"Timing"`
	// Table is set if its rows are kept, and may be changed.
	Table bool `json:"Table,omitzero"`
	// NotNull and Defaults go by a column's position.
	NotNull  []int             `json:"NotNull,omitempty"`
	Defaults map[int]expr.Expr `json:"Defaults,omitempty"`
	// Link is set if a connector brings its rows.
	Link *Link `json:"Link,omitzero"`
}

// NewSource checks a source. With no event time named, it is the only date or
// timestamp column, if there is just one.
func NewSource(name string, columns column.Schema, eventTime string, timing Timing) (*Source, error) {
	if err := CheckRelation(name, columns); err != nil {
		return nil, err
	}
	var times []string
	for _, field := range columns {
		if err := field.Type.Validate(); err != nil {
			return nil, fault.Within(err, "column %q", field.Name)
		}
		if field.Type.OnTimeline() {
			times = append(times, field.Name)
		}
	}
	switch i, delay := columns.Index(eventTime), timing.Delay; {
	case timing.MaxFuture < 0 || timing.IdleTimeout < 0:
		return nil, fault.New(fault.BadDefinition, "max_future and idle_timeout must not be negative")
	case delay.Months < 0 || delay.Days < 0 || delay.Ticks < 0:
		return nil, fault.New(fault.BadDefinition, "a watermark's delay must not be negative")
	case eventTime == "" && len(times) == 1:
		eventTime = times[0]
	case eventTime == "":
	case i < 0:
		return nil, fault.New(fault.UndefinedColumn, "watermark column %q does not exist", eventTime).Suggest(eventTime, columns.Names())
	case !columns[i].Type.OnTimeline():
		return nil, fault.New(fault.TypeMismatch, "watermark column %q must be a date or a timestamp, not %s", eventTime, columns[i].Type.SQL())
	}
	return &Source{Relation: plan.Relation{Name: name, Columns: slices.Clone(columns), Time: eventTime}, Timing: timing}, nil
}

// SystemPrefix starts the names of system views, and no others.
const SystemPrefix = "weir_"

// CheckRelation reports a name or columns that no relation may have.
func CheckRelation(name string, columns column.Schema) error {
	switch {
	case name == "" || !utf8.ValidString(name):
		return fault.New(fault.BadDefinition, "%q is not a valid name", name)
	case strings.HasPrefix(name, SystemPrefix):
		return fault.New(fault.BadDefinition, "names that start with %s are kept for system views", SystemPrefix)
	case len(columns) == 0 || len(columns) > plan.MaxColumns:
		return fault.New(fault.BadDefinition, "%q must have from 1 to %d columns", name, plan.MaxColumns)
	}
	for i, field := range columns {
		if field.Name == "" || field.Name == RowName || !utf8.ValidString(field.Name) {
			return fault.New(fault.BadDefinition, "%q is not a valid column name", field.Name)
		}
		if columns.Index(field.Name) < i {
			return fault.New(fault.DuplicateColumn, "column %q specified more than once", field.Name).
				WithHint("give each column a name of its own")
		}
	}
	return nil
}

// Renamed returns the source under other names. Its views go by position, and so
// are not affected.
func (s Source) Renamed(name string, columns column.Schema) *Source {
	rename := func(old string) string {
		if i := s.Columns.Index(old); i >= 0 {
			return columns[i].Name
		}
		return old
	}
	s.PrimaryKey = slices.Clone(s.PrimaryKey)
	for i, old := range s.PrimaryKey {
		s.PrimaryKey[i] = rename(old)
	}
	s.Name, s.Time, s.Columns = name, rename(s.Time), columns
	return &s
}

// Renamed returns the view under other names.
func (v View) Renamed(name string, columns column.Schema) *View {
	if _, ok := v.Plan.Operator.(plan.ProjectionOp); !ok {
		v.Plan = v.Plan.Project(v.Plan.Columns.Positions())
	}
	v.Name, v.Plan = name, &plan.Resolved{Operator: v.Plan.Operator, Input: v.Plan.Input, Columns: columns}
	return &v
}
