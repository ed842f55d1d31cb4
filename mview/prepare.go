package mview

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
)

// Statement is a statement that has been checked, to be run any number of times in
// its session. It holds nothing open, and must not be changed.
type Statement struct {
	// Params are the types of $1, $2 and so on.
	Params []column.Type
	// Schema is nil if the statement returns no rows. A NUMERIC's digits may
	// depend on a parameter's.
	Schema column.Schema

	session  *Session
	text     string
	prepared sql.Prepared
	effect   sql.Effect
	// untyped lists the parameters that nothing gave a type, and so are called text.
	untyped []int
}

// Prepare checks a statement without running it. Parameters that are given no type,
// or [column.Unknown], take the one that their place needs. One with a type may be unused.
func (s *Session) Prepare(statement string, types ...column.Type) (_ *Statement, err error) {
	defer func() {
		if err != nil {
			s.Fail()
		}
	}()
	if s.Status() != Failed {
		if err := s.db.member.sync(context.Background()); err != nil {
			return nil, err
		}
	}
	// Many drivers prepare a statement afresh for each run.
	r, m := s.db.relations.Load(), &s.memo
	m.check(r, s.zone)
	m.shape = append(m.shape[:0], statement[:min(len(statement), maxMemoText)]...)
	for _, t := range types {
		m.shape = append(m.shape, 0, byte(t.Kind), t.Precision, t.Scale)
	}
	st := m.statements[string(m.shape)]
	if st == nil {
		own := new(*r)
		st, err = s.prepare(own, statement, types)
		if err != nil {
			return nil, own.addTypeNotices(err)
		}
		if len(m.shape) < maxMemoText && !st.prepared.Varies {
			m.statements[string(m.shape)] = st
		}
	}
	if s.Status() == Failed && st.effect != sql.Ends {
		return nil, new(*errAborted)
	}
	return st, nil
}

func (s *Session) prepare(r *relations, statement string, types []column.Type) (*Statement, error) {
	ctx := context.Background()
	env := s.environment(ctx, r)
	defer s.meterParsing(ctx, statement, &env)()
	prepared, err := sql.Prepare(statement, env, types)
	if err != nil {
		return nil, err
	}
	st := &Statement{session: s, text: statement, prepared: prepared.Compact(), effect: sql.EffectOf(prepared.Statement), Params: prepared.Params}
	if st.Schema, err = s.describe(r, prepared.Statement); err != nil {
		return nil, err
	}
	for i, t := range st.Params {
		switch t.Kind {
		case column.KindUnknown:
			st.Params[i], st.untyped = column.String, append(st.untyped, i)
		case column.KindString:
			st.Params[i] = column.String
		case column.KindNumeric:
			st.Params[i] = column.BareNumeric
		}
	}
	return st, nil
}

// describe returns the columns of a statement's result, and resolves its expressions
// so that its parameters get their types.
func (s *Session) describe(r *relations, statement sql.Statement) (column.Schema, error) {
	ctx := context.Background()
	columnsOf := func(p plan.Plan) (column.Schema, error) {
		resolved, err := s.db.analyze(p.In(s.zone), r.schema)
		if err != nil {
			return nil, err
		}
		return resolved.Columns, nil
	}
	rehearse := func(name string, position int, produce func(*write) error) error {
		source, err := r.source(name)
		if err == nil {
			w := &write{source: source, ctx: ctx, db: s.db, r: r, zone: s.zone, table: r.views[name], columns: source.allColumns(), rehearsal: true}
			err = produce(w)
		}
		return locateName(err, position)
	}
	switch st := statement.(type) {
	case *sql.Select:
		return columnsOf(st.Query)
	case *sql.CreateTableAs:
		_, err := columnsOf(st.Query)
		return nil, err
	case *sql.Insert:
		return nil, rehearse(st.Relation, st.Position, func(w *write) error { return w.insert(st) })
	case *sql.Update:
		return nil, rehearse(st.Relation, st.Position, func(w *write) error { return w.update(st.Alias, st.Set, st.Where) })
	case *sql.Delete:
		return nil, rehearse(st.Relation, st.Position, func(w *write) error { return w.update(st.Alias, nil, st.Where) })
	case *sql.Explain:
		_, err := s.describe(r, st.Statement)
		return texts(planColumn), err
	}
	if sql.Lists(statement) {
		result, err := s.execute(ctx, r, statement)
		if err != nil {
			return nil, err
		}
		return result.Schema, nil
	}
	return nil, nil
}

// Query runs the statement, as [Session.Query] does.
func (st *Statement) Query(ctx context.Context, params ...column.Value) (*Result, error) {
	s := st.session
	if len(params) != len(st.Params) {
		s.Fail()
		return nil, fault.New(fault.BadParameter, "the statement has %d parameters, but %d were given", len(st.Params), len(params))
	}
	params = slices.Clone(params)
	for i, param := range params {
		var err error
		switch untyped := slices.Contains(st.untyped, i); {
		case untyped && param.Type.Kind == column.KindString:
			params[i].Type = column.Unknown
		case !untyped && param.Type == column.Unknown:
			if params[i], err = sql.Typed(param, st.Params[i], s.zone); err != nil {
				s.Fail()
				return nil, fault.Within(err, "parameter $%d", i+1)
			}
		}
		if !st.prepared.Used[i] {
			params[i] = column.Null(column.Unknown)
		}
	}
	if insert := st.prepared.Bind(params); insert != nil {
		return s.run(ctx, insert, func(ctx context.Context) (*Result, error) { return s.execute(ctx, nil, insert) })
	}
	result, err := s.Query(ctx, st.text, params...)
	if err == nil && !slices.EqualFunc(result.Schema, st.Schema, sameKind) {
		s.Fail()
		// Drivers know this message, and prepare the statement again.
		return nil, fault.New(fault.Unsupported, "cached plan must not change result type")
	}
	return result, err
}

func sameKind(a, b column.Field) bool {
	return cmp.Or(a.Type.Kind, column.KindString) == cmp.Or(b.Type.Kind, column.KindString)
}
