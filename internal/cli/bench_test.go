package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/bench"
)

func TestBenchOutput(t *testing.T) {
	stdout, stderr, status := run(t, "", "bench", "ingest", "--rows=1000", "--runs=1", "--seed=5", "--only=floats", "--json")
	var report bench.Report
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || len(report.Figures) != 1 || report.Seed != 5 || status != 0 {
		t.Errorf("status %d, %v\n%s%s", status, err, stdout, stderr)
	}
	stdout, stderr, status = run(t, "", "bench", "skew", "--rows=1600", "--slices=2", "--batch=100", "--only=time", "--out", t.TempDir())
	if !strings.Contains(stdout, "4.50 / 4.50") || status != 0 {
		t.Errorf("status %d\n%s%s", status, stdout, stderr)
	}
}

func TestBenchRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"nope":                  `unknown command "nope"`,
		"scan --only=nope":      "choose from get, customer",
		"ingest --rows=-1":      "the size must be from",
		"ingest --memory=lots":  "takes a size",
		"nexmark --runs=0":      "at least 1",
		"skew --nodes=0":        "from 1 to 256",
		"skew --file=rows.csv":  "given together",
		"skew --slices=1000000": "from 1 to 1000",
	} {
		stdout, stderr, status := run(t, "", strings.Fields("bench "+args)...)
		if stdout != "" || !strings.Contains(stderr, want) || status != 1 {
			t.Errorf("%s: status %d\n%s%s", args, status, stdout, stderr)
		}
	}
}
