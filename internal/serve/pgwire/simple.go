package pgwire

import (
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/mview"
)

// query runs the statements of a simple query. Several are one transaction.
func (c *conn) query(m *pgproto3.Query) error {
	c.closePortal("")
	c.closeStatement("")
	c.leave()
	text := m.String
	if !strings.Contains(strings.TrimRight(text, "; \t\r\n"), ";") {
		return placed(c.runText(text, true), text, 0)
	}
	var previous sql.Piece
	for piece, err := range sql.Split(strings.NewReader(text)) {
		if err != nil {
			return placed(err, text, piece.Offset)
		}
		if previous.Text != "" {
			c.group()
			if err := c.runText(previous.Text, false); err != nil {
				return placed(err, text, previous.Offset)
			}
		}
		previous = piece
	}
	return placed(c.runText(previous.Text, true), text, previous.Offset)
}

// runText runs one statement. The last is complete only once its group has committed.
func (c *conn) runText(text string, last bool) error {
	before := c.session.Status()
	run := func() (*mview.Result, error) { return c.session.Query(c.ctx, text) }
	result, err := c.runWithRetry(run)
	if err != nil {
		return err
	}
	if c.logWrite(run, result, len(text)) {
		if last {
			return c.endLoggedQuery()
		}
		return c.spillUnlessRetryable()
	}
	if err := c.accept(result, before); err != nil {
		return err
	}
	var rows int
	if result.Schema != nil {
		c.sendColumns(result.Schema, nil)
		rows, err = c.sendAll(result, nil)
	}
	if err == nil && last {
		err = c.endGroup()
	}
	if err != nil {
		return err
	}
	c.complete(result, rows)
	return c.spill()
}

// endLoggedQuery commits a query's group. If that fails, the error replaces the last statement's response.
func (c *conn) endLoggedQuery() error {
	writes := c.log.writes
	err := c.endGroup()
	if err != nil {
		c.out = c.out[:writes[len(writes)-1].start]
	}
	return err
}
