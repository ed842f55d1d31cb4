package mview

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/internal/stored"
	"github.com/weir/weir/state"
)

// CreateSink sends the rows of a view or a table to something outside, and from then on
// its changes. Each arrives at least once, with a number that makes a repeat harmless.
func (db *DB) CreateSink(ctx context.Context, name, view string, to *Link) error {
	if to == nil {
		return fault.New(fault.BadDefinition, "a sink needs a connector").WithHint("add WITH (connector = '...', ...)")
	}
	l, err := db.defineLink(to)
	if err != nil {
		return err
	}
	return db.redefine(ctx, func(next *relations) error {
		v, err := next.view(view)
		if err == nil {
			err = next.checkNew(name)
		}
		if err == nil {
			err = catalog.CheckRelation(name, v.relation.Columns)
		}
		if err != nil {
			return err
		}
		return db.putSink(ctx, next, &catalog.Sink{ID: next.lastID() + 1, Name: name, View: v.id(), Link: l})
	})
}

// putSink stores a sink, if it can connect.
func (db *DB) putSink(ctx context.Context, next *relations, s *catalog.Sink) error {
	_, v := next.byID(s.View)
	if err := db.sinkSpec(s, v).CheckOutput(ctx); err != nil {
		return err
	}
	return db.saveSink(ctx, next, s)
}

func (db *DB) saveSink(ctx context.Context, next *relations, s *catalog.Sink) error {
	next.sinks[s.Name] = s
	return db.reconnect(ctx, next, nil, func() error { return db.save(s.Name, catalog.Entry{Sink: s}) })
}

// pausedSinkFeature is announced by the members that can decode a paused sink's definition.
const pausedSinkFeature = "ALTER SINK ... PAUSE"

// setSinkPaused pauses or resumes a sink. It does not connect, so it works during an outage.
func (db *DB) setSinkPaused(ctx context.Context, name string, paused bool) error {
	return db.redefine(ctx, func(next *relations) error {
		old, err := next.sink(name)
		if err != nil || old.Paused == paused {
			return err
		}
		if db.member != nil && paused {
			if err := db.member.Require(pausedSinkFeature); err != nil {
				return err
			}
		}
		sink := new(*old)
		sink.Paused = paused
		return db.saveSink(ctx, next, sink)
	})
}

// describePausedSinks returns a notice for each sink that is paused.
func (r *relations) describePausedSinks() (notices []string) {
	for _, name := range slices.Sorted(maps.Keys(r.sinks)) {
		if r.sinks[name].Paused {
			notices = append(notices, fmt.Sprintf("sink %q is paused, and sends nothing until ALTER SINK ... RESUME", name))
		}
	}
	return notices
}

func (db *DB) sinkSpec(s *catalog.Sink, v *openView) link.Spec {
	spec := db.spec(s.Name, s.Link, v.Definition().Plan.Columns)
	if spec.Endpoint.Keyed = v.Definition().ShowsKeys() && (v.Definition().Table || !v.Definition().KeepsRows()); spec.Endpoint.Keyed {
		for _, name := range v.rowKey {
			spec.Endpoint.Key = append(spec.Endpoint.Key, spec.Endpoint.Columns.Index(name))
		}
	}
	return spec
}

func (db *DB) linkedSink(s *catalog.Sink, v *openView) link.Sink {
	sink := link.Sink{Spec: db.sinkSpec(s, v), View: v.View, Paused: s.Paused, Save: func(sent link.Sent) error {
		mark, _ := json.Marshal(sent) // it holds only numbers and text
		txn := db.engine.Begin()
		defer txn.Close()
		txn.Also(func(batch *state.Batch) { batch.SetMark(s.ID, mark) })
		return txn.Commit(context.Background())
	}}
	sink.Load = func() (sent link.Sent, err error) {
		mark, err := db.store.Mark(s.ID)
		if mark != nil {
			err = stored.Decode(mark, &sent)
		}
		return sent, err
	}
	return sink
}

// DropSink drops a sink. What it has sent stays where it is.
func (db *DB) DropSink(ctx context.Context, name string) error {
	_, err := db.drop(ctx, &sql.Drop{Kind: sql.Sink, Names: []string{name}})
	return err
}

func (r *relations) sink(name string) (*catalog.Sink, error) { return find(r, r.sinks, name, "sink") }

// sinksOf returns the names of the sinks that are dropped with a relation, if they may be.
func (r *relations) sinksOf(name string, cascade bool, notices *[]string) (names []string, err error) {
	for _, sink := range slices.Sorted(maps.Keys(r.sinks)) {
		if r.sinks[sink].View != r.idOf(name) {
			continue
		}
		if !cascade {
			return nil, fault.New(fault.HasDependents, "cannot drop %q because sink %q reads it", name, sink).WithHint("drop that sink first, or use CASCADE")
		}
		names, *notices = append(names, sink), append(*notices, fmt.Sprintf("drop cascades to sink %q", sink))
	}
	return names, nil
}
