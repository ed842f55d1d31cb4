package pgwire

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgvalue"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/mview"
)

// What one connection may keep under names. Their text and parameters are also bound,
// all together, by the limit on one message.
const (
	maxStatements = 10_000
	maxPortals    = 100
	// itemBytes is about what a parameter or a column takes beside its text.
	itemBytes = 64
)

// statement is what Parse makes.
type statement struct {
	*mview.Statement
	text string
	// types are the parameters', as the client knows them.
	types []pgvalue.Type
	held  int
}

// portal is a statement with its parameters, and how far it has run.
type portal struct {
	statement *statement
	params    []column.Value
	// binary marks the result's columns that are sent in that format.
	binary []bool
	// size is about its bytes. held is that too, if it has a name.
	size, held int
	// savepointCount is how many of the transaction's savepoints were set before the portal was bound.
	savepointCount int

	result *mview.Result
	// cursor is set while the portal is suspended.
	cursor *cursor
}

// hold counts the bytes of a named statement or portal.
func (c *conn) hold(bytes, count, limit int, what string) (int, error) {
	if count >= limit || c.held+bytes > c.limits.MessageBytes {
		return 0, fault.New(fault.LimitExceeded, "too many %s", what).
			WithHint("a connection may keep %d, in %d bytes; close some", limit, c.limits.MessageBytes)
	}
	c.held += bytes
	return bytes, nil
}

func (c *conn) parse(m *pgproto3.Parse) (err error) {
	if m.Name == "" {
		c.closeStatement("")
	} else if c.statements[m.Name] != nil {
		return fault.New(fault.DuplicateStatement, "prepared statement %q already exists", m.Name)
	}
	st := &statement{text: m.Query, types: make([]pgvalue.Type, len(m.ParameterOIDs))}
	declared := make([]column.Type, len(st.types))
	for i, oid := range m.ParameterOIDs {
		var known bool
		if st.types[i], known = pgvalue.ByOID(oid); !known && oid != 0 {
			return fault.New(fault.Unsupported, "parameter $%d has the type with OID %d, which is not supported", i+1, oid)
		}
		declared[i] = st.types[i].Column
	}
	if st.Statement, err = c.session.Prepare(m.Query, declared...); err != nil {
		return placed(err, m.Query, 0)
	}
	st.types = column.Extend(st.types, len(st.Params))
	for i, t := range st.Params {
		if i >= len(declared) || declared[i] == column.Unknown {
			st.types[i] = pgvalue.Of(t)
		}
	}
	if m.Name != "" {
		bytes := len(m.Name) + len(m.Query) + itemBytes*(len(st.Params)+len(st.Schema))
		if st.held, err = c.hold(bytes, len(c.statements), maxStatements, "prepared statements"); err != nil {
			return err
		}
	}
	c.statements[m.Name] = st
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) bind(m *pgproto3.Bind) error {
	st, err := c.statement(m.PreparedStatement)
	switch {
	case err != nil:
		return err
	case len(m.Parameters) != len(st.Params):
		return violation("bind message supplies %d parameters, but prepared statement %q requires %d", len(m.Parameters), m.PreparedStatement, len(st.Params))
	case m.DestinationPortal == "":
		c.closePortal("")
	case c.portals[m.DestinationPortal] != nil:
		return fault.New(fault.DuplicatePortal, "portal %q already exists", m.DestinationPortal)
	}
	p := &portal{statement: st, params: make([]column.Value, len(st.Params)), savepointCount: c.session.SavepointCount()}
	binary, err := formats(m.ParameterFormatCodes, len(st.Params), "parameter")
	if err == nil && st.Schema != nil {
		p.binary, err = formats(m.ResultFormatCodes, len(st.Schema), "result")
	}
	if err != nil {
		return err
	}
	bytes := len(m.DestinationPortal) + len(st.text) + itemBytes*len(st.Params)
	for i, data := range m.Parameters {
		switch bytes += len(data); {
		case data == nil:
			p.params[i] = column.Null(st.Params[i])
		case binary == nil || !binary[i]:
			p.params[i], err = pgvalue.DecodeText(string(data)) // The session parses it, in its zone.
		default:
			p.params[i], err = st.types[i].Decode(string(data))
		}
		if err != nil {
			return fault.Within(err, "parameter $%d", i+1)
		}
	}
	p.size = bytes
	if m.DestinationPortal != "" {
		if p.held, err = c.hold(bytes, len(c.portals), maxPortals, "portals"); err != nil {
			return err
		}
	}
	c.portals[m.DestinationPortal] = p
	c.send(&pgproto3.BindComplete{})
	return nil
}

// formats marks which of n values are binary, or returns nil if none is.
func formats(codes []int16, n int, what string) ([]bool, error) {
	switch {
	case len(codes) > 1 && len(codes) != n:
		return nil, violation("bind message has %d %s formats for %d values", len(codes), what, n)
	case slices.ContainsFunc(codes, func(code int16) bool { return code&^pgproto3.BinaryFormat != 0 }):
		return nil, fault.New(fault.BadParameter, "unsupported %s format code", what)
	case !slices.Contains(codes, pgproto3.BinaryFormat):
		return nil, nil
	}
	binary := make([]bool, n)
	for i := range binary {
		binary[i] = codes[min(i, len(codes)-1)] == pgproto3.BinaryFormat
	}
	return binary, nil
}

func (c *conn) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		st, err := c.statement(m.Name)
		if err != nil {
			return err
		}
		oids := make([]uint32, len(st.types))
		for i, t := range st.types {
			oids[i] = t.OID
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
		c.sendColumns(st.Schema, nil)
	case 'P':
		p, err := c.portal(m.Name)
		if err != nil {
			return err
		}
		c.sendColumns(p.statement.Schema, p.binary)
	default:
		return violation("invalid DESCRIBE message subtype %d", m.ObjectType)
	}
	return nil
}

func (c *conn) execute(m *pgproto3.Execute) error {
	p, err := c.portal(m.Portal)
	if err != nil {
		return err
	}
	if p.result == nil && !c.grouped {
		// A statement that is alone before Sync commits by itself, which is quicker.
		next, _, err := c.peek(c.waiting())
		if err != nil {
			return err
		}
		if next != 'S' {
			c.group()
		}
	}
	c.leave()
	if err := c.run(p, int(int32(m.MaxRows))); err != nil {
		c.closePortal(m.Portal)
		return placed(err, p.statement.text, 0)
	}
	return nil
}

// run starts or resumes a portal, for up to limit rows if that is positive.
func (c *conn) run(p *portal, limit int) (err error) {
	status, first := c.session.Status(), p.result == nil
	switch {
	case first:
		run := func() (*mview.Result, error) { return p.statement.Query(c.ctx, p.params...) }
		p.result, err = c.runWithRetry(run)
		if err != nil {
			return err
		}
		if c.logWrite(run, p.result, p.size) {
			return nil
		}
		err = c.accept(p.result, status)
	case status == mview.Failed:
		err = fault.New(fault.Aborted, "current transaction is aborted, commands ignored until end of transaction block")
	case p.result.Schema == nil:
		err = fault.New(fault.NotReady, "the portal has been run already")
	}
	var rows int
	switch {
	case err != nil, p.result.Schema == nil:
	case first && limit <= 0:
		rows, err = c.sendAll(p.result, p.binary)
	case first:
		p.cursor = newCursor(p.result)
		fallthrough
	case p.cursor != nil:
		if rows, err = c.sendSome(p, limit); err == nil && p.cursor != nil {
			c.send(&pgproto3.PortalSuspended{})
			return nil
		}
	}
	if err == nil {
		c.complete(p.result, rows)
	}
	return err
}

func (c *conn) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.closeStatement(m.Name)
	case 'P':
		c.closePortal(m.Name)
	default:
		return violation("invalid CLOSE message subtype %d", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}

func (c *conn) statement(name string) (*statement, error) {
	if st := c.statements[name]; st != nil {
		return st, nil
	}
	return nil, fault.New(fault.UndefinedStatement, "prepared statement %q does not exist", name)
}

func (c *conn) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, fault.New(fault.UndefinedPortal, "portal %q does not exist", name)
}

// deallocate forgets a named statement, or with "" all of them.
func (c *conn) deallocate(name string) error {
	if name != "" {
		_, err := c.statement(name)
		c.closeStatement(name)
		return err
	}
	for name := range c.statements {
		if name != "" {
			c.closeStatement(name)
		}
	}
	return nil
}

func (c *conn) closeStatement(name string) {
	if st := c.statements[name]; st != nil {
		c.held -= st.held
		delete(c.statements, name)
	}
}

func (c *conn) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		c.held -= p.held
		if delete(c.portals, name); p.cursor != nil {
			p.cursor.stop()
		}
	}
}

// applySavepoints updates the portals after a statement, with this tag, inside a
// transaction. ROLLBACK TO closes those that were bound after its savepoint, and RELEASE
// moves them to the enclosing one.
func (c *conn) applySavepoints(tag string) {
	count := c.session.SavepointCount()
	for name, p := range c.portals {
		if tag == string(sql.Rollback) && p.savepointCount >= count {
			c.closePortal(name)
		}
		p.savepointCount = min(p.savepointCount, count)
	}
}

func (c *conn) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}
