package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// layout is a topic as the cluster has it now.
type layout struct {
	// id is new each time that a topic is created. It is zero before Kafka 2.8.
	id [16]byte
	// leaders go by partition.
	leaders []leader
}

// leader is the broker that has a partition. The epoch grows with each election.
type leader struct{ broker, epoch int32 }

func (l layout) equal(other layout) bool {
	return l.id == other.id && slices.Equal(l.leaders, other.leaders)
}

// byBroker returns the partitions that each broker leads.
func (l layout) byBroker() map[int32][]int32 {
	led := map[int32][]int32{}
	for p, leader := range l.leaders {
		led[leader.broker] = append(led[leader.broker], int32(p))
	}
	return led
}

func (t topic) layout(ctx context.Context) (layout, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return layout{}, err
	} else if len(response.Topics) != 1 {
		return layout{}, kerr.UnknownTopicOrPartition
	}
	found := response.Topics[0]
	l := layout{found.TopicID, make([]leader, len(found.Partitions))}
	for _, p := range found.Partitions {
		if p.Leader < 0 || uint(p.Partition) >= uint(len(l.leaders)) {
			return l, within(p.Partition, kerr.LeaderNotAvailable)
		}
		l.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
	}
	if err = kerr.ErrorForCode(found.ErrorCode); err == nil && len(l.leaders) == 0 {
		err = kerr.LeaderNotAvailable
	}
	return l, err
}

func within(partition int32, err error) error { return fmt.Errorf("partition %d: %w", partition, err) }

// An election takes a moment, which is no outage. It is waited for so many times, for so long.
const (
	electionTries = 8
	electionPause = 100 * time.Millisecond
)

// withLayout calls do with the layout, and again with a newer one if leaders have moved.
func (t topic) withLayout(ctx context.Context, do func(layout) error) error {
	for tries := 1; ; tries++ {
		began := time.Now()
		l, err := t.layout(ctx)
		if err == nil {
			err = do(l)
		}
		if time.Since(began) > electionTries*electionPause {
			tries = 1
		}
		if !kerr.IsRetriable(err) || tries == electionTries {
			return t.explain(err)
		}
		select {
		case <-time.After(electionPause):
		case <-ctx.Done():
			return t.explain(err)
		}
	}
}

// The times that stand for a partition's ends, and the isolation level that hides open
// and aborted transactions.
const (
	oldest, newest = -2, -1
	readCommitted  = 1
)

// offsets returns one end of each partition. The newest is the last stable offset.
func (t topic) offsets(ctx context.Context, l layout, end int64) ([]int64, error) {
	offsets := slices.Repeat([]int64{-1}, len(l.leaders))
	for broker, partitions := range l.byBroker() {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{{Topic: t.name}}
		for _, p := range partitions {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions,
				kmsg.ListOffsetsRequestTopicPartition{Partition: p, CurrentLeaderEpoch: l.leaders[p].epoch, Timestamp: end, MaxNumOffsets: 1})
		}
		response, err := request.RequestWith(ctx, retrying{t.client.Broker(int(broker))})
		if err != nil {
			return nil, err
		}
		for _, found := range response.Topics {
			for _, p := range found.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return nil, within(p.Partition, err)
				} else if slices.Contains(partitions, p.Partition) {
					offsets[p.Partition] = p.Offset
				}
			}
		}
	}
	if p := slices.Index(offsets, -1); p >= 0 {
		return nil, within(int32(p), kerr.OffsetNotAvailable)
	}
	return offsets, nil
}

// epochEnd returns the offset at which the records of a leader's epoch now end in a
// partition, or -1 if its leader cannot tell.
func (t topic) epochEnd(ctx context.Context, l layout, partition, epoch int32) (int64, error) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID, request.Topics = -1, []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
		{Partition: partition, CurrentLeaderEpoch: l.leaders[partition].epoch, LeaderEpoch: epoch},
	}}}
	response, err := request.RequestWith(ctx, retrying{t.client.Broker(int(l.leaders[partition].broker))})
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return -1, err
	}
	found := response.Topics[0].Partitions[0]
	return found.EndOffset, kerr.ErrorForCode(found.ErrorCode)
}

// retrying asks one broker, and again if the connection had been closed.
type retrying struct{ broker *kgo.Broker }

func (r retrying) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return r.broker.RetriableRequest(ctx, request)
}
