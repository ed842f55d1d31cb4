package mview_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/internal/fault"
)

func TestStartUpSettingsAreWhatResetGoesBackTo(t *testing.T) {
	s := open(t, "", "").Session()
	s.User, s.ReadOnly = "reader", true
	check(t, s.Set("timezone", "asia/tokyo"))
	if err := s.Set("client_encoding", "LATIN1"); !fault.Is(err, fault.Unsupported) {
		t.Errorf("LATIN1: %v", err)
	}
	check(t, s.Exec(t.Context(), "SET TIME ZONE 'UTC'; SET application_name = x; SET default_transaction_read_only = off; DISCARD ALL"))
	reported := maps.Collect(s.Reported())
	for name, want := range map[string]string{
		"TimeZone": "Asia/Tokyo", "application_name": "", "client_encoding": "UTF8", "session_authorization": "reader", "default_transaction_read_only": "on",
	} {
		if got, ok := reported[name]; !ok || got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestDeallocateSaysWhatToForget(t *testing.T) {
	s := open(t, "", "").Session()
	for statement, want := range map[string]string{"DEALLOCATE Mine": "mine", `DEALLOCATE PREPARE "S_1"`: "S_1", "DEALLOCATE ALL": "", "DISCARD ALL": ""} {
		result, err := s.Query(t.Context(), statement)
		if check(t, err); result.Deallocate == nil || *result.Deallocate != want {
			t.Errorf("%s gave %v", statement, result.Deallocate)
		}
	}
}

func TestATimeoutLeavesTheCallersContextInCharge(t *testing.T) {
	s := open(t, "", "").Session()
	check(t, s.Set("statement_timeout", "1d"))
	ctx, cancel := context.WithCancel(t.Context())
	result, err := s.Query(ctx, "SELECT 1")
	check(t, err)
	for range 2 {
		if rows, err := coltest.Lines(result.Batches()); err != nil || !slices.Equal(rows, []string{"1"}) {
			t.Errorf("got %v, %v", rows, err)
		}
	}
	cancel()
	if _, err := coltest.Lines(result.Batches()); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}
