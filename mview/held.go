package mview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// held is the rows that a transaction has written to one relation. They hold no
// lock, and go through the views when it commits.
type held struct {
	// source is the relation as it was at the first write.
	source *source
	// columns are all of the relation's, and for a table the rows' weights and numbers.
	columns []int
	types   []column.Type
	written
	// group is the transaction's.
	group *group
	// validVersion is a version of the table at which the rows are known to have no conflict.
	validVersion uint64
	// drafts has the rows as applied to each view that the transaction has read.
	drafts map[*stream.View]*draft
}

// written is what a savepoint keeps of some held rows.
type written struct {
	blocks   [][]byte
	assumed  assumptions
	rejected journal.Rejections
}

// draft is a write to one view that is never committed, only read.
type draft struct {
	txn    *stream.Txn
	feed   *stream.Feed
	blocks int // how many it has taken
}

func newHeld(s *source, g *group) *held {
	h := &held{source: s, group: g, columns: s.allColumns(), drafts: map[*stream.View]*draft{}}
	h.types = append(slices.Repeat([]column.Type{column.Int64}, len(h.columns)-len(s.Columns)), s.Columns.Types()...)
	return h
}

// allColumns returns every position that a feed of the source may have, in order.
func (s *source) allColumns() []int {
	if !s.Table {
		return s.Columns.Positions()
	}
	return slices.Sorted(slices.Values(append(s.Columns.Positions(), plan.WeightColumn, plan.RowColumn)))
}

// add holds batches of h.columns.
func (h *held) add(ctx context.Context, memory *budget.Account, parts stream.Parts) (rows int64, err error) {
	var packer pack.Packer
	var block []byte
	for part, err := range parts {
		if err == nil {
			err = column.Each(part, func(b *column.Batch) error {
				const overhead = 48
				block = packer.Append(block[:0], b)
				h.blocks, rows = append(h.blocks, slices.Clone(block)), rows+int64(b.Rows)
				return cmp.Or(ctx.Err(), memory.Take(len(block)+overhead))
			})
		}
		if err != nil {
			return 0, err
		}
	}
	return rows, nil
}

// restore goes back to an earlier state, and lets the garbage collector free what was added since.
func (h *held) restore(earlier written) {
	clear(h.blocks[len(earlier.blocks):])
	clear(h.rejected.Rows[len(earlier.rejected.Rows):])
	h.written = earlier
}

// parts gives some columns of the rows from a block on, in stretches that nodes can share.
func (h *held) parts(first int, columns []int) stream.Parts {
	const blocksInPart = 64
	positions := make([]int, len(columns))
	for i, position := range columns {
		positions[i] = slices.Index(h.columns, position)
	}
	return func(yield func(column.Stream, error) bool) {
		for blocks := range slices.Chunk(h.blocks[first:], blocksInPart) {
			part := column.Generate(func(emit func(*column.Batch) error) error {
				var unpacker pack.Unpacker
				rows := column.NewBatch(h.types)
				for _, block := range blocks {
					if err := unpacker.Read(rows, block); err != nil {
						return err
					}
					if err := emit(rows.Pick(positions)); err != nil {
						return err
					}
				}
				return nil
			})
			if !yield(part, nil) {
				return
			}
		}
	}
}

// check fails if the rows no longer fit their relation.
func (h *held) check(r *relations) error {
	if s, _ := r.byID(h.source.id()); s == nil || s.inlet != h.source.inlet || len(s.Columns) != len(h.source.Columns) {
		return fault.New(fault.Conflict, "%q was dropped or given a column while this transaction was writing to it", h.source.Name)
	}
	return nil
}

// catchUp brings a view's draft up to date, and returns what that added to it, or nil.
func (h *held) catchUp(ctx context.Context, db *DB, v *stream.View) (added *stream.Change, err error) {
	if d := h.drafts[v]; len(h.blocks) == 0 || d != nil && d.blocks == len(h.blocks) {
		return nil, nil
	}
	err = db.use(func() error {
		// A draft may spill, so its view must not be dropped meanwhile.
		r, leave, err := db.enter(ctx, h.source, h.group, func(*relations) bool { return false })
		if err != nil {
			return err
		}
		defer leave()
		if err = h.check(r); err == nil && v.Removed().Err() == nil {
			added, err = h.extend(ctx, db.engine, v)
		}
		return err
	})
	return added, err
}

func (h *held) extend(ctx context.Context, engine *stream.Engine, v *stream.View) (*stream.Change, error) {
	d := h.drafts[v]
	if d == nil {
		d = &draft{txn: engine.Begin(), feed: engine.NewFeed([]*stream.View{v}, func(*stream.View) bool { return false })}
		h.drafts[v] = d
	}
	more := engine.Begin()
	defer more.Close()
	more.Backfill = true
	if _, err := more.Write(ctx, d.feed, h.parts(d.blocks, d.feed.Columns)); err != nil {
		return nil, err
	}
	added := more.Change(v)
	d.txn.Adopt(more)
	d.blocks = len(h.blocks)
	return added, nil
}

func (h *held) closeDrafts() {
	for _, d := range h.drafts {
		d.txn.Close()
	}
	clear(h.drafts)
}

// commitHeld writes the rows of several relations in one commit, and returns what their views rejected.
func (db *DB) commitHeld(ctx context.Context, all []*held, zone *time.Location) (rejections []Rejection, err error) {
	// Whoever takes several gates takes them in this order.
	slices.SortFunc(all, func(a, b *held) int { return cmp.Compare(a.source.ID, b.source.ID) })
	if err := db.member.sync(ctx); err != nil {
		return nil, err
	}
	var writes []*write
	defer func() {
		for _, w := range writes {
			err = w.explainDroppedView(err)
		}
	}()
	for _, h := range all {
		w := &write{ctx: ctx, db: db, source: h.source, group: h.group}
		leave, err := w.enter()
		if fault.Is(err, fault.UndefinedRelation) {
			err = h.check(db.relations.Load())
		}
		if err != nil {
			return nil, err
		}
		defer leave()
		if err := h.check(w.r); err != nil {
			return nil, err
		}
		if writes = append(writes, w); w.away != writes[0].away || w.r.term != writes[0].r.term {
			return nil, cluster.ErrNotLeader()
		}
	}
	txn := writes[0].begin()
	defer txn.Close()
	for i, w := range writes {
		w.txn, w.rejected, w.zone, w.mayBeStale = txn, all[i].rejected, zone, true
		w.assumed = all[i].assumed
		if _, err := w.apply(all[i].parts(0, w.columns)); err != nil {
			return nil, err
		}
	}
	if err := commit(writes...); err != nil {
		return nil, err
	}
	for _, w := range writes {
		rejections = append(rejections, w.viewRejections...)
	}
	return rejections, nil
}
