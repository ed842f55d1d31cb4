package sql

import (
	"slices"
	"sync"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/plan"
)

func (p *parser) join(j *ast.JoinExpr, position int) fromItem {
	left := p.fromItem(j.Larg, position)
	p.refuse(j.Jointype == ast.JoinType_JOIN_FULL, position, "FULL JOIN")
	if j.JoinUsingAlias != nil {
		p.unsupported(p.find(position, "using"), "an alias for USING")
	}
	keyword := p.position(p.until(p.tokenAt(left.end), "join"))
	outer, swapped := j.Jointype == ast.JoinType_JOIN_LEFT, j.Jointype == ast.JoinType_JOIN_RIGHT
	var right fromItem
	join := plan.Plan.Join
	if r := j.Rarg.GetRangeVar(); r != nil && !swapped && p.asOf(p.tokenAt(at(r.Location))) > 0 {
		if right, join = p.table(r), plan.Plan.LookUp; outer {
			join = plan.Plan.LeftLookUp
		}
	} else if right = p.fromItem(j.Rarg, keyword); outer {
		join = plan.Plan.LeftJoin
	} else if swapped {
		join = plan.Plan.RightJoin
	}

	on, using := expr.Lit(true), names(j.UsingClause)
	if j.IsNatural {
		for _, c := range left.star() {
			if slices.ContainsFunc(right.star(), c.namesake) {
				using = append(using, c.name)
			}
		}
	}
	if p.checkWidth(len(using), "USING", keyword); using != nil {
		on = plan.Using(using...)
	} else if j.Quals != nil {
		on = p.expr(j.Quals)
	}
	both := p.joined(left, right, join(left.plan, right.plan, on).At(keyword))
	both.rowless = left.rowless && !swapped || right.rowless && !outer
	if using != nil {
		both.star = sync.OnceValue(func() []inputColumn { return merge(left.star(), right.star(), using, swapped) })
	}
	if j.Alias != nil {
		return p.aliased(both.plan, "", j.Alias, position)
	}
	return both
}

func (p *parser) joined(left, right fromItem, rows plan.Plan) fromItem {
	tables := slices.Concat(left.tables, right.tables)
	p.checkWidth(len(tables), "FROM", right.end)
	return fromItem{plan: rows, tables: tables, end: right.end, rowless: left.rowless || right.rowless, star: sync.OnceValue(func() []inputColumn {
		columns := slices.Concat(left.star(), right.star())
		p.checkWidth(len(columns), "target lists", right.end)
		return columns
	})}
}

// merge returns the columns of a join with USING: the common ones, then the rest.
func merge(left, right []inputColumn, using []string, swapped bool) (columns []inputColumn) {
	kept := left
	if swapped {
		kept = right
	}
	for _, name := range using {
		if i := slices.IndexFunc(kept, inputColumn{name: name}.namesake); i >= 0 {
			columns = append(columns, inputColumn{table: kept[i].table, name: name, merged: true})
		}
	}
	return append(columns, slices.DeleteFunc(slices.Concat(left, right), func(c inputColumn) bool { return slices.Contains(using, c.name) })...)
}

// asOf returns the token at which FOR SYSTEM_TIME follows the relation that starts at
// token i, or follows its alias, or else 0.
func (p *parser) asOf(i int) int {
	for i++; p.is(i, "."); {
		i += 2
	}
	if p.is(i, "as") {
		i += 2
	} else if kind := p.kind(i); (kind == wordToken || kind == quotedToken) && !p.isAny(i, "for", "on") {
		i++
	}
	if p.isPhrase(i, "for", "system_time") {
		return i
	}
	return 0
}

// liftAsOf blanks the FOR SYSTEM_TIME clause at token i, which [parser.join] finds again.
func (p *parser) liftAsOf(i int) {
	clause := []string{"for", "system_time", "as", "of", "proctime", "(", ")"}
	if !p.isPhrase(i, clause...) {
		p.unsupported(p.position(i), "FOR SYSTEM_TIME with anything but AS OF PROCTIME()")
	}
	for join := i - 2; !p.isKeyword(join, "join") || p.asOf(join+1) != i; join-- {
		if join < i-len(clause) {
			p.refuseAsOf(i)
		}
	}
	p.rewrite(i, i+len(clause), "")
}

func (p *parser) refuseAsOf(i int) {
	p.unsupported(p.position(i), "FOR SYSTEM_TIME anywhere but after the table that a JOIN or LEFT JOIN names")
}
