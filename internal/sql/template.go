package sql

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/weir/weir/column"
	"github.com/weir/weir/plan"
)

// ParamColumn is the name that [Template] gives parameter i, from 0. SQL cannot spell it.
func ParamColumn(i int) string { return "\x00" + strconv.Itoa(i) }

// Template parses a query that is to be planned once for any values of its parameters,
// which it reads as columns. It fails if anything else may differ between runs.
func Template(text string, env Environment, params int) (_ plan.Plan, ok bool) {
	env.AddFile = func(File) error { return errors.ErrUnsupported }
	p := newParser(text, env)
	p.templating, p.used = true, make([]bool, params)
	statement, err := p.parse()
	query, ok := statement.(*Select)
	if err != nil || !ok || p.varies {
		return plan.Plan{}, false
	}
	return query.Query, true
}

// maxGeneralized is the longest statement that a [Generalizer] looks at.
const maxGeneralized = 1 << 10

// Generalizer finds what queries that differ only in the constants of their WHERE have
// in common. It reuses its memory.
type Generalizer struct {
	// Text is the query with parameters for those constants, and Params their values.
	Text   []byte
	Params []column.Value

	given []byte
}

// Generalize reports whether a statement is a short query with a WHERE and no parameters.
func (g *Generalizer) Generalize(statement string) bool {
	if len(statement) > maxGeneralized {
		return false
	}
	g.given, g.Text, g.Params = append(g.given[:0], statement...), g.Text[:0], g.Params[:0]
	l := lexer{text: g.given}
	previous := l.next()
	is := func(t token, word string) bool { return bytes.EqualFold(g.given[t.start:t.end], []byte(word)) }
	if !is(previous, "select") {
		return false
	}
	copied, where, inWhere := int32(0), false, false
	for t := l.next(); t.kind != endToken; previous, t = t, l.next() {
		spelling := statement[t.start:t.end]
		var value column.Value
		switch {
		case spelling[0] == '$':
			return false
		case t.kind == wordToken:
			inWhere = is(t, "where") || inWhere && !is(t, "order")
			where = where || inWhere
			continue
		case !inWhere || previous.kind != symbolToken && !is(previous, "between") && !is(previous, "and"):
			continue // as in INTERVAL '1 day'
		case t.kind == numberToken:
			n, err := strconv.ParseInt(spelling, 10, 64)
			if value = column.ValueOf(n); err != nil || n == 1<<31 { // which with a minus is an INTEGER
				continue
			} else if n < 1<<31 {
				value.Type = column.Int32
			}
		case spelling[0] == '\'' && bytes.IndexAny(g.given[t.start+1:t.end], "'\x00") == len(spelling)-2 && len(spelling) > 1:
			value = column.ValueOf(spelling[1 : len(spelling)-1])
		default:
			continue
		}
		g.Params = append(g.Params, value)
		g.Text = append(append(g.Text, g.given[copied:t.start]...), " $"...)
		g.Text, copied = append(strconv.AppendInt(g.Text, int64(len(g.Params)), 10), ' '), t.end
	}
	g.Text = append(g.Text, g.given[copied:]...)
	return where
}
