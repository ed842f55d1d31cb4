package decode

import "strings"

// quotesEveryField reports whether the first record from start has only quoted fields, and
// one that needs no quotes. A program that writes so also writes NULL as "".
func (x syntax) quotesEveryField(head []byte, start int) bool {
	s := x.split(head[start:])
	special := string([]byte{x.Delimiter, x.Quote, '\r', '\n'})
	hasOptionalQuotes := false
	for more := s.nextRecord(); more; {
		text, quoted, follows, err := s.field()
		if err != nil || !quoted && (follows || text != "") {
			return false
		}
		needsQuotes := strings.TrimSpace(text) == "" || text == `\.` || strings.ContainsAny(text, special)
		hasOptionalQuotes = hasOptionalQuotes || !needsQuotes
		more = follows
	}
	return hasOptionalQuotes
}
