package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/format"
)

var idAndName = column.Schema{{Name: "id", Type: column.Int64}, {Name: "name", Type: column.String}}

func TestJSONIsCutAnywhere(t *testing.T) {
	type person struct {
		ID    int      `json:"id"`
		Name  string   `json:"name"`
		Extra []person `json:"extra,omitempty"`
	}
	rapid.Check(t, func(r *rapid.T) {
		var all []person
		var want, lines, pretty, joined string
		for i, name := range rapid.SliceOfN(rapid.StringMatching(`[a{}\[\]"\\\n,é]{0,6}`), 1, 20).Draw(r, "names") {
			p := person{i, name, make([]person, i%3)}
			compact, _ := json.Marshal(p)
			indented, _ := json.MarshalIndent(p, "", "")
			all, want = append(all, p), want+fmt.Sprintf("%d|%s\n", i, strconv.Quote(name))
			lines, pretty, joined = lines+string(compact)+"\r\n", pretty+string(indented)+"\n", joined+string(compact)
		}
		array, _ := json.Marshal(all)
		prettyArray, _ := json.MarshalIndent(all, "", " ")
		text := rapid.SampledFrom([]string{lines, pretty, joined, string(array), "\n\n" + string(prettyArray) + "\n[]"}).Draw(r, "text")
		chunk := rapid.IntRange(1, 200).Draw(r, "chunk")
		if got := show(writeFile(t, "f.json", text), idAndName, []int{0, 1}, Options{}, chunk); got != want {
			r.Fatalf("got\n%swant\n%s", got, want)
		}
		// Where the text is cut changes neither the rows nor the line at fault.
		at := rapid.IntRange(0, len(text)-1).Draw(r, "damage")
		path := writeFile(t, "f.json", text[:at]+text[at+1:])
		whole, _, _ := strings.Cut(show(path, idAndName, []int{0, 1}, Options{}, chunkBytes), ", line")
		if got, _, _ := strings.Cut(show(path, idAndName, []int{0, 1}, Options{}, chunk), ", line"); got != whole {
			r.Fatalf("in chunks\n%s\nwhole\n%s", got, whole)
		}
	})
}

func TestJSONLimits(t *testing.T) {
	for want, text := range map[string]string{
		"line 2: JSON is nested more than 200 deep": "{}\n" + `{"x":` + strings.Repeat("[", 100_000),
		"line 1: a record is longer than 16 MiB":    `{"name":"` + strings.Repeat("x", maxRecordBytes),
		`line 30001, column "id"`:                   strings.Repeat(`{"id":1234567890}`+"\n", 30_000) + `{"id":true}`,
		"has none of the columns":                   strings.Repeat(`{"di":1234567890}`+"\n", 30_000),
	} {
		if got := showAll(writeFile(t, "f.json", text), idAndName); !strings.Contains(got, want) {
			t.Errorf("got %.200q, want %q", got, want)
		}
	}
}

func TestRecords(t *testing.T) {
	r, err := NewRecords(idAndName, []int{0}, Options{Format: format.JSON})
	if err != nil {
		t.Fatal(err)
	}
	var messages [][]byte
	for _, m := range []string{`{"id":1}`, `[{"id":2},{"id":"x"}]`, `[{"id":3},{"id":4}]`, `[{"id":5},{"id"`, ``, `{"other":1}`, `[]`, `{"name":"a"}`} {
		messages = append(messages, []byte(m))
	}
	const want = `1 3 4 NULL
1: column "id": invalid input syntax for type bigint: "x"
3: invalid input syntax for type json: expected ":", but the input ended
4: the message is empty
5: the JSON has none of the columns id, name (it starts {"other":1}; PATHS can lead a column to a field)`
	for range 2 {
		batch, failures, err := r.Decode(messages)
		var got string
		for row := range batch.Rows {
			got += " " + batch.Columns[0].Value(row).String()
		}
		for _, f := range failures {
			got += fmt.Sprintf("\n%d: %v", f.Message, f.Err)
		}
		if got != " "+want || err != nil {
			t.Errorf("got %s, %v", got, err)
		}
	}
	if n := testing.AllocsPerRun(5, func() { _, _, _ = r.Decode(messages[2:3]) }); n > 1 {
		t.Errorf("a batch takes %v allocations", n)
	}
	outage := errors.New("no registry")
	r.ToJSON = func(dst, _ []byte) ([]byte, error, error) { return dst, nil, outage }
	if _, _, err := r.Decode(messages); !errors.Is(err, outage) {
		t.Errorf("got %v, want the translator's error", err)
	}
}
