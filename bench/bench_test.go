package bench

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func tiny(t *testing.T, only ...string) Config {
	return Config{Rows: 4800, Seed: 7, Runs: 1, Memory: 64 << 20, Dir: t.TempDir(), Only: only}
}

func TestSuites(t *testing.T) {
	for name, test := range map[string]struct {
		run                   func(Config) (Report, error)
		only                  []string
		benchmarks, baselines int
	}{
		"ingest": {func(c Config) (Report, error) { return Ingest(t.Context(), c) }, nil, 20, 21},
		"long": {func(c Config) (Report, error) { return Ingest(t.Context(), c) },
			[]string{"scale", "delete-max", "backfill", "distinct-memory"}, 4, 8},
		"scan":    {func(c Config) (Report, error) { return Scan(t.Context(), ScanConfig{Config: c}) }, nil, 4, 8},
		"json":    {func(c Config) (Report, error) { return JSON(t.Context(), JSONConfig{Config: c}) }, nil, 4, 0},
		"nexmark": {func(c Config) (Report, error) { return Nexmark(t.Context(), NexmarkConfig{Config: c}) }, nil, 4, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := tiny(t, test.only...)
			report, err := test.run(c)
			if err != nil {
				t.Fatal(err)
			}
			benchmarks, baselines := map[string]bool{}, 0
			for _, f := range report.Figures {
				// Not every system gives the peak memory.
				if benchmarks[f.Benchmark] = true; f.Against != "" && f.Unit != "MiB" {
					baselines++
				}
			}
			if len(benchmarks) != test.benchmarks || baselines != test.baselines {
				t.Errorf("%d benchmarks and %d baselines:\n%s", len(benchmarks), baselines, report)
			}
			if left, err := os.ReadDir(c.Dir); len(left) > 0 || err != nil {
				t.Errorf("scratch files are left: %v, %v", left, err)
			}
		})
	}
}

func TestRowsInTheWrongGroupsFail(t *testing.T) {
	_, err := runSuite(t.Context(), tiny(t), func(t *trial) error {
		o := t.orders(t.Rows)
		o.customer = uniform(t.Seed, 1, 3)
		moved := o
		moved.customer = uniform(t.Seed, 9, 3)
		return t.compareShape(o, shape{data: moved.dataset()})
	})
	if err == nil || !strings.Contains(err.Error(), "wrong answer") {
		t.Errorf("got %v", err)
	}
}

func TestSkew(t *testing.T) {
	c := SkewConfig{Config: tiny(t), Nodes: 8, Slices: 3, Batch: 1000}
	c.Rows = c.Slices * c.Nodes * c.Batch
	report, err := Skew(t.Context(), c)
	if err != nil || len(report.Workloads) != 6 {
		t.Fatalf("%d workloads, %v", len(report.Workloads), err)
	}
	for _, w := range report.Workloads {
		for _, o := range w.Strategies {
			if o.Rows.Total != int64(c.Rows) || o.Load.Total != o.Rows.Total+o.Partials.Total || len(o.Load.BySlice) != c.Slices {
				t.Errorf("%s, %s: %+v", w.Name, o.Strategy, o)
			}
		}
		if skew := w.Strategies[twoPhase].Load.WorstSkew; skew > 1.25 {
			t.Errorf("%s: the default's skew is %v", w.Name, skew)
		}
	}
	byTime, byCustomer := report.Workloads[0].Strategies, report.Workloads[1].Strategies
	if all, dropped := byTime[hashAll].Partials, byTime[dropTime].Partials; all.WorstSkew != 8 || all.TotalSkew == 8 || dropped.TotalSkew != 8 {
		t.Errorf("with only a time key, hashed: %+v, dropped: %+v", all, dropped)
	}
	for strategy, want := range [][]int{hashAll: {1, 8, 8}, dropTime: {1, 1, 8}, twoPhase: {1, 1, 8}} {
		if reads := byCustomer[strategy].Reads; !slices.EqualFunc(reads, want, func(r Read, nodes int) bool { return r.Nodes == nodes }) {
			t.Errorf("strategy %d: %+v", strategy, reads)
		}
	}
}

func TestSkewOfAFile(t *testing.T) {
	c := SkewConfig{Config: tiny(t), Nodes: 2, Slices: 4, Batch: 10, File: filepath.Join(t.TempDir(), "a&b.csv")}
	if err := os.WriteFile(c.File, []byte("at,Shop,x\n2024-01-05 10:00,o'neil,0.1\n,b,2\n2024-01-01 09:00,o'neil,3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const source = `CREATE SOURCE s (at TIMESTAMP, "Shop" VARCHAR, x FLOAT8);`
	for _, query := range []string{
		`SELECT date_trunc('day', at) AS day, "Shop", sum(x) FROM s GROUP BY 1, 2`,
		`SELECT "Shop", count(*) FROM s GROUP BY 1`,
		`SELECT avg(x) FROM s`,
	} {
		c.SQL = source + "CREATE MATERIALIZED VIEW v AS " + query
		report, err := Skew(t.Context(), c)
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		var bySlice []int64
		for _, rows := range report.Workloads[0].Strategies[twoPhase].Rows.BySlice {
			bySlice = append(bySlice, rows[0]+rows[1])
		}
		if !slices.Equal(bySlice, []int64{2, 0, 0, 1}) {
			t.Errorf("%s: rows by slice are %v", query, bySlice)
		}
		checkCharts(t, report)
	}
	for script, want := range map[string]string{
		"SELECT * FROM s":          "must create a source",
		source:                     "just one materialized view",
		"CREATE SOURCE s (x REAL)": "no date or timestamp column",
	} {
		c.SQL = script
		if _, err := Skew(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

// checkCharts wants well-formed SVG with a box for each of 3 strategies, 2 nodes and 4 slices.
func checkCharts(t *testing.T, report SkewReport) {
	dir := t.TempDir()
	if err := report.WriteCharts(dir); err != nil {
		t.Fatal(err)
	}
	for name, least := range map[string]int{"file.svg": 3 * 2 * 4, "skew.svg": 3} {
		var image struct {
			Boxes []struct{} `xml:"rect"`
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = xml.Unmarshal(text, &image)
		}
		if err != nil || len(image.Boxes) < least {
			t.Errorf("%s has %d boxes: %v", name, len(image.Boxes), err)
		}
	}
}
