package mview

import (
	"context"
	"iter"
	"reflect"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/structs"
	"github.com/weir/weir/internal/view"
)

// Op says what a [Change] is.
type Op string

// A subscription gives a Snapshot for each row that the view has, then Ready, and
// then the others.
const (
	Snapshot Op = view.Snapshot
	Ready    Op = view.Ready
	Insert   Op = view.Insert
	Update   Op = view.Update
	Delete   Op = view.Delete
)

// Change is one step of a subscription.
type Change[T any] struct {
	Op Op
	// Row is the new row, or for Delete the old one. Ready has none.
	Row T
	// Cursor resumes the subscription after this change. A Snapshot has none.
	Cursor string
}

// Subscribe follows a view until the context ends. With no cursor it starts with a
// snapshot. With one, it gives every change after it, across restarts too.
//
// Writers never wait for a subscriber. One that falls behind the view's [History]
// gets an [Error] with code 72000, and must start again with no cursor.
func Subscribe[T any](ctx context.Context, db *DB, name, cursor string) iter.Seq2[Change[T], error] {
	v, err := db.relations.Load().view(name)
	if err != nil {
		return failed[Change[T]](err)
	}
	decoder, err := structs.NewDecoder(reflect.TypeFor[T](), v.Definition().Plan.Columns)
	if err != nil {
		return failed[Change[T]](err)
	}
	return func(yield func(Change[T], error) bool) {
		var rows []T
		for b, err := range db.subscribe(ctx, v, cursor, true).Batches() {
			switch {
			case err != nil:
			case b.Columns[0].Strings[0] == view.Ready:
				rows = make([]T, 1)
			default:
				rows, err = structs.Decode(decoder, (&column.Batch{Rows: b.Rows, Columns: b.Columns[2:]}).Pick(decoder.Columns()), rows)
			}
			if err != nil {
				yield(Change[T]{}, err)
				return
			}
			for i, row := range rows {
				if !yield(Change[T]{Op(b.Columns[0].Strings[i]), row, strings.Clone(b.Columns[1].Value(i).Text)}, nil) {
					return
				}
			}
		}
	}
}

func (db *DB) subscribe(ctx context.Context, v *openView, cursor string, follow bool) *Result {
	return &Result{Schema: v.SubscriptionColumns(), Live: true, produce: func(emit func(*column.Batch) error) error {
		return db.use(func() error {
			ctx, cancel := context.WithCancelCause(ctx)
			defer cancel(nil)
			defer context.AfterFunc(db.closing, func() { cancel(ErrClosed) })()
			if db.member != nil {
				return db.member.subscribe(ctx, v, cursor, follow, emit)
			}
			return v.Subscribe(ctx, cursor, follow, emit)
		})
	}}
}
