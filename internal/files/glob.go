package files

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/weir/weir/internal/fault"
)

// IsPattern reports whether a path has wildcards.
func IsPattern(path string) bool { return strings.ContainsAny(path, "*?[") }

// Glob returns the files that match a pattern, in order of name. As in a shell, **
// is any number of directories, and no wildcard matches a leading dot. Unlike
// [filepath.Glob], it fails on a directory that it cannot read.
func (d Dir) Glob(pattern string) ([]string, error) {
	if err := RejectURL(pattern); err != nil {
		return nil, err
	}
	parts := strings.SplitAfter(filepath.ToSlash(pattern), "/")
	fixed := slices.IndexFunc(parts, IsPattern)
	if fixed < 0 {
		fixed = len(parts)
	}
	paths, err := d.glob(nil, filepath.Clean(strings.Join(parts[:fixed], "")), parts[fixed:])
	if errors.Is(err, filepath.ErrBadPattern) {
		return nil, fault.New(fault.BadParameter, "%q is not a valid pattern", pattern)
	}
	slices.Sort(paths)
	return slices.Compact(paths), Explain("read", pattern, err)
}

// glob adds to paths the files that the parts of a pattern lead to from path.
func (d Dir) glob(paths []string, path string, parts []string) ([]string, error) {
	info, err := d.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return paths, nil
	case err != nil, info.IsDir() == (len(parts) == 0):
		return paths, err
	case len(parts) == 0:
		return append(paths, path), nil
	}
	part, rest := strings.TrimSuffix(parts[0], "/"), parts[1:]
	if !IsPattern(part) {
		return d.glob(paths, filepath.Join(path, part), rest)
	}
	dir, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	entries, err := dir.ReadDir(-1)
	if dir.Close(); err == nil && part == "**" && len(rest) > 0 {
		paths, err = d.glob(paths, path, rest)
	}
	for _, entry := range entries {
		var matches bool
		if err == nil {
			matches, err = filepath.Match(part, entry.Name())
		}
		switch next := filepath.Join(path, entry.Name()); {
		case !matches, entry.Name()[0] == '.' && part[0] != '.':
		case part == "**" && entry.IsDir(): // not a link, which could lead in a circle
			paths, err = d.glob(paths, next, parts)
		case part != "**" || len(rest) == 0:
			paths, err = d.glob(paths, next, rest)
		}
	}
	return paths, err
}
