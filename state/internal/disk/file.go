package disk

import (
	"hash/crc32"
	"runtime"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const isWindows = runtime.GOOS == "windows"

// file is one that Pebble writes from start to end, or its directory.
type file struct {
	vfs.File
	disk *Disk
	kind kind

	mu sync.Mutex
	// log is what has been written, if the file is in the seal.
	log *synced
}

func (f *file) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.log != nil {
		f.log.Length, f.log.Sum = f.log.Length+int64(len(p)), crc32.Update(f.log.Sum, castagnoli, p)
		if isLog(f.log.Name) {
			f.disk.unflushed.Add(int64(len(p)))
		}
	}
	rest := p
	err := f.disk.change(f.kind, func() error {
		n, err := f.File.Write(rest)
		rest = rest[max(n, 0):]
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// Preallocate is only advice. Pebble asks it for each log, however small, so it needs room to spare.
func (f *file) Preallocate(offset, length int64) error {
	if f.disk.Err() == nil && f.disk.available() > 32*length {
		_ = f.File.Preallocate(offset, length)
	}
	return nil
}

// once is for what must not be tried again, even on a full disk: after a failed sync
// the system may have dropped the bytes, and then report success.
func (f *file) once(do func() error) error {
	return f.disk.change(f.kind, func() error {
		err := do()
		if err != nil && (f.kind != compacted || !isFull(err)) {
			f.disk.Fail(err)
		}
		return err
	})
}

func (f *file) sync(do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.once(do)
	if f.log != nil && f.disk.Err() == nil {
		f.disk.seal.record(*f.log)
	}
	return err
}

func (f *file) Sync() error     { return f.sync(f.File.Sync) }
func (f *file) SyncData() error { return f.sync(f.File.SyncData) }

func (f *file) SyncTo(length int64) (whole bool, err error) {
	err = f.once(func() (err error) {
		whole, err = f.File.SyncTo(length)
		return err
	})
	// Pebble would leave out its next sync, and the seal would miss it.
	return whole && f.log == nil, err
}

func (f *file) Close() error {
	err := f.File.Close()
	return f.once(func() error { return err })
}
