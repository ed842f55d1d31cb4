package mview

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/internal/setting"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
)

// Session runs SQL statements one after another, and remembers its settings and its
// transaction. The zone starts as UTC, whatever the machine's. It is not safe for
// concurrent use.
type Session struct {
	// SoleWriter says that nothing else writes to the database, so that SUBSCRIBE
	// ends once it has caught up, unless the clock may still bring changes.
	SoleWriter bool
	// Stdin and Stdout give the streams of COPY FROM STDIN and COPY TO STDOUT, which
	// call them at most once, from within Query. A COPY that succeeds has read to the
	// end. Each Write has one whole row, or a header or trailer, except in Parquet.
	Stdin  func(columns int, binary bool) (io.Reader, error)
	Stdout func(columns int, binary bool) (io.Writer, error)
	// ReadOnly refuses every statement that changes the database or writes a file.
	ReadOnly bool
	// User is the name that SQL knows the session by.
	User string
	// Database and ProcessID are what current_database() and pg_backend_pid() give.
	Database  string
	ProcessID int32

	db       *DB
	settings sessionSettings
	zone     *time.Location

	txn   *transaction
	group group
	// forwarded says that it runs a statement for another member of a cluster.
	forwarded bool
	memo      memo
	// parseDuration is the part of statement_timeout that the running statement spent in parsing.
	parseDuration time.Duration
}

// Session starts a session. Close it if it may be left in a transaction.
func (db *DB) Session() *Session {
	return &Session{db: db, zone: time.UTC, settings: settingsFrom(setting.Defaults())}
}

// Exec is [Session.Exec] in a new session, which the script must not leave in a transaction.
func (db *DB) Exec(ctx context.Context, script string) error {
	s := db.Session()
	return s.leave(s.Exec(ctx, script))
}

// Query is [Session.Query] in a new session.
func (db *DB) Query(ctx context.Context, statement string, params ...column.Value) (*Result, error) {
	s := db.Session()
	result, err := s.Query(ctx, statement, params...)
	return result, s.leave(err)
}

func (s *Session) leave(err error) error {
	if err == nil && s.Status() != Idle {
		err = fault.New(fault.InTransaction, "BEGIN has no COMMIT, so the transaction was rolled back").WithHint("use a Session for one that spans calls")
	}
	s.Close()
	return err
}

// Exec runs a script of SQL statements, and stops at the first error. Outside BEGIN
// each has a commit of its own. Rows that they return are discarded.
func (s *Session) Exec(ctx context.Context, script string) error {
	for piece, err := range sql.Split(strings.NewReader(script)) {
		var result *Result
		if err == nil {
			result, err = s.Query(ctx, piece.Text)
		}
		if err == nil && !result.Live {
			err = column.Each(result.Batches(), func(*column.Batch) error { return nil })
		}
		if err == nil {
			continue
		}
		s.Fail()
		if failure, ok := errors.AsType[*Error](err); ok && failure.Position > 0 {
			line, column := piece.Place(failure.Position)
			failure.Position += piece.Offset
			return fault.Within(failure, "line %d, column %d", line, column)
		}
		return err
	}
	return nil
}

// Query runs one SQL statement of any kind, with params for $1, $2 and so on (see
// [column.ValueOf]). Read its rows with [Rows], [Result.Arrow] or [Result.Batches].
func (s *Session) Query(ctx context.Context, statement string, params ...column.Value) (*Result, error) {
	if s.db.member != nil {
		return s.queryCluster(ctx, statement, params)
	}
	r := s.db.relations.Load()
	if result := s.lookUp(ctx, r, statement, params); result != nil {
		return result, nil
	}
	return s.query(ctx, r, statement, params)
}

func (s *Session) query(ctx context.Context, r *relations, statement string, params []column.Value) (*Result, error) {
	r = new(*r)
	env := s.environment(ctx, r)
	env.Params = params
	defer s.meterParsing(ctx, statement, &env)()
	parsed, err := sql.Parse(statement, env)
	if err != nil {
		s.Fail()
		return nil, r.addTypeNotices(err)
	}
	result, err := s.run(ctx, parsed, func(ctx context.Context) (*Result, error) {
		if s.leadersWork(r, parsed) {
			return s.forward(ctx, r, parsed, statement, params)
		}
		return s.execute(ctx, s.reading(r), parsed)
	})
	if err == nil && r.files != nil && !s.settings.Quiet {
		result.Notices = append(result.Notices, r.fileNotices()...)
	}
	return result, r.addTypeNotices(err)
}

// environment adds the files that a statement reads to r, which must be its own copy.
func (s *Session) environment(ctx context.Context, r *relations) sql.Environment {
	now := s.db.now()
	if s.txn != nil {
		now = s.txn.started
	}
	addFile := func(file sql.File) error { return s.addFile(ctx, r, file) }
	return sql.Environment{Now: now, AddFile: addFile, Database: func() *pgcatalog.Database { return s.catalog(r) }, Columns: func(p plan.Plan) ([]string, error) {
		resolved, err := s.db.analyze(p.In(s.zone), r.schema)
		if err != nil {
			return nil, err
		}
		return resolved.Columns.Names(), nil
	}}
}

// reading returns the relations with what the session's transaction has written to them.
func (s *Session) reading(r *relations) *relations {
	if s.txn == nil || len(s.txn.held) == 0 {
		return r
	}
	own := *r
	own.txn = s.txn
	return &own
}

// run calls do, which carries out a statement, if the session may.
func (s *Session) run(ctx context.Context, statement sql.Statement, do func(context.Context) (*Result, error)) (result *Result, err error) {
	if s.group.isOpen && s.txn == nil {
		s.begin()
	}
	if err = s.permit(statement); err == nil {
		result, err = s.governed(ctx, do)
	}
	if t := s.txn; t != nil && !t.begun && fault.Is(err, fault.InTransaction) {
		result, err = s.runAfterCommit(ctx, do)
	}
	if err != nil {
		s.Fail()
		return nil, err
	}
	result.Zone = s.zone
	return result, nil
}

var errAborted = fault.New(fault.Aborted, "current transaction is aborted, commands ignored until end of transaction block")

func (s *Session) permit(statement sql.Statement) error {
	effect, t := sql.EffectOf(statement), s.txn
	switch {
	case t != nil && t.failed && effect != sql.Ends:
		return new(*errAborted)
	case effect >= sql.Writes && s.readOnly():
		return fault.New(fault.ReadOnly, "cannot write in a read-only session or transaction")
	case effect == sql.Defines && t != nil:
		return refused("this statement cannot run inside a transaction block")
	}
	return nil
}
