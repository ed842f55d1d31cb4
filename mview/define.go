package mview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/window"
)

// Source describes a stream of rows.
type Source struct {
	Name    string
	Columns column.Schema
	// EventTime names the column that says when a row happened. It may be left
	// out if there is only one date or timestamp column.
	EventTime string
	// Delay is how far the watermark trails the event time.
	Delay window.Duration
	// A row more than MaxFuture ahead of the clock counts, but moves no watermark.
	// Zero means an hour.
	MaxFuture time.Duration
	// After IdleTimeout of silence the watermark moves at the clock's pace. Zero
	// means a minute.
	IdleTimeout time.Duration
	// From, if not nil, is where a source's rows come from. It then takes no others.
	From *Link
}

func (s Source) define() (*catalog.Source, error) {
	return catalog.NewSource(s.Name, s.Columns, s.EventTime, catalog.Timing{
		Delay: s.Delay, MaxFuture: cmp.Or(s.MaxFuture, time.Hour), IdleTimeout: cmp.Or(s.IdleTimeout, time.Minute),
	})
}

// CreateSource creates a source.
func (db *DB) CreateSource(ctx context.Context, s Source) error {
	definition, err := s.define()
	if err != nil {
		return err
	}
	if s.From != nil {
		if definition.Link, err = db.defineLink(s.From); err != nil {
			return err
		}
	}
	return db.redefine(ctx, func(next *relations) error {
		if err := next.checkNew(s.Name); err != nil {
			return err
		}
		if l := definition.Link; l != nil {
			end, latest, err := db.spec(s.Name, l, s.Columns).End(ctx)
			if err != nil {
				return err
			} else if latest {
				l.Start = end
			}
		}
		definition.ID = uint32(next.lastID() + 1)
		next.putSource(definition, nil)
		return db.reconnect(ctx, next, nil, func() error { return db.save(s.Name, catalog.Entry{Source: definition}) })
	})
}

// ViewOption changes when a view's rows show, or how long they stay.
type ViewOption func(*catalog.View)

// EmitOnWindowClose shows a window once the watermark has passed its end.
func EmitOnWindowClose() ViewOption {
	return func(v *catalog.View) { v.Emit = catalog.Emit{OnClose: true} }
}

// EmitEvery publishes the view as it stands at each occurrence of a schedule in
// the plan's zone. The boundary is as in [ContinuousQuery].
func EmitEvery(every window.Duration, boundary *time.Time) ViewOption {
	return func(v *catalog.View) { v.Emit = catalog.Emit{Every: schedule(every, boundary, v.Zone)} }
}

func schedule(every window.Duration, boundary *time.Time, zone string) *plan.Schedule {
	if boundary != nil {
		boundary = new(boundary.UTC())
	}
	return &plan.Schedule{Every: every, Boundary: boundary, Zone: zone}
}

// RejectLate sends a row whose window has closed to weir_rejected. Without it the
// row amends its window.
func RejectLate() ViewOption { return func(v *catalog.View) { v.RejectLate = true } }

// Retention drops a window once its end plus d is before both the clock and the
// newest event time.
func Retention(d window.Duration) ViewOption { return func(v *catalog.View) { v.Retention = d } }

// History sets how many changes are kept for subscribers. The default is a million.
func History(changes int) ViewOption { return func(v *catalog.View) { v.History = changes } }

// CreateView creates a materialized view. One on a table or a view starts from their
// rows, and writes go on while it is filled. One on a source starts empty, unless
// the source has a connector: then it starts from what that can still read.
func (db *DB) CreateView(ctx context.Context, name string, query plan.Plan, options ...ViewOption) error {
	return db.create(ctx, name, func(r *relations) (*catalog.View, error) { return planView(r, name, query, nil, options) })
}

// planView defines a view. first, if not nil, rewrites the plan before the optimizer.
func planView(r *relations, name string, query plan.Plan, first plan.Rule, options []ViewOption) (*catalog.View, error) {
	zone, err := r.db.zones.Load(query.Zone().String())
	if err != nil {
		return nil, err
	}
	definition := &catalog.View{ID: r.lastID() + 1, Name: name, Zone: zone.String(), History: catalog.DefaultHistory}
	for _, set := range options {
		set(definition)
	}
	resolved, err := r.db.analyze(query, r.inputs())
	if err != nil {
		return nil, err
	}
	viewRules := slices.Concat([]plan.Rule{plan.KeepRows}, r.rules)
	if first != nil {
		viewRules = slices.Insert(viewRules, 0, first)
	}
	if err := catalog.CheckSteps(resolved); err != nil {
		return nil, err
	}
	scans := resolved.Scans()
	for _, scan := range scans {
		relation := scan.Operator.(plan.ScanOp).Relation
		if relation.ID == 0 {
			return nil, fault.New(fault.Unsupported, "a materialized view cannot read the system view %q", relation.Name)
		}
		definition.LookUps = append(definition.LookUps, state.ViewID(relation.ID))
	}
	definition.Input = state.ViewID(resolved.Steps()[0].Operator.(plan.ScanOp).Relation.ID)
	own := slices.Index(definition.LookUps, definition.Input)
	definition.LookUps = slices.Delete(definition.LookUps, own, own+1)
	s, v := r.byID(definition.Input)
	if s != nil {
		definition.Timing = s.Timing
	} else {
		definition.Timing = v.Definition().Timing
	}
	switch changing := v != nil && v.Definition().Retracts(); {
	case changing && len(scans) > 1:
		return nil, fault.New(fault.Unsupported, "a look-up join cannot be maintained on rows that can change").
			WithHint("its left side must be a source, or a view of one with no aggregate")
	case changing:
		viewRules = append(viewRules, plan.CarryWeights)
	case definition.RejectLate:
		viewRules = append(viewRules, plan.ReadWholeRows)
	}
	if resolved, err = plan.Optimize(resolved, viewRules...); err != nil {
		return nil, err
	}
	return definition, definition.SetPlan(resolved)
}

// inputs returns the relations as a view's plan sees them: as their changes, which
// cannot be read by key, and whose time is a table's event time.
func (r *relations) inputs() plan.Schema {
	schema := plan.Schema{}
	for name, relation := range r.schema {
		input := *relation
		if s := r.sources[name]; s != nil {
			input = s.Relation
		}
		input.Key, input.Segmented = nil, false
		schema[name] = &input
	}
	return schema
}

func (r *relations) checkFree(name string) error {
	if r.schema[name] != nil || r.sinks[name] != nil {
		return fault.New(fault.DuplicateRelation, "relation %q already exists", name)
	}
	return nil
}

func (r *relations) optimize(query plan.Plan) (*plan.Resolved, error) {
	resolved, err := r.db.analyze(query, r.schema)
	if err != nil {
		return nil, err
	}
	return plan.Optimize(resolved, r.rules...)
}
