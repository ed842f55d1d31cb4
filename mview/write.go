package mview

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// write is a statement that changes a source or a table, and every view above it.
type write struct {
	*source
	ctx   context.Context
	db    *DB
	r     *relations
	zone  *time.Location
	feed  *feed
	table *openView // nil for a source
	batch *batchID
	group *group // nil outside the commit of a transaction
	// Rows go to txn, or in a transaction to held, or in a rehearsal nowhere.
	txn       *stream.Txn
	held      *held
	rehearsal bool
	// mayBeStale says that the rows which it retracts were read before it had the gate.
	mayBeStale bool
	assumed    assumptions
	// away says that a cluster's leader is to finish and commit it. applied is for that.
	away    bool
	applied int64
	// streamed says that its input cannot be read again.
	streamed bool
	// columns are those that it writes. wanted are those that must be read from the input.
	columns, wanted []int
	// rows counts the rows that the statement reports.
	rows int64

	// viewRejections is set as it concludes.
	viewRejections []Rejection

	// rejecting guards the fields below, and assumed.OldestTime, while parts are read.
	rejecting sync.Mutex
	// rejected is the input that reaches no view. expiredRowCount of it was past the table's retention.
	rejected        journal.Rejections
	expiredRowCount int64
}

// write lets produce make one commit to a relation, which stays as it is meanwhile.
func (db *DB) write(ctx context.Context, name string, zone *time.Location, id *string, produce func(*write) error) (w *write, err error) {
	err = db.member.retry(ctx, func() (bool, error) {
		w = &write{ctx: ctx, db: db, zone: zone}
		err := w.explainDroppedView(db.use(func() error { return w.run(name, id, produce) }))
		if w.away && !w.streamed && fault.Is(err, fault.Conflict) {
			err = fault.New(fault.Unavailable, "%v", err) // outside a transaction, it can be computed again
		}
		return !w.streamed, err
	})
	if err == nil {
		reportRejections(ctx, w.listRejections())
	}
	return w, err
}

func (w *write) run(name string, id *string, produce func(*write) error) (err error) {
	if !w.db.relations.Load().leads() {
		err = w.db.member.sync(w.ctx)
	}
	if err == nil {
		w.source, err = w.db.relations.Load().source(name)
	}
	if err != nil {
		return err
	}
	if err := w.checkDirect(); err != nil {
		return err
	}
	leave, err := w.enter()
	if err != nil {
		return err
	}
	defer leave()
	if id != nil {
		if w.batch, err = w.claim(*id); err != nil {
			return err
		}
		defer w.batch.release()
		w.wanted = w.Columns.Positions()
	}
	w.txn = w.begin()
	defer w.txn.Close()
	if err := fault.Catch(func() error { return produce(w) }); err != nil {
		return w.explainMissingStorage(err)
	}
	if err := w.batch.settle(w); err != nil {
		return err
	} else if w.batch.repeated() {
		return w.txn.Commit(w.ctx) // it is empty, but fails if the first never reached the disk
	}
	return commit(w)
}

func (w *write) begin() *stream.Txn {
	txn := w.db.engine.Begin()
	txn.Away, txn.Term = w.away, w.r.term
	return txn
}

// commit commits the transaction that some writes share.
func commit(writes ...*write) error {
	first := writes[0]
	if first.away {
		return first.db.member.ship(first.ctx, first.txn, writes...)
	}
	for _, w := range writes {
		w.finish()
	}
	return first.txn.Commit(first.ctx)
}

func (w *write) checkDirect() error {
	if w.Link == nil {
		return nil
	}
	return fault.New(fault.WrongObject, "source %q takes rows only from its %s connector", w.Name, w.Link.Connector).
		WithHint("a view that is created later would miss any others")
}

// enter takes the gate of the write's tree, and finds its relations as they then are.
func (w *write) enter() (leave func(), err error) {
	id := w.id()
	r, leave := w.db.relations.Load(), func() {}
	if w.away = !r.leads(); !w.away {
		if r, leave, err = w.db.enter(w.ctx, w.source, w.group, func(r *relations) bool { return r.feeds[id] != nil && r.feeds[id].serial }); err != nil {
			return nil, err
		} else if !r.leads() {
			leave()
			return nil, cluster.ErrNotLeader()
		}
	}
	if err := w.find(r); err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

func (w *write) find(r *relations) error {
	s := r.sources[w.Name]
	if s == nil || s.inlet != w.inlet {
		if s, _ = r.byID(w.id()); s == nil || s.inlet != w.inlet {
			return fault.New(fault.UndefinedRelation, "relation %q was dropped", w.Name)
		}
	}
	if w.r, w.source, w.feed, w.table = r, s, r.feeds[s.id()], r.views[s.Name]; w.feed == nil {
		return fault.New(fault.NotReady, "no view reads source %q, so its rows would vanish", s.Name).
			WithHint("a source keeps no rows; create a materialized view on it first")
	}
	w.columns = w.feed.Columns
	w.wanted = w.columns[max(slices.Index(w.columns, plan.WeightColumn)+1, 0):]
	return nil
}

// reject sets aside some input that could not become a row. It is safe for concurrent use.
func (w *write) reject(reason, raw string) {
	w.rejecting.Lock()
	defer w.rejecting.Unlock()
	w.rejected.Add(reason, raw)
}

// finish has the commit keep what was rejected.
func (w *write) finish() {
	if w.rejected.Count > 0 {
		w.txn.Also(func(batch *state.Batch) {
			w.saveIntake(batch, func(in *intake) { in.Rejected.Record(batch, w.id(), w.rejected) })
		})
	}
}

// enter takes a tree's gate, alone if serial says so of the relations as they then are,
// unless g, which may be nil, holds it already.
func (db *DB) enter(ctx context.Context, root *source, g *group, serial func(*relations) bool) (r *relations, leave func(), err error) {
	if g.holdsGate(root) {
		return db.relations.Load(), func() {}, nil
	}
	for weight := int64(1); ; weight = alone {
		if serial(db.relations.Load()) {
			weight = alone
		}
		if err := root.gate.Acquire(ctx, weight); err != nil {
			return nil, nil, err
		}
		if r = db.relations.Load(); weight == alone || !serial(r) {
			return r, func() { root.gate.Release(weight) }, nil
		}
		root.gate.Release(weight)
	}
}

func one(part column.Stream) stream.Parts {
	return func(yield func(column.Stream, error) bool) { yield(part, nil) }
}

// add writes new rows, whose batches have the given columns. The others get their defaults.
func (w *write) add(given []int, parts stream.Parts) (err error) {
	if parts = w.batch.watch(given, parts); w.batch.repeated() {
		for part, err := range parts {
			if err = cmp.Or(err, w.ctx.Err()); err == nil {
				err = column.Each(part, func(*column.Batch) error { return nil })
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	defaults, err := w.defaults(given)
	if err != nil {
		return err
	}
	if !slices.Equal(given, w.columns) {
		parts = transformParts(parts, func() stream.Operator { return w.completer(w.columns, given, defaults, 1) })
	}
	if w.hasExpiringKeys() {
		parts = transformParts(parts, func() stream.Operator { return w.newExpiryFilter(w.columns) })
	}
	w.assumed.NewKeys = len(w.PrimaryKey) > 0
	w.rows, err = w.apply(parts)
	return err
}

func (w *write) defaults(given []int) (map[int]column.Value, error) {
	defaults := map[int]column.Value{}
	for _, position := range w.wanted {
		if slices.Contains(given, position) {
			continue
		}
		var err error
		if defaults[position], err = w.Default(position, w.db.now(), w.zone); err != nil {
			return nil, err
		}
	}
	return defaults, nil
}

// completer turns batches of the given columns into batches of others. A row with no
// number gets a new one.
func (w *write) completer(columns, given []int, defaults map[int]column.Value, weight int) stream.Operator {
	out, made := &column.Batch{Columns: make([]*column.Vector, len(columns))}, make([]column.Vector, len(columns))
	return func(b *column.Batch) (*column.Batch, error) {
		out.Rows = b.Rows
		for i, position := range columns {
			out.Columns[i] = &made[i]
			switch from := slices.Index(given, position); {
			case from >= 0:
				out.Columns[i] = b.Columns[from]
			case position == plan.RowColumn:
				made[i].Reset(column.Int64, b.Rows)
				first, err := w.numberRows(b.Rows)
				if err != nil {
					return nil, err
				}
				for row := range b.Rows {
					made[i].Ints[row] = first + int64(row)
				}
			case made[i].Len() == b.Rows && made[i].Type != column.Unknown:
			case position == plan.WeightColumn:
				made[i].Fill(column.ValueOf(weight), b.Rows)
			default:
				if err := column.CheckText(len(defaults[position].Text) * b.Rows); err != nil {
					return nil, err
				}
				made[i].Fill(defaults[position], b.Rows)
			}
			if slices.Contains(w.NotNull, position) && out.Columns[i].HasNulls() {
				return nil, fault.New(fault.NotNull, "null value in column %q of relation %q violates not-null constraint", w.Columns[position].Name, w.Name)
			}
		}
		return out, nil
	}
}

func (w *write) numberRows(n int) (first int64, err error) {
	if m := w.db.member; m != nil {
		return m.numberRows(w.ctx, n)
	}
	return w.table.NumberRows(n), nil
}
