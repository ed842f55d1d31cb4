// Package pack turns a batch into compact bytes and back. A block is what
// crosses the exchange, what a commit logs, and what a page holds.
//
// Package state specifies the bytes. A column's codes have one width, so that a row can
// be found without reading the others.
package pack

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/column"
)

// MaxRows is the most rows in a block.
const MaxRows = 1 << 16

const (
	hasNulls     = 1
	hasHighWords = 2
)

// Packer writes blocks. Its zero value is ready, and it reuses its memory.
type Packer struct {
	words []int64
}

// Append adds a block of b's rows, at most [MaxRows] of them, to dst.
func (p *Packer) Append(dst []byte, b *column.Batch) []byte {
	dst = binary.AppendUvarint(dst, uint64(b.Rows))
	p.words = column.Resize(p.words, b.Rows)
	for _, v := range b.Columns {
		dst = p.appendColumn(dst, v)
	}
	return dst
}

func (p *Packer) appendColumn(dst []byte, v *column.Vector) []byte {
	flags, words := len(dst), p.words
	dst = append(dst, 0)
	var nulls []bool
	if v.HasNulls() {
		nulls = v.Nulls
		dst[flags] |= hasNulls
		dst = appendBitmap(dst, nulls)
	}
	switch v.Type.Layout() {
	case column.IntLayout:
		if nulls == nil {
			return appendInts(dst, v.Ints)
		}
		copy(words, v.Ints)
	case column.FloatLayout:
		for i, f := range v.Floats {
			words[i] = int64(math.Float64bits(f))
		}
	case column.WideLayout:
		var high int64
		for i, w := range v.Wides {
			words[i] = int64(w.LowBits())
			high |= w.HighBits() ^ words[i]>>63
		}
		if high != 0 {
			dst[flags] |= hasHighWords
			dst = appendInts(dst, HideNulls(words, nulls))
			for i, w := range v.Wides {
				words[i] = w.HighBits()
			}
		}
	case column.StringLayout:
		return appendStrings(dst, v, words)
	}
	return appendInts(dst, HideNulls(words, nulls))
}

// HideNulls overwrites the arbitrary words under NULLs with a real one, so that
// they do not widen a frame.
func HideNulls(words []int64, nulls []bool) []int64 {
	var filler int64
	if i := slices.Index(nulls, false); i >= 0 {
		filler = words[i]
	}
	for i, null := range nulls {
		if null {
			words[i] = filler
		}
	}
	return words
}

func appendStrings(dst []byte, v *column.Vector, lengths []int64) []byte {
	for i, s := range v.Strings {
		lengths[i] = int64(len(s))
		if v.IsNull(i) {
			lengths[i] = 0
		}
	}
	dst = appendInts(dst, lengths)
	for i, s := range v.Strings {
		dst = append(dst, s[:lengths[i]]...)
	}
	return dst
}

func appendBitmap(dst []byte, bits []bool) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, (len(bits)+7)/8)...)
	for i, set := range bits {
		if set {
			dst[start+i/8] |= 1 << (i % 8)
		}
	}
	return dst
}

func appendInts(dst []byte, values []int64) []byte {
	frame := FrameOf(values)
	width := (frame.Bits + 7) / 8
	dst = binary.AppendUvarint(binary.AppendVarint(append(dst, byte(width)), frame.Base), frame.Step)
	if width == 0 {
		return dst
	}
	// Every code is written as eight bytes, and the next overwrites the excess.
	at, end := len(dst), len(dst)+width*len(values)
	dst = column.Extend(dst, end+8)
	for _, v := range values {
		binary.LittleEndian.PutUint64(dst[at:at+8], frame.Code(v))
		at += width
	}
	return dst[:end]
}
