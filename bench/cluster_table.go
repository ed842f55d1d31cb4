package bench

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/jedib0t/go-pretty/v6/table"
)

// String draws the report for a terminal.
func (r ClusterReport) String() string {
	size := fmt.Sprintf("%s rows, up to %s in a commit, seed %d. %d members share %d cores.", count(r.Rows), count(r.Batch), r.Seed, Members, r.Cores)
	return r.outcomes() + r.costs() + paragraphs(append([]string{size}, r.Notes...))
}

func millis(micros float64) string { return quantity(micros/1000, "ms") }

func (r ClusterReport) outcomes() string {
	if r.Outcomes == nil {
		return ""
	}
	skews := newTable(table.Row{"workload", "strategy", "load skew", "partials skew", "partials", "network", "point read", "a day's range", "daily roll-up"}, 3, 4, 5, 6, 7, 8, 9)
	speeds := newTable(table.Row{"workload", "strategy", "cluster", "embedded", "ratio", "commit", "embedded", "CPU", "of which NATS", "embedded"}, 3, 4, 5, 6, 7, 8, 9, 10)
	for _, o := range r.Outcomes {
		row := table.Row{o.Workload, o.Strategy, o.Load.skews(), o.Partials.skews(), humanize.Comma(o.Partials.Total), humanize.Bytes(uint64(o.NetworkBytes))}
		for _, read := range o.Reads {
			row = append(row, read.cell())
		}
		skews.AppendRow(row)
		speeds.AppendRow(table.Row{
			o.Workload, o.Strategy, quantity(o.Cluster.RowsPerSecond, "rows/s"), quantity(o.Embedded.RowsPerSecond, "rows/s"),
			rounded(o.Cluster.RowsPerSecond / o.Embedded.RowsPerSecond), millis(o.Cluster.CommitMicros), millis(o.Embedded.CommitMicros),
			millis(o.Cluster.CPUMicros), millis(o.Cluster.ServerCPUMicros), millis(o.Embedded.CPUMicros),
		})
	}
	return skews.Render() + "\n" + paragraphs([]string{
		"Skew is the busiest member over the mean: in the worst slice of event time / in total. Load is rows read plus partial results taken in. " +
			"Network is what the members sent to NATS and received from it, without what the servers copy among themselves. " +
			"Each read gives its median latency at a member that does not lead, and how many members it touched.",
	}) + speeds.Render() + "\n" + paragraphs([]string{
		"Both have the same writers make the same commits, each on disk before it returns. The ratio is the cluster's speed over the embedded engine's.",
	})
}

func (r ClusterReport) costs() string {
	if r.Costs == nil {
		return ""
	}
	costs := newTable(table.Row{"process", "CPU a commit", "sent", "received", "CPU a partial result", "sent", "received"}, 2, 3, 4, 5, 6, 7)
	for _, c := range r.Costs {
		bytes := func(n float64) string {
			if c.Process == "servers" {
				return ""
			}
			return quantity(n, "B")
		}
		costs.AppendRow(table.Row{
			c.Process, quantity(c.Commit.CPUMicros, "µs"), bytes(c.Commit.Sent), bytes(c.Commit.Received),
			quantity(c.Partial.CPUMicros*1000, "ns"), bytes(c.Partial.Sent), bytes(c.Partial.Received),
		})
	}
	note := "One member that does not lead commits, one at a time. The writer and the leader are holders too, each of a third of the groups."
	for _, l := range r.Latencies {
		note += fmt.Sprintf(" A commit of %s takes %s.", count(l.Partials), quantity(l.Micros, "µs"))
	}
	return costs.Render() + "\n" + paragraphs([]string{note})
}
