// Package files opens the paths that statements name, within the directory that
// the operator allows.
package files

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/internal/fault"
)

// Dir is where paths may lead. The zero Dir allows any. Its methods act as those
// of package os do, and fail with a [fault.Error] for a path that is not allowed.
type Dir struct {
	confined bool
	root     string
}

// Within allows only paths in root, where relative ones start. With "" it allows none.
func Within(root string) Dir { return Dir{true, root} }

// system is an [os.Root] or the whole host.
type system interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	MkdirAll(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
}

type host struct{}

func (host) Stat(name string) (fs.FileInfo, error)        { return os.Stat(name) }
func (host) Lstat(name string) (fs.FileInfo, error)       { return os.Lstat(name) }
func (host) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (host) Rename(from, to string) error                 { return os.Rename(from, to) }
func (host) Remove(name string) error                     { return os.Remove(name) }
func (host) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

// local returns the name that the root has for a path.
func (d Dir) local(path string) (string, error) {
	if err := RejectURL(path); err != nil {
		return "", err
	}
	if !d.confined {
		return path, nil
	}
	if d.root == "" {
		return "", fault.New(fault.Denied, "cannot use file %q: access to the server's files is off", path).
			WithHint(`send the data from the client, as psql's \copy does`)
	}
	name := path
	if root, err := filepath.Abs(d.root); err == nil && filepath.IsAbs(path) {
		name, _ = filepath.Rel(root, path)
	}
	if !filepath.IsLocal(name) {
		return "", outside(path)
	}
	return name, nil
}

// Anchor returns a path that leads to the same place from any working directory.
func (d Dir) Anchor(path string) (string, error) {
	name, err := d.local(path)
	if err != nil || d.confined {
		return name, err
	}
	return filepath.Abs(name)
}

func outside(path string) error {
	return fault.New(fault.Denied, "path %q leads outside the directory for files", path)
}

func (d Dir) use(path string, do func(s system, name string) error) error {
	name, err := d.local(path)
	if err != nil {
		return err
	}
	if !d.confined {
		return do(host{}, name)
	}
	root, err := os.OpenRoot(d.root)
	if err != nil {
		return err
	}
	defer root.Close()
	if err = do(root, name); err != nil {
		// Package os does not export its error for an escape, so ask for one.
		if _, escape := root.Lstat(".."); errors.Is(err, errors.Unwrap(escape)) {
			return outside(path)
		}
	}
	return err
}

// Open opens a file to read.
func (d Dir) Open(path string) (*os.File, error) { return d.OpenFile(path, os.O_RDONLY, 0) }

// OpenFile opens or creates a file.
func (d Dir) OpenFile(path string, flag int, perm fs.FileMode) (file *os.File, err error) {
	err = d.use(path, func(s system, name string) (err error) {
		file, err = s.OpenFile(name, flag, perm)
		return err
	})
	return file, err
}

// Stat describes a file, following links.
func (d Dir) Stat(path string) (info fs.FileInfo, err error) {
	err = d.use(path, func(s system, name string) (err error) {
		info, err = s.Stat(name)
		return err
	})
	return info, err
}

// MkdirAll makes a directory and its parents.
func (d Dir) MkdirAll(path string) error {
	return d.use(path, func(s system, name string) error { return s.MkdirAll(name, 0o777) })
}

// Rename moves a file.
func (d Dir) Rename(from, to string) error {
	to, err := d.local(to)
	if err != nil {
		return err
	}
	return d.use(from, func(s system, name string) error { return s.Rename(name, to) })
}

// Remove deletes a file.
func (d Dir) Remove(path string) error { return d.use(path, system.Remove) }

// Replace writes a file beside a path, syncs it, and then moves it there. After an
// error, whatever was at the path is still there.
func (d Dir) Replace(path string, write func(io.Writer) error) error {
	return Explain("write", path, d.use(path, func(s system, name string) error {
		mode := fs.FileMode(0o666)
		if old, err := s.Lstat(name); err == nil {
			// Renaming would put a file in the place of a device, a pipe or a link.
			if mode = old.Mode(); !mode.IsRegular() {
				return fault.New(fault.WrongObject, "%q is not a regular file", path)
			}
		}
		draft := name + "." + rand.Text()[:8] + ".tmp"
		file, err := s.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
		if err != nil {
			return err
		}
		defer s.Remove(draft) //nolint:errcheck // it is gone if all went well
		defer file.Close()
		w := bufio.NewWriterSize(file, 256<<10)
		if err := write(w); err != nil {
			return err
		}
		if err := w.Flush(); err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
		return s.Rename(draft, name)
	}))
}

// Explain words the system's failure to "read" or "write" a path for the user. It
// returns any other error as it is.
func Explain(verb, path string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.New(fault.IO, "could not %s file %q: %v", verb, path, e.Err)
	}
	return err
}
