package mview

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/journal"
)

// Rejection is the rows of one write that a relation did not take, because they were bad, late
// or expired. The write has succeeded, and the system view weir_rejected has the rows.
type Rejection struct {
	Relation string `json:"Relation"`
	Rows     int64  `json:"Rows"`
}

// String returns the notice that SQL clients get.
func (r Rejection) String() string {
	switch {
	case r.Rows == 1:
		return fmt.Sprintf("1 row was rejected by %q; see weir_rejected", r.Relation)
	case r.Rows > journal.MaxRejected:
		return fmt.Sprintf("%d rows were rejected by %q; weir_rejected keeps %d of them", r.Rows, r.Relation, journal.MaxRejected)
	}
	return fmt.Sprintf("%d rows were rejected by %q; see weir_rejected", r.Rows, r.Relation)
}

type rejectionHandlerKey struct{}

// WithRejectionHandler returns a context under which every write calls handle, before it returns,
// for each relation that has rejected some of its rows. That is how [Append], [Upsert], [DB.Exec],
// [Session.EndGroup] and the like report them; a [Result] has them too. In a transaction, views
// reject rows when it commits.
func WithRejectionHandler(ctx context.Context, handle func(Rejection)) context.Context {
	return context.WithValue(ctx, rejectionHandlerKey{}, handle)
}

// reportRejections calls the handler of ctx, if it has one.
func reportRejections(ctx context.Context, rejections []Rejection) {
	if len(rejections) == 0 {
		return
	}
	handle, _ := ctx.Value(rejectionHandlerKey{}).(func(Rejection))
	for i := 0; handle != nil && i < len(rejections); i++ {
		handle(rejections[i])
	}
}

// addRejections counts rejections in the result, and gives each a notice.
func (r *Result) addRejections(rejections []Rejection) {
	for _, rejection := range rejections {
		r.Rejected += rejection.Rows
		r.Notices = append(r.Notices, rejection.String())
	}
}

// listRejections returns what the write's relation and its views have rejected.
func (w *write) listRejections() []Rejection {
	if w.rejected.Count == 0 {
		return w.viewRejections
	}
	return append([]Rejection{{w.Name, w.rejected.Count}}, w.viewRejections...)
}

// collectViewRejections records what the views of a feed, and those on them, reject in the
// write's transaction. It must come before the commit, which merges the changes of several writes.
func (w *write) collectViewRejections(f *feed) {
	for _, v := range f.views {
		change := w.txn.Change(v.State)
		if change == nil {
			continue
		}
		if change.Seen.Rejected.Count > 0 {
			w.viewRejections = append(w.viewRejections, Rejection{v.State.Name(), change.Seen.Rejected.Count})
		}
		if above := w.r.feeds[v.State.ID]; above != nil {
			w.collectViewRejections(above)
		}
	}
}
