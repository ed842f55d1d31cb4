package agg

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/order"
)

// A mark is what a sketch keeps of a value's hash: its first 26 bits, then in 6
// more the place of the first 1 among the others.
const (
	prefixBits   = 26
	placeBits    = 32 - prefixBits
	markBytes    = 4
	maxMarks     = 2048
	registerBits = 14
	registers    = 1 << registerBits
)

func approxCountOf(column.Type) (Function, bool) {
	return Function{
		Result:         column.Int64,
		zeroIfEmpty:    true,
		newAccumulator: func() accumulator { return &cardinality{blobs: newBlobs()} },
		finish: func(out *column.Vector, state []*column.Vector) error {
			for i, sketch := range state[0].Strings {
				if out.Ints[i] = int64(len(sketch) / markBytes); len(sketch) == registers {
					out.Ints[i] = estimate(bytesOf(sketch))
				}
			}
			return nil
		},
	}, true
}

// cardinality's state is a HyperLogLog sketch: the distinct marks in order,
// little-endian, or a byte for each register once there are more than maxMarks.
// Either way its bytes depend only on the set of values.
type cardinality struct {
	blobs
	key []byte
}

func (c *cardinality) update(to slots, args []*column.Vector) {
	for i, slot := range to.of {
		c.key = order.AppendEqualityKey(c.key[:0], args, i)
		hash := xxhash.Sum64(c.key)
		place := bits.LeadingZeros64(hash<<prefixBits|1<<(prefixBits-1)) + 1
		c.mark(slot, uint32(hash>>(64-prefixBits))<<placeBits|uint32(place))
	}
}

func (c *cardinality) merge(to slots, state []*column.Vector) {
	for i, slot := range to.of {
		switch from := bytesOf(state[0].Strings[i]); {
		case len(from) == 0:
		case c.Strings[slot] == "":
			copy(c.extend(slot, len(from)), from)
		case len(from) == registers:
			sketch := c.dense(slot)
			for r, place := range from {
				sketch[r] = max(sketch[r], place)
			}
		default:
			for m := range len(from) / markBytes {
				c.mark(slot, markAt(from, m))
			}
		}
	}
}

func markAt(sketch []byte, i int) uint32 { return binary.LittleEndian.Uint32(sketch[i*markBytes:]) }

func (c *cardinality) mark(slot, mark uint32) {
	sketch := c.at(slot)
	if len(sketch) == registers {
		raise(sketch, mark)
		return
	}
	marks, at := len(sketch)/markBytes, 0
	for n := marks; n > 0; n /= 2 {
		at += (n - n/2) & int((int64(markAt(sketch, at+n/2))-int64(mark))>>63)
	}
	switch {
	case at < marks && markAt(sketch, at) == mark:
	case marks == maxMarks:
		raise(c.dense(slot), mark)
	default:
		sketch = c.extend(slot, len(sketch)+markBytes)[at*markBytes:]
		copy(sketch[markBytes:], sketch)
		binary.LittleEndian.PutUint32(sketch, mark)
	}
}

// dense returns a slot's registers, making them from its marks if need be.
func (c *cardinality) dense(slot uint32) []byte {
	marks := c.at(slot)
	if len(marks) == registers {
		return marks
	}
	sketch := c.extend(slot, registers) // this outgrows the marks' memory, which stays as it is
	clear(sketch)
	for m := range len(marks) / markBytes {
		raise(sketch, markAt(marks, m))
	}
	return sketch
}

// raise records the place of the first 1 after the bits that choose the register.
func raise(sketch []byte, mark uint32) {
	place := prefixBits - registerBits + mark%(1<<placeBits)
	if between := mark >> placeBits << (placeBits + registerBits); between != 0 {
		place = uint32(bits.LeadingZeros32(between)) + 1
	}
	r := mark >> (32 - registerBits)
	sketch[r] = max(sketch[r], byte(place))
}

// estimate is the improved estimator of Ertl, "New cardinality estimation
// algorithms for HyperLogLog sketches" (2017), which needs no table of biases.
// Its term for full registers is left out: 64 bits of hash never fill them.
func estimate(sketch []byte) int64 {
	var histogram [256]int
	for _, place := range sketch {
		histogram[place]++
	}
	z := 0.0
	for place := 64; place > 0; place-- {
		z = (z + float64(histogram[place])) / 2
	}
	x := float64(histogram[0]) / registers
	sigma := x
	for y, before := 1.0, -1.0; sigma != before; y *= 2 {
		x *= x
		before, sigma = sigma, sigma+x*y
	}
	return int64(math.Round(registers * registers / (2 * math.Ln2) / (z + registers*sigma)))
}
