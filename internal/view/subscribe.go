package view

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/internal/stored"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
)

// history is the changes that are kept for subscribers. It is kept from the first
// subscription on, and lapses once it has dropped a change that nobody has read.
type history struct {
	journal.Span
	// ID is in every cursor. It is 0 while no history is kept.
	ID uint64 `json:"ID"`
	// Delivered is the furthest that any subscriber has read.
	Delivered uint64 `json:"Delivered"`
}

// subscribers is what subscribers share with commits. They only ever read the store,
// so no commit waits for one.
type subscribers struct {
	delivered atomic.Uint64

	mu sync.Mutex
	// changed is closed, and replaced, when the history has.
	changed chan struct{}
	lapsed  error // why it last did
}

func (s *subscribers) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *subscribers) reached(position uint64) {
	for old := s.delivered.Load(); old < position && !s.delivered.CompareAndSwap(old, position); old = s.delivered.Load() {
	}
}

// record adds a commit's changes to the history, if one is kept. If they cannot be
// found the history lapses, and the commit goes ahead.
func (v *View) record(batch *state.Batch, p *progress, find func(*differ)) {
	if p.History.ID == 0 {
		return
	}
	d := &differ{View: v, changes: column.NewBatch(v.changeTypes()), limit: v.Definition().History}
	if find(d); d.err == nil {
		v.journal(state.History).Append(batch, &p.History.Span, d.changes, uint64(d.limit))
	}
	if d.err != nil || p.History.First > v.delivered.Load() {
		p.History.end(batch, v.State.ID)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.lapsed = d.err
	}
}

func (v *View) changeTypes() []column.Type {
	return append(v.Definition().Plan.Columns.Types(), column.Int64)
}

// The values of a subscription's op column.
const (
	Snapshot = "snapshot"
	Ready    = "ready"
	Insert   = "insert"
	Update   = "update"
	Delete   = "delete"
)

var opNames = [...]string{opInsert: Insert, opUpdate: Update, opDelete: Delete}

// SubscriptionColumns returns the columns that [View.Subscribe] emits.
func (v *View) SubscriptionColumns() column.Schema {
	return slices.Concat(column.Schema{{Name: "op", Type: column.String}, {Name: "cursor", Type: column.String}}, v.Definition().Plan.Columns)
}

// cursor is a place in a history: position is the number of the next change.
type cursor struct{ id, position uint64 }

func (c cursor) append(text []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(text, c.id, 36), '-'), c.position, 10)
}

func parseCursor(text string) (c cursor, err error) {
	id, position, _ := strings.Cut(text, "-")
	c.id, _ = strconv.ParseUint(id, 36, 64)
	if c.position, err = strconv.ParseUint(position, 10, 64); err != nil || c.id == 0 {
		return c, fault.New(fault.BadParameter, "%q is not a cursor", text)
	}
	return c, nil
}

// Position returns that of the next change in the view's history. It never goes back.
func (v *View) Position() uint64 { return v.progress.Load().History.Next }

// PositionOf returns that of the next change after a cursor.
func PositionOf(text string) uint64 {
	c, _ := parseCursor(text)
	return c.position
}

// Behind returns how many changes come after a cursor, if they are all kept.
func (v *View) Behind(text string) (changes uint64, kept bool) {
	h := v.progress.Load().History
	if c, err := parseCursor(text); err == nil && h.holds(c) {
		return h.Next - c.position, true
	}
	return 0, false
}

func (h history) holds(c cursor) bool {
	return c.id == h.ID && h.First <= c.position && c.position <= h.Next
}

// Subscribe emits the changes after a cursor. With none it first emits the view's
// rows, and then a row that has only the op Ready and a cursor. Unless it is to
// follow, it returns once it has caught up.
func (v *View) Subscribe(ctx context.Context, from string, follow bool, emit func(*column.Batch) error) (err error) {
	var at cursor
	if from == "" {
		at, err = v.snapshot(ctx, emit)
	} else {
		at, err = parseCursor(from)
	}
	// If this is lost, the history may lapse sooner than it need have.
	defer v.State.Step(func(batch *state.Batch) func() { return v.save(batch, new(*v.progress.Load())) }) //nolint:errcheck // see above
	for err == nil {
		v.mu.Lock()
		changed := v.changed
		v.mu.Unlock()
		if at, err = v.catchUp(ctx, at, emit); err != nil || !follow {
			break
		}
		select {
		case <-changed:
		case <-v.State.Removed().Done():
			err = fault.New(fault.UndefinedRelation, "view %q was dropped", v.State.Name())
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

func (v *View) snapshot(ctx context.Context, emit func(*column.Batch) error) (at cursor, err error) {
	err = v.State.Step(func(batch *state.Batch) func() {
		p := new(*v.progress.Load())
		p.History.ID = cmp.Or(p.History.ID, rand.Uint64()>>1+1)
		v.reached(p.History.Next)
		return v.save(batch, p)
	})
	if err != nil {
		return at, err
	}
	columns := v.Definition().Plan.Columns
	var rows *Rows
	err = v.State.Still(func() (err error) {
		rows, err = v.Read(plan.ScanOp{Columns: columns.Positions()}, ReadOptions{})
		return err
	})
	if err != nil {
		return at, err
	}
	defer rows.Close()
	at = cursor{rows.progress.History.ID, rows.progress.History.Next}
	var ops, cursors column.Vector
	err = column.Each(column.Concat(rows.Parts), func(b *column.Batch) error {
		ops.Fill(column.Value{Type: column.String, Text: Snapshot}, b.Rows)
		cursors.Fill(column.Null(column.String), b.Rows)
		return cmp.Or(emit(withOps(&ops, &cursors, b.Columns)), context.Cause(ctx))
	})
	if err != nil {
		return at, err
	}
	if at.id == 0 {
		return at, v.behind()
	}
	nulls := make([]*column.Vector, len(columns))
	for i, field := range columns {
		nulls[i] = column.VectorOf(field.Type, column.Null(field.Type))
	}
	return at, emit(withOps(texts(Ready), texts(string(at.append(nil))), nulls))
}

func texts(values ...string) *column.Vector {
	return &column.Vector{Type: column.String, Strings: values}
}

func withOps(ops, cursors *column.Vector, columns []*column.Vector) *column.Batch {
	return &column.Batch{Rows: ops.Len(), Columns: append([]*column.Vector{ops, cursors}, columns...)}
}

// catchUp emits the changes that have been committed after a cursor.
func (v *View) catchUp(ctx context.Context, at cursor, emit func(*column.Batch) error) (cursor, error) {
	h := v.progress.Load().History
	if !h.holds(at) {
		return at, v.behind()
	}
	for at.position < h.Next {
		// The store is let go before emitting, which may take for ever.
		changes := column.NewBatch(v.changeTypes())
		err := v.journal(state.History).Visit(journal.Span{First: at.position, Next: h.Next}, changes.Types(), func(first uint64, rows *column.Batch) error {
			if first != at.position+uint64(changes.Rows) || changes.Rows >= column.BatchRows {
				return journal.ErrEnough
			}
			changes.Append(rows)
			return nil
		})
		if err == nil && changes.Rows == 0 {
			err = v.behind()
		}
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return at, err
		}
		ops, cursors := make([]string, changes.Rows), make([]string, changes.Rows)
		var text strings.Builder
		var scratch []byte
		for i, op := range changes.Columns[v.width].Ints {
			at.position++
			scratch = at.append(scratch[:0])
			text.Write(scratch)
			ops[i], cursors[i] = opNames[op], text.String()[text.Len()-len(scratch):]
		}
		v.reached(at.position)
		if err := emit(withOps(texts(ops...), texts(cursors...), changes.Columns[:v.width])); err != nil {
			return at, err
		}
	}
	return at, nil
}

func (v *View) behind() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	reason := ""
	if v.lapsed != nil {
		reason = fmt.Sprintf(": %v", v.lapsed)
	}
	return fault.New(fault.TooOld, "the cursor is not in the history that %q keeps%s", v.State.Name(), reason).
		WithHint("subscribe again without a cursor, for a new snapshot")
}

// EndHistory makes all cursors of a view that is not open too old.
func EndHistory(store *state.Store, id state.ViewID) error {
	var p progress
	mark, err := store.Mark(id)
	if mark != nil {
		err = stored.Decode(mark, &p)
	}
	if err != nil || p.History.ID == 0 {
		return err
	}
	batch := store.NewBatch(0)
	p.History.end(batch, id)
	mark, _ = json.Marshal(p) // it was read from JSON
	batch.SetMark(id, mark)
	return batch.Commit()
}

func (h *history) end(batch *state.Batch, id state.ViewID) {
	batch.Forget(id, state.History, math.MaxUint64)
	h.ID, h.First = 0, h.Next
}
