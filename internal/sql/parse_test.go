package sql

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/datadriven"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/window"
)

// abc says that every input has the columns a, b and c.
var abc = Environment{
	Columns: func(plan.Plan) ([]string, error) { return []string{"a", "b", "c"}, nil },
	Database: func() *pgcatalog.Database {
		return &pgcatalog.Database{Name: "weir", User: "weir", Relations: slices.Values([]pgcatalog.Relation{{Name: "t"}})}
	},
	Now: time.Date(2024, 2, 29, 12, 0, 0, 123456789, time.UTC),
}

// TestParse runs the files in testdata. "parse" takes a statement on each line, and
// "expr" an expression. Each line is echoed above its result.
func TestParse(t *testing.T) {
	datadriven.Walk(t, "testdata/parse", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				prefix := map[string]string{"expr": "INSERT INTO t VALUES ("}[d.Cmd]
				text := line
				if prefix != "" {
					text = prefix + line + ")"
				}
				statement, err := Parse(text, abc)
				fmt.Fprintln(&out, line)
				if e, ok := errors.AsType[*fault.Error](err); ok {
					fmt.Fprintf(&out, "%*s^ %s %v\n", utf8.RuneCountInString(text[len(prefix):max(e.Position-1, 0)]), "", e.Code, e)
					continue
				} else if err != nil {
					t.Fatal(err)
				}
				result := show(statement)
				if prefix != "" {
					result = showExpr(statement.(*Insert).Rows[0][0])
				}
				fmt.Fprintln(&out, "    "+strings.ReplaceAll(strings.TrimSpace(result), "\n", "\n    "))
			}
			return out.String()
		})
	})
}

func show(statement Statement) string {
	switch s := statement.(type) {
	case *Select:
		return s.Query.String()
	case *CreateView:
		return fmt.Sprintf("CreateView%s\n%v", showFields(s), s.Query)
	case *CreateContinuousQuery:
		return fmt.Sprintf("CreateContinuousQuery%s\n%v", showFields(s), s.Query)
	case *CreateTableAs:
		return fmt.Sprintf("CreateTableAs%s\n%v", showFields(s), s.Query)
	case *CopyTo:
		return fmt.Sprintf("CopyTo%s\n%v", showFields(s), s.Query)
	case *AlterRelation:
		return fmt.Sprintf("ALTER %s IfExists:%t\n%s", s.Kind, s.IfExists, show(s.Change))
	case *CreateTable, *AddColumn, *Rename, *Update, *Delete, *Copy, *Drop, *Flush:
		return reflect.TypeOf(s).Elem().Name() + showFields(s)
	case *Explain:
		return fmt.Sprintf("Explain Analyze:%t\n%s", s.Analyze, show(s.Statement))
	case *Insert:
		text := strings.TrimSpace(fmt.Sprintf("Insert %s %v %s", s.Relation, s.Columns, s.Alias))
		if s.OnConflict != nil {
			text += " OnConflict" + showFields(s.OnConflict)
		}
		if s.Query != nil {
			text += "\n" + s.Query.String()
		}
		for _, row := range s.Rows {
			text += "\n" + showExpr(placed(expr.Call("row", row...), s.Position))
		}
		return text
	}
	return fmt.Sprintf("%+v", statement)
}

// showFields spells out the fields that are set, other than a query and its text.
func showFields(pointer any) (text string) {
	for field, value := range reflect.ValueOf(pointer).Elem().Fields() {
		if value.IsZero() || field.Name == "Query" || field.Name == "Text" {
			continue
		}
		shown := reflect.Indirect(value).Interface()
		if emit, ok := shown.(Emit); ok {
			shown = "{" + strings.TrimSpace(showFields(&emit)) + "}"
		}
		if options, ok := shown.(format.Options); ok {
			text += showFields(&options)
			continue
		}
		text += fmt.Sprintf(" %s:%+v", field.Name, shown)
	}
	return text
}

// showExpr spells out an expression's structure and its literals' types.
func showExpr(e expr.Expr) string {
	if e.Position == 0 {
		return "NO POSITION"
	}
	switch e.Op {
	case expr.OpColumn:
		return strings.TrimPrefix(e.Table+"."+e.Name, ".")
	case expr.OpLiteral:
		return fmt.Sprintf("%v:%v", e.Value, e.Value.Type)
	case expr.OpCast:
		e.Name = "cast " + e.Type.String()
	}
	text := "[" + e.Name
	if e.Distinct {
		text += " DISTINCT"
	}
	for _, arg := range e.Args {
		text += " " + showExpr(arg)
	}
	return text + "]"
}

func TestColumnsIsCalledOnlyWhenNeeded(t *testing.T) {
	for text, want := range map[string]int{
		"SELECT a, count(*) AS n FROM t GROUP BY a, b ORDER BY n": 0,
		"SELECT a + 1 AS x FROM t GROUP BY 1":                     0,
		"SELECT a + 1 AS x FROM t GROUP BY x":                     1,
		"SELECT *, t.* FROM t":                                    1,
	} {
		calls := 0
		_, err := Parse(text, Environment{Columns: func(p plan.Plan) ([]string, error) { calls++; return abc.Columns(p) }})
		if err != nil || calls != want {
			t.Errorf("%s: %d calls and error %v, want %d calls", text, calls, err, want)
		}
	}
}

func TestStarPassesOnRepeatedNames(t *testing.T) {
	got, err := Parse("SELECT * FROM t", Environment{Columns: func(plan.Plan) ([]string, error) { return []string{"a", "a"}, nil }})
	if err != nil || !got.(*Select).Query.Equal(plan.Scan("t").As("t")) {
		t.Errorf("got %s, %v", show(got), err)
	}
}

func TestContinuousQueryKeepsItsText(t *testing.T) {
	const want = "create cq q -- hourly\nBEGIN SELECT count(*) INTO u FROM t GROUP BY (1h); END"
	got, err := Parse("/* a */ "+want+" ; -- b", abc)
	if err != nil || got.(*CreateContinuousQuery).Text != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestShowIsAQuery(t *testing.T) {
	for text, query := range map[string]string{
		"SHOW CQS":                 "SELECT cq_id, query, state FROM weir_cqs ORDER BY cq_id",
		"show continuous queries;": "SELECT cq_id, query, state FROM weir_cqs ORDER BY cq_id",
		"SHOW TABLES":              "SELECT name FROM weir_relations WHERE kind = 'table' ORDER BY name",
		"SHOW SOURCES":             "SELECT name FROM weir_relations WHERE kind = 'source' ORDER BY name",
		"SHOW VIEWS":               "SELECT name FROM weir_relations WHERE kind = 'materialized view' ORDER BY name",
		"SHOW MATERIALIZED VIEWS":  "SELECT name FROM weir_relations WHERE kind = 'materialized view' ORDER BY name",
	} {
		want, _ := Parse(query, abc)
		if got, err := Parse(text, abc); err != nil || !got.(*Select).Query.Equal(want.(*Select).Query) {
			t.Errorf("%s: got %s, %v", text, show(got), err)
		}
	}
}

func TestParameters(t *testing.T) {
	env := Environment{Params: []column.Value{column.ValueOf("it's"), column.ValueOf(int32(2))}}
	want, _ := Parse("SELECT 'it''s', 2 + 2 LIMIT 2", abc)
	if got, err := Parse("SELECT $1, $2 + $2 LIMIT $2", env); err != nil || !got.(*Select).Query.Equal(want.(*Select).Query) {
		t.Errorf("got %s, %v", show(got), err)
	}
	for text, want := range map[string]string{
		"SELECT $2":         "parameter $1 was given, but the statement does not use it",
		"SELECT $1, $2, $3": "there is no parameter $3",
		"SELECT $0":         "there is no parameter $0",
	} {
		if _, err := Parse(text, env); err == nil || err.Error() != want {
			t.Errorf("%s: got error %v, want %s", text, err, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]window.Duration{
		"1d": {Ticks: 24 * time.Hour}, "90 days": {Days: 90}, "1y2mo": {Months: 14}, "1 mon 01:00:00": {Months: 1, Ticks: time.Hour},
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "soon", "200000d"} { // The last would fit as local days.
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func TestLimits(t *testing.T) {
	nest := func(open, inner, shut string, n int) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(shut, n)
	}
	const many = 20_000
	for name, text := range map[string]string{
		"size":          strings.Repeat(" ", maxStatementBytes),
		"brackets":      nest("(", "1", ")", many),
		"arrays":        "ARRAY" + nest("[1,", "1", "]", many),
		"not":           nest("NOT ", "a", "", many),
		"minus":         nest("- ", "a", "", many),
		"case":          nest("CASE WHEN t.end OR ", "a", " THEN 1 END", many),
		"sum":           nest("", "1", "+1", 2000),
		"casts":         nest("", "1", "::int", 2000),
		"between chain": nest("a BETWEEN 1 AND NOT ", "a", "", many),
		"joins":         "1 FROM t" + nest(" JOIN t JOIN t ON a AND b", "", "", many),
		"subqueries":    nest("a FROM (SELECT ", "a", ") s", 200),
		"between":       nest("(", "a", " BETWEEN 1 AND 2)", 60),
		"simple case":   nest("CASE ", "a", " WHEN 1 THEN 1 WHEN 2 THEN 2 END", 60),
		"substring":     nest("substring(", "a", ", 1)", 60),
		"backtracking":  nest("((SELECT ", "1", ") + 1)", 60),
		"columns":       nest("a, ", "a", "", 2000),
		"ordinals":      "a IN (" + nest("1, ", "1", "", many) + ") FROM t ORDER BY " + nest("1, ", "1", "", 1000),
	} {
		_, err := Parse("SELECT "+text, abc)
		if e, ok := errors.AsType[*fault.Error](err); !ok || e.Code != fault.LimitExceeded {
			t.Errorf("%s: got error %v, want a limit", name, err)
		}
	}
	for name, text := range map[string]string{
		"and":       "SELECT " + nest("NOT a BETWEEN 1 AND 2 AND ", "a", "", many),
		"or":        "SELECT " + nest("a = 1 OR ", "a", "", many),
		"in":        "SELECT a IN (" + nest("-1, ", "1", "", many) + ")",
		"case":      "SELECT CASE a " + nest("WHEN 1 THEN 2 ", "END", "", many),
		"values":    "INSERT INTO t VALUES " + nest("(1, 'a'), ", "(1, 'a')", "", many),
		"sum":       "SELECT " + nest("", "1", "+1", 900),
		"brackets":  "SELECT " + nest("(", "1", ")", 900),
		"substring": "SELECT " + nest("substring(", "a", ", 1)", 8),
	} {
		if _, err := Parse(text, abc); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBadEncoding(t *testing.T) {
	for _, text := range []string{"SELECT 1\x00, 2", "SELECT '\xff'"} {
		_, err := Parse(text, abc)
		if e, ok := errors.AsType[*fault.Error](err); !ok || e.Code != fault.BadEncoding || e.Position != 9 {
			t.Errorf("%q: got error %v", text, err)
		}
	}
}

// samples returns the statements and expressions in testdata.
func samples(tb testing.TB) (lines []string) {
	paths, _ := filepath.Glob("testdata/parse/*")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			if line[0] != ' ' && !strings.Contains(line, "^ ") {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// survive checks that nothing panics, and that any error is a fault inside the text.
func survive(t *testing.T, text string) {
	for _, text := range []string{text, "SELECT " + text} {
		_, err := Parse(text, abc)
		if e, ok := errors.AsType[*fault.Error](err); err != nil && (!ok || e.Position < 0 || e.Position > len(text)+1) {
			t.Fatalf("%q: %#v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, line := range samples(f) {
		f.Add(line)
	}
	f.Fuzz(survive)
}

// Splicing whole tokens gets further into the grammar than changing bytes does.
func TestSplicedStatements(t *testing.T) {
	var lines [][]string
	word := regexp.MustCompile(`'[^']*'|\w+|::|\S`)
	for _, line := range samples(t) {
		if words := word.FindAllString(line, -1); words != nil {
			lines = append(lines, words)
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		into, from := lines[r.IntN(len(lines))], lines[r.IntN(len(lines))]
		i, j := r.IntN(len(into)+1), r.IntN(len(from))
		spliced := slices.Concat(into[:i], from[j:min(j+r.IntN(5), len(from))], into[min(i+r.IntN(4), len(into)):])
		survive(t, strings.Join(spliced, " "))
	}
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"copy":  "COPY orders FROM '/data/orders/batch-0001.parquet' (FORMAT parquet);",
		"point": "SELECT n FROM mv WHERE hour_start = '2024-03-01 00:00:00' AND customer_id = 0;",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(text, abc); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
