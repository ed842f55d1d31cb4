package pgwire_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

// The figures include the client, which is in the same process.
func BenchmarkRead(b *testing.B) {
	s := start(b)
	check(b, s.db.Exec(b.Context(), "INSERT INTO orders SELECT now(), n, 12.5 FROM generate_series(1, 100000) AS g(n)"))
	conn := s.connect("")
	for _, c := range []struct {
		name, query string
		mode        pgx.QueryExecMode
	}{
		{"point/simple", "SELECT * FROM totals WHERE customer = $1", pgx.QueryExecModeSimpleProtocol},
		{"point/extended", "SELECT * FROM totals WHERE customer = $1", pgx.QueryExecModeExec},
		{"point/prepared", "SELECT * FROM totals WHERE customer = $1", pgx.QueryExecModeCacheStatement},
		{"all/text", "SELECT * FROM totals WHERE customer >= $1", pgx.QueryExecModeExec},
		{"all/binary", "SELECT * FROM totals WHERE customer >= $1", pgx.QueryExecModeCacheStatement},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := conn.Exec(b.Context(), c.query, c.mode, 1)
				check(b, err)
			}
		})
	}
}
