//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var smallDisk = flag.String("small-disk", "", "a directory on a file system of about 200 MB, which TestFullDisk fills")

func TestFullDisk(t *testing.T) {
	if *smallDisk == "" {
		t.Skip("needs -small-disk; mview's tests fill a simulated one")
	}
	root, err := os.MkdirTemp(*smallDisk, "weir") //nolint:usetesting // it must be on that disk
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(root)) })
	dir, ballast, l := filepath.Join(root, "db"), filepath.Join(root, "ballast"), new(ledger)
	fill := func() {
		file, err := os.Create(ballast)
		for block := make([]byte, 1<<20); err == nil; {
			_, err = file.Write(block)
		}
		if check(t, file.Close()); !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
	}
	var s *server
	awaitHealth := func(want int, text string) {
		t.Helper()
		for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
			status, body, err := s.fetch(t, "GET", "healthz", "", http.Header{})
			if check(t, err); status == want && strings.Contains(body, text) {
				return
			} else if time.Since(start) > time.Minute {
				t.Fatalf("/healthz still gives %d %s", status, body)
			}
		}
	}
	catchUp := func() {
		for client, found := range audit(t, s, l.counts(), l.counts()) {
			l.acknowledged[client].Store(found)
		}
	}
	weir(t, 0, "", "sql", "--data", dir, "-c", ledgerViews)
	s = serve(t, dir)

	t.Log("something else fills the disk, under load")
	for _, restart := range []bool{false, true, false, true} {
		wait := l.load(t, s)
		l.await(t, 20)
		fill()
		awaitHealth(http.StatusServiceUnavailable, "53100")
		s.must(t, "SELECT * FROM overall")
		if restart {
			t.Log("after SIGTERM:", s.stop())
			wait()
			weir(t, 0, "backed up", "backup", "--data", dir, t.TempDir())
			check(t, os.Remove(ballast))
			s = serve(t, dir)
		} else {
			time.Sleep(time.Second)
			check(t, os.Remove(ballast))
			awaitHealth(http.StatusOK, "ok")
			fill() // to end the clients whose commit was waiting
			awaitHealth(http.StatusServiceUnavailable, "53100")
			check(t, os.Truncate(ballast, sizeOf(t, ballast)-4<<20))
			for _, err := range wait() {
				if !strings.Contains(err.Error(), "53100") {
					t.Error(err)
				}
			}
			check(t, os.Remove(ballast))
			awaitHealth(http.StatusOK, "ok")
		}
		catchUp()
	}

	t.Log("weir fills it")
	s.must(t, "CREATE SOURCE s (k BIGINT, noise FLOAT8); CREATE MATERIALIZED VIEW bulky AS SELECT k, sum(noise) AS noise FROM s GROUP BY k")
	const step = 100_000
	rows := 0
	for ; ; rows += step {
		if _, err = s.query(t, fmt.Sprintf("INSERT INTO s SELECT i * i, sqrt(i) FROM generate_series(%d::bigint, %d) AS g (i)", rows, rows+step-1)); err != nil {
			break
		}
	}
	if got := s.must(t, "SELECT count(*) FROM bulky"); !strings.Contains(err.Error(), "53100") || got != fmt.Sprint(rows) {
		t.Fatalf("it has %s rows of %d, after %v", got, rows, err)
	}
	s.kill(t)
	s = serve(t, dir)
	full := available(t, root)
	s.must(t, "DROP MATERIALIZED VIEW bulky")
	for start := time.Now(); available(t, root) < full+int64(rows)*4; time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("DROP gave no room back")
		}
	}
	awaitHealth(http.StatusOK, "ok")
	t.Logf("%d rows left %d MiB free, and DROP %d MiB", rows, full>>20, available(t, root)>>20)
	catchUp()
	check(t, s.stop())
	weir(t, 0, "no damage", "check", "--data", dir)
}

func sizeOf(t *testing.T, path string) int64 {
	info, err := os.Stat(path)
	check(t, err)
	return info.Size()
}

func available(t *testing.T, dir string) int64 {
	usage, err := vfs.Default.GetDiskUsage(dir)
	check(t, err)
	return int64(usage.AvailBytes)
}
