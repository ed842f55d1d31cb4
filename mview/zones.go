package mview

import (
	"time"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/internal/zonebook"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// openView opens a view under the rules that the database keeps for its zones.
func (db *DB) openView(definition *catalog.View) (*view.View, error) {
	return view.Open(db.engine, db.store, definition.Under(db.zones.Keep), host{db})
}

// analyze gives a query the database's zones too, so that it agrees with the views.
func (db *DB) analyze(p plan.Plan, schema plan.Schema) (*plan.Resolved, error) {
	return p.AnalyzeUnder(db.zones.Zones(), schema)
}

// own returns a zone as the database has it.
func (db *DB) own(zone *time.Location) *time.Location {
	if zones := db.zones.Zones(); zones != nil {
		if own, err := zones(zone.String()); err == nil {
			return own
		}
	}
	return zone
}

// openRevised opens the stored relations. If the system's zones have changed, it works
// out from those what can be taken up, and opens them again under the result.
func (db *DB) openRevised() (*relations, error) {
	r, err := db.openRelations()
	if err != nil {
		return nil, err
	}
	changed, notices, err := db.zones.Revise(db.now(), r.zoneUsers)
	if db.notices = append(db.notices, notices...); !changed || err != nil {
		return r, err
	}
	if err := db.engine.Close(); err != nil {
		return nil, err
	}
	db.engine = stream.NewEngine(db.store, db.nodes, db.memory)
	return db.openRelations()
}

func (r *relations) zoneUsers(zone string) (users []zonebook.User, _ error) {
	for _, v := range r.sortedViews() {
		var input *view.View
		if _, in := r.byID(v.Definition().Input); in != nil && in != v && !v.Definition().Stopped() {
			input = in.View
		}
		if user, err := v.ZoneUser(zone, input); err != nil {
			return nil, fault.Within(err, "%q", v.State.Name())
		} else if user != nil {
			users = append(users, *user)
		}
	}
	for _, s := range r.sources {
		if s.Link != nil && s.Link.Zone == zone {
			users = append(users, zonebook.User{Name: s.Name})
		}
	}
	for _, s := range r.sinks {
		if s.Link.Zone == zone {
			users = append(users, zonebook.User{Name: s.Name})
		}
	}
	return users, nil
}
