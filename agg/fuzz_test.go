package agg_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pack"
)

// Any block that unpacks can be merged, and gives a value or an error.
func FuzzStoredPartials(f *testing.F) {
	keys := []column.Type{column.Int64}
	choose := func(seed uint8) (*rand.Rand, call, *agg.Layout) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		c := randomCall(random, names[int(seed)%len(names)])
		return random, c, agg.NewLayout(keys, []agg.Function{c.Function})
	}
	for seed := range uint8(4 * len(names)) {
		random, c, layout := choose(seed)
		table := scattered(random, layout, c.randomRows(random, keys))
		f.Add(seed, new(pack.Packer).Append(nil, table.Partials(0, min(table.Len(), 3))))
	}
	f.Fuzz(func(t *testing.T, seed uint8, block []byte) {
		_, c, layout := choose(seed)
		partials, table := column.NewBatch(layout.Types()), agg.NewTable(layout)
		if pack.Rows(block) > column.BatchRows || new(pack.Unpacker).Read(partials, block) != nil || partials.Rows == 0 {
			return
		}
		table.Merge(partials)
		table.Merge(partials)
		var out column.Vector
		if err := layout.Finish(0, &out, table.Partials(0, table.Len())); err == nil && out.Len() != table.Len() || fault.Is(err, fault.Internal) {
			t.Errorf("%s gave %d values for %d groups: %v", c.name, out.Len(), table.Len(), err)
		}
	})
}
