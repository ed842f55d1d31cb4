package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/fault"
)

// The methods in this file take the position of a piece of JSON and return its
// end, or -1 once they have noted a failure.

// MaxDepth is how deeply objects and arrays may nest.
const MaxDepth = 200

// escapedString is a String that has yet to be unescaped.
const escapedString = Nested + 1

func (s *Scanner) fail(err error, at int) int {
	s.err, s.errAt = err, min(at, len(s.data))
	return -1
}

func (s *Scanner) expected(what string, at int) int { return s.fail(Expected(what, s.data, at), at) }

// Expected is the error for finding something else at data[at].
func Expected(what, data string, at int) *fault.Error {
	const prefix = "invalid input syntax for type json: expected "
	if at >= len(data) {
		return fault.New(fault.BadText, prefix+"%s, but the input ended", what)
	}
	found := data[at:min(at+40, len(data))]
	if end := strings.IndexAny(found, "\r\n"); end >= 0 {
		found = found[:max(end, 1)]
	}
	return fault.New(fault.BadText, prefix+"%s, but found %q", what, found)
}

func byteAt(data string, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

// SkipSpace returns the first position from i that is not white space.
func SkipSpace(data string, i int) int {
	for uint(i) < uint(len(data)) && data[i] <= ' ' && 1<<data[i]&uint64(1<<' '|1<<'\t'|1<<'\n'|1<<'\r') != 0 {
		i++
	}
	return i
}

// value reads any value. If o is not nil, paths go on into it.
func (s *Scanner) value(o *object, i, depth int) (end int, kind Kind) {
	switch c := byteAt(s.data, i); {
	case c == '"':
		return s.text(i)
	case c-'0' <= 9, c == '-' && byteAt(s.data, i+1) != 'I':
		return s.number(i), Number
	case c != '{' && c != '[':
		return s.word(i)
	case depth >= MaxDepth:
		return s.fail(fault.New(fault.LimitExceeded, "JSON is nested more than %d deep", MaxDepth), i), Nested
	case c == '{' && o == nil:
		return s.otherObject(i, depth+1), Nested
	case c == '{':
		return s.object(o, i, depth+1), Nested
	}
	return s.array(o, i, depth+1), Nested
}

func (s *Scanner) object(o *object, i, depth int) int {
	data := s.data
	if i = SkipSpace(data, i+1); byteAt(data, i) == '}' {
		return i + 1
	}
	last := &o.start
	for {
		f := last.next
		if f == nil || !f.isShortAt(data, i) && !strings.HasPrefix(data[i:], f.lead) {
			if f = s.keyed(o, i); f == nil {
				return -1
			}
			last.next = f
		}
		last, i = f, SkipSpace(data, i+len(f.lead))
		// Most values are plain strings or integers, which are worth doing here.
		value, start, end, kind := i, i, i, Missing
		switch c := byteAt(data, i); {
		case !f.simple:
		case c == '"':
			if end = plainEnd(data, i+1); byteAt(data, end) == '"' {
				start, i, kind = i+1, end+1, String
			}
		case c-'1' <= 8:
			end = digitsEnd(data, i+1)
			if c := byteAt(data, end); c == ',' || c == '}' {
				i, kind = end, Number
			}
		}
		if c := f.only; kind == Missing || c != nil && c.Kinds[s.row] != Missing {
			if i = s.member(f, value, depth); i < 0 {
				return i
			}
		} else if s.Found += f.found; c != nil {
			c.Texts[s.row], c.Kinds[s.row], c.by = data[start:end], kind, f.id
		}
		switch more := false; byteAt(data, i) {
		case ',':
			i = SkipSpace(data, i+1)
		case '}':
			return i + 1
		default:
			if i, more = s.separator(i, '}'); !more {
				return i
			}
		}
	}
}

// isShortAt reports whether the field's lead is at data[i], if two words can tell.
func (f *field) isShortAt(data string, i int) bool {
	return i+16 <= len(data) && (wordAt(data, i)&f.mask[0]^f.words[0])|(wordAt(data, i+8)&f.mask[1]^f.words[1]) == 0
}

// otherObject reads an object that no path goes into.
func (s *Scanner) otherObject(i, depth int) int {
	if i = SkipSpace(s.data, i+1); byteAt(s.data, i) == '}' {
		return i + 1
	}
	for more := true; more; i, more = s.separator(i, '}') {
		if i = s.lead(i); i >= 0 {
			i, _ = s.value(nil, SkipSpace(s.data, i), depth)
		}
	}
	return i
}

// separator reads what follows an item that ended at i, and says whether another comes.
func (s *Scanner) separator(i int, closing byte) (end int, more bool) {
	if i < 0 {
		return i, false
	}
	switch i = SkipSpace(s.data, i); byteAt(s.data, i) {
	case ',':
		return SkipSpace(s.data, i+1), true
	case closing:
		return i + 1, false
	}
	return s.expected(`"," or "`+string(closing)+`"`, i), false
}

// lead reads a key and its colon.
func (s *Scanner) lead(i int) int {
	if byteAt(s.data, i) != '"' {
		return s.expected("a key in double quotes", i)
	}
	if i, _ = s.text(i); i < 0 {
		return i
	}
	if i = SkipSpace(s.data, i); byteAt(s.data, i) != ':' {
		return s.expected(`":"`, i)
	}
	return i + 1
}

func (s *Scanner) array(o *object, i, depth int) int {
	if i = SkipSpace(s.data, i+1); byteAt(s.data, i) == ']' {
		return i + 1
	}
	for n, more := 0, true; more; n++ {
		if f := s.item(o, n); f != nil {
			i = s.member(f, i, depth)
		} else {
			i, _ = s.value(nil, i, depth)
		}
		i, more = s.separator(i, ']')
	}
	return i
}

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func wordAt(data string, i int) uint64 { return binary.LittleEndian.Uint64(bytesOf(data[i : i+8])) }

const ones = 0x0101010101010101

// plainEnd finds the first quote, backslash or control character, eight bytes at once.
func plainEnd(data string, i int) int {
	for ; i+8 <= len(data); i += 8 {
		word := wordAt(data, i)
		// Subtracting sets the top bit of the first byte that is too small, and of none before it.
		if hits := (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')) &^ word & (ones << 7); hits != 0 {
			return i + bits.TrailingZeros64(hits)/8
		}
	}
	for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
		i++
	}
	return i
}

func (s *Scanner) text(i int) (end int, kind Kind) {
	for kind = String; ; kind = escapedString {
		i = plainEnd(s.data, i+1)
		switch c := byteAt(s.data, i); {
		case c == '"':
			return i + 1, kind
		case c != '\\':
			return s.expected("a closing quote", i), kind
		case strings.IndexByte(`"\/bfnrt`, byteAt(s.data, i+1)) >= 0:
			i++
		case byteAt(s.data, i+1) == 'u' && i+6 <= len(s.data) && strings.TrimLeft(s.data[i+2:i+6], "0123456789abcdefABCDEF") == "":
			i += 5
		default:
			return s.expected(`an escape such as \\ or \n`, i), kind
		}
	}
}

// unescape returns the text of a string that has been checked, quotes and all.
func (s *Scanner) unescape(quoted string) string {
	start := len(s.unescaped)
	s.decoder.ResetBytes(bytesOf(quoted))
	s.unescaped, _ = s.decoder.StrAppend(s.unescaped)
	return unsafe.String(unsafe.SliceData(s.unescaped[start:]), len(s.unescaped)-start)
}

// digitsEnd too tests eight bytes at once, so that numbers of varying length cost no wrong guess.
func digitsEnd(data string, i int) int {
	for ; i+8 <= len(data); i += 8 {
		word := wordAt(data, i) ^ ones*'0'
		if hits := (word | (word + ones*(0x80-10))) & (ones << 7); hits != 0 {
			return i + bits.TrailingZeros64(hits)/8
		}
	}
	for uint(i) < uint(len(data)) && data[i]-'0' <= 9 {
		i++
	}
	return i
}

func (s *Scanner) number(start int) int {
	data, i := s.data, start
	if data[i] == '-' {
		i++
	}
	end := digitsEnd(data, i)
	ok := end == i+1 || end > i && data[i] != '0'
	if byteAt(data, end) == '.' {
		i, end = end+1, digitsEnd(data, end+1)
		ok = ok && end > i
	}
	if byteAt(data, end)|0x20 == 'e' {
		if i = end + 1; byteAt(data, i) == '-' || byteAt(data, i) == '+' {
			i++
		}
		end = digitsEnd(data, i)
		ok = ok && end > i
	}
	if !ok {
		return s.expected("a number", start)
	}
	return end
}

// word reads JSON's three words, and the three that Python writes for floats.
func (s *Scanner) word(i int) (end int, kind Kind) {
	rest := s.data[min(i, len(s.data)):]
	switch {
	case strings.HasPrefix(rest, "null"):
		return i + 4, Null
	case strings.HasPrefix(rest, "true"):
		return i + 4, Boolean
	case strings.HasPrefix(rest, "false"):
		return i + 5, Boolean
	}
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if strings.HasPrefix(rest, word) {
			return i + len(word), Number
		}
	}
	return s.expected("a value", i), Missing
}
