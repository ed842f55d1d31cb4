package mview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/window"
)

// setters are what can be given by name. A nil value resets.
type setters map[string]func(value *string) error

func (s setters) apply(set, reset []sql.Option) error {
	for i, option := range slices.Concat(set, reset) {
		setter, value := s[option.Name], &option.Value
		if setter == nil {
			names := slices.Sorted(maps.Keys(s))
			return fault.New(fault.UndefinedObject, "there is no setting %q here", option.Name).
				WithHint("there are %s", strings.Join(names, ", ")).Suggest(option.Name, names).At(option.Position)
		}
		if i >= len(set) {
			value = nil
		}
		if err := setter(value); err != nil {
			return fault.Locate(fault.Within(err, "%s", option.Name), option.Position)
		}
	}
	return nil
}

const searchDays = "max_measure_segment_pruner_before_days"

// settingsOf are those that a process, a database and a view all have.
func settingsOf(settings *catalog.Settings, notices *[]string) setters {
	return setters{searchDays: func(value *string) error {
		if settings.SearchDays = nil; value == nil {
			return nil
		}
		days, err := strconv.Atoi(strings.TrimSpace(*value))
		if err != nil || days < -1 {
			days, *notices = -1, append(*notices, fmt.Sprintf("%s is off, because %q is not -1 or a whole number of days", searchDays, *value))
		}
		settings.SearchDays = &days
		return nil
	}}
}

func applySettings(settings *catalog.Settings, set, reset []sql.Option) (notices []string, err error) {
	err = settingsOf(settings, &notices).apply(set, reset)
	return notices, err
}

// viewSetters are those that can be changed once a view exists.
func viewSetters(v *catalog.View, notices *[]string) setters {
	s := settingsOf(&v.Settings, notices)
	s["retention"] = func(value *string) (err error) {
		if v.Retention = (window.Duration{}); value != nil {
			v.Retention, err = sql.ParsePositive(*value)
		}
		return err
	}
	s["history"] = func(value *string) (err error) {
		if v.History = catalog.DefaultHistory; value == nil {
			return nil
		}
		if v.History, err = strconv.Atoi(*value); err != nil {
			return fault.New(fault.BadParameter, "%q is not a number of changes", *value)
		}
		return nil
	}
	return s
}

// viewOptions reads the WITH clause of a view, or of a table if its source is given.
func viewOptions(options []sql.Option, notices *[]string, table *Source) (ViewOption, error) {
	given := &catalog.View{History: catalog.DefaultHistory}
	s := viewSetters(given, notices)
	s["late"] = func(value *string) error {
		if given.RejectLate = strings.EqualFold(*value, "reject"); !given.RejectLate && !strings.EqualFold(*value, "amend") {
			return fault.New(fault.BadParameter, "%q is not 'amend' or 'reject'", *value)
		}
		return nil
	}
	if table != nil {
		maps.Copy(s, sourceSetters(table))
	}
	return func(v *catalog.View) {
		v.Settings, v.Retention, v.History, v.RejectLate = given.Settings, given.Retention, given.History, given.RejectLate
	}, s.apply(options, nil)
}

func sourceSetters(source *Source) setters {
	fixed := func(into *time.Duration) func(*string) error {
		return func(value *string) (err error) {
			*into, err = sql.ParseFixed(*value)
			return err
		}
	}
	return setters{"max_future": fixed(&source.MaxFuture), "idle_timeout": fixed(&source.IdleTimeout)}
}

// databaseName is what ALTER DATABASE calls the one database.
const databaseName = "weir"

func (db *DB) alterSettings(ctx context.Context, statement *sql.Alter) (notices []string, err error) {
	err = db.redefine(ctx, func(next *relations) error {
		if statement.View != "" {
			v, err := next.view(statement.View)
			if err != nil {
				return err
			}
			definition := *v.Definition()
			if err := viewSetters(&definition, &notices).apply(statement.Set, statement.Reset); err != nil {
				return err
			}
			if err := db.reconnect(ctx, next, []*source{next.root(definition.Input)}, func() error { return db.alter(next, v, &definition) }); err != nil {
				return err
			}
			return v.Tick(db.closing, false)
		}
		if statement.Database != databaseName {
			return fault.New(fault.UndefinedObject, "database %q does not exist", statement.Database).WithHint("it is called %s", databaseName)
		}
		if notices, err = applySettings(&next.settings, statement.Set, statement.Reset); err != nil {
			return err
		}
		if err := db.save("", catalog.Entry{Database: &next.settings}); err != nil {
			return err
		}
		db.relations.Store(next)
		return nil
	})
	return notices, fault.Locate(err, statement.Position)
}
