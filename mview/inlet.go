package mview

import (
	"encoding/json"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/stored"
	"github.com/weir/weir/state"
)

// inlet is what the writes to one tree share, whatever becomes of its definitions.
type inlet struct {
	// gate is shared by writes. It is held alone while the tree changes, and by
	// writes that read what they change.
	gate *semaphore.Weighted
	// rows counts those committed since opening.
	rows atomic.Int64
	// intake is replaced only by a commit.
	intake atomic.Pointer[intake]

	mu sync.Mutex
	// batches has the batch ids that are being written.
	batches map[string]chan struct{}
}

const alone = math.MaxInt64

// intake is a source's or a table's own progress. Its JSON is its stored mark.
type intake struct {
	// Rejected has the input that never became rows.
	Rejected journal.Rejected `json:"Rejected,omitzero"`
	// Read is how far its connector has got.
	Read link.Progress `json:"Read,omitzero"`
}

func newInlet() *inlet {
	in := &inlet{gate: semaphore.NewWeighted(alone), batches: map[string]chan struct{}{}}
	in.intake.Store(new(intake))
	return in
}

func (s *source) loadIntake(store *state.Store) error {
	mark, err := store.Mark(s.id())
	in := new(intake)
	if mark != nil {
		err = stored.Decode(mark, in)
	}
	s.intake.Store(in)
	return err
}

// saveIntake adds a change of the intake to a commit.
func (s *source) saveIntake(batch *state.Batch, change func(*intake)) {
	next := new(*s.intake.Load())
	change(next)
	mark, _ := json.Marshal(next) // it holds only numbers and text
	batch.SetMark(s.id(), mark)
	s.intake.Store(next)
}

func (s *source) rejectedRows(store *state.Store) column.Stream {
	return s.intake.Load().Rejected.Rows(store, s.id())
}
