package mview

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/stream"
)

// Stats is what a database has, and what it has done since it was opened.
type Stats struct {
	// Now is the time on the database's clock.
	Now time.Time `json:"Now"`
	// Commits has the time that each took to become durable and readable. Writes
	// that share a commit count once.
	Commits stream.Latencies `json:"Commits"`
	// Relations has the sources and then the others, each in order of creation.
	Relations []RelationStats `json:"Relations"`
}

// RelationStats describes a source, a table or a view.
type RelationStats struct {
	Name string `json:"Name"`
	// Kind is "source", "table" or "materialized view".
	Kind    string        `json:"Kind"`
	Columns column.Schema `json:"Columns"`
	// Rows counts those written to a source or a table, or read by a view.
	Rows int64 `json:"Rows"`
	// RejectedRows counts those sent to weir_rejected since the relation's creation.
	RejectedRows int64 `json:"RejectedRows"`
	// Failure says why a source's connector, or a view's next run, is failing.
	Failure string `json:"Failure"`
	// The rest is zero for a source.

	// Input names the relation that a view reads.
	Input string `json:"Input"`
	// Key names the columns that pick out one row. It is nil if none do, and empty
	// if there is only one row. Time is the column by which ranges are scanned.
	Key  []string `json:"Key"`
	Time string   `json:"Time"`
	// DistributionKey is empty if one node has all the groups.
	DistributionKey []string      `json:"DistributionKey"`
	Emit            string        `json:"Emit"`
	Nodes           []stream.Load `json:"Nodes"`
	// Watermark is zero if there is none.
	Watermark time.Time `json:"Watermark"`
	// LateRows came after their windows had closed.
	LateRows int64 `json:"LateRows"`
	// Query is the id of the continuous query that writes the view.
	Query string `json:"Query"`
	// LastRun and NextRun are when its runs were and are due. A view with EMIT EVERY
	// has a NextRun too.
	LastRun time.Time `json:"LastRun"`
	NextRun time.Time `json:"NextRun"`
}

// Stats reads counters only, so it costs the same however large the views are.
func (db *DB) Stats() Stats {
	r, stats := db.relations.Load(), Stats{Now: db.now(), Commits: db.engine.Commits()}
	for _, s := range slices.SortedFunc(maps.Values(r.sources), func(a, b *source) int { return cmp.Compare(a.ID, b.ID) }) {
		if !s.Table {
			one := RelationStats{Name: s.Name, Kind: "source", Columns: slices.Clone(s.Columns), Rows: s.rows.Load(), RejectedRows: s.intake.Load().Rejected.Count}
			if reader := db.links.reader(s.id()); reader != nil {
				if err := reader.Status().Err; err != nil {
					one.Failure = err.Error()
				}
			}
			stats.Relations = append(stats.Relations, one)
		}
	}
	for _, v := range r.sortedViews() {
		stats.Relations = append(stats.Relations, r.viewStats(v))
	}
	return stats
}

// LeaderStats is [DB.Stats], but in a cluster that of the leader, which alone counts the writes.
func (db *DB) LeaderStats(ctx context.Context) (stats Stats, err error) {
	if db.relations.Load().leads() {
		return db.Stats(), nil
	}
	err = statsMethod.Ask(ctx, db.member.Member, func() struct{} { return struct{}{} }, func(c *cluster.Conn) (err error) {
		stats, err = cluster.Value[Stats](c)
		return err
	})
	return stats, err
}

var statsMethod cluster.Method[struct{}] = "stats"

func (m *membership) answerStats(_ context.Context, _ struct{}, c *cluster.Conn) error {
	if !m.relations.Load().leads() {
		return cluster.ErrNotLeader()
	}
	return cluster.SendValue(c, m.Stats())
}

func (r *relations) viewStats(v *openView) RelationStats {
	d, status := v.Definition(), v.Status()
	s := RelationStats{
		Name: v.relation.Name, Kind: v.kind(), Columns: slices.Clone(v.relation.Columns), Time: v.relation.Time,
		DistributionKey: d.DistributionKey(), Nodes: v.State.LoadsNow(), LateRows: status.LateRows, RejectedRows: status.RejectedRows,
	}
	if d.ShowsKeys() && (d.Table || !d.KeepsRows()) {
		s.Key = append([]string{}, v.rowKey...)
	}
	if !status.Watermark.Null {
		s.Watermark = column.TimestampTZ.Time(status.Watermark.Int)
	}
	if d.Table {
		table := r.sources[s.Name]
		s.Rows, s.RejectedRows = table.rows.Load(), s.RejectedRows+table.intake.Load().Rejected.Count
		return s
	}
	s.Input, s.Emit = r.nameOf(d.Input).Text, d.Emit.String()
	for _, load := range s.Nodes {
		s.Rows += load.Rows
	}
	if !d.Stopped() {
		s.LastRun, s.NextRun, s.Failure = status.LastRun, status.NextRun, status.Failure
	}
	if d.Query != nil {
		if s.Emit = "by continuous query"; !d.Stopped() {
			s.Query = d.Query.ID
		}
	}
	return s
}

// Writable returns nil if the database takes writes, and else why not: it is
// closed, its disk is full, or its storage has failed.
func (db *DB) Writable() error {
	if db.member != nil {
		return db.use(db.member.Failure)
	}
	return db.use(db.engine.Failure)
}
