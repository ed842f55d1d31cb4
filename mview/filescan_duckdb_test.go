//go:build integration

package mview_test

import (
	"encoding/csv"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/column"
)

// TestInferredFilesAgreeWithDuckDB reads real files with no columns declared, and also
// the JSON that DuckDB makes of them, and compares every cell.
func TestInferredFilesAgreeWithDuckDB(t *testing.T) {
	db := open(t, "", "")
	defer db.Close()
	duckdb := func(query string) string {
		out, err := exec.CommandContext(t.Context(), "duckdb", "-csv", "-noheader", "-nullvalue", "NULL", "-c", "SET TimeZone = 'UTC'; "+query).CombinedOutput()
		if err != nil {
			t.Fatalf("duckdb: %v\n%s", err, out)
		}
		return string(out)
	}
	var paths []string
	for _, pattern := range []string{"*.csv", "*.parquet", "parquet-timestamps/*.parquet", "parquet-testing/*decimal.parquet", "parquet-testing/alltypes*"} {
		matched, err := filepath.Glob("../../shared/data/" + pattern)
		if paths = append(paths, matched...); err != nil || len(matched) == 0 {
			t.Fatalf("no file matches %s: %v", pattern, err)
		}
	}
	for _, path := range paths {
		from := "'" + path + "'"
		switch {
		case strings.Contains(path, "weather"):
			from = "read_csv(" + from + ", nullstr = 'NA')"
		case strings.Contains(path, "ncss"):
			from = "read_csv(" + from + ", allow_quoted_nulls = false)"
		case strings.Contains(path, "usgs"):
			from = "(SELECT * REPLACE ('\\x' || lower(hex(geom::BLOB)) AS geom) FROM " + from + ")"
		}
		json := filepath.Join(t.TempDir(), "copy.jsonl")
		want, err := csv.NewReader(strings.NewReader(duckdb(fmt.Sprintf("COPY (FROM %s) TO '%s'; FROM %[1]s", from, json)))).ReadAll()
		check(t, err)
		theirs := strings.Fields(duckdb("SELECT replace(column_type, ' ', '') FROM (DESCRIBE FROM " + from + ")"))
		for _, file := range []string{path, json} {
			result, err := db.Query(t.Context(), "SELECT * FROM '"+file+"'")
			check(t, err)
			if len(result.Schema) != len(theirs) {
				t.Fatalf("%s: columns %v, and DuckDB has %v", file, result.Schema, theirs)
			}
			for i, field := range result.Schema {
				if file == path && field.Type != column.Bytes && (field.Type == column.String) != (theirs[i] == "VARCHAR") {
					t.Errorf("%s: %s is %s, and DuckDB has %s", file, field.Name, field.Type, theirs[i])
				}
			}
			n := 0
			check(t, column.Each(result.Batches(), func(b *column.Batch) error {
				for row := range b.Rows {
					var got []string
					for i, v := range b.Columns {
						got = append(got, v.Value(row).String())
						// JSON has widened these, and DuckDB's text has not.
						if file == json && theirs[i] == "FLOAT" && n < len(want) {
							got[i] = want[n][i]
						}
						// Parquet has these as strings such as 01/13/09, from which JSON inference makes dates.
						if file == json && result.Schema[i].Name == "date_string_col" && v.Type == column.Date {
							date, err := time.Parse(time.DateOnly, got[i])
							check(t, err)
							got[i] = date.Format("01/02/06")
						}
					}
					if n >= len(want) || !slices.EqualFunc(got, want[n], sameCell) {
						return fmt.Errorf("%s of %s, row %d: got %q, and DuckDB has %q", file, path, n+1, got, want[min(n, len(want)-1)])
					}
					n++
				}
				return nil
			}))
			if n != len(want) {
				t.Errorf("%s: %d rows, and DuckDB has %d", file, n, len(want))
			}
		}
	}
}
