package stream

import "time"

// Load is what one node has done for a view since opening.
type Load struct {
	// Rows were read by it, and Partials came to it through the exchange, in Bytes.
	Rows     int64 `json:"Rows"`
	Partials int64 `json:"Partials"`
	Bytes    int64 `json:"Bytes"`
	// Busy is the time that it took over both. Reading is shared by a feed's views.
	Busy time.Duration `json:"Busy"`
}

func (l *Load) add(other Load) {
	*l = Load{l.Rows + other.Rows, l.Partials + other.Partials, l.Bytes + other.Bytes, l.Busy + other.Busy}
}

// Loads returns each node's load, once it has merged all that has been committed.
func (v *View) Loads() ([]Load, error) {
	loads := make([]Load, len(v.shards))
	err := v.hold(v.allNodes(), func() {
		for node, s := range v.shards {
			loads[node] = s.load
		}
	}, func(node int, s *shard) { loads[node].Busy += time.Duration(s.merging.Load()) })
	return loads, err
}

// LoadsNow returns each node's load without waiting for it to merge, so Busy may
// trail the rest.
func (v *View) LoadsNow() []Load {
	v.mu.Lock()
	defer v.mu.Unlock()
	loads := make([]Load, len(v.shards))
	for node, s := range v.shards {
		loads[node] = s.load
		loads[node].Busy += time.Duration(s.merging.Load())
	}
	return loads
}
