// Package setting is a session's settings, under PostgreSQL's names. A value is
// accepted only if weir then behaves as it says.
package setting

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Values holds every setting. A copy is independent of its original.
type Values struct {
	Zone *time.Location
	// Timeout bounds a statement, unless it is 0.
	Timeout time.Duration
	// Quiet says that the client wants no notices.
	Quiet bool
	// texts go by position in definitions. The slice is replaced, never changed.
	texts []string
}

// Setting is a name and its value, as SHOW spells them.
type Setting struct {
	Name, Value, Description string
	// Reported says that a client is told the value whenever it changes.
	Reported bool
}

var (
	positions = map[string]int{}
	defaults  = Values{Zone: time.UTC}
)

func init() {
	for i, d := range definitions {
		positions[strings.ToLower(d.Name)], defaults.texts = i, append(defaults.texts, d.Value)
	}
}

// Defaults returns the settings of a new session.
func Defaults() Values { return defaults }

func find(name string) (int, error) {
	if i, ok := positions[strings.ToLower(name)]; ok {
		return i, nil
	}
	return 0, fault.New(fault.UndefinedObject, "unrecognized configuration parameter %.100q", name).
		WithHint("SHOW ALL lists those that weir has")
}

// Get returns a setting, whose name may be in any case.
func (v Values) Get(name string) (Setting, error) {
	i, err := find(name)
	return v.at(i), err
}

// On reports whether a boolean setting is on.
func (v Values) On(name string) bool { return v.texts[positions[name]] == "on" }

func (v Values) at(i int) Setting {
	s := definitions[i].Setting
	s.Value = v.texts[i]
	return s
}

// All yields the settings in order of name.
func (v Values) All() iter.Seq[Setting] {
	return func(yield func(Setting) bool) {
		for i := range definitions {
			if !yield(v.at(i)) {
				return
			}
		}
	}
}

// With returns the values with one changed.
func (v Values) With(name, value string) (Values, error) {
	i, err := find(name)
	if err != nil {
		return v, err
	}
	d, next := definitions[i], v
	if d.accept == nil {
		return v, fault.New(fault.FixedSetting, "parameter %q cannot be changed", d.Name)
	}
	text, err := d.accept(&next, value)
	if err != nil {
		return v, fault.Within(err, "parameter %q", d.Name)
	}
	next.texts = slices.Clone(v.texts)
	next.texts[i] = text
	return next, nil
}

// IsMode reports whether a setting belongs to one transaction. Each starts from
// the setting that has default_ before its name.
func IsMode(name string) bool { return strings.HasPrefix(strings.ToLower(name), "transaction_") }

// Lasting is [Values.With] between transactions, when a mode follows its default.
func (v Values) Lasting(name, value string) (Values, error) {
	next, err := v.With(name, value)
	if mode, ok := strings.CutPrefix(strings.ToLower(name), "default_"); ok && err == nil {
		return next.With(mode, value)
	}
	return next, err
}

// During returns v with the modes of a transaction that is under way.
func (v Values) During(transaction Values) Values {
	v.texts = slices.Clone(v.texts)
	for i, d := range definitions {
		if IsMode(d.Name) {
			v.texts[i] = transaction.texts[i]
		}
	}
	return v
}

// TakesList reports whether SET may give a setting several values.
func TakesList(name string) bool {
	return strings.EqualFold(name, "search_path") || strings.EqualFold(name, "datestyle")
}
