// Package budget bounds the memory that queries, subscribers and open transactions
// hold between them.
package budget

import (
	"sync/atomic"

	"github.com/weir/weir/internal/fault"
)

// allowance is what any account may take, so that a large query fails no small one.
const allowance = 256 << 10

// reserveRatio is how many times the pool's free bytes an account may hold. So one account
// can take four fifths of the pool, and there is always room for a smaller one.
const reserveRatio = 4

// Pool is some memory to share. It is safe for concurrent use.
type Pool struct {
	limit int64
	used  atomic.Int64
}

// New returns a pool of some bytes.
func New(bytes int64) *Pool { return &Pool{limit: bytes} }

// Another returns an empty pool of the same size.
func (p *Pool) Another() *Pool { return New(p.limit) }

// Account is one user's share of a pool. It is safe for concurrent use, and must be closed.
type Account struct {
	Pool *Pool
	// Interrupt, if set, is asked at each Take, so that whatever counts its memory can be cancelled.
	Interrupt func() error
	held      atomic.Int64
}

// Take records more bytes, or fewer if negative, and fails if that leaves too little of the pool free.
func (a *Account) Take(bytes int) error {
	held, used := a.held.Add(int64(bytes)), a.Pool.used.Add(int64(bytes))
	if a.Interrupt != nil {
		if err := a.Interrupt(); err != nil {
			return err
		}
	}
	if bytes <= 0 || held <= allowance || held/reserveRatio <= a.Pool.limit-used {
		return nil
	}
	return fault.New(fault.OutOfMemory, "out of query memory: this needs more than %d MiB, and others hold %d of the %d MiB", held>>20, (used-held)>>20, a.Pool.limit>>20).
		WithHint("read, sort, join or group fewer rows at once, keep transactions small, or raise --query-memory")
}

// Held returns the bytes that the account has taken.
func (a *Account) Held() int { return int(a.held.Load()) }

// Meter returns a function that follows the size of one thing as it changes.
func (a *Account) Meter() func(bytes int) error {
	last := 0
	return func(bytes int) error {
		more := bytes - last
		last = bytes
		return a.Take(more)
	}
}

// Close gives back all that was taken.
func (a *Account) Close() { a.Pool.used.Add(-a.held.Swap(0)) }
