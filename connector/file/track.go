package file

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

// mark is how far a file has been read. It is stored as a [link.Position].
type mark struct {
	// seen is how many of its size bytes have been looked at, as they are stored.
	seen, size int64
	// at is where in its content the next record starts, and line is that place's number.
	// A line of 0 says that the place is yet to be found: it is the last one up to at.
	at, line int64
	// rows counts those that were taken from a file that has no lines.
	rows int64
	// check is the checksum of the bytes before at.
	check uint32
	flags flags
	// path is where it was, unless it is finished: there may be thousands of those.
	path string
}

type flags uint8

const (
	finished flags = 1 << iota
	// waiting says that half a record follows at, and torn that at is within one.
	waiting
	torn
	// refused says that the file has been rejected as a whole.
	refused
	// strayed and packed are the entry's stray and compressed.
	strayed
	packed
)

func (m *mark) is(f flags) bool { return m.flags&f != 0 }

func (m *mark) set(f flags, on bool) {
	if m.flags &^= f; on {
		m.flags |= f
	}
}

func (m *mark) hasUnread() bool { return m.seen < m.size || m.is(waiting) }

func (m *mark) position() link.Position {
	var fields []byte
	for _, n := range [...]int64{m.size - m.seen, m.seen - m.at, m.line, m.rows, int64(m.check), int64(m.flags)} {
		fields = binary.AppendVarint(fields, n)
	}
	note := base64.RawURLEncoding.EncodeToString(fields)
	if !m.is(finished) {
		note += " " + m.path
	}
	return link.Position{Offset: m.seen, Note: note}
}

// track is a file that is being followed.
type track struct {
	mark
	identity
	name string
	// stored and storedName are what was last delivered.
	stored     mark
	storedName string
	// entry is where it was last found. It is nil if that was before this run.
	entry   *entry
	rotated bool
	// misses counts the listings that have lacked it since missed.
	misses int
	missed time.Time
}

// restore returns the tracks of some positions. One with no note is from [input.End].
func restore(positions link.Positions) (tracks []*track, _ error) {
	for name, p := range positions {
		note, path, _ := strings.Cut(p.Note, " ")
		data, err := base64.RawURLEncoding.DecodeString(note)
		var fields [6]int64
		for i := range fields {
			var width int
			fields[i], width = binary.Varint(data)
			data = data[max(width, 0):]
		}
		id := [3]uint64{2: headBytes}
		for i, part := range strings.SplitN(name, ".", len(id)) {
			if err == nil {
				id[i], err = strconv.ParseUint(part, 36, 64)
			}
		}
		if err != nil {
			return nil, fault.New(fault.Corrupt, "the position of %q is not a file's", name)
		}
		m := mark{p.Offset, p.Offset + fields[0], p.Offset - fields[1], fields[2], fields[3], uint32(fields[4]), flags(fields[5]), path}
		tracks = append(tracks, &track{mark: m, identity: identity{id[0], id[1], int(id[2])}, name: name, stored: m, storedName: name})
	}
	return tracks, nil
}
