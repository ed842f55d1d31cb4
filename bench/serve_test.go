//go:build integration

package bench

import (
	"os"
	"testing"
)

// TestServe needs pgbench on the PATH, and a connection string in WEIR_POSTGRES.
func TestServe(t *testing.T) {
	report, err := Serve(t.Context(), ServeConfig{tiny(t, "point", "copy", "insert", "flight"), os.Getenv("WEIR_POSTGRES")})
	if err != nil || len(report.Figures) != 6 {
		t.Fatalf("%v\n%s", err, report)
	}
	for _, f := range report.Figures {
		if f.Ratio <= 0 {
			t.Errorf("%s, %s has no baseline; is WEIR_POSTGRES set?", f.Benchmark, f.Measure)
		}
	}
}
