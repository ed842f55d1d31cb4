package decode

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/files"
)

func writeFile(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func every(s column.Schema) (positions []int) {
	for i := range s {
		positions = append(positions, i)
	}
	return positions
}

func eachBatch(f *File, do func(*column.Batch)) error {
	defer f.Close()
	for part, err := range f.Parts() {
		if err == nil {
			err = column.Each(part, func(b *column.Batch) error { do(b); return nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// show spells a file's rows, one to a line, or else just the error.
func show(path string, declared column.Schema, wanted []int, opts Options, chunk int) string {
	var out strings.Builder
	f, err := Open(files.Dir{}, path, declared, wanted, opts)
	if err == nil {
		f.chunkBytes = chunk
		err = eachBatch(f, func(b *column.Batch) {
			for row := range b.Rows {
				cells := make([]string, len(b.Columns))
				for i, v := range b.Columns {
					if cells[i] = v.Value(row).String(); v.Type.Kind == column.KindString && !v.IsNull(row) {
						cells[i] = strconv.Quote(cells[i])
					}
				}
				out.WriteString(strings.Join(cells, "|") + "\n")
			}
		})
	}
	if err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), path, filepath.Base(path)) + "\n"
	}
	for _, notice := range f.Notices() {
		out.WriteString("notice: " + strings.ReplaceAll(notice, path, filepath.Base(path)) + "\n")
	}
	return out.String()
}

func showAll(path string, declared column.Schema) string {
	return show(path, declared, every(declared), Options{}, chunkBytes)
}

func TestPartsAreIndependent(t *testing.T) {
	const n = 5000
	fields := []arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int32}}
	for name, content := range map[string]string{
		"f.csv":     "id\n" + strings.Repeat("3\n", n),
		"f.json":    strings.Repeat(`{"id":3}`, n),
		"f.parquet": parquetOf(t, fields, slices.Repeat([]string{`{"id":3}`}, n), parquet.WithMaxRowGroupLength(300)),
	} {
		f, err := Open(files.Dir{}, writeFile(t, name, content), people[:1], []int{0}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		f.chunkBytes = 500
		var sum atomic.Int64
		var group errgroup.Group
		for part, err := range f.Parts() {
			if err != nil {
				t.Fatal(err)
			}
			group.Go(func() error {
				return column.Each(part, func(b *column.Batch) error {
					for _, id := range b.Columns[0].Ints {
						sum.Add(id)
					}
					return nil
				})
			})
		}
		if err := errors.Join(group.Wait(), f.Close()); err != nil || sum.Load() != 3*n {
			t.Errorf("%s: the sum is %d, %v; want %d", name, sum.Load(), err, 3*n)
		}
		if done, total := f.Progress(); done != total || total != int64(len(content)) {
			t.Errorf("%s: read %d of %d bytes, want %d", name, done, total, len(content))
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	for want, c := range map[string]struct {
		path string
		opts Options
	}{
		`could not read file "none.csv"`:        {path: "none.csv"},
		`cannot tell the format of "a.x"`:       {path: writeFile(t, "a.x", "")},
		`COPY format "xml" not recognized`:      {writeFile(t, "a.csv", ""), Options{Format: "xml"}},
		"delimiter and quote must differ":       {writeFile(t, "a.csv", ""), Options{Delimiter: '"'}},
		"cannot use HEADER with FORMAT parquet": {writeFile(t, "a.parquet", ""), Options{Header: new(true)}},
		"not a readable Parquet file":           {path: writeFile(t, "a.PARQUET", "id,name\n1,a\n")},
	} {
		if got := show(c.path, people, nil, c.opts, chunkBytes); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
