package mview_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
	"github.com/weir/weir/state"
)

// pagedStore has views 2 and 3, of which the first has a run of many pages.
func pagedStore(t *testing.T) string {
	dir := t.TempDir()
	check(t, open(t, dir, `CREATE SOURCE s (at TIMESTAMPTZ, k BIGINT);
		CREATE MATERIALIZED VIEW v AS SELECT k, count(*) AS n FROM s GROUP BY k EMIT EVERY 1h;
		CREATE CQ q BEGIN SELECT sum(k) AS k INTO sums FROM s GROUP BY TIME(1h) END;
		INSERT INTO s SELECT now(), i * i FROM generate_series(1::bigint, 20000) AS g (i);
		ADVANCE CLOCK TO '2030-01-01 03:00'`, mview.ManualClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))).Close())
	check(t, open(t, dir, "", damageOptions...).Close()) // which turns the log into a table
	return dir
}

func TestCheckFindsWhatChecksumsCannot(t *testing.T) {
	t.Parallel()
	dir := pagedStore(t)
	whole := imageOf(t, dir)
	check(t, mview.Check(t.Context(), dir))
	store, err := state.OpenToRead(dir)
	check(t, err)
	runs, err := store.Runs(2)
	check(t, err)
	run := runs[0]
	pages, err := store.Pages(2)
	check(t, err)
	pages.SkipTo(run.ID, nil)
	key, page, err := pages.Next()
	key, page = bytes.Clone(key), bytes.Clone(page)
	check(t, errors.Join(err, pages.Close(), store.Close()))

	for want, spoil := range map[string]func(*state.Batch){
		`"v" is damaged: run 1: its pages have 20000 groups`:    func(b *state.Batch) { b.Name(2, state.Run{ID: run.ID, Groups: 20001}) },
		`"v" is damaged: run 1: group 20000 is out of order`:    func(b *state.Batch) { b.PutPage(2, run.ID, []byte{0xff}, page) },
		`"v" is damaged: run 1: the page at group 0 is in`:      func(b *state.Batch) { b.PutPage(2, run.ID, nil, page) },
		`"v" is damaged: run 1: a stored block`:                 func(b *state.Batch) { b.PutPage(2, run.ID, key, page[1:]) },
		`"v" is damaged: logged block 9`:                        func(b *state.Batch) { b.Log(2, 9, page) },
		`"sums" is damaged: journal 'q': row 0 is missing`:      func(b *state.Batch) { b.Forget(3, state.Runs, 9) },
		`"sums" is damaged: its stored progress cannot be read`: func(b *state.Batch) { b.SetMark(3, []byte("{")) },
		`"s" is damaged: unexpected EOF`:                        func(b *state.Batch) { b.SetMark(1, []byte("{")) },
		`"v" is damaged: it reads a relation that is not`:       func(b *state.Batch) { b.Undefine("s") },
		`a stored definition cannot be read`:                    func(b *state.Batch) { b.Define("s", []byte("{")) },
	} {
		whole.writeTo(t, dir)
		store, err := state.Open(dir, 8<<20)
		check(t, err)
		batch := store.NewBatch(0)
		spoil(batch)
		check(t, errors.Join(batch.Commit(), store.Close()))
		if err := mview.Check(t.Context(), dir); !fault.Is(err, fault.Corrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Damage that opening does not come across is found by whatever first reads it.
func TestDamageUnderAnOpenDatabase(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{".sst", ".log"} {
		dir, dest := pagedStore(t), t.TempDir()
		db, err := mview.Open(dir, damageOptions...)
		check(t, err)
		check(t, db.Exec(t.Context(), "INSERT INTO s VALUES (now(), 0)"))
		for name, content := range imageOf(t, dir) {
			if strings.HasSuffix(name, suffix) && len(content) > 0 {
				content[len(content)/2]++
				check(t, os.WriteFile(filepath.Join(dir, "state", name), content, 0o600))
			}
		}
		if err := db.Backup(t.Context(), dest); !fault.Is(err, fault.Corrupt) {
			t.Errorf("%s: the backup gave %v", suffix, err)
		}
		if left, err := os.ReadDir(dest); len(left) > 0 || err != nil {
			t.Errorf("%s: the backup left %v, %v", suffix, left, err)
		}
		if suffix == ".sst" {
			for _, statement := range []string{"SELECT sum(n) FROM v", "INSERT INTO s VALUES (now(), 0)"} {
				if err := db.Exec(t.Context(), statement); !fault.Is(err, fault.Corrupt) || !strings.Contains(fmt.Sprint(err), suffix) {
					t.Errorf("%s: got %v", statement, err)
				}
			}
		}
		if err := db.Close(); (err != nil) != (suffix == ".sst") {
			t.Errorf("%s: closing gave %v", suffix, err)
		}
	}
}
