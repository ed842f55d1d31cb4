package mview

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/setting"
	"github.com/weir/weir/internal/sql"
)

// sessionSettings is all that SET changes. A copy of it can be restored.
type sessionSettings struct {
	// Values are in force. lasting is without what SET LOCAL changed, and initial is
	// what RESET goes back to.
	setting.Values
	lasting, initial setting.Values
}

func settingsFrom(initial setting.Values) sessionSettings {
	return sessionSettings{initial, initial, initial}
}

// restore puts settings in force.
func (s *Session) restore(settings sessionSettings) {
	s.settings, s.zone = settings, s.db.own(settings.Zone)
}

// Set changes a setting as SET does, and makes that the value to which RESET goes
// back. It is for the settings that a client names as it connects.
func (s *Session) Set(name, value string) (err error) {
	next := s.settings
	for _, values := range []*setting.Values{&next.Values, &next.lasting, &next.initial} {
		if *values, err = values.Lasting(name, value); err != nil {
			return err
		}
	}
	s.restore(next)
	return nil
}

// Reported yields the names and values of the settings that a PostgreSQL client is
// told about, always in the same order. It takes a few nanoseconds for each.
func (s *Session) Reported() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for one := range s.settings.All() {
			if one.Reported && !yield(one.Name, s.shown(one).Value) {
				return
			}
		}
	}
}

// shown fills in the settings that follow from who the user is.
func (s *Session) shown(one setting.Setting) setting.Setting {
	switch {
	case one.Name == setting.User:
		one.Value = s.user()
	case one.Name == setting.DefaultReadOnly && s.ReadOnly, one.Name == setting.ReadOnly && s.readOnly():
		one.Value = "on"
	}
	return one
}

func (s *Session) user() string { return cmp.Or(s.User, "weir") }

// readOnly reports whether the login or a setting forbids writes.
func (s *Session) readOnly() bool {
	return s.ReadOnly || s.settings.On(setting.ReadOnly)
}

func (s *Session) set(st *sql.Set) (*Result, error) {
	next, result := s.settings, &Result{Tag: st.Tag}
	if st.All {
		next.Values, next.lasting = next.initial.During(next.Values), next.initial
	}
	switch {
	case st.Tag == sql.DiscardAll && s.Status() != Idle:
		return nil, refused("DISCARD ALL cannot run inside a transaction block")
	case st.Tag == sql.DiscardAll:
		result.Deallocate = new("")
	case st.Local && s.txn == nil:
		result.Notices = []string{"SET LOCAL and SET TRANSACTION can only be used in transaction blocks"}
	}
	for _, change := range st.Changes {
		value := change.Value
		if change.Default {
			initial, err := next.initial.Get(change.Name)
			if value = initial.Value; err != nil {
				return nil, fault.Locate(err, change.Position)
			}
		}
		values, err := next.With(change.Name, value)
		if err != nil {
			return nil, fault.Locate(err, change.Position)
		}
		if next.Values = values; !st.Local && !setting.IsMode(change.Name) {
			next.lasting, _ = next.lasting.Lasting(change.Name, value) // it has just been accepted
		}
	}
	if s.txn == nil {
		next.Values = next.lasting
	}
	s.restore(next)
	return result, nil
}

func deallocate(st *sql.Deallocate) *Result {
	if st.Name == "" {
		return &Result{Tag: "DEALLOCATE ALL", Deallocate: &st.Name}
	}
	return &Result{Tag: "DEALLOCATE", Deallocate: &st.Name}
}

func (s *Session) show(st *sql.Show) (*Result, error) {
	one, err := s.settings.Get(st.Name)
	result := textResult([]string{one.Name}, []string{s.shown(one).Value})
	result.Tag = sql.ShowTag
	return result, fault.Locate(err, st.Position)
}

// governed runs a statement under statement_timeout and client_min_messages.
func (s *Session) governed(parent context.Context, run func(context.Context) (*Result, error)) (result *Result, err error) {
	parent = context.WithValue(parent, sessionKey{}, s)
	err = fault.Catch(func() (err error) {
		if timeout := s.settings.Timeout; timeout == 0 {
			result, err = run(parent)
		} else {
			result, err = timed(parent, timeout-s.parseDuration, run)
		}
		return err
	})
	if err == nil && s.settings.Quiet {
		result.Notices = nil
	}
	return result, err
}

func newTimeoutError() error {
	return fault.New(fault.Canceled, "canceling statement due to statement timeout")
}

// timed bounds a statement, and each loop over its rows. In between it holds nothing.
func timed(parent context.Context, timeout time.Duration, run func(context.Context) (*Result, error)) (result *Result, err error) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	watch := func(work func() error) error {
		defer context.AfterFunc(parent, func() { cancel(parent.Err()) })()
		defer time.AfterFunc(timeout, func() { cancel(newTimeoutError()) }).Stop()
		err := parent.Err()
		if err == nil {
			err = work()
		}
		if errors.Is(err, context.Canceled) {
			return cmp.Or(context.Cause(ctx), err)
		}
		return err
	}
	err = watch(func() (err error) {
		result, err = run(ctx)
		return err
	})
	if err == nil && result.produce != nil {
		produce := result.produce
		result.produce = func(emit func(*column.Batch) error) error { return watch(func() error { return produce(emit) }) }
	}
	return result, err
}
