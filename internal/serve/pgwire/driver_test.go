package pgwire_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	_ "github.com/jackc/pgx/v5/stdlib"
)

type kinds struct {
	B    bool
	I2   int16
	I4   int32
	I8   int64
	F4   float32
	F8   float64
	N    float64
	S    string
	Raw  []byte
	D    time.Time
	T    pgtype.Time
	TS   time.Time
	TZ   time.Time
	Span pgtype.Interval
}

var (
	moment = time.Date(2024, 2, 29, 12, 30, 1, 123456000, time.UTC)
	sample = kinds{true, -2, 4, 1 << 40, 1.5, 0.1, -1234.56, "it's \\ é\n", []byte{0, 255}, moment.Truncate(24 * time.Hour),
		pgtype.Time{Microseconds: 3600e6 + 1, Valid: true}, moment, moment, pgtype.Interval{Months: 14, Days: -3, Microseconds: 5, Valid: true}}
)

func (k kinds) values() []any {
	return []any{k.B, k.I2, k.I4, k.I8, k.F4, k.F8, k.N, k.S, k.Raw, k.D, k.T, k.TS, k.TZ, k.Span}
}

func wantSample(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	rows, _ := conn.Query(t.Context(), "SELECT * FROM kinds WHERE i8 = $1 AND tz >= $2 AND s = $3 AND n = $4", sample.I8, sample.TZ, sample.S, sample.N)
	got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[kinds])
	check(t, err)
	equal(t, cmp.Diff(sample, got), "")
}

func TestEveryTypeInEveryMode(t *testing.T) {
	const insert = "INSERT INTO kinds VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)"
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			conn := start(t).connect("timezone=Asia/Kolkata default_query_exec_mode=" + mode)
			nulls := make([]any, 14)
			nulls[12] = moment
			for _, row := range [][]any{sample.values(), nulls} {
				tag, err := conn.Exec(t.Context(), insert, row...)
				check(t, err)
				equal(t, tag.String(), "INSERT 0 1")
			}
			wantSample(t, conn)
			equal(t, text(t, conn, "SELECT tz, n, raw FROM kinds WHERE b IS NULL"), "2024-02-29 18:00:01.123456+05:30,,")
		})
	}
}

func TestDeclaredParameters(t *testing.T) {
	conn := start(t).connect("").PgConn()
	for _, c := range []struct {
		oid        uint32
		data, want string
	}{
		{pgtype.UUIDOID, "0123456789abcdef", "30313233-3435-3637-3839-616263646566"},
		{pgtype.JSONBOID, "\x01{}", "{}"},
		{pgtype.OIDOID, "\xff\xff\xff\xff", "4294967295"},
		{pgtype.BPCharOID, "a", "a"},
		{pgtype.NumericOID, "\x00\x02\x00\x00\x00\x00\x00\x01\x00\x01\x13\x88", "1.5"},
	} {
		result := conn.ExecParams(t.Context(), "SELECT $1", [][]byte{[]byte(c.data)}, []uint32{c.oid}, []int16{1}, nil).Read()
		check(t, result.Err)
		equal(t, spell(result.Rows[0]), c.want)
	}
	wantCode(t, conn.ExecParams(t.Context(), "SELECT $1", [][]byte{{1}}, []uint32{pgtype.Int4OID}, []int16{1}, nil).Read().Err, "22P03")
	wantCode(t, conn.ExecParams(t.Context(), "SELECT $1", [][]byte{{1}}, []uint32{pgtype.PointOID}, nil, nil).Read().Err, "0A000")
}

func TestNumericParametersKeepTheirDigits(t *testing.T) {
	conn := start(t).connect("")
	text(t, conn, "CREATE TABLE exact (small NUMERIC(38,30), large NUMERIC(38,0))")
	const small, large = "0.000000000000000000000000000012", "12345678901234567890123456789012345678"
	var a, b pgtype.Numeric
	check(t, errors.Join(a.Scan(small), b.Scan(large)))
	for _, params := range [][]any{{a, b}, {small, large}} {
		_, err := conn.Exec(t.Context(), "INSERT INTO exact VALUES ($1, $2)", params...)
		check(t, err)
	}
	equal(t, text(t, conn, "SELECT DISTINCT * FROM exact"), small+","+large)
}

func TestErrorsNoticesAndSettings(t *testing.T) {
	s := start(t)
	config, err := pgx.ParseConfig(s.dsn(`options='-c application_name=two\\ words --statement-timeout=1h'`))
	check(t, err)
	var notices []string
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices = append(notices, n.Message) }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	check(t, err)
	defer conn.Close(t.Context())
	equal(t, conn.PgConn().ParameterStatus("application_name"), "two words")
	text(t, conn, "SET TIME ZONE 'Europe/Paris'; DROP TABLE IF EXISTS nothing")
	equal(t, conn.PgConn().ParameterStatus("TimeZone"), "Europe/Paris")
	equal(t, len(notices), 1)

	_, err = conn.Exec(t.Context(), "SELECT 'éé'; SELECT 'é', namee FROM items")
	failure := wantCode(t, err, "42703")
	equal(t, failure.Position, 26)
	equal(t, strings.Contains(failure.Hint, "name"), true)
	_, err = conn.Exec(t.Context(), "SELECT 'é', namee FROM items WHERE id = $1", 1)
	equal(t, wantCode(t, err, "42703").Position, 13)

	_, err = pgx.Connect(t.Context(), s.dsn("no_such_setting=1"))
	wantCode(t, err, "42704")
}

func TestWhatIsSentTogetherCommitsTogether(t *testing.T) {
	conn := start(t).connect("")
	batch := func(ids ...int) error {
		var b pgx.Batch
		for _, id := range ids {
			b.Queue("INSERT INTO items VALUES ($1, 'x')", id)
		}
		return conn.SendBatch(t.Context(), &b).Close()
	}
	check(t, batch(1, 2))
	wantCode(t, batch(3, 1, 4), "23505")
	_, err := conn.Exec(t.Context(), "INSERT INTO items VALUES (5, 'x'); SELECT 1 / (id - id) FROM items")
	wantCode(t, err, "22012")
	equal(t, text(t, conn, "SELECT id FROM items ORDER BY id"), "1;2")
	equal(t, text(t, conn, "CREATE TABLE more (n INT); INSERT INTO more VALUES (7); SELECT * FROM more;"), "7")
}

func TestStatementIsPreparedAgainAfterItsTableChanges(t *testing.T) {
	conn := start(t).connect("")
	columns := func() (int, error) {
		rows, _ := conn.Query(t.Context(), "SELECT * FROM items WHERE id = $1", 1)
		n := len(rows.FieldDescriptions())
		rows.Close()
		return n, rows.Err()
	}
	_, err := columns()
	check(t, err)
	text(t, conn, "ALTER TABLE items ADD COLUMN price INT")
	_, err = columns()
	wantCode(t, err, "0A000")
	n, err := columns()
	check(t, err)
	equal(t, n, 3)
}

func TestDatabaseSQL(t *testing.T) {
	db, err := sql.Open("pgx", start(t).dsn(""))
	check(t, err)
	defer db.Close()
	check(t, db.Ping())
	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx, err := db.Begin()
		check(t, err)
		insert, err := tx.Prepare("INSERT INTO orders VALUES ($1, $2, $3)")
		check(t, err)
		for _, amount := range []any{"1.25", 2, 0.5} {
			_, err = insert.Exec(moment, 7, amount)
			check(t, err)
		}
		check(t, end(tx))
	}
	var total string
	check(t, db.QueryRow("SELECT total FROM totals WHERE customer = $1", 7).Scan(&total))
	equal(t, total, "3.75")

	rows, err := db.Query("SELECT n FROM kinds")
	check(t, err)
	defer rows.Close()
	types, err := rows.ColumnTypes()
	check(t, err)
	equal(t, fmt.Sprint(types[0].DecimalSize()), "12 2 true")
}
