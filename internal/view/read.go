package view

import (
	"cmp"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// reader is the plan that turns a view's groups into its rows.
type reader struct {
	// keyed is the view's plan above its aggregate, on a scan of the groups. It puts
	// out the view's columns and then the group's keys.
	keyed *plan.Resolved
	width int // the view's columns
	// computes is set if that plan does more than filter and rename.
	computes bool
}

func newReader(definition *catalog.View) reader {
	r := reader{width: len(definition.Plan.Columns)}
	var keys []int // where they are in the step below
	r.keyed = definition.Plan.Project(definition.Plan.Columns.Positions()).Rewrite(func(step *plan.Resolved) *plan.Resolved {
		switch op := step.Operator.(type) {
		case plan.AggregateOp:
			groups := step.Columns.Positions()
			step.Operator, step.Input = plan.ScanOp{Relation: &plan.Relation{Columns: step.Columns}, Columns: groups}, nil
			if keys, r.computes = slices.Clone(groups[:len(op.Keys)]), false; op.KeepRows {
				keys = slices.Clone(groups) // a copy's number tells it from the others
			}
		case plan.ProjectionOp:
			r.computes = r.computes || slices.ContainsFunc(op.Exprs, func(e expr.Resolved) bool { return e.Op != expr.OpColumn })
			op.Exprs, step.Columns = slices.Clip(op.Exprs), slices.Clip(step.Columns)
			for i, key := range keys {
				keys[i] = len(op.Exprs)
				op.Exprs, step.Columns = append(op.Exprs, expr.Ref(step.Input.Columns, key)), append(step.Columns, step.Input.Columns[key])
			}
			step.Operator = op
		case plan.SelectionOp:
			step.Columns = step.Input.Columns
		}
		return step
	})
	return r
}

// side is a state of the view: before or after a commit, say.
type side struct {
	layers stream.Layers
	change *stream.Change
	// isDraft says that change is a transaction's, so that others may have committed since it was made.
	isDraft bool
	// progress is nil for that of the commit that is read.
	progress *progress
	// open includes the windows that have not closed, as a view on this one does.
	open bool
	// ahead is for finding errors before rows show. It reaches the buckets of runs to come,
	// and leaves out FILL, which has none.
	ahead bool
	// counted gives a view with no aggregate each row once, with its count, which may
	// be negative, as its last key.
	counted bool
	// keepsSpellings reads each spelling of an interval as a value of its own.
	keepsSpellings bool
	// expired says that the rows which the change corrects are gone.
	expired bool
	// pool is nil for a read that is part of a write. That has one to itself, so that
	// no query can fail it.
	pool      *budget.Pool
	interrupt func() error
}

func (v *View) shown() side {
	if v.Definition().Emit.Every != nil {
		return side{layers: stream.Published}
	}
	return side{layers: stream.Committed}
}

// Rows is a read under way. It must be closed.
type Rows struct {
	*stream.Reading
	// Parts may be read at the same time.
	Parts []column.Stream

	progress *progress
	memory   *budget.Account
}

// Close ends the read.
func (r *Rows) Close() error {
	if r.memory != nil {
		r.memory.Close()
	}
	if r.Reading == nil {
		return nil
	}
	return r.Reading.Close()
}

// ReadOptions are the less usual parts of a read.
type ReadOptions struct {
	// Guard is over the scan's columns. Rows that fail it may be left out before they can raise an error.
	Guard *plan.SelectionOp
	// Draft is a write that has not been committed, to be read as if it had.
	Draft         *stream.Change
	CountSegments bool
	// Here is as in [stream.Request].
	Here []int
	// Interrupt, if set, ends the read with its error, even while no rows come out.
	Interrupt func() error
}

// Read returns the rows that a scan asks for.
func (v *View) Read(scan plan.ScanOp, options ReadOptions) (*Rows, error) {
	guard := options.Guard
	if !options.CountSegments && options.Draft == nil && (guard == nil || !v.computes) && (scan.Key != nil || len(v.State.Key()) == 0 && scan.Range.Limited) {
		rows := new(column.Batch)
		done, err := v.Seekers(scan.Columns).Seek(scan.Key, scan.Range, func(b *column.Batch) error { rows = b.Clone(); return nil })
		if done || err != nil {
			return &Rows{Parts: []column.Stream{rows.Stream()}}, err
		}
	}
	request := stream.Request{CountSegments: options.CountSegments, Keys: KeysOf(scan), Here: options.Here}
	wanted := v.keyed.Project(scan.Columns)
	if guard != nil && v.computes {
		wanted = &plan.Resolved{Operator: *guard, Input: wanted, Columns: wanted.Columns}
	}
	shown := v.shown()
	shown.change, shown.isDraft = options.Draft, options.Draft != nil
	shown.interrupt, shown.pool = options.Interrupt, v.host.QueryMemory()
	rows, err := v.read(shown, scan.Range, request, wanted)
	if err != nil {
		return nil, err
	}
	if err := rows.memory.Take(rows.Bytes()); err != nil {
		return nil, cmp.Or(err, rows.Close())
	}
	return rows, nil
}

// rows streams what a plan on v.keyed gives for a side.
func (v *View) rows(s side, within plan.Range, keys *column.Batch, wanted *plan.Resolved) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		rows, err := v.read(s, within, stream.Request{Keys: keys}, wanted)
		if err != nil {
			return err
		}
		defer rows.Close()
		return column.Each(column.Concat(rows.Parts), emit)
	})
}

// each passes the keyed rows of a side to do.
func (v *View) each(s side, within plan.Range, keys *column.Batch, do func(*column.Batch) error) error {
	return column.Each(v.rows(s, within, keys, v.keyed), do)
}

func (v *View) read(s side, within plan.Range, request stream.Request, wanted *plan.Resolved) (_ *Rows, err error) {
	e, shape, fill, rows := v.edges, v.State.Shape, v.Definition().Fill(), &Rows{progress: s.progress}
	if s.keepsSpellings {
		shape = shape.WithoutIntervalMerging()
	}
	if s.pool == nil {
		s.pool = v.host.QueryMemory().Another()
	}
	rows.memory = &budget.Account{Pool: s.pool, Interrupt: s.interrupt}
	if s.ahead {
		fill = nil
	}
	// FILL needs whole rows, so what is wanted of them comes after it.
	var afterFill []*plan.Resolved
	if fill != nil {
		wanted, afterFill = v.keyed, wanted.Steps()[len(v.keyed.Steps()):]
	} else if wanted, err = plan.Optimize(wanted, plan.PushPredicates, plan.PushProjections); err != nil {
		return nil, err
	}
	sliced := e != nil && e.sliced
	var keys plan.Range
	request.Layers, request.Change, request.ByKey = s.layers, s.change, request.ByKey || sliced
	shadows := s.isDraft && v.Definition().HasPrimaryKey
	if shadows {
		request.Change = nil
	}
	request.Range = func() plan.Range {
		rows.progress = cmp.Or(rows.progress, v.progress.Load())
		within = v.visible(rows.progress, within, s.open)
		keys = within.Widen(v.fillReach, v.fillReach)
		if sliced {
			return e.slicesOf(keys)
		}
		return keys
	}
	if rows.Reading, err = v.State.Read(request); err != nil {
		return nil, err
	}
	p := rows.progress
	for i := range rows.Nodes {
		part := rows.Groups(i)
		if sliced {
			part = shape.Unslice(part, e.covering(keys, p.made), true, e.longest+2*e.skew, rows.memory)
		}
		rows.Parts = append(rows.Parts, part)
	}
	if shadows {
		rows.Parts, err = v.shadowWithDraft(rows.Parts, s.change, request.Keys)
		if err != nil {
			return nil, cmp.Or(err, rows.Close())
		}
	}
	if !keys.Limited && p.Live.Start != never {
		rows.Parts = stream.NotBefore(rows.Parts, v.State.Time, e.key(p.Live))
	}
	if s.expired {
		rows.Parts = stream.Transform(rows.Parts, func() (stream.Operator, error) { return v.refuseCorrections, nil })
	}
	if sortBy := -1; !s.counted {
		if len(v.State.Key()) == 0 || request.Keys != nil && request.Keys.Rows == 1 {
			sortBy = v.State.Time
		}
		rows.Parts = shape.Settle(rows.Parts, sortBy, rows.memory)
	}
	steps := wanted.Steps()
	rows.Parts = shape.Finish(rows.Parts, steps[0].Columns, steps[0].Operator.(plan.ScanOp).Columns)
	if s.interrupt != nil && len(steps) > 1 {
		rows.Parts = stream.Transform(rows.Parts, func() (stream.Operator, error) {
			return func(b *column.Batch) (*column.Batch, error) { return b, s.interrupt() }, nil
		})
	}
	rows.Parts = stream.Apply(rows.Parts, steps[1:]...)
	if fill != nil {
		for i, part := range rows.Parts {
			rows.Parts[i] = v.fill(part, within, p, rows.memory)
		}
	}
	rows.Parts = stream.Apply(rows.Parts, afterFill...)
	return rows, nil
}
