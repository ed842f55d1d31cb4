package view

import (
	"encoding/binary"
	"sync"

	"github.com/weir/weir/column"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// Seekers do a [View.Read] of a few rows of one distribution key, prepared once for
// some columns. They are safe for concurrent use.
type Seekers struct {
	view    *View
	columns []int
	pool    sync.Pool // of *seeker
}

// Seekers returns those for some columns.
func (v *View) Seekers(columns []int) *Seekers {
	var name []byte
	for _, c := range columns {
		name = binary.AppendUvarint(name, uint64(c))
	}
	s, ok := v.seekers.Load(string(name))
	if !ok {
		s, _ = v.seekers.LoadOrStore(string(name), &Seekers{view: v, columns: columns})
	}
	return s.(*Seekers)
}

// Seekable reports whether [Seekers] can read the view at all.
func (v *View) Seekable() bool {
	return !v.State.Remote() && v.State.Shape.Plain() && (v.edges == nil || !v.edges.sliced)
}

// Seek passes a key's rows, in time order, to use, unless there are none. If it
// returns false, a [View.Read] is needed instead.
func (s *Seekers) Seek(key []column.Value, within plan.Range, use func(*column.Batch) error) (done bool, err error) {
	if !s.view.Seekable() {
		return false, nil
	}
	one, ok := s.pool.Get().(*seeker)
	if !ok {
		if one, err = s.view.newSeeker(s.columns); err != nil {
			return false, err
		}
	}
	defer s.pool.Put(one)
	b, err := one.seek(key, within)
	if err == nil && b != nil && b.Rows > 0 {
		err = use(b)
	}
	return b != nil, err
}

type seeker struct {
	view      *View
	groups    *stream.Seeker
	operators []stream.Operator
	// visible is called at the commit that is read. It narrows within, and sets progress.
	visible  func() plan.Range
	within   plan.Range
	progress *progress
}

func (v *View) newSeeker(columns []int) (*seeker, error) {
	wanted, err := plan.PushProjections(v.keyed.Project(columns))
	if err != nil {
		return nil, err
	}
	s := &seeker{view: v, groups: v.State.NewSeeker()}
	s.visible = func() plan.Range {
		s.progress = v.progress.Load()
		s.within = v.visible(s.progress, s.within, false)
		return s.within
	}
	steps := wanted.Steps()
	s.operators = v.State.Shape.Finishers(steps[0].Columns, steps[0].Operator.(plan.ScanOp).Columns)
	for _, step := range steps[1:] {
		operator, err := stream.Compile(step)
		if err != nil {
			return nil, err
		}
		s.operators = append(s.operators, operator)
	}
	return s, nil
}

func (s *seeker) seek(key []column.Value, within plan.Range) (*column.Batch, error) {
	s.within = within
	b, err := s.groups.Seek(key, s.view.shown().layers, s.visible)
	if !s.within.Limited && s.progress.Live.Start != never {
		return nil, err
	}
	for _, operator := range s.operators {
		if b == nil || b.Rows == 0 || err != nil {
			break
		}
		b, err = operator(b)
	}
	return b, err
}
