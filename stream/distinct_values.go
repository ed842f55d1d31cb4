package stream

import (
	"slices"
	"sync"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/budget"
)

// distinctCall is a DISTINCT call whose values must be deduplicated on reading.
type distinctCall struct {
	// function is its index in [Shape.result].
	function int
	// firstValue and valueCount locate its arguments in [Shape.values].
	firstValue, valueCount int
}

// distinctValues collects the arguments of [Shape.deduplicated], so that each call gets one of
// each set of equal values. It is safe for concurrent use.
type distinctValues struct {
	calls []distinctCall
	meter func(bytes int) error

	mu sync.Mutex
	// tables has one table for each call, keyed by the group and the arguments.
	tables []*agg.Table
}

func newDistinctValues(s *Shape, memory *budget.Account) *distinctValues {
	d := &distinctValues{calls: s.deduplicated, meter: memory.Meter()}
	for _, call := range d.calls {
		keys := slices.Concat(s.op.Keys, s.values[call.firstValue:][:call.valueCount])
		d.tables = append(d.tables, agg.NewTableByValue(agg.NewLayout(typesOf(keys), nil)))
	}
	return d
}

// collect stores the calls' arguments, and returns values with NULL in their columns.
func (d *distinctValues) collect(keys []*column.Vector, values *column.Batch) (*column.Batch, error) {
	if len(d.calls) == 0 {
		return values, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	remaining := &column.Batch{Rows: values.Rows, Columns: slices.Clone(values.Columns)}
	bytes := 0
	for i, call := range d.calls {
		args := remaining.Columns[call.firstValue:][:call.valueCount]
		d.tables[i].Number(&column.Batch{Rows: values.Rows, Columns: slices.Concat(keys, args)})
		bytes += d.tables[i].Bytes()
		for j, arg := range args {
			args[j] = new(column.Vector)
			args[j].Fill(column.Null(arg.Type), values.Rows)
		}
	}
	return remaining, d.meter(bytes)
}

// feed updates the calls in result, which must have all the groups.
func (d *distinctValues) feed(result *agg.Table) {
	for i, call := range d.calls {
		for rows := range d.tables[i].Batches {
			result.UpdateAggregate(call.function, rows)
		}
	}
}

// release returns the collected values' memory to the budget.
func (d *distinctValues) release() {
	_ = d.meter(0) // releasing cannot fail
}
