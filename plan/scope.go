package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// scope is the names that a step's expressions may use.
type scope struct {
	columns column.Schema
	table   string
	zone    *time.Location
	// joined, if not nil, names the columns in place of table.
	joined []binding
	// names holds the bindings, once they have been needed.
	names []binding

	// Above an aggregate, each column stands for an expression over its input.
	input   *scope
	exprs   []expr.Resolved
	aliases []string
}

// binding is a name for a column of a join.
type binding struct {
	table, name string
	column      int
	// hidden says that USING has taken the bare name for the merged column.
	hidden bool
}

const duplicateAlias fault.Code = "42712"

// bindings returns a copy of the scope's names.
func (s *scope) bindings() []binding {
	if s.joined != nil {
		return slices.Clone(s.joined)
	}
	return mapped(s.columns.Positions(), func(i int) binding { return binding{table: s.table, name: s.columns[i].Name, column: i} })
}

// find returns how many bindings a name could mean, and the last of them.
func find(bindings []binding, table, name string) (at, n int) {
	for i, b := range bindings {
		if b.name == name && (table == "" && !b.hidden || table != "" && table == b.table) {
			at, n = i, n+1
		}
	}
	return at, n
}

func tablesOf(bindings []binding) []string {
	tables := mapped(bindings, func(b binding) string { return b.table })
	return slices.Compact(slices.DeleteFunc(tables, func(table string) bool { return table == "" }))
}

func (s *scope) condition(e expr.Expr) (expr.Resolved, error) {
	r, err := s.resolveAs(e, column.Boolean)
	if err == nil && r.Type != column.Boolean {
		err = fault.New(fault.TypeMismatch, "a condition must be type boolean, not type %s", r.Type.SQL()).At(e.Position)
	}
	return r, err
}

// resolve resolves an expression. A literal with nothing to give it a type is text.
func (s *scope) resolve(e expr.Expr) (expr.Resolved, error) {
	return s.resolveAs(e, column.String)
}

func (s *scope) resolveAs(e expr.Expr, ifUnknown column.Type) (expr.Resolved, error) {
	r, err := e.Resolve(s.lookup, s.zone)
	if err == nil && r.Type == column.Unknown {
		r, err = r.Assign(ifUnknown, s.zone)
	}
	return r, fault.Locate(err, e.Position)
}

func (s *scope) lookup(e expr.Expr) (expr.Resolved, bool, error) {
	switch {
	case s.input != nil:
		return s.lookupGrouped(e)
	case isAggregate(e):
		return expr.Resolved{}, false, fault.New(fault.Grouping, "aggregate function %s is not allowed here", e.Name).
			WithHint("aggregates cannot be nested, or used in WHERE or GROUP BY").At(e.Position)
	case e.Op == expr.OpCall && e.Name == seriesName:
		return expr.Resolved{}, false, fault.New(fault.Unsupported, "generate_series outside FROM is not supported").At(e.Position)
	case e.Op != expr.OpColumn:
		return expr.Resolved{}, false, nil
	}
	i, err := s.column(e)
	if err != nil {
		return expr.Resolved{}, false, err.At(e.Position)
	}
	return expr.Ref(s.columns, i), true, nil
}

func (s *scope) column(e expr.Expr) (int, *fault.Error) {
	if s.names == nil {
		s.names = s.bindings()
	}
	names := s.names
	switch at, n := find(names, e.Table, e.Name); {
	case n == 1:
		return names[at].column, nil
	case n > 1:
		return 0, fault.New(fault.AmbiguousColumn, "column reference %q is ambiguous", e.Name)
	case e.Table != "" && !slices.Contains(tablesOf(names), e.Table):
		return 0, fault.New(fault.UndefinedRelation, "missing FROM-clause entry for table %q", e.Table).Suggest(e.Table, tablesOf(names))
	case e.Table != "" && s.joined != nil:
		return 0, fault.New(fault.UndefinedColumn, "column %s.%s does not exist", e.Table, e.Name)
	}
	return 0, fault.New(fault.UndefinedColumn, "column %q does not exist", e.Name).Suggest(e.Name, s.columns.Names())
}

// lookupGrouped matches a part of an expression to a key or an aggregate.
func (s *scope) lookupGrouped(e expr.Expr) (r expr.Resolved, ok bool, err error) {
	if i := slices.Index(s.aliases, e.Name); i >= 0 && e.Op == expr.OpColumn && e.Table == "" {
		return expr.Ref(s.columns, i), true, nil
	}
	switch {
	case e.Op == expr.OpLiteral:
		return r, false, nil
	case isAggregate(e):
		r, err = s.input.resolveAggregate(e)
	default:
		r, err = e.Resolve(s.input.lookup, s.zone)
	}
	if i := slices.IndexFunc(s.exprs, r.Equal); i >= 0 && err == nil {
		return expr.Ref(s.columns, i), true, nil
	}
	switch {
	case e.Op != expr.OpColumn && !isAggregate(e):
		return r, false, nil // its parts may match
	case err != nil:
		if failure, is := errors.AsType[*fault.Error](err); is && failure.Code == fault.UndefinedColumn && failure.Hint == "" {
			err = failure.Suggest(e.Name, s.aliases)
		}
		return r, false, err
	case e.Op == expr.OpColumn:
		return r, false, fault.New(fault.Grouping,
			"column %q must appear in the GROUP BY clause or be used in an aggregate function", e.Name).At(e.Position)
	}
	return r, false, fault.New(fault.Grouping, "%s is not among the plan's aggregates", e).At(e.Position)
}

func isAggregate(e expr.Expr) bool { return e.Op == expr.OpCall && agg.IsAggregate(e.Name) }

func (s *scope) resolveAggregate(e expr.Expr) (expr.Resolved, error) {
	if !isAggregate(e) {
		return expr.Resolved{}, fault.New(fault.Grouping, "%s is not a call of an aggregate function", e).At(e.Position)
	}
	args, err := resolveAll(e.Args, s.resolve)
	if err != nil {
		return expr.Resolved{}, err
	}
	f, err := agg.Lookup(e.Name, args)
	return expr.Resolved{Op: expr.OpCall, Name: e.Name, Type: f.Result, Args: args, Distinct: e.Distinct, Precise: f.Rounds}, fault.Locate(err, e.Position)
}

func resolveAll(exprs []expr.Expr, resolve func(expr.Expr) (expr.Resolved, error)) ([]expr.Resolved, error) {
	resolved := make([]expr.Resolved, len(exprs))
	for i, e := range exprs {
		var err error
		if resolved[i], err = resolve(e); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

// fields names the columns that the expressions give.
func fields(exprs []expr.Expr, resolved []expr.Resolved) column.Schema {
	columns := make(column.Schema, len(exprs))
	for i, e := range exprs {
		name := e.Alias
		for ; name == "" && e.Op == expr.OpCast; e = e.Args[0] {
		}
		if name == "" && resolved[i].Op == expr.OpColumn {
			name = resolved[i].Name
		}
		if name == "" && e.Name != "" && unicode.IsLetter(rune(e.Name[0])) && e.Name != "case" {
			name = e.Name // a function's, where an operator's would read badly
		}
		columns[i] = column.Field{Name: cmp.Or(name, fmt.Sprint("column", i+1)), Type: resolved[i].Type}
	}
	return columns
}
