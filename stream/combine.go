package stream

import (
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pack"
)

// Combine merges the partial results that several workers, or writes, have for the same groups.
// That costs far less than taking them through a cluster's log. It stops if they have few in common.
func (c *Change) Combine() error {
	const sample = 256
	if !c.view.op().TwoPhase {
		return nil
	}
	var table *recent
	var packer pack.Packer
	var before, after int
	for node, blocks := range c.blocks {
		// A read's table counts on the blocks that it has merged.
		if len(blocks) < 2 || c.merged[node] > 0 {
			continue
		}
		if table == nil {
			table = c.view.spare.Get().(*recent)
			defer c.view.recycle(table)
		}
		table.Reset()
		if err := table.Receive(blocks); err != nil {
			return err
		}
		var combined [][]byte
		if err := table.Each(func(partials *column.Batch) error {
			combined = append(combined, packer.Append(make([]byte, 0, len(blocks[0])), partials))
			return nil
		}); err != nil {
			return err
		}
		for _, block := range blocks {
			before += pack.Rows(block)
		}
		c.blocks[node] = combined
		if after += table.Len(); before >= sample && after*8 > before*7 {
			break
		}
	}
	return nil
}
