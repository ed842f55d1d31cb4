package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

const (
	// A fetch brings at most so much from a broker and from a partition, but always one
	// batch however large. The client's own 50 MiB would be several times that once decoded.
	fetchBytes, partitionBytes = 8 << 20, 2 << 20
	// fetchWaitMillis is how long a broker holds a fetch while it has nothing.
	fetchWaitMillis = 2000
)

// fetcher reads the partitions that one broker leads.
type fetcher struct {
	*input
	layout layout
	broker *kgo.Broker
	spans  []span
	// decoders has those that are free, of one for each core.
	decoders chan *decoder
}

// run sends on what each fetch brings, until the spans are read.
func (f *fetcher) run(ctx context.Context, fetched chan<- []link.Delivery) error {
	for len(f.spans) > 0 {
		deliveries, err := f.fetch(ctx)
		if err != nil {
			return err
		}
		if len(deliveries) > 0 {
			select {
			case fetched <- deliveries:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (f *fetcher) request() *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel = -1, -1, readCommitted
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = fetchWaitMillis, 1, fetchBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: f.name, TopicID: f.layout.id}}
	for _, s := range f.spans {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = s.partition, s.from, partitionBytes
		// With the epoch, a fetch fails after any election, and the position is checked again.
		p.CurrentLeaderEpoch = f.layout.leaders[s.partition].epoch
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	return request
}

// byName is a fetch of the last version that names its topic. A broker may offer later
// ones, which go by id, while its cluster gives topics no ids.
type byName struct{ *kmsg.FetchRequest }

func (byName) MaxVersion() int16 { return 12 }

func (f *fetcher) ask(ctx context.Context) (*kmsg.FetchResponse, error) {
	var request kmsg.Request = f.request()
	if f.layout.id == ([16]byte{}) {
		request = byName{f.request()}
	}
	response, err := f.broker.RetriableRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	fetched := response.(*kmsg.FetchResponse)
	return fetched, kerr.ErrorForCode(fetched.ErrorCode)
}

// fetch decodes one response, its partitions side by side, and moves the spans on.
func (f *fetcher) fetch(ctx context.Context) ([]link.Delivery, error) {
	response, err := f.ask(ctx)
	if err != nil {
		return nil, err
	}
	fetchedAt := time.Now()
	answers := map[int32]*kmsg.FetchResponseTopicPartition{}
	for _, t := range response.Topics {
		for i, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, within(p.Partition, err)
			}
			answers[p.Partition] = &t.Partitions[i]
		}
	}
	var group errgroup.Group
	decoded := make([][]link.Delivery, len(f.spans))
	for i, s := range f.spans {
		if answer := answers[s.partition]; answer != nil && len(answer.RecordBatches) > 0 {
			d := <-f.decoders
			d.fetchedAt = fetchedAt
			group.Go(func() (err error) {
				defer func() {
					f.decoders <- d
					if r := recover(); r != nil {
						err = fault.New(fault.Internal, "internal error: %v", r)
					}
				}()
				decoded[i], err = d.decode(f.layout.partition(s.partition), s, answer)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// A broker fills a response in the order of the request, so those that had nothing go first next time.
	var waiting, served []span
	for i, s := range f.spans {
		if n := len(decoded[i]); n == 0 {
			waiting = append(waiting, s)
		} else if s.from = decoded[i][n-1].Next.Offset; s.from < s.until {
			served = append(served, s)
		}
	}
	f.spans = slices.Concat(waiting, served)
	return slices.Concat(decoded...), nil
}
