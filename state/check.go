package state

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/state/internal/disk"
)

// LittleMemory is enough for a store that is read through once.
const LittleMemory = 64 << 20

// OpenToRead opens a store that exists, and changes nothing in it: a batch, such as
// one that would tidy up after a crash, does nothing.
func OpenToRead(dir string) (*Store, error) {
	path, err := existing(dir)
	if err != nil {
		return nil, err
	}
	s, err := (&Store{readOnly: true}).openOn(vfs.Default, path, LittleMemory)
	if err != nil {
		return nil, fault.Within(err, "cannot open data directory %q", dir)
	}
	return s, nil
}

// existing is [prepare] for a directory that must hold a store.
func existing(dir string) (string, error) {
	if err := files.RejectURL(dir); err != nil {
		return "", fault.Within(err, "cannot read the data directory")
	}
	switch found, err := disk.HasData(vfs.Default, filepath.Join(dir, folder)); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", explain(err)
	case !found:
		return "", fault.New(fault.UndefinedFile, "there is no database in %q", dir)
	}
	return prepare(dir)
}

// Verify checks the checksum of every block of every table, and names each file that
// fails. Opening has checked the logs and the manifest.
func (s *Store) Verify(ctx context.Context) (damage []error) {
	levels, err := s.db.SSTables()
	if err != nil {
		return []error{explain(err)}
	}
	var names []string
	for _, table := range slices.Concat(levels...) {
		names = append(names, table.BackingSSTNum.String()+".sst")
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if ctx.Err() != nil {
			return append(damage, ctx.Err())
		} else if err := s.verifyTable(ctx, name); err != nil {
			damage = append(damage, damagedFile(name, err))
		}
	}
	if damage == nil {
		// This finds keys out of order, but passes over a table whose first block it cannot read.
		if err := s.db.CheckLevels(nil); err != nil {
			return []error{explain(err)}
		}
	}
	return damage
}

func (s *Store) verifyTable(ctx context.Context, name string) error {
	file, err := s.disk.Open(s.disk.PathJoin(s.path, name))
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	reader, err := sstable.NewReader(ctx, readable, s.tables)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(reader.ValidateBlockChecksums(), reader.Close())
}
