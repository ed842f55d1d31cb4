package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/weir/weir/internal/decode/jsonscan"
)

// maxJSON bounds a message's JSON, which a few bytes could make endless.
const maxJSON = 16 << 20

// state is a message being translated. After a failure it has no input left,
// so every step soon ends.
type state struct {
	in           []byte
	out          jx.Writer
	limit, depth int
	err          error
}

// step translates one value. The library's own decoder would allocate for each.
type step func(*state)

func (s *state) fail(cause string) {
	if s.in = nil; s.err == nil {
		s.err = errors.New(cause)
	}
}

func (s *state) long() int64 {
	n, size := binary.Varint(s.in)
	if size <= 0 {
		s.fail("a number is cut short, or too long")
		return 0
	}
	s.in = s.in[size:]
	return n
}

// take returns nil after a failure.
func (s *state) take(n int64) (b []byte) {
	if n < 0 || n > int64(len(s.in)) {
		s.fail("a value is cut short")
		return nil
	}
	b, s.in = s.in[:n], s.in[n:]
	return b
}

func (s *state) bytes() []byte { return s.take(s.long()) }

// choice reads the number of one of n branches or symbols, or returns -1.
func (s *state) choice(n int) int {
	i := s.long()
	if i < 0 || i >= int64(n) || s.err != nil {
		s.fail("a union's branch or an enum's symbol is out of range")
		return -1
	}
	return int(i)
}

// sound reports whether a record or a list may go on.
func (s *state) sound() bool {
	if s.depth > jsonscan.MaxDepth || len(s.out.Buf) > s.limit {
		s.fail("it is too large, or nested too deeply")
	}
	return s.err == nil
}

// compiler holds the steps of the records that it has met. A record may refer to itself.
type compiler map[*node]*step

func (c compiler) compile(n *node) step {
	switch n.kind {
	case "record":
		if known := c[n]; known != nil {
			return func(s *state) { (*known)(s) }
		}
		compiled := new(step)
		c[n] = compiled
		*compiled = c.compileRecord(n)
		return *compiled
	case "enum":
		return func(s *state) {
			if i := s.choice(len(n.names)); i >= 0 {
				s.out.Str(n.names[i])
			}
		}
	case "array":
		return list('[', ']', c.compile(n.children[0]))
	case "map":
		value := c.compile(n.children[0])
		return list('{', '}', func(s *state) {
			text(s)
			s.out.RawStr(":")
			value(s)
		})
	case "union":
		branches := make([]step, len(n.children))
		for i, branch := range n.children {
			branches[i] = c.compile(branch)
		}
		return func(s *state) {
			if i := s.choice(len(branches)); i >= 0 {
				branches[i](s)
			}
		}
	case "int", "long":
		return integer(n)
	case "bytes":
		return blob(n, (*state).bytes)
	case "fixed":
		return blob(n, func(s *state) []byte { return s.take(int64(n.size)) })
	}
	return plainSteps[n.kind]
}

func quoted(text string) string {
	var w jx.Writer
	w.Str(text)
	return w.String()
}

func (c compiler) compileRecord(n *node) step {
	keys, values := make([]string, len(n.names)), make([]step, len(n.names))
	for i, name := range n.names {
		keys[i], values[i] = ","[:min(i, 1)]+quoted(name)+":", c.compile(n.children[i])
	}
	return func(s *state) {
		if s.depth++; s.sound() {
			s.out.Buf = append(s.out.Buf, '{')
			for i, value := range values {
				s.out.Buf = append(s.out.Buf, keys[i]...)
				value(s)
			}
			s.out.Buf = append(s.out.Buf, '}')
		}
		s.depth--
	}
}

// list reads blocks of items. A negative count is followed by its block's size.
func list(opening, closing byte, item step) step {
	return func(s *state) {
		s.out.Buf = append(s.out.Buf, opening)
		first := len(s.out.Buf)
		for n := s.long(); n != 0; n = s.long() {
			if n < 0 {
				n = -max(n, -math.MaxInt64)
				s.long()
			}
			for ; n > 0 && s.sound(); n-- {
				if len(s.out.Buf) > first {
					s.out.Buf = append(s.out.Buf, ',')
				}
				item(s)
			}
		}
		s.out.Buf = append(s.out.Buf, closing)
	}
}

// plainSteps has the primitive types that no logical type changes.
var plainSteps = map[string]step{
	"null":   func(s *state) { s.out.Null() },
	"string": text,
	"boolean": func(s *state) {
		if b := s.take(1); b != nil {
			s.out.Bool(b[0] == 1)
		}
	},
	"float": func(s *state) {
		if b := s.take(4); b != nil {
			s.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
		}
	},
	"double": func(s *state) {
		if b := s.take(8); b != nil {
			s.float(math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
		}
	},
}

// text leaves the check for valid UTF-8 to the JSON reader, which can reject a single record of a file.
func text(s *state) { s.out.ByteStr(s.bytes()) }

func (s *state) float(f float64, bits int) {
	switch {
	case f != f:
		s.out.Str("NaN")
	case math.IsInf(f, 0):
		s.out.Str(strconv.FormatFloat(f, 'g', -1, bits) + "inity")
	default:
		s.out.Float(f, bits)
	}
}
