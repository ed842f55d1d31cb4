package mview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/state"
)

// DropSource drops a source that nothing depends on.
func (db *DB) DropSource(ctx context.Context, name string) error {
	_, err := db.drop(ctx, &sql.Drop{Kind: sql.Source, Names: []string{name}})
	return err
}

// DropTable drops a table that nothing depends on, and its rows.
func (db *DB) DropTable(ctx context.Context, name string) error {
	_, err := db.drop(ctx, &sql.Drop{Kind: sql.Table, Names: []string{name}})
	return err
}

// DropView drops a materialized view that nothing depends on, and its state.
func (db *DB) DropView(ctx context.Context, name string) error {
	_, err := db.drop(ctx, &sql.Drop{Kind: sql.View, Names: []string{name}})
	return err
}

func (db *DB) drop(ctx context.Context, statement *sql.Drop) (notices []string, err error) {
	err = db.redefine(ctx, func(next *relations) error {
		var names []string
		for _, name := range statement.Names {
			if next.checkFree(name) == nil && statement.IfExists {
				notices = append(notices, fmt.Sprintf("%q does not exist, skipping", name))
			} else if err := next.checkDrop(name, statement); err != nil {
				return err
			} else if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		var roots []*source
		for i := 0; i < len(names); i++ {
			if next.sinks[names[i]] != nil {
				continue
			}
			sinks, err := next.sinksOf(names[i], statement.Cascade, &notices)
			if err != nil {
				return err
			}
			id := next.idOf(names[i])
			names = append(names, sinks...)
			roots = append(roots, next.root(id))
			for _, v := range next.dependents(id) {
				switch name := v.State.Name(); {
				case slices.Contains(names, name):
				case statement.Cascade:
					names, notices = append(names, name), append(notices, fmt.Sprintf("drop cascades to materialized view %q", name))
				default:
					return fault.New(fault.HasDependents, "cannot drop %q because materialized view %q reads it", names[i], name).
						WithHint("drop that view first, or use CASCADE")
				}
			}
		}
		// Nothing may store a position under a number that the next relation will take.
		without := next.clone()
		for _, name := range names {
			without.remove(name)
		}
		db.stopLinks(without)
		var failure error
		err := db.reconnect(ctx, next, roots, func() error {
			// It may use the room that other writes leave, but must not wait for more.
			if err := db.store.Stuck(); err != nil {
				return err
			}
			var gone []state.ViewID
			for _, name := range names {
				if v := next.views[name]; v != nil {
					gone = append(gone, v.State.ID)
				}
				if s := next.sources[name]; s != nil {
					gone = append(gone, s.id())
				}
				if s := next.sinks[name]; s != nil {
					gone = append(gone, s.ID)
				}
			}
			deletions := func(batch *state.Batch) {
				for _, id := range gone {
					batch.DropView(id)
				}
				for _, name := range names {
					batch.Undefine(name)
				}
			}
			// A cluster may refuse the commit, and uses no number twice, so there the views stop last.
			if db.member != nil {
				if err := db.engine.Free(deletions); err != nil {
					return err
				}
			}
			for _, name := range names {
				if v := next.views[name]; v != nil {
					db.engine.Remove(v.State)
					delete(next.feeds, v.State.ID)
				}
				next.remove(name)
			}
			if db.member == nil {
				failure = db.engine.Free(deletions) // even so, the views have stopped
			}
			return nil
		})
		return cmp.Or(err, failure)
	})
	return notices, err
}

func (r *relations) idOf(name string) state.ViewID {
	if s := r.sources[name]; s != nil {
		return s.id()
	}
	return r.views[name].id()
}

// dependents returns the views that read a relation, or look rows up in it.
func (r *relations) dependents(id state.ViewID) []*openView {
	return slices.DeleteFunc(r.sortedViews(), func(v *openView) bool {
		d := v.Definition()
		return d.Table || d.Stopped() || d.Input != id && !slices.Contains(d.LookUps, id)
	})
}

// checkKind checks that a relation is of the kind that a statement says. The target
// of a continuous query counts as a table too.
func (r *relations) checkKind(name string, kind sql.Kind) error {
	if _, err := r.schema.Relation(name); err != nil {
		return err
	}
	v := r.views[name]
	is := r.sources[name] != nil && v == nil
	switch kind {
	case sql.View:
		is = v != nil && !v.Definition().Table
	case sql.Table:
		is = v != nil && (v.Definition().Table || v.Definition().Query != nil)
	}
	if !is {
		return fault.New(fault.WrongObject, "%q is not a %s", name, strings.ToLower(string(kind)))
	}
	return nil
}

func (r *relations) checkDrop(name string, statement *sql.Drop) error {
	if statement.Kind == sql.Sink {
		_, err := r.sink(name)
		return err
	}
	v := r.views[name]
	if err := r.checkKind(name, statement.Kind); err != nil || v == nil || statement.Cascade {
		return err
	}
	if q := v.Definition().Query; q != nil && !q.Dropped {
		return fault.New(fault.HasDependents, "cannot drop %q because continuous query %q writes it", name, q.ID).WithHint("use DROP CQ first, or CASCADE")
	}
	return nil
}
