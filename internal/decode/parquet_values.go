package decode

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/fault"
)

// convert returns the rows that were read, in the declared type. A row that does not
// fit it is added to bad, and is NULL. One that does not fit its stored type is an error.
func (c *chunk) convert(bad *badRows) (v *column.Vector, badRow int, err error) {
	v = &c.values
	v.Reset(c.stored, c.rows)
	v.Nulls = c.nulls
	if row := c.widen(); row >= 0 {
		return nil, row, fault.New(fault.OutOfRange, "the stored value %v is out of range for type %s", c.physical(row), c.stored.SQL())
	}
	for c.converter != nil {
		converted, row, err := c.converter.Convert(v)
		if err == nil || v.IsNull(row) {
			return converted, row, err
		}
		bad.addValue(row, c.Name, err)
		v.MakeNulls()[row] = true
	}
	switch {
	case c.isEpoch():
		fromEpoch(v, c.Field, c.spelling.Epoch, bad)
	case c.stored == column.String && (c.Type != column.String || !c.pages.checked):
		v = c.parsed.convert(c.Field, v, c.spelling, c.zone, bad)
	}
	return v, 0, nil
}

// widen fills c.values from the physical values. It returns a row that does not fit, or -1.
func (c *chunk) widen() (badRow int) {
	v := &c.values
	if _, ok := c.leaf.LogicalType().(schema.NullLogicalType); ok {
		clear(v.Strings)
		return -1
	}
	switch c.leaf.PhysicalType() {
	case parquet.Types.Boolean:
		for i, b := range c.bools {
			v.Ints[i] = column.ValueOf(b).Int
		}
	case parquet.Types.Int32:
		c.int64s = column.Resize(c.int64s, c.rows)
		mask := int64(-1)
		if c.unsigned {
			mask = math.MaxUint32
		}
		for i, n := range c.int32s {
			c.int64s[i] = int64(n) & mask
		}
		return c.fromIntegers()
	case parquet.Types.Int64:
		return c.fromIntegers()
	case parquet.Types.Int96:
		return c.fromInt96s()
	case parquet.Types.Float:
		for i, f := range c.float32s {
			v.Floats[i] = float64(f)
		}
	case parquet.Types.Double:
		v.Floats, c.float64s = c.float64s, v.Floats
	case parquet.Types.ByteArray:
		return fromArrays(c, c.arrays)
	default:
		return fromArrays(c, c.fixed)
	}
	return -1
}

// physical spells a row that widen refused.
func (c *chunk) physical(row int) string {
	switch c.leaf.PhysicalType() {
	case parquet.Types.Int96:
		return `\x` + hex.EncodeToString(c.int96s[row][:])
	case parquet.Types.ByteArray:
		return `\x` + hex.EncodeToString(c.arrays[row][:min(len(c.arrays[row]), 32)])
	case parquet.Types.FixedLenByteArray:
		return `\x` + hex.EncodeToString(c.fixed[row][:min(len(c.fixed[row]), 32)])
	}
	return strconv.FormatInt(c.int64s[row], 10)
}

func (c *chunk) fromIntegers() (badRow int) {
	v := &c.values
	if c.stored.Kind == column.KindNumeric {
		for i, n := range c.int64s {
			if v.Wides[i] = decimal128.FromI64(n); c.unsigned {
				v.Wides[i] = decimal128.FromU64(uint64(n))
			}
		}
		return tooPrecise(v)
	}
	if c.stored.IsDatetime() {
		first, last := c.stored.TimeRange()
		if c.millis {
			first, last = first/1000, last/1000
		} else if c.nanos {
			last *= 1000
		}
		if row := outside(c.int64s, first, last); row >= 0 {
			return row
		}
	}
	v.Ints, c.int64s = c.int64s, v.Ints
	if c.millis {
		for i := range v.Ints {
			v.Ints[i] *= 1000
		}
	} else if c.nanos {
		for i, n := range v.Ints {
			v.Ints[i] = n / 1000
		}
	}
	return -1
}

func outside(values []int64, first, last int64) (row int) {
	for i, n := range values {
		if uint64(n-first) > uint64(last-first) {
			return i
		}
	}
	return -1
}

func tooPrecise(v *column.Vector) (row int) {
	return slices.IndexFunc(v.Wides, func(w column.Wide) bool { return !w.FitsInPrecision(int32(v.Type.Precision)) })
}

// fromInt96s reads nanoseconds of the day, then a Julian day.
func (c *chunk) fromInt96s() (badRow int) {
	const julianEpoch = 2440588
	v := &c.values
	first, last := c.stored.TimeRange()
	for i, b := range c.int96s {
		nanos, days := int64(binary.LittleEndian.Uint64(b[:8])), int64(int32(binary.LittleEndian.Uint32(b[8:])))-julianEpoch
		switch {
		case v.IsNull(i):
			v.Ints[i] = 0
		case c.stored.Precision == 6:
			// Spark's sum wraps for distant years as it writes them, and this one wraps back.
			v.Ints[i] = days*86400e6 + civil.FloorDiv(nanos, 1000)
		case days < first/86400e9 || days >= last/86400e9:
			return i
		default:
			v.Ints[i] = days*86400e9 + nanos
		}
	}
	return outside(v.Ints, first, last)
}

// fromArrays reads the types that are stored as bytes. A NULL has none.
func fromArrays[T ~[]byte](c *chunk, arrays []T) (badRow int) {
	v := &c.values
	switch c.leaf.LogicalType().(type) {
	case schema.DecimalLogicalType:
		for i, b := range arrays {
			var ok bool
			if v.Wides[i], ok = bigEndian(b); !ok {
				return i
			}
		}
		return tooPrecise(v)
	case schema.Float16LogicalType:
		for i, b := range arrays {
			if b != nil {
				v.Floats[i] = arrowconv.HalfFloat(float16.FromLEBytes(b))
			}
		}
	case schema.IntervalLogicalType:
		for i, b := range arrays {
			if le := binary.LittleEndian; b != nil {
				v.Wides[i] = column.Span{Months: int32(le.Uint32(b)), Days: int32(le.Uint32(b[4:])), Micros: int64(le.Uint32(b[8:])) * 1000}.Wide()
			}
		}
	case schema.UUIDLogicalType:
		for i, b := range arrays {
			start := len(c.kept)
			c.kept = arrowconv.AppendUUID(c.kept, b)
			v.Strings[i] = borrow(c.kept[start:])
		}
	default:
		texts := v.Strings[:len(arrays)]
		for i, b := range arrays {
			texts[i] = borrow(b)
		}
	}
	return -1
}

// bigEndian reads a two's complement integer of any length that fits in 128 bits.
func bigEndian(b []byte) (n column.Wide, ok bool) {
	var high, low uint64
	if len(b) > 0 && b[0] >= 0x80 {
		high, low = math.MaxUint64, math.MaxUint64
	}
	for _, digit := range b {
		if top := int64(high) >> 55; top != 0 && top != -1 {
			return n, false
		}
		high, low = high<<8|low>>56, low<<8|uint64(digit)
	}
	return decimal128.New(int64(high), low), true
}
