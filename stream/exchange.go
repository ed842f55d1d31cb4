package stream

import (
	"bytes"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pack"
)

// Block is packed partial results on their way to the node that owns them.
type Block struct {
	Node int
	// Range, unless it is mixed, numbers the few vnodes that they are all from.
	Range int
	Data  []byte
}

const mixed = -1

// maxValueBytes bounds a text, and so a page and its key.
const maxValueBytes = 16 << 20

// Deliver takes a block, and may keep it.
type Deliver func(Block) error

const (
	// bulkRows is how many partial results of one input make it a bulk load. From
	// then on they are split into small ranges of vnodes, each of which can later be
	// merged and sorted within the processor's cache.
	bulkRows    = 1 << 16
	rangeVNodes = 4
	// heldRows is the most that is held for a range until it is packed.
	heldRows = 1 << 10
)

// exchange splits partial results by the node that owns them, and packs each
// share. The same bytes then go to the log and to the node.
type exchange struct {
	shape     *Shape
	placement distribution.Placement
	// nodes and ranges are by vnode. A range is numbered by its first vnode.
	nodes, ranges [distribution.VNodes]uint8
	sent          int
	// held is by range, and each has fewer than hold rows. With hold 0 it is not used.
	held [distribution.VNodes]*column.Batch
	hold int

	vnodes []int64
	order  []uint32
	sorted *column.Batch
	packer pack.Packer
	block  []byte
}

// newExchange returns an exchange that holds at most about the given bytes.
func newExchange(shape *Shape, placement distribution.Placement, memory int) *exchange {
	x := &exchange{shape: shape, placement: placement, sorted: column.NewBatch(shape.Layout.Types())}
	if shape.Single() {
		return x
	}
	if hold := min(memory/(distribution.VNodes/rangeVNodes)/shape.Layout.GroupBytes(), heldRows); hold >= heldRows/8 {
		x.hold = hold
	}
	for vnode := range x.nodes {
		x.nodes[vnode], x.ranges[vnode] = uint8(placement.Node(vnode)), uint8(vnode)
		if vnode%rangeVNodes != 0 && x.nodes[vnode] == x.nodes[vnode-1] {
			x.ranges[vnode] = x.ranges[vnode-1]
		}
	}
	return x
}

func (x *exchange) route(partials *column.Batch, deliver Deliver) error {
	bulk := x.hold > 0 && x.sent >= bulkRows && partials.TextBytes() < 256*partials.Rows
	if x.sent += partials.Rows; x.shape.Single() || x.placement.Nodes == 1 && !bulk {
		return x.send(x.placement.Home, mixed, partials, deliver)
	}
	if partials.Rows == 1 && !bulk {
		x.vnodes = column.Resize(x.vnodes, 1)
		x.shape.hash(x.vnodes, partials)
		return x.send(int(x.nodes[x.vnodes[0]]), mixed, partials, deliver)
	}
	if !bulk {
		return x.split(partials, &x.nodes, func(node, lo, hi int) error { return x.send(node, mixed, x.sorted.Slice(lo, hi), deliver) })
	}
	return x.split(partials, &x.ranges, func(first, lo, hi int) error { return x.holdBack(first, lo, hi, deliver) })
}

// holdBack adds some of x.sorted to a range, and sends that once it is worth a block.
func (x *exchange) holdBack(first, lo, hi int, deliver Deliver) error {
	if x.held[first] == nil {
		x.held[first] = column.NewBatch(x.sorted.Types())
		x.held[first].Reset(x.hold + x.hold/8)
		x.held[first].Reset(0)
	}
	held := x.held[first]
	if held.AppendRows(x.sorted, lo, hi); held.Rows < x.hold {
		return nil
	}
	return x.release(first, deliver)
}

// split sorts partial results by the share that their vnode is in, and calls do with
// each share's rows in x.sorted.
func (x *exchange) split(partials *column.Batch, shareOf *[distribution.VNodes]uint8, do func(share, lo, hi int) error) error {
	x.vnodes, x.order = column.Resize(x.vnodes, partials.Rows), column.Resize(x.order, partials.Rows)
	x.shape.hash(x.vnodes, partials)
	var ends [distribution.VNodes]uint32
	for _, vnode := range x.vnodes {
		ends[shareOf[uint8(vnode)]]++
	}
	var sum uint32
	for share, count := range ends {
		ends[share], sum = sum, sum+count
	}
	for i, vnode := range x.vnodes {
		end := &ends[shareOf[uint8(vnode)]]
		x.order[*end] = uint32(i)
		*end++
	}
	x.sorted.Take(partials, x.order)
	lo := 0
	for share, end := range ends {
		if hi := int(end); hi > lo {
			if err := do(share, lo, hi); err != nil {
				return err
			}
			lo = hi
		}
	}
	return nil
}

func (x *exchange) release(first int, deliver Deliver) error {
	held := x.held[first]
	defer held.Reset(0)
	return x.send(int(x.nodes[first]), first, held, deliver)
}

// flush ends an input.
func (x *exchange) flush(deliver Deliver) error {
	sent := x.sent
	if x.sent = 0; sent <= bulkRows {
		return nil
	}
	for first, held := range x.held {
		if held != nil && held.Rows > 0 {
			if err := x.release(first, deliver); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *exchange) send(node, vnodes int, partials *column.Batch, deliver Deliver) error {
	for _, v := range partials.Columns {
		for i, s := range v.Strings {
			if len(s) > maxValueBytes && !v.IsNull(i) {
				return fault.New(fault.LimitExceeded, "a value that is stored or grouped is longer than %d MiB", maxValueBytes>>20)
			}
		}
	}
	x.block = x.packer.Append(x.block[:0], partials)
	return deliver(Block{Node: node, Range: vnodes, Data: bytes.Clone(x.block)})
}

// Final is the second half of an aggregate: it merges the blocks of one node.
type Final struct {
	*agg.Table
	unpacker pack.Unpacker
	partials *column.Batch
}

// NewFinal returns a final step with no groups.
func NewFinal(layout *agg.Layout) *Final {
	return &Final{Table: agg.NewTable(layout), partials: column.NewBatch(layout.Types())}
}

// Receive merges blocks into the table.
func (f *Final) Receive(blocks [][]byte) error {
	for _, block := range blocks {
		if err := f.unpacker.Read(f.partials, block); err != nil {
			return err
		}
		f.Merge(f.partials)
	}
	return nil
}
