package file

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/link"
)

const (
	// The pause between listings is at least pollEvery, and pollShare times as long as one takes.
	pollEvery = 50 * time.Millisecond
	pollShare = 10
)

// follower is one call of Read.
type follower struct {
	*input
	ctx       context.Context
	queue     *queue
	tracks    []*track
	replaying bool
}

// Read follows the files, or with until reads again what was read before.
func (in *input) Read(ctx context.Context, from, until link.Positions, deliver func([]link.Delivery) error) (err error) {
	f := &follower{input: in, ctx: ctx, queue: newQueue(in.columns.Types(), deliver), replaying: until != nil}
	defer func() { err = cmp.Or(f.queue.wait(), err) }()
	if f.tracks, err = restore(from); err != nil {
		return err
	} else if f.replaying {
		return f.replay(until)
	}
	for {
		began := time.Now()
		tracks, err := f.reconcile()
		pause := max(pollEvery, pollShare*time.Since(began))
		// One file may take the name that another gives up, so names are given up first.
		for _, t := range tracks {
			if t.storedName != t.name && t.storedName != "" {
				f.forget(t.storedName)
			}
		}
		// The first commit tells of all that is unread, so that the watermark waits for it.
		for _, t := range tracks {
			f.note(t, step{})
		}
		for i := 0; err == nil && i < len(tracks); i++ {
			err = f.read(tracks[i], nil)
		}
		if err := f.rest(err, time.Until(began.Add(pause))); err != nil {
			return err
		}
	}
}

// rest ends a pass over the files.
func (f *follower) rest(err error, pause time.Duration) error {
	if err == nil || errors.Is(err, errChanged) {
		err = cmp.Or(f.queue.commit(), f.queue.wait())
	}
	if err != nil {
		return err
	}
	select {
	case <-time.After(pause):
	case <-f.ctx.Done():
	}
	return f.ctx.Err()
}

// replay reads each file from the follower's track for it, if any, to its place in until.
func (f *follower) replay(until link.Positions) (err error) {
	starts, begun := f.tracks, map[*track]*track{}
	if f.tracks, err = restore(until); err != nil {
		return err
	}
	for len(f.tracks) > 0 {
		limits, err := f.reconcile()
		var entries []*entry
		for _, limit := range limits {
			entries = append(entries, limit.entry)
		}
		var found map[*entry]*track
		if err == nil {
			found, _, err = f.match(starts, entries)
		}
		for i := 0; err == nil && i < len(limits); i++ {
			limit := limits[i]
			if begun[limit] == nil {
				if begun[limit] = (&track{mark: mark{line: 1}}); found[limit.entry] != nil {
					begun[limit].mark = found[limit.entry].mark
				}
			}
			t := begun[limit]
			t.entry, t.name = limit.entry, limit.name
			if err = f.read(t, &limit.mark); err == nil {
				limit.line = 0
			}
		}
		// Those that are done stay among the tracks until the end, so that no other is taken for them.
		var pause time.Duration
		if slices.ContainsFunc(f.tracks, func(t *track) bool { return t.line > 0 }) {
			pause = pollEvery
		} else {
			f.tracks = nil
		}
		if err := f.rest(err, pause); err != nil {
			return err
		}
	}
	return nil
}

// read queues what is new in a file, up to a limit if there is one.
func (f *follower) read(t *track, limit *mark) error {
	e := t.entry
	final := t.rotated && e.settled() || f.finishAfter > 0 && time.Since(e.info.ModTime()) >= f.finishAfter
	if limit != nil && limit.line == 0 {
		return nil
	} else if limit == nil && t.seen == e.size && (!final || !t.is(waiting)) {
		t.set(finished, final || t.is(finished))
		f.note(t, step{})
		return nil
	}
	o, err := f.open(e)
	if err != nil {
		return err
	}
	defer o.file.Close()
	r := &reading{follower: f, opened: o, t: t, limit: limit, final: final || limit != nil || e.compressed, opts: f.opts}
	r.opts.Format = f.formatOf(e)
	err = files.Explain("read", e.path, r.run())
	if r.stopped != nil {
		return r.stopped
	} else if _, isFault := errors.AsType[*fault.Error](err); err != nil && (!isFault || fault.Is(err, fault.IO)) {
		return err
	}
	// A file that makes no sense may be one that is still being copied in.
	if err != nil && (e.settled() || r.hopeless) {
		if err := o.intact(); err != nil {
			return err
		}
		if reason := err.Error(); !t.is(refused) {
			if !strings.Contains(reason, e.path) {
				reason = e.path + ": " + reason
			}
			f.reject(t, reason)
		}
		t.seen, t.line, t.flags = e.size, max(t.line, 1), t.flags&^waiting|refused|finished
	}
	f.note(t, step{})
	return nil
}

// note queues a step with a track's place, unless that would say nothing.
func (f *follower) note(t *track, s step) {
	m := t.mark
	if m.is(finished) {
		m.path = ""
	}
	if m == t.stored && t.name == t.storedName && s.decode == nil && s.Rows == nil && s.Rejected == nil {
		return
	}
	t.stored, t.storedName = m, t.name
	s.Partition, s.Next, s.Finished = t.name, m.position(), m.is(finished)
	f.queue.push(s)
}

func (f *follower) forget(name string) {
	f.queue.push(step{Delivery: link.Delivery{Partition: name, Finished: true, Gone: true}})
}

func (f *follower) reject(t *track, reason string) {
	// It goes under the name and the place that are stored, which only note changes.
	f.queue.push(step{Delivery: link.Delivery{Partition: t.storedName, Next: t.stored.position(), Rejected: []link.Rejected{rejected(reason, nil)}}})
}
