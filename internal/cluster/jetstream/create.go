package jetstream

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// bucketMaxBytes is the max_bytes of a key-value bucket, and the least of any stream.
	bucketMaxBytes = 256 << 10
	// defaultMaxBytes is that of the other streams in an account with no storage limit.
	defaultMaxBytes = 10_000_000_000
)

// createStream creates a stream, with one replica if JetStream is not clustered. It sets
// max_bytes only if the account requires it, and halves it until the servers can reserve that much.
func (b *Backend) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	for {
		stream, err := b.js.CreateStream(ctx, config)
		switch {
		case hasCode(err, codeNotClustered) && config.Replicas > 1:
			config.Replicas, config.MaxBytes = 1, 0
		case hasCode(err, codeMaxBytesRequired) && config.MaxBytes == 0:
			config.MaxBytes, err = b.chooseMaxBytes(ctx, config)
			if err != nil {
				return nil, err
			}
		case isMaxBytesTooLarge(err) && config.MaxBytes > bucketMaxBytes:
			config.MaxBytes /= 2
		default:
			return stream, err
		}
	}
}

// chooseMaxBytes gives the log and the snapshots two fifths of the account's storage each.
func (b *Backend) chooseMaxBytes(ctx context.Context, config jetstream.StreamConfig) (int64, error) {
	if config.MaxMsgsPerSubject > 0 {
		return bucketMaxBytes, nil
	}
	account, err := b.js.AccountInfo(ctx)
	if err != nil {
		return 0, fmt.Errorf("reading the account's limits, since it has max_bytes_required: %w", err)
	}
	// A tier's limit counts one replica, and an account's counts all of them.
	limits, replicaCount := account.Limits, int64(config.Replicas)
	if tier, exists := account.Tiers[fmt.Sprint("R", config.Replicas)]; exists {
		limits, replicaCount = tier.Limits, 1
	}
	maxBytes := int64(defaultMaxBytes)
	if limits.MaxStore > 0 {
		maxBytes = limits.MaxStore / 5 * 2 / replicaCount
	}
	if limits.StoreMaxStreamBytes > 0 {
		maxBytes = min(maxBytes, limits.StoreMaxStreamBytes)
	}
	return max(maxBytes, bucketMaxBytes), nil
}

func isMaxBytesTooLarge(err error) bool {
	if hasCode(err, codeNoPeers) {
		return strings.Contains(err.Error(), "insufficient storage")
	}
	return hasCode(err, codeCannotReserve)
}
