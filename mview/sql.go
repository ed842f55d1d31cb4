package mview

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/window"
)

// execute carries out a statement with the calls that a Go program would make.
func (s *Session) execute(ctx context.Context, r *relations, statement sql.Statement) (*Result, error) {
	db := s.db
	switch st := statement.(type) {
	case *sql.Select:
		result, err := db.queryPlan(ctx, r, st.Query.In(s.zone))
		return withTag(result, st.Tag), err
	case *sql.Insert:
		return s.write(ctx, "INSERT 0", st.Relation, st.Position, nil, func(w *write) error { return w.insert(st) })
	case *sql.Copy:
		return s.copyFrom(ctx, st)
	case *sql.Update:
		return s.write(ctx, "UPDATE", st.Relation, st.Position, nil, func(w *write) error { return w.update(st.Alias, st.Set, st.Where) })
	case *sql.Delete:
		result, err := s.write(ctx, "DELETE", st.Relation, st.Position, nil, func(w *write) error {
			w.assumed.Truncated = st.Truncate
			return w.update(st.Alias, nil, st.Where)
		})
		if st.Truncate {
			result = withTag(result, "TRUNCATE TABLE")
		}
		return result, err
	case *sql.Transaction:
		return s.transact(ctx, st)
	case *sql.Flush:
		return &Result{Tag: "FLUSH"}, db.Flush(ctx)
	case *sql.CreateTable:
		result := &Result{Tag: "CREATE TABLE"}
		t := Table{Source{Name: st.Name, Columns: st.Columns, EventTime: st.EventTime, Delay: st.Delay}, st.PrimaryKey, st.NotNull, st.Defaults}
		with, err := viewOptions(st.Options, &result.Notices, &t.Source)
		if err == nil {
			err = db.createTable(ctx, t, s.zone, []ViewOption{with}, nil)
		}
		return skipIf(st.IfNotExists, fault.DuplicateRelation, result, fault.Locate(err, st.Position))
	case *sql.CreateTableAs:
		return s.createTableAs(ctx, r, st)
	case *sql.AddColumn:
		return skipIf(st.IfNotExists, fault.DuplicateColumn, new(Result), locateName(db.addColumn(ctx, st, s.zone), st.Position))
	case *sql.Rename:
		return new(Result), locateName(db.rename(ctx, st), st.Position)
	case *sql.CopyTo:
		return s.copyTo(ctx, r, st)
	case *sql.CreateSource:
		source := Source{Name: st.Name, Columns: st.Columns, EventTime: st.EventTime, Delay: st.Delay}
		own, rest := sourceSetters(&source), []sql.Option(nil)
		source.From, rest = linkOf(st.Options, s.zone, own)
		own[connectorOption] = nil // for the hint
		if err := own.apply(rest, nil); err != nil {
			return nil, err
		}
		return skipIf(st.IfNotExists, fault.DuplicateRelation, &Result{Tag: "CREATE SOURCE"}, db.CreateSource(ctx, source))
	case *sql.CreateSink:
		to, _ := linkOf(st.Options, s.zone, nil)
		return skipIf(st.IfNotExists, fault.DuplicateRelation, &Result{Tag: "CREATE SINK"}, db.CreateSink(ctx, st.Name, st.View, to))
	case *sql.PauseSink:
		return &Result{Tag: "ALTER"}, locateName(db.setSinkPaused(ctx, st.Name, st.Paused), st.Position)
	case *sql.AlterLink:
		return &Result{Tag: "ALTER " + string(st.Kind)}, db.alterLink(ctx, st)
	case *sql.CreateView:
		result := &Result{Tag: "CREATE MATERIALIZED VIEW"}
		options, err := s.viewOptions(st, &result.Notices)
		if err == nil {
			err = db.CreateView(ctx, st.Name, st.Query.In(s.zone), options...)
		}
		if v := db.relations.Load().views[st.Name]; v != nil && !v.Definition().Backfilled {
			result.Notices = append(result.Notices, fmt.Sprintf("%q starts empty: its source keeps no rows, so it holds those written from now on", st.Name))
		}
		if err == nil {
			result.Notices = append(result.Notices, s.getCompletenessNotices(st.Name)...)
		}
		return skipIf(st.IfNotExists, fault.DuplicateRelation, result, err)
	case *sql.CreateContinuousQuery:
		return &Result{Tag: "CREATE CONTINUOUS QUERY"}, fault.Locate(s.createContinuousQuery(ctx, st), st.Position)
	case *sql.DropContinuousQuery:
		return skipIf(st.IfExists, fault.UndefinedObject, &Result{Tag: "DROP CONTINUOUS QUERY"}, db.DropContinuousQuery(ctx, st.ID))
	case *sql.Drop:
		notices, err := db.drop(ctx, st)
		return &Result{Tag: "DROP " + string(st.Kind), Notices: notices}, err
	case *sql.AlterRelation:
		tag := "ALTER " + string(st.Kind)
		if err := r.checkKind(st.Name, st.Kind); err != nil {
			return skipIf(st.IfExists, fault.UndefinedRelation, &Result{Tag: tag}, fault.Locate(err, st.Position))
		}
		result, err := s.execute(ctx, r, st.Change)
		return withTag(result, tag), err
	case *sql.Alter:
		notices, err := db.alterSettings(ctx, st)
		return &Result{Tag: "ALTER DATABASE", Notices: notices}, err
	case *sql.Subscribe:
		v, err := r.view(st.View)
		if err != nil {
			return nil, fault.Locate(err, st.Position)
		}
		root := r.root(v.State.ID)
		return db.subscribe(ctx, v, st.Cursor, !s.SoleWriter || root != nil && root.Link != nil || db.manual == nil && v.ChangesWithTime()), nil
	case *sql.Set:
		return s.set(st)
	case *sql.Show:
		return s.show(st)
	case *sql.Deallocate:
		return deallocate(st), nil
	case *sql.AdvanceClock:
		to, err := s.instant(st.To)
		if err == nil {
			err = db.AdvanceClock(ctx, to)
		}
		return &Result{Tag: "ADVANCE CLOCK"}, fault.Locate(err, st.Position)
	case *sql.Describe:
		return r.describe(st)
	case *sql.Explain:
		text, err := s.explain(ctx, r, st)
		return withTag(textResult([]string{planColumn}, strings.Split(text, "\n")), "EXPLAIN"), err
	case nil: // only comments
		return new(Result), nil
	}
	return nil, fault.New(fault.Unsupported, "this statement is not supported")
}

// withTag sets the command tag of result, which is nil after some errors, and returns result.
func withTag(result *Result, tag string) *Result {
	if result != nil {
		result.Tag = tag
	}
	return result
}

func (s *Session) createTableAs(ctx context.Context, r *relations, st *sql.CreateTableAs) (*Result, error) {
	query, err := s.db.queryPlan(ctx, r, st.Query.In(s.zone))
	if err != nil {
		return nil, err
	}
	var rowCount int64
	rows := func(yield func(*column.Batch, error) bool) {
		rowCount = 0
		for b, err := range query.Batches() {
			if err == nil {
				rowCount += int64(b.Rows)
			}
			if !yield(b, err) {
				return
			}
		}
	}
	err = s.db.createTable(ctx, Table{Source: Source{Name: st.Name, Columns: query.Schema}}, s.zone, nil, rows)
	if err != nil {
		return skipIf(st.IfNotExists, fault.DuplicateRelation, &Result{Tag: "CREATE TABLE AS"}, err)
	}
	return &Result{Tag: "SELECT " + strconv.FormatInt(rowCount, 10), Count: rowCount}, nil
}

func (s *Session) write(ctx context.Context, tag, relation string, position int, batchID *string, produce func(*write) error) (*Result, error) {
	var w *write
	var err error
	switch {
	case s.txn == nil:
		w, err = s.db.write(ctx, relation, s.zone, batchID, produce)
	case batchID != nil:
		return nil, refused("a write with a batch id needs a commit of its own")
	default:
		w = &write{ctx: ctx, db: s.db, zone: s.zone}
		err = s.db.use(func() error { return s.txn.write(w, relation, produce) })
	}
	result := &Result{Tag: tag + " " + strconv.FormatInt(w.rows, 10), Count: w.rows, Repeated: w.batch.repeated()}
	if result.Repeated {
		result.Notices = []string{fmt.Sprintf("batch %q was already written to %q, so nothing was done", *batchID, relation)}
	}
	if w.expiredRowCount > 0 {
		result.addRejections([]Rejection{{w.Name, w.expiredRowCount}})
	}
	result.Rejected += w.rejected.Count - w.expiredRowCount // bad rows, of which COPY has its own notice
	result.addRejections(w.viewRejections)
	return result, locateName(err, position)
}

// getCompletenessNotices says from when a new view is complete, if rows of its input had expired.
func (s *Session) getCompletenessNotices(name string) []string {
	v := s.db.relations.Load().views[name]
	if v == nil || v.Definition().CompleteFrom == nil {
		return nil
	}
	from := v.getCompleteFrom().AppendText(nil, s.zone)
	return []string{fmt.Sprintf("%q is complete from %s: its input has not retained any earlier rows", name, from)}
}

// locateName points at a statement's relation, if the error is about names.
func locateName(err error, position int) error {
	if failure, ok := errors.AsType[*Error](err); ok && (strings.HasPrefix(string(failure.Code), "42") || failure.Code == fault.NotReady) {
		return fault.Locate(err, position)
	}
	return err
}

// skipIf turns the error that IF [NOT] EXISTS foresaw into a notice.
func skipIf(foreseen bool, code fault.Code, result *Result, err error) (*Result, error) {
	if failure, ok := errors.AsType[*Error](err); ok && foreseen && failure.Code == code {
		result.Notices, err = []string{failure.Message + ", skipping"}, nil
	}
	return result, err
}

func (s *Session) instant(text string) (time.Time, error) {
	value, err := column.Parse(column.TimestampTZ, text, s.zone)
	return column.TimestampTZ.Time(value.Int), err
}

func (s *Session) boundary(b *sql.Boundary) (*time.Time, error) {
	if b == nil {
		return nil, nil
	}
	at, err := time.UnixMilli(b.Millis), error(nil)
	if b.Text != "" {
		at, err = s.instant(b.Text)
	}
	if err == nil {
		err = plan.CheckBoundary(at)
	}
	return &at, fault.Locate(err, b.Position)
}

func (s *Session) viewOptions(st *sql.CreateView, notices *[]string) ([]ViewOption, error) {
	with, err := viewOptions(st.Options, notices, nil)
	switch {
	case err != nil:
		return nil, err
	case st.Emit.OnClose:
		return []ViewOption{with, EmitOnWindowClose()}, nil
	case st.Emit.Every != nil:
		boundary, err := s.boundary(st.Emit.Boundary)
		return []ViewOption{with, EmitEvery(*st.Emit.Every, boundary)}, err
	}
	return []ViewOption{with}, nil
}

func (s *Session) createContinuousQuery(ctx context.Context, st *sql.CreateContinuousQuery) (err error) {
	q := ContinuousQuery{ID: st.ID, Target: st.Target, Query: st.Query.In(s.zone), Discard: st.Discard, text: st.Text}
	if q.Boundary, err = s.boundary(st.Boundary); err != nil {
		return err
	}
	for _, clause := range []struct {
		name        string
		given, into *window.Duration
	}{
		{"EVERY", st.Every, &q.Every}, {"RANGE's start", st.RangeStart, &q.RangeStart}, {"", st.RangeEnd, &q.RangeEnd},
		{"the GROUP BY interval", st.Interval, &q.Interval}, {"the GROUP BY step", st.Step, &q.Step},
	} {
		if clause.given == nil {
			continue
		}
		// In Go, zero would ask for the default.
		if *clause.into = *clause.given; *clause.into == (window.Duration{}) && clause.name != "" {
			return fault.New(fault.BadParameter, "%s must be greater than zero", clause.name)
		}
	}
	if st.Fill != nil {
		q.Fill = Fill{catalog.FillMethod(st.Fill.Method), st.Fill.Value}
	}
	return s.db.CreateContinuousQuery(ctx, q)
}
