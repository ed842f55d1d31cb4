package mview_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/mview"
)

type timeRow struct{ At time.Time }

// queryLines runs a statement with parameters, and returns its rows.
func queryLines(t *testing.T, session *mview.Session, statement string, params ...column.Value) []string {
	t.Helper()
	result, err := session.Query(t.Context(), statement, params...)
	check(t, err)
	rows, err := coltest.Lines(result.Batches())
	check(t, err)
	return rows
}

func expectLines(t *testing.T, label string, actual []string, expected ...string) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Errorf("%s: got %q, expected %q", label, actual, expected)
	}
}

func newNanosecondRecord(t *testing.T, at time.Time) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ns}}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	builder.Field(0).(*array.TimestampBuilder).Append(arrow.Timestamp(at.UnixNano()))
	record := builder.NewRecordBatch()
	t.Cleanup(record.Release)
	return record
}

func TestEveryPathStoresTheSameTime(t *testing.T) {
	endOfJanuary := time.Date(2024, 1, 31, 23, 59, 59, 999999600, time.UTC)
	for _, c := range []struct {
		columnType string
		at         time.Time
		expected   string
		// comparable says that the column loses only nanoseconds, so that = finds the row.
		comparable bool
	}{
		{"TIMESTAMPTZ", endOfJanuary, "2024-01-31 23:59:59.999999+00", true},
		{"TIMESTAMP", endOfJanuary, "2024-01-31 23:59:59.999999", true},
		{"TIMESTAMPTZ", time.Unix(0, -400).UTC(), "1969-12-31 23:59:59.999999+00", true},
		{"TIMESTAMPTZ(9)", endOfJanuary, "2024-01-31 23:59:59.9999996+00", true},
		{"TIMESTAMPTZ(3)", endOfJanuary, "2024-02-01 00:00:00+00", false},
		{"TIMESTAMP(3)", time.Date(2024, 1, 1, 0, 0, 0, 499600, time.UTC), "2024-01-01 00:00:00", false},
		{"DATE", endOfJanuary, "2024-01-31", false},
	} {
		t.Run(c.columnType, func(t *testing.T) {
			t.Chdir(t.TempDir())
			db := open(t, "", fmt.Sprintf(`
				CREATE TABLE events (at %[1]s);
				CREATE TABLE keyed (at %[1]s PRIMARY KEY);
				CREATE TABLE exact (at TIMESTAMPTZ(9));
				CREATE MATERIALIZED VIEW counts AS SELECT at, count(*) AS n FROM events GROUP BY at`, c.columnType))
			ctx, session, param := t.Context(), db.Session(), column.ValueOf(c.at)
			check(t, mview.Append(ctx, db, "exact", timeRow{c.at}))
			check(t, db.Exec(ctx, "COPY exact TO 'exact.parquet'"))

			check(t, mview.Append(ctx, db, "events", timeRow{c.at}))
			check(t, db.AppendArrow(ctx, "events", newNanosecondRecord(t, c.at)))
			queryLines(t, session, "INSERT INTO events VALUES ($1)", param)
			queryLines(t, session, "INSERT INTO events SELECT $1", param)
			queryLines(t, session, "INSERT INTO events SELECT at FROM exact")
			queryLines(t, session, "COPY events FROM 'exact.parquet'")
			check(t, os.WriteFile("epoch.csv", fmt.Appendf(nil, "at\n%d\n", c.at.UnixNano()), 0o600))
			queryLines(t, session, "COPY events FROM 'epoch.csv' (EPOCH_UNIT 'ns')")
			queryLines(t, session, fmt.Sprintf("COPY (SELECT %d::bigint AS at) TO 'epoch.parquet'", c.at.UnixNano()))
			queryLines(t, session, "COPY events FROM 'epoch.parquet' (EPOCH_UNIT 'ns')")
			insert, err := session.Prepare("INSERT INTO events VALUES ($1), ($1::" + c.columnType + ")")
			check(t, err)
			_, err = insert.Query(ctx, param)
			check(t, err)
			expectLines(t, "after the inserts", lines(t, db, "SELECT * FROM counts"), c.expected+"|10")
			queryLines(t, session, "UPDATE events SET at = $1", param)
			expectLines(t, "after the update", lines(t, db, "SELECT * FROM counts"), c.expected+"|10")

			check(t, mview.Upsert(ctx, db, "keyed", timeRow{c.at}))
			queryLines(t, session, "INSERT INTO keyed VALUES ($1) ON CONFLICT (at) DO UPDATE SET at = $1", param)
			expectLines(t, "keyed", lines(t, db, "SELECT * FROM keyed"), c.expected)
			for _, relation := range []string{"keyed", "counts"} {
				_, found, err := mview.Get[timeRow](ctx, db, relation, mview.Key("at", c.at))
				if err != nil || !found {
					t.Errorf("Get from %s: found=%t, err=%v", relation, found, err)
				}
			}
			if c.comparable {
				checkTimeComparisons(t, db, c.at)
			}
		})
	}
}

// checkTimeComparisons expects every comparison to find the row that was written with at.
func checkTimeComparisons(t *testing.T, db *mview.DB, at time.Time) {
	ctx, session := t.Context(), db.Session()
	for _, condition := range []string{
		"at = $1", "$1 = at", "at IN ($1, '2000-01-01')", "at BETWEEN $1 AND $1", "at >= $1 AND NOT at < $1",
		"at + interval '1 hour' = $1 + interval '1 hour'", "date_trunc('month', at) = date_trunc('month', $1::timestamptz)",
	} {
		for range 3 { // A session plans a repeated query differently.
			expectLines(t, condition, queryLines(t, session, "SELECT n FROM counts WHERE "+condition, column.ValueOf(at)), "10")
		}
	}
	rowCount := 0
	for _, filter := range []mview.Filter{mview.Between(at, time.Time{}), mview.Between(time.Time{}, at.Add(time.Microsecond))} {
		for _, err := range mview.Scan[timeRow](ctx, db, "counts", filter) {
			check(t, err)
			rowCount++
		}
	}
	deleted, err := db.Delete(ctx, "keyed", expr.Col("at").Eq(expr.Lit(at)))
	if err != nil || deleted != 1 || rowCount != 2 {
		t.Errorf("Between found %d rows, expected 2; Delete removed %d, expected 1: %v", rowCount, deleted, err)
	}
}

func TestTextAndExplicitCastsRoundNanoseconds(t *testing.T) {
	db := open(t, "", "CREATE TABLE events (at TIMESTAMP); INSERT INTO events VALUES ('2024-01-31 23:59:59.9999996')")
	rows := lines(t, db, "SELECT at, '2024-01-31 23:59:59.9999996'::timestamp(9)::timestamp, at = '2024-02-01 00:00:00.0000004'::timestamp(9) FROM events")
	expectLines(t, "rounded", rows, "2024-02-01 00:00:00|2024-02-01 00:00:00|f")
}
