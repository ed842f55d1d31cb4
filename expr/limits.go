package expr

import (
	"github.com/weir/weir/internal/fault"
)

const (
	// MaxOperations bounds the steps of a program, or of all of a query's. Each keeps a
	// vector as long as a batch.
	MaxOperations = 30_000

	// A function cannot be cancelled within one value, so these bound its work there.
	maxPatternBytes = 256 << 10
	maxComparisons  = 1 << 30
	maxMatches      = 1 << 20
)

// CheckOperations refuses more than [MaxOperations].
func CheckOperations(n int) error {
	if n > MaxOperations {
		return fault.New(fault.LimitExceeded, "a query can have at most %d operations", MaxOperations).
			WithHint("put many alternatives in an IN list, or in a table to join")
	}
	return nil
}

// Operations counts r's calls, casts and literals, but not the literals of an IN list.
func (r Resolved) Operations() int {
	if r.Op == OpColumn {
		return 0
	}
	n := 1
	for _, arg := range r.Args {
		if r.Name != "in" || !arg.isLiteral() {
			n += arg.Operations()
		}
	}
	return n
}

// checkSearch is for a search that may try each part of a pattern at each byte of a text.
func checkSearch(text string, parts int) error {
	if len(text)*parts > maxComparisons {
		return fault.New(fault.LimitExceeded, "a text of %d bytes is too long for a pattern of %d parts", len(text), parts)
	}
	return nil
}
