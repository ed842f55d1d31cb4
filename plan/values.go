package plan

import (
	"fmt"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
)

// ValuesOp puts out constant rows.
type ValuesOp struct {
	Rows int `json:"Rows"`
	// Columns holds each column's values.
	Columns [][]column.Value `json:"Columns,omitempty"`
}

// Values is rows of constants, in columns named column1, column2 and so on. Each
// column gets a type that holds all of its values.
func Values(rows ...[]expr.Expr) Plan {
	return Plan{}.with(step{kind: valuesStep, rows: mapped(rows, slices.Clone)})
}

func (a *analyzer) values(rows [][]expr.Expr) error {
	if len(rows) == 0 {
		return fault.New(fault.Syntax, "VALUES needs at least one row")
	}
	if slices.ContainsFunc(rows, func(row []expr.Expr) bool { return len(row) != len(rows[0]) }) {
		return fault.New(fault.Syntax, "VALUES lists must all be the same length")
	}
	op, columns := ValuesOp{Rows: len(rows)}, make(column.Schema, len(rows[0]))
	for c := range columns {
		values, err := a.constants(len(rows), func(i int) expr.Expr { return rows[i][c] })
		if err != nil {
			return err
		}
		t, bad, err := a.unify(values)
		if err != nil {
			return fault.Locate(err, rows[bad][c].Position)
		}
		op.Columns, columns[c] = append(op.Columns, values), column.Field{Name: fmt.Sprint("column", c+1), Type: t}
	}
	a.addColumns(op, columns, "")
	return nil
}

// constants computes expressions that read no column. A bare literal stays untyped.
func (a *analyzer) constants(n int, written func(i int) expr.Expr) ([]column.Value, error) {
	values, none := make([]column.Value, n), &scope{zone: a.zone}
	for i := range values {
		e := written(i)
		if values[i] = e.Value; e.Op == expr.OpLiteral {
			continue
		}
		r, err := e.Resolve(none.lookup, a.zone)
		if err == nil {
			r, err = a.spent.Fold(r)
		}
		if err == nil && r.Op != expr.OpLiteral {
			err = fault.New(fault.Unsupported, "%s is not a constant", e)
		}
		if err != nil {
			return nil, fault.Locate(err, e.Position)
		}
		values[i] = r.Value
	}
	return values, nil
}

// unify converts values to their common type, all those of one type at once. With
// an error it returns the value at fault.
func (a *analyzer) unify(values []column.Value) (t column.Type, bad int, err error) {
	var types []column.Type
	rows := map[column.Type][]int{}
	for i, v := range values {
		if rows[v.Type] == nil {
			types = append(types, v.Type)
			if t, err = commonType("VALUES", types...); err != nil {
				return t, i, err
			}
		}
		rows[v.Type] = append(rows[v.Type], i)
	}
	for _, i := range rows[column.Unknown] {
		if own := typeAmong(values[i], t); own != column.Unknown {
			if t, err = commonType("VALUES", t, own); err != nil {
				return t, i, err
			}
		}
	}
	for _, from := range slices.DeleteFunc(types, func(from column.Type) bool { return from == t }) {
		v := column.VectorOf(from, mapped(rows[from], func(i int) column.Value { return values[i] })...)
		converter, err := expr.NewConverter(from, t, a.zone)
		if err == nil {
			v, bad, err = converter.Convert(v)
		}
		if err != nil {
			return t, rows[from][bad], err
		}
		for j, i := range rows[from] {
			values[i] = v.Value(j)
		}
	}
	return t, 0, nil
}

func (ValuesOp) name() string                { return "Values" }
func (v ValuesOp) mapExprs(exprMap) Operator { return v }

func (v ValuesOp) describe(r *Resolved) []string {
	return []string{fmt.Sprintf("rows=%d columns=[%s]", v.Rows, refs(r.Columns))}
}
