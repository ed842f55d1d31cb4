package expr

import (
	"fmt"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pgvalue"
)

// The functions of PostgreSQL's catalog that depend on their arguments alone.
func init() {
	define(gives(column.String), dyadic(formatType), of(column.Int64, column.Int32), "format_type")
	define(gives(column.String), pure(prettySize), of(column.Int64), "pg_size_pretty")
}

func formatType(_ *step, oid, modifier int64) (string, error) {
	if t, ok := pgvalue.ByOID(uint32(oid)); ok && int64(t.OID) == oid {
		return t.SQL(int32(modifier)), nil
	}
	return "???", nil
}

// prettySize uses the first unit in which the size is under 10,240, rounding half away from 0.
func prettySize(size int64) string {
	const limit = 10 << 10
	if -limit < size && size < limit {
		return fmt.Sprint(size, " bytes")
	}
	halves, units := size/512, []string{"kB", "MB", "GB", "TB", "PB"}
	for ; len(units) > 1 && max(halves, -halves) >= 2*limit-1; units = units[1:] {
		halves /= 1024
	}
	return fmt.Sprint(halves/2+halves%2, " ", units[0])
}
