package mview_test

import (
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// TestMain finds any buffer that these ways of ending leave behind.
func TestArrowBatchesAreReleased(t *testing.T) {
	db := open(t, "", "CREATE TABLE t (n INT, k TEXT); CREATE MATERIALIZED VIEW v AS SELECT sum(1 / (n - 9000)) FROM t")
	records := func(query string) func(func(arrow.RecordBatch, error) bool) {
		result, err := db.Query(t.Context(), query+" FROM generate_series(1, 20000) AS g(n)")
		check(t, err)
		return result.Arrow()
	}
	for query, want := range map[string]fault.Code{
		"SELECT -n AS n, n::text AS k":           "",
		"SELECT n, 'a view fails' AS k":          fault.DivisionByZero,
		"SELECT -n AS n, (n * n * 9)::text AS k": fault.OutOfRange,
		"SELECT 'x' AS n, 'not a number' AS k":   fault.BadText,
	} {
		_, err := db.Session().LoadArrow(t.Context(), "t", "", records(query))
		if (err != nil || want != "") && !fault.Is(err, want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
	for record, err := range records("SELECT n, n::text AS k") {
		if err = errors.Join(err, db.AppendArrow(t.Context(), "t", record)); err != nil {
			break
		}
	}
	if got := lines(t, db, "SELECT count(*) FROM t")[0]; got != "28192" {
		t.Errorf("got %s rows", got)
	}
}

func TestAPanicFailsItsStatement(t *testing.T) {
	db := open(t, "", "CREATE TABLE t (n INT)")
	_, err := db.Session().LoadArrow(t.Context(), "t", "", func(func(arrow.RecordBatch, error) bool) { panic("in the input") })
	if !fault.Is(err, fault.Internal) {
		t.Errorf("got %v", err)
	}
	check(t, db.Exec(t.Context(), "INSERT INTO t VALUES (1)"))
	result, err := db.Query(t.Context(), "SELECT * FROM t")
	check(t, err)
	defer func() {
		if cause := recover(); cause != "the caller's" {
			t.Errorf("recovered %v", cause)
		}
	}()
	check(t, column.Each(result.Batches(), func(*column.Batch) error { panic("the caller's") }))
}
