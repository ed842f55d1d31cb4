package file

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/format"
)

// rotation is what logrotate and its like add to a name: a number or a date.
var rotation = regexp.MustCompile(`(\.\d+|[.-]\d{4}[\d._T-]*)(\.gz|\.zst)?$`)

// unrotated returns the path that a file had before rotation, or else the one that it has.
func unrotated(path string) string {
	if name := strings.TrimSuffix(strings.TrimSuffix(path, ".gz"), ".zst"); strings.TrimRight(name, "0123456789") == name {
		return path
	}
	return rotation.ReplaceAllString(path, "")
}

// isDraft reports whether a name is of the kind that programs give what is not data, or not yet.
func isDraft(name string) bool {
	return name[0] == '.' || name[0] == '_' || slices.Contains([]string{".tmp", ".part", ".partial", ".crdownload", ".filepart"}, filepath.Ext(name))
}

// lister finds the files that a path leads to.
type lister struct {
	dir  files.Dir
	path string

	mu sync.Mutex
	// known spares a file that has not changed from being opened.
	known map[string]*entry
}

// place divides the path into a directory and a name, either of which may be a pattern.
func (l *lister) place() (dir, name string, single bool, err error) {
	info, err := l.dir.Stat(l.path)
	switch {
	case err == nil && info.IsDir():
		return l.path, "*", false, nil
	case err == nil && !info.Mode().IsRegular():
		return "", "", false, fault.New(fault.WrongObject, "%q is not a regular file", l.path)
	case fault.Is(err, fault.Denied):
		return "", "", false, err
	}
	dir, name = filepath.Dir(l.path), filepath.Base(l.path)
	if _, bad := filepath.Match(name, ""); bad != nil && err != nil {
		return "", "", false, fault.New(fault.BadParameter, "%q is not a valid pattern", l.path)
	}
	// A directory that has gone, as an unmounted one has, is not one whose files were all deleted.
	root := dir
	for _, err = l.dir.Stat(root); err != nil && files.IsPattern(root); _, err = l.dir.Stat(root) {
		root = filepath.Dir(root)
	}
	if name == "**" {
		dir, name = l.path, "*"
	}
	return dir, name, root == dir && (info != nil || !files.IsPattern(name)), files.Explain("read", root, err)
}

// beside returns all the paths in a directory, or in those that match it.
func (l *lister) beside(dir string) ([]string, error) {
	file, err := l.dir.Open(dir)
	if err != nil && files.IsPattern(dir) {
		return l.dir.Glob(filepath.Join(dir, "*"))
	} else if err != nil {
		return nil, files.Explain("read", dir, err)
	}
	defer file.Close()
	paths, err := file.Readdirnames(-1)
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths, files.Explain("read", dir, err)
}

// list returns the files that the path leads to and those that they were rotated to,
// oldest first. With strays it adds the others in the same directories.
func (l *lister) list(strays bool) (entries []*entry, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	dir, pattern, single, err := l.place()
	if err != nil {
		return nil, err
	}
	paths, err := l.beside(dir)
	if err != nil {
		return nil, err
	}
	matches := func(name string) bool {
		matched, _ := filepath.Match(pattern, name)
		return name == pattern || matched && !single && (name[:1] == pattern[:1] || !isDraft(name))
	}
	known, places := make(map[string]*entry, len(l.known)), make(map[uint64]int, len(l.known))
	for _, path := range paths {
		name, e := filepath.Base(path), l.known[path]
		if stray := !matches(name) && (name[0] == '.' && pattern[0] != '.' || !matches(unrotated(name))); strays || !stray {
			if e, err = l.refresh(e, path, stray); err != nil && !stray && !errors.Is(err, fs.ErrNotExist) {
				return nil, files.Explain("read", path, err)
			} else if e != nil {
				// A link gives a file two names, and so can a rename during the listing.
				if i, twice := places[e.inode]; !twice || !os.SameFile(e.info, entries[i].info) {
					places[e.inode], entries = len(entries), append(entries, e)
				} else if !e.stray {
					entries[i] = e
				}
			}
		}
		known[path] = e
	}
	l.known = known
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), strings.Compare(a.path, b.path))
	})
	return entries, nil
}

func (l *lister) refresh(old *entry, path string, stray bool) (*entry, error) {
	info, err := l.dir.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	} else if old != nil && os.SameFile(info, old.info) && info.Size() == old.size && info.ModTime().Equal(old.info.ModTime()) {
		return old, nil
	}
	e, err := look(l.dir, path)
	if e != nil {
		// A rename changes no time in the file.
		if e.stray = stray; l.known != nil && !e.compressed {
			e.since = time.Now()
		}
	}
	return e, err
}

func byPath(entries []*entry) map[string]*entry {
	paths := make(map[string]*entry, len(entries))
	for _, e := range entries {
		paths[e.path] = e
	}
	return paths
}

// originals returns the paths that rotation could have made another from: for app-1.log.gz,
// app-1.log, app.log and so on.
func originals(path string) (paths []string) {
	extension := filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(path, ".gz"), ".zst"))
	for i := len(path) - len(filepath.Base(path)) + 1; i < len(path); i++ {
		if c := path[i]; c == '.' || c == '-' || c == '_' {
			paths = append(paths, path[:i], path[:i]+extension)
		}
	}
	return slices.DeleteFunc(paths, func(original string) bool { return original == path })
}

// isCopy reports whether a file is named after another, and has only what that one starts
// with. It is then on its way to taking the other's place.
func (l *lister) isCopy(e *entry, paths map[string]*entry) bool {
	return slices.ContainsFunc(originals(e.path), func(path string) bool {
		original := paths[path]
		if original == nil || original.stray || original.compressed {
			return false
		} else if n := min(e.length, original.length); !bytes.Equal(e.head[:n], original.head[:n]) {
			return false
		}
		// While either is changing under us, the safe answer is yes.
		sample, err := l.readSample(e)
		if err != nil {
			return true
		}
		theirs, err := l.before(original, sample.end)
		return err != nil || bytes.Equal(sample.data, theirs)
	})
}

// maxSampleOffset bounds how much of a compressed file is decompressed for its [contentSample].
// It is past any CSV header, which different files may share.
const maxSampleOffset = 2 * decode.HeadBytes

// contentSample is up to checkBytes of a file's decompressed content, which end at offset end.
type contentSample struct {
	data []byte
	end  int64
}

// readSample returns the last bytes of e's content, or if e is compressed, the last before maxSampleOffset.
func (l *lister) readSample(e *entry) (*contentSample, error) {
	if !e.compressed {
		data, err := l.before(e, e.size)
		return &contentSample{data: data, end: e.size}, err
	}
	if sample := e.sample.Load(); sample != nil {
		return sample, nil
	}
	o, err := l.open(e)
	if err != nil {
		return nil, err
	}
	defer o.file.Close()
	var data []byte
	content, err := o.content(0)
	if err == nil {
		defer content.Close()
		data, err = take(content, maxSampleOffset)
	}
	// A truncated or corrupt stream is sampled as far as it decompresses.
	if fault.Is(err, fault.IO) {
		return nil, err
	}
	sample := &contentSample{data: bytes.Clone(data[max(len(data)-checkBytes, 0):]), end: int64(len(data))}
	e.sample.Store(sample)
	return sample, nil
}

// overtaken reports whether a rotated file has moved on since it was listed. The same
// listing may then have it again, compressed.
func (l *lister) overtaken(e *entry) bool {
	if e.compressed || unrotated(e.path) == e.path {
		return false
	}
	info, err := l.dir.Stat(e.path)
	return err != nil || !os.SameFile(info, e.info)
}

func (l *lister) before(e *entry, at int64) ([]byte, error) {
	o, err := l.open(e)
	if err != nil {
		return nil, err
	}
	defer o.file.Close()
	data, err := o.before(at)
	return data, cmp.Or(err, o.intact())
}

// formatOf returns a file's format, or "" if nothing tells it.
func (in *input) formatOf(e *entry) string {
	paths := []string{e.path, unrotated(e.path)}
	if e.stray {
		paths = append(append(paths, originals(e.path)...), in.path)
	}
	found := in.opts.Format
	for i := 0; found == "" && i < len(paths); i++ {
		found, _ = format.Of(paths[i])
	}
	return found
}
