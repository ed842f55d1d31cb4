// Package sql is weir's SQL front end: it cuts scripts into statements and turns
// each into a [Statement] made of plans and expressions.
//
// The grammar is PostgreSQL's, by way of oliphant, whose types stay inside this
// package. weir's own clauses are lifted out of the text before oliphant sees it.
// Every position is a 1-based byte offset into the statement's text.
package sql

import (
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/window"
)

// Statement is a pointer to one of the structs in this file.
type Statement interface{ statement() }

// CreateSource is CREATE SOURCE.
type CreateSource struct {
	Name    string
	Columns column.Schema
	// EventTime and Delay are the WATERMARK clause's. EventTime is empty without one.
	EventTime   string
	Delay       window.Duration
	IfNotExists bool
	Options     []Option
}

// CreateTable is CREATE TABLE with a list of columns.
type CreateTable struct {
	Name    string
	Columns column.Schema
	// NotNull names the columns declared NOT NULL. A primary key adds none.
	NotNull []string
	// Defaults are by column. In one, the time of the write is expr.Call("now").
	Defaults   map[string]expr.Expr
	PrimaryKey []string
	// EventTime and Delay are the WATERMARK clause's. EventTime is empty without one.
	EventTime   string
	Delay       window.Duration
	Options     []Option
	IfNotExists bool
	// Position is the name's.
	Position int
}

// CreateTableAs is CREATE TABLE ... AS query.
type CreateTableAs struct {
	Name        string
	Query       plan.Plan
	IfNotExists bool
}

// Option is a setting, whose name and value have not been checked.
type Option struct {
	// Name is in lower case. Value is the text of a string, a number, a word or a
	// duration. An INTERVAL is spelled so that [ParseDuration] takes it for one.
	Name, Value string
	// Position is the name's.
	Position int
}

// CreateView is CREATE MATERIALIZED VIEW.
type CreateView struct {
	Name        string
	Query       plan.Plan
	IfNotExists bool
	Options     []Option
	Emit        Emit
}

// Emit says when a view's rows show. The zero value is EMIT ON UPDATE.
type Emit struct {
	OnClose bool
	// Every and Boundary are nil unless they were given.
	Every    *window.Duration
	Boundary *Boundary
	Position int
}

// Boundary is the instant that a schedule counts from.
type Boundary struct {
	// Text is a timestamp. If it is empty, Millis is milliseconds since the Unix epoch.
	Text     string
	Millis   int64
	Position int
}

// CreateContinuousQuery is CREATE CONTINUOUS QUERY. A clause that was not given is
// nil, and no duration has been checked against another.
type CreateContinuousQuery struct {
	ID string
	// Text is the statement as it was written, without its semicolon.
	Text                        string
	Every, RangeStart, RangeEnd *window.Duration
	Boundary                    *Boundary
	Discard                     bool
	Target                      string
	// Interval and Step are those of GROUP BY TIME(interval, step).
	Interval, Step *window.Duration
	Fill           *Fill
	// Query aggregates by bucket and keys, and gives time and then the select list.
	Query plan.Plan
	// Position is the ID's.
	Position int
}

// Fill says what a bucket with no rows holds.
type Fill struct {
	// Method is null, previous, linear or constant. Only the last has a Value.
	Method   string
	Value    expr.Expr
	Position int
}

// DropContinuousQuery is DROP CONTINUOUS QUERY.
type DropContinuousQuery struct {
	ID       string
	IfExists bool
}

// AdvanceClock is ADVANCE CLOCK TO a timestamp.
type AdvanceClock struct {
	To       string
	Position int
}

// Subscribe is SUBSCRIBE TO.
type Subscribe struct {
	View string
	// Cursor is empty without FROM.
	Cursor string
	// Position is the view's.
	Position int
}

// Alter changes the settings of either a database or what View names, a view or a table.
type Alter struct {
	View, Database string
	// The options in Reset have no values.
	Set, Reset []Option
	// Position is the view's or the database's.
	Position int
}

// AddColumn is ALTER {SOURCE | TABLE} ... ADD COLUMN.
type AddColumn struct {
	Relation string
	Column   column.Field
	// Default is nil without one. In it, the time of the write is expr.Call("now").
	Default              *expr.Expr
	NotNull, IfNotExists bool
	// Position is the relation's.
	Position int
}

// Rename is ALTER {SOURCE | TABLE | MATERIALIZED VIEW} ... RENAME.
type Rename struct {
	// Column is empty if it is the relation that is renamed.
	Relation, Column, To string
	// Position is the relation's.
	Position int
}

// Kind is a kind of relation, as a statement spells it.
type Kind string

// The kinds of relation.
const (
	Source Kind = "SOURCE"
	Table  Kind = "TABLE"
	View   Kind = "MATERIALIZED VIEW"
)

// AlterRelation is ALTER {SOURCE | TABLE | MATERIALIZED VIEW}.
type AlterRelation struct {
	Kind     Kind
	Name     string
	IfExists bool
	// Change is an [Alter], an [AddColumn] or a [Rename].
	Change   Statement
	Position int
}

// Drop is DROP {SOURCE | TABLE | MATERIALIZED VIEW}.
type Drop struct {
	Kind              Kind
	Names             []string
	IfExists, Cascade bool
}

// Insert is INSERT, of either Rows or the result of Query.
type Insert struct {
	Relation, Alias string
	// Columns is empty if the statement names none.
	Columns []string
	// Rows have one length. DEFAULT is expr.Call("default"), and DEFAULT VALUES
	// is one empty row.
	Rows [][]expr.Expr
	// Deferred has the rows that follow Rows in a long statement, or is nil.
	Deferred   *DeferredRows
	Query      *plan.Plan
	OnConflict *OnConflict
	// Position is the relation's.
	Position int
}

// OnConflict is an INSERT's ON CONFLICT clause. In its expressions, the row that
// was proposed is the table "excluded".
type OnConflict struct {
	// Columns is empty if the clause names none.
	Columns []string
	// Set is nil for DO NOTHING.
	Set      []Assignment
	Where    *expr.Expr
	Position int
}

// Assignment is an item of SET. DEFAULT is expr.Call("default").
type Assignment struct {
	Column string
	Value  expr.Expr
	// Position is the column's.
	Position int
}

// Update is UPDATE.
type Update struct {
	Relation, Alias string
	Set             []Assignment
	Where           *expr.Expr
	// Position is the relation's.
	Position int
}

// Delete is DELETE or TRUNCATE.
type Delete struct {
	Relation, Alias string
	Where           *expr.Expr
	// Truncate says that the statement was TRUNCATE.
	Truncate bool
	// Position is the relation's.
	Position int
}

// Flush is FLUSH.
type Flush struct{}

// Copy is COPY ... FROM 'file'. An option that was not given has its zero value.
type Copy struct {
	Relation string
	// Columns is empty if the statement names none.
	Columns []string
	// Path is empty for STDIN.
	Path    string
	Options format.Options
	BatchID *string
	// IgnoreErrors sets bad rows aside, up to RejectLimit unless that is 0.
	IgnoreErrors bool
	RejectLimit  int64
	// Position is the relation's.
	Position int
}

// CopyTo is COPY ... TO.
type CopyTo struct {
	Query plan.Plan
	// Path is empty for STDOUT.
	Path    string
	Options format.Options
	// Position is that of TO.
	Position int
}

// Select is a query.
type Select struct {
	Query plan.Plan
	// Tag is the command tag, if that is not SELECT.
	Tag string
}

// Explain is EXPLAIN of a *Select, of a *CreateView, or of a *Describe that names
// a stored view, which is written EXPLAIN MATERIALIZED VIEW name.
type Explain struct {
	// Analyze is set only with a *Select.
	Analyze   bool
	Statement Statement
}

// Describe is DESCRIBE or SHOW COLUMNS FROM.
type Describe struct {
	Name     string
	Position int
}

func (*CreateSource) statement()          {}
func (*CreateView) statement()            {}
func (*CreateContinuousQuery) statement() {}
func (*Drop) statement()                  {}
func (*DropContinuousQuery) statement()   {}
func (*AlterRelation) statement()         {}
func (*Alter) statement()                 {}
func (*Insert) statement()                {}
func (*Copy) statement()                  {}
func (*Select) statement()                {}
func (*Subscribe) statement()             {}
func (*Explain) statement()               {}
func (*Describe) statement()              {}
func (*AdvanceClock) statement()          {}
func (*CreateTable) statement()           {}
func (*CreateTableAs) statement()         {}
func (*AddColumn) statement()             {}
func (*Rename) statement()                {}
func (*Update) statement()                {}
func (*Delete) statement()                {}
func (*Flush) statement()                 {}
func (*CopyTo) statement()                {}
