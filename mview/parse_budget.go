package mview

import (
	"context"
	"time"

	"github.com/weir/weir/internal/budget"
	"github.com/weir/weir/internal/sql"
)

// meterParsing makes env count the parsing of a long statement against the query memory,
// ctx and statement_timeout. Call release once the statement has been planned or has run.
func (s *Session) meterParsing(ctx context.Context, statement string, env *sql.Environment) (release func()) {
	if len(statement) <= sql.UnmeteredTokens {
		return func() {}
	}
	started, timeout := time.Now(), s.settings.Timeout
	account := &budget.Account{Pool: s.db.queryMemory, Interrupt: func() error {
		s.parseDuration = time.Since(started)
		if timeout > 0 && s.parseDuration >= timeout {
			return newTimeoutError()
		}
		return ctx.Err()
	}}
	env.Reserve = account.Meter()
	return func() {
		account.Close()
		s.parseDuration = 0
	}
}
