package nats

import (
	"cmp"
	"context"
	"sort"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/fault"
)

const (
	// pullBytes is how much the server may send ahead, and about the most in one commit.
	pullBytes = 4 << 20
	// abandonAfter is when the server deletes the consumer of a process that was killed.
	abandonAfter = 30 * time.Second
)

// consumer gathers a stream's messages while the last are being committed. It is not the
// client's ordered consumer, which after a fault starts again by itself, on whatever
// stream then has the name and at whatever message is then the next.
type consumer struct {
	close func()
	// taken counts the messages that take has returned.
	taken uint64
	// arrived is signalled when queue stops being empty.
	arrived chan struct{}

	mu           sync.Mutex
	room         sync.Cond
	queue, spare []jetstream.Msg
	bytes        int
	closed       bool
}

// consume starts at a sequence number, or with 0 at the oldest message. Its faults fail the connection.
func (in *input) consume(ctx context.Context, stream jetstream.StreamConfig, from int64) (*consumer, error) {
	config := jetstream.ConsumerConfig{
		Description: in.conn.Opts.Name, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(max(from, 1)),
		InactiveThreshold: min(abandonAfter, cmp.Or(stream.ConsumerLimits.InactiveThreshold, abandonAfter)), FilterSubjects: in.subjects,
	}
	if len(in.subjects) == 1 { // Servers before 2.10 take no list.
		config.FilterSubject, config.FilterSubjects = in.subjects[0], nil
	}
	// If this were cut short, the consumer could be made and its name never known.
	creating, cancel := context.WithTimeout(in.alive, patience)
	defer cancel()
	created, err := in.js.CreateConsumer(creating, in.stream, config)
	if err != nil {
		return nil, err
	}
	c := &consumer{arrived: make(chan struct{}, 1)}
	c.room.L = &c.mu
	pulling, err := created.Consume(c.add, in.choosePullLimit(created.CachedInfo().Config), jetstream.PullHeartbeat(patience/2),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { in.fail(err) }))
	c.close = func() {
		c.mu.Lock()
		c.closed = true
		c.mu.Unlock()
		if c.room.Broadcast(); pulling != nil {
			pulling.Stop()
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience/5)
		defer cancel()
		_ = in.js.DeleteConsumer(ctx, in.stream, created.CachedInfo().Name) // or the server does, after abandonAfter
	}
	if err != nil {
		c.close()
	}
	return c, err
}

// choosePullLimit returns the size of a pull request. The server copies its max_request_batch
// into the consumer's config, and refuses a request for more messages.
func (in *input) choosePullLimit(config jetstream.ConsumerConfig) jetstream.PullConsumeOpt {
	// A message that did not fit in a pull would never be sent.
	maxBytes := pullBytes + 2*int(in.conn.MaxPayload())
	if config.MaxRequestBatch > 0 {
		return jetstream.PullMaxMessagesWithBytesLimit(config.MaxRequestBatch, maxBytes)
	}
	return jetstream.PullMaxBytes(maxBytes)
}

func (c *consumer) add(m jetstream.Msg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.bytes >= pullBytes && !c.closed {
		c.room.Wait()
	}
	if c.queue, c.bytes = append(c.queue, m), c.bytes+len(m.Data())+len(m.Reply()); len(c.queue) == 1 {
		select {
		case c.arrived <- struct{}{}:
		default:
		}
	}
}

// take returns all that has arrived, or nothing after a wait. The result is valid until the next call.
func (c *consumer) take(ctx context.Context, wait time.Duration) ([]jetstream.Msg, error) {
	clear(c.spare)
	select {
	case <-c.arrived:
	case <-time.After(wait):
	case <-ctx.Done():
	}
	c.mu.Lock()
	messages := c.queue
	c.queue, c.spare, c.bytes = c.spare[:0], messages, 0
	select {
	case <-c.arrived:
	default:
	}
	c.mu.Unlock()
	c.room.Signal()
	// The consumer numbers what it sends, so the last number shows whether all have come.
	if c.taken += uint64(len(messages)); len(messages) > 0 && metadata(messages[len(messages)-1]).Sequence.Consumer != c.taken {
		return nil, fault.New(fault.ConnectionFailure, "messages were dropped on their way, and will be read again")
	}
	return messages, ctx.Err()
}

// metadata is slow, so it is asked of few messages. It is zero for one that is not the consumer's.
func metadata(m jetstream.Msg) jetstream.MsgMetadata {
	if found, err := m.Metadata(); err == nil {
		return *found
	}
	return jetstream.MsgMetadata{}
}

func sequence(m jetstream.Msg) int64 { return int64(metadata(m).Sequence.Stream) }

// countBefore returns how many messages have a lower sequence number.
func countBefore(messages []jetstream.Msg, limit int64) int {
	return sort.Search(len(messages), func(i int) bool { return sequence(messages[i]) >= limit })
}
