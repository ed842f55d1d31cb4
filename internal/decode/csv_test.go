package decode

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/coltest"
)

var people = column.Schema{{Name: "id", Type: column.Int32}, {Name: "full_name", Type: column.String}}

var typesByName = map[string]column.Type{
	"text": column.String, "int": column.Int32, "bigint": column.Int64, "numeric": column.Numeric(12, 3), "float": column.Float64,
	"date": column.Date, "timestamp": column.Timestamp, "timestamptz": column.TimestampTZ,
}

// A case's input is a file, with Go's escapes. Its columns are those of people, or
// else a, b and so on with the given types. Other arguments are COPY's options.
func TestCSV(t *testing.T) {
	for _, file := range []string{"csv", "csv_spellings", "csv_postgres"} {
		datadriven.RunTest(t, "testdata/"+file, func(t *testing.T, d *datadriven.TestData) string {
			text, err := strconv.Unquote(`"` + strings.NewReplacer(`"`, `\"`, "\n", `\n`).Replace(d.Input) + `"`)
			if err != nil {
				t.Fatal(err)
			}
			var opts Options
			var rejected string
			declared := people
			for _, arg := range d.CmdArgs {
				switch arg.Key {
				case "utf16":
					text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
				case "client":
					opts.Client = true
				case "ignore":
					opts.Reject = func(reason, raw string) {
						_, reason, _ = strings.Cut(reason, "f.csv, ")
						rejected += fmt.Sprintf("rejected %q: %s\n", raw, reason)
					}
				case "types":
					declared = nil
					for i, name := range arg.Vals {
						declared = append(declared, column.Field{Name: string(rune('a' + i)), Type: typesByName[name]})
					}
				case "force_null":
					opts.ForceNull = arg.Vals
				case "force_not_null":
					opts.ForceNotNull = arg.Vals
				case "wanted":
				default:
					if known, err := opts.Set(arg.Key, strings.Replace(arg.Vals[0], "comma", ",", 1)); !known || err != nil {
						t.Fatal(arg, err)
					}
				}
			}
			wanted := every(declared)
			d.MaybeScanArgs(t, "wanted", &wanted)
			path := writeFile(t, "f.csv", text)
			small := show(path, declared, wanted, opts, 3)
			small, rejected = small+rejected, ""
			got := show(path, declared, wanted, opts, chunkBytes)
			if got += rejected; got != small {
				t.Errorf("%s: small chunks give\n%s", d.Pos, small)
			}
			return got
		})
	}
}

func overwrite(t *rapid.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestChunkSizeChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.csv")
	plain := rapid.StringMatching(`[a-c][a-c "]{0,12}`)
	quoted := rapid.StringOf(rapid.RuneFrom([]rune("a\",\r\n é")))
	rapid.Check(t, func(t *rapid.T) {
		text, want := "id,full_name", ""
		for id := range rapid.IntRange(0, 12).Draw(t, "rows") {
			name := plain.Draw(t, "plain")
			field := name
			if rapid.Bool().Draw(t, "quote") {
				name = quoted.Draw(t, "quoted")
				field = rapid.StringMatching(" ?").Draw(t, "pad") + `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
			}
			text += fmt.Sprintf("%s%d,%s", rapid.StringMatching("[\r\n]{1,3}").Draw(t, "line end"), id, field)
			want += fmt.Sprintf("%d|%q\n", id, name)
		}
		read := func(text string, chunk int) string {
			overwrite(t, path, text)
			return show(path, people, every(people), Options{Null: new("")}, chunk)
		}
		chunk := rapid.IntRange(1, 40).Draw(t, "chunk")
		if got := read(text, chunk); got != want {
			t.Fatalf("%q gave\n%swant\n%s", text, got, want)
		}
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		text = text[:at] + quoted.Draw(t, "damage") + text[at:]
		if got, want := read(text, chunk), read(text, chunkBytes); got != want {
			t.Fatalf("%q gave\n%sbut in one chunk\n%s", text, got, want)
		}
	})
}

func TestLargeCSV(t *testing.T) {
	rows := "id,full_name\r\n" + strings.Repeat("1,\"a\r\nb\"\r\n", 60000)
	if got := showAll(writeFile(t, "f.csv", rows), people); got != strings.Repeat(`1|"a\r\nb"`+"\n", 60000) {
		t.Errorf("got %d rows: %.200s", strings.Count(got, "\n"), got)
	}
	for tail, want := range map[string]string{
		"x,y": `line 120002, column "id": invalid input syntax for type integer: "x"`,
		`2,"` + strings.Repeat("\n", maxRecordBytes): "line 120002: a record is longer than 16 MiB",
	} {
		if got := showAll(writeFile(t, "f.csv", rows+tail), people); !strings.Contains(got, want) {
			t.Errorf("got %.200q, want %q", got, want)
		}
	}
}

func TestCSVMessages(t *testing.T) {
	records, err := NewRecords(people, every(people), Options{Format: "csv"})
	if err != nil {
		t.Fatal(err)
	}
	var messages [][]byte
	for _, m := range []string{`1,"a""b"`, "x,b", `2,"open`, "", "3,c\r\n4,d\n", "5,e\n6", "7,\xff", strings.Repeat("8,h\n", 3000), "9,"} {
		messages = append(messages, []byte(m))
	}
	for range 2 {
		batch, failures, err := records.Decode(messages)
		if err != nil {
			t.Fatal(err)
		}
		rows, _ := coltest.Lines(batch.Stream())
		if got := strings.Join(slices.Compact(rows), " "); batch.Rows != 3004 || got != `1|a"b 3|c 4|d 8|h 9|NULL` {
			t.Errorf("got %d rows: %s", batch.Rows, got)
		}
		var failed []int
		for _, f := range failures {
			failed = append(failed, f.Message)
		}
		if !slices.Equal(failed, []int{1, 2, 3, 5, 6}) {
			t.Errorf("got failures %v", failures)
		}
	}
}
