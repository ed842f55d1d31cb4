package stream

import (
	"github.com/weir/weir/agg"
	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/plan"
)

// Shape is how an aggregate is kept as partial results that merge.
//
// Most functions have a state that does. A DISTINCT one has none, and nor has min
// or max where rows may be retracted. For those, each different value is a group of
// its own, with the value as further keys; reading gathers them. So they are
// exchanged, paged and merged like any other group.
type Shape struct {
	// Layout is that of the partial results. Its keys start with the aggregate's.
	Layout *agg.Layout

	op plan.AggregateOp
	// inputs turn a row into input for the layout, one for each set of values.
	inputs [][]expr.Resolved
	// key is the distribution key. The values in spread are hashed too.
	key, spread []int
	// together keeps a key's values in its vnode even so, for a cluster, where one process finishes a row.
	together bool
	// live is the column that sums the weights, or -1 if nothing is retracted.
	live int

	// result has the aggregate's keys, the functions with a state, and then those
	// that are fed values. It is Layout if there are none of those.
	result *agg.Layout
	// fed has only the functions that are fed, and values computes their arguments
	// from a partial result.
	fed    *agg.Layout
	values []expr.Resolved
	// functions gives each call's function in result.
	functions []int

	// deduplicated has the DISTINCT calls whose stored values may be equal to each other.
	deduplicated []distinctCall
	// sortedBy has keys such that partial results that agree on them reach [Shape.Settle]
	// consecutively. It is empty unless the shape is a view's and has an interval key.
	sortedBy []int
	// keepsSpellings is set by [Shape.WithoutIntervalMerging].
	keepsSpellings bool
}

func typesOf(exprs []expr.Resolved) []column.Type {
	types := make([]column.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type
	}
	return types
}

// Spread reports whether one of the aggregate's groups may be on several nodes.
func (s *Shape) Spread() bool { return len(s.spread) > 0 }

func (s *Shape) inLanes() bool { return s.Spread() && !s.together }

// Single reports whether all partial results are on one node.
func (s *Shape) Single() bool { return len(s.key) == 0 && !s.inLanes() }

// hash sets each partial result's vnode.
func (s *Shape) hash(vnodes []int64, partials *column.Batch) {
	distribution.Hash(vnodes, partials.Pick(s.key).Columns)
	if s.inLanes() {
		distribution.Spread(vnodes, partials.Pick(s.spread).Columns, len(s.key) > 0)
	}
}
