package cluster

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"iter"
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/state"
)

// format is the version of records, snapshots and calls.
const format = 1

// common is the share of all that is not groups.
const common = -1

// record is a commit. In the log it is this as a line of JSON, and then the data of the
// parts that are not staged. A share's data is frames, and that of common an exported batch.
type record struct {
	Format int    `json:"Format"`
	ID     string `json:"ID"`
	// Previous is the position of the record before.
	Previous uint64 `json:"Previous"`
	// Leader is set in the first record of a term, whose number is that record's position.
	Leader string `json:"Leader,omitzero"`
	// Now is the leader's clock, in Unix microseconds.
	Now int64 `json:"Now"`
	// Changed lists the views that get groups.
	Changed []state.ViewID `json:"Changed,omitempty"`
	// Published, unless it is 0, is a view that is published, and gets that Epoch.
	Published state.ViewID `json:"Published,omitzero"`
	Epoch     int64        `json:"Epoch,omitzero"`
	Parts     []part       `json:"Parts,omitempty"`
}

type part struct {
	Share  int      `json:"Share"`
	Bytes  int      `json:"Bytes"`
	Staged []uint64 `json:"Staged,omitempty"`

	data []byte
}

func (r *record) encode() []byte {
	encoded, _ := json.Marshal(r) // it holds only numbers and text
	encoded = append(encoded, '\n')
	for _, p := range r.Parts {
		encoded = append(encoded, p.data...)
	}
	return encoded
}

func decodeRecord(encoded []byte) (*record, error) {
	header, data, _ := bytes.Cut(encoded, []byte("\n"))
	r := new(record)
	if err := json.Unmarshal(header, r); r.Format > format {
		return nil, newer(r.Format)
	} else if err != nil {
		return nil, damaged("record")
	}
	for i, p := range r.Parts {
		if p.Staged != nil {
			continue
		} else if p.Bytes < 0 || p.Bytes > len(data) {
			return nil, damaged("record")
		}
		r.Parts[i].data, data = data[:p.Bytes], data[p.Bytes:]
	}
	return r, nil
}

func damaged(what string) error {
	return fault.New(fault.Corrupt, "a %s of the cluster is damaged", what)
}

func newer(theirs int) error {
	return fault.New(fault.Unsupported, "the cluster uses format %d, and this weir reads format %d", theirs, format).WithHint("use a newer weir")
}

// open returns a record's data for a share, or nil.
func (r *record) open(ctx context.Context, backend Backend, share int) source {
	switch i := slices.IndexFunc(r.Parts, func(p part) bool { return p.Share == share }); {
	case i < 0:
		return nil
	case r.Parts[i].Staged == nil:
		return bytes.NewReader(r.Parts[i].data)
	default:
		return bufio.NewReader(&staged{ctx: ctx, backend: backend, positions: r.Parts[i].Staged})
	}
}

type source interface {
	io.Reader
	io.ByteReader
}

// staged reads entries of the log one after another.
type staged struct {
	ctx       context.Context
	backend   Backend
	positions []uint64
	data      []byte
}

func (s *staged) Read(p []byte) (n int, err error) {
	if len(s.data) == 0 {
		if len(s.positions) == 0 {
			return 0, io.EOF
		}
		if s.data, err = s.backend.Staged(s.ctx, s.positions[0]); err != nil {
			return 0, err
		}
		s.positions = s.positions[1:]
	}
	n = copy(p, s.data)
	s.data = s.data[n:]
	return n, nil
}

// frame is a block of a view's partial results. In a snapshot, one with no block says that
// those before it were published, and gives the view's epoch. Each number is a uvarint.
type frame struct {
	view  state.ViewID
	epoch int64
	block []byte
}

func (f frame) append(to []byte) []byte {
	for _, n := range [...]uint64{uint64(f.view), uint64(f.epoch), uint64(len(f.block))} {
		to = binary.AppendUvarint(to, n)
	}
	return append(to, f.block...)
}

// frames yields frames whose blocks may be kept.
func frames(from source) iter.Seq2[frame, error] {
	return func(yield func(frame, error) bool) {
		for {
			var n [3]uint64
			var err error
			for i := 0; i < len(n) && err == nil; i++ {
				if n[i], err = binary.ReadUvarint(from); err == io.EOF && i == 0 { //nolint:errorlint // Only the bare value is a clean end.
					return
				}
			}
			f := frame{view: state.ViewID(n[0]), epoch: int64(n[1])}
			if err == nil && n[2] > 1<<31 {
				err = damaged("block")
			} else if err == nil {
				f.block = make([]byte, n[2])
				_, err = io.ReadFull(from, f.block)
			}
			if !yield(f, err) || err != nil {
				return
			}
		}
	}
}
