package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// insert converts the INSERT at token start.
func (p *parser) insert(start int) *Insert {
	body := p.until(start, "values", "select", "with", "table")
	if !p.is(body, "values") {
		p.liftQuery(start, len(p.tokens))
	}
	insert := &Insert{Deferred: p.deferredRows}
	if d := insert.Deferred; d != nil {
		p.rewrite(d.firstToken, d.endToken, "")
	}
	s := p.tree().GetInsertStmt()
	insert.Relation, insert.Alias, insert.Position = p.target(s.Relation, s.ReturningClause)
	p.refuse(s.Override > ast.OverridingKind_OVERRIDING_NOT_SET, insert.Position, "OVERRIDING")
	for _, node := range s.Cols {
		insert.Columns = append(insert.Columns, p.targetColumn(node.GetResTarget()))
	}
	switch q := s.SelectStmt.GetSelectStmt(); {
	case q == nil:
		insert.Rows = [][]expr.Expr{{}}
	case q.ValuesLists != nil && q.SortClause == nil && q.LimitCount == nil && q.LimitOffset == nil && q.WithClause == nil && q.LockingClause == nil:
		insert.Rows = p.valueRows(q.ValuesLists, p.assigned)
	default:
		insert.Query = new(p.query(q, p.find(insert.Position, "values", "select", "with", "table")))
	}
	if insert.Deferred != nil {
		insert.Deferred.width = len(insert.Rows[0])
	}
	if s.OnConflictClause != nil {
		insert.OnConflict = p.onConflict(s.OnConflictClause)
	}
	return insert
}

// valueRows converts the lists of VALUES, which must have one length.
func (p *parser) valueRows(lists []*ast.Node, convert func(*ast.Node) expr.Expr) [][]expr.Expr {
	rows := make([][]expr.Expr, len(lists))
	for i, list := range lists {
		items := list.GetList().GetItems()
		rows[i] = make([]expr.Expr, len(items))
		for j, item := range items {
			rows[i][j] = convert(item)
		}
		if len(items) != len(rows[0]) {
			p.fail(newRowWidthError(rows[i]))
		}
	}
	return rows
}

// target converts the relation that a statement writes to.
func (p *parser) target(r *ast.RangeVar, returning *ast.ReturningClause) (name, alias string, position int) {
	p.refuse(returning != nil, at(r.Location), "RETURNING")
	return p.relation(r), r.Alias.GetAliasname(), at(r.Location)
}

func (p *parser) targetColumn(target *ast.ResTarget) string {
	if target.Indirection != nil {
		p.fail(unsupported(at(target.Location), "writing to part of a column").WithHint("name the column alone, without its relation"))
	}
	return target.Name
}

// assigned converts a value for a column, which may be DEFAULT.
func (p *parser) assigned(node *ast.Node) expr.Expr {
	if d := node.GetSetToDefault(); d != nil {
		return placed(expr.Call("default"), at(d.Location))
	}
	return p.expr(node)
}

// where converts a condition that may be absent.
func (p *parser) where(node *ast.Node, from int) *expr.Expr {
	if node == nil {
		return nil
	}
	p.refuse(node.GetCurrentOfExpr() != nil, from, "WHERE CURRENT OF")
	return new(p.expr(node))
}

func (p *parser) assignments(targets []*ast.Node) (set []Assignment) {
	for _, node := range targets {
		target := node.GetResTarget()
		name, value, position := p.targetColumn(target), target.Val, at(target.Location)
		if several := value.GetMultiAssignRef(); several != nil {
			row := several.Source.GetRowExpr()
			if row == nil {
				p.unsupported(position, "setting several columns to anything but a list of values")
			}
			if len(row.Args) != int(several.Ncolumns) {
				p.fail(fault.New(fault.Syntax, "number of columns does not match number of values").At(at(row.Location)))
			}
			value = row.Args[several.Colno-1]
		}
		if slices.ContainsFunc(set, func(a Assignment) bool { return a.Column == name }) {
			p.fail(fault.New(fault.Syntax, "multiple assignments to same column %q", name).At(position))
		}
		set = append(set, Assignment{Column: name, Value: p.assigned(value), Position: position})
		p.checkWidth(len(set), "SET", position)
	}
	return set
}

func (p *parser) onConflict(c *ast.OnConflictClause) *OnConflict {
	position := at(c.Location)
	p.refuse(c.Infer.GetConname() != "", position, "ON CONSTRAINT")
	p.refuse(c.Infer.GetWhereClause() != nil, position, "WHERE in a conflict target")
	conflict := &OnConflict{Set: p.assignments(c.TargetList), Where: p.where(c.WhereClause, position), Position: position}
	for _, node := range c.Infer.GetIndexElems() {
		e := node.GetIndexElem()
		if e.Name == "" || e.Collation != nil || e.Opclass != nil ||
			e.Ordering > ast.SortByDir_SORTBY_DEFAULT || e.NullsOrdering > ast.SortByNulls_SORTBY_NULLS_DEFAULT {
			p.unsupported(at(c.Infer.Location), "a conflict target of anything but columns")
		}
		conflict.Columns = append(conflict.Columns, e.Name)
	}
	if conflict.Set != nil && conflict.Columns == nil {
		p.fail(fault.New(fault.Syntax, "ON CONFLICT DO UPDATE requires inference specification or constraint name").
			WithHint("for example, ON CONFLICT (column_name)").At(position))
	}
	return conflict
}

func (p *parser) update(s *ast.UpdateStmt) *Update {
	u := &Update{}
	u.Relation, u.Alias, u.Position = p.target(s.Relation, s.ReturningClause)
	p.refuse(s.FromClause != nil, u.Position, "FROM in an UPDATE")
	u.Set, u.Where = p.assignments(s.TargetList), p.where(s.WhereClause, u.Position)
	return u
}

func (p *parser) delete(s *ast.DeleteStmt) *Delete {
	d := &Delete{}
	d.Relation, d.Alias, d.Position = p.target(s.Relation, s.ReturningClause)
	p.refuse(s.UsingClause != nil, d.Position, "USING in a DELETE")
	d.Where = p.where(s.WhereClause, d.Position)
	return d
}

func (p *parser) truncate(s *ast.TruncateStmt) *Delete {
	d := p.delete(&ast.DeleteStmt{Relation: s.Relations[0].GetRangeVar()})
	d.Truncate = true
	if len(s.Relations) > 1 {
		p.unsupported(p.locate(s.Relations[1]), "TRUNCATE of more than one table")
	}
	p.refuse(s.RestartSeqs, d.Position, "RESTART IDENTITY")
	p.refuse(s.Behavior == ast.DropBehavior_DROP_CASCADE, d.Position, "CASCADE in TRUNCATE")
	return d
}
