// Package disk stands between Pebble and the file system. Pebble ends the process if it
// cannot write its log, and takes damage near a log's end for a crash. Here
//
//   - a write that finds the disk full waits for room, and meanwhile [Disk.Room] fails;
//   - any other failure to write freezes the directory as a crash would, and Pebble is
//     told nothing, so that it can still be read and closed;
//   - a seal records how much of each log has been synced, and its checksum.
package disk

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
)

const (
	// reserve is the room that commits leave, for the work that they set off.
	reserve = 8 << 20
	// retryEvery is how soon a write is tried again. Failed compactions wait ten times as long.
	retryEvery = 100 * time.Millisecond
)

// Disk is the file system of one store. Paths outside its directory pass through.
type Disk struct {
	vfs.FS
	dir  string
	seal seal

	failure atomic.Pointer[error]
	// spare has the tables that were written after a failure.
	spare *vfs.MemFS
	// busy counts the calls that Pebble must be able to finish.
	busy atomic.Int32
	// recovered is set once only a backup reads logs.
	recovered atomic.Bool
	// unflushed is about how many logged bytes have yet to be written again, in tables.
	unflushed atomic.Int64
	// patient is set while writes may wait for room.
	patient atomic.Bool
	// recyclingDisabled makes [Disk.ReuseForWrite] free the old log's space.
	recyclingDisabled atomic.Bool
	// These are times since opened: a little after a write last waited for room, and after
	// a compaction was last given up.
	opened                   time.Time
	stuckUntil, crowdedUntil atomic.Int64
	// stuckWith is the room that the system reported as that write waited.
	stuckWith atomic.Int64
}

// New checks a directory against its seal.
func New(files vfs.FS, dir string) (*Disk, error) {
	d := &Disk{FS: files, dir: dir, spare: vfs.NewMem(), opened: time.Now()}
	if err := d.spare.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return d, d.seal.load(files, dir)
}

// HasData reports whether a directory has logs or tables, and so must hold a whole store.
func HasData(files vfs.FS, dir string) (bool, error) {
	names, err := files.List(dir)
	return slices.ContainsFunc(names, func(name string) bool { return isLog(name) || isTable(name) }), err
}

func isTable(name string) bool { return strings.HasSuffix(name, ".sst") }

// Opened says that Pebble has recovered.
func (d *Disk) Opened() {
	d.recovered.Store(true)
	d.patient.Store(true)
}

// Flushed says that some bytes of the logs are now in tables.
func (d *Disk) Flushed(bytes uint64) { d.unflushed.Add(-min(int64(bytes), d.unflushed.Load())) }

// SetLogRecycling sets whether a new log overwrites an obsolete one in place, as it does by
// default, or replaces it with an empty file.
func (d *Disk) SetLogRecycling(enabled bool) { d.recyclingDisabled.Store(!enabled) }

// Closing ends the waiting for room.
func (d *Disk) Closing() { d.patient.Store(false) }

// Close releases the seal.
func (d *Disk) Close() error { return d.seal.close() }

// Run calls into Pebble to write. If the disk has failed by the end, so has the call.
func (d *Disk) Run(write func() error) error {
	d.busy.Add(1)
	defer d.busy.Add(-1)
	err := write()
	if failure := d.Err(); failure != nil {
		return failure
	}
	return err
}

// Err returns the failure that froze the directory, if there was one.
func (d *Disk) Err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Fail freezes the directory.
func (d *Disk) Fail(err error) { d.failure.CompareAndSwap(nil, new(Explain(err))) }

// Explain gives an error of the system's a code, unless it has one.
func Explain(err error) error {
	if _, known := errors.AsType[*fault.Error](err); known {
		return err
	} else if isFull(err) {
		return fault.New(fault.DiskFull, "the disk is full: %v", err)
	}
	return fault.New(fault.IO, "%v", err)
}

// A kind of file says what is done when it cannot be written.
type kind uint8

const (
	// vital is for all that Pebble cannot do without. It hears of no failure.
	vital kind = iota
	// flushed and compacted tables are made again after an error. The second are given up
	// on a full disk, since that frees their room.
	flushed
	compacted
)

// change does something to the directory, unless that is frozen.
func (d *Disk) change(k kind, do func() error) error {
	for d.Err() == nil {
		switch err := do(); {
		case err == nil:
			return nil
		case !isFull(err) || !d.patient.Load():
			d.Fail(err)
		case k == compacted:
			d.crowdedUntil.Store(int64(time.Since(d.opened) + 20*retryEvery))
			return err
		default:
			d.stuckWith.Store(d.available())
			d.stuckUntil.Store(int64(time.Since(d.opened) + 3*retryEvery))
			time.Sleep(retryEvery)
		}
	}
	if k == vital {
		return nil
	}
	return d.Err()
}

func (d *Disk) owns(name string) bool { return name == d.dir || d.PathDir(name) == d.dir }

// Create is as in [vfs.FS].
func (d *Disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.create(name, category, func() (vfs.File, error) { return d.FS.Create(name, category) })
}

// ReuseForWrite is as in [vfs.FS].
func (d *Disk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.create(name, category, func() (vfs.File, error) {
		if err := d.seal.forget(d.PathBase(old)); err != nil {
			return nil, err
		}
		if !d.recyclingDisabled.Load() {
			return d.FS.ReuseForWrite(old, name, category)
		}
		// The old log is gone already if this is a retry.
		if err := d.FS.Remove(old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return d.FS.Create(name, category)
	})
}

func (d *Disk) create(name string, category vfs.DiskWriteCategory, open func() (vfs.File, error)) (vfs.File, error) {
	if !d.owns(name) {
		return open()
	}
	d.syncBefore(name)
	f := &file{disk: d}
	switch base := d.PathBase(name); {
	case category == "pebble-compaction":
		f.kind = compacted
		d.rest()
	case isTable(base):
		f.kind = flushed
	case isLog(base) || strings.HasPrefix(base, "MANIFEST-"):
		f.log = &synced{Name: base}
	}
	err := d.change(f.kind, func() (err error) {
		f.File, err = open()
		return err
	})
	switch {
	case d.Err() == nil && err != nil:
		return nil, err
	case f.File != nil:
		return f, nil
	case f.kind != vital && d.busy.Load() == 0:
		time.Sleep(retryEvery) // Pebble tries again at once
		return nil, err
	}
	spare, err := d.spare.Create(name, category)
	if f.File = spare; f.kind == vital {
		return f, err
	}
	return spare, err
}

// Open is as in [vfs.FS].
func (d *Disk) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasPrefix(d.PathBase(name), "OPTIONS-") {
		// It has no checksum, and nothing in it is needed.
		return vfs.NewMemFile(nil), nil
	}
	if d.Err() != nil {
		if f, err := d.spare.Open(name); err == nil {
			return f, nil
		}
	}
	f, err := d.FS.Open(name, options...)
	if err == nil && isLog(name) && d.recovered.Load() {
		// The rest may change as it is copied.
		return d.seal.open(d.PathBase(name), f), nil
	}
	return f, err
}

// OpenDir is as in [vfs.FS].
func (d *Disk) OpenDir(name string) (vfs.File, error) {
	f, err := d.FS.OpenDir(name)
	if err != nil || !d.owns(name) {
		return f, err
	}
	return &file{File: f, disk: d}, nil
}

// Remove is as in [vfs.FS]. Pebble minds no failure of it.
func (d *Disk) Remove(name string) error {
	if !d.owns(name) {
		return d.FS.Remove(name)
	} else if d.Err() != nil {
		_ = d.spare.Remove(name) // if it is there
		return nil
	} else if err := d.seal.forget(d.PathBase(name)); err != nil {
		return err
	}
	return d.FS.Remove(name)
}

// Rename is as in [vfs.FS].
func (d *Disk) Rename(from, to string) error {
	if !d.owns(to) {
		return d.FS.Rename(from, to)
	}
	return d.change(vital, func() error { return d.FS.Rename(from, to) })
}

// Link fails, so that a backup shares no bytes with its original.
func (d *Disk) Link(string, string) error { return errors.ErrUnsupported }

// Unwrap is as in [vfs.FS].
func (d *Disk) Unwrap() vfs.FS { return d.FS }
