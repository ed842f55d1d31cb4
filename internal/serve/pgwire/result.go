package pgwire

import (
	"cmp"
	"context"
	"iter"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgvalue"
	"github.com/weir/weir/mview"
)

// accept does what a result asks for, apart from sending its rows. The session had the
// given status before the statement.
func (c *conn) accept(result *mview.Result, before mview.Status) error {
	for _, notice := range result.Notices {
		c.sendNotice(notice)
	}
	switch {
	case c.session.Status() != mview.Idle:
		c.applySavepoints(result.Tag)
	case before != mview.Idle:
		c.closePortals() // They end with their transaction.
	}
	if len(result.Schema) > math.MaxInt16 {
		return fault.New(fault.LimitExceeded, "a result can have at most %d columns", math.MaxInt16)
	}
	if result.Deallocate != nil {
		return c.deallocate(*result.Deallocate)
	}
	return nil
}

func (c *conn) sendNotice(notice string) {
	c.send(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: printable(notice)})
}

// sendColumns sends a RowDescription, or NoData for a nil schema.
func (c *conn) sendColumns(schema column.Schema, binary []bool) {
	if schema == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	start := c.begin('T')
	out := be.AppendUint16(c.out, uint16(len(schema)))
	for i, field := range schema {
		t, format := pgvalue.Of(cmp.Or(field.Type, column.String)), byte(pgproto3.TextFormat)
		if binary != nil && binary[i] {
			format = pgproto3.BinaryFormat
		}
		out = append(append(out, printable(field.Name)...), 0, 0, 0, 0, 0, 0, 0) // of no table or column
		out = be.AppendUint16(be.AppendUint32(out, t.OID), uint16(t.Size))
		out = append(be.AppendUint32(out, uint32(pgvalue.Modifier(field.Type))), 0, format)
	}
	c.out = out
	c.finish(start)
}

// sendAll sends a result's rows as its query makes them.
func (c *conn) sendAll(result *mview.Result, binary []bool) (rows int, err error) {
	if result.Live {
		c.enter(following)
		defer c.enter(working)
	}
	encoder := pgvalue.NewEncoder(binary, result.Zone)
	for b, err := range result.Batches() {
		if err == nil {
			err = c.sendRows(encoder, b, 0, b.Rows, result.Live)
		}
		if err != nil {
			return rows, err
		}
		rows += b.Rows
	}
	return rows, nil
}

// sendRows sends rows lo up to hi. Live ones do not wait for more.
func (c *conn) sendRows(encoder pgvalue.Encoder, b *column.Batch, lo, hi int, live bool) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	for row := lo; row < hi; row++ {
		start := c.begin('D')
		c.out = encoder.AppendRow(c.out, b, row)
		c.finish(start)
		if err := c.spill(); err != nil {
			return err
		}
	}
	if live {
		return c.flush()
	}
	return nil
}

// cursor holds a query in mid-run, for a client that takes a few rows at a time.
type cursor struct {
	next func() (*column.Batch, error, bool)
	stop func()
	// row is the first of batch's that has not been sent.
	batch *column.Batch
	row   int
}

func newCursor(result *mview.Result) *cursor {
	next, stop := iter.Pull2(result.Batches())
	return &cursor{next: next, stop: stop, batch: new(column.Batch)}
}

// sendSome sends up to limit more of a portal's rows, or all if that is not positive.
// It drops the portal's cursor on finding the end.
func (c *conn) sendSome(p *portal, limit int) (rows int, err error) {
	if p.result.Live {
		c.enter(following)
		defer c.enter(working)
	}
	if limit <= 0 {
		limit = math.MaxInt
	}
	encoder := pgvalue.NewEncoder(p.binary, p.result.Zone)
	for at := p.cursor; rows < limit && err == nil; {
		if n := min(at.batch.Rows-at.row, limit-rows); n > 0 {
			err = c.sendRows(encoder, at.batch, at.row, at.row+n, p.result.Live)
			at.row, rows = at.row+n, rows+n
			continue
		}
		var more bool
		if at.batch, err, more = at.next(); !more {
			p.cursor = nil
			break
		}
		at.row = 0
	}
	return rows, err
}

// complete ends a statement that has sent so many rows.
func (c *conn) complete(result *mview.Result, rows int) {
	if c.copyingOut {
		c.copyingOut = false
		c.send(&pgproto3.CopyDone{})
	}
	if result.Tag == "" && result.Schema == nil {
		c.send(&pgproto3.EmptyQueryResponse{})
		return
	}
	start := c.begin('C')
	if c.out = append(c.out, result.Tag...); result.Tag == "" {
		c.out = strconv.AppendInt(append(c.out, "SELECT "...), int64(rows), 10)
	}
	c.out = append(c.out, 0)
	c.finish(start)
}
