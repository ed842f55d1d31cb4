package postgres

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/pgvalue"
	"github.com/weir/weir/internal/view"
)

// copyBytes is how much is gathered before it is copied, if no flush comes first.
const copyBytes = 4 << 20

// settings make a commit durable whatever the server's default, and a long wait for a
// lock an error that weir_sinks can show.
const settings = `SET lock_timeout = '30s'; SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'`

// output copies steps into a temporary table, and applies them all at each flush.
type output struct {
	conn    *pgx.Conn
	table   table
	oid     uint32 // 0 until the table exists
	encoder pgvalue.Encoder
	// fileNodes is what getFileNodes returned when the table was found.
	fileNodes string

	// The rest is about the steps since the last flush.
	begun  bool
	unsent []byte
	// deletes has, for the keys deleted, each pattern of NULLs.
	deletes map[string]bool
	// ready is the number of the last whole snapshot, or 0.
	ready int64
}

func openOutput(ctx context.Context, e link.Endpoint) (link.Output, error) {
	to := connection(e)
	t, err := tableOf(e)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, to)
	if err != nil {
		return nil, explain(err)
	}
	o := &output{conn: conn, table: t, deletes: map[string]bool{}, encoder: pgvalue.NewEncoder(slices.Repeat([]bool{true}, len(t.columns)+1), time.UTC)}
	if err := o.prepare(ctx); err != nil {
		o.Close()
		return nil, explain(err)
	}
	return o, nil
}

// prepare rehearses a flush, so that a missing privilege fails CREATE SINK. It leaves a
// missing table for Write to create, as only that can tell a new sink from one that goes on.
func (o *output) prepare(ctx context.Context) error {
	var version int
	err := o.conn.QueryRow(ctx, "SELECT current_setting('server_version_num')::int").Scan(&version)
	if err == nil && version < 15_0000 {
		return fault.New(fault.Unsupported, "the server is PostgreSQL %d, and a key whose NULLs are equal needs 15", version/1_0000)
	} else if err != nil {
		return err
	} else if err := o.find(ctx); err != nil {
		return err
	}
	create := o.table.create()
	if o.oid != 0 {
		create, err = "", o.table.check(ctx, o.conn)
	}
	if err != nil {
		return err
	}
	if err := o.run(ctx, settings, o.table.stage()); err != nil {
		return err
	}
	if err := o.ensureReplicaIdentity(ctx); err != nil {
		return err
	}
	return o.run(ctx, "BEGIN", create, o.table.upsert(), "EXPLAIN "+o.table.sweep(0), "ROLLBACK")
}

func (o *output) find(ctx context.Context) error {
	err := o.conn.QueryRow(ctx, "SELECT coalesce(to_regclass($1)::oid, 0)", o.table.name).Scan(&o.oid)
	if err == nil {
		o.fileNodes, err = o.getFileNodes(ctx)
	}
	return err
}

// run sends some statements in one go.
func (o *output) run(ctx context.Context, statements ...string) error {
	return explain(o.conn.PgConn().Exec(ctx, strings.Join(statements, ";\n")).Close())
}

func (o *output) Write(ctx context.Context, changes link.Changes) error {
	if o.oid == 0 {
		if op := changes.Ops[0]; op != view.Snapshot && op != view.Ready {
			return fault.New(fault.UndefinedRelation, "table %s is gone, with the rows that were sent to it", o.table.name).WithHint("drop the sink and create it again")
		} else if err := o.run(ctx, o.table.create()); err != nil {
			return err
		} else if err := o.find(ctx); err != nil {
			return explain(err)
		}
	}
	gone := column.NewVector(column.Boolean, changes.Rows.Rows)
	rows := &column.Batch{Rows: changes.Rows.Rows, Columns: append(slices.Clip(changes.Rows.Columns), &column.Vector{Type: column.Int64, Ints: changes.Sequence}, gone)}
	var nulls, last []byte
	for row, op := range changes.Ops {
		switch op {
		case view.Ready:
			o.ready = changes.Sequence[row]
			continue
		case view.Delete:
			gone.Ints[row], nulls = 1, o.appendNulls(nulls[:0], rows, row)
			if !bytes.Equal(nulls, last) {
				o.deletes[string(nulls)], last = true, append(last[:0], nulls...)
			}
		}
		if len(o.unsent) == 0 {
			o.unsent = append(o.unsent, format.BinaryHeader...)
		}
		o.unsent = o.encoder.AppendRow(o.unsent, rows, row)
	}
	if len(o.unsent) < copyBytes {
		return nil
	}
	return o.send(ctx)
}

// appendNulls appends a byte for each column of a row's key: 1 if it is NULL.
func (o *output) appendNulls(dst []byte, rows *column.Batch, row int) []byte {
	for _, i := range o.table.key {
		if dst = append(dst, 0); rows.Columns[i].IsNull(row) {
			dst[len(dst)-1] = 1
		}
	}
	return dst
}

// send copies what has been gathered, within the flush's transaction.
func (o *output) send(ctx context.Context) (err error) {
	if !o.begun {
		// A process that was killed may have left a commit on its way. Without the lock, that
		// could bring back a row after this transaction had looked for it to delete it.
		o.begun, err = true, o.run(ctx, "BEGIN", lock(o.oid), "LOCK TABLE "+o.table.name+" IN ROW EXCLUSIVE MODE")
		if err == nil {
			err = o.checkFileNodes(ctx)
		}
	}
	if err == nil && len(o.unsent) > 0 {
		_, err = o.conn.PgConn().CopyFrom(ctx, bytes.NewReader(append(o.unsent, format.BinaryTrailer...)), "COPY "+staging+" FROM STDIN (FORMAT binary)")
	}
	o.unsent = o.unsent[:0]
	return explain(err)
}

func (o *output) Flush(ctx context.Context) error {
	if err := o.send(ctx); err != nil {
		return err
	}
	var statements []string
	for _, nulls := range slices.Sorted(maps.Keys(o.deletes)) {
		statements = append(statements, o.table.remove(nulls))
	}
	if statements = append(statements, o.table.upsert()); o.ready != 0 {
		statements = append(statements, o.table.sweep(o.ready))
	}
	clear(o.deletes)
	o.begun, o.ready = false, 0
	return o.run(ctx, append(statements, "COMMIT")...)
}

func (o *output) FlushEvery() time.Duration { return time.Second }

func (o *output) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return o.conn.Close(ctx)
}
