package mview_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

func TestRestoredCopyCatchesUpAndStartsItsReadersAgain(t *testing.T) {
	t.Parallel()
	b, connector := newBroker("only")
	b.send("only", "2030-01-01 10:00:00,1")
	dest := t.TempDir()
	db := open(t, t.TempDir(), `CREATE SOURCE s (at TIMESTAMPTZ, n BIGINT) WITH (connector = 'memory');
		CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM s;
		CREATE SINK out FROM total WITH (connector = 'memory'); FLUSH`, connector)
	var cursor string
	for change, err := range mview.Subscribe[struct{ N int64 }](t.Context(), db, "total", "") {
		if check(t, err); change.Cursor != "" {
			cursor = change.Cursor
			break
		}
	}
	check(t, db.Backup(t.Context(), dest))
	for range 3 {
		b.send("only", "2030-01-01 10:00:00,2")
		check(t, db.Flush(t.Context()))
	}
	check(t, db.Close())
	sent := slices.Clone(b.received)

	db = open(t, dest, "FLUSH", connector)
	expectRows(t, db, "SELECT n FROM total", "7")
	expectRows(t, db, "SELECT state FROM weir_sinks", "paused")
	if len(b.received) != len(sent) || len(db.Notices()) != 1 {
		t.Fatalf("after opening the copy, the sink has received %v, and the notices are %q", b.received, db.Notices())
	}
	check(t, db.Exec(t.Context(), "ALTER SINK out RESUME; FLUSH"))
	for _, err := range mview.Subscribe[struct{ N int64 }](t.Context(), db, "total", cursor) {
		if !fault.Is(err, fault.TooOld) {
			t.Fatalf("the original's cursor gave %v", err)
		}
	}
	check(t, db.Close())
	var op string
	var before, after int64
	_, err := fmt.Sscan(sent[len(sent)-1], &op, &before)
	check(t, err)
	_, err = fmt.Sscan(b.received[len(sent)], &op, &after)
	if check(t, err); op != "snapshot" || after <= before {
		t.Errorf("the sink received %v", b.received)
	}
}

func TestURLIsNotALocalPath(t *testing.T) {
	closedDirectory, workingDirectory := t.TempDir(), t.TempDir()
	check(t, open(t, closedDirectory, "").Close())
	db := open(t, t.TempDir(), "CREATE TABLE t (n INT)")
	t.Chdir(workingDirectory)
	const url = "s3://bucket/data"
	_, openError := mview.Open(url)
	for name, err := range map[string]error{
		"Open":         openError,
		"Check":        mview.Check(t.Context(), url),
		"DB.Backup":    db.Backup(t.Context(), url),
		"Backup to":    mview.Backup(t.Context(), closedDirectory, url),
		"Backup from":  mview.Backup(t.Context(), url, "copy"),
		"COPY TO":      db.Exec(t.Context(), "COPY t TO '"+url+".csv'"),
		"COPY FROM":    db.Exec(t.Context(), "COPY t FROM '"+url+".csv'"),
		"COPY pattern": db.Exec(t.Context(), "COPY t FROM '"+url+"/*.csv'"),
		"SELECT":       db.Exec(t.Context(), "SELECT * FROM '"+url+".csv'"),
	} {
		t.Run(name, func(t *testing.T) { expectFault(t, err, fault.Unsupported, `URL scheme "s3"`) })
	}
	created, err := os.ReadDir(workingDirectory)
	if err != nil || len(created) > 0 {
		t.Errorf("the working directory has %v, error %v", created, err)
	}
}
