package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/distribution"
	"github.com/weir/weir/mview"
)

// SkewConfig is what [Skew] takes.
type SkewConfig struct {
	Config
	Nodes int
	// Slices is how many slices of event time are written, one after another.
	Slices int
	// Batch is the most rows in one commit.
	Batch int
	// File and SQL replace the generated workloads with a CSV or Parquet file, and
	// a script that creates a source for it and one view.
	File, SQL string
}

// MaxSlices is the limit of [SkewConfig.Slices].
const MaxSlices = 1000

// SkewReport is the outcome of [Skew].
type SkewReport struct {
	Nodes     int          `json:"nodes"`
	Batch     int          `json:"batch"`
	Seed      uint64       `json:"seed"`
	Workloads []Comparison `json:"workloads"`
	Notes     []string     `json:"notes"`
}

// Comparison is one workload under each strategy: every key hashed, time keys
// dropped, and weir's default, in that order.
type Comparison struct {
	Name       string    `json:"name"`
	Title      string    `json:"title"`
	Rows       int       `json:"rows"`
	Strategies []Outcome `json:"strategies"`
}

// Outcome is what the engine counted under one strategy.
type Outcome struct {
	Strategy string `json:"strategy"`
	// Load is the rows that a node read plus the Partials that it received.
	Load       Counter `json:"load"`
	Rows       Counter `json:"rows"`
	Partials   Counter `json:"partials"`
	Bytes      Counter `json:"bytes"`
	BusyMicros Counter `json:"busy_micros"`
	// Groups is each node's state at the end.
	Groups        []int64 `json:"groups"`
	RowsPerSecond float64 `json:"rows_per_second"`
	Reads         []Read  `json:"reads"`

	answer uint64
}

// Counter is one of the engine's counters, and its [distribution.Skew].
type Counter struct {
	// BySlice has what each node counted in each slice of event time.
	BySlice   [][]int64 `json:"by_slice"`
	Total     int64     `json:"total"`
	SliceSkew []float64 `json:"slice_skew"`
	WorstSkew float64   `json:"worst_slice_skew"`
	TotalSkew float64   `json:"total_skew"`

	byNode []int64
}

// observe ends a slice, given each node's count since opening.
func (c *Counter) observe(byNode []int64) {
	slice := slices.Clone(byNode)
	for node, before := range c.byNode {
		slice[node] -= before
	}
	for _, n := range slice {
		c.Total += n
	}
	skew := distribution.Skew(slice)
	c.BySlice, c.SliceSkew, c.byNode = append(c.BySlice, slice), append(c.SliceSkew, skew), byNode
	c.WorstSkew, c.TotalSkew = max(c.WorstSkew, skew), distribution.Skew(byNode)
}

// strategy is a choice of the optimizer's rules.
type strategy struct {
	name, title string
	options     []mview.Option
}

// The positions of the strategies.
const hashAll, dropTime, twoPhase = 0, 1, 2

func strategies() []strategy {
	return []strategy{
		hashAll:  {"hash-all", "Every group key hashed", []mview.Option{mview.Placement(distribution.HashAllKeys)}},
		dropTime: {"drop-time", "Time keys dropped", []mview.Option{mview.Placement(distribution.DropTimeKeys)}},
		twoPhase: {"default", "weir: time keys dropped, and rows aggregated first", nil},
	}
}

type skewer struct {
	*trial
	nodes, slices, batch int
	compared             []Comparison
}

// Skew runs workloads under three ways of placing groups on nodes, and reports how
// evenly each spreads the work, in every slice of event time and in total.
func Skew(ctx context.Context, c SkewConfig) (SkewReport, error) {
	switch err := checkCuts(c.Slices, c.Batch); {
	case err != nil:
		return SkewReport{}, err
	case c.Nodes < 1 || c.Nodes > distribution.VNodes:
		return SkewReport{}, fmt.Errorf("the number of nodes must be from 1 to %d, not %d", distribution.VNodes, c.Nodes)
	case (c.File == "") != (c.SQL == ""):
		return SkewReport{}, errors.New("a file and its SQL must be given together")
	}
	s := &skewer{nodes: c.Nodes, slices: c.Slices, batch: c.Batch}
	report, err := runSuite(ctx, c.Config, func(t *trial) error {
		if cores := t.report.Cores; cores < c.Nodes {
			t.note("Busy time is rough: %d nodes share %d cores, and it includes waiting for one.", c.Nodes, cores)
		}
		if s.trial = t; c.File == "" {
			return t.each(s.generated(func(r recipe) error {
				w, err := s.generate(r, 0, 1)
				if err != nil {
					return err
				}
				w.check, w.want = s.answerTo(r)
				return s.compareStrategies(w)
			}))
		}
		return t.each([]benchmark{{name: "file", run: func(*trial) error {
			w, err := s.fromFile(c.File, c.SQL)
			if err != nil {
				return err
			}
			return s.compareStrategies(w)
		}}})
	})
	return SkewReport{c.Nodes, c.Batch, c.Seed, s.compared, append(findings(s.compared), report.Notes...)}, err
}

func checkCuts(slices, batch int) error {
	if slices < 1 || slices > MaxSlices {
		return fmt.Errorf("the number of slices must be from 1 to %d, not %d", MaxSlices, slices)
	} else if batch < 1 {
		return fmt.Errorf("a batch must have at least 1 row, not %d", batch)
	}
	return nil
}

func (s *skewer) compareStrategies(w workload) error {
	view, err := s.inspect(w)
	if err != nil {
		return err
	}
	c := Comparison{Name: s.name, Title: w.title, Rows: w.rows}
	for _, strategy := range strategies() {
		runs := make([]Outcome, s.Runs)
		for i := range runs {
			runs[i].Strategy = strategy.name
			err := s.withDatabase(w.script, func(db *database) error { return runs[i].measure(db, w, view) }, append(strategy.options, mview.Nodes(s.nodes))...)
			if err != nil {
				return fmt.Errorf("%s: %w", strategy.name, err)
			}
		}
		slices.SortFunc(runs, func(a, b Outcome) int { return cmp.Compare(a.RowsPerSecond, b.RowsPerSecond) })
		c.Strategies = append(c.Strategies, runs[s.Runs/2])
		if runs[0].answer != c.Strategies[hashAll].answer {
			return fmt.Errorf("wrong answer: the view under %s differs from that under %s", strategy.name, c.Strategies[hashAll].Strategy)
		}
	}
	s.compared = append(s.compared, c)
	if even := c.Strategies[twoPhase].Rows.WorstSkew; even > 1.1 {
		s.note("%s: a slice has too few rows to give each node an equal turn at reading (skew %.2f). Try a smaller batch, or fewer slices.", s.name, even)
	}
	return nil
}

func (o *Outcome) measure(db *database, w workload, view viewInfo) (err error) {
	start := time.Now()
	for _, commits := range w.commits {
		for _, record := range commits {
			if err := db.AppendArrow(db.ctx, w.source, record); err != nil {
				return err
			}
		}
		// This waits for the nodes to merge what they were sent, so it belongs in the time.
		counts, err := db.nodeCounts(view.name, "rows_in, rows_in - partials_in, partials_in, bytes_in, busy_micros")
		if err != nil {
			return err
		}
		for i, c := range []*Counter{&o.Load, &o.Rows, &o.Partials, &o.Bytes, &o.BusyMicros} {
			c.observe(counts[i])
		}
	}
	o.RowsPerSecond = float64(w.rows) / time.Since(start).Seconds()
	groups, err := db.nodeCounts(view.name, "groups")
	if err != nil {
		return err
	}
	o.Groups = groups[0]
	if o.Reads, err = view.timeReads(db, " read: "); err != nil {
		return err
	}
	if o.answer, err = view.fingerprint(db); err != nil || w.check == "" {
		return err
	}
	return db.expect(w.check, w.want...)
}

// nodeCounts returns columns of weir_nodes, each in order of node.
func (db *database) nodeCounts(view, columns string) ([][]int64, error) {
	rows, err := db.query("SELECT " + columns + " FROM weir_nodes WHERE view_name = " + literal(view) + " ORDER BY node")
	if err != nil {
		return nil, err
	}
	var counts [][]int64
	for _, v := range rows.Columns {
		counts = append(counts, v.Ints)
	}
	return counts, nil
}
