package mview_test

import (
	"bytes"
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/extent"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/mview"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

type silent struct{ pebble.Logger }

func (silent) Infof(string, ...any) {}

// rawStore opens a data directory as Pebble alone, and returns all that it has.
func rawStore(t *testing.T, dir string) (*pebble.DB, map[string][]byte) {
	db, err := pebble.Open(filepath.Join(dir, "state"), &pebble.Options{Logger: silent{pebble.DefaultLogger}})
	check(t, err)
	it, err := db.NewIter(nil)
	check(t, err)
	all := map[string][]byte{}
	for it.First(); it.Valid(); it.Next() {
		all[string(it.Key())] = bytes.Clone(it.Value())
	}
	check(t, it.Close())
	return db, all
}

// declared returns what a pattern's group matches in some source files.
func declared(t *testing.T, glob, pattern string) (found []string) {
	files, err := filepath.Glob(glob)
	check(t, err)
	for _, file := range files {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(readFile(t, file), -1) {
			found = append(found, match[1])
		}
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", glob, pattern)
	}
	return found
}

func TestFormat1UsesEverything(t *testing.T) {
	t.Chdir(format1)
	db, all := rawStore(t, copyOfData(t))
	check(t, db.Close())
	var definitions string
	has, pages, runs := map[string]bool{}, map[string]int{}, map[string]int{}
	for key, value := range all {
		switch has["prefix "+key[:1]] = true; key[0] {
		case 'c':
			definitions += string(value)
		case 'j':
			has["journal "+key[5:6]] = true
		case 'p':
			pages[key[:13]]++
		case 'r':
			runs[key[:5]]++
		}
	}
	need := func(what string, found bool) {
		if !found {
			t.Errorf("the stored database has no %s: test that elsewhere, as it must not be made again", what)
		}
	}
	need("run of several pages", slices.Max(slices.Collect(maps.Values(pages))) > 1)
	need("view of several runs", slices.Max(slices.Collect(maps.Values(runs))) > 1)
	for _, prefix := range declared(t, "../../*.go", `Prefix += '(.)'`) {
		// A cluster's member, whose key is n, cannot be opened alone. Its mark is in the layout.
		need("key prefix "+prefix, has["prefix "+prefix] || prefix == "n")
	}
	for _, journal := range declared(t, "../../*.go", `Journal += '(.)'`) {
		// The stored database is older than the journal of stretches, which TestDiscardKeepsSkipping reopens.
		need("journal "+journal, has["journal "+journal] || journal == "s")
	}
	for _, name := range declared(t, "../../../agg/function.go", `(?m)^\t"(\w+)": `) {
		need("aggregate "+name, strings.Contains(definitions, `"Name":"`+name+`","Args"`))
	}
	for _, name := range declared(t, "../../../column/type.go", `(?m)^\tKind(\w+)$`) {
		need("type "+name, strings.Contains(definitions, `"Kind":"`+name+`"`))
	}
}

// TestFormat1Layout pins what the stored bytes do not spell out in full: the names of
// fields that happen to be zero, and the columns that are derived from a plan.
func TestFormat1Layout(t *testing.T) {
	t.Chdir(format1)
	progress, _ := reflect.TypeFor[view.View]().FieldByName("progress")
	applied, _ := reflect.TypeFor[cluster.Member]().FieldByName("applied")
	var text strings.Builder
	seen := map[reflect.Type]bool{}
	for _, root := range []reflect.Type{
		reflect.TypeFor[catalog.Entry](), reflect.TypeFor[plan.ScanOp](), reflect.TypeFor[plan.SelectionOp](), reflect.TypeFor[plan.JoinOp](),
		reflect.TypeFor[plan.WindowOp](), reflect.TypeFor[plan.AggregateOp](), reflect.TypeFor[plan.ProjectionOp](),
		progress.Type.Field(0).Type, reflect.TypeFor[mview.Intake](), reflect.TypeFor[link.Sent](), applied.Type,
	} {
		listFields(&text, root, seen)
	}
	db, all := rawStore(t, copyOfData(t))
	check(t, db.Close())
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if key[0] != 'c' {
			continue
		}
		entry, err := catalog.Decode(all[key])
		if check(t, err); entry.View == nil {
			continue
		}
		op := entry.View.Aggregate().Operator.(plan.AggregateOp)
		shape, err := stream.NewShape(op)
		check(t, err)
		fmt.Fprintln(&text, "view", key[1:], "keys:", shape.Layout.Keys(), "spread:", shape.Spread(), shape.Layout.Types())
		if proof := extent.NewProof(entry.View.Plan); proof != nil {
			fmt.Fprintln(&text, "view", key[1:], "extent:", proof.Inputs(op))
		}
	}
	for pinned := range strings.Lines(readFile(t, "layout.txt")) {
		if !containsLayoutLine(text.String(), pinned) {
			t.Errorf("the stored format no longer has %s", pinned)
		}
	}
}

// containsLayoutLine reports whether layout has the pinned line. A struct may have gained fields,
// since stored JSON that lacks a field decodes it as zero.
func containsLayoutLine(layout, pinned string) bool {
	if strings.HasPrefix(pinned, "view ") {
		return strings.Contains(layout, pinned)
	}
	expected := strings.Fields(pinned)
	for line := range strings.Lines(layout) {
		actual := strings.Fields(line)
		if actual[0] == expected[0] {
			return !slices.ContainsFunc(expected, func(name string) bool { return !slices.Contains(actual, name) })
		}
	}
	return false
}

// listFields writes a line for a struct and for each that it holds.
func listFields(text *strings.Builder, t reflect.Type, seen map[reflect.Type]bool) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Array || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	// The stored database has all the fields that these write for themselves.
	ownForm := t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || t == reflect.TypeFor[column.Value]() || t == reflect.TypeFor[plan.Resolved]()
	if t.Kind() != reflect.Struct || seen[t] || ownForm {
		return
	}
	seen[t] = true
	fields := slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous || !f.IsExported() || f.Tag.Get("json") == "-" })
	fmt.Fprint(text, t, ":")
	for _, f := range fields {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		fmt.Fprint(text, " ", cmp.Or(name, f.Name))
	}
	text.WriteString("\n")
	for _, f := range fields {
		listFields(text, f.Type, seen)
	}
}

func TestUnknownStoredFieldIsRefused(t *testing.T) {
	t.Chdir(format1)
	_, connectors := newBroker()
	// Each is in a definition, a step, an operator, a value, or a mark of some kind.
	for _, field := range []string{`"Created"`, `"Operator"`, `"TwoPhase"`, `"FloatBits"`, `"Watermark"`, `"Partitions"`, `"Snapshots"`} {
		dir := copyOfData(t)
		db, all := rawStore(t, dir)
		for key, value := range all {
			if key[0] == 'c' || key[0] == 'm' {
				check(t, db.Set([]byte(key), bytes.ReplaceAll(value, []byte(field+":"), []byte(`"Novel":1,`+field+":")), pebble.NoSync))
			}
		}
		check(t, db.Close())
		check(t, os.Remove(filepath.Join(dir, "state", "SEAL"))) // Pebble alone has replaced the logs that it lists
		opened, err := mview.Open(dir, connectors)
		if err == nil { // a sink reads its mark as it starts
			err = opened.Flush(t.Context())
			check(t, opened.Close())
		}
		if err == nil || !strings.Contains(err.Error(), `"Novel"`) {
			t.Errorf("beside %s: got %v", field, err)
		}
	}
}
