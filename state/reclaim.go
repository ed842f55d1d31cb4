package state

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// shortOfRoom is the size of write that a disk with little room would refuse.
	shortOfRoom = 64 << 20
	// worthReclaiming is the least room that is freed at once, unless free space is low.
	worthReclaiming = 256 << 10
	// retainedLogCount is the most logs that Pebble keeps: the current one, and three to recycle.
	retainedLogCount = 4
	// reclaimRetryDelay is the delay before a failed compaction is repeated.
	reclaimRetryDelay = time.Second
)

// reclaimer gives back the room of deleted ranges. Left to itself, Pebble does that
// in the course of later writes, and a full disk takes none.
type reclaimer struct {
	mu      sync.Mutex
	pending []pebble.KeyRange
	// cancel is set while work is running.
	cancel  context.CancelFunc
	stopped bool
	work    sync.WaitGroup
}

func (s *Store) isLowOnSpace() bool { return s.Room(shortOfRoom) != nil }

func (s *Store) reclaim(ranges []pebble.KeyRange) {
	r := &s.reclaimer
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, ranges...)
	if r.cancel != nil {
		return
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.work.Go(func() {
		for spans := r.takePending(); spans != nil; spans = r.takePending() {
			failed := s.reclaimSpans(ctx, mergeSpans(spans))
			if failed == nil || s.Err() != nil {
				continue
			}
			select {
			case <-time.After(reclaimRetryDelay):
				s.reclaim(failed)
			case <-ctx.Done():
			}
		}
	})
}

// reclaimSpans compacts spans, and returns those to try again because the disk had no
// space for a flush or for the compaction's output.
func (s *Store) reclaimSpans(ctx context.Context, spans []pebble.KeyRange) (failed []pebble.KeyRange) {
	if !s.isLowOnSpace() {
		return s.compactSpans(ctx, spans, worthReclaiming)
	}
	if !s.disk.CanFlush() {
		// A flush that waits for space blocks commits, which only a large span justifies.
		s.compactSpans(ctx, spans, worthReclaiming)
		return spans
	}
	// EstimateDiskUsage counts only what has been flushed, and small spans add up.
	s.flushAndReleaseLogs(ctx)
	return s.compactSpans(ctx, spans, 1)
}

// compactSpans compacts the spans whose tables have at least minBytes, and returns those that fail.
func (s *Store) compactSpans(ctx context.Context, spans []pebble.KeyRange, minBytes uint64) (failed []pebble.KeyRange) {
	for _, span := range spans {
		size, err := s.db.EstimateDiskUsage(span.Start, span.End)
		if err != nil || size < minBytes || ctx.Err() != nil {
			continue
		}
		err = s.db.Compact(ctx, span.Start, span.End, false)
		if err != nil {
			failed = append(failed, span)
		}
	}
	return failed
}

// flushAndReleaseLogs flushes the memtables, and frees the logs that Pebble keeps to recycle,
// each as large as a memtable. Every flush starts a log, which replaces one of them with an empty file.
func (s *Store) flushAndReleaseLogs(ctx context.Context) {
	s.disk.SetLogRecycling(false)
	defer s.disk.SetLogRecycling(true)
	for range retainedLogCount + 1 {
		flushed, err := s.db.AsyncFlush()
		if err != nil {
			return // the disk has failed, which the next write reports
		}
		select {
		case <-flushed:
		case <-ctx.Done():
			return
		}
	}
}

// mergeSpans sorts spans in place, and joins those that touch, such as those of consecutive runs.
func mergeSpans(spans []pebble.KeyRange) (merged []pebble.KeyRange) {
	slices.SortFunc(spans, func(a, b pebble.KeyRange) int { return bytes.Compare(a.Start, b.Start) })
	for _, span := range spans {
		last := len(merged) - 1
		if last < 0 || bytes.Compare(span.Start, merged[last].End) > 0 {
			merged = append(merged, span)
		} else if bytes.Compare(span.End, merged[last].End) > 0 {
			merged[last].End = span.End
		}
	}
	return merged
}

// takePending returns the spans to reclaim. After nil, the caller must stop.
func (r *reclaimer) takePending() []pebble.KeyRange {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans := r.pending
	r.pending = nil
	if spans == nil || r.stopped {
		r.cancel()
		r.cancel = nil
		return nil
	}
	return spans
}

func (r *reclaimer) stop() {
	r.mu.Lock()
	r.stopped = true
	if r.cancel != nil {
		r.cancel()
	}
	r.mu.Unlock()
	r.work.Wait()
}
