package sql

import (
	"strings"
)

// alter converts the rest of an ALTER, whose kind of object is named at token kind.
func (p *parser) alter(kind int) Statement {
	if p.is(kind, "database") {
		return p.settings(&Alter{Position: p.here(), Database: p.name()})
	}
	a := &AlterRelation{Kind: Table, IfExists: p.accept("if", "exists")}
	a.Position, a.Name = p.here(), p.name()
	switch {
	case p.is(kind, "materialized"):
		a.Kind = View
	case p.is(kind, "source"):
		a.Kind = Source
		p.rewrite(kind, kind+1, "TABLE")
	}
	a.Change = p.change(a.Kind, a.Name, a.Position)
	return a
}

func (p *parser) change(kind Kind, name string, position int) Statement {
	switch {
	case p.accept("rename"):
		p.refuse(p.is(p.next, "constraint"), p.position(p.next-1), "RENAME CONSTRAINT")
		s := p.tree().GetRenameStmt()
		return &Rename{Relation: name, Column: s.Subname, To: s.Newname, Position: position}
	case p.is(p.next, "add") && kind != View:
		return p.addColumn(&AddColumn{Relation: name, Position: position})
	}
	alter := p.settings(&Alter{View: name, Position: position})
	if kind == Source {
		return &AlterLink{Source, *alter}
	}
	return alter
}

func (p *parser) addColumn(add *AddColumn) *AddColumn {
	commands := p.tree().GetAlterTableStmt().GetCmds()
	if len(commands) > 1 {
		p.unsupported(p.position(p.until(p.next, ",")), "more than one change in an ALTER")
	}
	command := commands[0].GetAlterTableCmd()
	if command.Def.GetColumnDef() == nil {
		p.unsupported(p.here(), "adding a constraint")
	}
	var table CreateTable
	p.element(&table, command.Def)
	p.refuse(table.PrimaryKey != nil, p.here(), "PRIMARY KEY on an added column")
	add.Column, add.NotNull, add.IfNotExists = table.Columns[0], table.NotNull != nil, command.MissingOk
	if value, ok := table.Defaults[add.Column.Name]; ok {
		add.Default = &value
	}
	return add
}

// settings reads SET or RESET, and its options.
func (p *parser) settings(alter *Alter) *Alter {
	reset := func(option Option) { alter.Reset = append(alter.Reset, option) }
	switch {
	case p.accept("reset"):
		p.refuse(p.is(p.next, "all"), p.position(p.next-1), "RESET ALL")
		p.options(reset)
	case p.accept("set"):
		p.options(func(option Option) {
			if !p.accept("to") {
				p.expect("=")
			}
			if p.accept("default") {
				reset(option)
				return
			}
			option.Value = p.optionValue()
			alter.Set = append(alter.Set, option)
		})
	case p.kind(p.next) == wordToken:
		p.unsupported(p.here(), "%s in ALTER", strings.ToUpper(p.spelling(p.next)))
	default:
		p.syntaxError(p.next)
	}
	p.finish()
	return alter
}
