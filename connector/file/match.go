package file

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
)

// A listing can miss a file that is being renamed, so a file is gone only when it has
// been missing from goneListings in a row, and for goneAfter.
const (
	goneListings = 3
	goneAfter    = 500 * time.Millisecond
)

// match finds tracks among entries, and returns the track of each that has one. It prefers
// the same inode, as after a rename, to the same content, as in a copy.
func (l *lister) match(tracks []*track, entries []*entry) (found map[*entry]*track, missing []*track, _ error) {
	found = make(map[*entry]*track, len(tracks))
	inodes := make(map[uint64][]*entry, len(entries))
	for _, e := range entries {
		inodes[e.inode] = append(inodes[e.inode], e)
	}
	search := func(t *track, among []*entry) (bool, error) {
		for _, e := range among {
			if found[e] != nil {
				continue
			} else if holds, err := l.holds(e, t); holds || err != nil {
				found[e] = t
				return true, err
			}
		}
		return false, nil
	}
	var moved []*track
	for _, t := range tracks {
		if ok, err := search(t, inodes[t.inode]); err != nil {
			return nil, nil, err
		} else if !ok {
			moved = append(moved, t)
		}
	}
	others := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return found[e] != nil })
	for _, t := range moved {
		if ok, err := search(t, others); err != nil {
			return nil, nil, err
		} else if !ok {
			missing = append(missing, t)
		}
	}
	return found, missing, nil
}

// holds reports whether a file has what was read of a track.
func (l *lister) holds(e *entry, t *track) (bool, error) {
	if e == t.entry {
		return true, nil
	} else if !t.starts(e) {
		return false, nil
	}
	copied := e.inode != t.inode && slices.Contains(originals(e.path), t.path)
	// A header is too little to go by for a file that is none of the source's.
	if e.stray && e.inode != t.inode && (!copied && !e.compressed || t.line <= 2 && t.length < headBytes && e.length > t.length) {
		return false, nil
	} else if t.check == 0 {
		return e.inode != t.inode || e.compressed || e.size >= t.at, nil
	}
	before, err := l.before(e, t.at)
	if before == nil {
		// Lines may be written, and read, between a copy and the truncation.
		return copied, err
	}
	return checksum(before) == t.check, err
}

// reconcile lists the files, and returns them with their tracks. New files get one, unless
// they might yet prove to be, or to follow, one that is missing.
func (f *follower) reconcile() ([]*track, error) {
	entries, err := f.list(slices.ContainsFunc(f.tracks, func(t *track) bool { return t.misses > 0 || t.is(strayed) }))
	if err != nil {
		return nil, err
	}
	found, missing, err := f.match(f.tracks, entries)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e *entry) bool { return e.compressed && !e.stray && found[e] == nil }) && slices.ContainsFunc(entries, f.overtaken) {
		return nil, errChanged
	}
	for _, e := range entries {
		if t := found[e]; t != nil {
			if err := f.move(t, e, entries, found); err != nil {
				return nil, err
			}
		}
	}
	paths := byPath(entries)
	doubt, err := f.miss(missing, paths, found)
	if err != nil {
		return nil, err
	}
	var rotated, live []*track
	for _, e := range entries {
		t := found[e]
		if t == nil && (doubt || f.replaying || e.stray || f.isCopy(e, paths)) {
			continue
		} else if t == nil {
			t = f.adopt(e)
		}
		if original := unrotated(e.path); e.stray || original != e.path && (original == f.path || paths[original] != nil) {
			t.rotated, rotated = true, append(rotated, t)
		} else {
			t.rotated, live = false, append(live, t)
		}
	}
	return append(rotated, live...), nil
}

// miss drops the tracks whose files are gone. It reports whether new files must wait for
// the fate of the others.
func (f *follower) miss(missing []*track, paths map[string]*entry, found map[*entry]*track) (doubt bool, err error) {
	if len(missing) == 0 {
		return false, nil
	}
	// The inodes of new files, and the names of the others.
	inodes, taken := map[uint64]bool{}, map[string]bool{}
	for _, e := range paths {
		if found[e] == nil {
			inodes[e.inode] = true
		} else {
			taken[e.name] = true
		}
	}
	for _, t := range missing {
		if t.misses++; t.misses == 1 {
			t.missed = time.Now()
		}
		// What was added to a file and lost with it while nobody watched leaves no trace.
		unwatched := t.entry == nil && !t.is(finished) && paths[t.path] != nil
		switch {
		case t.misses < goneListings || time.Since(t.missed) < goneAfter:
			doubt = doubt || t.misses == 1 || t.hasUnread() || unwatched || inodes[t.inode]
			continue
		case t.hasUnread():
			err = f.expire(t, "file %q was deleted or overwritten before it had been read from line %d on", t.path, max(t.line, 1))
		case unwatched:
			err = f.expire(t, "file %q was replaced while it was not being followed, so anything from line %d on is lost", t.path, t.line)
		}
		if err != nil {
			return false, err
		}
		if t.misses = -1; !taken[t.storedName] {
			f.forget(t.storedName)
		}
	}
	f.tracks = slices.DeleteFunc(f.tracks, func(t *track) bool { return t.misses < 0 })
	return doubt, nil
}

func (f *follower) adopt(e *entry) *track {
	t := &track{mark: mark{size: e.size, line: 1, path: e.path}, identity: e.identity, name: e.name, entry: e}
	t.set(strayed, e.stray)
	t.set(packed, e.compressed)
	f.tracks = append(f.tracks, t)
	return t
}

var digits = regexp.MustCompile(`\d+`)

// move brings a track up to date with the file that it was found in.
func (f *follower) move(t *track, e *entry, entries []*entry, found map[*entry]*track) error {
	if t.misses = 0; t.entry == e {
		return nil
	}
	if t.line > 0 && t.rows == 0 && (e.inode != t.inode || !e.compressed && e.size < t.size) {
		length, err := f.contentLength(e)
		if err != nil {
			return err
		}
		if length < t.size && t.hasUnread() && !t.is(packed) {
			if err := f.expire(t, "file %q was cut short before it had been read from line %d on", cmp.Or(t.path, e.path), t.line); err != nil {
				return err
			}
			t.set(waiting, false)
		}
		if length < t.at {
			t.at, t.check = length, 0
		}
		if t.seen = min(t.at, e.size); e.compressed {
			t.seen = 0
		}
	} else if e.compressed && !t.is(packed) && e.inode != t.inode {
		t.seen = 0
	}
	// The file may have been rotated more than once, to names of the same shape.
	if e.stray && !t.is(strayed) && !f.replaying {
		shape := digits.ReplaceAllString(e.path, "0")
		for _, other := range entries {
			if other.stray && found[other] == nil && other.info.ModTime().After(e.info.ModTime()) && digits.ReplaceAllString(other.path, "0") == shape {
				found[other] = f.adopt(other)
			}
		}
	}
	t.entry, t.identity, t.name, t.path, t.size, t.seen = e, e.identity, e.name, e.path, e.size, min(t.seen, e.size)
	t.set(strayed, e.stray)
	t.set(packed, e.compressed)
	t.set(finished, t.is(finished) && t.seen == t.size)
	return nil
}

// contentLength is a file's size, after any decompression.
func (f *follower) contentLength(e *entry) (int64, error) {
	o, err := f.open(e)
	if err != nil {
		return 0, err
	}
	defer o.file.Close()
	if !e.compressed {
		return o.current, nil
	}
	content, err := o.content(0)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	n, _ := io.Copy(io.Discard, content) // what is wrong with it shows when it is read
	return n, nil
}

// expire is what happens when bytes have vanished unread.
func (f *follower) expire(t *track, format string, args ...any) error {
	lost := fault.New(fault.TooOld, format, args...)
	switch {
	case f.replaying:
	case !f.skipExpired:
		return lost.WithHint("put the file back, or go on without it by setting on_expired = 'skip'")
	default:
		f.reject(t, lost.Message)
	}
	return nil
}
