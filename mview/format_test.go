package mview_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/mview"
)

const format1 = "../state/testdata/format1"

// A stage is one opening of the stored database. Its records reach the broker beforehand.
type stage struct {
	script, clock string
	memory        int64
	records       []string
}

var stages = []stage{
	{"1-paged.sql", "2024-03-29", 1 << 10, []string{"2024-03-28,1", "never,1", "2024-03-28,0"}},
	{"2-logged.sql", "2024-04-02", 1 << 30, []string{"2024-04-01,2"}},
	{"3-later.sql", "2024-04-02", 1 << 20, []string{"2024-04-02,4"}},
}

// world is a database and what is outside it.
type world struct {
	dir        string
	broker     *broker
	connectors mview.Option
	cursors    cursors
}

func newWorld(dir string) *world {
	b, connectors := newBroker("a", "empty")
	return &world{dir, b, connectors, cursors{}}
}

// play opens the database as a stage does, and returns what a script prints and what the
// database then holds.
func (w *world) play(t *testing.T, s stage, nodes int, script string) (printed, held string) {
	clock, err := time.Parse(time.DateOnly, s.clock)
	check(t, err)
	db := open(t, w.dir, "", w.connectors, mview.Nodes(nodes), mview.Memory(s.memory), mview.ManualClock(clock))
	session := db.Session()
	session.SoleWriter = true
	run := func(script string) (out string) {
		for piece, err := range sql.Split(strings.NewReader(script)) {
			check(t, err)
			rows := slices.Sorted(strings.Lines(transcript(t, session, piece.Text, w.cursors)))
			out += "> " + strings.TrimSpace(piece.Text) + "\n" + strings.Join(rows, "")
		}
		return out
	}
	printed = run(script)
	all := `FLUSH; SELECT name, kind FROM weir_relations; SELECT cq_id, query, state, target, next_run FROM weir_cqs;
		SELECT name, source, distribution, distribution_key, emit, zone, watermark, rejected_rows FROM weir_views;
		SELECT cq_id, scheduled_at, range_start, range_end, rows_written, partial FROM weir_cq_runs; SELECT relation, reason, raw FROM weir_rejected;
		SELECT name, connector, partitions, rejected_rows FROM weir_sources; SELECT name, view_name, connector, snapshots FROM weir_sinks;`
	for _, relation := range lines(t, db, "SELECT name, kind FROM weir_relations WHERE name NOT LIKE 'weir_%' AND kind <> 'sink' ORDER BY 1") {
		name, kind, _ := strings.Cut(relation, "|")
		if all += "DESCRIBE " + name + ";"; kind != "source" {
			all += "SELECT * FROM " + name + ";"
		}
	}
	held = run(all)
	check(t, db.Close())
	return printed, held
}

// make runs the scripts that make the stored database.
func (w *world) make(t *testing.T) {
	for _, s := range stages[:2] {
		w.broker.send("a", s.records...)
		printed, held := w.play(t, s, 2, readFile(t, s.script))
		if strings.Contains(printed+held, "\nerror: ") {
			t.Fatal(printed, held)
		}
	}
	w.cursors["out"] = strings.Fields(w.broker.received[len(w.broker.received)-1])[1]
}

func (w *world) goOn(t *testing.T, nodes int) string {
	s := stages[2]
	w.broker.received = nil
	w.broker.send("a", s.records...)
	printed, held := w.play(t, s, nodes, readFile(t, s.script))
	// A sink's first sequence number comes from the real clock.
	last, err := strconv.ParseInt(w.cursors["out"], 10, 64)
	check(t, err)
	sent := strings.Join(w.broker.received, "\n")
	return printed + uncoveredRows.ReplaceAllString(held, "$1") + strings.ReplaceAll(sent, fmt.Sprint(last+1), "next")
}

// uncoveredRows matches the rows that no run of a continuous query covers, and each such query's
// count of rejected rows. The stored database took some of those rows without recording them.
var uncoveredRows = regexp.MustCompile(`(?m)^\w+\|uncovered: .*\n|(\|by continuous query\|.*\|)\d+$`)

func readFile(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	check(t, err)
	return string(text)
}

func copyOfData(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("data")))
	return dir
}

func TestFormat1(t *testing.T) {
	t.Chdir(format1)
	fresh := newWorld(t.TempDir())
	fresh.make(t)
	want := fresh.goOn(t, 2)
	if n := strings.Count(want, "\nerror: "); n != 3 {
		t.Fatalf("%d statements fail, and three are meant to:\n%s", n, want)
	}
	for _, nodes := range []int{1, 7} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			w := newWorld(copyOfData(t))
			check(t, json.Unmarshal([]byte(readFile(t, "cursors.json")), &w.cursors))
			w.broker.send("a", slices.Concat(stages[0].records, stages[1].records)...)
			_, held := w.play(t, stages[1], nodes, "")
			if diff := cmp.Diff(readFile(t, "contents.txt"), held); diff != "" {
				t.Fatalf("it is read differently (-stored +now):\n%s", diff)
			}
			if diff := cmp.Diff(want, w.goOn(t, nodes+1)); diff != "" {
				t.Errorf("it goes on differently (-fresh +stored):\n%s", diff)
			}
		})
	}
}
