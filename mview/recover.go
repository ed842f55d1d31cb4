package mview

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/internal/zonebook"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// openRelations opens the stored relations, and starts nothing.
func (db *DB) openRelations() (_ *relations, err error) {
	if db.zones, err = zonebook.Open(db.store, db.systemZones); err != nil {
		return nil, err
	}
	none := new(relations)
	r, err := db.readRelations(none)
	if err != nil {
		return nil, err
	}
	return r, db.removeDropped(none, r)
}

// readRelations reads the stored relations, and keeps what it can of some old ones. [DB.removeDropped] must follow.
func (db *DB) readRelations(old *relations) (*relations, error) {
	r := &relations{db: db, sinks: map[string]*catalog.Sink{}, schema: plan.Schema{}, sources: map[string]*source{}, views: map[string]*openView{}, feeds: map[state.ViewID]*feed{}, rules: db.rules}
	for name, system := range systemViews {
		r.schema[name] = &plan.Relation{Name: name, Columns: system.columns}
	}
	entries, err := readCatalog(db.store)
	if err != nil {
		return nil, err
	}
	var views []*catalog.View
	for _, entry := range entries {
		if entry.Source != nil {
			var in *inlet
			if s, _ := old.byID(state.ViewID(entry.Source.ID)); s != nil {
				in = s.inlet
			}
			if err := r.putSource(entry.Source, in).loadIntake(db.store); err != nil {
				return nil, fault.Within(err, "%q", entry.Source.Name)
			}
		}
		if entry.View != nil {
			views = append(views, entry.View)
		}
		if entry.Sink != nil {
			r.sinks[entry.Sink.Name] = entry.Sink
		}
		if entry.Database != nil {
			r.settings = *entry.Database
		}
	}
	slices.SortFunc(views, func(a, b *catalog.View) int { return cmp.Compare(a.ID, b.ID) })
	for _, definition := range views {
		var v *view.View
		if kept := old.storing(definition.ID); kept != nil && kept.State.Removed().Err() == nil {
			v = kept.View
			v.Redefine(definition.Under(db.zones.Keep))
			err = v.Refresh()
		} else {
			v, err = db.openView(definition)
		}
		if err != nil {
			return nil, err
		}
		r.putView(v)
	}
	return r, nil
}

// removeDropped closes the views of old that r lacks, and deletes what is stored for no relation of r.
func (db *DB) removeDropped(old, r *relations) error {
	sinks := map[state.ViewID]bool{}
	for _, sink := range r.sinks {
		sinks[sink.ID] = true
	}
	for _, v := range old.views {
		if r.storing(v.State.ID) == nil {
			db.engine.Remove(v.State)
		}
	}
	return db.store.DropUnless(func(id state.ViewID) bool {
		s, v := r.byID(id)
		return s != nil || v != nil || sinks[id] || cluster.Holds(id)
	})
}

// load starts the stored relations.
func (db *DB) load() error {
	if mark, err := db.store.Member(); mark != nil || err != nil {
		return cmp.Or[error](err, fault.New(fault.NotReady, "the directory is that of a cluster's member, and has only part of its data").WithHint("use weir serve --cluster"))
	}
	db.engine = stream.NewEngine(db.store, db.nodes, db.memory)
	r, err := db.openRevised()
	if err != nil {
		return err
	}
	for _, s := range r.sources {
		r.connect(db.engine, s.id())
	}
	db.notices = append(db.notices, r.describePausedSinks()...)
	db.relations.Store(r)
	return db.startWork(r)
}

// startWork starts the clocks, sources and sinks of relations that have just been read.
func (db *DB) startWork(r *relations) error {
	if err := db.migrateIntervalKeys(r); err != nil {
		return err
	}
	for _, v := range r.sortedViews() {
		if err := db.startClock(v); err != nil {
			return err
		}
	}
	db.superviseLinks()
	return nil
}
