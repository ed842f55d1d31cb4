package sql

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// File is a file in FROM: 'path', or read_file('path', option => value, ...).
type File struct {
	// Name is for the relation. It is the text that was written.
	Name, Path string
	Options    format.Options
	// Sample is how many rows to infer the columns from, or 0 if it was not given.
	Sample int64
}

// liftFiles disguises each file that stands where a relation may as a name.
func (p *parser) liftFiles() {
	type level struct{ selects, inFrom bool }
	levels := make([]level, 1, 8)
	for i := 0; i < len(p.tokens); i++ {
		top := &levels[len(levels)-1]
		relationNext := false
		switch first := p.text[p.tokens[i].start]; {
		case first == '(':
			// In FROM, a bracket may start a join, or TUMBLE's arguments.
			relationNext = top.inFrom && p.isAny(i-1, "tumble", "hop", "from", "join")
			levels = append(levels, level{inFrom: relationNext && p.isAny(i-1, "from", "join")})
		case first == ')' && len(levels) > 1:
			levels = levels[:len(levels)-1]
		case first == ',':
			relationNext = top.inFrom
		case p.kind(i) != wordToken:
		case p.is(i, "select") && !p.is(i-1, "."):
			*top = level{selects: true}
		case p.isKeyword(i, "from") && top.selects && !p.is(i-1, "distinct"):
			top.inFrom, relationNext = true, true
		case top.inFrom && !p.is(i-1, ".") && p.isAny(i, "where", "group", "having", "window", "order", "limit", "offset", "union", "values", "conflict"):
			top.inFrom = false
		default:
			relationNext = top.inFrom && p.is(i, "join") || i == 0 && p.is(i, "describe")
		}
		if relationNext {
			i = p.liftFile(i+1) - 1
		}
	}
}

func (p *parser) isString(i int) bool {
	return p.kind(i) == quotedToken && len(p.spelling(i)) > 2 && strings.HasSuffix(p.spelling(i), "'")
}

// liftFile disguises the file at token i, if there is one, and returns the token after it.
func (p *parser) liftFile(i int) (end int) {
	file := File{}
	switch {
	case p.isString(i):
		file.Path, end = p.fileText(i), i+1
	case p.isPhrase(i, "read_file", "("):
		if !p.isString(i + 2) {
			p.fail(fault.New(fault.Syntax, "read_file takes a path in quotes, and then options").
				WithHint("write it as read_file('orders.csv', date_order => 'dmy')").At(p.position(i + 2)))
		}
		file.Path, end = p.fileText(i+2), p.fileOptions(&file, i+3)
	default:
		return i
	}
	file.Name = p.text[p.tokens[i].start:p.tokens[end-1].end]
	if p.files == nil {
		p.files = map[int]File{}
	}
	p.files[p.position(i)] = file
	p.rewrite(i, end, `"f"`)
	// What follows sees one token, as the grammar does.
	p.tokens[i].end = p.tokens[end-1].end
	p.tokens = slices.Delete(p.tokens, i+1, end)
	return i + 1
}

// fileText returns the value of a string, or the spelling of a word or a number.
func (p *parser) fileText(i int) string {
	if p.kind(i) == wordToken || p.kind(i) == numberToken {
		return p.spelling(i)
	}
	value := p.fragment(i, min(i+1, len(p.tokens))).GetAConst().GetSval()
	if value == nil {
		p.syntaxError(i)
	}
	return value.Sval
}

// fileOptions reads from token i to the closing bracket, and returns the token after that.
func (p *parser) fileOptions(file *File, i int) (end int) {
	var seen []string
	for ; p.is(i, ","); i += 5 {
		name := strings.ToLower(p.spelling(i + 1))
		if !p.isPhrase(i+2, "=", ">") {
			p.fail(fault.New(fault.Syntax, "an option of read_file is written name => value").At(p.position(i + 1)))
		} else if slices.Contains(seen, name) {
			p.fail(fault.New(fault.Syntax, "conflicting or redundant options").At(p.position(i + 1)))
		}
		seen = append(seen, name)
		switch value := p.fileText(i + 4); name {
		case "sample":
			if file.Sample, _ = strconv.ParseInt(value, 10, 64); strings.EqualFold(value, "all") {
				file.Sample = math.MaxInt64
			} else if file.Sample < 1 {
				p.fail(fault.New(fault.BadParameter, "sample takes a number of rows, or 'all'").At(p.position(i + 4)))
			}
		case "format", "header", "delimiter", "quote", "null", "encoding", "total_row", "date_order", "decimal_separator":
			_, err := file.Options.Set(name, value)
			p.check(err, p.position(i+4))
		default:
			p.unsupported(p.position(i+1), "read_file option %s", name)
		}
	}
	if !p.is(i, ")") {
		p.syntaxError(i)
	}
	return i + 1
}

// file makes a relation of the file at a position, if there is one, and returns its name.
func (p *parser) file(position int) (name string, ok bool) {
	file, ok := p.files[position]
	switch {
	case !ok:
	case p.stored != "":
		p.fail(unsupported(position, "a file in %s", p.stored).WithHint("it cannot follow a file's changes; load the file with CREATE TABLE ... AS, and use that table"))
	case p.addFile == nil:
		p.unsupported(position, "a file in FROM")
	default:
		p.varies = true
		p.check(p.addFile(file), position)
	}
	return file.Name, ok
}

// tableName is what qualifies the columns of a relation with no alias: for a file, its
// name up to the first dot.
func (p *parser) tableName(name string, position int) string {
	if file, ok := p.files[position]; ok {
		name, _, _ = strings.Cut(strings.ToLower(filepath.Base(file.Path)), ".")
	}
	return name
}
