package mview_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/mview"
)

// The files in testdata hold these commands; regenerate them with -rewrite.
//
//	sql        runs statements, and prints their rows, notices and errors
//	sql NAME   the same, in another session
//	explain    the same, but only on 8 nodes with everything in memory
//	file NAME  writes a file for COPY
//	reopen     closes the database and opens it again; with a time as input, that late
//
// The clock is manual, and starts at 2000-01-01. Each file runs with several settings, which must not change its answers.
func TestSQL(t *testing.T) {
	for _, settings := range []struct{ nodes, reopened, memory int }{{8, 8, 1 << 30}, {1, 3, 1 << 30}, {5, 2, 1 << 10}} {
		t.Run(fmt.Sprint(settings), func(t *testing.T) {
			runSQLFiles(t, settings.nodes == 8, func(t *testing.T) opener {
				nodes := settings.nodes
				return func(clock mview.Option) (*mview.DB, func()) {
					db := open(t, "data", "", mview.Nodes(nodes), mview.Memory(int64(settings.memory)), clock)
					nodes = settings.reopened
					return db, func() { check(t, db.Close()) }
				}
			})
		})
	}
}

// opener opens one file's database, each time on what the last left.
type opener func(clock mview.Option) (_ *mview.DB, closeIt func())

func runSQLFiles(t *testing.T, explains bool, newOpener func(*testing.T) opener) {
	eachSQLFile(t, func(t *testing.T, path string) { runSQLFile(t, path, explains, newOpener(t)) })
}

func eachSQLFile(t *testing.T, run func(t *testing.T, path string)) {
	testdata, err := filepath.Abs("testdata")
	check(t, err)
	datadriven.Walk(t, testdata, run)
}

func runSQLFile(t *testing.T, path string, explains bool, openIt opener) {
	t.Chdir(t.TempDir())
	var db *mview.DB
	sessions := map[string]*mview.Session{}
	var closeIt func()
	clock := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	start := func() {
		db, closeIt = openIt(mview.ManualClock(clock))
		clear(sessions)
	}
	getSession := func(args []datadriven.CmdArg) *mview.Session {
		name := fmt.Sprint(args)
		if sessions[name] == nil {
			sessions[name] = db.Session()
			sessions[name].SoleWriter = true
		}
		return sessions[name]
	}
	start()
	cursors := cursors{}
	datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
		switch {
		case d.Cmd == "file":
			check(t, os.WriteFile(d.CmdArgs[0].Key, []byte(d.Input+"\n"), 0o600))
		case d.Cmd == "reopen":
			if closeIt(); d.Input != "" {
				var err error
				clock, err = time.Parse(time.DateTime, d.Input)
				check(t, err)
			}
			start()
		case d.Cmd == "explain" && !explains:
			return d.Expected
		default:
			return timing.ReplaceAllString(transcript(t, getSession(d.CmdArgs), d.Input, cursors), "")
		}
		return ""
	})
}

var timing = regexp.MustCompile(`Time: .* ms\n`)

// cursors has the last cursor that each view gave. SUBSCRIBE TO v FROM 'last' uses it.
type cursors map[string]string

var subscription = regexp.MustCompile(`SUBSCRIBE TO (\w+)`)

func transcript(t testing.TB, session *mview.Session, script string, cursors cursors) string {
	var out strings.Builder
	for piece, err := range sql.Split(strings.NewReader(script)) {
		check(t, err)
		subscribed := subscription.FindStringSubmatch(piece.Text)
		if subscribed != nil {
			piece.Text = strings.Replace(piece.Text, "'last'", "'"+cursors[subscribed[1]]+"'", 1)
		}
		result, err := session.Query(t.Context(), piece.Text)
		var rows []string
		if err == nil {
			rows, err = coltest.Lines(result.Batches())
		}
		if err != nil {
			fmt.Fprintln(&out, "error:", err)
			continue
		}
		for _, notice := range result.Notices {
			if !strings.Contains(notice, "starts empty") {
				fmt.Fprintln(&out, "notice:", notice)
			}
		}
		for _, row := range rows {
			if cells := strings.Split(row, "|"); subscribed != nil {
				cursors[subscribed[1]], row = cells[1], strings.Join(slices.Delete(slices.Clone(cells), 1, 2), "|")
			}
			fmt.Fprintln(&out, row)
		}
	}
	return out.String()
}
