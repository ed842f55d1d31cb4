package mview

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// relations is what exists at one moment. It is replaced, never changed.
//
// Each view has one input, so the views form trees, and at the root of each is a
// source or a table. A table is both a source and the view that stores its rows.
type relations struct {
	db      *DB
	schema  plan.Schema
	sources map[string]*source
	views   map[string]*openView
	sinks   map[string]*catalog.Sink
	// feeds leads from a relation to the views that take its changes.
	feeds map[state.ViewID]*feed
	// settings are the database's.
	settings catalog.Settings
	rules    []plan.Rule
	// term is that in which this process led a cluster when it read them, or 0.
	term uint64
	// files are those in the FROM clauses of one statement.
	files map[string]*decode.Inferred
	// txn, in a session's own copy, has writes that its reads must see.
	txn *transaction
}

type source struct {
	*catalog.Source
	*inlet
}

func (s *source) id() state.ViewID { return state.ViewID(s.ID) }

type feed struct {
	*stream.Feed
	views []*openView
	// serial is set if a write must see no other come between its reads and its commit.
	serial   bool
	encoders sync.Map // reflect.Type to *structs.Encoder
}

type openView struct {
	*view.View
	rowKey   []string
	relation *plan.Relation
	readers  sync.Map // reflect.Type to *reader
}

// id is that of the relation: for a table's storage, the table's.
func (v *openView) id() state.ViewID {
	if definition := v.Definition(); definition.Table {
		return definition.Input
	}
	return v.State.ID
}

func (v *openView) kind() string {
	if v.Definition().Table {
		return "table"
	}
	return "materialized view"
}

func (r *relations) clone() *relations {
	next := *r
	next.schema, next.sources, next.views, next.feeds = maps.Clone(r.schema), maps.Clone(r.sources), maps.Clone(r.views), maps.Clone(r.feeds)
	next.sinks = maps.Clone(r.sinks)
	return &next
}

// putSource adds a source, or with an inlet a new definition of one.
func (r *relations) putSource(definition *catalog.Source, in *inlet) *source {
	if in == nil {
		in = newInlet()
	}
	s := &source{definition, in}
	if r.sources[s.Name] = s; !s.Table {
		r.schema[s.Name] = &s.Relation
	}
	return s
}

func (r *relations) putView(v *view.View) *openView {
	definition := v.Definition()
	r.schema[definition.Name] = definition.Relation()
	r.views[definition.Name] = &openView{View: v, rowKey: definition.RowKey(), relation: r.schema[definition.Name]}
	return r.views[definition.Name]
}

func (r *relations) remove(name string) {
	delete(r.schema, name)
	delete(r.sources, name)
	delete(r.views, name)
	delete(r.sinks, name)
}

// sortedViews returns the views, and the tables' storage, in order of creation.
func (r *relations) sortedViews() []*openView {
	return slices.SortedFunc(maps.Values(r.views), func(a, b *openView) int { return cmp.Compare(a.State.ID, b.State.ID) })
}

// lastID returns the number after which a new relation's may be. A cluster uses none twice.
func (r *relations) lastID() state.ViewID {
	if m := r.db.member; m != nil {
		return max(r.lastKnown(), m.Highest())
	}
	return r.lastKnown()
}

func (r *relations) lastKnown() (last state.ViewID) {
	for _, s := range r.sources {
		last = max(last, s.id())
	}
	for _, v := range r.views {
		last = max(last, v.State.ID)
	}
	for _, s := range r.sinks {
		last = max(last, s.ID)
	}
	return last
}

// byID returns a relation's source and view, of which a table has both.
func (r *relations) byID(id state.ViewID) (s *source, v *openView) {
	for _, candidate := range r.sources {
		if candidate.id() == id {
			return candidate, r.views[candidate.Name]
		}
	}
	for _, candidate := range r.views {
		if candidate.State.ID == id {
			return nil, candidate
		}
	}
	return nil, nil
}

// root returns the source or table at the root of a relation's tree. The target of
// a dropped continuous query may have none.
func (r *relations) root(id state.ViewID) *source {
	s, v := r.byID(id)
	if s != nil || v == nil {
		return s
	}
	return r.root(v.Definition().Input)
}

// connect makes the feeds of a tree whose gate is held alone.
func (r *relations) connect(engine *stream.Engine, id state.ViewID) {
	on := map[state.ViewID][]*openView{}
	for _, v := range r.sortedViews() {
		if definition := v.Definition(); !definition.Stopped() {
			on[definition.Input] = append(on[definition.Input], v)
		}
	}
	r.connectAmong(engine, id, on)
}

func (r *relations) connectAmong(engine *stream.Engine, id state.ViewID, on map[state.ViewID][]*openView) *feed {
	f := &feed{views: on[id]}
	var states []*stream.View
	for _, v := range f.views {
		definition, above := v.Definition(), r.connectAmong(engine, v.State.ID, on)
		f.serial = f.serial || definition.Table || above != nil && (above.serial || !definition.KeepsRows())
		states = append(states, v.State)
	}
	if delete(r.feeds, id); states == nil {
		return nil
	}
	f.Feed = engine.NewFeed(states, func(v *stream.View) bool { return r.feeds[v.ID] != nil })
	r.feeds[id] = f
	return f
}

func (r *relations) source(name string) (*source, error) {
	return find(r, r.sources, name, "source or a table")
}

func (r *relations) view(name string) (*openView, error) {
	return find(r, r.views, name, "materialized view or a table")
}

func find[T any](r *relations, of map[string]*T, name, kind string) (*T, error) {
	if found := of[name]; found != nil {
		return found, nil
	}
	if _, err := r.schema.Relation(name); err != nil {
		return nil, err
	}
	return nil, fault.New(fault.WrongObject, "%q is not a %s", name, kind)
}

func readCatalog(store *state.Store) ([]catalog.Entry, error) {
	definitions, err := store.Definitions()
	entries := make([]catalog.Entry, len(definitions))
	for i := 0; i < len(entries) && err == nil; i++ {
		entries[i], err = catalog.Decode(definitions[i])
	}
	return entries, err
}

// redefine lets change edit a copy of the relations, one caller at a time.
func (db *DB) redefine(ctx context.Context, change func(next *relations) error) error {
	return db.use(func() error {
		if err := db.defining.Acquire(ctx, 1); err != nil {
			return err
		}
		defer db.defining.Release(1)
		if !db.relations.Load().leads() {
			return cluster.ErrNotLeader()
		}
		defer db.superviseLinks()
		return change(db.relations.Load().clone())
	})
}

// reconnect calls change while nothing writes to some trees. If it succeeds, next
// becomes the relations, with those trees' feeds made afresh.
func (db *DB) reconnect(ctx context.Context, next *relations, roots []*source, change func() error) error {
	roots = slices.DeleteFunc(roots, func(s *source) bool { return s == nil })
	slices.SortFunc(roots, func(a, b *source) int { return cmp.Compare(a.ID, b.ID) })
	roots = slices.Compact(roots)
	for _, s := range roots {
		if err := s.gate.Acquire(ctx, alone); err != nil {
			return err
		}
		defer s.gate.Release(alone)
	}
	if err := change(); err != nil {
		return err
	}
	for _, s := range roots {
		next.connect(db.engine, s.id())
	}
	db.relations.Store(next)
	return nil
}

// definition returns what adds a relation's definition to a batch.
func (db *DB) definition(name string, entry catalog.Entry) (func(*state.Batch), error) {
	encoded, err := entry.Encode()
	zones, zonesErr := db.zones.Record()
	return func(batch *state.Batch) {
		zones(batch)
		batch.Define(name, encoded)
	}, cmp.Or(err, zonesErr)
}

// save commits a definition, and whatever else is given.
func (db *DB) save(name string, entry catalog.Entry, also ...func(*state.Batch)) error {
	define, err := db.definition(name, entry)
	if err != nil {
		return err
	}
	txn := db.engine.Begin()
	defer txn.Close()
	for _, store := range append(also, define) {
		txn.Also(store)
	}
	return txn.Commit(context.Background())
}
