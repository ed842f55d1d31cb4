package mview_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/mview"
)

func TestCheckReportsDuplicateKeys(t *testing.T) {
	type event struct {
		ID int
		At time.Time
	}
	for name, options := range map[string]string{"plain": "", "retention": "WITH (retention = '1 year')"} {
		t.Run(name, func(t *testing.T) {
			// The first rows are in pages, and the duplicate is in the log and in another segment.
			dir := t.TempDir()
			db := open(t, dir, "CREATE TABLE e (id INT PRIMARY KEY, at TIMESTAMPTZ) "+options+
				"; INSERT INTO e SELECT i, '2024-03-01' FROM generate_series(1, 5000) i", mview.Memory(1<<10))
			check(t, db.Close())
			check(t, mview.Check(t.Context(), dir))
			db = open(t, dir, "")
			check(t, mview.AppendWithoutKeyCheck(t.Context(), db, "e", event{77, time.Date(2024, 6, 1, 0, 0, 0, 0, time.UTC)}))
			check(t, db.Backup(t.Context(), t.TempDir()))
			// A retry could not succeed, so this is no serialization failure.
			err := db.Exec(t.Context(), "BEGIN; INSERT INTO e VALUES (77, '2024-06-02') ON CONFLICT (id) DO UPDATE SET at = excluded.at; COMMIT")
			if codeOf(err) != "23505" {
				t.Errorf("an upsert of the duplicate key gave %v", err)
			}
			check(t, db.Close())

			err = mview.Check(t.Context(), dir)
			if err == nil || !strings.Contains(err.Error(), `table "e" has duplicate primary keys, such as (id)=(77)`) {
				t.Errorf("Check gave %v", err)
			}
			check(t, open(t, dir, "DELETE FROM e WHERE id = 77; INSERT INTO e VALUES (77, '2024-06-01')").Close())
			check(t, mview.Check(t.Context(), dir))
		})
	}
}
