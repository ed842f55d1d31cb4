package mview

import (
	"context"
	"iter"
	"reflect"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/internal/structs"
	"github.com/weir/weir/stream"
)

// leastPart is the fewest of a caller's rows that are worth a node of their own.
const leastPart = 1 << 15

// parts cuts a caller's rows into one stretch for each node. Rows that lie together
// tend to share windows, so fewer groups are then made on more than one node.
func (w *write) parts(rows int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		n := min(max(rows/leastPart, 1), w.db.nodes, rows)
		for i := 0; i < n && yield(i*rows/n, (i+1)*rows/n); i++ {
		}
	}
}

// Append writes structs to a source or a table, in one commit.
//
// A field goes to the column in its `weir:"name"` tag, or else the one with its
// name, ignoring case and underscores. Every column needs a field. A pointer or
// an [database/sql.Null] may be NULL. A [time.Time] gives a TIMESTAMPTZ its
// instant, and a TIMESTAMP or DATE its wall clock.
func Append[T any](ctx context.Context, db *DB, relation string, rows ...T) error {
	_, err := db.write(ctx, relation, time.UTC, nil, func(w *write) error { return w.add(w.wanted, encode(w, rows)) })
	return err
}

// AppendOnce is an [Append] that is safe to repeat. A relation remembers each batch
// id for at least 35 days. Under one that it knows, the same rows do nothing, so
// that applied is false, and other rows are an error. A failed write uses up no id.
func AppendOnce[T any](ctx context.Context, db *DB, relation, batchID string, rows ...T) (applied bool, err error) {
	w, err := db.write(ctx, relation, time.UTC, &batchID, func(w *write) error { return w.add(w.wanted, encode(w, rows)) })
	return err == nil && !w.batch.repeated(), err
}

type encoderKey struct {
	row    reflect.Type
	wanted int
}

func encode[T any](w *write, rows []T) stream.Parts {
	return func(yield func(column.Stream, error) bool) {
		key := encoderKey{reflect.TypeFor[T](), len(w.wanted)}
		encoder, err := cached(&w.feed.encoders, key, func() (*structs.Encoder, error) { return structs.NewEncoder(key.row, w.Columns, w.wanted) })
		if err != nil {
			yield(nil, err)
			return
		}
		for lo, hi := range w.parts(len(rows)) {
			if !yield(structs.Encode(encoder, rows[lo:hi], lo), nil) {
				return
			}
		}
	}
}

// cached builds a V once for each key.
func cached[K comparable, V any](cache *sync.Map, key K, build func() (V, error)) (V, error) {
	if v, ok := cache.Load(key); ok {
		return v.(V), nil
	}
	v, err := build()
	if err == nil {
		cache.Store(key, v)
	}
	return v, err
}

// AppendArrow writes Arrow batches to a source or a table, all in one commit. Columns
// are matched by name, and extra ones are ignored. It keeps no reference to them.
func (db *DB) AppendArrow(ctx context.Context, relation string, records ...arrow.RecordBatch) error {
	_, err := db.write(ctx, relation, time.UTC, nil, func(w *write) error { return w.add(w.wanted, w.fromArrow(records)) })
	return err
}

// AppendArrowOnce is [AppendOnce] for Arrow batches.
func (db *DB) AppendArrowOnce(ctx context.Context, relation, batchID string, records ...arrow.RecordBatch) (applied bool, err error) {
	w, err := db.write(ctx, relation, time.UTC, &batchID, func(w *write) error { return w.add(w.wanted, w.fromArrow(records)) })
	return err == nil && !w.batch.repeated(), err
}

// LoadArrow is [DB.AppendArrow] for a stream of batches, each of which need only be
// valid until the next. batchID, unless it is empty, is as in [AppendOnce].
func (s *Session) LoadArrow(ctx context.Context, relation, batchID string, records iter.Seq2[arrow.RecordBatch, error]) (*Result, error) {
	var id *string
	if batchID != "" {
		id = &batchID
	}
	return s.run(ctx, new(sql.Copy), func(ctx context.Context) (*Result, error) {
		// A part is read after the next has been asked for, and perhaps never.
		var retained sync.Map
		release := func(record arrow.RecordBatch, number int) {
			if _, ok := retained.LoadAndDelete(number); ok {
				record.Release()
			}
		}
		defer retained.Range(func(number, record any) bool { release(record.(arrow.RecordBatch), number.(int)); return true })
		return s.write(ctx, "COPY", relation, 0, id, func(w *write) error {
			w.streamed = true
			number := 0
			return w.add(w.wanted, w.arrowParts(records, func(record arrow.RecordBatch, part column.Stream) column.Stream {
				number++
				own := number
				record.Retain()
				retained.Store(own, record)
				return func(yield func(*column.Batch, error) bool) {
					defer release(record, own)
					part(yield)
				}
			}))
		})
	})
}

func (w *write) fromArrow(records []arrow.RecordBatch) stream.Parts {
	return w.arrowParts(func(yield func(arrow.RecordBatch, error) bool) {
		for i := 0; i < len(records) && yield(records[i], nil); i++ {
		}
	}, func(_ arrow.RecordBatch, part column.Stream) column.Stream { return part })
}

// arrowParts cuts records into parts, each of which goes through wrap.
func (w *write) arrowParts(records iter.Seq2[arrow.RecordBatch, error], wrap func(arrow.RecordBatch, column.Stream) column.Stream) stream.Parts {
	return func(yield func(column.Stream, error) bool) {
		var reader *arrowconv.Reader
		var schema *arrow.Schema
		i := 0
		for record, err := range records {
			if err == nil && record == nil {
				err = fault.New(fault.BadParameter, "batch %d is nil", i)
			} else if err == nil && record.Schema() != schema {
				schema = record.Schema()
				reader, err = arrowconv.NewReader(schema, w.Columns, w.wanted)
			}
			if i++; err != nil {
				yield(nil, err)
				return
			}
			for lo, hi := range w.parts(int(record.NumRows())) {
				if !yield(wrap(record, reader.Rows(record, lo, hi)), nil) {
					return
				}
			}
		}
	}
}
