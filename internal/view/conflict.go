package view

import (
	"cmp"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// These methods relate a transaction's change to a table to the commits of other writers.

// LeavesCommittedRows reports whether any committed row of a table survives a change that is not [View.Stale].
func (v *View) LeavesCommittedRows(change *stream.Change) (bool, error) {
	added, err := v.countRows(side{change: change})
	if err != nil {
		return false, err
	}
	total, err := v.countRows(side{layers: stream.Committed, change: change})
	return total > added, err
}

func (v *View) countRows(s side) (rowCount int, err error) {
	rowNumbers := v.keyed.Project([]int{v.width})
	err = column.Each(v.rows(s, plan.Range{}, nil, rowNumbers), func(b *column.Batch) error {
		rowCount += b.Rows
		return nil
	})
	return rowCount, err
}

// shadowWithDraft replaces the committed groups of each primary key that draft writes with
// the draft's own. So a transaction reads its version of a row, whatever others have
// committed under that key since. keys is as in [stream.Request].
func (v *View) shadowWithDraft(committed []column.Stream, draft *stream.Change, keys *column.Batch) ([]column.Stream, error) {
	reading, err := v.State.Read(stream.Request{Change: draft, Keys: keys})
	if err != nil {
		return nil, err
	}
	drafted := column.NewBatch(v.State.Shape.Layout.Types())
	for i := 0; i < len(reading.Nodes) && err == nil; i++ {
		err = column.Each(reading.Groups(i), func(b *column.Batch) error {
			drafted.Append(b)
			return nil
		})
	}
	err = cmp.Or(err, reading.Close())
	if err != nil || drafted.Rows == 0 {
		return committed, err
	}
	draftedKeys := drafted.Pick(v.State.Key())
	written := agg.NewTableByValue(agg.NewLayout(draftedKeys.Types(), nil))
	written.Number(draftedKeys)
	parts := stream.Transform(committed, func() (stream.Operator, error) { return newKeyExcluder(written, v.State.Key()), nil })
	return append(parts, drafted.Stream()), nil
}

// newKeyExcluder returns an operator that drops the rows whose keyColumns are in excluded.
func newKeyExcluder(excluded *agg.Table, keyColumns []int) stream.Operator {
	var finder agg.Finder
	return stream.Select(func(b *column.Batch, kept []uint32) []uint32 {
		for row, group := range finder.Find(excluded, b.Pick(keyColumns)) {
			if group == 0 {
				kept = append(kept, uint32(row))
			}
		}
		return kept
	})
}
