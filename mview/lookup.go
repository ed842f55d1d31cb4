package mview

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
)

// A memo holds at most maxMemos of each kind, of up to maxMemoText bytes.
const (
	maxMemos    = 128
	maxMemoText = 2 << 10
)

// memo is what a session has worked out about its short statements. Parsing and planning
// a read by key would take several times as long as the read.
type memo struct {
	// It holds for these relations, in this zone.
	relations *relations
	zone      *time.Location
	// Both go by a statement's text and its parameters' types.
	statements map[string]*Statement
	lookups    map[string]*lookup

	generalizer sql.Generalizer
	shape       []byte
	params      []column.Value
}

func (m *memo) check(r *relations, zone *time.Location) {
	if m.relations != r || m.zone != zone || max(len(m.lookups), len(m.statements)) > maxMemos {
		m.relations, m.zone, m.lookups, m.statements = r, zone, map[string]*lookup{}, map[string]*Statement{}
	}
}

type lookup struct {
	// Lookup is nil until the shape has been seen twice, or if it is not that of one.
	*query.Lookup
	planned bool
	types   []column.Type
}

// lookUp answers a statement without parsing it, or returns nil.
func (s *Session) lookUp(ctx context.Context, r *relations, statement string, given []column.Value) *Result {
	m, params := &s.memo, given
	if s.txn != nil && (s.txn.failed || len(s.txn.held) > 0) || s.settings.Timeout != 0 || len(statement) > maxMemoText {
		return nil
	}
	switch {
	case len(params) > 0:
		m.shape = append(m.shape[:0], statement...)
	case m.generalizer.Generalize(statement):
		m.shape, params = append(m.shape[:0], m.generalizer.Text...), m.generalizer.Params
	default:
		return nil
	}
	text := len(m.shape)
	for _, param := range params {
		m.shape = append(m.shape, 0, byte(param.Type.Kind), param.Type.Precision)
	}
	m.check(r, s.zone)
	l := m.lookups[string(m.shape)]
	switch {
	case l == nil:
		m.lookups[string(m.shape)] = new(lookup)
		return nil
	case !l.planned:
		s.planLookup(ctx, l, r, string(m.shape[:text]), params)
	}
	scan, ok := l.bind(m, params)
	if !ok {
		return nil
	}
	zone, given := s.zone, slices.Clone(given)
	return &Result{Schema: l.Columns, Zone: zone, produce: func(emit func(*column.Batch) error) error {
		done, err := false, ctx.Err()
		if err == nil {
			err = s.db.use(func() (err error) {
				done, err = l.Run(scan, emit)
				return err
			})
		}
		if done || err != nil && !fault.Is(err, fault.UndefinedRelation) {
			return err
		}
		// There were too many rows, or a table has new storage.
		planner := s.db.Session()
		planner.zone = zone
		result, err := planner.query(ctx, r, statement, given)
		if err != nil {
			return err
		}
		return result.produce(emit)
	}}
}

func (l *lookup) bind(m *memo, given []column.Value) (scan plan.ScanOp, ok bool) {
	if l.Lookup == nil || !sql.ValidText(given) {
		return scan, false
	}
	m.params = append(m.params[:0], given...)
	for i, param := range given {
		var err error
		if param.Type == column.Unknown {
			m.params[i], err = sql.Typed(param, l.types[i], m.zone)
		}
		if err != nil || m.params[i].Type != l.types[i] {
			return scan, false
		}
	}
	return l.Bind(m.params)
}

// planLookup leaves l empty if anything is amiss, for the usual way to report.
func (s *Session) planLookup(ctx context.Context, l *lookup, r *relations, text string, params []column.Value) {
	l.planned = true
	for _, param := range params {
		if param.Type.IsTimestamp() && param.Type.Precision > 6 {
			return // whether its nanoseconds are truncated depends on where it is used
		}
		l.types = append(l.types, param.Type)
	}
	env := s.environment(ctx, r)
	p, ok := sql.Template(text, env, len(params))
	if !ok {
		return
	}
	prepared, err := sql.Prepare(text, env, l.types)
	if err != nil {
		return
	}
	types := prepared.Params
	analyzed, err := s.db.analyze(prepared.Statement.(*sql.Select).Query.In(s.zone), r.schema)
	// A numeric's type depends on its value.
	if err != nil || len(analyzed.Scans()) != 1 || slices.ContainsFunc(types, func(t column.Type) bool { return t == column.Unknown || t.Kind == column.KindNumeric }) {
		return
	}
	name := analyzed.Scans()[0].Operator.(plan.ScanOp).Relation.Name
	v := r.views[name]
	if v == nil {
		return
	}
	widened := *v.relation
	widened.Columns = slices.Clone(widened.Columns)
	for i, t := range types {
		if types[i].Length = 0; t.IsTimestamp() && l.types[i] == column.Unknown {
			types[i].Precision = max(t.Precision, 6)
		}
		widened.Columns = append(widened.Columns, column.Field{Name: sql.ParamColumn(i), Type: types[i]})
	}
	if analyzed, err = s.db.analyze(p.In(s.zone), plan.Schema{name: &widened}); err == nil {
		l.Lookup, l.types = query.NewLookup(v.View, analyzed, len(params)), types
	}
}
