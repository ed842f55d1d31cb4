package concurrency

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/weir/weir/mview"
)

// replica is a view's rows by key, as a subscription gives them.
type replica struct {
	view string

	mu   sync.Mutex
	rows map[int64]int64
}

type replicaRow struct{ K, N int64 }

// follow applies the view's changes until ctx ends. At random it subscribes again from its cursor.
func (r *replica) follow(ctx context.Context, db *mview.DB, random *rand.Rand) error {
	cursor := ""
	for {
		for change, err := range mview.Subscribe[replicaRow](ctx, db, r.view, cursor) {
			if ctx.Err() != nil {
				return nil
			}
			if err == nil {
				err = r.applyChange(change)
			}
			if err != nil {
				return fmt.Errorf("subscription to %s: %w", r.view, err)
			}
			cursor = change.Cursor
			if cursor != "" && random.IntN(30) == 0 {
				break
			}
		}
	}
}

func (r *replica) applyChange(change mview.Change[replicaRow]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, exists := r.rows[change.Row.K]
	isNew := change.Op == mview.Snapshot || change.Op == mview.Insert
	switch {
	case change.Op == mview.Ready:
	case isNew == exists, change.Op == mview.Delete && old != change.Row.N:
		return fmt.Errorf("%s of %v does not fit the rows %v", change.Op, change.Row, r.rows)
	case change.Op == mview.Delete:
		delete(r.rows, change.Row.K)
	default:
		r.rows[change.Row.K] = change.Row.N
	}
	return nil
}

// getRows returns the rows, sorted as text.
func (r *replica) getRows() (rows []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range maps.Keys(r.rows) {
		rows = append(rows, fmt.Sprintf("%d|%d", key, r.rows[key]))
	}
	slices.Sort(rows)
	return rows
}
