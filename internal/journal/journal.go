// Package journal keeps the latest rows of a list that only grows: a view's changes,
// a continuous query's runs, or rejected rows.
package journal

import (
	"errors"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/state"
)

// Span is the numbers of the rows that a journal has: from First up to Next. The
// journal's owner stores it.
type Span struct {
	First uint64 `json:"First"`
	Next  uint64 `json:"Next"`
}

// Journal is where some rows are stored.
type Journal struct {
	Store *state.Store
	Owner state.ViewID
	Kind  state.Journal
}

// Append adds rows, and forgets all but the latest few.
func (j Journal) Append(batch *state.Batch, s *Span, rows *column.Batch, keep uint64) {
	var packer pack.Packer
	var block []byte
	for lo := 0; lo < rows.Rows; lo += column.BatchRows {
		piece := rows.Slice(lo, min(lo+column.BatchRows, rows.Rows))
		s.Next += uint64(piece.Rows)
		block = packer.Append(block[:0], piece)
		batch.Record(j.Owner, j.Kind, s.Next-1, block)
	}
	// A range deletion in every commit would slow the store, so they are spaced out.
	first, spacing := max(s.First+keep, s.Next)-keep, keep/8+1
	if first/spacing > s.First/spacing {
		batch.Forget(j.Owner, j.Kind, first)
	}
	s.First = first
}

// ErrEnough from a visitor ends [Journal.Visit] with no error.
var ErrEnough = errors.New("the rest of the journal is not wanted")

// Visit visits the rows of a span that are still there, each batch with the number of its first.
func (j Journal) Visit(s Span, types []column.Type, visit func(first uint64, rows *column.Batch) error) error {
	var unpacker pack.Unpacker
	rows := column.NewBatch(types)
	err := j.Store.Recorded(j.Owner, j.Kind, s.First, func(last uint64, block []byte) error {
		if last >= s.Next {
			return ErrEnough
		}
		if err := unpacker.Read(rows, block); err != nil {
			return err
		}
		first := max(last+1-uint64(rows.Rows), s.First)
		return visit(first, rows.Slice(rows.Rows-int(last+1-first), rows.Rows))
	})
	if errors.Is(err, ErrEnough) {
		return nil
	}
	return err
}

// Rows streams the rows of a span.
func (j Journal) Rows(s Span, types ...column.Type) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) error {
		return j.Visit(s, types, func(_ uint64, rows *column.Batch) error { return emit(rows) })
	})
}

// Check fails unless each row of a span is there, once, and has the given types.
func (j Journal) Check(s Span, types ...column.Type) error {
	next := s.First
	err := j.Visit(s, types, func(first uint64, rows *column.Batch) error {
		if first != next {
			return ErrEnough
		}
		next += uint64(rows.Rows)
		return nil
	})
	if err == nil && next != s.Next {
		err = fault.New(fault.Corrupt, "row %d is missing", next)
	}
	if err != nil {
		return fault.Within(err, "journal %q", j.Kind)
	}
	return nil
}
