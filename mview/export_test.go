package mview_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/coltest"
)

const exported = `CREATE SOURCE s (at TIMESTAMPTZ, k TEXT, n INT);
	CREATE MATERIALIZED VIEW v AS SELECT at, k, max(n) AS n FROM s GROUP BY at, k;`

func TestCopyTo(t *testing.T) {
	t.Chdir(t.TempDir())
	db := open(t, "", exported+`INSERT INTO s VALUES ('2024-01-01', '', 1), ('2024-07-01', NULL, 0);
		SET TIME ZONE 'Europe/Paris';
		COPY (SELECT * FROM v ORDER BY at) TO 'v.csv';
		COPY (SELECT * FROM v ORDER BY at) TO 'v.jsonl';
		COPY v TO 'v.parquet'`)
	for statement, want := range map[string]string{
		"COPY (SELECT 1 / n FROM v) TO 'v.csv'": "division by zero",
		"COPY v (k, k) TO 'v.csv'":              "more than once",
		"COPY v TO 'v.csv' (NULL ',')":          "cannot hold the delimiter",
		"COPY v TO 'v.csv' (FORMAT xml)":        "not recognized",
		"COPY v TO 'v.jsonl' (NULL '')":         "cannot use NULL",
		"COPY v TO 'v'":                         "cannot tell the format",
		"COPY v TO '.' (FORMAT csv)":            "not a regular file",
		"COPY v TO 'missing/v.csv'":             `could not write file "missing/v.csv"`,
		"COPY v TO STDOUT (FORMAT csv)":         "no output here",
	} {
		if err := db.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %s", statement, err, want)
		}
	}
	for path, want := range map[string]string{
		"v.csv":   "at,k,n\n2024-01-01 01:00:00+01,\"\",1\n2024-07-01 02:00:00+02,,0\n",
		"v.jsonl": `{"at":"2024-01-01 01:00:00+01","k":"","n":1}` + "\n" + `{"at":"2024-07-01 02:00:00+02","k":null,"n":0}` + "\n",
	} {
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s holds %s, %v", path, got, err)
		}
	}
	want := lines(t, db, "SELECT * FROM v ORDER BY at")
	for _, file := range []string{"'v.csv' (NULL '')", "'v.parquet'"} {
		if got := lines(t, open(t, "", exported+"COPY s FROM "+file), "SELECT * FROM v ORDER BY at"); len(got) != 2 || !slices.Equal(got, want) {
			t.Errorf("%s loads as %q, want %q", file, got, want)
		}
	}
}

func TestQueryTakesParametersAndKnowsTheTime(t *testing.T) {
	db := open(t, "", exported+"INSERT INTO s VALUES (now() - INTERVAL '1 hour', 'it''s', 7)")
	result, err := db.Query(t.Context(), "SELECT n + $2 FROM v WHERE k = $1 AND now() - at BETWEEN '1 hour' AND '2 hours'", column.ValueOf("it's"), column.ValueOf(1))
	check(t, err)
	if got, err := coltest.Lines(result.Batches()); err != nil || !slices.Equal(got, []string{"8"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
