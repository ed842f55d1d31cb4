package mview

import (
	"math"
	"slices"
	"sync"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// A table forgets its expired rows, so it cannot tell whether the key of a row that old is
// new, nor whether another writer has retracted such a row. This file keeps both out of its views.

const expiredKeyReason = "expired: it is past the table's retention, so its primary key cannot be checked"

func (s *source) eventTimeType() column.Type { return s.Columns[s.Columns.Index(s.Time)].Type }

func (w *write) hasExpiringKeys() bool {
	return w.table != nil && w.table.CanExpire() && len(w.PrimaryKey) > 0
}

// newCutoffReader returns a function that gives the event time before which the table's rows
// have expired. It reads that at its first call, by when a write has stopped the table's clock.
func (w *write) newCutoffReader() func() int64 {
	return sync.OnceValue(func() int64 { return w.table.ExpiredBefore(w.eventTimeType()) })
}

// newExpiryFilter returns an operator that rejects the rows that are older than the table's
// retention. Its batches have the columns at the given positions.
func (w *write) newExpiryFilter(columns []int) stream.Operator {
	declared := make([]int, len(w.Columns))
	for position := range declared {
		declared[position] = slices.Index(columns, position)
	}
	timeIndex, getCutoff := declared[w.Columns.Index(w.Time)], w.newCutoffReader()
	return stream.Select(func(b *column.Batch, kept []uint32) []uint32 {
		times, cutoff := b.Columns[timeIndex], getCutoff()
		for row, t := range times.Ints {
			if t >= cutoff || times.IsNull(row) {
				kept = append(kept, uint32(row))
			} else {
				w.rejectExpired(b, declared, row)
			}
		}
		return kept
	})
}

func (w *write) rejectExpired(b *column.Batch, declared []int, row int) {
	w.rejecting.Lock()
	defer w.rejecting.Unlock()
	w.expiredRowCount++
	if w.rejected.Full() {
		w.rejected.Count++
		return
	}
	w.rejected.Add(expiredKeyReason, stream.Spell(w.Columns, b.Pick(declared), row))
}

// newExpiryCheck returns a function that fails if an update moves a row to an expired time.
// Its batches start with the new values of the assigned columns.
func (w *write) newExpiryCheck(assigned []int) func(*column.Batch) error {
	timeIndex := slices.Index(assigned, w.Columns.Index(w.Time))
	if timeIndex < 0 || !w.hasExpiringKeys() {
		return func(*column.Batch) error { return nil }
	}
	getCutoff := w.newCutoffReader()
	return func(b *column.Batch) error {
		times, cutoff := b.Columns[timeIndex], getCutoff()
		for row, t := range times.Ints {
			if t < cutoff && !times.IsNull(row) {
				return fault.New(fault.TooOld, "cannot set %q of %q to %s: that is past the table's retention",
					w.Time, w.Name, times.Value(row).AppendText(nil, w.zone))
			}
		}
		return nil
	}
}

// newOldestTracker returns an operator over w.columns that sets w.assumed.OldestTime.
func (w *write) newOldestTracker() stream.Operator {
	timeIndex := slices.Index(w.columns, w.Columns.Index(w.Time))
	weightIndex := slices.Index(w.columns, plan.WeightColumn)
	hasKey := len(w.PrimaryKey) > 0
	return func(b *column.Batch) (*column.Batch, error) {
		times, weights, oldest := b.Columns[timeIndex], b.Columns[weightIndex].Ints, int64(math.MaxInt64)
		for row, t := range times.Ints {
			isChecked := hasKey || weights[row] < 0
			if isChecked && !times.IsNull(row) {
				oldest = min(oldest, t)
			}
		}
		w.rejecting.Lock()
		defer w.rejecting.Unlock()
		w.assumed.merge(assumptions{OldestTime: &oldest})
		return b, nil
	}
}

// transformParts passes each part through an operator of its own.
func transformParts(parts stream.Parts, newOperator func() stream.Operator) stream.Parts {
	return func(yield func(column.Stream, error) bool) {
		for part, err := range parts {
			transformed := stream.Transform([]column.Stream{part}, func() (stream.Operator, error) { return newOperator(), nil })
			if !yield(transformed[0], err) {
				return
			}
		}
	}
}
