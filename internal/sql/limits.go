package sql

import (
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

const (
	maxStatementBytes = 64 << 20
	// maxTokens bounds a statement, and maxTreeTokens the part that is parsed at once.
	maxTokens     = 4_000_000
	maxTreeTokens = 1_000_000
	// Parsing and planning take up to about this many bytes for each token: measured
	// with an IN list, and with the VALUES of an INSERT, which need no plan.
	bytesPerToken       = 800
	bytesPerInsertToken = 300
	// maxDepth bounds brackets, and the expression trees that later passes recurse over.
	maxDepth = 1000
	// maxUnfinished bounds the tokens that the grammar may be in the middle of.
	maxUnfinished = 10 * maxDepth
	maxSubqueries = 100
	maxOptions    = 100
)

// UnmeteredTokens is the most tokens for which [Environment.Reserve] is asked for no bytes,
// so that ordinary statements run while others hold all the query memory.
const UnmeteredTokens = 10_000

// reserveMemory refuses a statement whose syntax tree and plan would be too large.
func (p *parser) reserveMemory() {
	tokenCount := len(p.tokens)
	if d := p.deferredRows; d != nil {
		tokenCount -= d.endToken - d.firstToken
	}
	if tokenCount > maxTreeTokens {
		p.fail(fault.New(fault.LimitExceeded, "a statement can have at most %d tokens outside the rows of INSERT ... VALUES, but has %d", maxTreeTokens, tokenCount).
			WithHint("load a long list into a table, and join to it"))
	}
	if p.env.Reserve == nil {
		return
	}
	bytes := tokenCount * bytesPerToken
	switch {
	case tokenCount <= UnmeteredTokens:
		bytes = 0
	case p.findValuesKeyword() > 0:
		bytes = tokenCount * bytesPerInsertToken
	}
	err := p.env.Reserve(bytes)
	if fault.Is(err, fault.OutOfMemory) {
		err = fault.New(fault.OutOfMemory, "out of query memory: a statement of %d tokens needs %d MiB to be parsed and planned", tokenCount, bytes>>20).
			WithHint("load a long list into a table and join to it, or raise --query-memory")
	}
	p.check(err, 0)
}

func tooLong() *fault.Error {
	return fault.New(fault.LimitExceeded, "statement is longer than %d MiB", maxStatementBytes>>20).
		WithHint("load large data with COPY")
}

func tooDeep() *fault.Error {
	return fault.New(fault.LimitExceeded, "statement is nested too deeply")
}

// checkText refuses text that the grammar would cut short or choke on.
func (p *parser) checkText() {
	if len(p.text) > maxStatementBytes {
		p.fail(tooLong())
	}
	if utf8.ValidString(p.text) && !strings.Contains(p.text, "\x00") {
		return
	}
	for i, r := range p.text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(p.text[i:], "\uFFFD") {
			p.fail(fault.New(fault.BadEncoding, `invalid byte sequence for encoding "UTF8": 0x%02x`, p.text[i]).At(i + 1))
		}
	}
}

// level is an open bracket or CASE.
type level struct {
	isCase bool
	// between says that the next AND belongs to a BETWEEN, and so ends nothing.
	between bool
	// outside counts the unfinished tokens that this level cannot finish.
	outside int
	// retries counts the enclosing forms that the grammar may read twice.
	retries int
}

// checkNesting refuses what would overflow the grammar's stack, which kills the
// process, or make its backtracking take exponential time.
//
// The grammar recurses at most once for each unfinished token. A comma, AND, OR or
// WHEN finishes the tokens before it in its bracket, so long lists cost nothing.
func (p *parser) checkNesting() {
	levels := make([]level, 1, 16)
	unfinished, work := 0, 0
	for i := range p.tokens {
		if d := p.deferredRows; d != nil && i >= d.firstToken && i < d.endToken {
			continue // Each chunk is checked when it is parsed.
		}
		top := &levels[len(levels)-1]
		unfinished++
		switch {
		case p.is(i, "("), p.is(i, "["), p.isKeyword(i, "case"):
			inner := level{isCase: p.tokens[i].kind == wordToken, outside: unfinished, retries: top.retries}
			if p.isAny(i-1, "substring", "overlay", "json_object") {
				inner.retries++
			}
			levels = append(levels, inner)
		case p.is(i, ")"), p.is(i, "]"), top.isCase && p.isKeyword(i, "end"):
			if len(levels) > 1 {
				unfinished, levels = top.outside, levels[:len(levels)-1]
			}
		case p.isKeyword(i, "between"):
			top.between = true
		case top.between && p.isKeyword(i, "and"):
			top.between = false
		case p.is(i, ","), p.isKeyword(i, "and"), p.isKeyword(i, "or"), p.isKeyword(i, "when"):
			unfinished = top.outside
		case p.is(i, "join"): // Joins nest with no brackets.
			top.outside++
		case p.startsQuery(i):
			for j := i - 1; p.is(j, "(") && p.is(j-1, "("); j-- {
				top.retries++
			}
		}
		work += 1 << min(top.retries, 30)
		if len(levels) > maxDepth || unfinished > maxUnfinished || work > p.budget {
			p.fail(tooDeep().At(p.position(i)))
		}
	}
}

// again returns e for one more use. Repeats are charged to the statement's
// budget, because nested ones would multiply.
func (p *parser) again(e expr.Expr) expr.Expr {
	if p.budget--; p.budget < 0 {
		p.fail(fault.New(fault.LimitExceeded, "expression is too large once its repeated operands are written out").At(e.Position))
	}
	for _, arg := range e.Args {
		p.again(arg)
	}
	return e
}

// checkWidth refuses a list that has grown past plan.MaxColumns at the given position.
func (p *parser) checkWidth(length int, what string, position int) {
	if length > plan.MaxColumns {
		p.fail(fault.New(fault.LimitExceeded, "%s can have at most %d entries", what, plan.MaxColumns).At(position))
	}
}
