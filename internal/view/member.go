package view

import (
	"github.com/weir/weir/column"
	"github.com/weir/weir/plan"
)

// These methods are for a view in a cluster, whose commits another process may make.

// Refresh takes up the progress that such a commit has stored.
func (v *View) Refresh() error {
	p, err := v.loadProgress()
	if err != nil {
		return err
	}
	v.adopt(p)
	return v.State.Advance(p.Epoch)
}

// Lead prepares the view for this process to make its commits, as opening it does.
func (v *View) Lead() {
	p := v.progress.Load()
	v.delivered.Store(p.History.Delivered)
	v.heard.at, v.heard.watermark = v.host.Now(), p.Watermark
	v.failure.Store(nil)
	v.claiming.Lock()
	defer v.claiming.Unlock()
	v.claimed = p.Extent
}

// KeysOf returns the distribution key that a scan fixes, as one row, or nil.
func KeysOf(scan plan.ScanOp) *column.Batch {
	if scan.Key == nil {
		return nil
	}
	keys := &column.Batch{Rows: 1}
	for _, value := range scan.Key {
		keys.Columns = append(keys.Columns, column.VectorOf(value.Type, value))
	}
	return keys
}
