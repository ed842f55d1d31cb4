package linktest

import (
	"strings"
	"testing"

	"github.com/weir/weir/mview"
)

// Refused checks that a script fails with some words, and without "hunter2", which tests use for a secret.
func Refused(t testing.TB, db *mview.DB, script, want string) {
	t.Helper()
	if err := db.Exec(t.Context(), script); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s\n got %v\nwant %s", script, err, want)
	}
}
