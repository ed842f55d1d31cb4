package state

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
)

// Backup copies the store, as of one commit, to a directory that has no store. Writes go
// on meanwhile. The copy appears only once finish, which is given its directory, has succeeded.
func (s *Store) Backup(dest string, finish func(dir string) error) error {
	if s.disk == nil {
		return fault.New(fault.Unsupported, "a database in memory cannot be backed up")
	}
	return backup(dest, finish, func(path string) error {
		if err := s.Stuck(); err != nil {
			return err
		}
		// After a failure the files lack what Pebble thinks they have.
		return s.disk.Run(func() error { return s.db.Checkpoint(path) })
	})
}

// Backup is [Store.Backup] for a store that is not open. It changes nothing in dir.
func Backup(ctx context.Context, dir, dest string, finish func(dir string) error) error {
	from, err := existing(dir)
	if err != nil {
		return err
	}
	held, err := lock(vfs.Default, from)
	if err != nil {
		return fault.Within(err, "cannot read data directory %q", dir)
	}
	defer held.Close()
	return backup(dest, finish, func(path string) error {
		entries, err := os.ReadDir(from)
		err = cmp.Or(err, os.Mkdir(path, 0o700))
		for _, entry := range entries {
			// To close the lock's file would release it.
			if name := entry.Name(); err == nil && !entry.IsDir() && name != "LOCK" {
				err = cmp.Or(vfs.Copy(vfs.Default, filepath.Join(from, name), filepath.Join(path, name)), ctx.Err())
			}
		}
		return cmp.Or(err, syncDir(path))
	})
}

func backup(dest string, finish, copyTo func(string) error) (err error) {
	if err := files.RejectURL(dest); err != nil {
		return fault.Within(err, "cannot back up")
	}
	defer func() {
		if err != nil && !errors.Is(err, context.Canceled) {
			err = fault.Within(explain(err), "cannot back up to %q", dest)
		}
	}()
	if err := makeDurably(dest); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dest, folder)); err == nil {
		return fault.New(fault.DuplicateFile, "it holds a database already")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	unfinished, err := os.MkdirTemp(dest, "unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(unfinished)
	// Pebble's own folders may be read by anyone.
	path := filepath.Join(unfinished, folder)
	if err := cmp.Or(copyTo(path), os.Chmod(path, 0o700)); err != nil {
		return err
	}
	if err := finish(unfinished); err != nil {
		return err
	}
	if err := os.Rename(path, filepath.Join(dest, folder)); err != nil {
		return err
	}
	return syncDir(dest)
}
