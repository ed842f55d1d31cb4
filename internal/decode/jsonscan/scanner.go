// Package jsonscan checks JSON objects and picks values out of them by path, as
// columns of text. Records tend to repeat their keys in one order, so it guesses
// each key from the one before, and a right guess costs one comparison.
package jsonscan

import (
	"encoding/binary"
	"iter"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// Kind is what a record holds at a path.
type Kind uint8

// The kinds. The text of a String is unescaped; that of the others is their JSON.
const (
	Missing Kind = iota
	Null
	String
	Number
	Boolean
	Nested
)

// Column holds the values at one path, by row. Its text is borrowed from the input.
type Column struct {
	Texts []string
	Kinds []Kind

	// by is the field that gave the latest value.
	by int32
}

// Scanner reads objects into its columns. It is not safe for concurrent use.
type Scanner struct {
	// Columns has an entry for each wanted path.
	Columns []Column
	// Found counts the values met at any of the paths, wanted or not.
	Found int
	// Stray, if set, gives the error for a value that is on none of the paths.
	Stray func(path string) error

	paths *Paths
	root  object
	// known counts the keys that are remembered, and ids numbers them.
	known int
	ids   int32

	data      string
	row       int
	unescaped []byte
	decoder   jx.Decoder
	err       error
	errAt     int
}

// object is what has been learnt of the objects and arrays at one path.
type object struct {
	prefix string
	// start leads to the first key of the latest object.
	start field
	// fields are by lead, and items by position.
	fields map[string]*field
	items  []*field
}

// field is a key of an object, or a position in an array.
type field struct {
	// lead is the input from the key's opening quote to its colon.
	lead string
	// words and mask are the lead as numbers, unless it is too long: then they match nothing.
	words, mask [2]uint64
	path        string
	next        *field
	// columns take its value, and inside is nil unless a path goes on into it.
	columns []int
	inside  *object
	found   int
	// simple says that its value needs no judging, and goes to only, or else nowhere.
	simple bool
	only   *Column
	// id is 0 if the key is spelled just as the path is.
	id int32
}

// maxKnown bounds what is remembered of records whose keys never repeat.
const maxKnown = 1 << 13

// Scanner returns a scanner for the paths.
func (p *Paths) Scanner() *Scanner { return &Scanner{Columns: make([]Column, p.wanted), paths: p} }

// Reset empties the columns, and lets the memory of their text be used again.
func (s *Scanner) Reset() {
	s.unescaped = s.unescaped[:0]
	s.Truncate(0)
}

// Truncate drops the rows from n on.
func (s *Scanner) Truncate(n int) {
	for i := range s.Columns {
		c := &s.Columns[i]
		clear(c.Kinds[n:min(s.row+1, len(c.Kinds))])
	}
	s.row = n
}

// Rows returns how many rows the columns hold. Their slices may be longer.
func (s *Scanner) Rows() int { return s.row }

// Record adds a row for the object at data[at], and returns where it ends. With
// an error it adds none, and returns the place at fault. Data must be UTF-8.
func (s *Scanner) Record(data string, at int) (end int, err error) {
	if len(s.Columns) > 0 && s.row >= len(s.Columns[0].Kinds) {
		for i := range s.Columns {
			c := &s.Columns[i]
			c.Texts, c.Kinds = column.Extend(c.Texts, 2*s.row+64), column.Extend(c.Kinds, 2*s.row+64)
		}
	}
	if s.known > maxKnown {
		s.root, s.known = object{}, 0
	}
	if s.data = data; byteAt(data, at) != '{' {
		end = s.expected("an object", at)
	} else {
		end = s.object(&s.root, at, 1)
	}
	if end < 0 {
		s.Truncate(s.row)
		return s.errAt, s.err
	}
	s.row++
	return end, nil
}

// Skip returns where the value at data[at] ends, or with an error the place at fault.
func (s *Scanner) Skip(data string, at int) (end int, err error) {
	s.data = data
	if end, _ = s.value(nil, at, 0); end < 0 {
		return s.errAt, s.err
	}
	return end, nil
}

// member reads the value at i as a field's.
func (s *Scanner) member(f *field, i, depth int) (end int) {
	end, kind := s.value(f.inside, i, depth)
	if end < 0 {
		return end
	}
	if s.Found += f.found; s.Stray != nil && f.found == 0 && kind != Null && (f.inside == nil || s.data[i] != '{') {
		return s.fail(s.Stray(f.path), i)
	}
	for _, at := range f.columns {
		c := &s.Columns[at]
		// As in PostgreSQL, the last of a repeated key counts.
		if c.Kinds[s.row] != Missing && c.by != f.id && f.id != 0 {
			if c.by == 0 {
				continue
			}
			return s.fail(fault.New(fault.AmbiguousColumn, "more than one key could be %q", s.paths.names[at]), i)
		}
		switch c.by, c.Kinds[s.row] = f.id, kind; kind {
		case String:
			c.Texts[s.row] = s.data[i+1 : end-1]
		case escapedString:
			c.Texts[s.row], c.Kinds[s.row] = s.unescape(s.data[i:end]), String
			if strings.IndexByte(c.Texts[s.row], 0) >= 0 {
				return s.fail(fault.New(fault.BadEncoding, `field %q has \u0000, which text cannot hold`, f.path), i)
			}
		default:
			c.Texts[s.row] = s.data[i:end]
		}
	}
	return end
}

// keyed returns an object's field for the key at i, or nil after a failure.
func (s *Scanner) keyed(o *object, i int) *field {
	end := s.lead(i)
	if end < 0 {
		return nil
	}
	lead := s.data[i:end]
	f := o.fields[lead]
	if f != nil {
		return f
	}
	f = s.learn(strings.Clone(o.prefix + s.unescape(lead[:strings.LastIndexByte(lead, '"')+1])))
	if o.fields == nil {
		o.fields = map[string]*field{}
	}
	if f.lead, f.words[0] = strings.Clone(lead), 1; len(lead) <= 16 {
		var padded, mask [16]byte
		copy(mask[:], strings.Repeat("\xff", copy(padded[:], lead)))
		for i := range f.words {
			f.words[i], f.mask[i] = binary.LittleEndian.Uint64(padded[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
		}
	}
	if f.simple = len(f.columns) <= 1 && (s.Stray == nil || f.found > 0); len(f.columns) == 1 {
		f.only = &s.Columns[f.columns[0]]
	}
	o.fields[f.lead] = f
	return f
}

// item returns an array's field for a position, or nil if no path goes that far.
func (s *Scanner) item(o *object, n int) *field {
	if o == nil || n >= s.paths.items {
		return nil
	}
	if n == len(o.items) {
		o.items = append(o.items, s.learn(o.prefix+strconv.Itoa(n)))
	}
	return o.items[n]
}

func (s *Scanner) learn(path string) *field {
	f, loose := &field{path: path}, s.paths.loosen(path)
	columns, found := s.paths.exact[path]
	if s.known += 1 + len(path)/64; !found {
		s.ids = s.ids%(1<<30) + 1
		columns, found = s.paths.loose[loose]
		f.id = s.ids
	}
	if f.columns = columns; found {
		f.found = 1
	}
	if s.paths.parents[loose] {
		f.inside = &object{prefix: path + "."}
	}
	return f
}

// Members yields the keys of an object that has been checked, and the JSON of their
// values. A key is valid until [Scanner.Reset].
func (s *Scanner) Members(object string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for i := SkipSpace(object, 1); byteAt(object, i) == '"'; {
			keyEnd, _ := s.Skip(object, i)
			start := SkipSpace(object, SkipSpace(object, keyEnd)+1)
			end, _ := s.Skip(object, start)
			if !yield(s.unescape(object[i:keyEnd]), object[start:end]) {
				return
			}
			i = SkipSpace(object, SkipSpace(object, end)+1)
		}
	}
}
