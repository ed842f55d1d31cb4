package expr

import (
	"crypto/md5"
	"encoding/hex"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

func init() {
	text, integer := column.String, column.Int64
	toText, toInt := gives(text), gives(column.Int32)
	forms["||"] = form{least: 2, most: 2, resolve: resolveJoin, run: build(join)}
	forms["concat"] = form{least: 1, resolve: anyArgs(text), run: build(concat), seesNulls: true}
	forms["concat_ws"] = form{least: 2, resolve: resolveConcatWith, run: unlessFirstIsNull(build(concatWith)), seesNulls: true}

	byteLength := pure(func(s string) int64 { return int64(len(s)) })
	define(toInt, pure(charCount), of(text), "length", "char_length", "character_length")
	define(toInt, byteLength, of(column.Bytes), "length")
	for _, t := range []column.Type{text, column.Bytes} {
		define(toInt, byteLength, of(t), "octet_length")
		define(toText, build(digest), of(t), "md5")
	}
	define(toText, mapped(unicode.ToLower), of(text), "lower")
	define(toText, mapped(unicode.ToUpper), of(text), "upper")
	define(toText, build(initcap), of(text), "initcap")
	define(toText, build(reverse), of(text), "reverse")
	defineTrim(strings.Trim, "btrim", "trim")
	defineTrim(strings.TrimLeft, "ltrim")
	defineTrim(strings.TrimRight, "rtrim")
	define(toText, sliced(substring), of(text, integer), "substr", "substring")
	define(toText, sliced(substring), of(text, integer, integer), "substr", "substring")
	define(toText, sliced(left), of(text, integer), "left")
	define(toText, sliced(right), of(text, integer), "right")
	define(toText, sliced(splitPart), of(text, text, integer), "split_part")
	define(toInt, dyadic(position), of(text, text), "strpos", "position")
	define(gives(column.Boolean), dyadic(startsWith), of(text, text), "starts_with")
	define(toText, build(replace), of(text, text, text), "replace")
	define(toText, build(repeat), of(text, integer), "repeat")
	define(toText, build(pad), of(text, integer), "lpad", "rpad")
	define(toText, build(pad), of(text, integer, text), "lpad", "rpad")
}

// sliced is a kernel whose results are parts of its first argument, not copies.
func sliced(part func(s *step, row int, text string) (string, error)) kernel {
	return eachRow(func(s *step, i int) (string, error) { return part(s, i, s.args[0].Strings[i]) })
}

func charCount(text string) int64 { return int64(utf8.RuneCountInString(text)) }

// charOffset returns where text's first n characters end.
func charOffset(text string, n int64) int {
	for i := range text {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(text)
}

// lastChars returns where text's last n characters start.
func lastChars(text string, n int64) int {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return start
}

// magnitude returns -n for a negative n, or the nearest number to that.
func magnitude(n int64) int64 { return -max(n, -math.MaxInt64) }

// resolveJoin lets || take two byte strings, or text and anything.
func resolveJoin(name string, args []Resolved, zone *time.Location) (column.Type, []Resolved, error) {
	a, b, t := args[0].Type, args[1].Type, column.String
	switch {
	case a != b && widens(a, column.KindBytes) && widens(b, column.KindBytes), a == column.Bytes && b == a:
		t = column.Bytes
	case !widens(a, t.Kind) && !widens(b, t.Kind):
		return t, nil, undefined(name, args)
	}
	return t, args, toUnit(args, t, zone)
}

func join(s *step, i int) error {
	s.text = append(append(s.text, s.args[0].Strings[i]...), s.args[1].Strings[i]...)
	return nil
}

func concat(s *step, i int) error { return s.appendJoined(s.args, i, "") }

func resolveConcatWith(name string, args []Resolved, zone *time.Location) (_ column.Type, _ []Resolved, err error) {
	if !widens(args[0].Type, column.KindString) {
		return column.String, nil, undefined(name, args)
	}
	return column.String, args, toUnit(args[:1], column.String, zone)
}

func concatWith(s *step, i int) error { return s.appendJoined(s.args[1:], i, s.args[0].Strings[i]) }

func unlessFirstIsNull(run kernel) kernel {
	return func(s *step) error {
		s.addNulls(s.args[0])
		return run(s)
	}
}

// appendJoined appends the values of a row that are not NULL.
func (s *step) appendJoined(args []*column.Vector, row int, separator string) error {
	before := ""
	for _, arg := range args {
		if !arg.IsNull(row) {
			s.text, before = append(s.text, before...), separator
			s.appendText(arg.Value(row))
			if err := s.room(0, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func digest(s *step, i int) error {
	sum := md5.Sum(bytesOf(s.args[0].Strings[i]))
	s.text = hex.AppendEncode(s.text, sum[:])
	return nil
}

func appendMapped(dst []byte, text string, mapping func(rune) rune) []byte {
	for _, c := range text {
		dst = utf8.AppendRune(dst, mapping(c))
	}
	return dst
}

func mapped(mapping func(rune) rune) kernel {
	return build(func(s *step, i int) error {
		s.text = appendMapped(s.text, s.args[0].Strings[i], mapping)
		return nil
	})
}

func initcap(s *step, i int) error {
	inWord := false
	s.text = appendMapped(s.text, s.args[0].Strings[i], func(c rune) rune {
		mapping := unicode.ToUpper
		if inWord {
			mapping = unicode.ToLower
		}
		inWord = unicode.IsLetter(c) || unicode.IsDigit(c)
		return mapping(c)
	})
	return nil
}

func reverse(s *step, i int) error {
	for text := s.args[0].Strings[i]; text != ""; {
		start := lastChars(text, 1)
		s.text, text = append(s.text, text[start:]...), text[:start]
	}
	return nil
}

func defineTrim(trim func(text, chars string) string, names ...string) {
	text := column.String
	define(gives(text), pure(func(s string) string { return trim(s, " ") }), of(text), names...)
	define(gives(text), dyadic(func(_ *step, s, chars string) (string, error) {
		if err := checkSearch(s, len(chars)); err != nil {
			return "", err
		}
		return trim(s, chars), nil
	}), of(text, text), names...)
}

func substring(s *step, i int, text string) (string, error) {
	from := s.args[1].Ints[i]
	if len(s.args) > 2 {
		count := s.args[2].Ints[i]
		if count < 0 {
			return "", fault.New(fault.BadSubstring, "negative substring length not allowed")
		}
		if end, ok := add(from, count); ok {
			text = text[:charOffset(text, max(end, 1)-1)]
		}
	}
	return text[charOffset(text, max(from, 1)-1):], nil
}

func left(s *step, i int, text string) (string, error) {
	n := s.args[1].Ints[i]
	if n < 0 {
		return text[:lastChars(text, magnitude(n))], nil
	}
	return text[:charOffset(text, n)], nil
}

func right(s *step, i int, text string) (string, error) {
	n := s.args[1].Ints[i]
	if n < 0 {
		return text[charOffset(text, magnitude(n)):], nil
	}
	return text[lastChars(text, n):], nil
}

func splitPart(s *step, i int, text string) (string, error) {
	separator, n := s.args[1].Strings[i], s.args[2].Ints[i]
	switch {
	case n == 0:
		return "", fault.New(fault.BadParameter, "field position must not be zero")
	case separator == "":
		return text[:int64(len(text))*bit(n == 1 || n == -1)], nil
	case n < 0:
		n += int64(strings.Count(text, separator)) + 2
	}
	for part := range strings.SplitSeq(text, separator) {
		if n--; n == 0 {
			return part, nil
		}
	}
	return "", nil
}

func position(_ *step, text, part string) (int64, error) {
	if at := strings.Index(text, part); at >= 0 {
		return charCount(text[:at]) + 1, nil
	}
	return 0, nil
}

func startsWith(_ *step, text, prefix string) (int64, error) {
	return bit(strings.HasPrefix(text, prefix)), nil
}

func replace(s *step, i int) error {
	text, old, replacement := s.args[0].Strings[i], s.args[1].Strings[i], s.args[2].Strings[i]
	for old != "" {
		before, after, found := strings.Cut(text, old)
		if !found {
			break
		}
		if err := s.room(1, len(replacement)); err != nil {
			return err
		}
		s.text, text = append(append(s.text, before...), replacement...), after
	}
	s.text = append(s.text, text...)
	return nil
}

func repeat(s *step, i int) error { return s.appendRepeated(s.args[0].Strings[i], s.args[1].Ints[i]) }

func (s *step) appendRepeated(text string, count int64) error {
	err := s.room(count, len(text))
	for ; count > 0 && text != "" && err == nil; count-- {
		s.text = append(s.text, text...)
	}
	return err
}

func pad(s *step, i int) error {
	text, length, fill := s.args[0].Strings[i], max(s.args[1].Ints[i], 0), " "
	if len(s.args) > 2 {
		fill = s.args[2].Strings[i]
	}
	text = text[:charOffset(text, length)]
	missing, fillChars := length-charCount(text), max(charCount(fill), 1)
	if s.source.Name == "rpad" {
		s.text, text = append(s.text, text...), ""
	}
	err := s.appendRepeated(fill, missing/fillChars)
	s.text = append(append(s.text, fill[:charOffset(fill, missing%fillChars)]...), text...)
	return err
}
