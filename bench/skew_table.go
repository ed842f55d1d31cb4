package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/jedib0t/go-pretty/v6/table"
)

// findings says what the comparisons show.
func findings(compared []Comparison) (notes []string) {
	var noBetter, byDefault []string
	for _, c := range compared {
		worst := func(strategy int) float64 { return c.Strategies[strategy].Load.WorstSkew }
		if worst(dropTime) > 0.95*worst(hashAll) {
			noBetter = append(noBetter, fmt.Sprintf("%s (%.2f against %.2f)", c.Name, worst(dropTime), worst(hashAll)))
		}
		byDefault = append(byDefault, fmt.Sprintf("%s %.2f", c.Name, worst(twoPhase)))
	}
	if noBetter != nil {
		notes = append(notes, "In the worst slice, dropping time keys alone spreads the load no better than hashing them on: "+strings.Join(noBetter, ", ")+".")
	}
	return append(notes, "The default's skew of load in its worst slice: "+strings.Join(byDefault, ", ")+".")
}

func (c Counter) skews() string { return fmt.Sprintf("%.2f / %.2f", c.WorstSkew, c.TotalSkew) }

func (r Read) cell() string { return fmt.Sprintf("%s on %d", quantity(r.Micros, "µs"), r.Nodes) }

// String draws the report for a terminal.
func (r SkewReport) String() string {
	skews := newTable(table.Row{"workload", "strategy", "load skew", "partials skew", "busy skew", "partials", "exchanged", "groups on a node"}, 3, 4, 5, 6, 7, 8)
	speeds := newTable(table.Row{"workload", "strategy", "ingest", "ratio", "point read", "a day's range", "daily roll-up"}, 3, 4, 5, 6, 7)
	for _, c := range r.Workloads {
		for _, o := range c.Strategies {
			skews.AppendRow(table.Row{
				c.Name, o.Strategy, o.Load.skews(), o.Partials.skews(), o.BusyMicros.skews(), humanize.Comma(o.Partials.Total),
				humanize.Bytes(uint64(o.Bytes.Total)), humanize.Comma(slices.Min(o.Groups)) + " to " + humanize.Comma(slices.Max(o.Groups)),
			})
			row := table.Row{c.Name, o.Strategy, quantity(o.RowsPerSecond, "rows/s"), rounded(o.RowsPerSecond / c.Strategies[hashAll].RowsPerSecond)}
			for _, read := range o.Reads {
				row = append(row, read.cell())
			}
			speeds.AppendRow(row)
		}
		skews.AppendSeparator()
		speeds.AppendSeparator()
	}
	return skews.Render() + "\n" + paragraphs([]string{
		"Skew is the busiest node over the mean: in the worst slice of event time / in total. " +
			"Load is rows read plus partial results received. Without partial aggregation, every row is sent as a partial result. " +
			fmt.Sprintf("There are %d nodes, and a commit has up to %s rows.", r.Nodes, count(r.Batch)),
	}) + speeds.Render() + "\n" + paragraphs(append([]string{
		"The ratio is to hash-all. Each read gives its median latency, and how many nodes it touched.",
	}, r.Notes...))
}
