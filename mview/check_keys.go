package mview

import (
	"context"
	"time"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/internal/zonebook"
	"github.com/weir/weir/state"
)

// checkPrimaryKeys returns an error for each table that has two rows with one primary key.
func checkPrimaryKeys(ctx context.Context, store *state.Store, entries []catalog.Entry, zones *zonebook.Book) (damage []error) {
	for _, entry := range entries {
		if entry.View == nil || !entry.View.HasPrimaryKey {
			continue
		}
		key, err := view.FindStoredDuplicate(ctx, store, entry.View.Under(zones.Keep))
		if err != nil {
			damage = append(damage, fault.Within(err, "table %q", entry.Source.Name))
		} else if key != nil {
			text := formatKey(entry.Source.PrimaryKey, key, time.UTC)
			damage = append(damage, fault.New(fault.Corrupt, "table %q has duplicate primary keys, such as %s", entry.Source.Name, text).
				WithHint("find them with GROUP BY and HAVING count(*) > 1, then delete each key and insert its row once"))
		}
	}
	return damage
}
