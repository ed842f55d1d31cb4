package disk

import (
	"cmp"
	"errors"
	"math"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Room fails if the disk may not take some more bytes.
func (d *Disk) Room(bytes int) error {
	if d.available() < 2*int64(bytes)+d.unflushed.Load()+reserve {
		return errFull()
	}
	// With no compactions, Pebble would soon make writes wait.
	return cmp.Or(d.Stuck(), d.fullUntil(&d.crowdedUntil))
}

// CanFlush reports whether the disk has space to write the logged bytes as tables.
func (d *Disk) CanFlush() bool {
	const metadataBytes = 64 << 10
	return d.Stuck() == nil && d.available() >= d.unflushed.Load()+metadataBytes
}

// Stuck fails if a write is waiting for room.
func (d *Disk) Stuck() error {
	// If room has been made, the write is about to go on.
	if err := d.fullUntil(&d.stuckUntil); err != nil && d.available()-d.stuckWith.Load() < reserve {
		return err
	}
	return nil
}

// available is as much as can be, if the system does not say.
func (d *Disk) available() int64 {
	usage, err := d.GetDiskUsage(d.dir)
	if err != nil {
		return math.MaxInt64
	}
	return int64(min(usage.AvailBytes, math.MaxInt64))
}

func (d *Disk) fullUntil(t *atomic.Int64) error {
	if until := t.Load(); until != 0 && time.Since(d.opened) < time.Duration(until) {
		return errFull()
	}
	return nil
}

func errFull() error {
	return fault.New(fault.DiskFull, "the disk is full, so nothing was written").WithHint("writes are taken again once there is room")
}

func isFull(err error) bool {
	const windowsDiskFull = syscall.Errno(112)
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || isWindows && errors.Is(err, windowsDiskFull)
}

// rest delays a compaction soon after one was given up, since Pebble tries again at once.
func (d *Disk) rest() {
	for d.patient.Load() && time.Since(d.opened) < time.Duration(d.crowdedUntil.Load())-10*retryEvery {
		time.Sleep(retryEvery)
	}
}
