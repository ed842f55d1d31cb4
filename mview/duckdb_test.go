//go:build integration

package mview_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/mview"
)

// realFiles are aggregated by weir as views, and by DuckDB in one go. In a query,
// {size column} is a window's start and {from} is the relation.
var realFiles = []struct {
	file, columns, readOptions string
	queries                    []string
}{
	{"ncss-earthquakes-2008.csv", `"time" TIMESTAMPTZ, updated TIMESTAMPTZ, place VARCHAR, mag NUMERIC(4,2), depth DOUBLE PRECISION, nst INT`, ", allow_quoted_nulls = false", []string{
		`SELECT {1 day, "time"} AS w, place, count(*), sum(mag), min(depth), max(mag), avg(depth) AS a FROM {from} GROUP BY 1, 2`,
		`SELECT {1 hour, "time"} AS w, count(*), count(place) AS placed, sum(nst), avg(mag) FROM {from} WHERE mag > 0 GROUP BY 1 HAVING count(*) > 1`,
		`SELECT {1 week, updated} AS w, place LIKE '%Geysers%' AS geysers, count(*), min("time"), max(place) FROM {from} GROUP BY 1, 2`,
	}},
	{"nyc-taxis-2019-03.csv", "pickup TIMESTAMP, dropoff TIMESTAMP, passengers SMALLINT, total NUMERIC(8,2), tip NUMERIC(8,2), payment VARCHAR, pickup_borough VARCHAR", "", []string{
		"SELECT {1 hour, pickup} AS w, pickup_borough, count(*), sum(total), max(tip), avg(passengers) FROM {from} GROUP BY 1, 2",
		"SELECT {15 minutes, pickup} AS w, payment, pickup_borough, sum(passengers), max(dropoff) FROM {from} WHERE total BETWEEN 5 AND 50 GROUP BY 1, 2, 3",
		"SELECT extract(dow FROM pickup) AS dow, coalesce(upper(payment), '?') AS paid, sum(CASE WHEN tip > 0 THEN total - tip END) FROM {from} GROUP BY 1, 2",
	}},
	{"nyc-airport-weather-2013.csv", "origin VARCHAR, time_hour TIMESTAMPTZ, temp DOUBLE PRECISION, wind_gust DOUBLE PRECISION, pressure NUMERIC(6,1), precip NUMERIC(4,2)", ", nullstr = 'NA'", []string{
		"SELECT {1 day, time_hour} AS w, origin, count(*), count(wind_gust) AS gusts, avg(temp), max(wind_gust), min(pressure), sum(precip) FROM {from} GROUP BY 1, 2",
		"SELECT date_trunc('month', time_hour) AS m, sum(wind_gust), avg(pressure) FROM {from} WHERE origin IN ('JFK', 'LGA') GROUP BY 1",
	}},
}

// dialects spells a query for weir and for DuckDB.
func dialects(query string) (weir, duckdb string) {
	before, rest, _ := strings.Cut(query, "{")
	window, after, _ := strings.Cut(rest, "}")
	size, column, windowed := strings.Cut(window, ", ")
	if !windowed {
		query = strings.Replace(query, "{from}", "s", 1)
		return query, query
	}
	return before + "window_start" + strings.Replace(after, "{from}", fmt.Sprintf("TUMBLE(s, %s, INTERVAL '%s')", column, size), 1),
		before + fmt.Sprintf("time_bucket(INTERVAL '%s', %s)", size, column) + strings.Replace(after, "{from}", "s", 1)
}

func TestRealFilesAgreeWithDuckDB(t *testing.T) {
	for _, c := range realFiles {
		path, err := filepath.Abs("../../shared/data/" + c.file)
		check(t, err)
		script := fmt.Sprintf("CREATE SOURCE s (%s);", c.columns)
		var names []string
		for declaration := range strings.SplitSeq(c.columns, ", ") {
			names = append(names, strings.Fields(declaration)[0])
		}
		var want [][][]string
		for i, query := range c.queries {
			ours, theirs := dialects(query)
			script += fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s;", i, ours)
			out, err := exec.CommandContext(t.Context(), "duckdb", "-csv", "-noheader", "-nullvalue", "NULL", "-c", fmt.Sprintf(
				"SET TimeZone = 'UTC'; CREATE TABLE s (%s); INSERT INTO s SELECT %s FROM read_csv('%s', all_varchar = true%s); %s ORDER BY ALL",
				c.columns, strings.Join(names, ", "), path, c.readOptions, theirs)).CombinedOutput()
			if err != nil {
				t.Fatalf("duckdb: %v\n%s", err, out)
			}
			rows, err := csv.NewReader(strings.NewReader(string(out))).ReadAll()
			check(t, err)
			want = append(want, rows)
		}
		for _, nodes := range [][2]int{{1, 8}, {8, 3}} {
			for _, memory := range []int64{1 << 30, 64 << 10} {
				dir, script := t.TempDir(), script+"COPY s FROM '"+path+"'"
				for _, n := range nodes {
					db := open(t, dir, script, mview.Nodes(n), mview.Memory(memory))
					for i, rows := range want {
						got := lines(t, db, fmt.Sprintf("SELECT * FROM v%d ORDER BY 1, 2, 3", i))
						if len(got) != len(rows) || len(got) == 0 {
							t.Fatalf("%s, query %d, %d nodes: %d rows, and DuckDB has %d", c.file, i, n, len(got), len(rows))
						}
						for r, row := range rows {
							if !slices.EqualFunc(strings.Split(got[r], "|"), row, sameCell) {
								t.Fatalf("%s, query %d, %d nodes: got %s, and DuckDB has %v", c.file, i, n, got[r], row)
							}
						}
					}
					check(t, db.Close())
					script = ""
				}
			}
		}
	}
}

// sameCell allows for DuckDB's spelling of booleans, and for rounding in floats.
func sameCell(ours, theirs string) bool {
	a, errA := strconv.ParseFloat(ours, 64)
	b, errB := strconv.ParseFloat(theirs, 64)
	if errA == nil && errB == nil {
		return math.Abs(a-b) <= 1e-12*max(math.Abs(b), 1)
	}
	return ours == theirs || ours == "t" && theirs == "true" || ours == "f" && theirs == "false"
}
