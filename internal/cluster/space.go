package cluster

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/turn"
)

const (
	// minReserveBytes is the reserve of a cluster with no state. An eighth of the state's size is
	// added, so that half of the reserve holds the snapshots of two shares.
	minReserveBytes = 4 << 20
	// maxReleaseCount is how often one write may halve the reserve.
	maxReleaseCount = 3
	// releaseDelay is how long the backend's servers may take to count space as free.
	releaseDelay = 300 * time.Millisecond
)

// space tracks whether the backend's store is full. A full store refuses leases and barriers
// too, so the leader keeps a reserve in it. Once part of that has been released, the leader
// commits only deletions, and all members save snapshots so that the log can be trimmed.
// Writes resume when the reserve is whole again.
type space struct {
	// lock is held while the reserve changes.
	lock turn.Lock
	// isFull matters only in the member that has the lease.
	isFull atomic.Bool
	// snapshotPosition is the position that this member wants every snapshot to reach.
	snapshotPosition atomic.Uint64
	// stateBytes estimates the size of all snapshots.
	stateBytes atomic.Int64
}

func errStoreFull() error {
	return fault.New(fault.DiskFull, "the cluster's JetStream store is full, so nothing was written").
		WithHint("writes resume once the log has been trimmed; if they do not, DROP a view or raise JetStream's storage limit")
}

// setFull records that the store refused a write with the error cause, or with nil that the reserve is whole.
func (m *Member) setFull(cause error) {
	isFull := cause != nil
	if m.space.isFull.Swap(isFull) == isFull {
		return
	}
	if isFull {
		m.space.snapshotPosition.Store(m.Position())
		m.Log.Error("the cluster's store is full, so writes are refused", "error", cause)
	} else {
		m.Log.Info("the cluster's store has free space again")
	}
	wake(m.nudge)
}

// isStoreFull reports whether the leader refuses writes for lack of space.
func (m *Member) isStoreFull() bool {
	return slices.ContainsFunc(m.Members(), func(other About) bool { return other.Leads && other.StoreFull })
}

// refillReserve is the leader's check of whether the store is full.
func (m *Member) refillReserve(ctx context.Context) {
	m.space.lock.Lock()
	defer m.space.lock.Unlock()
	err := m.Backend.Reserve(ctx, minReserveBytes+m.space.stateBytes.Load()/8)
	if err == nil || fault.Is(err, fault.DiskFull) {
		m.setFull(err)
	}
}

// writeUsingReserve calls write, and while the store is too full for it, releases part of the
// reserve and calls it again.
func (m *Member) writeUsingReserve(ctx context.Context, write func() error) error {
	err := write()
	if !fault.Is(err, fault.DiskFull) {
		return err
	}
	m.space.lock.Lock()
	defer m.space.lock.Unlock()
	// A snapshot that does not fit fills the store only until it is discarded.
	sleep(ctx, releaseDelay/3)
	err = write()
	for i := 0; i < maxReleaseCount && fault.Is(err, fault.DiskFull); i++ {
		if term, _ := m.Term(); term != 0 {
			m.setFull(err)
		}
		_ = m.Backend.Release(ctx) // if it fails, so does write
		sleep(ctx, releaseDelay)
		err = write()
	}
	return err
}

// discardRefusedWrite deletes what was staged for a commit that the store refused with the error cause.
func (m *Member) discardRefusedWrite(cause error) {
	m.space.lock.Lock()
	defer m.space.lock.Unlock()
	m.setFull(cause)
	_ = m.Backend.DiscardStaged(m.ctx) // or else the next trim deletes it
	_ = m.Backend.Release(m.ctx)       // or else the next write that needs the space does
}

// requestSnapshotsAfterDrop releases space for snapshots that leave out what has just been deleted.
func (m *Member) requestSnapshotsAfterDrop() {
	_ = m.Backend.Release(m.ctx) // the snapshots may fit even so
	m.space.snapshotPosition.Store(m.Position())
	wake(m.nudge)
}

// addBarrier is [Backend.Mark], which may use the reserve.
func (m *Member) addBarrier(ctx context.Context, barrier string) (position uint64, err error) {
	err = m.writeUsingReserve(ctx, func() (err error) {
		position, err = m.Backend.Mark(ctx, barrier)
		return err
	})
	if err != nil && !fault.Is(err, fault.DiskFull) {
		return 0, unavailable("the cluster's log cannot be reached: %v", err)
	}
	return position, err
}
