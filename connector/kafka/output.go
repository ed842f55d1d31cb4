package kafka

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/view"
)

const (
	// deliveryTimeout is how long a message may wait. The client alone would try for ever, and say nothing.
	deliveryTimeout = 15 * time.Second
	bufferBytes     = 64 << 20
	// Kafka's limit is on a batch, whose own fields take less than framingBytes.
	defaultMessageBytes, framingBytes = 1 << 20, 128
	sizeHint                          = "raise the topic's max.message.bytes, and set the sink's max_message_bytes to the same"
)

// readyKey is there because a compacted topic takes no message without one. No row's is a string.
var readyKey = []byte(`"ready"`)

type output struct {
	topic
	encoder     *message.Encoder
	tombstones  bool
	maxBytes    int
	partitions  int
	partitioner kgo.TopicPartitioner
	// sending ends at the first failure, which is its cause, so that no message follows a gap.
	sending context.Context
	fail    context.CancelCauseFunc
}

func openOutput(ctx context.Context, e link.Endpoint) (link.Output, error) {
	out := &output{encoder: message.NewEncoder(e), tombstones: e.Options.Bool("tombstones")}
	if out.tombstones && !e.Keyed {
		e.Options.Check("tombstones", fault.New(fault.BadParameter, "the view has no key"))
	}
	var err error
	out.maxBytes, err = strconv.Atoi(cmp.Or(e.Options.Text("max_message_bytes"), strconv.Itoa(defaultMessageBytes)))
	if err != nil || out.maxBytes < 1<<10 || out.maxBytes > bufferBytes {
		e.Options.Check("max_message_bytes", fault.New(fault.BadParameter, "it must be a number from %d to %d", 1<<10, bufferBytes))
	}
	// The client is idempotent and waits for all replicas by default. A message that it gives
	// up on may still arrive, which is only a repeat.
	out.topic, err = openTopic(e, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(int32(out.maxBytes)),
		kgo.MaxBufferedBytes(bufferBytes), kgo.RecordDeliveryTimeout(deliveryTimeout), kgo.AllowIdempotentProduceCancellation(),
		kgo.MetadataMinAge(electionPause))
	if err != nil {
		return nil, err
	}
	out.partitioner = kgo.StickyKeyPartitioner(nil).ForTopic(out.name)
	out.sending, out.fail = context.WithCancelCause(context.Background())
	if err = out.withLayout(ctx, func(l layout) error { out.partitions = len(l.leaders); return nil }); err != nil {
		out.Close()
		return nil, err
	}
	return out, nil
}

func (out *output) Write(ctx context.Context, changes link.Changes) error {
	defer context.AfterFunc(ctx, func() { out.fail(ctx.Err()) })()
	records, settled := make([]kgo.Record, len(changes.Ops)), out.settled
	for m := range out.encoder.Messages(changes) {
		if m.Op == view.Ready {
			// It must not arrive unless the whole snapshot has.
			if err := out.Flush(ctx); err != nil {
				return err
			}
			for p := range int32(out.partitions) {
				out.client.Produce(out.sending, &kgo.Record{Topic: out.name, Partition: p, Key: readyKey, Value: m.Value}, settled)
			}
			continue
		}
		if size := len(m.Key) + len(m.Value) + framingBytes; size > out.maxBytes {
			return fault.New(fault.StringTooLong, "a message of %d bytes is larger than max_message_bytes, %d: %.100s", size, out.maxBytes, m.Value).WithHint("%s", sizeHint)
		}
		r := &records[0]
		if records, r.Key = records[1:], m.Key; m.Key == nil {
			// Equal rows go the same way, so that a delete follows its insert.
			_, r.Key, _ = bytes.Cut(m.Value, []byte(`"row":`))
		}
		r.Partition = int32(out.partitioner.Partition(r, out.partitions))
		if r.Topic, r.Key, r.Value = out.name, m.Key, m.Value; out.tombstones && m.Op == view.Delete {
			r.Value, r.Headers = nil, []kgo.RecordHeader{{Key: "seq", Value: strconv.AppendInt(nil, m.Sequence, 10)}}
		}
		out.client.Produce(out.sending, r, settled)
	}
	return context.Cause(out.sending)
}

func (out *output) settled(_ *kgo.Record, err error) {
	if err != nil {
		out.fail(out.explain(err))
	}
}

func (out *output) Flush(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { out.fail(ctx.Err()) })()
	err := out.client.Flush(out.sending)
	return cmp.Or(context.Cause(out.sending), err)
}

func (*output) FlushEvery() time.Duration { return time.Second }

func (out *output) Close() error {
	out.fail(context.Canceled)
	return out.topic.Close()
}
