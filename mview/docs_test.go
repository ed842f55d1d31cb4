package mview_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// A page's SQL blocks run in order, on one database.
func TestDocumentedSQLRuns(t *testing.T) {
	here, err := os.Getwd()
	check(t, err)
	t.Chdir(t.TempDir()) // for the files that they write
	for _, page := range []string{"../README.md", "../docs/sql.md", "../docs/catalog.md", "../docs/time.md"} {
		text, err := os.ReadFile(filepath.Join(here, page))
		check(t, err)
		blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllSubmatch(text, -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no SQL", page)
		}
		db := open(t, "", "")
		for _, block := range blocks {
			if err := db.Exec(t.Context(), string(block[1])); err != nil {
				t.Errorf("%s: %v in\n%s", page, err, block[1])
			}
		}
	}
}
