package order

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/coltest"
)

func compareRows(keys []Key, a, b uint32) int {
	for _, key := range keys {
		x, y := key.Vector.Value(int(a)), key.Vector.Value(int(b))
		c := coltest.Compare(x, y)
		if x.Null != y.Null && key.NullsFirst || x.Null == y.Null && key.Descending {
			c = -c
		}
		if c != 0 {
			return c
		}
	}
	return 0
}

func TestSortAndKeysAgreeWithComparing(t *testing.T) {
	var sorter Sorter
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		types := make([]column.Type, 1+random.IntN(3))
		for i := range types {
			types[i] = coltest.Types[random.IntN(len(coltest.Types))]
		}
		b := coltest.Batch(random, types, random.IntN(1<<random.IntN(11)+1))
		var keys, ascending []Key
		for _, v := range b.Columns {
			keys = append(keys, Key{Vector: v, Descending: random.IntN(2) == 0, NullsFirst: random.IntN(2) == 0})
			ascending = append(ascending, Key{Vector: v})
		}
		want := make([]uint32, b.Rows)
		for i := range want {
			want[i] = uint32(i)
		}
		slices.SortStableFunc(want, func(a, b uint32) int { return compareRows(keys, a, b) })
		if got := sorter.Sort(keys, b.Rows); !slices.Equal(got, want) {
			t.Fatalf("seed %d, %v: got %v, want %v", seed, types, got, want)
		}
		for i := 1; i < b.Rows; i++ {
			x, y := want[i-1], want[i]
			got := bytes.Compare(AppendKey(nil, b.Columns, int(x)), AppendKey(nil, b.Columns, int(y)))
			if got != compareRows(ascending, x, y) {
				t.Fatalf("seed %d: the keys of %s and %s compare as %d", seed, coltest.Row(b.Columns, int(x)), coltest.Row(b.Columns, int(y)), got)
			}
		}
	}
}
