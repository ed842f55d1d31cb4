package mview_test

import (
	"os"
	"testing"

	"github.com/weir/weir/mview"
)

func TestStoredViewsOnIntervalKeysAreCorrected(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../state/testdata/format1-intervals/data")))
	for range 2 { // the second opening must change nothing
		db := open(t, dir, "")
		expectRows(t, db, "SELECT * FROM totals", "3|5|2")
		expectRows(t, db, "SELECT * FROM copied", lines(t, db, "SELECT count(DISTINCT span), min(span) FROM t")...)
		check(t, db.Close())
	}
	check(t, mview.Check(t.Context(), dir))
	db := open(t, dir, "DELETE FROM t")
	expectRows(t, db, "SELECT * FROM totals", "0|NULL|NULL")
	expectRows(t, db, "SELECT count(*) FROM again", "0")
	expectRows(t, db, "SELECT * FROM copied", "0|NULL")
}
