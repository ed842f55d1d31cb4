package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/internal/decode/avro"
	"github.com/weir/weir/internal/fault"
)

const (
	// notFoundTimeout is how long a registry may deny a schema before that is believed. One of
	// its replicas can lag behind the one with which a producer has just registered the schema.
	notFoundTimeout = 5 * time.Second
	// notFoundRetryDelay is the first delay between attempts. Each is twice the last.
	notFoundRetryDelay = 50 * time.Millisecond
	// maxCachedFailures bounds the cache when schema ids are random bytes.
	maxCachedFailures = 1 << 12
)

// schemaCache holds the results of registry lookups for all of a source's decoders.
type schemaCache struct {
	registry *registry
	// rejectUnusable rejects the records of an unusable schema, instead of stopping the source.
	rejectUnusable bool

	// mu is held through a lookup, so that decoders which meet a schema together ask once.
	mu       sync.Mutex
	schemas  map[avro.SchemaID]*avro.Schema
	failures map[avro.SchemaID]lookupFailure
}

// lookupFailure is why the records with some schema id were rejected.
type lookupFailure struct {
	err error
	// checkedAt is when the registry was last asked. The failure applies only to records
	// that were fetched before then, since the schema may have been registered since.
	checkedAt time.Time
}

func newSchemaCache(registry *registry, rejectUnusable bool) *schemaCache {
	return &schemaCache{
		registry: registry, rejectUnusable: rejectUnusable,
		schemas: map[avro.SchemaID]*avro.Schema{}, failures: map[avro.SchemaID]lookupFailure{},
	}
}

// getSchema returns the schema of a record that was fetched at fetchedAt. Its errors are those of an [avro.Lookup].
func (c *schemaCache) getSchema(ctx context.Context, id avro.SchemaID, fetchedAt time.Time) (*avro.Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if schema := c.schemas[id]; schema != nil {
		return schema, nil
	}
	previous, failedBefore := c.failures[id]
	if failedBefore && previous.checkedAt.After(fetchedAt) {
		return nil, previous.err
	}
	// The records of one fetch share a deadline, and an id waits only once, so that
	// records with invalid ids cannot stall the source.
	deadline := fetchedAt
	if !failedBefore {
		deadline = fetchedAt.Add(notFoundTimeout)
	}
	schema, err := c.fetchWithRetry(ctx, id, deadline)
	unusable, isUnusable := errors.AsType[*unusableSchemaError](err)
	switch {
	case err == nil:
		c.schemas[id] = schema
		delete(c.failures, id)
		return schema, nil
	case isUnusable && !c.rejectUnusable:
		return nil, fault.New(fault.BadFile, "%v", unusable).WithHint("on_unusable_schema = 'reject' sends its records to weir_rejected")
	case !isUnusable && !errors.Is(err, errSchemaNotFound):
		return nil, err
	}
	if len(c.failures) == maxCachedFailures {
		clear(c.failures)
	}
	err = fmt.Errorf("%w: %w", avro.ErrRejected, err)
	c.failures[id] = lookupFailure{err: err, checkedAt: time.Now()}
	return nil, err
}

// fetchWithRetry asks for a schema at least once, and again until deadline while it is not found.
func (c *schemaCache) fetchWithRetry(ctx context.Context, id avro.SchemaID, deadline time.Time) (*avro.Schema, error) {
	for delay := notFoundRetryDelay; ; delay *= 2 {
		remaining := time.Until(deadline)
		schema, err := c.registry.fetchSchema(ctx, id)
		if remaining <= 0 || !errors.Is(err, errSchemaNotFound) {
			return schema, err
		}
		select {
		case <-time.After(min(delay, remaining)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
