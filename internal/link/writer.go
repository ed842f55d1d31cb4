package link

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/turn"
	"github.com/weir/weir/internal/view"
)

// Sent is how far a sink has got. Its JSON is stored.
type Sent struct {
	// Cursor is empty until a snapshot has been sent whole.
	Cursor string `json:"Cursor,omitzero"`
	// A step's sequence number is Base plus its position in the view's history.
	Base int64 `json:"Base"`
	// Snapshots counts those that have been begun.
	Snapshots int64 `json:"Snapshots"`
}

// Sink is a sink, as its [Writer] sees it.
type Sink struct {
	Spec
	View *view.View
	// Paused keeps the writer from opening its connector.
	Paused bool
	// Load returns what Save last stored, durably.
	Load func() (Sent, error)
	Save func(Sent) error
}

// Writer keeps a sink writing.
type Writer struct {
	task
	sink Sink
	// saved is what has arrived and been stored.
	saved  atomic.Pointer[Sent]
	loaded bool

	// writing is held through each call of the output, and guards the rest.
	writing turn.Lock
	cursor  string
	dirty   bool
}

// Write starts a writer.
func Write(ctx context.Context, sink Sink) *Writer {
	w := &Writer{sink: sink}
	w.saved.Store(new(Sent))
	_ = w.load() // the first attempt reports it
	w.start(ctx, sink.Spec, w.attempt)
	return w
}

// Sent returns how far the sink has got.
func (w *Writer) Sent() Sent { return *w.saved.Load() }

func (w *Writer) load() error {
	if w.loaded {
		return nil
	}
	sent, err := w.sink.Load()
	if w.loaded = err == nil; w.loaded {
		w.saved.Store(&sent)
	}
	return err
}

func (w *Writer) save(sent Sent) error {
	err := w.sink.Save(sent)
	if err == nil {
		w.saved.Store(&sent)
	}
	return err
}

func (w *Writer) attempt(ctx context.Context) error {
	if w.sink.Paused {
		<-ctx.Done()
		return nil
	}
	if err := w.load(); err != nil {
		return err
	}
	output, every, err := w.sink.output(ctx)
	if err != nil {
		return err
	}
	defer output.Close()
	sent, v := w.Sent(), w.sink.View
	resumable, err := w.canResume(ctx, output, sent)
	if err != nil {
		return err
	}
	if !resumable {
		// The clock makes the numbers of a new sink higher than those of one that it replaces.
		sent = Sent{Base: max(sent.Base+1, time.Now().UnixMicro()), Snapshots: sent.Snapshots + 1}
		if err := w.save(sent); err != nil {
			return err
		}
	}
	w.cursor, w.dirty = sent.Cursor, false
	if behind, _ := v.Behind(sent.Cursor); sent.Cursor != "" && behind == 0 {
		w.report(Running, nil)
	}
	snapshot := sent.Base + int64(v.Position())
	var sequence []int64
	var own error
	err = beside(ctx, func(ctx context.Context) error {
		return v.Subscribe(ctx, sent.Cursor, true, func(b *column.Batch) error {
			w.writing.Lock()
			defer w.writing.Unlock()
			ops, last := b.Columns[0].Strings, b.Columns[1].Value(b.Rows-1).Text
			first, step := snapshot, int64(0)
			if ops[0] != view.Snapshot && ops[0] != view.Ready {
				first, step = sent.Base+int64(view.PositionOf(last))-int64(b.Rows)+1, 1
			}
			sequence = column.Resize(sequence, b.Rows)
			for i := range sequence {
				sequence[i] = first + step*int64(i)
			}
			if own = output.Write(ctx, Changes{ops, sequence, &column.Batch{Rows: b.Rows, Columns: b.Columns[2:]}}); own == nil {
				w.cursor, w.dirty = last, true
			}
			return own
		})
	}, func(ctx context.Context) error {
		for sleep(ctx, every, w.hurry) {
			if err := w.flush(ctx, output); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if _, kept := v.Behind(w.cursor); own == nil && !kept && fault.Is(err, fault.TooOld) {
		return nil // and the next attempt starts from a snapshot
	}
	return err
}

// canResume reports whether the view's history and the other side both allow going on from sent.
func (w *Writer) canResume(ctx context.Context, output Output, sent Sent) (bool, error) {
	_, kept := w.sink.View.Behind(sent.Cursor)
	checker, canCheck := output.(ResumeChecker)
	if !kept || !canCheck {
		return kept, nil
	}
	return checker.CanResume(ctx, sent.Base+int64(view.PositionOf(sent.Cursor)))
}

func (w *Writer) flush(ctx context.Context, output Output) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	if !w.dirty {
		return nil
	}
	if err := output.Flush(ctx); err != nil {
		return err
	}
	sent := w.Sent()
	sent.Cursor, w.dirty = w.cursor, false
	w.moved.Store(true)
	w.report(Running, nil)
	return w.save(sent)
}

// Status returns how the sink is doing.
func (w *Writer) Status() Status {
	status := w.task.Status()
	if w.sink.Paused {
		status.State = Paused
	}
	behind, _ := w.sink.View.Behind(w.Sent().Cursor)
	status.Backlog = int64(behind)
	return status
}

// Flush returns once the changes that have been committed have arrived, or at once if the sink is paused.
func (w *Writer) Flush(ctx context.Context) error {
	if w.sink.Paused {
		return nil
	}
	target := w.sink.View.Position()
	return w.await(ctx, func() bool {
		cursor := w.Sent().Cursor
		_, kept := w.sink.View.Behind(cursor)
		return kept && view.PositionOf(cursor) >= target
	})
}
