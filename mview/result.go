package mview

import (
	"cmp"
	"context"
	"iter"
	"reflect"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/structs"
	"github.com/weir/weir/plan"
)

// Result is the outcome of a statement. It holds nothing open: a query runs
// while a loop ranges over its rows, and sees the commit that is then the newest.
type Result struct {
	// Tag is PostgreSQL's command tag, such as "COPY 5". It is empty for a query, whose
	// tag counts its rows.
	Tag     string
	Notices []string
	// Count is how many rows a write has reported. Repeated says that its batch id was
	// known, so that it did nothing.
	Count    int64
	Repeated bool
	// Rejected is how many rows the write has added to weir_rejected: each counts once for each
	// relation that rejected it. In a transaction, views reject rows at COMMIT.
	Rejected int64
	// Schema is nil if the statement returns no rows.
	Schema column.Schema
	// Zone is the one in which to spell TIMESTAMPTZ values.
	Zone *time.Location
	// Live marks a subscription, whose rows may come slowly and for ever.
	Live bool
	// Deallocate names the prepared statement that a server must now forget, after
	// DEALLOCATE or DISCARD ALL. It points at "" for all of them.
	Deallocate *string

	produce func(emit func(*column.Batch) error) error
}

// QueryPlan is [DB.Query] for a plan from the builder.
func (db *DB) QueryPlan(ctx context.Context, p plan.Plan) (*Result, error) {
	return db.queryPlan(ctx, db.relations.Load(), p)
}

func (db *DB) queryPlan(ctx context.Context, r *relations, p plan.Plan) (*Result, error) {
	q, err := db.prepare(ctx, r, p)
	if err != nil {
		return nil, err
	}
	checks, err := r.listReadChecks(ctx, q.Plan)
	if err != nil {
		return nil, err
	}
	return &Result{Schema: q.Plan.Columns, Zone: p.Zone(), produce: func(emit func(*column.Batch) error) error {
		return db.use(func() error { return db.runChecked(ctx, q, checks, emit) })
	}}, nil
}

// runChecked is [DB.run] that calls checks once the query's scans are open, before any row is emitted.
func (db *DB) runChecked(ctx context.Context, q query.Query, checks []func() error, emit func(*column.Batch) error) error {
	if len(checks) == 0 {
		return db.run(ctx, q, emit)
	}
	checkOnce := sync.OnceValue(func() (err error) {
		for i := 0; i < len(checks) && err == nil; i++ {
			err = checks[i]()
		}
		return err
	})
	err := db.run(ctx, q, func(b *column.Batch) error {
		if err := checkOnce(); err != nil {
			return err
		}
		return emit(b)
	})
	// A conflict may also be the cause of the query's error.
	return cmp.Or(checkOnce(), err)
}

// run starts a query again if a table's storage is replaced just as it opens it.
func (db *DB) run(ctx context.Context, q query.Query, emit func(*column.Batch) error) error {
	before, started := db.relations.Load(), false
	err := db.member.retry(ctx, func() (bool, error) {
		err := db.member.scattering(ctx, q, func(q query.Query) error {
			return q.Run(ctx, func(b *column.Batch) error {
				started = true
				return emit(b)
			})
		})
		return !started, err
	})
	if !started && fault.Is(err, fault.UndefinedRelation) && db.relations.Load() != before {
		return db.run(ctx, q, emit)
	}
	return err
}

func (db *DB) prepare(ctx context.Context, r *relations, p plan.Plan) (query.Query, error) {
	optimized, err := r.optimize(p)
	if err != nil {
		return query.Query{}, err
	}
	for _, scan := range optimized.Scans() {
		if name := scan.Operator.(plan.ScanOp).Relation.Name; r.sources[name] != nil && r.views[name] == nil {
			return query.Query{}, fault.New(fault.WrongObject, "%q is a source, which keeps no rows", name).
				WithHint("create a materialized view on it and read that, or use a table")
		} else if r.txn != nil && r.views[name] != nil {
			if err := r.txn.draw(ctx, db, r, r.views[name]); err != nil {
				return query.Query{}, err
			}
		}
	}
	return query.Query{Plan: optimized, Nodes: db.nodes, Memory: db.memory, Pool: db.queryMemory, AtOneCommit: db.engine.AtOneCommit, Relation: func(name string) query.Relation {
		if v := r.views[name]; v != nil {
			if now := db.relations.Load(); now.views[name] != v {
				// ADD COLUMN moves a table to new storage, with its old columns where they were.
				_, moved := now.byID(r.idOf(name))
				v = cmp.Or(moved, v)
			}
			days := cmp.Or(v.Definition().Settings.SearchDays, r.settings.SearchDays, db.settings.SearchDays, new(-1))
			return query.View{View: v.View, SearchDays: *days, Draft: r.txn.drawn(v)}
		}
		if file := r.files[name]; file != nil {
			return scanFile(file)
		}
		return query.Table(func(wanted []int) column.Stream { return db.member.readSystem(ctx, r, name, wanted) })
	}}, nil
}

// Batches yields the rows as columns. A batch is valid until the next.
func (r *Result) Batches() column.Stream {
	if r.produce == nil {
		return new(column.Batch).Stream()
	}
	return column.Generate(func(emit func(*column.Batch) error) (err error) {
		inLoop := false // a panic there is the caller's
		defer func() {
			if inLoop {
				return
			} else if cause := recover(); cause != nil {
				err = fault.Panicked(cause)
			}
		}()
		return r.produce(func(b *column.Batch) error {
			inLoop = true
			err := emit(b)
			inLoop = false
			return err
		})
	})
}

// Arrow yields the rows as Arrow batches. Retain one to keep it past the next.
func (r *Result) Arrow() iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		schema := arrowconv.Schema(r.Schema)
		for b, err := range r.Batches() {
			var record arrow.RecordBatch
			if err == nil {
				record, err = arrowconv.Record(memory.DefaultAllocator, schema, b)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			more := yield(record, nil)
			if record.Release(); !more {
				return
			}
		}
	}
}

// Rows yields a result's rows as structs. Fields are matched as in [Append]; each
// needs a column, and extra columns are skipped.
func Rows[T any](r *Result) iter.Seq2[T, error] {
	decoder, err := structs.NewDecoder(reflect.TypeFor[T](), r.Schema)
	if err != nil {
		return failed[T](err)
	}
	return decoded[T](r, decoder, decoder.Columns())
}

func decoded[T any](r *Result, decoder *structs.Decoder, positions []int) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var rows []T
		for b, err := range r.Batches() {
			if err == nil {
				rows, err = structs.Decode(decoder, b.Pick(positions), rows)
			}
			if err != nil {
				failed[T](err)(yield)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

func failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}
