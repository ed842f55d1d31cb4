package arrowconv

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// cursor reads some rows of an array: a run of them or, from a dictionary, the
// ones that its indices pick. So a batch costs its rows, however large the
// dictionary, and entries that no row uses are never looked at.
type cursor struct {
	format
	data     arrow.ArrayData
	start, n int
	picks    []int64

	// out may point into Arrow's memory, so it is only ever assigned to. What
	// must be computed is written to scratch.
	out      column.Vector
	scratch  column.Vector
	gathered []byte
	text     []byte
}

// read returns n rows of data: those from lo on, or else those in picks.
func (c *cursor) read(data arrow.ArrayData, lo, n int, picks *column.Vector) (*column.Vector, int, error) {
	c.data, c.start, c.n, c.picks = data, data.Offset()+lo, n, nil
	c.scratch.Reset(c.natural, n)
	if picks != nil {
		c.picks = picks.Ints
		copyNulls(&c.scratch, picks)
		for i, pick := range c.picks {
			if uint64(pick) >= uint64(data.Len()) && !picks.IsNull(i) {
				return nil, i, malformed("dictionary index")
			}
		}
	}
	if validity := c.buffer(0); len(validity) > 0 {
		if len(validity)*8 < data.Offset()+data.Len() {
			return nil, 0, malformed("validity bitmap")
		}
		if picks != nil || !bitutil.BitmapAllSet(validity, c.start, n) {
			nulls := c.scratch.MakeNulls()
			for i := range nulls {
				nulls[i] = nulls[i] || bitutil.BitIsNotSet(validity, c.slot(i))
			}
		}
	}
	c.out = c.scratch
	bad, err := c.fill(c)
	return &c.out, bad, err
}

func copyNulls(to, from *column.Vector) {
	if from.Nulls != nil {
		copy(to.MakeNulls(), from.Nulls)
	}
}

// slot returns where the array's buffers hold row i, which must not be NULL.
func (c *cursor) slot(i int) int {
	if c.picks != nil {
		return c.start + int(c.picks[i])
	}
	return c.start + i
}

// buffer returns one of the array's buffers, or nil if it has no such.
func (c *cursor) buffer(i int) []byte {
	if buffers := c.data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// values returns the rows of a fixed-width array, for reading only.
func values[T arrow.FixedWidthType](c *cursor) []T {
	all := arrow.GetData[T](c.buffer(1))
	if c.picks == nil {
		return all[c.start : c.start+c.n : c.start+c.n]
	}
	c.gathered = column.Resize(c.gathered, c.n*int(unsafe.Sizeof(all[0])))
	picked := arrow.GetData[T](c.gathered)
	for i := range picked {
		if !c.out.IsNull(i) {
			picked[i] = all[c.slot(i)]
		}
	}
	return picked
}

func malformed(part string) error {
	return fault.New(fault.BadParameter, "malformed Arrow array: %s out of bounds", part)
}
