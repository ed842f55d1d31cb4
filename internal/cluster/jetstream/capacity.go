package jetstream

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/fault"
)

const (
	// capacityMargin is left free on each server, for leases and for other members' writes in flight.
	capacityMargin = 4 << 20
	// maxAllowance is the most that is written between two checks of the servers' free space.
	maxAllowance = 64 << 20
	// messageOverhead is about what a server stores with each message's data.
	messageOverhead = 256
)

// capacity keeps clustered servers below their max_file_store. One that is above it takes no
// part in elections, so its streams lose their leaders and can no longer even be purged.
type capacity struct {
	// isChecked is set at the start, if the servers are clustered and report their usage.
	isChecked     bool
	inFlightBytes atomic.Int64

	mu sync.Mutex
	// allowance is how many more bytes may be written before the servers are asked again.
	allowance int64
}

// admitWrite fails with code 53100 if a server has no space for bytes more. Otherwise the
// caller must subtract them from inFlightBytes once the write has ended.
func (b *Backend) admitWrite(ctx context.Context, bytes int64) error {
	c := &b.capacity
	c.mu.Lock()
	defer c.mu.Unlock()
	if bytes > c.allowance {
		inFlightBytes := c.inFlightBytes.Load()
		server, freeBytes := b.findFullestServer(ctx)
		freeBytes -= inFlightBytes + capacityMargin
		if freeBytes < bytes {
			return fault.New(fault.DiskFull, "JetStream cannot store more: the server %s is close to its max_file_store", server)
		}
		c.allowance = 0
		if server != "" {
			c.allowance = min(freeBytes/4, maxAllowance) // other members write too
		}
	}
	c.allowance -= bytes
	c.inFlightBytes.Add(bytes)
	return nil
}

// findFullestServer returns the one with the least free space. If none answers, its name is empty.
func (b *Backend) findFullestServer(ctx context.Context) (name string, freeBytes int64) {
	freeBytes = math.MaxInt64
	// A server that is down takes no writes either.
	_, _ = b.askServers(ctx, beat, func(s settings) error {
		free := s.JetStream.Config.MaxStorage - s.JetStream.Stats.Storage
		if free < freeBytes {
			name, freeBytes = s.Name, free
		}
		return nil
	})
	return name, freeBytes
}
