package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// View is the [Relation] of a materialized view.
type View struct {
	*view.View
	// SearchDays, unless it is negative, bounds how far back max(time) looks.
	SearchDays int
	// Draft is as in [view.ReadOptions].
	Draft *stream.Change
	// Here is too.
	Here []int
}

func (v View) open(x *execution, step *plan.Resolved) ([]column.Stream, error) {
	scan := step.Operator.(plan.ScanOp)
	scan.Range = scan.Range.And(x.within)
	// A row that the query leaves out must not fail it, by dividing by zero, say.
	rows, err := v.Read(scan, view.ReadOptions{Guard: x.guard, Draft: v.Draft, Here: v.Here, CountSegments: x.traces != nil, Interrupt: x.ctx.Err})
	if err != nil {
		return nil, err
	}
	x.closers = append(x.closers, rows.Close)
	if x.traces != nil {
		x.traces[step].readings = append(x.traces[step].readings, rows.Reading)
	}
	// All of a view's rows pass here, so this is where it can be cancelled.
	return stream.Transform(rows.Parts, func() (stream.Operator, error) {
		return func(b *column.Batch) (*column.Batch, error) { return b, x.ctx.Err() }, nil
	}), nil
}

func describe(readings []*stream.Reading, nodes int) string {
	var all, read []int64
	var pages int64
	for _, r := range readings {
		has, reached := r.Segments()
		all, read, pages = has, append(read, reached...), pages+r.Pages()
	}
	slices.Sort(read)
	read = slices.Compact(read)
	touched := readings[0].Nodes
	text := fmt.Sprintf("read: %d of %d nodes", len(touched), nodes)
	if len(touched) < nodes {
		text += " (node " + strings.Trim(fmt.Sprint(touched), "[]") + ")"
	}
	return fmt.Sprintf("%s, %d of %d segments (%d skipped), %d pages", text, len(read), len(all), len(all)-len(read), pages)
}

// Table is a [Relation] whose rows are made when it is scanned, as a system
// view's are. It is told which columns are read, and may leave the others NULL.
type Table func(wanted []int) column.Stream

var _ Relation = Table(nil)

func (t Table) open(x *execution, step *plan.Resolved) ([]column.Stream, error) {
	wanted := step.Operator.(plan.ScanOp).Columns
	return stream.Transform([]column.Stream{t(wanted)}, func() (stream.Operator, error) {
		return func(b *column.Batch) (*column.Batch, error) { return b.Pick(wanted), x.ctx.Err() }, nil
	}), nil
}
