//go:build integration

package encode

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/files"
)

// DuckDB must see the right types, and write back a file with the same values.
func TestDuckDBReadsParquet(t *testing.T) {
	schema, b := sampleRows(5000)
	ours, theirs := filepath.Join(t.TempDir(), "ours.parquet"), filepath.Join(t.TempDir(), "theirs.parquet")
	must(File(files.Dir{}, ours, schema, b.Stream(), Options{}))
	out, err := exec.CommandContext(t.Context(), "duckdb", "-list", "-noheader", "-c", fmt.Sprintf(
		"COPY (FROM '%s') TO '%s'; SELECT string_agg(column_type, ' ') FROM (DESCRIBE FROM '%[1]s')", ours, theirs)).CombinedOutput()
	const types = "VARCHAR BLOB BOOLEAN SMALLINT INTEGER BIGINT FLOAT DOUBLE DECIMAL(12,2) DECIMAL(38,3) DECIMAL(38,16) " +
		"DATE TIME TIMESTAMP TIMESTAMP_NS TIMESTAMP WITH TIME ZONE VARCHAR\n"
	if err != nil || string(out) != types {
		t.Fatalf("got %s, %v", out, err)
	}
	checkFile(t, theirs, schema, b, Options{})
}
