package arrowconv

import (
	"encoding/hex"
	"math"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/float16"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/civil"
	"github.com/weir/weir/internal/fault"
)

// format is how arrays of one Arrow type are read.
type format struct {
	natural column.Type
	fill    fill
}

// fill gives c.out its values, in one of two ways: it writes to c.scratch,
// whose slices c.out starts with, or it points c.out at Arrow's memory.
type fill func(c *cursor) (badRow int, err error)

// formatOf returns the zero format for a type that weir cannot read.
func formatOf(t arrow.DataType, declared column.Type) format {
	switch t := t.(type) {
	case arrow.ExtensionType:
		// The library gives the storage type for an extension that it does not know.
		if t.ExtensionName() == "arrow.uuid" && declared != column.Bytes {
			return format{column.String, fillUUIDs}
		}
		return formatOf(t.StorageType(), declared)
	case *arrow.NullType:
		return format{declared, fillNulls}
	case *arrow.TimestampType:
		natural := column.Timestamp
		if t.TimeZone != "" {
			natural = column.TimestampTZ
		}
		if t.Unit == arrow.Nanosecond {
			natural.Precision = 9
			return format{natural, shareInts}
		}
		return format{natural, fillMicros[int64](t.Unit)}
	case *arrow.Time32Type:
		return format{column.Time, fillMicros[int32](t.Unit)}
	case *arrow.Time64Type:
		return format{column.Time, fillMicros[int64](t.Unit)}
	case *arrow.DurationType:
		return format{column.Interval, fillDurations(t.Unit)}
	case *arrow.FixedSizeBinaryType:
		return format{column.Bytes, fillFixedBinary(t.ByteWidth)}
	case arrow.DecimalType:
		digits := max(t.GetPrecision(), t.GetScale())
		if digits < 1 || digits > column.MaxPrecision || t.GetScale() < 0 {
			return format{}
		}
		return format{column.Numeric(uint8(digits), uint8(t.GetScale())), formats[t.ID()].fill}
	}
	return formats[t.ID()]
}

var formats = map[arrow.Type]format{
	arrow.BOOL:                    {column.Boolean, fillBooleans},
	arrow.INT8:                    {column.Int16, fillInts[int8]},
	arrow.INT16:                   {column.Int16, fillInts[int16]},
	arrow.INT32:                   {column.Int32, fillInts[int32]},
	arrow.INT64:                   {column.Int64, shareInts},
	arrow.UINT8:                   {column.Int16, fillInts[uint8]},
	arrow.UINT16:                  {column.Int32, fillInts[uint16]},
	arrow.UINT32:                  {column.Int64, fillInts[uint32]},
	arrow.UINT64:                  {column.Int64, shareInts},
	arrow.FLOAT16:                 {column.Float32, fillFloat16s},
	arrow.FLOAT32:                 {column.Float32, fillFloat32s},
	arrow.FLOAT64:                 {column.Float64, shareFloats},
	arrow.DECIMAL32:               {fill: fillDecimals[int32]},
	arrow.DECIMAL64:               {fill: fillDecimals[int64]},
	arrow.DECIMAL128:              {fill: shareWides},
	arrow.STRING:                  {column.String, fillStrings[int32]},
	arrow.LARGE_STRING:            {column.String, fillStrings[int64]},
	arrow.STRING_VIEW:             {column.String, fillViews},
	arrow.BINARY:                  {column.Bytes, fillStrings[int32]},
	arrow.LARGE_BINARY:            {column.Bytes, fillStrings[int64]},
	arrow.BINARY_VIEW:             {column.Bytes, fillViews},
	arrow.DATE32:                  {column.Date, fillInts[int32]},
	arrow.DATE64:                  {column.Date, fillDate64s},
	arrow.INTERVAL_MONTHS:         {column.Interval, fillSpans(spanOfMonths)},
	arrow.INTERVAL_DAY_TIME:       {column.Interval, fillSpans(spanOfDayTime)},
	arrow.INTERVAL_MONTH_DAY_NANO: {column.Interval, fillSpans(spanOfMonthDayNano)},
}

func shareInts(c *cursor) (int, error) {
	c.out.Ints = values[int64](c)
	return 0, nil
}

func shareFloats(c *cursor) (int, error) {
	c.out.Floats = values[float64](c)
	return 0, nil
}

func shareWides(c *cursor) (int, error) {
	c.out.Wides = values[column.Wide](c)
	return 0, nil
}

func fillNulls(c *cursor) (int, error) {
	c.out.Nulls = c.scratch.MakeNulls()
	for i := range c.scratch.Nulls {
		c.scratch.Nulls[i] = true
	}
	return 0, nil
}

func fillBooleans(c *cursor) (int, error) {
	bits := c.buffer(1)
	if len(bits)*8 < c.data.Offset()+c.data.Len() {
		return 0, malformed("value bitmap")
	}
	clear(c.scratch.Ints)
	for i := range c.n {
		if !c.out.IsNull(i) {
			slot := uint(c.slot(i))
			c.scratch.Ints[i] = int64(bits[slot/8] >> (slot % 8) & 1)
		}
	}
	return 0, nil
}

func fillInts[T arrow.IntType | arrow.UintType](c *cursor) (int, error) {
	to := c.scratch.Ints
	for i, x := range values[T](c) {
		to[i] = int64(x)
	}
	return 0, nil
}

func fillFloat16s(c *cursor) (int, error) {
	for i, x := range values[float16.Num](c) {
		c.scratch.Floats[i] = HalfFloat(x)
	}
	return 0, nil
}

// HalfFloat widens a 16-bit float. The library alone gets subnormal ones wrong.
func HalfFloat(half float16.Num) float64 {
	if size := half.Uint16() & 0x7fff; size < 1<<10 {
		return math.Copysign(float64(size)*0x1p-24, float64(half.Float32()))
	}
	return float64(half.Float32())
}

func fillFloat32s(c *cursor) (int, error) {
	for i, x := range values[float32](c) {
		c.scratch.Floats[i] = float64(x)
	}
	return 0, nil
}

func fillDecimals[T int32 | int64](c *cursor) (int, error) {
	for i, x := range values[T](c) {
		c.scratch.Wides[i] = decimal128.FromI64(int64(x))
	}
	return 0, nil
}

func fillDate64s(c *cursor) (int, error) {
	for i, x := range values[int64](c) {
		c.scratch.Ints[i] = civil.FloorDiv(x, 86400e3)
	}
	return 0, nil
}

// fillMicros reads counts of a unit as microseconds. Nanoseconds are truncated, as a time.Duration's are.
func fillMicros[T int32 | int64](unit arrow.TimeUnit) fill {
	switch unit {
	case arrow.Microsecond:
		return shareInts
	case arrow.Nanosecond:
		return func(c *cursor) (int, error) {
			for i, x := range values[int64](c) {
				c.scratch.Ints[i] = x / 1000
			}
			return 0, nil
		}
	}
	factor := int64(unit.Multiplier() / time.Microsecond)
	limit := math.MaxInt64 / factor
	return func(c *cursor) (int, error) {
		to := c.scratch.Ints
		for i, x := range values[T](c) {
			if (int64(x) > limit || int64(x) < -limit) && !c.out.IsNull(i) {
				return i, fault.New(fault.DatetimeOverflow, "%d %s is out of range", x, unit)
			}
			to[i] = int64(x) * factor
		}
		return 0, nil
	}
}

func fillDurations(unit arrow.TimeUnit) fill {
	micros := fillMicros[int64](unit)
	return func(c *cursor) (int, error) {
		c.scratch.Ints = column.Resize(c.scratch.Ints, c.n)
		c.out.Ints = c.scratch.Ints
		bad, err := micros(c)
		for i, x := range c.out.Ints {
			c.scratch.Wides[i] = column.Span{Micros: x}.Wide()
		}
		return bad, err
	}
}

func fillSpans[T arrow.FixedWidthType](span func(T) column.Span) fill {
	return func(c *cursor) (int, error) {
		for i, x := range values[T](c) {
			c.scratch.Wides[i] = span(x).Wide()
		}
		return 0, nil
	}
}

func spanOfMonths(months int32) column.Span { return column.Span{Months: months} }

func spanOfDayTime(x arrow.DayTimeInterval) column.Span {
	return column.Span{Days: x.Days, Micros: int64(x.Milliseconds) * 1000}
}

func spanOfMonthDayNano(x arrow.MonthDayNanoInterval) column.Span {
	return column.Span{Months: x.Months, Days: x.Days, Micros: x.Nanoseconds / 1000}
}

func fillStrings[T int32 | int64](c *cursor) (int, error) {
	offsets, text := arrow.GetData[T](c.buffer(1)), borrow(c.buffer(2))
	for i := range c.n {
		c.scratch.Strings[i] = ""
		if !c.out.IsNull(i) {
			lo, hi := int(offsets[c.slot(i)]), int(offsets[c.slot(i)+1])
			if lo < 0 || lo > hi || hi > len(text) {
				return i, malformed("string offset")
			}
			c.scratch.Strings[i] = text[lo:hi]
		}
	}
	return 0, nil
}

func fillViews(c *cursor) (int, error) {
	views := arrow.GetData[arrow.ViewHeader](c.buffer(1))
	for i := range c.n {
		c.scratch.Strings[i] = ""
		if c.out.IsNull(i) {
			continue
		}
		if c.slot(i) >= len(views) || views[c.slot(i)].Len() < 0 {
			return i, malformed("string view")
		}
		view := &views[c.slot(i)]
		if view.IsInline() {
			c.scratch.Strings[i] = view.InlineString()
			continue
		}
		text, lo := c.buffer(2+int(uint32(view.BufferIndex()))), int(view.BufferOffset())
		if lo < 0 || lo+view.Len() > len(text) {
			return i, malformed("string view")
		}
		c.scratch.Strings[i] = borrow(text[lo:][:view.Len()])
	}
	return 0, nil
}

func fillFixedBinary(width int) fill {
	return func(c *cursor) (int, error) {
		text := borrow(c.buffer(1))
		if width < 0 || len(text) < (c.data.Offset()+c.data.Len())*width {
			return 0, malformed("fixed-size value")
		}
		for i := range c.n {
			c.scratch.Strings[i] = ""
			if !c.out.IsNull(i) {
				c.scratch.Strings[i] = text[c.slot(i)*width:][:width]
			}
		}
		return 0, nil
	}
}

func fillUUIDs(c *cursor) (int, error) {
	bad, err := fillFixedBinary(16)(c)
	c.text = c.text[:0]
	for i := 0; err == nil && i < c.n; i++ {
		start := len(c.text)
		c.text = AppendUUID(c.text, []byte(c.scratch.Strings[i]))
		c.scratch.Strings[i] = borrow(c.text[start:])
	}
	return bad, err
}

// AppendUUID spells a UUID's bytes as PostgreSQL does.
func AppendUUID(dst, id []byte) []byte {
	for i := range id {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = hex.AppendEncode(dst, id[i:i+1])
	}
	return dst
}

// borrow returns a string that shares b's memory.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
