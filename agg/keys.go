package agg

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/column"
)

// MaxKeys is the most columns in a group key: their NULL marks share a word.
const MaxKeys = 64

// keyCodec turns key columns into words and back. Integers stand for
// themselves, floats for their rank, 128-bit values take two words, and strings
// are numbered. From the first NULL on, a last word marks the NULL columns.
type keyCodec struct {
	nullable bool
	// byValue encodes an interval as its length, which decode cannot undo.
	byValue bool
	strings dictionary
	words   [][]uint64
	scratch [][]uint64
}

func keyWords(types []column.Type) int {
	n := len(types)
	for _, t := range types {
		if t.Layout() == column.WideLayout {
			n++
		}
	}
	return n
}

func asWords(ints []int64) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(ints))), len(ints))
}

// encode returns the keys' words, column by column. Unless add is set, a string
// that is new gets a number that no key has.
func (c *keyCodec) encode(keys []*column.Vector, n int, add bool) [][]uint64 {
	c.words = c.words[:0]
	for _, v := range keys {
		first := len(c.words)
		switch v.Type.Layout() {
		case column.IntLayout:
			if v.Nulls == nil {
				c.words = append(c.words, asWords(v.Ints))
			} else {
				copy(c.newWord(n), asWords(v.Ints))
			}
		case column.FloatLayout:
			word := c.newWord(n)
			for i, f := range v.Floats {
				word[i] = uint64(column.FloatRank(f))
			}
		case column.WideLayout:
			high, low := c.newWord(n), c.newWord(n)
			byLength := c.byValue && v.Type.Kind == column.KindInterval
			for i, w := range v.Wides {
				if byLength {
					w = column.SpanOf(w).Length()
				}
				high[i], low[i] = uint64(w.HighBits()), w.LowBits()
			}
		case column.StringLayout:
			c.strings.number(v, c.newWord(n), add)
		}
		for _, word := range c.words[first:] {
			for i, null := range v.Nulls {
				if null {
					word[i] = 0
				}
			}
		}
	}
	if c.nullable {
		marks := c.newWord(n)
		clear(marks)
		for k, v := range keys {
			for i, null := range v.Nulls {
				if null {
					marks[i] |= 1 << k
				}
			}
		}
	}
	return c.words
}

func (c *keyCodec) newWord(n int) []uint64 {
	at := len(c.words)
	if at >= len(c.scratch) {
		c.scratch = slices.Grow(c.scratch, at+1)[:at+1]
	}
	c.scratch[at] = column.Resize(c.scratch[at], n)
	c.words = append(c.words, c.scratch[at])
	return c.scratch[at]
}

// decode fills columns with n keys that lie stride words apart.
func (c *keyCodec) decode(into []*column.Vector, keys []uint64, stride, n int) {
	at := 0
	for k, v := range into {
		if v.Reset(v.Type, n); n == 0 {
			continue
		}
		if c.nullable {
			for i := range v.MakeNulls() {
				v.Nulls[i] = keys[(i+1)*stride-1]>>k&1 != 0
			}
		}
		words := keys[at:]
		at++
		switch v.Type.Layout() {
		case column.IntLayout:
			for i := range v.Ints {
				v.Ints[i] = int64(words[i*stride])
			}
		case column.FloatLayout:
			for i := range v.Floats {
				v.Floats[i] = column.FloatOfRank(int64(words[i*stride]))
			}
		case column.WideLayout:
			at++
			for i := range v.Wides {
				v.Wides[i] = decimal128.New(int64(words[i*stride]), words[i*stride+1])
			}
		case column.StringLayout:
			for i := range v.Strings {
				v.Strings[i] = c.strings.text(words[i*stride])
			}
		}
	}
}
