// Package bench measures weir through its public API: skew across nodes, ingest,
// reads, JSON, and Nexmark's aggregations. Each figure stands beside a baseline from the
// same run, and each benchmark fails if the engine's answer is wrong.
package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Config is what every suite takes.
type Config struct {
	// Rows is the size of the input; for [Scan], the number of groups.
	Rows int
	Seed uint64
	// Only names the benchmarks to run. If it is empty, all but the longest run.
	Only []string
	// Runs is how many times a speed is measured. The median is reported.
	Runs int
	// Memory is the engine's budget in bytes.
	Memory int64
	// Dir is where scratch files go. Empty means the system's temporary directory.
	Dir string
	// Started, if set, is called with each benchmark's name.
	Started func(name string)
}

// The limits of [Config.Rows].
const (
	MinRows = 1000
	MaxRows = 1_000_000_000
)

// Figure is one measurement, and its baseline in the same unit.
type Figure struct {
	Benchmark string  `json:"benchmark"`
	Measure   string  `json:"measure"`
	Unit      string  `json:"unit"`
	Value     float64 `json:"value"`
	// Against says what the baseline is. It is empty if there is none.
	Against  string  `json:"against,omitempty"`
	Baseline float64 `json:"baseline,omitempty"`
	// Ratio is Value over Baseline.
	Ratio float64 `json:"ratio,omitempty"`
}

// Report is the outcome of [Ingest], [Scan], [JSON] or [Nexmark].
type Report struct {
	Rows    int      `json:"rows"`
	Seed    uint64   `json:"seed"`
	Cores   int      `json:"cores"`
	Figures []Figure `json:"figures"`
	Notes   []string `json:"notes,omitempty"`
}

// benchmark is a named part of a suite.
type benchmark struct {
	name string
	run  func(*trial) error
	// long marks one that runs only when it is named.
	long bool
}

// trial is a suite under way.
type trial struct {
	Config
	ctx    context.Context
	name   string // of the running benchmark
	report Report
}

// runSuite runs body with a scratch directory. It reports the figures that were
// taken even if there is an error.
func runSuite(ctx context.Context, c Config, body func(*trial) error) (_ Report, err error) {
	if c.Rows < MinRows || c.Rows > MaxRows {
		return Report{}, fmt.Errorf("the size must be from %d to %d, not %d", MinRows, MaxRows, c.Rows)
	}
	if c.Runs < 1 {
		return Report{}, fmt.Errorf("the number of runs must be at least 1, not %d", c.Runs)
	}
	if c.Dir, err = os.MkdirTemp(c.Dir, "weir-bench-"); err != nil {
		return Report{}, err
	}
	t := &trial{Config: c, ctx: ctx, report: Report{Rows: c.Rows, Seed: c.Seed, Cores: runtime.GOMAXPROCS(0)}}
	err = body(t)
	return t.report, errors.Join(err, os.RemoveAll(c.Dir))
}

// choose returns the benchmarks that were asked for.
func (t *trial) choose(all []benchmark) (chosen []benchmark, err error) {
	var names []string
	for _, b := range all {
		if names = append(names, b.name); slices.Contains(t.Only, b.name) || len(t.Only) == 0 && !b.long {
			chosen = append(chosen, b)
		}
	}
	for _, name := range t.Only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no benchmark %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

// each runs the benchmarks that were asked for. One's failure does not stop the rest.
func (t *trial) each(all []benchmark) error {
	chosen, err := t.choose(all)
	for _, b := range chosen {
		if t.ctx.Err() != nil {
			return t.ctx.Err()
		}
		if t.name = b.name; t.Started != nil {
			t.Started(b.name)
		}
		if failure := b.run(t); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", b.name, failure))
		}
	}
	return err
}

func (t *trial) add(measure, unit string, value float64, against string, baseline float64) {
	f := Figure{Benchmark: t.name, Measure: measure, Unit: unit, Value: value}
	if baseline != 0 {
		f.Against, f.Baseline, f.Ratio = against, baseline, value/baseline
	}
	t.report.Figures = append(t.report.Figures, f)
}

func (t *trial) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.report.Notes, text) {
		t.report.Notes = append(t.report.Notes, text)
	}
}

// contender does some work from scratch, checks it, and says how many rows a second it took in.
type contender struct {
	name string
	run  func() (float64, error)
}

// compare reports two contenders' speeds. They take turns, so that both meet the same noise.
func (t *trial) compare(subject, baseline contender) error {
	var speeds [2][]float64
	for range t.Runs {
		for i, c := range []contender{subject, baseline} {
			speed, err := c.run()
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			speeds[i] = append(speeds[i], speed)
		}
	}
	t.add(subject.name, "rows/s", quantile(speeds[0], 0.5), baseline.name, quantile(speeds[1], 0.5))
	return nil
}

// quantile sorts the samples, and returns the one that a share q of them precede.
func quantile(samples []float64, q float64) float64 {
	slices.Sort(samples)
	return samples[int(q*float64(len(samples)))]
}

// speed returns the rows a second of some work.
func speed(rows int, work func() error) (float64, error) {
	runtime.GC() // The garbage of preparing is not the work's.
	start := time.Now()
	err := work()
	return float64(rows) / time.Since(start).Seconds(), err
}
