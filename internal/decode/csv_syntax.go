package decode

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// syntax is how text is divided into records and fields.
type syntax struct {
	format.Dialect
	// exact says that fields follow PostgreSQL's rules. Otherwise a quote is special
	// only at the start of a field, or after spaces there.
	exact bool
	// verbatim says that records do too: a blank line is one, and so is a row of totals.
	verbatim bool
	// padded says that spaces after a delimiter are no part of a field.
	padded bool
	// keepsEmptyStrings says that "" in a text column is the empty string, not NULL.
	keepsEmptyStrings bool
}

func syntaxOf(opts Options) syntax {
	x := syntax{Dialect: opts.Dialect(), verbatim: opts.Client || opts.Format == format.Text}
	x.exact = x.verbatim || x.Quote != '"' || x.Escape != '"'
	return x
}

// splitter takes text apart. A record ends at a CR or LF outside quotes.
type splitter struct {
	syntax
	data []byte
	at   int
	// special is a position before which, from at, no field needs unquoting or trimming.
	special int
	// unescaped holds the fields that had escapes. Others borrow from data.
	unescaped []byte
}

func (x syntax) split(data []byte) *splitter { return &splitter{syntax: x, data: data} }

var errOpenQuote = fault.New(fault.BadFile, "unterminated CSV quoted field")

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

func (s *splitter) endsField(c byte) bool { return c == s.Delimiter || isLineEnd(c) }

// skipSpaces returns the first position from i that is not padding.
func (s *splitter) skipSpaces(i int) int {
	for i < len(s.data) && s.data[i] == ' ' && s.Delimiter != ' ' {
		i++
	}
	return i
}

func (s *splitter) isBlank(c byte) bool { return s.endsField(c) || c == ' ' || c == '\t' }

// nextRecord passes over records of nothing but delimiters and blanks, unless they
// count, and reports whether another follows.
func (s *splitter) nextRecord() bool {
	if s.verbatim {
		if s.at > 0 && s.at < len(s.data) && s.data[s.at] == '\n' && s.data[s.at-1] == '\r' {
			s.at++
		}
		return s.at < len(s.data)
	}
	for i := s.at; i < len(s.data); i++ {
		if c := s.data[i]; isLineEnd(c) {
			s.at = i + 1
		} else if !s.isBlank(c) {
			return true
		}
	}
	s.at = len(s.data)
	return false
}

// field reads the next field, and says whether more follow in its record. It passes
// over the field even with an error.
func (s *splitter) field() (text string, quoted, more bool, err error) {
	if s.exact {
		return s.exactField()
	}
	end := s.skipSpaces(s.at)
	if quoted = end < len(s.data) && s.data[end] == '"'; quoted {
		text, end, err = s.quotedField(end)
	} else {
		if s.padded {
			s.at = end
		}
		end = s.fieldEnd(end)
		if text = borrow(s.data[s.at:end]); s.special < end && !s.padded {
			s.special = s.nextSpecial(end)
		}
	}
	s.at = end + 1
	return text, quoted, end < len(s.data) && s.data[end] == s.Delimiter, err
}

// fieldEnd finds the end of an unquoted field, testing eight bytes at once.
func (s *splitter) fieldEnd(i int) int {
	const ones = 0x0101010101010101
	for data, delimiters := s.data, ones*uint64(s.Delimiter); i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		// Subtracting sets the top bit of the first zero byte, and of none before it.
		a, b, c := word^delimiters, word^(ones*'\n'), word^(ones*'\r')
		if hits := ((a-ones)&^a | (b-ones)&^b | (c-ones)&^c) & (ones << 7); hits != 0 {
			return i + bits.TrailingZeros64(hits)/8
		}
	}
	for i < len(s.data) && !s.endsField(s.data[i]) {
		i++
	}
	return i
}

func (s *splitter) quotedField(open int) (text string, end int, err error) {
	closing, escaped := s.closingQuote(open)
	if closing < 0 {
		return "", len(s.data), errOpenQuote
	}
	if end = s.skipSpaces(closing + 1); end < len(s.data) && !s.endsField(s.data[end]) {
		return "", s.fieldEnd(end), fault.New(fault.BadFile, "text follows the closing quote of a field").
			WithHint("close every quoted field, and write a quote inside one twice")
	}
	inside := s.data[open+1 : closing]
	if !escaped {
		return borrow(inside), end, nil
	}
	start := len(s.unescaped)
	for i := 0; i < len(inside); i++ {
		if s.unescaped = append(s.unescaped, inside[i]); inside[i] == '"' {
			i++
		}
	}
	return borrow(s.unescaped[start:]), end, nil
}

// nextQuote returns the position of the first quote from i, or -1.
func (s *splitter) nextQuote(i int) int {
	if n := strings.IndexByte(borrow(s.data[i:]), '"'); n >= 0 {
		return i + n
	}
	return -1
}

// closingQuote finds the quote that closes another, or -1, and says whether
// doubled quotes lie between them.
func (s *splitter) closingQuote(open int) (closing int, escaped bool) {
	closing = s.nextQuote(open + 1)
	for closing >= 0 && closing+1 < len(s.data) && s.data[closing+1] == '"' {
		closing, escaped = s.nextQuote(closing+2), true
	}
	return closing, escaped
}

// record appends the fields of the next record.
func (s *splitter) record(fields []string) (_ []string, failure error) {
	for more := true; more; {
		text, _, follows, err := s.field()
		fields, more, failure = append(fields, text), follows, cmp.Or(failure, err)
	}
	return fields, failure
}

// wholeRecords returns the length of the records that end within the data. It
// visits only quotes, so it is much quicker than splitting.
func (s *splitter) wholeRecords() (length int) {
	if s.exact {
		return s.exactRecords()
	}
	for from := 0; ; {
		quote := s.nextQuote(from)
		if quote < 0 {
			return max(length, s.lastLineEnd(from, len(s.data)))
		}
		if length = max(length, s.lastLineEnd(from, quote)); s.opensField(quote) {
			if quote, _ = s.closingQuote(quote); quote < 0 {
				return length
			}
		}
		from = quote + 1
	}
}

// lastLineEnd returns the position after the last line end between two others, or 0.
func (s *splitter) lastLineEnd(from, to int) int {
	for i := to; i > from; i-- {
		// A final CR may be half of a CRLF.
		if c := s.data[i-1]; c == '\n' || c == '\r' && i < len(s.data) {
			return i
		}
	}
	return 0
}

func (s *splitter) opensField(quote int) bool {
	for i := quote - 1; i >= 0 && !s.endsField(s.data[i]); i-- {
		if s.data[i] != ' ' {
			return false
		}
	}
	return true
}

// countLines counts line ends: LF, CRLF or CR.
func countLines(data []byte) int {
	text := borrow(data)
	n := strings.Count(text, "\n")
	for {
		i := strings.IndexByte(text, '\r')
		if i < 0 {
			return n
		}
		if text = text[i+1:]; text == "" || text[0] != '\n' {
			n++
		}
	}
}
