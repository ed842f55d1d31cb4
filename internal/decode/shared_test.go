//go:build integration

package decode

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/datadriven"

	"github.com/weir/weir/column"
)

const sharedData = "../../../shared/data/"

func TestCSVSpectrum(t *testing.T) {
	paths, _ := filepath.Glob(sharedData + "csv-spectrum/csvs/*.csv")
	if len(paths) != 12 {
		t.Fatalf("found %d files, want 12", len(paths))
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".csv")
		if name == "location_coordinates" {
			// As published, its JSON holds other values than its CSV, which has bare quotes.
			if got := showAll(path, column.Schema{{Name: "Location Coordinates", Type: column.String}}); !strings.Contains(got, `36'37.8\"N`) {
				t.Errorf("%s: got %s", name, got)
			}
			continue
		}
		var records []map[string]string
		data, err := os.ReadFile(sharedData + "csv-spectrum/json/" + name + ".json")
		if err != nil || json.Unmarshal(data, &records) != nil {
			t.Fatalf("%s: cannot read the JSON: %v", name, err)
		}
		var declared column.Schema
		for key := range records[0] {
			declared = append(declared, column.Field{Name: key, Type: column.String})
		}
		want := ""
		for _, record := range records {
			var cells []string
			for _, field := range declared {
				cells = append(cells, strconv.Quote(record[field.Name]))
			}
			want += strings.Join(cells, "|") + "\n"
		}
		if got := show(path, declared, every(declared), Options{Null: new("")}, chunkBytes); got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
	}
}

// The oracle is encoding/csv, with each field read as a SQL literal.
func TestPublishedCSV(t *testing.T) {
	paths, _ := filepath.Glob(sharedData + "*.csv")
	if len(paths) != 5 {
		t.Fatalf("found %d files, want 5", len(paths))
	}
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		// encoding/csv does not tell "" from an empty field, so a marker replaces it.
		const emptyString = "<empty string>"
		data = bytes.ReplaceAll(data, []byte(`,"",`), []byte(","+emptyString+","))
		records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var declared column.Schema
		cells := make([][]string, len(records)-1)
		for c, name := range records[0] {
		types:
			for _, typ := range []column.Type{column.Int64, column.Float64, column.TimestampTZ, column.String} {
				for row, record := range records[1:] {
					value, err := column.Parse(typ, record[c], nil)
					cell := value.String()
					switch {
					case record[c] == "", record[c] == "NA" && typ != column.String:
						cell = "NULL"
					case err != nil:
						continue types
					case record[c] == emptyString:
						cell = `""`
					case typ == column.String:
						cell = strconv.Quote(cell)
					}
					cells[row] = append(cells[row][:c], cell)
				}
				declared = append(declared, column.Field{Name: name, Type: typ})
				break
			}
		}
		got := strings.Split(showAll(path, declared), "\n")
		for row := range cells {
			if want := strings.Join(cells[row], "|"); got[row] != want || len(got) != len(cells)+1 {
				t.Fatalf("%s: row %d of %d is %s, want %s", path, row+1, len(got)-1, got[row], want)
			}
		}
	}
}

// Each case reads every column of a file in the type that it is stored in.
func TestPublishedParquet(t *testing.T) {
	datadriven.RunTest(t, "testdata/published", func(t *testing.T, d *datadriven.TestData) string {
		path := sharedData + d.Input
		reader, err := file.OpenParquetFile(path, false)
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		var declared column.Schema
		for i, leaf := range reader.MetaData().Schema.Columns() {
			field := column.Field{Name: reader.MetaData().Schema.ColumnRoot(i).Name()}
			if leaf.Name() == "geom" {
				field.Type = column.Bytes
			}
			field.Type = (&parquetColumn{Field: field, leaf: leaf}).storedType()
			if declared.Index(field.Name) < 0 { // a struct has many leaves
				declared = append(declared, field)
			}
		}
		rows := showAll(path, declared)
		if n := strings.Count(rows, "\n"); n > 6 {
			return fmt.Sprintf("%d rows, hash %x", n, xxhash.Sum64String(rows))
		}
		return rows
	})
}
