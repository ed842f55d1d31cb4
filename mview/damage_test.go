package mview_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/mview"
)

var everyByte = flag.Bool("every-byte", false, "have TestDamage damage every byte, and not a sample")

// image is the files of a store, by name.
type image map[string][]byte

func imageOf(t *testing.T, dir string) image {
	entries, err := os.ReadDir(filepath.Join(dir, "state"))
	check(t, err)
	files := image{}
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(dir, "state", entry.Name())); err == nil {
			files[entry.Name()] = content
		}
	}
	return files
}

func (files image) writeTo(t *testing.T, dir string) {
	check(t, errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "state"), 0o700)))
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, "state", name), content, 0o600))
	}
}

// stillImageOf is what a kill would leave of an open store.
func stillImageOf(t *testing.T, dir string) image {
	for {
		files := imageOf(t, dir)
		if time.Sleep(50 * time.Millisecond); maps.EqualFunc(files, imageOf(t, dir), bytes.Equal) {
			return files
		}
	}
}

var damageOptions = []mview.Option{mview.Memory(4 << 20), mview.Nodes(1), mview.ManualClock(time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC))}

// smallStore returns a store with tables, a log, pages, journals and batch ids, in each
// state that a process can leave it in.
func smallStore(t *testing.T) map[string]image {
	dir := t.TempDir()
	db := open(t, dir, `CREATE TABLE t (at TIMESTAMPTZ, k INT PRIMARY KEY);
		CREATE MATERIALIZED VIEW v AS SELECT window_start, sum(k) AS k FROM TUMBLE(t, at, 1h) GROUP BY window_start EMIT EVERY 1h;
		INSERT INTO t VALUES ('2030-01-01 00:10', 1), ('2030-01-01 01:10', 2);
		CREATE CQ q BEGIN SELECT sum(k) AS k INTO sums FROM t GROUP BY TIME(1h) END;
		ADVANCE CLOCK TO '2030-01-01 02:00'`, mview.ManualClock(time.Date(2030, 1, 1, 1, 30, 0, 0, time.UTC)))
	check(t, db.Close())
	db = open(t, dir, "INSERT INTO t VALUES ('2030-01-01 00:20', 3); DELETE FROM t WHERE k = 2", damageOptions...)
	_, err := mview.AppendOnce(t.Context(), db, "t", "id", damageRow)
	check(t, err)
	killed := stillImageOf(t, dir)
	check(t, db.Close())
	return map[string]image{"killed": killed, "closed": imageOf(t, dir)}
}

var damageRow = struct {
	At time.Time
	K  int32
}{time.Date(2030, 1, 1, 2, 0, 0, 0, time.UTC), 4}

// answer opens a store, and asks for all that is in it.
func answer(t *testing.T, dir string) (_ string, err error) {
	db, err := mview.Open(dir, damageOptions...)
	if err != nil {
		return "", err
	}
	defer db.Close()
	var all []string
	for _, query := range []string{"SELECT * FROM t ORDER BY k", "SELECT * FROM v ORDER BY 1", "SELECT * FROM sums ORDER BY 1", "SELECT * FROM weir_cq_runs"} {
		result, err := db.Query(t.Context(), query)
		if err != nil {
			return "", err
		}
		rows, err := coltest.Lines(result.Batches())
		if all = append(all, rows...); err != nil {
			return "", err
		}
	}
	applied, err := mview.AppendOnce(t.Context(), db, "t", "id", damageRow)
	return fmt.Sprint(all, applied), err
}

// damages gives what may become of a file; nil is its loss.
func damages(content []byte, random *rand.Rand) func(func(string, []byte) bool) {
	return func(yield func(string, []byte) bool) {
		yield("missing", nil)
		if len(content) == 0 {
			return
		}
		for _, length := range []int{0, random.IntN(len(content)), len(content) - 1} {
			yield(fmt.Sprint("cut to ", length), content[:length])
		}
		positions := random.Perm(len(content))
		if !*everyByte {
			positions = positions[:min(len(positions), 5)]
		}
		for _, at := range positions {
			changed := bytes.Clone(content)
			changed[at] ^= byte(1 + random.IntN(255))
			yield(fmt.Sprintf("byte %d set to %d", at, changed[at]), changed)
		}
	}
}

func TestDamage(t *testing.T) {
	t.Parallel()
	for how, whole := range smallStore(t) {
		t.Run(how, func(t *testing.T) {
			dir, random := filepath.Join(t.TempDir(), "db"), rand.New(rand.NewPCG(1, 2))
			whole.writeTo(t, dir)
			if check(t, mview.Check(t.Context(), dir)); !maps.EqualFunc(whole, imageOf(t, dir), bytes.Equal) {
				t.Error("checking changed the files")
			}
			want, err := answer(t, dir)
			check(t, err)
			for _, name := range slices.Sorted(maps.Keys(whole)) {
				var refused, right int
				for damage, content := range damages(whole[name], random) {
					files := maps.Clone(whole)
					if files[name] = content; content == nil {
						delete(files, name)
					}
					files.writeTo(t, dir)
					found := mview.Check(t.Context(), dir)
					got, err := answer(t, dir)
					switch _, coded := errors.AsType[*mview.Error](err); {
					case err == nil && got != want:
						t.Errorf("%s, %s: got %s, want %s", name, damage, got, want)
					case err == nil:
						right++
						continue
					case !coded || found == nil:
						t.Errorf("%s, %s: the check gave %v, and opening %v", name, damage, found, err)
					case !strings.HasPrefix(name, "marker") && !strings.Contains(found.Error(), strings.TrimSuffix(name, ".sst")):
						t.Errorf("%s, %s: the check does not name it: %v", name, damage, found)
					}
					// The attempt has destroyed nothing.
					refused++
					check(t, os.WriteFile(filepath.Join(dir, "state", name), whole[name], 0o600))
					if got, err := answer(t, dir); got != want || err != nil {
						t.Errorf("%s, %s, and then repaired: got %s, %v", name, damage, got, err)
					}
				}
				t.Logf("%s (%d bytes): %d errors, %d right answers", name, len(whole[name]), refused, right)
			}
		})
	}
}
