package plan

import "github.com/weir/weir/expr"

// Rule rewrites a plan into one that gives the same rows.
type Rule func(*Resolved) (*Resolved, error)

// Rules lists the optimizer's rules in the order that they run. The caller gives
// the last, which place the work: one that chooses each aggregate's distribution,
// and usually [TwoPhase].
func Rules(place ...Rule) []Rule {
	return append([]Rule{
		// Simplify, so that later rules see literals.
		FoldConstants,
		// Read less: rows first, since a pushed predicate frees its columns.
		PushPredicates,
		PushProjections,
		NewestFirst,
		TopN,
		FindWindowKeys,
	}, place...)
}

// Optimize applies rules in order, and refuses a result that is too large to run.
func Optimize(r *Resolved, rules ...Rule) (*Resolved, error) {
	for _, rule := range rules {
		var err error
		if r, err = rule(r); err != nil {
			return nil, err
		}
	}
	return r, expr.CheckOperations(r.operations())
}
