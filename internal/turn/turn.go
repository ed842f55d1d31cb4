// Package turn has the lock for what may be held through a wait on other processes.
package turn

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Lock is a [sync.RWMutex] that is given in the order of asking. A wait for it, unlike one
// for a mutex, lets the clock of [testing/synctest] move, so a test can sit out an outage.
type Lock struct {
	once  sync.Once
	slots *semaphore.Weighted
}

const all = math.MaxInt64

func (l *Lock) semaphore() *semaphore.Weighted {
	l.once.Do(func() { l.slots = semaphore.NewWeighted(all) })
	return l.slots
}

func (l *Lock) take(slots int64) {
	_ = l.semaphore().Acquire(context.Background(), slots) // only the context could fail it
}

// Lock takes the lock alone.
func (l *Lock) Lock() { l.take(all) }

// TryLock takes the lock alone, unless it would have to wait.
func (l *Lock) TryLock() bool { return l.semaphore().TryAcquire(all) }

// Unlock undoes either.
func (l *Lock) Unlock() { l.slots.Release(all) }

// RLock shares the lock.
func (l *Lock) RLock() { l.take(1) }

// RUnlock undoes that.
func (l *Lock) RUnlock() { l.slots.Release(1) }
