package format

import (
	"strings"
	"sync"
)

// Currencies records the currency symbol of each column of one load, across all its
// files. The zero value is ready, and it is safe for concurrent use.
type Currencies struct {
	symbols sync.Map
}

// Register records symbol for a column that has none yet, and returns the column's symbol.
func (c *Currencies) Register(columnName, symbol string) string {
	registered, _ := c.symbols.LoadOrStore(columnName, strings.Clone(symbol))
	return registered.(string)
}
