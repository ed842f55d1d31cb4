//go:build integration

package decode

import (
	"testing"

	"github.com/weir/weir/internal/files"
)

// The files are from apache/parquet-testing. Their columns are inferred.
func TestParquetFromOtherWriters(t *testing.T) {
	for _, c := range []struct {
		name     string
		columns  []int
		expected string
	}{
		{"datapage_v2_empty_datapage.snappy", []int{0}, "NULL\n"},
		{"hadoop_lz4_compressed", []int{0, 1, 2}, "1593604800|\\x616263|42\n1593604800|\\x646566|7.7\n1593604801|\\x616263|42.125\n1593604801|\\x646566|7.7\n"},
		{"repeated_no_annotation", []int{0}, "1\n2\n3\n4\n5\n6\n"},
		{"unknown-logical-type", []int{0, 1}, `"known string 1"|\x756e6b6e6f776e20737472696e672031` + "\n" +
			`"known string 2"|\x756e6b6e6f776e20737472696e672032` + "\n" + `"known string 3"|\x756e6b6e6f776e20737472696e672033` + "\n"},
	} {
		path := sharedData + "faults/" + c.name + ".parquet"
		inferred, err := Infer(t.Context(), files.Dir{}, path, SampleRows, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if actual := show(path, inferred.Columns, c.columns, Options{}, 0); actual != c.expected {
			t.Errorf("%s: got %q, expected %q", c.name, actual, c.expected)
		}
	}
}
