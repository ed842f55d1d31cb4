package parquet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/connector/parquet"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

func TestMain(m *testing.M) { linktest.Main(m, parquet.Connector()) }

const spend = `CREATE TABLE spend (customer_id BIGINT PRIMARY KEY, total BIGINT);
	INSERT INTO spend VALUES (1, 1), (2, 2), (3, 3), (4, 4);`

// checkCurrent runs the documented query.
func checkCurrent(t *testing.T, db *mview.DB, dir string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/connectors/parquet.md")
	linktest.Check(t, err)
	_, query, _ := strings.Cut(string(page), "## The current rows")
	_, query, _ = strings.Cut(query, "```sql")
	query, _, _ = strings.Cut(query, ";")
	linktest.Expect(t, db, strings.ReplaceAll(query, "/srv/lake/spend", dir)+" ORDER BY 1", linktest.Lines(t, db, "SELECT * FROM spend ORDER BY 1")...)
}

func TestNewSnapshotDropsOldRows(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	sink := fmt.Sprintf("CREATE SINK spend_out FROM spend WITH (connector = 'parquet', path = '%s'); FLUSH;", dir)
	db := linktest.Open(t, "", spend+sink+"DELETE FROM spend WHERE customer_id = 1; UPDATE spend SET total = NULL WHERE customer_id = 2")
	checkCurrent(t, db, dir)
	linktest.Check(t, db.Exec(t.Context(), "DROP SINK spend_out; DELETE FROM spend WHERE customer_id = 3;"+sink))
	checkCurrent(t, db, dir)
}

func TestKills(t *testing.T) {
	dir, data := t.TempDir(), t.TempDir()
	db := linktest.Open(t, data, spend+fmt.Sprintf("CREATE SINK spend_out FROM spend WITH (connector = 'parquet', path = '%s', flush_every = '5ms'); FLUSH", dir))
	linktest.Check(t, db.Close())
	linktest.Kill(t, data, `INSERT INTO spend SELECT max(customer_id) + 1, 0 FROM spend; UPDATE spend SET total = total + 1;
		DELETE FROM spend WHERE total > 20`, 100*time.Millisecond)
	foreign := filepath.Join(dir, "other-0000000000000001-0000000000000001-00000.parquet.ABCDEFGH.tmp")
	for _, draft := range []string{foreign, strings.Replace(foreign, "other", "spend_out", 1)} {
		linktest.Check(t, os.WriteFile(draft, nil, 0o600))
	}
	db = linktest.Open(t, data, "UPDATE spend SET total = 7")
	checkCurrent(t, db, dir)
	linktest.Expect(t, db, "SELECT count(DISTINCT _seq) = max(_seq) - min(_seq) + 1 FROM '"+dir+"/*.parquet'", "t")
	if drafts, _ := filepath.Glob(filepath.Join(dir, "*.tmp")); len(drafts) != 1 || drafts[0] != foreign {
		t.Errorf("temporary files: %q", drafts)
	}
}

func TestLargeSnapshotInOddlyNamedSink(t *testing.T) {
	dir := t.TempDir()
	db := linktest.Open(t, "", "CREATE TABLE t (k BIGINT PRIMARY KEY, s TEXT); INSERT INTO t VALUES (0, repeat('x', 5000))", mview.Files(dir))
	for i := range 13 {
		linktest.Check(t, db.Exec(t.Context(), fmt.Sprintf("INSERT INTO t SELECT k + %d, s FROM t", 1<<i)))
	}
	linktest.Check(t, db.CreateSink(t.Context(), "../out", "t", parquet.Sink{Path: "lake"}.Link()))
	linktest.Expect(t, db, "SELECT count(*), count(DISTINCT k) FROM 'lake/.*.parquet'", "8193|8192")
	if names, _ := os.ReadDir(filepath.Join(dir, "lake")); len(names) < 2 {
		t.Errorf("files: %v", names)
	}
}

func TestRefusals(t *testing.T) {
	db := linktest.Open(t, "", spend+"CREATE TABLE clash (_seq BIGINT PRIMARY KEY)", mview.Files(t.TempDir()))
	for _, c := range []struct {
		view, path string
		code       fault.Code
	}{{"spend", "../out", fault.Denied}, {"spend", "", fault.BadParameter}, {"clash", "out", fault.DuplicateColumn}} {
		if err := db.CreateSink(t.Context(), "s", c.view, parquet.Sink{Path: c.path}.Link()); !fault.Is(err, c.code) {
			t.Errorf("%v: %v", c, err)
		}
	}
}
