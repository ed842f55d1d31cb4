package column

import (
	"errors"
	"iter"

	"github.com/weir/weir/internal/fault"
)

// BatchRows is how many rows a producer should put in a batch: enough to
// spread the cost of a call, few enough to stay in the processor's cache.
const BatchRows = 2048

// MaxText is the most text that one step may make for a batch. That counts a value once
// for each row that it is put in, since later steps may copy it.
const MaxText = 256 << 20

// CheckText refuses more than [MaxText] bytes.
func CheckText(bytes int) error {
	if bytes > MaxText {
		return fault.New(fault.LimitExceeded, "requested length too large: a step may make %d MiB of text for a batch of rows", MaxText>>20)
	}
	return nil
}

// Batch is some rows, held as columns. It may have rows and no columns, as the
// input of count(*) does. Like a [Vector], one that is handed to you is borrowed.
type Batch struct {
	Rows    int
	Columns []*Vector
}

// Stream yields batches, each valid until the next. It ends after an error.
type Stream = iter.Seq2[*Batch, error]

// NewBatch returns a batch with no rows.
func NewBatch(types []Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(types))}
	vectors := make([]Vector, len(types))
	for i, t := range types {
		vectors[i].Type = t
		b.Columns[i] = &vectors[i]
	}
	return b
}

// Types returns the columns' types.
func (b *Batch) Types() []Type {
	types := make([]Type, len(b.Columns))
	for i, v := range b.Columns {
		types[i] = v.Type
	}
	return types
}

// TextBytes returns the length of all of b's strings.
func (b *Batch) TextBytes() (n int) {
	for _, v := range b.Columns {
		n += v.TextBytes()
	}
	return n
}

// Bytes returns about how much memory b's values take.
func (b *Batch) Bytes() int {
	n := b.TextBytes()
	for _, v := range b.Columns {
		n += len(v.Nulls) + 8*(len(v.Ints)+len(v.Floats)) + 16*(len(v.Wides)+len(v.Strings))
	}
	return n
}

// Reset makes b hold n rows of arbitrary values, reusing its memory.
func (b *Batch) Reset(n int) {
	b.Rows = n
	for _, v := range b.Columns {
		v.Reset(v.Type, n)
	}
}

// Take makes b hold the given rows of a batch with the same columns.
func (b *Batch) Take(from *Batch, rows []uint32) {
	b.Rows = len(rows)
	for i, v := range b.Columns {
		v.Take(from.Columns[i], rows)
	}
}

// Append adds a copy of the rows of a batch with the same columns.
func (b *Batch) Append(from *Batch) {
	b.Rows += from.Rows
	for i, v := range b.Columns {
		v.Append(from.Columns[i])
	}
}

// AppendRows is like [Batch.Append], for rows lo up to hi.
func (b *Batch) AppendRows(from *Batch, lo, hi int) {
	b.Rows += hi - lo
	for i, v := range b.Columns {
		switch source := from.Columns[i]; {
		case v.Nulls == nil && source.Nulls == nil && v.Type.Layout() == IntLayout:
			v.Ints = append(v.Ints, source.Ints[lo:hi]...)
		case v.Nulls == nil && source.Nulls == nil && v.Type.Layout() == WideLayout:
			v.Wides = append(v.Wides, source.Wides[lo:hi]...)
		default:
			rows := source.Slice(lo, hi)
			v.Append(&rows)
		}
	}
}

// Clone returns a copy that is safe to keep.
func (b *Batch) Clone() *Batch {
	clone := NewBatch(b.Types())
	clone.Append(b)
	return clone
}

// Slice returns rows lo up to hi, sharing b's memory.
func (b *Batch) Slice(lo, hi int) *Batch {
	s := &Batch{Rows: hi - lo, Columns: make([]*Vector, len(b.Columns))}
	vectors := make([]Vector, len(b.Columns))
	for i, v := range b.Columns {
		vectors[i] = v.Slice(lo, hi)
		s.Columns[i] = &vectors[i]
	}
	return s
}

// Pick returns the columns at the given positions, sharing b's memory.
func (b *Batch) Pick(positions []int) *Batch {
	return &Batch{Rows: b.Rows, Columns: gather(nil, b.Columns, positions)}
}

// Stream yields b's rows, at most [BatchRows] at a time.
func (b *Batch) Stream() Stream {
	return func(yield func(*Batch, error) bool) {
		for lo := 0; lo < b.Rows; lo += BatchRows {
			if !yield(b.Slice(lo, min(lo+BatchRows, b.Rows)), nil) {
				return
			}
		}
	}
}

// Generate turns a function that pushes batches into a stream. Once the
// consumer stops, emit returns an error for produce to return.
func Generate(produce func(emit func(*Batch) error) error) Stream {
	return func(yield func(*Batch, error) bool) {
		stopped := false
		err := produce(func(b *Batch) error {
			if stopped = stopped || !yield(b, nil); stopped {
				return errStopped
			}
			return nil
		})
		if err != nil && !stopped {
			yield(nil, err)
		}
	}
}

var errStopped = errors.New("the consumer stopped")

// Each calls do with every batch of a stream, and returns the first error of either.
func Each(s Stream, do func(*Batch) error) error {
	for b, err := range s {
		if err == nil {
			err = do(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Concat yields the batches of some streams, one stream after another.
func Concat(streams []Stream) Stream {
	return func(yield func(*Batch, error) bool) {
		for _, s := range streams {
			for b, err := range s {
				if !yield(b, err) || err != nil {
					return
				}
			}
		}
	}
}
