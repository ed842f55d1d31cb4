package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

// partition names one as its number, then @ and the topic's id if it has one. So a topic
// that is created again has other partitions, whose offsets are not compared with the old.
func (l layout) partition(p int32) string {
	if l.id == ([16]byte{}) {
		return strconv.Itoa(int(p))
	}
	return fmt.Sprintf("%d@%x", p, l.id)
}

// find returns the number of a partition that was named before, if it is still there. A
// name that has no id is from before the brokers were upgraded.
func (l layout) find(name string) (p int32, found bool) {
	number, id, _ := strings.Cut(name, "@")
	n, _ := strconv.Atoi(number)
	return int32(n), n < len(l.leaders) && (id == "" || name == l.partition(int32(n)))
}

// covers fails if the topic is known to have more partitions. It never loses one, but
// each broker hears of a new one in its own time.
func (l layout) covers(known link.Positions) error {
	for name := range known {
		if p, found := l.find(name); !found && l.id != ([16]byte{}) && name == l.partition(p) {
			return within(p, kerr.LeaderNotAvailable)
		}
	}
	return nil
}

// position has as its note the epoch of the leader that wrote the record before, unless that is -1.
func position(offset int64, epoch int32) link.Position {
	if epoch < 0 {
		return link.Position{Offset: offset}
	}
	return link.Position{Offset: offset, Note: strconv.Itoa(int(epoch))}
}

// resume checks some positions against the topic. It returns the deliveries that give each
// partition a position that can be read from.
func (in *input) resume(ctx context.Context, l layout, at link.Positions) (moves []link.Delivery, err error) {
	starts, ends, err := in.bounds(ctx, l)
	if err != nil {
		return nil, err
	}
	known := map[int32]link.Position{}
	for _, name := range slices.Sorted(maps.Keys(at)) {
		p, found := l.find(name)
		if found {
			known[p] = at[name]
		}
		if name != l.partition(p) || !found {
			gone := link.Delivery{Partition: name, Next: at[name], Finished: true, Gone: true}
			if !found {
				if gone.Rejected, err = in.lost(p, "the topic was deleted and created again, so any records from offset %d on are gone", at[name].Offset); err != nil {
					return nil, err
				}
			}
			moves = append(moves, gone)
		}
	}
	for i, start := range starts {
		p := int32(i)
		// A partition that was added since the source began is to be read from 0.
		move := link.Delivery{Partition: l.partition(p), Next: known[p]}
		if len(known) == 0 {
			move.Next.Offset = start
		}
		offset := move.Next.Offset
		kept, err := in.kept(ctx, l, p, move.Next, ends[p])
		switch {
		case err != nil:
		case offset < start:
			move.Next = link.Position{Offset: start}
			move.Rejected, err = in.lost(p, "offsets %d to %d expired before they were read", offset, start-1)
		case kept < offset:
			move.Next = link.Position{Offset: max(kept, start)}
			move.Rejected, err = in.lost(p, "the log was truncated to offset %d after it had been read to %d", kept, offset)
		}
		if err != nil {
			return nil, err
		}
		if old, had := at[move.Partition]; !had || old != move.Next {
			moves = append(moves, move)
		}
	}
	return moves, nil
}

// bounds returns where each partition starts and ends.
func (t topic) bounds(ctx context.Context, l layout) (starts, ends []int64, err error) {
	if starts, err = t.offsets(ctx, l, oldest); err == nil {
		ends, err = t.offsets(ctx, l, newest)
	}
	return starts, ends, err
}

// kept returns how far a partition still has the records that were read from it. A leader
// that was elected without them may since have written others at their offsets.
func (t topic) kept(ctx context.Context, l layout, p int32, at link.Position, end int64) (int64, error) {
	kept := min(at.Offset, end)
	epoch, err := strconv.ParseInt(at.Note, 10, 32)
	if now := l.leaders[p].epoch; err != nil || now < 0 || now == int32(epoch) {
		return kept, nil
	}
	diverged, err := t.epochEnd(ctx, l, p, int32(epoch))
	if diverged >= 0 {
		kept = min(kept, diverged)
	}
	return kept, err
}

// lost returns the error for a gap, or its row for weir_rejected if gaps are to be skipped.
func (in *input) lost(p int32, format string, args ...any) ([]link.Rejected, error) {
	what := fmt.Sprintf("topic %q, partition %d: ", in.name, p) + fmt.Sprintf(format, args...)
	if in.skipExpired {
		return []link.Rejected{{Reason: what}}, nil
	}
	return nil, fault.New(fault.TooOld, "%s", what).WithHint("to go on, use ALTER SOURCE %s SET (on_expired = 'skip')", in.endpoint.Name)
}

// span is the offsets of a partition that are yet to be fetched.
type span struct {
	partition   int32
	from, until int64
}

// remaining returns what the topic still has between some positions.
func (t topic) remaining(ctx context.Context, l layout, from, until link.Positions) (spans []span, err error) {
	starts, ends, err := t.bounds(ctx, l)
	if err != nil {
		return nil, err
	}
	for name, at := range from {
		if p, found := l.find(name); found {
			starts[p] = max(starts[p], at.Offset)
		}
	}
	for name, at := range until {
		if p, found := l.find(name); found && starts[p] < min(at.Offset, ends[p]) {
			spans = append(spans, span{p, starts[p], min(at.Offset, ends[p])})
		}
	}
	return spans, nil
}
