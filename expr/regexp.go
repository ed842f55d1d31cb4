package expr

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

const badRegexp fault.Code = "2201B"

func init() {
	text := column.String
	defineRegexp := func(name string, result column.Type, run func(*step, expression, int, int) error, args, flags int) {
		compile := func(s *step, pattern, option string) (expression, error) {
			if flags >= len(s.args) {
				option = ""
			}
			return compileRegexp(name, pattern, option)
		}
		bounded := func(s *step, e expression, lo, hi int) error {
			for i := lo; i < hi; i++ {
				if err := checkSearch(s.args[0].Strings[i], e.size); err != nil && s.live(i) {
					return s.fail(i, err)
				}
			}
			return run(s, e, lo, hi)
		}
		define(checked(name, 0, gives(result)), patternedWith(1, flags, compile, bounded), of(slices.Repeat([]column.Type{text}, args)...), name)
	}
	defineRegexp("~", column.Boolean, matchRegexp, 2, 2)
	defineRegexp("~*", column.Boolean, matchRegexp, 2, 2)
	defineRegexp("regexp_like", column.Boolean, matchRegexp, 2, 2)
	defineRegexp("regexp_like", column.Boolean, matchRegexp, 3, 2)
	defineRegexp("substring", text, extractRegexp, 2, 2)
	defineRegexp("regexp_replace", text, replaceRegexp, 3, 3)
	defineRegexp("regexp_replace", text, replaceRegexp, 4, 3)
}

// expression is a compiled regular expression.
type expression struct {
	*regexp.Regexp
	// matches is how many to replace: 1, or for all one more than the limit.
	matches int
	// size counts the instructions, each of which may be tried at each byte.
	size int
}

func compileRegexp(function, pattern, flags string) (e expression, err error) {
	e.matches = 1
	fold, mode := function == "~*", "(?s)"
	for _, flag := range flags {
		switch {
		case flag == 'i', flag == 'c':
			fold = flag == 'i'
		case flag == 'g' && function == "regexp_replace":
			e.matches = maxMatches + 1
		case flag == 'g':
			return e, fault.New(fault.BadParameter, `%s() does not support the "global" option`, function)
		case strings.ContainsRune("bemnpqstwx", flag):
			return e, fault.New(fault.Unsupported, "the regular expression option %q is not supported", string(flag))
		default:
			return e, fault.New(fault.BadParameter, "invalid regular expression option: %q", string(flag))
		}
	}
	if fold {
		mode = "(?is)"
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err == nil {
		e.Regexp, err = regexp.Compile(mode + pattern)
	}
	if err != nil {
		return e, fault.New(badRegexp, "invalid regular expression: %.200s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	program, _ := syntax.Compile(tree.Simplify())  // as it just did
	if e.size = len(program.Inst); !isLazy(tree) { // PostgreSQL takes the longest of the leftmost matches, as POSIX says.
		e.Longest()
	}
	return e, nil
}

func isLazy(tree *syntax.Regexp) bool {
	return tree.Flags&syntax.NonGreedy != 0 || slices.ContainsFunc(tree.Sub, isLazy)
}

func matchRegexp(s *step, e expression, lo, hi int) error {
	for i := lo; i < hi; i++ {
		s.out.Ints[i] = bit(s.live(i) && e.MatchString(s.args[0].Strings[i]))
	}
	return nil
}

// extractRegexp gives the first group, or the whole match if there is none.
func extractRegexp(s *step, e expression, lo, hi int) error {
	group := 2 * min(e.NumSubexp(), 1)
	for i := lo; i < hi; i++ {
		if text := s.args[0].Strings[i]; s.live(i) {
			if match := e.FindStringSubmatchIndex(text); match != nil && match[group] >= 0 {
				s.out.Strings[i] = text[match[group]:match[group+1]]
			} else {
				s.out.MakeNulls()[i] = true
			}
		}
	}
	return nil
}

func replaceRegexp(s *step, e expression, lo, hi int) error {
	return s.buildRows(lo, hi, func(s *step, i int) error {
		text, end := s.args[0].Strings[i], 0
		matches := e.FindAllStringSubmatchIndex(text, e.matches)
		if len(matches) > maxMatches {
			return fault.New(fault.LimitExceeded, "regexp_replace can replace at most %d matches in one value", maxMatches)
		}
		for _, match := range matches {
			s.text, end = append(s.text, text[end:match[0]]...), match[1]
			if err := s.appendReplacement(s.args[2].Strings[i], text, match); err != nil {
				return err
			}
		}
		s.text = append(s.text, text[end:]...)
		return nil
	})
}

// appendReplacement expands \1 to \9, \& and \\.
func (s *step) appendReplacement(template, text string, match []int) error {
	for {
		plain, rest, found := strings.Cut(template, `\`)
		s.text = append(s.text, plain...)
		if err := s.room(0, 0); err != nil || !found {
			return err
		}
		group := -1
		if rest != "" {
			group = 2 * strings.IndexByte("&123456789", rest[0])
		}
		if group < 0 {
			s.text, template = append(s.text, '\\'), strings.TrimPrefix(rest, `\`)
		} else if template = rest[1:]; group < len(match) && match[group] >= 0 {
			s.text = append(s.text, text[match[group]:match[group+1]]...)
		}
	}
}
