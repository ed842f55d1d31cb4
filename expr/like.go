package expr

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

func init() {
	text, result, run := column.String, checked("like", 0, gives(column.Boolean)), patterned(1, compileLike, like)
	define(result, run, of(text, text), "like", "ilike")
	define(result, run, of(text, text, text), "like", "ilike")
}

// anyChar stands for _ in a compiled pattern. UTF-8 never has this byte.
const anyChar = 0xff

// likePattern is the parts of a pattern between its % signs. Each has a fixed
// number of characters, so its leftmost match is the best: nothing is retried.
type likePattern []likePart

type likePart struct {
	text  string
	chars int
	plain bool // it has no anyChar
}

func compileLike(s *step, pattern, escape string) (likePattern, error) {
	if len(s.args) == 2 {
		escape = `\`
	}
	if utf8.RuneCountInString(escape) > 1 {
		return nil, fault.New(fault.BadEscape, "invalid escape string").WithHint("escape string must be empty or one character")
	}
	var parts likePattern
	var part []byte
	endPart := func() {
		text := string(part)
		parts, part = append(parts, likePart{text, utf8.RuneCountInString(text), strings.IndexByte(text, anyChar) < 0}), part[:0]
	}
	escaped := false
	for _, c := range pattern {
		switch {
		case !escaped && string(c) == escape:
			escaped = true
		case !escaped && c == '%':
			endPart()
		case !escaped && c == '_':
			part = append(part, anyChar)
		default:
			if s.source.Name == "ilike" {
				c = unicode.ToLower(c)
			}
			part, escaped = utf8.AppendRune(part, c), false
		}
	}
	if escaped {
		return nil, fault.New(fault.BadEscape, "LIKE pattern must not end with escape character")
	}
	endPart()
	return parts, nil
}

func like(s *step, p likePattern, lo, hi int) error {
	fold := s.source.Name == "ilike"
	retried := 0 // the longest part that is tried at each character
	for _, part := range p {
		if !part.plain {
			retried = max(retried, part.chars)
		}
	}
	for i := lo; i < hi; i++ {
		if text := s.args[0].Strings[i]; s.live(i) {
			if err := checkSearch(text, retried); err != nil {
				return s.fail(i, err)
			}
			if fold {
				s.text = appendMapped(s.text[:0], text, unicode.ToLower)
				text = s.since(0)
			}
			s.out.Ints[i] = bit(p.matches(text))
		}
	}
	return nil
}

func (p likePattern) matches(text string) bool {
	text, ok := p[0].cutPrefix(text)
	if !ok || len(p) == 1 {
		return ok && text == ""
	}
	for _, part := range p[1 : len(p)-1] {
		if text, ok = part.cutThrough(text); !ok {
			return false
		}
	}
	last := p[len(p)-1]
	if last.plain {
		return strings.HasSuffix(text, last.text)
	}
	_, ok = last.cutPrefix(text[lastChars(text, int64(last.chars)):])
	return ok
}

func (p likePart) cutPrefix(text string) (rest string, ok bool) {
	if p.plain {
		return strings.CutPrefix(text, p.text)
	}
	for i := range len(p.text) {
		switch {
		case text == "":
			return "", false
		case p.text[i] == anyChar:
			text = text[charOffset(text, 1):]
		case p.text[i] == text[0]:
			text = text[1:]
		default:
			return "", false
		}
	}
	return text, true
}

// cutThrough returns what follows the part's first match.
func (p likePart) cutThrough(text string) (rest string, ok bool) {
	if p.plain {
		_, rest, ok = strings.Cut(text, p.text)
		return rest, ok
	}
	for i := range text {
		if rest, ok = p.cutPrefix(text[i:]); ok {
			break
		}
	}
	return rest, ok
}
