// Package linktest helps to test connectors through a database.
package linktest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/mview"
)

// patience is long, as it only bounds a test that is going to fail.
const patience = 90 * time.Second

// connectors are those of the package under test.
var connectors []mview.Connector

// Check ends a test that has had an error.
func Check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Open opens a database with the connectors that [Main] was given, and runs a script.
// It is closed when the test ends, if not before.
func Open(t testing.TB, dir, script string, options ...mview.Option) *mview.DB {
	t.Helper()
	db, err := mview.Open(dir, append(options, mview.Connectors(connectors...))...)
	Check(t, err)
	t.Cleanup(func() { Check(t, db.Close()) })
	Check(t, db.Exec(t.Context(), script))
	return db
}

// Lines returns a query's rows, with | between values.
func Lines(t testing.TB, db *mview.DB, query string) []string {
	t.Helper()
	rows, err := lines(t.Context(), db, query)
	Check(t, err)
	return rows
}

func lines(ctx context.Context, db *mview.DB, query string) ([]string, error) {
	result, err := db.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	return coltest.Lines(result.Batches())
}

// Expect flushes, and then checks a query's rows.
func Expect(t testing.TB, db *mview.DB, query string, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	Check(t, db.Flush(ctx))
	if got := Lines(t, db, query); !slices.Equal(got, want) {
		t.Fatalf("%s\n got %q\nwant %q", query, got, want)
	}
}

// Await waits until a query has some rows.
func Await(t testing.TB, db *mview.DB, query string, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if got := Lines(t, db, query); slices.Equal(got, want) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s\n got %q\nwant %q\nsources %q\nsinks %q", query, got, want, Lines(t, db, "SELECT * FROM weir_sources"), Lines(t, db, "SELECT * FROM weir_sinks"))
		}
	}
}
