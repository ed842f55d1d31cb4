package stream

import (
	"math"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/pack"
)

const (
	// maxPending bounds what one write holds.
	maxPending = 160 << 20
	// directRows is how many partial results of a bulk load go straight into pages,
	// and not through the log and the nodes' memory.
	directRows = 1 << 18
)

// bulkRange is the blocks of one range of vnodes.
type bulkRange struct {
	node   int
	blocks [][]byte
	// cost is that of merging them.
	cost int64
}

// deliver takes a block that has crossed the exchange. It waits for the commit in
// memory, unless there is too much: then the write spills all it has into runs,
// which stay invisible until the commit names them.
func (w *write) deliver(view int, block Block) error {
	e, c := w.feed.engine, w.changes[view]
	cost, crowded := c.view.cost(block.Data), false

	w.mu.Lock()
	c.loads[block.Node].add(Load{Partials: int64(pack.Rows(block.Data)), Bytes: int64(len(block.Data))})
	if block.Range == mixed {
		c.blocks[block.Node] = append(c.blocks[block.Node], block.Data)
	} else {
		// Ranges are merged a few at a time, so most of their cost is not paid at once.
		crowded = c.addBulk(block, cost) > e.budget.pending/8
		cost = int64(len(block.Data)) + cost/16
	}
	w.pending += cost
	// A small write does not spill for the sake of a large one.
	total := e.pending.Add(cost)
	if !crowded && w.pending < maxPending && (total < e.budget.pending || w.pending < e.budget.pending/8) {
		w.mu.Unlock()
		return nil
	}
	taken := make([]*Change, len(w.changes))
	for i, c := range w.changes {
		taken[i] = c.take()
	}
	e.pending.Add(-w.pending)
	w.pending = 0
	w.mu.Unlock()
	for i, c := range w.changes {
		if err := c.spill(taken[i]); err != nil {
			return err
		}
	}
	return nil
}

// addBulk returns the cost of the block's range so far.
func (c *Change) addBulk(block Block, cost int64) int64 {
	if c.bulk == nil {
		c.bulk = new([distribution.VNodes]bulkRange)
	}
	r := &c.bulk[block.Range]
	r.node, r.blocks, r.cost = block.Node, append(r.blocks, block.Data), r.cost+cost
	return r.cost
}

// take removes the change's blocks, and returns them as a change of their own.
func (c *Change) take() *Change {
	blocks, bulk := c.blocks, c.bulk
	c.blocks, c.bulk = make([][][]byte, len(blocks)), nil
	return &Change{blocks: blocks, bulk: bulk}
}

// settle leaves the write's changes with no blocks by range.
func (w *write) settle() error {
	for _, c := range w.changes {
		if c.bulk == nil {
			continue
		}
		var cost int64
		for _, r := range c.bulk {
			cost += r.cost
		}
		if cost >= min(directRows*int64(c.view.layout.GroupBytes()), w.feed.engine.budget.pending/2) {
			if err := c.spill(c.take()); err != nil {
				return err
			}
			continue
		}
		for _, r := range c.bulk {
			c.blocks[r.node] = append(c.blocks[r.node], r.blocks...)
		}
		c.bulk = nil
	}
	return nil
}

// spill writes blocks that were taken from the change into runs.
func (c *Change) spill(taken *Change) error {
	v := c.view
	// One spill at a time bounds the memory, and holds back readers that are ahead.
	v.engine.spill.Lock()
	defer v.engine.spill.Unlock()
	if err := v.engine.err(); err != nil {
		return err
	}
	shares := taken.blocks
	if taken.bulk != nil {
		if err := v.divide(taken); err != nil {
			return err
		}
		shares = nil
		for _, r := range taken.bulk {
			shares = append(shares, r.blocks)
		}
	}
	size := 0
	for _, block := range slices.Concat(shares...) {
		size += len(block)
	}
	if err := v.engine.store.Room(size); err != nil {
		return err
	}
	runs := &runSet{view: v}
	defer c.runs.adopt(runs)
	return Parallel(len(shares), func(i int) error {
		if len(shares[i]) == 0 {
			return nil
		}
		r := v.spare.Get().(*recent)
		defer v.recycle(r)
		if err := r.Receive(shares[i]); err != nil {
			return err
		}
		return runs.write(r.Partials(0, r.Len()))
	})
}

// divide puts the blocks of mixed vnodes into ranges too.
func (v *View) divide(c *Change) error {
	x := newExchange(v.Shape, v.placement, math.MaxInt)
	deliver := Deliver(func(block Block) error { c.addBulk(block, 0); return nil })
	partials := column.NewBatch(v.layout.Types())
	var unpacker pack.Unpacker
	for _, blocks := range c.blocks {
		for _, block := range blocks {
			if err := unpacker.Read(partials, block); err != nil {
				return err
			}
			if err := x.split(partials, &x.ranges, func(first, lo, hi int) error { return x.holdBack(first, lo, hi, deliver) }); err != nil {
				return err
			}
		}
	}
	x.sent = math.MaxInt
	return x.flush(deliver)
}

func (v *View) recycle(r *recent) {
	r.reset()
	v.spare.Put(r)
}
