package mview_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/mview"
)

func TestWritesReportRejections(t *testing.T) {
	db := open(t, "", `CREATE SOURCE s (at TIMESTAMPTZ);
		CREATE MATERIALIZED VIEW strict WITH (late = 'reject') AS SELECT window_start, count(*) FROM TUMBLE(s, at, 1h) GROUP BY 1;
		CREATE TABLE keyed (at TIMESTAMPTZ PRIMARY KEY) WITH (retention = '1 day');
		INSERT INTO s VALUES ('2024-03-09'); INSERT INTO keyed VALUES ('2024-03-09')`)
	var reported []mview.Rejection
	ctx := mview.WithRejectionHandler(t.Context(), func(r mview.Rejection) { reported = append(reported, r) })
	type event struct{ At time.Time }
	late, timely := event{time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)}, event{time.Date(2024, 3, 9, 0, 1, 0, 0, time.UTC)}

	result, err := db.Query(ctx, "INSERT INTO s SELECT '2024-03-01' FROM generate_series(1, 150000)")
	check(t, err)
	expectedNotices := []string{`150000 rows were rejected by "strict"; weir_rejected keeps 100000 of them`}
	if result.Rejected != 150000 || !cmp.Equal(result.Notices, expectedNotices) {
		t.Errorf("got %d rejected rows, and notices %q", result.Rejected, result.Notices)
	}
	check(t, mview.Append(ctx, db, "s", timely))
	check(t, mview.Append(ctx, db, "s", late, timely, late))
	check(t, mview.Upsert(ctx, db, "keyed", late, timely))
	for range 2 {
		_, err = mview.AppendOnce(ctx, db, "s", "batch", late, late, late)
		check(t, err)
	}
	session := db.Session()
	session.Group()
	check(t, session.Exec(ctx, "INSERT INTO s VALUES ('2024-03-01'); INSERT INTO s VALUES ('2024-03-02'), ('2024-03-03'), ('2024-03-04')"))
	check(t, session.EndGroup(ctx))

	expected := []mview.Rejection{
		{Relation: "strict", Rows: 150000}, {Relation: "strict", Rows: 2}, {Relation: "keyed", Rows: 1},
		{Relation: "strict", Rows: 3}, {Relation: "strict", Rows: 4},
	}
	if diff := cmp.Diff(expected, reported); diff != "" {
		t.Errorf("(-expected +reported):\n%s", diff)
	}
}
