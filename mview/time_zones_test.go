package mview_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/mview"
	"github.com/weir/weir/window"
)

// system is a zone database whose Berlin is an hour ahead, and then changes as a text
// such as "2030-06-10T01=2" says. With "gone" it has no Berlin.
func system(t *testing.T, changes string) mview.Option {
	rules := window.Rules{{Offset: 3600, Abbreviation: "+1"}}
	for change := range strings.FieldsSeq(strings.TrimPrefix(changes, "gone")) {
		at, err := time.Parse("2006-01-02T15", change[:13])
		check(t, err)
		rules = append(rules, window.Transition{At: at.Unix(), Offset: 3600 * int32(change[14]-'0'), Abbreviation: "+" + change[14:]})
	}
	berlin, err := rules.Zone("Europe/Berlin")
	check(t, err)
	return mview.SystemZones(func(name string) (*time.Location, error) {
		switch {
		case !strings.EqualFold(name, "Europe/Berlin"):
			return window.LoadZone(name)
		case changes == "gone":
			return nil, errors.New("no such zone")
		}
		return berlin, nil
	})
}

const (
	inBerlin = "SET TIME ZONE 'Europe/Berlin'; "
	events   = inBerlin + "CREATE TABLE e (at TIMESTAMPTZ, zone TEXT DEFAULT 'Europe/Berlin');"
	days     = `CREATE MATERIALIZED VIEW days AS SELECT window_start AS day, count(*) AS n FROM TUMBLE(e, at, INTERVAL '1 day') GROUP BY 1;`
	months   = `CREATE MATERIALIZED VIEW months AS SELECT window_start, window_end, sum(n) FROM TUMBLE(days, day, INTERVAL '1 month') GROUP BY 1, 2;`
	years    = `CREATE MATERIALIZED VIEW years AS SELECT window_end, count(*) FROM TUMBLE(e, at, INTERVAL '1 year') GROUP BY 1;`
	weeks    = `CREATE MATERIALIZED VIEW weeks AS SELECT window_start, window_end, count(*) FROM HOP(e, at, INTERVAL '1 day', INTERVAL '7 days') GROUP BY 1, 2;`
	keyed    = `CREATE MATERIALIZED VIEW dates AS SELECT at::date, count(*) FROM e GROUP BY 1;
		SET TIME ZONE 'UTC';
		CREATE MATERIALIZED VIEW truncated AS SELECT date_trunc('day', at, 'europe/berlin'), count(*) FROM e GROUP BY 1;
		CREATE MATERIALIZED VIEW hours AS SELECT extract(hour FROM at AT TIME ZONE zone), count(*) FROM e GROUP BY 1;` + inBerlin
	nightly = `CREATE CQ nightly BEGIN SELECT count(*) INTO nights FROM e GROUP BY TIME(INTERVAL '1 day') END;`
)

// hourly adds a row for each hour from one day up to another.
func hourly(from, to string) string {
	return fmt.Sprintf("INSERT INTO e (at) SELECT * FROM generate_series('%s 00:30Z'::timestamptz, '%s 00:00Z'::timestamptz, INTERVAL '1 hour');", from, to)
}

// TestChangedZone opens a database under one zone database after another. It must end up
// like one that had the spliced rules from the start.
func TestChangedZone(t *testing.T) {
	type opening struct{ clock, system, notice, script string }
	const past, summer = "only for the past", "2030-06-10T01=2"
	may := hourly("2030-05-10", "2030-05-20")
	later := hourly("2030-05-15", "2030-07-03") + "ADVANCE CLOCK TO '2030-07-03 12:00Z'; DELETE FROM e WHERE extract(epoch FROM at)::bigint % 7 < 3;"
	for name, c := range map[string]struct {
		spliced  string
		openings []opening
	}{
		"the past": {"", []opening{
			{"2030-05-10", "", "", events + days + months + weeks + keyed + nightly + may + "ADVANCE CLOCK TO '2030-05-20 00:00Z'"},
			{"2030-05-20", "1969-01-01T01=3 2030-05-12T01=2 2030-05-18T01=1", past, may},
			{"2030-05-20", "1969-01-01T01=3 2030-05-12T01=2 2030-05-18T01=1", "", later},
		}},
		"the future": {summer, []opening{
			{"2030-05-20", "", "", events + days + months + weeks + keyed + nightly + may},
			{"2030-05-20", summer, "apply from 2030-05-21 12:00:01 UTC", ""},
			{"2030-05-21", summer, "", later},
		}},
		"a change that has happened": {"2030-05-20T02=2", []opening{
			{"2030-05-10", "", "", events + days + nightly + may + "ADVANCE CLOCK TO '2030-05-19 12:00Z'; DELETE FROM e WHERE at > '2030-05-19 12:00Z'"},
			{"2030-05-19", "", "", ""},
			{"2030-05-20", "2030-05-01T01=2", "apply from", later},
		}},
		"inside an open month": {"2030-06-01T02=2", []opening{
			{"2030-05-20", "", "", events + days + months + nightly + may},
			{"2030-05-20", "2030-05-25T01=2", `apply from 2030-06-01 02:00:00 UTC, after what "months" holds`, later},
		}},
		"inside a year whose end stays": {summer + " 2030-10-10T01=1", []opening{
			{"2030-05-20", "", "", events + days + years + may},
			{"2030-05-20", summer + " 2030-10-10T01=1", "apply from 2030-05-20", later},
		}},
		"inside a year whose end moves": {"2031-01-01T02=2", []opening{
			{"2030-05-20", "", "", events + days + years + may},
			{"2030-05-20", summer, `apply from 2031-01-01 02:00:00 UTC, after what "years" holds`, later + hourly("2030-12-30", "2031-01-04")},
		}},
		"rows in the future": {"2030-06-22T02=2", []opening{
			{"2030-05-20", "", "", events + keyed + hourly("2030-06-15", "2030-06-20")},
			{"2030-05-20", summer, `apply from 2030-06-22 02:00:00 UTC, after what "dates" holds`, later},
		}},
		"a time in the future that only an expression has": {"2030-06-21T02=2", []opening{
			{"2030-05-20", "", "", events + "CREATE MATERIALIZED VIEW due AS SELECT extract(hour FROM at + INTERVAL '744 hours'), count(*) FROM e GROUP BY 1;" + may},
			{"2030-05-20", summer, `apply from 2030-06-21 02:00:00 UTC, after what "due" holds`, later},
		}},
		"a row in the far future, until it is deleted": {summer, []opening{
			{"2030-05-20", "", "", events + keyed + may + "INSERT INTO e VALUES ('9999-06-30 22:30Z')"},
			{"2030-05-20", summer, `"dates" holds times up to 9999-07-01`, "DELETE FROM e WHERE at > '3000-01-01'"},
			{"2030-05-20", summer, "apply from 2030-05-21", later},
		}},
		"windows in the future": {"2030-06-27T02=2", []opening{
			{"2030-05-20", "", "", events + weeks + "INSERT INTO e VALUES ('2030-06-20 12:00Z'), ('2031-06-20 12:00Z'); DELETE FROM e WHERE at > '2031-01-01'"},
			{"2030-05-20", summer, `apply from 2030-06-27 02:00:00 UTC, after what "weeks" holds`, later},
		}},
		"twice": {"2030-06-01T02=2 2030-07-01T01=3", []opening{
			{"2030-05-20", "", "", events + days + months + weeks + keyed + nightly + may},
			{"2030-05-20", "2030-05-25T01=2", "apply from 2030-06-01", hourly("2030-05-20", "2030-06-05")},
			{"2030-06-05", "2030-05-15T01=3", "apply from 2030-07-01", later},
		}},
		"gone": {summer, []opening{
			{"2030-05-20", summer, "", events + days + months + keyed + nightly + may},
			{"2030-05-20", "gone", "no longer in the system's", later},
		}},
		"not used any more": {"2030-05-01T01=2", []opening{
			{"2030-05-20", "", "", events + days + may + "DROP TABLE e CASCADE"},
			{"2030-05-20", "2030-05-01T01=2", "", events + days + later},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, reference := t.TempDir(), t.TempDir()
			for i, o := range c.openings {
				now, err := time.Parse(time.DateOnly, o.clock)
				check(t, err)
				// Both are open at once, and each has a Berlin of its own.
				db := open(t, dir, o.script, mview.ManualClock(now), system(t, o.system))
				want := open(t, reference, o.script, mview.ManualClock(now), system(t, c.spliced))
				if got := strings.Join(db.Notices(), "\n"); !strings.Contains(got, o.notice) || (got == "") != (o.notice == "") {
					t.Errorf("opening %d says %q, want %q", i, got, o.notice)
				}
				if i == len(c.openings)-1 {
					expectSameInBerlin(t, db, want)
				}
				check(t, errors.Join(db.Close(), want.Close()))
			}
		})
	}
}

func expectSameInBerlin(t *testing.T, db, want *mview.DB) {
	script := inBerlin + `SELECT * FROM weir_cq_runs; SELECT '2030-05-15'::timestamptz, '2030-06-15'::timestamptz;
		SELECT at::date, count(*), max(at AT TIME ZONE zone) FROM e GROUP BY 1 ORDER BY 1;`
	for _, view := range lines(t, want, "SELECT name FROM weir_views") {
		script += "SELECT * FROM " + view + " ORDER BY 1, 2;"
	}
	got := transcript(t, db.Session(), script, nil)
	if diff := cmp.Diff(transcript(t, want.Session(), script, nil), got); diff != "" || strings.Contains(got, "error") {
		t.Errorf("%s\nin %.300s", diff, got)
	}
}
