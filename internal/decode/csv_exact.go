package decode

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/fault"
)

// exactField is [splitter.field] by PostgreSQL's rules. A field that has an escape
// counts as quoted, so that it cannot be taken for NULL.
func (s *splitter) exactField() (text string, quoted, more bool, err error) {
	end := s.fieldEnd(s.at)
	text = borrow(s.data[s.at:end])
	if s.special <= s.at {
		s.special = s.nextSpecial(s.at)
	}
	if quoted = s.special < end && text != s.Null; quoted {
		start := len(s.unescaped)
		if s.Quote == 0 {
			end, err = s.unescapeText(s.at)
		} else {
			end, err = s.unquote(s.at)
		}
		text = borrow(s.unescaped[start:])
	}
	s.at = end + 1
	return text, quoted, end < len(s.data) && s.data[end] == s.Delimiter, err
}

// nextSpecial returns the position of the first quote from i, or in the text format
// of the first backslash, or else the length of the data.
func (s *splitter) nextSpecial(i int) int {
	special := s.Quote
	if special == 0 {
		special = s.Escape
	}
	if n := bytes.IndexByte(s.data[i:], special); n >= 0 {
		return i + n
	}
	return len(s.data)
}

// unquote adds a CSV field to s.unescaped. Quotes may open and close anywhere in it.
func (s *splitter) unquote(i int) (end int, err error) {
	inside := false
	for ; i < len(s.data) && (inside || !s.endsField(s.data[i])); i++ {
		if inside && s.escapesNext(i) {
			i++
		} else if s.data[i] == s.Quote {
			inside = !inside
			continue
		}
		s.unescaped = append(s.unescaped, s.data[i])
	}
	if inside {
		return i, errOpenQuote
	}
	return i, nil
}

func (s *splitter) escapesNext(i int) bool {
	return s.data[i] == s.Escape && i+1 < len(s.data) && (s.data[i+1] == s.Quote || s.data[i+1] == s.Escape)
}

// unescapeText adds a field of the text format to s.unescaped.
func (s *splitter) unescapeText(i int) (end int, err error) {
	start := len(s.unescaped)
	for i < len(s.data) && !s.endsField(s.data[i]) {
		c := s.data[i]
		if i++; c == '\\' && i < len(s.data) {
			if s.data[i] == '.' {
				err = fault.New(fault.BadFile, `the end-of-copy marker \. is not alone on the last line`)
			}
			var width int
			c, width = escaped(borrow(s.data[i:]))
			i += width
		} else if c == '\\' {
			break
		}
		s.unescaped = append(s.unescaped, c)
	}
	if field := s.unescaped[start:]; !isText(field) {
		err = fault.New(fault.BadEncoding, `invalid byte sequence for encoding "UTF8": %.100q`, field)
	}
	return i, err
}

// escaped reads what follows a backslash.
func escaped(s string) (c byte, width int) {
	if i := strings.IndexByte("bfnrtv", s[0]); i >= 0 {
		return "\b\f\n\r\t\v"[i], 1
	}
	from, base, digits := 0, 8, "01234567"
	if s[0] == 'x' {
		from, base, digits = 1, 16, "0123456789abcdefABCDEF"
	}
	for width = from; width < min(len(s), 3) && strings.IndexByte(digits, s[width]) >= 0; {
		width++
	}
	if width == from {
		return s[0], 1
	}
	n, _ := strconv.ParseUint(s[from:width], base, 16)
	return byte(n), width
}

// exactRecords is [splitter.wholeRecords] by PostgreSQL's rules.
func (s *splitter) exactRecords() (length int) {
	if s.Quote == 0 {
		for length = s.lastLineEnd(0, len(s.data)); length > 0; length = s.lastLineEnd(0, length-1) {
			if before := s.data[:length-1]; (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 0 {
				break
			}
		}
		return length
	}
	for from := 0; from < len(s.data); from++ {
		quote := s.nextSpecial(from)
		length = max(length, s.lastLineEnd(from, quote))
		for from = quote + 1; from < len(s.data) && (s.data[from] != s.Quote || s.escapesNext(from)); from++ {
			if s.escapesNext(from) {
				from++
			}
		}
	}
	return length
}
