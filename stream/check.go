package stream

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/order"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/state"
)

// Check reads a view's log and its runs from a store that was opened to be read, and
// fails at the first thing that is not as it would have been written.
func Check(ctx context.Context, store *state.Store, definition Definition) error {
	shape, err := NewShape(definition.op())
	if err != nil {
		return err
	}
	v, err := newView(&Engine{store: store, nodes: 1}, definition, shape, 0)
	if err != nil {
		return err
	}
	final := NewFinal(v.layout)
	err = store.Changes(v.ID, func(sequence uint64, block []byte) error {
		if err := final.unpacker.Read(final.partials, block); err != nil {
			return fault.Within(err, "logged block %d", sequence)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	pages, err := store.Pages(v.ID)
	if err != nil {
		return err
	}
	for _, run := range v.runs {
		if err = v.checkRun(ctx, pages, run); err != nil {
			err = fault.Within(err, "run %d", run.ID)
			break
		}
	}
	return cmp.Or(err, pages.Close())
}

func (v *View) checkRun(ctx context.Context, pages *state.Pages, run state.Run) error {
	var unpacker pack.Unpacker
	var key, previous []byte
	var groups int64
	page := column.NewBatch(v.pageTypes())
	for pages.SkipTo(run.ID, nil); ; groups += int64(page.Rows) {
		lastKey, block, err := pages.Next()
		switch {
		case err != nil:
			return err
		case block == nil && groups != run.Groups:
			return fault.New(fault.Corrupt, "its pages have %d groups, and should have %d", groups, run.Groups)
		case block == nil:
			return nil
		}
		if err := cmp.Or(unpacker.Read(page, block), ctx.Err()); err != nil {
			return err
		}
		keys := v.pageKey(page)
		for i := range page.Rows {
			if key = order.AppendKey(key[:0], keys, i); bytes.Compare(previous, key) >= 0 {
				return fault.New(fault.Corrupt, "group %d is out of order", groups+int64(i))
			}
			key, previous = previous, key
		}
		if page.Rows == 0 || !bytes.Equal(previous, lastKey) || !v.belongs(page, run) {
			return fault.New(fault.Corrupt, "the page at group %d is in the wrong place", groups)
		}
	}
}

// OpenToRead opens a view in a store that was opened to be read. It holds the view's whole log in memory.
func OpenToRead(store *state.Store, definition Definition) (*View, error) {
	engine := newEngine(store, 1, 0)
	engine.readOnly = true
	return engine.Open(definition)
}

// belongs reports whether a page's groups have the right vnodes, and times that a run covers.
func (v *View) belongs(page *column.Batch, run state.Run) bool {
	vnodes, segments := make([]int64, page.Rows), make([]int64, page.Rows)
	v.Shape.hash(vnodes, page)
	v.segments(segments, page)
	if v.Time >= 0 && run.Segment != nullSegment {
		if first, last := span(page.Columns[v.Time]); first < run.First || last > run.Last {
			return false
		}
	}
	return slices.Equal(vnodes, page.Columns[len(page.Columns)-1].Ints) && slices.Min(segments) == run.Segment && slices.Max(segments) == run.Segment
}
