package mview

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// linked returns a source that has a connector as its reader sees it.
func (db *DB) linked(s *source) link.Source {
	return link.Source{
		Spec: db.spec(s.Name, s.Link, s.Columns), Start: s.Link.Start,
		EventTime: s.Columns.Index(s.Time), MaxFuture: s.Timing.MaxFuture, IdleTimeout: s.Timing.IdleTimeout, Now: db.now, SteadySince: db.steadySince,
		HasViews: func() bool { return db.relations.Load().feeds[s.id()] != nil },
		Progress: func() link.Progress { return s.intake.Load().Read },
		Commit: func(ctx context.Context, deliveries []link.Delivery, progress link.Progress) error {
			return db.use(func() error { return db.deliver(ctx, s, deliveries, progress) })
		},
	}
}

// deliver commits a connector's rows together with its positions.
func (db *DB) deliver(ctx context.Context, s *source, deliveries []link.Delivery, progress link.Progress) error {
	w := &write{ctx: ctx, db: db, source: s}
	leave, err := w.enter()
	if fault.Is(err, fault.NotReady) || fault.Is(err, fault.UndefinedRelation) {
		return link.ErrNoViews
	} else if err != nil {
		return err
	}
	defer leave()
	if len(w.Columns) != len(s.Columns) || w.away {
		return link.ErrNoViews // and this reader is about to be replaced
	}
	var batches []*column.Batch
	for _, d := range deliveries {
		if d.Rows != nil && d.Rows.Rows > 0 {
			batches = append(batches, d.Rows)
		}
		for _, record := range d.Rejected {
			w.reject(record.Reason, record.Raw)
		}
	}
	w.txn = db.engine.Begin()
	defer func() { w.txn.Close() }()
	if _, err = w.apply(w.shared(batches, w.columns)); isBadRow(err) {
		w.txn.Close()
		w.txn = db.engine.Begin()
		err = w.applySifted(batches)
	}
	if err != nil {
		return err
	}
	w.r.holdBack(w.txn, w.feed, s.horizon(progress), true)
	w.finish()
	w.txn.Also(func(batch *state.Batch) { w.saveIntake(batch, func(in *intake) { in.Read = progress }) })
	return w.txn.Commit(ctx)
}

// shared gives some columns of some batches, in as many parts as are worth a node each.
func (w *write) shared(batches []*column.Batch, columns []int) stream.Parts {
	return func(yield func(column.Stream, error) bool) {
		var part []column.Stream
		rows := 0
		for i, b := range batches {
			if part, rows = append(part, b.Pick(columns).Stream()), rows+b.Rows; rows < leastPart && i < len(batches)-1 {
				continue
			}
			if !yield(column.Concat(part), nil) {
				return
			}
			part, rows = nil, 0
		}
	}
}

// horizon is NULL while some partition has yet to be heard from.
func (s *source) horizon(progress link.Progress) column.Value {
	i := s.Columns.Index(s.Time)
	if i < 0 || progress.Horizon == nil {
		return column.Null(column.TimestampTZ)
	}
	return column.Value{Type: s.Columns[i].Type, Int: *progress.Horizon}
}

// holdBack keeps the watermarks of a tree to the event time that all partitions have reached.
func (r *relations) holdBack(txn *stream.Txn, f *feed, horizon column.Value, direct bool) {
	for _, v := range f.views {
		v.HoldTo(txn, horizon, direct)
		if above := r.feeds[v.State.ID]; above != nil {
			r.holdBack(txn, above, horizon, false)
		}
	}
}

// isBadRow reports whether a write failed for what was in one of its rows.
func isBadRow(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Code[0] == '2' || failure.Code == fault.LimitExceeded || failure.Code == fault.TooOld)
}

// applySifted gives each view the rows that it can take, and sets the others aside.
func (w *write) applySifted(batches []*column.Batch) error {
	rows := column.NewBatch(w.Columns.Types())
	for _, b := range batches {
		rows.Append(b)
	}
	w.txn.Also(func(*state.Batch) { w.inlet.rows.Add(int64(rows.Rows)) })
	for _, v := range w.feed.views {
		f := w.r.newFeedOf(v)
		good, err := w.sift(f, rows)
		if err == nil {
			err = w.through(w.txn, f, good)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *write) through(txn *stream.Txn, f *feed, rows *column.Batch) error {
	if _, err := txn.Write(w.ctx, f.Feed, one(rows.Pick(f.Columns).Stream())); err != nil {
		return err
	}
	return w.r.propagate(w.ctx, txn, f)
}

// sift returns the rows that a feed can take, which it finds by trying ever smaller halves.
func (w *write) sift(f *feed, rows *column.Batch) (*column.Batch, error) {
	tried := column.NewBatch(rows.Types())
	// keep adds to good those candidates that pass, by themselves or together with it.
	var keep func(good, candidates []uint32, together bool) ([]uint32, error)
	keep = func(good, candidates []uint32, together bool) (_ []uint32, err error) {
		if together {
			tried.Take(rows, slices.Concat(good, candidates))
		} else {
			tried.Take(rows, candidates)
		}
		trial := w.db.engine.Begin()
		trial.Backfill = true
		err = w.through(trial, f, tried)
		switch trial.Close(); {
		case !isBadRow(err):
			return append(good, candidates...), err
		case len(candidates) == 1:
			w.reject(err.Error(), stream.Spell(w.Columns, rows, int(candidates[0])))
			return good, nil
		}
		if good, err = keep(good, candidates[:len(candidates)/2], together); err != nil {
			return nil, err
		}
		return keep(good, candidates[len(candidates)/2:], together)
	}
	all := make([]uint32, rows.Rows)
	for i := range all {
		all[i] = uint32(i)
	}
	good, err := keep(nil, all, false)
	// A view, or one on it, may fail on a sum of rows that each pass.
	if err == nil && len(good) > 0 && len(f.views) > 0 && (f.views[0].Vets() || w.r.feeds[f.views[0].State.ID] != nil) {
		good, err = keep(nil, good, true)
	}
	tried.Take(rows, good)
	return tried, err
}

// replay writes to a new view what a source's other views have had from its connector. With
// careful, it looks for the rows that the view cannot take.
func (w *write) replay(v *view.View, f *stream.Feed, upTo link.Progress, careful bool) error {
	start := w.Link.Start
	_, err := w.txn.Write(w.ctx, f, func(yield func(column.Stream, error) bool) {
		errStopped := errors.New("the write has failed")
		err := w.db.spec(w.Name, w.Link, w.Columns).Replay(w.ctx, start, upTo.Positions(start), func(deliveries []link.Delivery) (err error) {
			for _, d := range deliveries {
				rows := d.Rows
				if rows == nil || rows.Rows == 0 {
					continue
				} else if careful {
					if rows, err = w.sift(&feed{Feed: f}, rows); err != nil {
						return err
					}
				}
				// A part outlives the delivery.
				if !yield(rows.Pick(f.Columns).Clone().Stream(), nil) {
					return errStopped
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	})
	v.HoldTo(w.txn, w.horizon(upTo), true)
	w.finish()
	return err
}
