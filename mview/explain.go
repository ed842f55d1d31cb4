package mview

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
)

const planColumn = "QUERY PLAN"

func (r *relations) describe(statement *sql.Describe) (*Result, error) {
	relation, err := r.schema.Relation(statement.Name)
	if err != nil {
		return nil, fault.Locate(err, statement.Position)
	}
	var types []string
	for _, field := range relation.Columns {
		types = append(types, field.Type.SQL())
	}
	return textResult([]string{"column", "type"}, relation.Columns.Names(), types), nil
}

func (s *Session) explain(ctx context.Context, r *relations, statement *sql.Explain) (string, error) {
	switch st := statement.Statement.(type) {
	case *sql.CreateView:
		options, err := s.viewOptions(st, new([]string))
		if err != nil {
			return "", err
		}
		definition, err := planView(r, st.Name, st.Query.In(s.zone), nil, options)
		if err != nil {
			return "", err
		}
		return definition.Plan.String(), nil
	case *sql.Describe:
		v, err := r.view(st.Name)
		if err != nil {
			return "", fault.Locate(err, st.Position)
		}
		return v.Definition().Plan.RewriteAll(r.renameScan).String(), nil
	}
	p := statement.Statement.(*sql.Select).Query.In(s.zone)
	if !statement.Analyze {
		// Even a query on a source has a plan: that of the view it would make.
		optimized, err := r.optimize(p)
		if err != nil {
			return "", err
		}
		return optimized.String(), nil
	}
	q, err := s.db.prepare(ctx, r, p)
	if err != nil {
		return "", err
	}
	var text string
	start := time.Now()
	err = s.db.use(func() error {
		return s.db.member.retry(ctx, func() (bool, error) {
			return true, s.db.member.scattering(ctx, q, func(q query.Query) (err error) {
				text, err = q.Analyze(ctx)
				return err
			})
		})
	})
	return fmt.Sprintf("%s\nTime: %.3f ms", text, time.Since(start).Seconds()*1000), err
}

// renameScan gives a stored plan's scan the name that its relation has now.
func (r *relations) renameScan(step *plan.Resolved) *plan.Resolved {
	if scan, ok := step.Operator.(plan.ScanOp); ok {
		scan.Relation = new(*scan.Relation)
		if s, v := r.byID(state.ViewID(scan.Relation.ID)); s != nil {
			scan.Relation.Name = s.Name
		} else if v != nil {
			scan.Relation.Name = v.State.Name()
		}
		step.Operator = scan
	}
	return step
}

func textResult(names []string, columns ...[]string) *Result {
	result, b := new(Result), &column.Batch{Rows: len(columns[0])}
	for i, name := range names {
		result.Schema = append(result.Schema, column.Field{Name: name, Type: column.String})
		b.Columns = append(b.Columns, &column.Vector{Type: column.String, Strings: columns[i]})
	}
	result.produce = func(emit func(*column.Batch) error) error { return emit(b) }
	return result
}
