package sql

import (
	"github.com/weir/weir/expr"
	"github.com/weir/weir/plan"
)

// ShowTag is the command tag of SHOW name and SHOW ALL.
const ShowTag = "SHOW"

// show converts the SHOW at token start. Most forms are queries of system views.
func (p *parser) show(start int) Statement {
	relations := func(kind string) Statement {
		return listing(plan.Scan("weir_relations").As("weir_relations").Selection(expr.Col("kind").Eq(expr.Lit(kind))), "name")
	}
	var statement Statement
	switch {
	case p.accept("tables"):
		statement = relations("table")
	case p.accept("sources"):
		statement = relations("source")
	case p.accept("sinks"):
		statement = listing(plan.Scan("weir_sinks").As("weir_sinks"), "name", "view_name", "connector", "state")
	case p.accept("views"), p.accept("materialized", "views"):
		statement = relations("materialized view")
	case p.accept("cqs"), p.accept("continuous", "queries"):
		statement = listing(plan.Scan("weir_cqs").As("weir_cqs"), "cq_id", "query", "state")
	case p.accept("all"):
		statement = &Select{Tag: ShowTag, Query: plan.Scan("pg_settings").Projection(expr.Col("name"), expr.Col("setting"), expr.Col("short_desc").As("description"))}
	case p.accept("columns", "from"):
		return p.describe(start, p.next)
	default:
		return &Show{Name: p.tree().GetVariableShowStmt().GetName(), Position: p.position(start + 1)}
	}
	p.finish()
	return statement
}

// listing selects some columns, in the order of the first.
func listing(rows plan.Plan, names ...string) *Select {
	return &Select{Query: rows.OrderBy(plan.Asc(expr.Col(names[0]))).Projection(columnsNamed(names, 0)...)}
}

func columnsNamed(names []string, position int) []expr.Expr {
	columns := make([]expr.Expr, len(names))
	for i, name := range names {
		columns[i] = placed(expr.Col(name).As(name), position)
	}
	return columns
}
