package decode

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// isCurrencySign excludes the cent sign, which would change the amount's unit.
func isCurrencySign(r rune) bool { return r == '$' || r > '¢' && unicode.Is(unicode.Sc, r) }

// cutCurrency removes a currency symbol, such as € or R$, from before or after the digits
// of s. Without one it returns s and "".
func cutCurrency(s string) (number, symbol string) {
	index := strings.IndexFunc(s, isCurrencySign)
	if index < 0 {
		return s, ""
	}
	_, size := utf8.DecodeRuneInString(s[index:])
	before := strings.TrimRightFunc(s[:index], unicode.IsUpper)
	symbol = s[len(before) : index+size]
	before = strings.TrimSpace(before)
	after := strings.TrimSpace(s[index+size:])
	isPrefix := strings.Trim(before, "+-−(") == ""
	isSuffix := strings.Trim(after, ")-") == ""
	number = before + after
	if number == "" || !isPrefix && !isSuffix {
		return s, ""
	}
	return number, symbol
}

// appendAmount is [appendNumber] for a column that may have accounting formats: a currency
// symbol, which it returns, and a dash for zero.
func appendAmount(dst []byte, s string, t column.Type, spelling format.Spelling) (_ []byte, symbol string, ok bool) {
	mark := spelling.Decimal
	if spelling.Currencies != nil {
		s, symbol = cutCurrency(s)
		// Among integers and floats, a bare dash usually stands for a missing value.
		if s == "-" && (symbol != "" || t.Kind == column.KindNumeric) {
			return append(dst, '0'), symbol, true
		}
	}
	if symbol != "" && mark == 0 {
		mark = eitherMark // €1.234 is more often an integer than a fraction
	}
	dst, ok = appendNumber(dst, s, mark, t.IsInteger())
	return dst, symbol, ok
}

// checkCurrency fails if symbol, which is that of value, is not the column's only one.
func checkCurrency(currencies *format.Currencies, columnName, symbol, value string) error {
	registered := currencies.Register(columnName, symbol)
	if registered == symbol {
		return nil
	}
	return fault.New(fault.BadText, "%.100q is in %s, but other values of the column are in %s", value, symbol, registered).
		WithHint("load each currency separately, or declare the column text")
}
