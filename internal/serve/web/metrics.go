package web

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/stream"
)

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("weir_"+name, help, labels, nil)
}

var (
	writable     = metric("writable", "1 if the database takes writes, else 0.")
	connections  = metric("connections", "Open connections, of all protocols.")
	commitTime   = metric("commit_duration_seconds", "Time for a commit to become durable and readable.")
	rowsWritten  = metric("rows_written_total", "Rows committed to a source or a table.", "relation")
	watermarkLag = metric("watermark_lag_seconds", "How far a view's watermark is behind the clock.", "view")
	lateRows     = metric("late_rows_total", "Rows that came after their window had closed.", "view")
	rejectedRows = metric("rejected_rows_total", "Bad, late or expired rows that a relation left out, since its creation.", "relation")
	scheduleLag  = metric("schedule_lag_seconds", "How long a view's next scheduled run or emission is overdue.", "view")
	nodeRows     = metric("node_rows_total", "Rows and partial results that a node took in for a view.", "view", "node")
	nodeBusy     = metric("node_busy_seconds_total", "Time that a node worked for a view.", "view", "node")
)

func (s *server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the database's counters at each scrape.
type collector struct{ *server }

// Describe sends nothing, as the series come and go with the relations.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect cannot panic on a label, since the catalog takes only names that are UTF-8.
func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	counter := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, value, labels...)
	}
	gauge(connections, float64(c.policy.Connections()))
	if c.db.Writable() == nil {
		gauge(writable, 1)
	} else {
		gauge(writable, 0)
	}
	stats := c.db.Stats()
	out <- histogram(commitTime, stats.Commits)
	for _, r := range stats.Relations {
		if r.Emit == "" {
			counter(rowsWritten, float64(r.Rows), r.Name)
		}
		counter(rejectedRows, float64(r.RejectedRows), r.Name)
		if !r.Watermark.IsZero() {
			gauge(watermarkLag, stats.Now.Sub(r.Watermark).Seconds(), r.Name)
			counter(lateRows, float64(r.LateRows), r.Name)
		}
		if !r.NextRun.IsZero() {
			gauge(scheduleLag, max(0, stats.Now.Sub(r.NextRun).Seconds()), r.Name)
		}
		for node, load := range r.Nodes {
			counter(nodeRows, float64(load.Rows+load.Partials), r.Name, strconv.Itoa(node))
			counter(nodeBusy, load.Busy.Seconds(), r.Name, strconv.Itoa(node))
		}
	}
}

func histogram(d *prometheus.Desc, l stream.Latencies) prometheus.Metric {
	buckets, count := map[float64]uint64{}, uint64(0)
	for i, n := range l.Counts {
		if count += n; i < len(l.Counts)-1 {
			buckets[l.Bound(i).Seconds()] = count
		}
	}
	return prometheus.MustNewConstHistogram(d, count, l.Total.Seconds(), buckets)
}
