package mview

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// systemView is a relation whose rows are made when it is scanned.
type systemView struct {
	columns column.Schema
	// rows may leave out what is not among the wanted columns.
	rows func(ctx context.Context, r *relations, wanted []int) column.Stream
}

// byView is a system view with some rows, or nil, for each materialized view and table.
func byView(columns column.Schema, rows func(ctx context.Context, r *relations, v *openView, wanted []int) column.Stream) systemView {
	return systemView{columns, func(ctx context.Context, r *relations, wanted []int) column.Stream {
		var parts []column.Stream
		for _, v := range r.sortedViews() {
			if part := rows(ctx, r, v, wanted); part != nil {
				parts = append(parts, part)
			}
		}
		return column.Concat(parts)
	}}
}

func texts(names ...string) (columns column.Schema) {
	for _, name := range names {
		columns = append(columns, column.Field{Name: name, Type: column.String})
	}
	return columns
}

var nodeColumns = column.Schema{
	{Name: "view_name", Type: column.String},
	{Name: "node", Type: column.Int32},
	{Name: "rows_in", Type: column.Int64},
	{Name: "groups", Type: column.Int64},
	{Name: "partials_in", Type: column.Int64},
	{Name: "bytes_in", Type: column.Int64},
	{Name: "busy_micros", Type: column.Int64},
}

var systemViews = map[string]systemView{
	"weir_relations": {texts("name", "kind"), relationRows},
	"weir_views": byView(append(texts("name", "source", "distribution", "distribution_key", "emit", "zone"),
		column.Field{Name: "watermark", Type: column.TimestampTZ}, column.Field{Name: "rejected_rows", Type: column.Int64},
		column.Field{Name: "complete_from", Type: column.TimestampTZ}), viewRow),
	"weir_sources":  {sourceColumns, sourceRows},
	"weir_members":  {memberColumns, memberRows},
	"weir_sinks":    {sinkColumns, sinkRows},
	"weir_nodes":    byView(nodeColumns, nodeRows),
	"weir_cqs":      byView(append(texts("cq_id", "query", "state", "target"), column.Field{Name: "next_run", Type: column.TimestampTZ}), queryRow),
	"weir_cq_runs":  byView(append(texts("cq_id"), view.RunColumns...), runRows),
	"weir_rejected": {texts("relation", "reason", "raw"), rejectedRows},
}

func (r *relations) nameOf(id state.ViewID) column.Value {
	switch s, v := r.byID(id); {
	case s != nil:
		return text(s.Name)
	case v != nil:
		return text(v.State.Name())
	}
	return column.Null(column.String)
}

func (r *relations) readSystem(ctx context.Context, name string, wanted []int) column.Stream {
	return systemViews[name].rows(ctx, r, wanted)
}

func relationRows(_ context.Context, r *relations, _ []int) column.Stream {
	var rows []column.Stream
	for d := range r.described {
		if d.Kind != pgcatalog.SystemView {
			rows = append(rows, oneRow(text(d.Name), text(string(d.Kind))))
		}
	}
	return column.Concat(rows)
}

func text(s string) column.Value { return column.Value{Type: column.String, Text: s} }

func oneRow(values ...column.Value) column.Stream {
	b := &column.Batch{Rows: 1}
	for _, value := range values {
		b.Columns = append(b.Columns, column.VectorOf(value.Type, value))
	}
	return b.Stream()
}

// labelled puts a column of one text in front of some rows.
func labelled(label string, rows column.Stream) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		var labels column.Vector
		return column.Each(rows, func(b *column.Batch) error {
			labels.Fill(text(label), b.Rows)
			return emit(&column.Batch{Rows: b.Rows, Columns: append([]*column.Vector{&labels}, b.Columns...)})
		})
	})
}

func viewRow(_ context.Context, r *relations, v *openView, _ []int) column.Stream {
	d, status := v.Definition(), v.Status()
	if d.Table {
		return nil
	}
	distribution, key, emit := "single", column.Null(column.String), d.Emit.String()
	if names := d.DistributionKey(); len(names) > 0 {
		distribution, key = "hash", text(strings.Join(names, ","))
	}
	if d.Query != nil {
		emit = "by continuous query"
	}
	return oneRow(text(d.Name), r.nameOf(d.Input), text(distribution), key, text(emit), text(d.Zone), status.Watermark, column.ValueOf(status.RejectedRows), v.getCompleteFrom())
}

// getCompleteFrom returns the time from which the view has all of its input's rows, or NULL if none had expired.
func (v *openView) getCompleteFrom() column.Value {
	from := v.Definition().CompleteFrom
	if from == nil {
		return column.Null(column.TimestampTZ)
	}
	return column.Value{Type: column.TimestampTZ, Int: *from}
}

func queryRow(_ context.Context, _ *relations, v *openView, _ []int) column.Stream {
	d, status, state := v.Definition(), v.Status(), "ACTIVE"
	if d.Query == nil || d.Stopped() {
		return nil
	}
	if status.Failure != "" {
		state = "FAILED: " + status.Failure
	}
	next := column.Value{Type: column.TimestampTZ, Int: status.NextRun.UnixMicro()}
	return oneRow(text(d.Query.ID), text(d.Query.Text), text(state), text(d.Name), next)
}

func runRows(_ context.Context, _ *relations, v *openView, _ []int) column.Stream {
	if d := v.Definition(); d.Query != nil && !d.Stopped() {
		return labelled(d.Query.ID, v.Runs())
	}
	return nil
}

// rejectedRows has the input that never became rows, and then the rows that views refused.
func rejectedRows(_ context.Context, r *relations, _ []int) column.Stream {
	var parts []column.Stream
	for _, name := range slices.Sorted(maps.Keys(r.sources)) {
		parts = append(parts, labelled(name, r.sources[name].rejectedRows(r.db.store)))
	}
	for _, v := range r.sortedViews() {
		parts = append(parts, labelled(v.State.Name(), v.Rejected()))
	}
	return column.Concat(parts)
}

func nodeRows(ctx context.Context, _ *relations, v *openView, wanted []int) column.Stream {
	return labelled(v.State.Name(), column.Generate(func(emit func(*column.Batch) error) error {
		const groupsColumn = 3
		loads, err := v.State.Loads()
		rows := column.NewBatch(nodeColumns[1:].Types())
		rows.Reset(len(loads))
		for node, load := range loads {
			for c, value := range []int64{int64(node), load.Rows + load.Partials, 0, load.Partials, load.Bytes, load.Busy.Microseconds()} {
				rows.Columns[c].Ints[node] = value
			}
		}
		if err == nil && slices.Contains(wanted, groupsColumn) {
			err = countGroups(ctx, v.State, rows.Columns[groupsColumn-1].Ints)
		}
		if err != nil {
			return err
		}
		return emit(rows)
	}))
}

// countGroups reads the whole view: a write never learns whether a group is new.
func countGroups(ctx context.Context, v *stream.View, byNode []int64) error {
	reading, err := v.Read(stream.Request{Layers: stream.Committed})
	if err != nil {
		return err
	}
	return cmp.Or(stream.Parallel(len(reading.Nodes), func(i int) error {
		return column.Each(reading.Groups(i), func(b *column.Batch) error {
			byNode[reading.Nodes[i]] += int64(b.Rows)
			return ctx.Err()
		})
	}), reading.Close())
}
