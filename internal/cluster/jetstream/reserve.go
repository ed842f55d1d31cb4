package jetstream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/fault"
)

const (
	// maxPaddingBytes is the size of each message of the reserve, unless max_payload is lower.
	maxPaddingBytes = 128 << 10
	// probeCount more messages are written and then purged, so that a reserve which only just
	// fits does not make the cluster alternate between taking and refusing writes.
	probeCount = 4
	// keptBarrierCount is more barriers than a member that follows the log is behind by.
	keptBarrierCount = 1024
)

// Reserve implements [cluster.Backend]. The reserve is padding in the log's stream, so that
// it counts against the limits of that stream, of the account and of the servers alike.
func (b *Backend) Reserve(ctx context.Context, bytes int64) error {
	oldCount, err := b.countPadding(ctx)
	if err != nil {
		return err
	}
	padding := make([]byte, min(maxPaddingBytes, b.maxBytes))
	targetCount := uint64(bytes) / uint64(len(padding))
	if oldCount >= targetCount {
		return nil
	}
	for count := oldCount; err == nil && count < targetCount+probeCount; count++ {
		_, err = b.add(ctx, reserveSubject, nil, padding)
	}
	if err == nil {
		return b.purgeLog(ctx, reserveSubject, targetCount)
	}
	if fault.Is(err, fault.DiskFull) {
		// If either fails, the next call or Release frees the space.
		_ = b.purgeLog(ctx, reserveSubject, oldCount)
		// Trim deletes only barriers that a record follows, and a full store takes no records.
		_ = b.purgeLog(ctx, barrierSubject, keptBarrierCount)
	}
	return err
}

// Release implements [cluster.Backend].
func (b *Backend) Release(ctx context.Context) error {
	count, err := b.countPadding(ctx)
	if err != nil || count == 0 {
		return err
	}
	return b.purgeLog(ctx, reserveSubject, count/2)
}

// DiscardStaged implements [cluster.Backend].
func (b *Backend) DiscardStaged(ctx context.Context) error {
	return b.purgeLog(ctx, b.buildStagedPrefix()+"*", 0)
}

// buildStagedPrefix returns the start of the subjects of what this process stages until its next Append.
func (b *Backend) buildStagedPrefix() string {
	return fmt.Sprintf("%s%s-%d.", stagedSubject, b.address, b.appendCount.Load())
}

func (b *Backend) countPadding(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Info replaces its handle's cached copy, which other goroutines read from b.log.
	stream, err := b.js.Stream(ctx, b.log.name)
	if err != nil {
		return 0, err
	}
	subject := b.log.prefix + reserveSubject
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject))
	if err != nil {
		return 0, err
	}
	return info.State.Subjects[subject], nil
}

// purgeLog deletes all but the newest keepCount of the log's messages that match subject.
func (b *Backend) purgeLog(ctx context.Context, subject string, keepCount uint64) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return b.log.Purge(ctx, jetstream.WithPurgeSubject(b.log.prefix+subject), jetstream.WithPurgeKeep(keepCount))
}
