package mview

import (
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/state"
)

const (
	maxRelations  = 10_000
	maxSavepoints = 100_000
	// A write goes through all the views of a tree, and through those on views one after another.
	maxViewsInTree = 1000
	maxViewDepth   = 32
)

// checkNew reports whether a relation or a sink of some name can be added.
func (r *relations) checkNew(name string) error {
	if err := r.checkFree(name); err != nil || len(r.schema)-len(systemViews)+len(r.sinks) < maxRelations {
		return err
	}
	return fault.New(fault.LimitExceeded, "a database can have at most %d relations and sinks", maxRelations)
}

// checkRoomOn reports whether a view can be added on a relation.
func (r *relations) checkRoomOn(input state.ViewID) error {
	depth := 1
	for s, v := r.byID(input); s == nil && v != nil; s, v = r.byID(v.Definition().Input) {
		depth++
	}
	if depth > maxViewDepth {
		return fault.New(fault.LimitExceeded, "views on views can be at most %d deep", maxViewDepth)
	}
	if root := r.root(input); root != nil && r.viewsOn(root.id()) >= maxViewsInTree {
		return fault.New(fault.LimitExceeded, "at most %d views can take their rows from %q", maxViewsInTree, root.Name)
	}
	return nil
}

func (r *relations) viewsOn(id state.ViewID) (n int) {
	if f := r.feeds[id]; f != nil {
		for _, v := range f.views {
			if n += r.viewsOn(v.State.ID); !v.Definition().Table {
				n++
			}
		}
	}
	return n
}
