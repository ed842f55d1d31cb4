package sql

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/plan"
)

// Columns returns the names of a plan's output columns. [Parse] calls it only to
// expand *, and when a name in GROUP BY is also an alias in the select list.
type Columns func(plan.Plan) ([]string, error)

// Environment is what a statement's text may refer to.
type Environment struct {
	Columns Columns
	// Database describes the session and the catalog, to the functions that ask.
	Database func() *pgcatalog.Database
	// Params are $1, $2 and so on. The statement must use each that is not an untyped NULL.
	Params []column.Value
	// Now is the value of now().
	Now time.Time
	// AddFile makes a relation of a file in FROM, for this statement alone.
	AddFile func(File) error
	// Reserve, if set, is called during parsing with the bytes
	// that parsing and planning it need in total. An error from it ends the parsing.
	Reserve func(bytes int) error
}

// Parse reads exactly one statement, with or without its semicolon. It returns
// nil for text that holds none. Whatever weir does not handle is an error.
func Parse(text string, env Environment) (Statement, error) { return newParser(text, env).parse() }

func newParser(text string, env Environment) *parser {
	return &parser{text: text, env: env, columns: env.Columns, params: env.Params, used: make([]bool, len(env.Params)), now: env.Now, describeDatabase: env.Database, addFile: env.AddFile}
}

func (p *parser) parse() (statement Statement, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			statement, err = nil, r.err
		default:
			panic(r)
		}
	}()
	p.checkText()
	if p.tokenize(); p.preparing {
		p.countParameters()
	}
	if len(p.tokens) > 0 {
		p.deferredRows = p.findDeferredRows()
		p.reserveMemory()
		p.checkNesting()
		p.liftFiles()
		statement = p.statement(0)
		p.reserveMemory() // again, to notice a timeout before planning starts
	}
	p.checkUnusedParameters()
	return statement, nil
}

// parser turns one statement's text into a Statement.
type parser struct {
	text    string
	env     Environment
	columns Columns
	params  []column.Value
	used    []bool
	now     time.Time
	addFile func(File) error
	// files are those in FROM, by position.
	files map[int]File
	// While preparing, parameters have types and no values.
	preparing bool
	types     []column.Type
	// While templating they are columns. varies says that the statement has read the clock or the session.
	templating, varies bool
	// stored names the kind of standing query that is being converted, if any.
	stored string
	// describeDatabase is [Environment.Database].
	describeDatabase func() *pgcatalog.Database
	// inDefault is set while a column's DEFAULT is being converted.
	inDefault bool
	// tokens ends with the semicolon, if there is one.
	tokens []token
	// next is the first token that has not been read, in one of weir's own clauses.
	next int
	// rewritten is the text without weir's own clauses.
	rewritten []byte
	// deferredRows are the rows of an INSERT that are parsed later, each chunk by a parser with isChunk set.
	deferredRows *DeferredRows
	isChunk      bool
	// budget is the work allowed for what is read or written out more than once.
	budget int
	// depth and subqueries count the expressions and queries being converted.
	depth, subqueries int
	queryState
}

// failure carries the first error up to Parse, as a panic.
type failure struct{ err error }

func (p *parser) fail(err error) { panic(failure{err}) }

// check fails on an error from another package, placing it if it has no place.
func (p *parser) check(err error, position int) {
	if err != nil {
		p.fail(fault.Locate(err, position))
	}
}

func unsupported(position int, format string, args ...any) *fault.Error {
	return fault.New(fault.Unsupported, format+" is not supported", args...).At(position)
}

func (p *parser) unsupported(position int, format string, args ...any) {
	p.fail(unsupported(position, format, args...))
}

// refuse fails if a clause is present, pointing at its first word after a position.
func (p *parser) refuse(present bool, from int, clause string) {
	if present {
		word, _, _ := strings.Cut(clause, " ")
		p.unsupported(p.find(from, word), "%s", clause)
	}
}

func (p *parser) tokenize() {
	p.rewritten = []byte(p.text)
	p.tokens = make([]token, 0, min(len(p.text)/4+1, maxTokens))
	l := lexer{text: p.rewritten}
	var end ending
	ended := false
	for t := l.next(); t.kind != endToken; t = l.next() {
		switch {
		case p.text[t.start] == ';' && (ended || len(p.tokens) == 0):
			p.rewritten[t.start] = ' '
		case len(p.tokens) == maxTokens:
			p.fail(fault.New(fault.LimitExceeded, "a statement can have at most %d tokens", maxTokens).WithHint("load large data with COPY"))
		case ended:
			p.fail(fault.New(fault.Syntax, "expected one statement, but found more").At(at(t.start)))
		default:
			p.tokens, ended = append(p.tokens, t), end.at(l.text[t.start:t.end])
		}
	}
	p.budget = 1<<18 + 8*len(p.tokens)
}

// statement converts the statement that starts at token i.
func (p *parser) statement(i int) Statement {
	p.next = i
	switch {
	case p.is(i, "("), p.startsQuery(i):
		p.liftQuery(i, len(p.tokens))
		s := p.tree().GetSelectStmt()
		p.refuse(s == nil, p.position(i), "WITH in front of anything but a query")
		return &Select{Query: p.query(s, p.position(i))}
	case p.is(i, "copy"):
		return p.copy(i)
	case p.is(i, "insert"):
		return p.insert(i)
	case p.is(i, "update"):
		return p.update(p.tree().GetUpdateStmt())
	case p.is(i, "delete"):
		return p.delete(p.tree().GetDeleteStmt())
	case p.is(i, "truncate"):
		return p.truncate(p.tree().GetTruncateStmt())
	case p.isAny(i, "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release"):
		return p.transaction(i)
	case p.accept("flush"):
		p.finish()
		return &Flush{}
	case p.isPhrase(i, "create", "table"):
		return p.createTable(i)
	case p.isPhrase(i, "create", "source"):
		return p.createSource(i)
	case p.isPhrase(i, "create", "materialized", "view"):
		return p.createView(i)
	case p.accept("create", "cq"), p.accept("create", "continuous", "query"):
		return p.createContinuousQuery(i)
	case p.accept("drop", "source"):
		p.rewrite(i+1, i+2, "TABLE")
		return p.drop(&Drop{Kind: Source})
	case p.accept("drop", "materialized", "view"):
		return p.drop(&Drop{Kind: View})
	case p.accept("create", "sink"):
		return p.createSink()
	case p.accept("drop", "sink"):
		return p.dropSink()
	case p.accept("alter", "sink"):
		return p.alterSink()
	case p.accept("drop", "table"):
		return p.drop(&Drop{Kind: Table})
	case p.accept("drop", "cq"), p.accept("drop", "continuous", "query"):
		return p.dropContinuousQuery()
	case p.accept("alter", "materialized", "view"), p.accept("alter", "database"), p.accept("alter", "table"), p.accept("alter", "source"):
		return p.alter(i + 1)
	case p.accept("show"):
		return p.show(i)
	case p.isAny(i, "set", "reset"):
		return p.set(i)
	case p.accept("discard", "all"):
		p.finish()
		return &Set{Tag: DiscardAll, All: true}
	case p.is(i, "deallocate"):
		return &Deallocate{Name: p.tree().GetDeallocateStmt().GetName()}
	case p.accept("advance"):
		return p.advanceClock()
	case p.accept("subscribe"):
		return p.subscribe()
	case p.is(i, "describe"):
		return p.describe(i, i+1)
	case p.is(i, "explain"):
		return p.explain(i)
	}
	p.refuseStatement(i)
	return nil
}

// otherVerbs start the statements that weir knows of and does not run.
var otherVerbs = strings.Fields(`alter analyse analyze call checkpoint close cluster
	comment create deallocate declare discard do drop execute fetch grant import
	listen load lock merge move notify prepare reassign refresh reindex revoke
	security show unlisten vacuum`)

func (p *parser) refuseStatement(i int) {
	if !p.isAny(i, otherVerbs...) {
		p.syntaxError(i)
	}
	words := []string{p.spelling(i)}
	for j := i; j+1 < len(p.tokens) && p.tokens[j+1].kind == wordToken && p.isAny(j, "create", "drop", "alter", "refresh",
		"or", "replace", "temp", "temporary", "unlogged", "unique", "materialized", "continuous", "foreign"); j++ {
		words = append(words, p.spelling(j+1))
	}
	err := unsupported(p.position(i), "%s", strings.ToUpper(strings.Join(words, " ")))
	if verb := strings.ToUpper(words[0]); slices.Contains([]string{"CREATE", "DROP"}, verb) {
		err = err.WithHint("use %[1]s SOURCE, %[1]s TABLE or %[1]s MATERIALIZED VIEW", verb)
	}
	p.fail(err)
}

// liftQuery takes weir's own clauses out of the query in tokens i up to end.
func (p *parser) liftQuery(i, end int) {
	for ; i < end; i++ {
		switch {
		case p.startsEmit(i):
			p.unsupported(p.position(i), "EMIT anywhere but at the end of CREATE MATERIALIZED VIEW")
		case p.isPhrase(i, "for", "system_time"):
			p.liftAsOf(i)
		case p.isAny(i, "tumble", "hop") && p.is(i+1, "("):
			named := p.until(i+2, ")", "=")
			p.liftDurations(i, named)
			i = named
		}
	}
}

// describe converts the name at token i. The words from start on lead up to it.
func (p *parser) describe(start, i int) *Describe {
	end := i + 1
	for p.is(end, ".") {
		end += 2
	}
	if p.isAny(i, "only", "(") {
		p.syntaxError(i)
	}
	if end < len(p.tokens) && !p.is(end, ";") {
		p.syntaxError(end)
	}
	p.rewrite(start, i, "TABLE")
	r := p.tree().GetSelectStmt().GetFromClause()[0].GetRangeVar()
	if name, ok := p.file(at(r.Location)); ok {
		return &Describe{Name: name, Position: at(r.Location)}
	}
	return &Describe{Name: p.scanned(r), Position: at(r.Location)}
}

func (p *parser) explain(start int) *Explain {
	i := start + 1
	if p.is(i, "(") && !p.is(i+1, "(") && !p.startsQuery(i+1) {
		i = min(p.until(i+1, ")")+1, len(p.tokens))
	}
	for p.isAny(i, "analyze", "analyse", "verbose") {
		i++
	}
	if i == len(p.tokens) {
		p.syntaxError(i)
	}
	// The options are parsed in front of a stand-in, and the statement without them.
	explain := &Explain{}
	for _, node := range p.grammar(string(p.rewritten[:p.position(i)-1]) + " SELECT").GetExplainStmt().GetOptions() {
		option := node.GetDefElem()
		if option.Defname != "analyze" {
			p.unsupported(at(option.Location), "EXPLAIN option %s", strings.ToUpper(option.Defname))
		}
		explain.Analyze = p.boolOption(option)
	}
	p.rewrite(start, i, "")
	switch isQuery := p.is(i, "(") || p.startsQuery(i); {
	case p.isAny(i, "copy", "insert", "update", "delete", "truncate", "flush", "drop", "describe", "explain", "alter", "set", "reset", "show", "discard", "deallocate", "advance", "subscribe"),
		p.is(i, "create") && p.isAny(i+1, "source", "table", "cq", "continuous"):
		p.unsupported(p.position(i), "EXPLAIN of this statement")
	case explain.Analyze && !isQuery:
		p.unsupported(p.position(i), "EXPLAIN ANALYZE of anything but a SELECT")
	case p.isPhrase(i, "materialized", "view"):
		explain.Statement = p.describe(i, i+2)
	default:
		explain.Statement = p.statement(i)
	}
	return explain
}
