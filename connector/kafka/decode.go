package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/internal/decode/avro"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/link"
)

// maxBatchBytes bounds what one compressed batch unpacks to.
const maxBatchBytes = 256 << 20

// decoder turns fetched batches into deliveries. It is not safe for concurrent use.
type decoder struct {
	*message.Decoder
	skipTombstones bool
	isJSON         bool
	decompressor   kgo.Decompressor
	// fetchedAt is when the records that are being decoded arrived.
	fetchedAt time.Time
	// framed holds the values to which a schema id was prepended from a header.
	framed []byte
	// values and offsets are those of the records that are being decoded.
	values  [][]byte
	offsets []int64
}

// newDecoder returns one that asks the registry for schemas until the context ends.
func (in *input) newDecoder(ctx context.Context) (*decoder, error) {
	messages, err := message.NewDecoder(in.endpoint, in.format)
	if err != nil {
		return nil, err
	}
	// Only a client's own has the limit. The default takes 2 GiB.
	decompressor := in.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	d := &decoder{Decoder: messages, skipTombstones: in.skipTombstones, decompressor: decompressor}
	if in.schemas == nil {
		d.isJSON = cmp.Or(in.format.Format, format.JSON) == format.JSON
		return d, nil
	}
	lookup := func(id avro.SchemaID) (*avro.Schema, error) { return in.schemas.getSchema(ctx, id, d.fetchedAt) }
	d.ToJSON = avro.NewTranslator(lookup).AppendJSON
	return d, nil
}

// decode returns the committed records of a span that an answer holds. The last position
// is past any markers, aborted records and compacted ones that follow them.
func (d *decoder) decode(partition string, s span, answer *kmsg.FetchResponseTopicPartition) (deliveries []link.Delivery, err error) {
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: s.from, Partition: s.partition, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true,
	}, answer, d.decompressor, nil)
	var rejected []link.Rejected
	if large, is := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); is {
		reason := fmt.Sprintf("%s: the batch up to offset %d unpacks to more than %d MiB", place(s.partition, next), large.NextOffset-1, maxBatchBytes>>20)
		rejected, next = []link.Rejected{{Reason: reason}}, large.NextOffset
	} else if fetched.Err != nil {
		return nil, fmt.Errorf("%s: %w", place(s.partition, next), fetched.Err)
	}
	records, reached := fetched.Records, s.from
	for len(records) > 0 && records[len(records)-1].Offset >= s.until {
		records = records[:len(records)-1]
	}
	for some := range slices.Chunk(records, column.BatchRows) {
		delivery, err := d.delivery(partition, some)
		if err != nil {
			return nil, err
		}
		deliveries, reached = append(deliveries, delivery), delivery.Next.Offset
	}
	if next = min(next, s.until); next > reached {
		deliveries = append(deliveries, link.Delivery{Partition: partition, Next: link.Position{Offset: next}, Rejected: rejected})
	}
	return deliveries, nil
}

// delivery decodes some records into memory of their own.
func (d *decoder) delivery(partition string, records []*kgo.Record) (link.Delivery, error) {
	d.values, d.offsets, d.framed = d.values[:0], d.offsets[:0], d.framed[:0]
	var rejected []link.Rejected
	for _, r := range records {
		switch {
		case r.Attrs.IsControl():
		case r.Value != nil:
			value, valid := d.getMessage(r)
			if valid {
				d.values, d.offsets = append(d.values, value), append(d.offsets, r.Offset)
				continue
			}
			rejected = append(rejected, link.Rejected{Raw: message.Raw(r.Value),
				Reason: place(r.Partition, r.Offset) + ": the header " + schemaIDHeader + " is neither a schema id nor a GUID"})
		case !d.skipTombstones:
			rejected = append(rejected, link.Rejected{Raw: message.Raw(r.Key),
				Reason: place(r.Partition, r.Offset) + ": a tombstone has only a key (on_tombstone = 'skip' passes over them)"})
		}
	}
	last := records[len(records)-1]
	delivery, err := d.Delivery(partition, d.values, position(last.Offset+1, last.LeaderEpoch), func(i int) string { return place(last.Partition, d.offsets[i]) })
	if err == nil {
		delivery.Rows, delivery.Rejected = delivery.Rows.Clone(), slices.Concat(delivery.Rejected, rejected)
	}
	return delivery, err
}

func place(partition int32, offset int64) string {
	return fmt.Sprintf("partition %d, offset %d", partition, offset)
}
