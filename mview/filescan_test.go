package mview_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/weir/weir/column"
	"github.com/weir/weir/mview"
)

// TestFileScripts runs scripts in which "file NAME" writes its input, and "sql" runs a
// statement from each line. With the argument escaped, the input is a Go string's body.
func TestFileScripts(t *testing.T) {
	datadriven.Walk(t, "filetests", func(t *testing.T, path string) {
		dir := t.TempDir()
		db, err := mview.Open("", mview.Files(dir))
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		session := db.Session()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			if d.Cmd == "file" {
				writeInput(t, filepath.Join(dir, d.CmdArgs[0].Key), d)
				return ""
			}
			session.ReadOnly = d.HasArg("readonly")
			for statement := range strings.Lines(d.Input) {
				if err := showTyped(t, &out, session, statement); err != nil {
					failure, _ := errors.AsType[*mview.Error](err)
					fmt.Fprintf(&out, "error %s: %v\n", failure.Code, err)
				}
			}
			return out.String()
		})
	})
}

func writeInput(t *testing.T, path string, d *datadriven.TestData) {
	content, err := d.Input+"\n", error(nil)
	if d.HasArg("escaped") {
		if content, err = strconv.Unquote(`"` + strings.ReplaceAll(d.Input, `"`, `\"`) + `"`); err != nil {
			t.Fatal(err)
		}
	}
	if strings.HasSuffix(path, ".gz") {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err = w.Write([]byte(content))
		err = errors.Join(err, w.Close())
		content = packed.String()
	}
	if err := errors.Join(err, os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func showTyped(t *testing.T, out *strings.Builder, session *mview.Session, statement string) error {
	result, err := session.Query(t.Context(), statement)
	if err != nil {
		return err
	}
	for _, notice := range result.Notices {
		fmt.Fprintln(out, "notice:", notice)
	}
	var cells []string
	for _, field := range result.Schema {
		cells = append(cells, field.Name+" "+field.Type.SQL())
	}
	fmt.Fprintln(out, result.Tag+strings.Join(cells, " | "))
	return column.Each(result.Batches(), func(b *column.Batch) error {
		for row := range b.Rows {
			for i, v := range b.Columns {
				cells[i] = v.Value(row).String()
			}
			fmt.Fprintln(out, strings.Join(cells, " | "))
		}
		return nil
	})
}
