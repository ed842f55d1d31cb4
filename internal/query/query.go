// Package query runs a plan once, over views, with the operators that keep
// those views up to date.
package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// Relation is something that a query can scan.
type Relation interface {
	open(x *execution, step *plan.Resolved) ([]column.Stream, error)
}

// Query is an optimized plan and what it needs to run.
type Query struct {
	Plan *plan.Resolved
	// Relation finds what a scan names.
	Relation func(name string) Relation
	// Nodes and Memory bound the parallelism and the tables of partial results.
	Nodes  int
	Memory int64
	// Pool bounds what sorts, joins and aggregates hold.
	Pool *budget.Pool
	// AtOneCommit, if set, calls open so that no commit falls within it. A query with
	// more than one scan opens them all there, and reads no rows until afterwards.
	AtOneCommit func(open func() error) error
	// Scatter is set if other processes have the views.
	Scatter Scatter
}

// execution is one run of a query.
type execution struct {
	Query
	ctx     context.Context
	closers []func() error
	memory  budget.Account
	// within narrows the scan further.
	within plan.Range
	// guard is the selection just above the scan that is being opened, if any. A row
	// that it leaves out must not fail the query, by dividing by zero, say.
	guard *plan.SelectionOp
	// traces, if not nil, collects what each step did.
	traces map[*plan.Resolved]*trace
}

type trace struct {
	rows     atomic.Int64
	readings []*stream.Reading
	// A step at the top of a fragment has the processes that ran it and the rows that they sent. Those below it are away.
	members int
	sent    atomic.Int64
	away    bool
}

// Run passes the query's rows to emit. They are those of one commit.
func (q Query) Run(ctx context.Context, emit func(*column.Batch) error) error {
	return q.start(ctx).run(emit)
}

// Analyze runs the query, and returns its plan with what each step did.
func (q Query) Analyze(ctx context.Context) (string, error) {
	x := q.start(ctx)
	x.traces = map[*plan.Resolved]*trace{}
	for _, step := range q.Plan.AllSteps() {
		x.traces[step] = new(trace)
	}
	if err := x.run(func(*column.Batch) error { return nil }); err != nil {
		return "", err
	}
	return q.Plan.Annotate(func(step *plan.Resolved) (notes []string) {
		t := x.traces[step]
		switch {
		case t.away:
			return nil
		case t.members > 0:
			notes = append(notes, fmt.Sprintf("members: %d, which sent %d rows", t.members, t.sent.Load()))
		case t.readings != nil:
			notes = append(notes, describe(t.readings, q.Nodes))
		}
		return append(notes, fmt.Sprint("rows: ", t.rows.Load()))
	}), nil
}

func (q Query) start(ctx context.Context) *execution {
	x := &execution{Query: q, ctx: ctx}
	x.memory.Pool, x.memory.Interrupt = q.Pool, ctx.Err
	return x
}

func (x *execution) close() (err error) {
	defer x.memory.Close()
	for _, release := range x.closers {
		err = cmp.Or(err, release())
	}
	return err
}

func (x *execution) run(emit func(*column.Batch) error) (err error) {
	defer func() { err = cmp.Or(err, x.close()) }()
	if err := x.ctx.Err(); err != nil {
		return err
	}
	var parts []column.Stream
	open := func() (err error) {
		parts, err = x.build(x.Plan)
		return err
	}
	if x.AtOneCommit != nil && x.manyScans() {
		err = x.AtOneCommit(open)
	} else {
		err = open()
	}
	if err != nil {
		return err
	}
	return column.Each(column.Concat(parts), emit)
}

func (x *execution) manyScans() bool { return len(x.Plan.Scans()) > 1 }

// build returns a step's output, as parts that may be read at the same time.
func (x *execution) build(step *plan.Resolved) (parts []column.Stream, err error) {
	if parts, err = x.apply(step); x.traces == nil {
		return parts, err
	}
	return counted(parts, &x.traces[step].rows), err
}

func counted(parts []column.Stream, rows *atomic.Int64) []column.Stream {
	return stream.Transform(parts, func() (stream.Operator, error) {
		return func(b *column.Batch) (*column.Batch, error) {
			rows.Add(int64(b.Rows))
			return b, nil
		}, nil
	})
}

func (x *execution) apply(step *plan.Resolved) ([]column.Stream, error) {
	if v, ok := x.remoteView(step); ok {
		return x.scatter(v, step, step.Columns.Types())
	}
	if _, scans := step.Operator.(plan.ScanOp); !scans {
		x.guard = nil
	}
	switch op := step.Operator.(type) {
	case plan.ScanOp:
		defer func() { x.guard = nil }()
		return x.Relation(op.Relation.Name).open(x, step)
	case plan.OneRowOp:
		return []column.Stream{(&column.Batch{Rows: 1}).Stream()}, nil
	case plan.ValuesOp:
		return []column.Stream{values(op, step.Columns)}, nil
	case plan.SeriesOp:
		return []column.Stream{x.series(op)}, nil
	case plan.SelectionOp:
		x.guard = &op
	case plan.AggregateOp:
		if scan, ok := step.Steps()[0].Operator.(plan.ScanOp); ok && scan.NewestFirst && !slices.ContainsFunc(step.Input.Steps(), isAggregate) {
			return x.newest(step, scan)
		}
		return x.aggregate(step)
	case plan.OrderByOp:
		if v, ok := x.remoteView(step.Input); ok && op.Top > 0 {
			tops, err := x.scatter(v, step, step.Columns.Types())
			return []column.Stream{x.top(step, tops)}, err
		}
	}
	input, err := x.build(step.Input)
	var right []column.Stream
	if err == nil && step.Right() != nil {
		right, err = x.build(step.Right())
	}
	if err != nil {
		return nil, err
	}
	switch op := step.Operator.(type) {
	case plan.JoinOp:
		return x.join(step, input, right), nil
	case plan.UnionOp:
		return x.union(input, right), nil
	case plan.OrderByOp:
		if op.Top > 0 {
			return []column.Stream{x.top(step, input)}, nil
		}
		return []column.Stream{x.sorted(step, column.Concat(input))}, nil
	case plan.RankOp:
		return []column.Stream{ranked(op, column.Concat(input))}, nil
	case plan.OffsetOp:
		return []column.Stream{slice(column.Concat(input), op.Rows, math.MaxInt64)}, nil
	case plan.LimitOp:
		return []column.Stream{slice(column.Concat(input), 0, op.Rows)}, nil
	case plan.ProjectionOp:
		return x.project(step, op, input), nil
	}
	return stream.Apply(input, step), nil
}

// project counts the text that a projection makes, which it keeps until its next batch.
func (x *execution) project(step *plan.Resolved, op plan.ProjectionOp, input []column.Stream) []column.Stream {
	var made []int
	for i, e := range op.Exprs {
		if len(e.Args) > 0 && e.Type.Layout() == column.StringLayout {
			made = append(made, i)
		}
	}
	parts := stream.Apply(input, step)
	for i := 0; i < len(parts) && made != nil; i++ {
		part := parts[i]
		parts[i] = column.Generate(func(emit func(*column.Batch) error) error {
			meter := x.memory.Meter()
			defer meter(0) //nolint:errcheck // less cannot fail
			return column.Each(part, func(b *column.Batch) error {
				if err := meter(b.Pick(made).TextBytes()); err != nil {
					return err
				}
				return emit(b)
			})
		})
	}
	return parts
}

func isAggregate(step *plan.Resolved) bool {
	_, ok := step.Operator.(plan.AggregateOp)
	return ok
}
