package stream

import "slices"

// Segments returns the segments that the reading's nodes have, in pages or in
// memory, and those of them that its range reaches. The request must have asked.
func (r *Reading) Segments() (all, read []int64) {
	for _, s := range r.shares {
		all = append(all, s.segments...)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	for _, segment := range all {
		if start := segment * r.view.Segment; !r.within.Limited || segment != nullSegment && r.within.Overlaps(start, start+r.view.Segment-1) {
			read = append(read, segment)
		}
	}
	return all, read
}

// Size returns about how many partial results the reading has.
func (r *Reading) Size() (groups int64) {
	for _, run := range r.runs {
		groups += run.Groups
	}
	for _, s := range r.shares {
		for _, recent := range s.recent {
			groups += int64(recent.Rows)
		}
	}
	return groups
}

// Bytes returns about how much memory the reading's copy of recent groups takes.
func (r *Reading) Bytes() (n int) {
	for _, s := range r.shares {
		for _, recent := range s.recent {
			n += recent.Bytes()
		}
	}
	return n
}

// Size returns about how many partial results the view has.
func (v *View) Size() int64 {
	if v.Remote() {
		return v.engine.peers.Size(v)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	groups := v.backlog.Load()
	for _, run := range v.runs {
		groups += run.Groups
	}
	return groups
}

// Pages returns how many pages have been read so far.
func (r *Reading) Pages() int64 { return r.pages.Load() }

// SegmentAt returns the start of the newest segment that has groups and starts at
// or before a time. It does not depend on how many there are.
func (v *View) SegmentAt(time int64) (start int64, found bool, err error) {
	if v.Remote() {
		return v.engine.peers.SegmentAt(v, time)
	}
	after := min(v.segmentOf(time), nullSegment-1) + 1
	newest := slices.Repeat([]int64{noSegment}, len(v.shards)+1)
	frozen := make([]*recent, len(v.shards))
	err = v.hold(v.allNodes(), func() {
		if i := firstInSegment(v.runs, after); i > 0 {
			newest[len(v.shards)] = v.runs[i-1].Segment
		}
		for node, s := range v.shards {
			frozen[node] = s.frozen
		}
	}, func(node int, s *shard) {
		if newest[node] = s.recent.segmentBefore(after); frozen[node] != nil {
			newest[node] = max(newest[node], frozen[node].segmentBefore(after))
		}
	})
	segment := slices.Max(newest)
	return segment * v.Segment, segment != noSegment, err
}

// Commits returns a number that changes whenever the view's groups do.
func (v *View) Commits() uint64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.commits
}
