package state

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/state/internal/disk"
)

// folder is Pebble's, within a data directory.
const folder = "state"

// Store is an open database. It is safe for concurrent use.
type Store struct {
	// AfterWrite, if set before any batch, is called after each [Batch.Write], so that a
	// simulation can cut the power between two of them.
	AfterWrite func()

	db   *pebble.DB
	lock *pebble.Lock
	// disk is nil if nothing is kept, so that nothing needs logging.
	disk     *disk.Disk
	path     string
	readOnly bool
	tables   sstable.ReaderOptions

	reclaimer reclaimer
}

// Open opens or creates the store in a directory, or in memory if dir is empty.
// Its caches and buffers take about the given number of bytes.
func Open(dir string, memory int64) (*Store, error) {
	if dir == "" {
		s := new(Store)
		return s, s.open(&pebble.Options{FS: vfs.NewMem(), DisableWAL: true}, "", memory)
	}
	if err := files.RejectURL(dir); err != nil {
		return nil, fault.Within(err, "cannot open the data directory")
	}
	path, err := prepare(dir)
	if err != nil {
		return nil, fault.New(fault.IO, "cannot open data directory %q: %v", dir, err)
	}
	s, err := OpenOn(vfs.Default, path, memory)
	if err != nil {
		return nil, fault.Within(err, "cannot open data directory %q", dir)
	}
	return s, nil
}

// OpenOn opens the store in a folder of any file system, such as one that simulates faults.
func OpenOn(fileSystem vfs.FS, path string, memory int64) (*Store, error) {
	return new(Store).openOn(fileSystem, path, memory)
}

func (s *Store) openOn(fileSystem vfs.FS, path string, memory int64) (_ *Store, err error) {
	marked, err := checkFormat(fileSystem, path)
	if err != nil {
		return nil, err
	}
	if s.lock, err = lock(fileSystem, path); err != nil {
		return nil, err
	}
	options := &pebble.Options{Lock: s.lock, ReadOnly: s.readOnly}
	// Pebble would take a store that has lost its manifest's marker for none, and empty it.
	if options.ErrorIfNotExists, err = disk.HasData(fileSystem, path); err == nil {
		s.disk, err = disk.New(fileSystem, path)
	}
	if err == nil && !marked && !s.readOnly {
		err = markFormat(fileSystem, path)
	}
	if err == nil {
		options.FS, s.path = s.disk, path
		err = s.disk.Run(func() error { return s.open(options, path, memory) })
	}
	if err != nil {
		_ = s.Close() // it has the same error, or none
		return nil, explain(err)
	}
	s.disk.Opened()
	return s, nil
}

func lock(fileSystem vfs.FS, path string) (*pebble.Lock, error) {
	held, err := pebble.LockDirectory(path, fileSystem)
	if _, unreachable := errors.AsType[*fs.PathError](err); unreachable {
		return nil, explain(err)
	} else if err != nil {
		return nil, fault.New(fault.InUse, "it is in use by another weir").WithHint("only one may have it open at a time")
	}
	return held, nil
}

// prepare makes Pebble a folder of its own, as it deletes files whose names look
// like its own. The path is canonical because, within a process, its lock goes
// by name.
func prepare(dir string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, folder))
	if err != nil {
		return "", err
	}
	if err := makeDurably(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// makeDurably is MkdirAll that syncs each new entry, so that a power cut cannot
// take the folder, and the commits in it.
func makeDurably(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDurably(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := vfs.Default.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s *Store) open(options *pebble.Options, path string, memory int64) (err error) {
	options.Logger, options.FormatMajorVersion = quiet{pebble.DefaultLogger}, pebble.FormatTableFormatV6
	options.CacheSize, options.MemTableSize = memory/2, uint64(min(max(memory/4, 1<<20), 32<<20))
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	// Deleted ranges take room, and slow reads, until they reach a table.
	options.FlushDelayDeleteRange = 10 * time.Second
	if s.disk != nil {
		options.EventListener = &pebble.EventListener{
			// Left to itself, Pebble ends the process.
			DataCorruption: func(info pebble.DataCorruptionInfo) { s.disk.Fail(damagedFile(info.Path, info.Details)) },
			FlushEnd: func(info pebble.FlushInfo) {
				if info.Err == nil {
					s.disk.Flushed(info.InputBytes)
				}
			},
		}
	}
	options.EnsureDefaults()
	s.tables = options.MakeReaderOptions()
	s.db, err = pebble.Open(path, options)
	return err
}

// Close closes the store, once every snapshot has been closed.
func (s *Store) Close() (err error) {
	if s.Closing(); s.db != nil {
		err = s.write(func() error {
			s.reclaimer.stop()
			return s.db.Close()
		})
	}
	if s.disk != nil {
		err = errors.Join(err, s.disk.Close())
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// Closing makes a write fail, where it would wait for room on a full disk.
func (s *Store) Closing() {
	if s.disk != nil {
		s.disk.Closing()
	}
}

// Room returns an error with code 53100 if the disk may be too full for some more bytes.
// A batch that is applied even so waits for room.
func (s *Store) Room(bytes int) error {
	if s.disk == nil {
		return nil
	}
	return s.disk.Room(bytes)
}

// Stuck is the part of [Store.Room] that costs nothing: whether a batch is waiting.
func (s *Store) Stuck() error {
	if s.disk == nil {
		return nil
	}
	return s.disk.Stuck()
}

// Err returns why the store takes no more writes, if it does not.
func (s *Store) Err() error {
	if s.disk == nil {
		return nil
	}
	return s.disk.Err()
}

func (s *Store) write(do func() error) error {
	if s.disk == nil {
		return do()
	}
	return s.disk.Run(do)
}

// Definitions returns the catalog's entries, in order of name.
func (s *Store) Definitions() (definitions [][]byte, err error) {
	err = s.scan([]byte{catalogPrefix}, nil, func(_, value []byte) error {
		definitions = append(definitions, append([]byte(nil), value...))
		return nil
	})
	return definitions, err
}

// scan visits the keys with a prefix from some key on, and gives them without it.
func (s *Store) scan(prefix, from []byte, visit func(key, value []byte) error) error {
	it, err := s.db.NewIter(within(prefix))
	if err != nil {
		return explain(err)
	}
	for it.SeekGE(slices.Concat(prefix, from)); it.Valid(); it.Next() {
		var value []byte
		if value, err = it.ValueAndErr(); err != nil {
			err = explain(err)
			break
		}
		if err = visit(it.Key()[len(prefix):], value); err != nil {
			break
		}
	}
	return cmp.Or(err, explain(it.Close()))
}

// quiet drops Pebble's routine messages, which are not the user's concern.
type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}

// explain gives an error of Pebble's, or of the system's, a code.
func explain(err error) error {
	switch _, known := errors.AsType[*fault.Error](err); {
	case err == nil || known:
		return err
	case pebble.ExtractDataCorruptionInfo(err) != nil:
		info := pebble.ExtractDataCorruptionInfo(err)
		return damagedFile(info.Path, info.Details)
	case pebble.IsCorruptionError(err), errors.Is(err, pebble.ErrDBDoesNotExist), errors.Is(err, pebble.ErrDBNotPristine):
		return fault.New(fault.Corrupt, "a stored file is damaged or missing: %v", err).WithHint("restore a backup")
	}
	return disk.Explain(err)
}

func damagedFile(path string, cause error) error {
	return fault.New(fault.Corrupt, "the file %s/%s is damaged: %v", folder, filepath.Base(path), cause).WithHint("restore a backup")
}

func damaged(what string) error { return fault.New(fault.Corrupt, "a stored %s is damaged", what) }
