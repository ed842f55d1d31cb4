package column

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/internal/fault"
)

// plainDigits is how many digits always fit in an int64.
const plainDigits = 18

var powersOfTen = [plainDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// plainNumber reads the spelling that nearly all numbers have: a short run of
// digits, perhaps with a minus before it and a point inside it.
func plainNumber(s string) (unscaled int64, scale int, ok bool) {
	sign := int64(1)
	if s != "" && s[0] == '-' {
		sign, s = -1, s[1:]
	}
	if s == "" || len(s) > plainDigits {
		return 0, 0, false
	}
	for i := range len(s) {
		if digit := s[i] - '0'; digit <= 9 {
			unscaled = unscaled*10 + int64(digit)
			continue
		}
		if s[i] != '.' || scale > 0 || i == len(s)-1 {
			return 0, 0, false
		}
		scale = len(s) - 1 - i
	}
	return sign * unscaled, scale, true
}

func badNumber(t Type, s string) error {
	err := badSyntax(t, s)
	if strings.Contains(s, ",") && strings.Trim(s, "+-0123456789,. ") == "" {
		return err.WithHint("a comma is ambiguous: write a decimal point, and no separator between thousands")
	}
	return err
}

func parseInteger(t Type, s string) (int64, error) {
	n, scale, ok := plainNumber(s)
	var err error
	if !ok || scale > 0 {
		n, err = spelledInteger(strings.TrimSpace(s))
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, badNumber(t, s)
		}
	}
	if err != nil || t.Kind == KindInt32 && n != int64(int32(n)) || t.Kind == KindInt16 && n != int64(int16(n)) {
		return 0, fault.New(fault.OutOfRange, "value %s is out of range for type %s", quote(s), t.SQL())
	}
	return n, nil
}

// spelledInteger reads Go's integer literals, but a leading zero is not octal.
func spelledInteger(s string) (int64, error) {
	rest := scanner(s)
	rest.minus()
	if rest.at(0) == '0' && isLetter(rest.at(1)) {
		return strconv.ParseInt(s, 0, 64)
	}
	return strconv.ParseInt(dropUnderscores(s), 10, 64)
}

// dropUnderscores removes underscores, provided that each is between two digits.
func dropUnderscores(s string) string {
	for i := range len(s) {
		if s[i] == '_' && (i == 0 || !isDigit(s[i-1]) || !isDigit(scanner(s).at(i+1))) {
			return s
		}
	}
	return strings.ReplaceAll(s, "_", "")
}

func parseFloat(t Type, s string) (float64, error) {
	bits := 32
	if t.Kind == KindFloat64 {
		// Both operands are exact, so the quotient is correctly rounded. Zero
		// goes the long way to keep its sign.
		if n, scale, ok := plainNumber(s); ok && n != 0 && max(n, -n) < 1<<53 {
			return float64(n) / float64(powersOfTen[scale]), nil
		}
		bits = 64
	}
	trimmed := strings.TrimSpace(s)
	f, err := strconv.ParseFloat(trimmed, bits)
	if errors.Is(err, strconv.ErrSyntax) || strings.Contains(s, "_") {
		return 0, badNumber(t, s)
	}
	if err != nil || f == 0 && isDigit(scanner(strings.TrimLeft(trimmed, "+-0.")).at(0)) {
		return 0, fault.New(fault.OutOfRange, "%s is out of range for type %s", quote(s), t.SQL())
	}
	return f, nil
}

func parseNumeric(t Type, s string) (Wide, error) {
	n, scale, ok := plainNumber(s)
	pad := int(t.Scale) - scale
	if !ok || pad < 0 || max(n, -n) >= powersOfTen[min(t.Digits()-pad, plainDigits)] {
		return spelledNumeric(t, s)
	}
	if pad == 0 {
		return decimal128.FromI64(n), nil
	}
	return decimal128.FromI64(n).Mul(decimal128.GetScaleMultiplier(pad)), nil
}

// spelledNumeric reads a numeric of any length, rounding halves away from zero.
func spelledNumeric(t Type, s string) (Wide, error) {
	rest := scanner(dropUnderscores(strings.TrimSpace(s)))
	negative := rest.minus()
	whole := rest.take(isDigit)
	rest.skip('.')
	fraction := rest.take(isDigit)
	exponent, width := 0, 1
	if rest.skip('e') || rest.skip('E') {
		down := rest.minus()
		if exponent, width = rest.number(); down {
			exponent = -exponent
		}
	}
	if f, err := strconv.ParseFloat(string(rest), 64); err == nil && (f != f || math.IsInf(f, 0)) {
		return Wide{}, badSyntax(t, s).WithHint("a numeric is always finite; double precision holds NaN and Infinity")
	}
	if rest != "" || width == 0 || len(whole)+len(fraction) == 0 {
		return Wide{}, badNumber(t, s)
	}

	digits := scanner(strings.TrimLeft(whole+fraction, "0"))
	kept := len(digits) - len(fraction) + exponent + int(t.Scale)
	if digits == "" {
		return Wide{}, nil
	}
	inexact := len(strings.TrimRight(string(digits), "0")) > kept
	if t == BareNumeric && inexact && kept < MinSignificant {
		return Wide{}, t.UnderflowError()
	}
	if kept < 0 {
		return Wide{}, nil
	}
	var n Wide
	for i := range min(kept, MaxPrecision) {
		n = n.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(digits.at(i) & 0xf)))
	}
	if digits.at(kept) >= '5' {
		n = n.Add(decimal128.FromU64(1))
	}
	if kept > t.Digits() || !n.FitsInPrecision(int32(t.Digits())) {
		return Wide{}, fault.New(fault.OutOfRange, "numeric field overflow").
			WithHint("%s does not round to an absolute value less than 10^%d, as %s needs", quote(s), t.Digits()-int(t.Scale), t.SQL())
	}
	if negative {
		return n.Negate(), nil
	}
	return n, nil
}
