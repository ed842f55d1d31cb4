package stream

import (
	"math"
	"slices"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/expr"
)

const (
	// sampleGroups is how many groups must be seen before judging whether the
	// partial step reduces.
	sampleGroups = 1 << 15
	// asideRows is how many rows pass before a step that did not reduce tries again.
	asideRows = 1 << 20
	// maxGroups bounds a hash table: past it, most look-ups miss every cache.
	maxGroups = 1 << 20
)

// Partial is the first half of an aggregate. It aggregates rows where they are
// read, and sends the partial results through an exchange. When that stops
// reducing them, it stands aside and sends each row as a result of its own.
type Partial struct {
	inputs   []*expr.Program
	table    *agg.Table
	exchange *exchange
	twoPhase bool
	memory   int
	// rows have gone into the table; aside more are to go past it.
	rows, aside int
	// window is a key that is a window's edge, or -1. newest is its latest value.
	window int
	newest int64
}

// NewPartial returns the partial step of an aggregate. Its table stays within about
// the given bytes.
func NewPartial(shape *Shape, placement distribution.Placement, memory int) (*Partial, error) {
	p := &Partial{table: agg.NewTable(shape.Layout), exchange: newExchange(shape, placement, memory), twoPhase: shape.op.TwoPhase, memory: memory, window: -1}
	if w := shape.op.Window; w != nil {
		p.window, p.newest = slices.Concat(w.Starts, w.Ends)[0], math.MinInt64
	}
	for _, input := range shape.inputs {
		program, err := expr.Compile(input...)
		if err != nil {
			return nil, err
		}
		p.inputs = append(p.inputs, program)
	}
	return p, nil
}

// Add takes in a batch of the aggregate's input.
func (p *Partial) Add(b *column.Batch, deliver Deliver) error {
	for _, input := range p.inputs {
		rows, err := input.Eval(b)
		if err == nil && b.Rows > 0 {
			err = p.add(rows, deliver)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Partial) add(rows *column.Batch, deliver Deliver) error {
	if p.aside > 0 || !p.twoPhase {
		p.aside -= rows.Rows
		defer p.table.Reset()
		return p.exchange.route(p.table.Lift(rows), deliver)
	}
	if p.movedOn(rows) {
		if err := p.send(deliver); err != nil {
			return err
		}
	}
	p.table.Update(rows)
	p.rows += rows.Rows
	// A table that has done its work costs little to send, and most of its
	// windows will not be seen again.
	groups := p.table.Len()
	settled := groups >= sampleGroups && p.rows >= 16*groups
	if settled || p.futile() || groups >= maxGroups || p.table.Bytes() > p.memory {
		return p.send(deliver)
	}
	return nil
}

// movedOn reports whether rows have begun a newer window, so that a table of some
// size will hardly be added to again, and only fills the cache.
func (p *Partial) movedOn(rows *column.Batch) bool {
	if p.window < 0 {
		return false
	}
	edges := rows.Columns[p.window].Ints
	edge := min(edges[0], edges[len(edges)/2], edges[len(edges)-1])
	moved := edge > p.newest
	p.newest = max(p.newest, edge)
	return moved && p.table.Len() >= column.BatchRows
}

// futile reports whether under a twentieth of the rows have met their group
// before. A key with more than that share must not reach its node row by row.
func (p *Partial) futile() bool {
	groups := p.table.Len()
	return groups >= sampleGroups && groups*20 > p.rows*19
}

// Bytes returns about how much memory the step holds.
func (p *Partial) Bytes() int { return p.table.Bytes() }

// Flush sends all that is held, at the end of the input.
func (p *Partial) Flush(deliver Deliver) error {
	if err := p.send(deliver); err != nil {
		return err
	}
	p.newest = math.MinInt64
	return p.exchange.flush(deliver)
}

func (p *Partial) send(deliver Deliver) error {
	if p.rows == 0 {
		return nil
	}
	if p.futile() {
		p.aside = asideRows
	}
	p.rows = 0
	defer p.table.Reset()
	return p.table.Each(func(partials *column.Batch) error { return p.exchange.route(partials, deliver) })
}
