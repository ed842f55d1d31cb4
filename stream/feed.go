package stream

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
)

// Parts is a write's input, cut into streams that can be read at the same time.
type Parts = iter.Seq2[column.Stream, error]

// Feed takes one relation's rows to the views that read it.
type Feed struct {
	// Columns are the positions of the relation's columns that some view reads.
	// Batches hold these and no others.
	Columns []int

	engine  *Engine
	schema  column.Schema
	views   []*View
	isRead  map[*View]bool
	rejects []bool
	readers sync.Pool // of *reader
	turn    atomic.Uint32
}

// NewFeed returns the feed of views that all scan one relation. A view that is read
// by others takes in expired rows, out of sight, so that they reach those others.
func (e *Engine) NewFeed(views []*View, isRead func(*View) bool) *Feed {
	f, fields := &Feed{engine: e, views: views, isRead: map[*View]bool{}}, map[int]column.Field{}
	for _, v := range views {
		f.isRead[v], f.rejects = isRead(v), append(f.rejects, v.Watcher.MayReject())
		scan := v.Aggregate.Steps()[0]
		for i, position := range scan.Operator.(plan.ScanOp).Columns {
			fields[position] = scan.Columns[i]
		}
	}
	f.Columns = slices.Sorted(maps.Keys(fields))
	for _, position := range f.Columns {
		f.schema = append(f.schema, fields[position])
	}
	return f
}

// reader is a node's operators for a feed, up to the exchange. They form a tree, so
// that what several views have in common is computed once.
type reader struct {
	views    []*View
	root     branch
	times    []*eventTimes
	screens  []*screen
	partials []*Partial
}

// branch is an operator, and all that takes its output.
type branch struct {
	// key is equal for branches that give the same rows from the same input.
	key      string
	operator Operator
	first    int // a view that needs it, to name in errors
	branches []*branch
	// views end here. If there are several, inputs computes what all their partial
	// steps take.
	views  []int
	inputs *expr.Program
}

func (f *Feed) reader() (*reader, error) {
	if r, ok := f.readers.Get().(*reader); ok {
		return r, nil
	}
	r := &reader{views: f.views}
	for i := range f.views {
		if err := r.attach(f, i); err != nil {
			return nil, err
		}
	}
	return r, r.root.share(r.partials)
}

func (r *reader) attach(f *Feed, i int) (err error) {
	v, at := f.views[i], &r.root
	grow := func(key string, compile func() (Operator, error)) {
		n := slices.IndexFunc(at.branches, func(b *branch) bool { return b.key == key })
		if n < 0 && err == nil {
			n, at.branches = len(at.branches), append(at.branches, &branch{key: key, first: i})
			at.branches[n].operator, err = compile()
		}
		if err == nil {
			at = at.branches[n]
		}
	}
	aggregate := v.Aggregate.Reading(f.Columns, f.schema)
	steps := aggregate.Input.Steps()
	scan := steps[0].Operator.(plan.ScanOp)
	if time := slices.Index(f.Columns, scan.Relation.Columns.Index(scan.Relation.Time)); scan.Range.Limited {
		grow(fmt.Sprint(time, scan.Range), func() (Operator, error) {
			var inRange filter
			return func(b *column.Batch) (*column.Batch, error) { return inRange.within(b, time, scan.Range), nil }, nil
		})
	}
	s, watched := new(screen), v.EventWindow() != nil
	for _, step := range steps[1:] {
		if watched && step == aggregate.Window() && err == nil {
			if err = r.watch(s, f, v, step.Operator.(plan.WindowOp).Time); f.rejects[i] {
				grow(fmt.Sprint("reject ", i), func() (Operator, error) { return s.reject, nil })
			}
		}
		key, marshalErr := json.Marshal(step.Operator)
		err = cmp.Or(err, marshalErr)
		grow(string(key), func() (Operator, error) {
			if _, ok := step.Operator.(plan.JoinOp); ok {
				return newLookUp(step, v.Tables)
			}
			return Compile(step)
		})
	}
	if err == nil && v.Proof != nil {
		s.measured, err = expr.Compile(v.Proof.Inputs(aggregate.Operator.(plan.AggregateOp))...)
	}
	if err != nil {
		return err
	}
	shape, err := f.engine.shape(aggregate.Operator.(plan.AggregateOp))
	if err != nil {
		return err
	}
	partial, err := NewPartial(shape, v.placement, int(f.engine.budget.partial)/f.engine.workers/len(f.views))
	at.views, r.screens, r.partials = append(at.views, i), append(r.screens, s), append(r.partials, partial)
	return err
}

func (r *reader) watch(s *screen, f *Feed, v *View, time expr.Resolved) (err error) {
	s.weight = slices.Index(f.Columns, plan.WeightColumn)
	for _, position := range v.Aggregate.Steps()[0].Operator.(plan.ScanOp).Columns {
		if position >= 0 {
			s.declared = append(s.declared, slices.Index(f.Columns, position))
		}
	}
	s.columns = f.schema.Pick(s.declared)
	if s.time, err = expr.Compile(time); err != nil {
		return err
	}
	i := slices.IndexFunc(r.times, func(e *eventTimes) bool { return e.expr.Equal(time) })
	if i < 0 {
		i, r.times = len(r.times), append(r.times, &eventTimes{expr: time, first: v})
		r.times[i].program, err = expr.Compile(time)
	}
	s.batch = r.times[i]
	return err
}

func (b *branch) share(partials []*Partial) (err error) {
	if len(b.views) > 1 {
		var all []expr.Resolved
		for _, i := range b.views {
			all = append(all, slices.Concat(partials[i].exchange.shape.inputs...)...)
		}
		b.inputs, err = expr.Compile(all...)
	}
	for _, next := range b.branches {
		err = cmp.Or(err, next.share(partials))
	}
	return err
}

func (r *reader) add(rows *column.Batch, delivers []Deliver) error {
	for _, times := range r.times {
		if err := times.read(rows); err != nil {
			return fault.Within(err, "view %q", times.first.Name())
		}
	}
	for _, s := range r.screens {
		s.observe(rows)
	}
	return r.pass(&r.root, rows, delivers)
}

func (r *reader) pass(b *branch, rows *column.Batch, delivers []Deliver) error {
	if rows.Rows == 0 {
		return nil
	}
	// If what they share fails, each computes its own, and so the one at fault is found.
	var shared []*column.Vector
	if b.inputs != nil {
		if inputs, err := b.inputs.Eval(rows); err == nil {
			shared = inputs.Columns
		}
	}
	for _, i := range b.views {
		var err error
		if p := r.partials[i]; shared == nil {
			err = p.Add(rows, delivers[i])
		} else {
			for _, input := range p.exchange.shape.inputs {
				err = cmp.Or(err, p.add(&column.Batch{Rows: rows.Rows, Columns: shared[:len(input)]}, delivers[i]))
				shared = shared[len(input):]
			}
		}
		if err = cmp.Or(err, r.screens[i].measure(rows)); err != nil {
			return fault.Within(err, "view %q", r.views[i].Name())
		}
	}
	for _, next := range b.branches {
		out, err := next.operator(rows)
		if err != nil {
			return fault.Within(err, "view %q", r.views[next.first].Name())
		}
		if err := r.pass(next, out, delivers); err != nil {
			return err
		}
	}
	return nil
}
