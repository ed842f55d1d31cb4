package nats

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

// lookEvery is how long a reading waits for a message before it looks at the stream.
const lookEvery = 250 * time.Millisecond

// reading is one call of Read.
type reading struct {
	*input
	partition string
	deliver   func([]link.Delivery) error
	// next is 0 while it is to start at the oldest message, whichever that is.
	next, until int64
	// newest is the position's note.
	newest time.Time
	// replay passes over what is gone.
	replay bool
	bodies [][]byte
}

func newReading(in *input, partition string, from, until link.Positions, deliver func([]link.Delivery) error) *reading {
	r := &reading{input: in, partition: partition, deliver: deliver, next: from[partition].Offset, until: math.MaxInt64, replay: until != nil}
	if r.newest = parseNote(from[partition]); r.replay {
		r.until = until[partition].Offset
	}
	return r
}

// lost is the error for messages that cannot be read, or nil if the source is to go on.
func (r *reading) lost(reason string) error {
	if r.skip {
		return nil
	}
	return fault.New(fault.TooOld, "%s", reason).WithHint("to go on without them, set on_expired = 'skip' with ALTER SOURCE")
}

// resume checks that the stream still has the messages that the positions are in.
func (r *reading) resume(ctx context.Context, info *jetstream.StreamInfo, from link.Positions) error {
	var deliveries []link.Delivery
	var reason string
	restored := false
	for _, old := range slices.Sorted(maps.Keys(from)) {
		if old == r.partition {
			continue
		}
		d := link.Delivery{Partition: old, Next: from[old], Finished: true, Gone: true}
		shared, err := r.hasMessageBefore(ctx, from[old])
		if err != nil {
			return err
		}
		if shared {
			r.next, r.newest, restored = from[old].Offset, parseNote(from[old]), true
		} else {
			reason = fmt.Sprintf("stream %q was deleted and created again, so any messages from %d on that it had are gone", r.stream, from[old].Offset)
			d.Rejected = []link.Rejected{{Reason: reason}}
		}
		deliveries = append(deliveries, d)
	}
	truncated, err := r.isTruncated(ctx, info, restored)
	if err != nil {
		return err
	}
	if truncated {
		reason = fmt.Sprintf("stream %q has lost its newest messages: it had reached %d, and may have had more", r.stream, r.next-1)
		r.next, err = r.firstUnread(ctx, info, r.newest)
		if err != nil {
			return err
		}
		deliveries = append(deliveries, link.Delivery{Partition: r.partition, Next: r.position(), Rejected: []link.Rejected{{Reason: reason}}})
	} else if restored {
		deliveries = append(deliveries, link.Delivery{Partition: r.partition, Next: r.position()})
	}
	if reason != "" && !r.skip {
		return r.lost(reason)
	}
	if deliveries == nil {
		return nil
	}
	return r.deliver(deliveries)
}

// isTruncated reports whether the last message read is missing from the stream's end, or
// another has its sequence number. In a restored stream, that other may be an older one.
func (r *reading) isTruncated(ctx context.Context, info *jetstream.StreamInfo, restored bool) (bool, error) {
	lastRead := r.next - 1
	if lastRead < 1 {
		return false, nil
	}
	if int64(info.State.LastSeq) < lastRead {
		return true, nil
	}
	found, err := r.find(ctx, lookup{Sequence: lastRead, Filter: ">"})
	if err != nil || found.Sequence != lastRead {
		return false, err
	}
	if restored {
		return !found.Time.Equal(r.newest), nil
	}
	return found.Time.After(r.newest), nil
}

// hasMessageBefore reports whether the stream has a message that was stored before position,
// which is in a stream of another creation time. A stream that was restored from a backup
// does, since its messages keep their times. One that was created empty does not.
func (r *reading) hasMessageBefore(ctx context.Context, position link.Position) (bool, error) {
	oldest, err := r.find(ctx, lookup{Sequence: 1, Filter: ">"})
	if err != nil || oldest.Sequence == 0 {
		return false, err
	}
	return !oldest.Time.After(parseNote(position)), nil
}

// translateReplayBounds finds by their times the bounds of a replay that were recorded
// before the stream was restored or replaced.
func (r *reading) translateReplayBounds(ctx context.Context, info *jetstream.StreamInfo, from, until link.Positions) error {
	translate := func(positions link.Positions, bound *int64) (err error) {
		for partition, position := range positions {
			if partition != r.partition && err == nil {
				*bound, err = r.firstUnread(ctx, info, parseNote(position))
			}
		}
		return err
	}
	if err := translate(from, &r.next); err != nil {
		return err
	}
	return translate(until, &r.until)
}

// firstUnread returns the number from which messages are after newest. It
// bisects, since a server before 2.11 that is asked for a time gives its oldest message.
func (r *reading) firstUnread(ctx context.Context, info *jetstream.StreamInfo, newest time.Time) (int64, error) {
	first, end := max(int64(info.State.FirstSeq), 1), int64(info.State.LastSeq)+1
	for first < end {
		middle := first + (end-first)/2
		found, err := r.find(ctx, lookup{Sequence: middle, Filter: ">"})
		if err != nil {
			return 0, err
		}
		if found.Sequence == 0 || found.Time.After(newest) {
			end = middle
		} else {
			first = middle + 1
		}
	}
	return end, nil
}

func (r *reading) position() link.Position {
	return link.Position{Offset: r.next, Note: noteOf(r.newest)}
}

func (r *reading) run(ctx context.Context, config jetstream.StreamConfig) error {
	c, err := r.consume(ctx, config, r.next)
	if err != nil {
		return err
	}
	defer c.close()
	for wait, stalled := time.Duration(0), time.Duration(0); err == nil && r.next < r.until; wait = lookEvery {
		var messages []jetstream.Msg
		if messages, err = c.take(ctx, wait); err != nil {
			break
		}
		var waiting bool
		if len(messages) > 0 {
			err = r.commit(ctx, messages)
		} else {
			waiting, err = r.look(ctx)
		}
		if stalled += wait; !waiting {
			stalled = 0
		} else if stalled > patience {
			err = fault.New(fault.ConnectionFailure, "the server does not send the messages that it has")
		}
	}
	return err
}

// look moves the position to the stream's end if nothing there is to be read, so that
// the expiry of other subjects' messages does not overtake it.
func (r *reading) look(ctx context.Context) (waiting bool, err error) {
	info, err := r.state(ctx)
	if err != nil {
		return false, err
	}
	if end := min(int64(info.LastSeq)+1, r.until); end > r.next {
		filters := r.subjects
		if filters == nil {
			filters = []string{">"}
		}
		for _, filter := range filters {
			if found, err := r.find(ctx, lookup{Sequence: max(r.next, 1), Filter: filter}); err != nil || found.Sequence != 0 && found.Sequence < end {
				r.quiet.Store(nil)
				return err == nil, err
			}
		}
		err = r.advance(ctx, nil, end, info.LastTime)
	} else if r.replay {
		r.until = r.next // the stream has lost the rest
	}
	r.quiet.Store(&link.Positions{r.partition: r.position()})
	return false, err
}

// state fails if the stream has been replaced, which the next reading will explain.
func (r *reading) state(ctx context.Context) (jetstream.StreamState, error) {
	info, err := r.info(ctx)
	if err != nil {
		return jetstream.StreamState{}, err
	} else if partitionOf(info) != r.partition || !r.replay && int64(info.State.LastSeq)+1 < r.next {
		err = fault.New(fault.ConnectionFailure, "stream %q has changed while it was read", r.stream)
	}
	return info.State, err
}

// commit delivers those of some messages that are between the position and the limit.
func (r *reading) commit(ctx context.Context, messages []jetstream.Msg) error {
	r.quiet.Store(nil)
	if messages = messages[countBefore(messages, r.next):]; len(messages) == 0 {
		return nil // they were deleted on their way, and look has passed them
	}
	last := metadata(messages[len(messages)-1])
	return r.advance(ctx, messages[:countBefore(messages, r.until)], min(int64(last.Sequence.Stream)+1, r.until), last.Timestamp)
}

// advance delivers some messages, which are all that are to be had before end.
func (r *reading) advance(ctx context.Context, messages []jetstream.Msg, end int64, newest time.Time) error {
	gaps, err := r.gaps(ctx, messages, end)
	if err != nil {
		return err
	}
	r.bodies = r.bodies[:0]
	for _, m := range messages {
		r.bodies = append(r.bodies, m.Data())
	}
	if r.next = end; newest.After(r.newest) {
		r.newest = newest
	}
	d, err := r.decoder.Delivery(r.partition, r.bodies, r.position(), func(i int) string {
		return fmt.Sprintf("message %d of stream %q", sequence(messages[i]), r.stream)
	})
	defer clear(r.bodies)
	if d.Rejected = append(d.Rejected, gaps...); err != nil {
		return err
	}
	return r.deliver([]link.Delivery{d})
}

// gaps accounts for the numbers before end that came with no message. Those that the
// stream's start has passed have expired. The others are other subjects', or were deleted.
func (r *reading) gaps(ctx context.Context, messages []jetstream.Msg, end int64) (gaps []link.Rejected, err error) {
	missing := end - r.next - int64(len(messages))
	if missing == 0 || r.next == 0 || r.replay {
		return nil, nil
	}
	state, err := r.state(ctx)
	if err != nil {
		return nil, err
	}
	oldest := max(min(int64(state.FirstSeq), end), r.next)
	expired := oldest - r.next - int64(countBefore(messages, oldest))
	if expired > 0 {
		reason := fmt.Sprintf("stream %q: of messages %d to %d, %d expired or were purged before they were read", r.stream, r.next, oldest-1, expired)
		if r.subjects != nil {
			reason += ", and may have had the source's subjects"
		}
		gaps, err = append(gaps, link.Rejected{Reason: reason}), r.lost(reason)
	}
	if missing > expired && r.subjects == nil {
		gaps = append(gaps, link.Rejected{Reason: fmt.Sprintf("stream %q: of messages %d to %d, %d were deleted before they were read", r.stream, oldest, end-1, missing-expired)})
	}
	return gaps, err
}
