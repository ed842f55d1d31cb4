package pgwire_test

import (
	"crypto/tls"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// Each of these checks gives the same messages on PostgreSQL, where the integration tests run it too.
var conformanceChecks = map[string]func(*raw){
	"command tags":      checkCommandTags,
	"unused parameters": checkUnusedParameters,
	"zero bytes":        checkZeroBytes,
	"savepoints":        checkPortalsAfterSavepoints,
	"POSIX time zones":  checkPOSIXTimeZones,
}

func TestConformance(t *testing.T) {
	for name, run := range conformanceChecks {
		t.Run(name, func(t *testing.T) { run(start(t).raw()) })
	}
}

func checkCommandTags(r *raw) {
	for _, c := range [][2]string{
		{"CREATE TABLE tagged (a INT PRIMARY KEY)", "CREATE_TABLE"},
		{"INSERT INTO tagged VALUES (1), (2)", "INSERT_0_2"},
		{"INSERT INTO tagged VALUES (2), (3) ON CONFLICT DO NOTHING", "INSERT_0_1"},
		{"UPDATE tagged SET a = a + 10 WHERE a > 1", "UPDATE_2"},
		{"CREATE TABLE copied AS SELECT * FROM tagged", "SELECT_3"},
		{"CREATE TABLE IF NOT EXISTS copied AS SELECT 1 AS a", "CREATE_TABLE_AS"},
		{"COPY copied TO STDOUT", "COPY_3"},
		{"TABLE copied", "SELECT_3"},
		{"VALUES (1)", "SELECT_1"},
		{"EXPLAIN SELECT 1", "EXPLAIN"},
		{"DELETE FROM tagged WHERE a = 1", "DELETE_1"},
		{"TRUNCATE tagged", "TRUNCATE_TABLE"},
		{"ALTER TABLE tagged ADD COLUMN b INT", "ALTER_TABLE"},
		{"ALTER TABLE tagged RENAME COLUMN b TO c", "ALTER_TABLE"},
		{"ALTER TABLE IF EXISTS missing RENAME TO other", "ALTER_TABLE"},
		{"CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM tagged; ALTER MATERIALIZED VIEW counted RENAME TO renamed", "ALTER_MATERIALIZED_VIEW"},
		{"DROP MATERIALIZED VIEW renamed", "DROP_MATERIALIZED_VIEW"},
		{"DROP TABLE tagged, copied", "DROP_TABLE"},
		{"SET TIME ZONE 'UTC'", "SET"},
		{"SHOW timezone", "SHOW"},
		{"SHOW ALL", "SHOW"},
		{"RESET ALL", "RESET"},
		{"DEALLOCATE ALL", "DEALLOCATE_ALL"},
		{"DISCARD ALL", "DISCARD_ALL"},
		{"START TRANSACTION", "START_TRANSACTION"},
		{"SAVEPOINT a", "SAVEPOINT"},
		{"ROLLBACK TO a", "ROLLBACK"},
		{"RELEASE a", "RELEASE"},
		{"END", "COMMIT"},
		{"BEGIN", "BEGIN"},
		{"ABORT", "ROLLBACK"},
	} {
		statement, expected := c[0], c[1]
		r.query(statement)
		previous, message := "", r.next()
		for message != "Ready(I)" && message != "Ready(T)" && message != "closed" {
			if message != "ParameterStatus" {
				previous = message
			}
			message = r.next()
		}
		if previous != expected {
			r.t.Errorf("%s: got %s, expected %s", statement, previous, expected)
		}
	}
}

func checkUnusedParameters(r *raw) {
	execute := &pgproto3.Execute{}
	declare := func(query string, oids ...uint32) *pgproto3.Parse {
		return &pgproto3.Parse{Query: query, ParameterOIDs: oids}
	}
	bind := &pgproto3.Bind{Parameters: [][]byte{[]byte("1"), []byte("2"), []byte("3")}}
	r.send(declare("SELECT $2::int", pgtype.Int4OID, 0, pgtype.TextOID), bind, execute, finish).expect("ParseComplete BindComplete [2] SELECT_1 Ready(I)")
	r.send(declare("SELECT $2::int"), finish).expect("ERROR(42P18) Ready(I)")
	r.send(declare("SELECT 1", 0), finish).expect("ERROR(42P18) Ready(I)")
}

func checkZeroBytes(r *raw) {
	bindValue := func(format int16) *pgproto3.Bind {
		return &pgproto3.Bind{ParameterFormatCodes: []int16{format}, Parameters: [][]byte{[]byte("a\x00b")}}
	}
	execute := &pgproto3.Execute{}
	for _, format := range []int16{pgproto3.TextFormat, pgproto3.BinaryFormat} {
		r.send(parse("", "SELECT $1::text"), bindValue(format), execute, finish).expect("ParseComplete ERROR(22021) Ready(I)")
	}
	r.send(parse("", "SELECT $1::bytea"), bindValue(pgproto3.BinaryFormat), execute, finish).expect(`ParseComplete BindComplete [\x610062] SELECT_1 Ready(I)`)
}

func checkPortalsAfterSavepoints(r *raw) {
	bindPortal := func(name string) {
		r.send(&pgproto3.Bind{DestinationPortal: name, PreparedStatement: "series"}, finish).expect("BindComplete Ready(T)")
	}
	fetchRow := func(name string) *raw { return r.send(&pgproto3.Execute{Portal: name, MaxRows: 1}, finish) }
	r.query("BEGIN").send(parse("series", "SELECT * FROM generate_series(1, 5)"), finish).until("ParseComplete").expect("Ready(T)")
	bindPortal("before")
	r.query("SAVEPOINT a").until("Ready(T)")
	bindPortal("released")
	r.query("RELEASE a; SAVEPOINT b").until("Ready(T)")
	bindPortal("after")
	fetchRow("before").expect("[1] PortalSuspended Ready(T)")
	fetchRow("after").expect("[1] PortalSuspended Ready(T)")
	r.query("SAVEPOINT c; ROLLBACK TO c").until("Ready(T)")
	fetchRow("after").expect("[2] PortalSuspended Ready(T)")
	r.query("ROLLBACK TO b").until("Ready(T)")
	fetchRow("before").expect("[2] PortalSuspended Ready(T)")
	fetchRow("released").expect("[1] PortalSuspended Ready(T)")
	fetchRow("after").expect("ERROR(34000) Ready(E)")
}

func checkPOSIXTimeZones(r *raw) {
	for zone, expected := range map[string]string{"GMT-08:00": "[GMT-08:00,08]", "gmt+3:30": "[GMT+3:30,20]", "UTC3": "[UTC3,21]", "<+05>-5": "[<+05>-5,05]"} {
		r.query("SET TIME ZONE '" + zone + "'").until("Ready(I)")
		r.query("SELECT current_setting('timezone'), to_char('2024-01-01 00:00Z'::timestamptz, 'HH24')").expect("RowDescription " + expected + " SELECT_1 Ready(I)")
	}
	r.query("SET TIME ZONE 'GMT+0800'").expect("ERROR(22023) Ready(I)")
}

func TestPOSIXTimeZoneAtStartup(t *testing.T) {
	conn := start(t).connect("timezone=GMT-08:00")
	equal(t, conn.PgConn().ParameterStatus("TimeZone"), "GMT-08:00")
	equal(t, text(t, conn, "RESET timezone; SELECT '2024-01-01 00:00Z'::timestamptz"), "2024-01-01 08:00:00+08")
}

func TestDirectTLSRequiresALPN(t *testing.T) {
	s := startGuarded(t)
	config, err := pgx.ParseConfig(s.dsn("sslmode=require"))
	check(t, err)
	for protocol, expected := range map[string]string{"postgresql": "AuthenticationSASL", "": "closed"} {
		tlsConfig := config.TLSConfig.Clone()
		tlsConfig.NextProtos = nil
		if protocol != "" {
			tlsConfig.NextProtos = []string{protocol}
		}
		socket := tls.Client(s.dial().socket, tlsConfig)
		check(t, socket.Handshake())
		r := &raw{t, socket, pgproto3.NewFrontend(socket, socket)}
		r.Send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "weir"}})
		_ = r.Flush() // The server may have closed the connection already.
		r.expect(expected)
	}
}
