package decode

import (
	"sync/atomic"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/format"
)

// Open is [Read] for the file at a path, or for all that match it as a pattern,
// one after another. Each has its own format, header and order of columns.
func Open(dir files.Dir, path string, declared column.Schema, wanted []int, opts Options) (*File, error) {
	paths, err := Paths(dir, path)
	if err != nil {
		return nil, err
	}
	opts.Currencies = new(format.Currencies)
	all := &File{path: path, done: new(atomic.Int64)}
	for _, path := range paths {
		info, err := dir.Stat(path)
		if err != nil {
			return nil, files.Explain("read", path, err)
		}
		all.size += info.Size()
	}
	open := func(path string) (*File, error) {
		f, err := openPath(dir, path)
		if err != nil {
			return nil, err
		}
		f.done = all.done
		return f.begin(declared, wanted, opts)
	}
	if len(paths) == 1 {
		return open(paths[0])
	}
	all.parts = func(yield func(column.Stream, error) bool) {
		for _, path := range paths {
			f, err := open(path)
			if err != nil {
				yield(nil, err)
				return
			}
			if !all.include(f, yield) {
				return
			}
		}
	}
	return all, nil
}

// Paths returns the files that a path stands for: itself if it exists or is no
// pattern, and else at least one that matches it.
func Paths(dir files.Dir, path string) ([]string, error) {
	if _, err := dir.Stat(path); err == nil || !files.IsPattern(path) {
		return []string{path}, nil
	}
	paths, err := dir.Glob(path)
	if err == nil && len(paths) == 0 {
		err = fault.New(fault.IO, "no file matches %q", path)
	}
	return paths, err
}

// openPath returns a file that has not been read from.
func openPath(dir files.Dir, path string) (*File, error) {
	file, err := dir.Open(path)
	if err != nil {
		return nil, files.Explain("read", path, err)
	}
	f := &File{path: path, source: file, done: new(atomic.Int64)}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		f.size = info.Size()
	}
	f.closers = append(f.closers, file)
	return f, nil
}

// include yields another file's parts. It closes that file when the last of them is
// read, so that a pattern may match more files than a process can hold open.
func (f *File) include(other *File, yield func(column.Stream, error) bool) bool {
	f.closers = append(f.closers, other)
	f.included = append(f.included, other)
	var users atomic.Int32
	leave := func() {
		if users.Add(-1) == 0 {
			other.Close()
		}
	}
	users.Add(1)
	defer leave()
	for part, err := range other.parts {
		users.Add(1)
		if !yield(func(yield func(*column.Batch, error) bool) { defer leave(); part(yield) }, err) || err != nil {
			return false
		}
	}
	other.parts = nil
	return true
}
