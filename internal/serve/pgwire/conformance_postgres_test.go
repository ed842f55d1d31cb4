//go:build integration

package pgwire_test

import (
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// TestConformanceOfPostgreSQL shows that conformanceChecks expect what PostgreSQL does.
func TestConformanceOfPostgreSQL(t *testing.T) {
	connection := os.Getenv("WEIR_POSTGRES")
	if connection == "" {
		t.Fatal("set WEIR_POSTGRES to the connection string of a PostgreSQL server for tests")
	}
	for name, run := range conformanceChecks {
		t.Run(name, func(t *testing.T) {
			conn, err := pgconn.Connect(t.Context(), connection)
			check(t, err)
			hijacked, err := conn.Hijack()
			check(t, err)
			defer hijacked.Conn.Close()
			run(&raw{t, hijacked.Conn, hijacked.Frontend})
		})
	}
}
