package decode

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/decode/jsonscan"
)

// maxNestedKeys is how many keys a nested object may have and still become columns.
// One with more is probably a map, whose keys are data.
const maxNestedKeys = 100

// shape is what has been seen at one path of some JSON records.
type shape struct {
	// keys are those of its objects, in order of appearance.
	keys   []string
	inside map[string]*shape
	// quoted, bare and opaque say that it has held a string; a number or a boolean; and
	// an array, or an object with too many keys.
	quoted, bare, opaque bool
}

// add takes in a value that has been checked. If it is an object, most bounds its keys.
func (s *shape) add(scanner *jsonscan.Scanner, value string, most int) {
	switch value[0] {
	case '"':
		s.quoted = true
	case '[':
		s.opaque = true
	case '{':
		for key, member := range scanner.Members(value) {
			if s.inside[key] == nil {
				if s.opaque = s.opaque || len(s.keys) == most; s.opaque {
					return
				} else if s.inside == nil {
					s.inside = map[string]*shape{}
				}
				key = strings.Clone(key)
				s.keys, s.inside[key] = append(s.keys, key), new(shape)
			}
			s.inside[key].add(scanner, member, maxNestedKeys)
		}
	default:
		s.bare = s.bare || value != "null"
	}
}

// columns lists the paths that are to be columns: an object gives way to its fields.
func (s *shape) columns(prefix string, visit func(path string, leaf *shape)) {
	for _, key := range s.keys {
		if child := s.inside[key]; child.keys != nil && !child.quoted && !child.bare && !child.opaque {
			child.columns(prefix+key+".", visit)
		} else {
			visit(prefix+key, child)
		}
	}
}

func (in *Inferred) fromJSON(ctx context.Context) error {
	var root shape
	left, scanner := in.sample, jsonscan.NewPaths(nil, nil, looseName).Scanner()
	survey := func(f *File) (failure error) {
		text, err := f.text(&in.opts)
		if err != nil {
			return err
		}
		err = f.cutJSON(text, func(p *jsonPart) bool {
			defer buffers.Free(p.data)
			for start := 0; left > 0 && !root.opaque; left-- {
				scanner.Reset()
				if start, failure = p.next(scanner, &in.opts); start < 0 {
					failure = cmp.Or(failure, ctx.Err())
					return failure == nil
				}
				root.add(scanner, p.text.data[start:p.text.at], maxColumns)
			}
			return false
		})
		return cmp.Or(err, failure)
	}
	for i := 0; i < len(in.paths) && left > 0; i++ {
		if err := in.peek(in.paths[i], survey); err != nil {
			return err
		}
	}
	var names []string
	var profiles []profile
	root.columns("", func(path string, leaf *shape) {
		if len(names) > maxColumns || slices.Contains(names, path) {
			return
		}
		p := profile{spelling: in.opts.Spelling, isText: leaf.opaque || leaf.keys != nil, onlyTimes: leaf.quoted && !leaf.bare}
		p.spelling.Decimal = '.'
		names, profiles = append(names, path), append(profiles, p)
	})
	if root.opaque {
		return in.tooWide()
	}
	if err := in.name(names); err != nil || names == nil {
		return err
	}
	return in.chooseTypes(ctx, profiles)
}
