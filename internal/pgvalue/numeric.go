package pgvalue

import (
	"math/bits"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
)

// A binary numeric is 16-bit words: how many digits it has, the first one's power, its
// sign, how many decimals to show, and then the digits, which are in base 10,000.
const (
	numericBase     = 10_000
	numericNegative = 0x4000
)

var powersOfTen = [...]uint64{1, 10, 100, 1000, numericBase}

func appendNumeric(dst []byte, n column.Wide, t column.Type) []byte {
	var sign uint16
	if n.Sign() < 0 {
		sign, n = numericNegative, n.Negate()
	}
	// The digits come least first. The first is short unless the scale divides by four.
	var digits [column.MaxPrecision/4 + 2]uint16
	scale := int(t.Scale)
	fraction := (scale + 3) / 4
	width, count := 4-(fraction*4-scale), 0
	for high, low := uint64(n.HighBits()), n.LowBits(); high|low != 0; width, count = 4, count+1 {
		var digit uint64
		low, digit = bits.Div64(high%powersOfTen[width], low, powersOfTen[width])
		high /= powersOfTen[width]
		digits[count] = uint16(digit * powersOfTen[4-width])
	}
	zeros, weight := 0, count-fraction-1
	for zeros < count && digits[zeros] == 0 {
		zeros++
	}
	if count == 0 {
		weight, fraction = 0, 0
	}
	if t.Precision == 0 { // A bare NUMERIC shows no trailing zeros.
		scale = max(fraction-zeros, 0) * 4
		for last := digits[zeros]; scale > 0 && last%10 == 0; last /= 10 {
			scale--
		}
	}
	for _, word := range [...]uint16{uint16(count - zeros), uint16(weight), sign, uint16(scale)} {
		dst = be.AppendUint16(dst, word)
	}
	for i := count - 1; i >= zeros; i-- {
		dst = be.AppendUint16(dst, digits[i])
	}
	return dst
}

// spellNumeric keeps as many of a numeric's decimals as fit beside its whole part.
func spellNumeric(s string) (v column.Value, err error) {
	if len(s) < 8 {
		return v, badBinary(column.BareNumeric)
	}
	for scale := min(uint16(signed(s[6:8])), column.MaxPrecision); ; scale-- {
		v.Type = column.Numeric(column.MaxPrecision, uint8(scale))
		if v.Wide, err = decodeNumeric(v.Type, s); scale == 0 || !fault.Is(err, fault.OutOfRange) {
			return column.Value{Text: v.String()}, err
		}
	}
}

func decodeNumeric(t column.Type, s string) (n column.Wide, err error) {
	if len(s) < 8 || len(s) != 8+2*int(uint16(signed(s[:2]))) {
		return n, badBinary(t)
	}
	sign := signed(s[4:6])
	if sign != 0 && sign != numericNegative {
		return n, badBinary(t).WithHint("a numeric is always finite; double precision holds NaN and Infinity")
	}
	// Of the digits past the scale, only the first can round to anything but zero.
	ok := true
	for at, shift := 8, int(signed(s[2:4]))*4+int(t.Scale); ok && at < len(s) && shift >= -4; at, shift = at+2, shift-4 {
		digit := signed(s[at : at+2])
		if digit < 0 || digit >= numericBase {
			return n, badBinary(t)
		}
		var term column.Wide
		if term, ok = decimal.Shift(decimal.Of(digit), shift, decimal.HalfAway); ok {
			n, ok = decimal.Sum(n, term)
		}
	}
	if !ok || !decimal.Fits(n, t.Digits()) {
		return n, fault.New(fault.OutOfRange, "numeric field overflow").
			WithHint("%s needs an absolute value less than 10^%d", t.SQL(), t.Digits()-int(t.Scale))
	}
	if sign != 0 {
		n = n.Negate()
	}
	return n, nil
}
