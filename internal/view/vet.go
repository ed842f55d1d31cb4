package view

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/extent"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// vetting keeps out the writes that would leave a view with a row that cannot be read,
// such as one that divides by a sum of zero.
type vetting struct {
	// proof is nil if there can be no such row.
	proof *extent.Proof
	// gate is held until a write has committed: shared if the proof covers it, and alone
	// if its rows had to be computed.
	gate *semaphore.Weighted
	// filling is set until a new view has its first rows.
	filling atomic.Bool

	claiming sync.Mutex
	// claimed is the extent of what is committed, and of all that shares the gate.
	claimed extent.Extent
}

const alone = math.MaxInt32

// Vets reports whether a write may fail for what the view holds already.
func (v *View) Vets() bool { return v.proof != nil }

// Vet fails if a transaction's change would leave a row that cannot be read. Otherwise
// that stays so until the transaction is closed.
func (v *View) Vet(ctx context.Context, txn *stream.Txn, change *stream.Change) error {
	if v.proof == nil {
		return nil
	}
	if err := v.gate.Acquire(ctx, 1); err != nil {
		return err
	}
	if v.filling.Load() || v.claim(change.Seen.Extent) {
		txn.OnClose(func() { v.gate.Release(1) })
		return nil
	}
	v.gate.Release(1)
	return v.vetAlone(ctx, txn, change, func(after side) error {
		touched, err := v.touchedByWrite(side{change: change, open: true, ahead: true}, after.progress)
		if err != nil {
			return err
		}
		for within, series := range v.stretches(touched) {
			if err := v.try(ctx, after, within, series); err != nil {
				return err
			}
		}
		return nil
	})
}

// BeginFill lets writes pass until [View.VetFill], as they see only part of the view.
func (v *View) BeginFill() { v.filling.Store(true) }

// VetFill is [View.Vet] for a new view's first rows, and all that was written meanwhile.
func (v *View) VetFill(ctx context.Context, txn *stream.Txn) error {
	if v.proof == nil {
		return nil
	}
	err := v.vetAlone(ctx, txn, txn.Change(v.State), func(after side) error { return v.try(ctx, after, plan.Range{}, nil) })
	v.filling.Store(err != nil)
	return err
}

func (v *View) claim(more extent.Extent) bool {
	v.claiming.Lock()
	defer v.claiming.Unlock()
	all := v.claimed.Plus(more)
	holds := v.proof.Holds(all)
	if holds {
		v.claimed = all
	}
	return holds
}

// vetAlone takes the gate, and unless the proof then holds, has compute try the view's rows.
func (v *View) vetAlone(ctx context.Context, txn *stream.Txn, change *stream.Change, compute func(after side) error) error {
	if err := v.gate.Acquire(ctx, alone); err != nil {
		return err
	}
	txn.OnClose(func() {
		v.claiming.Lock()
		defer v.claiming.Unlock()
		v.claimed = v.progress.Load().Extent
		v.gate.Release(alone)
	})
	p := new(*v.progress.Load())
	if change != nil {
		p.Extent = p.Extent.Plus(change.Seen.Extent)
	}
	if v.proof.Holds(p.Extent) {
		return nil
	}
	after := side{layers: stream.Committed, change: change, progress: p, open: true, ahead: true, interrupt: ctx.Err}
	err := compute(after)
	if err == nil && v.Definition().Query != nil { // Runs to come bring more buckets, and may lengthen those that show.
		p.Made = append(slices.Clip(p.Made), [2]int64{p.Next, math.MaxInt64})
		err = compute(after)
	}
	if err != nil {
		return fault.Within(err, "view %q", v.State.Name())
	}
	return nil
}

func (v *View) try(ctx context.Context, s side, within plan.Range, series *column.Batch) error {
	return v.each(s, within, series, func(*column.Batch) error { return ctx.Err() })
}
