package mview

import (
	"log/slog"
	"slices"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/state"
)

// migrateIntervalKeys corrects the views on each view that was stored before equal intervals
// were one key. They had a row for each spelling, and would keep it after its retraction.
// A view on a view comes first, as the corrections below it are of merged rows.
func (db *DB) migrateIntervalKeys(r *relations) error {
	for _, v := range slices.Backward(r.sortedViews()) {
		definition := *v.Definition()
		if definition.MergesIntervals || !v.State.Shape.MergesIntervals() || definition.Stopped() {
			continue
		}
		definition.MergesIntervals = true
		define, err := db.definition(definition.Name, catalog.Entry{View: &definition})
		if err == nil {
			err = host{db}.Step(db.closing, v.View, v.ListIntervalMerges, func(batch *state.Batch) func() {
				define(batch)
				return func() { v.Redefine(&definition) }
			})
		}
		// The database must open all the same, so that the cause can be dropped. The next opening tries again.
		if isBadRow(err) || fault.Is(err, fault.DiskFull) {
			slog.Warn("cannot merge equal intervals in the views on a view", "view", definition.Name, "error", err)
			return nil
		}
		if err != nil {
			return fault.Within(err, "cannot merge equal intervals in the views on %q", definition.Name)
		}
	}
	return nil
}
