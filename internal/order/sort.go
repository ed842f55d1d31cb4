package order

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pack"
)

// Key is one column of an ordering.
type Key struct {
	Vector     *column.Vector
	Descending bool
	NullsFirst bool
	// ByValue makes intervals of one length tie, as in SQL. Otherwise their representations
	// break the tie, as in [AppendKey].
	ByValue bool
}

// Sorter sorts rows. Its zero value is ready, and it reuses its memory.
//
// It turns each column into the fewest bits that keep its order, packs those
// above a row's place in one word, and radix-sorts the words. Keys that need
// more than a word take more rounds, least significant first.
type Sorter struct {
	rows, spareRows []uint32
	packed, spare   []uint64
	words           []int64
	placeBits, used int
	strings         *Sorter
}

// Sort returns the positions of n rows in order. Ties keep their order. The
// result is valid until the next call.
func (s *Sorter) Sort(keys []Key, n int) []uint32 {
	s.rows, s.packed, s.words = column.Resize(s.rows, n), column.Resize(s.packed, n), column.Resize(s.words, n)
	for i := range s.rows {
		s.rows[i], s.packed[i] = uint32(i), uint64(i)
	}
	if n < 2 {
		return s.rows
	}
	s.placeBits = bits.Len(uint(n - 1))
	s.used = s.placeBits
	for _, key := range slices.Backward(keys) {
		s.addColumn(key)
	}
	s.round()
	return s.rows
}

func (s *Sorter) addColumn(key Key) {
	v, words := key.Vector, s.words
	add := func() { s.add(pack.HideNulls(words, v.Nulls), key.Descending) }
	addWides := func(value func(column.Wide) column.Wide) {
		for i, w := range v.Wides {
			words[i] = int64(value(w).LowBits() ^ signBit)
		}
		add()
		for i, w := range v.Wides {
			words[i] = value(w).HighBits()
		}
		add()
	}
	switch v.Type.Layout() {
	case column.IntLayout:
		if v.Nulls == nil {
			s.add(v.Ints, key.Descending)
			return
		}
		copy(words, v.Ints)
		add()
	case column.FloatLayout:
		for i, f := range v.Floats {
			words[i] = column.FloatRank(f)
		}
		add()
	case column.WideLayout:
		isInterval := v.Type.Kind == column.KindInterval
		if !isInterval || !key.ByValue {
			addWides(func(w column.Wide) column.Wide { return w })
		}
		if isInterval {
			addWides(func(w column.Wide) column.Wide { return column.SpanOf(w).Length() })
		}
	case column.StringLayout:
		s.rankStrings(v.Strings)
		add()
	}
	if v.Nulls != nil {
		clear(words)
		for i, null := range v.Nulls {
			if null {
				words[i] = 1
			}
		}
		s.add(words, key.NullsFirst)
	}
}

// add puts one word per row above the bits packed so far.
func (s *Sorter) add(words []int64, descending bool) {
	frame := pack.FrameOf(words)
	var flip uint64
	if descending {
		flip = ^flip
	}
	for done := 0; done < frame.Bits; {
		if s.used == 64 {
			s.round()
		}
		take := min(frame.Bits-done, 64-s.used)
		mask, packed, used := uint64(1)<<take-1, s.packed[:len(s.rows)], s.used
		for i, row := range s.rows {
			packed[i] |= (frame.Code(words[row]) ^ flip) >> (done & 63) & mask << (used & 63)
		}
		done, s.used = done+take, s.used+take
	}
}

// round sorts the rows by the bits packed so far, and starts afresh.
func (s *Sorter) round() {
	if s.used == s.placeBits {
		return
	}
	s.radixSort()
	s.spareRows = column.Resize(s.spareRows, len(s.rows))
	place := uint64(1)<<s.placeBits - 1
	for i, word := range s.packed {
		s.spareRows[i], s.packed[i] = s.rows[word&place], uint64(i)
	}
	s.rows, s.spareRows, s.used = s.spareRows, s.rows, s.placeBits
}

const maxDigitBits = 11

func (s *Sorter) radixSort() {
	if len(s.packed) < 128 || slices.IsSorted(s.packed) {
		slices.Sort(s.packed)
		return
	}
	s.spare = column.Resize(s.spare, len(s.packed))
	passes := (s.used - s.placeBits + maxDigitBits - 1) / maxDigitBits
	digitBits := (s.used - s.placeBits + passes - 1) / passes
	mask := (uint64(1)<<digitBits - 1) & (1<<maxDigitBits - 1)
	for shift := s.placeBits; shift < s.used; shift += digitBits {
		var next [1 << maxDigitBits]uint32
		from, to := s.packed, s.spare
		for _, word := range from {
			next[word>>(shift&63)&mask]++
		}
		var sum uint32
		for digit, count := range next[:mask+1] {
			next[digit], sum = sum, sum+count
		}
		for _, word := range from {
			digit := word >> (shift & 63) & mask
			to[next[digit]] = word
			next[digit]++
		}
		s.packed, s.spare = to, from
	}
}

// rankStrings sets each row's word to its string's rank. It sorts by the first
// eight bytes that differ, and compares whole strings only where those tie.
func (s *Sorter) rankStrings(texts []string) {
	common := texts[0]
	for _, text := range texts {
		if !strings.HasPrefix(text, common) {
			n := 0
			for n < len(text) && text[n] == common[n] {
				n++
			}
			common = common[:n]
		}
	}
	heads := s.words
	for i, text := range texts {
		var head [8]byte
		copy(head[:], text[len(common):])
		heads[i] = int64(binary.BigEndian.Uint64(head[:]) ^ signBit)
	}
	if s.strings == nil {
		s.strings = new(Sorter)
	}
	rows := s.strings.Sort([]Key{{Vector: &column.Vector{Type: column.Int64, Ints: heads}}}, len(texts))
	for lo, hi := 0, 0; lo < len(rows); lo = hi {
		for hi++; hi < len(rows) && heads[rows[hi]] == heads[rows[lo]]; hi++ {
		}
		if hi-lo > 1 {
			slices.SortFunc(rows[lo:hi], func(a, b uint32) int { return strings.Compare(texts[a], texts[b]) })
		}
	}
	var rank int64
	for i, row := range rows {
		if i > 0 && texts[row] != texts[rows[i-1]] {
			rank++
		}
		s.words[row] = rank
	}
}
