package state

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pagesOf(t *testing.T, s *Store, view ViewID, run uint64, from string) (blocks []string) {
	snapshot := s.Snapshot()
	pages := must(snapshot.Pages(view))
	pages.SkipTo(run, []byte(from))
	for {
		_, block, err := pages.Next()
		if check(t, err); block == nil {
			check(t, errors.Join(pages.Close(), snapshot.Close()))
			return blocks
		}
		blocks = append(blocks, string(block))
	}
}

func TestPowerCutKeepsCommitsAndDropsOrphans(t *testing.T) {
	files := vfs.NewCrashableMem()
	s := must(OpenOn(files, "", 8<<20))
	defer s.Close()
	named := Run{ID: 1, Segment: -3, First: -70, Last: -50, Groups: 2}
	b := s.NewBatch(0)
	b.PutPage(7, 1, []byte("b"), []byte("a-b"))
	b.PutPage(7, 1, []byte("d"), []byte("c-d"))
	b.PutPage(7, 2, []byte("z"), []byte("orphan"))
	b.PutPage(8, 2, []byte("z"), []byte("another view's"))
	check(t, b.Write())
	b = s.NewBatch(0)
	b.Name(7, named)
	b.Log(7, 1, []byte("trimmed"))
	b.Log(7, 2, []byte("kept"))
	b.Trim(7, 1)
	check(t, b.Commit())

	after := must(OpenOn(files.CrashClone(vfs.CrashCloneCfg{}), "", 8<<20))
	defer after.Close()
	if runs := must(after.Runs(7)); !slices.Equal(runs, []Run{named}) {
		t.Errorf("runs: %v", runs)
	}
	var changes []string
	check(t, after.Changes(7, func(sequence uint64, block []byte) error {
		changes = append(changes, fmt.Sprint(sequence, " ", string(block)))
		return nil
	}))
	got := fmt.Sprint(changes, pagesOf(t, after, 7, 1, ""), pagesOf(t, after, 7, 1, "c"), pagesOf(t, after, 7, 2, ""), pagesOf(t, after, 8, 2, ""))
	if want := "[2 kept] [a-b c-d] [c-d] [] [another view's]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, folder)
	check(t, must(Open(dir, 8<<20)).Close())
	check(t, errors.Join(os.Rename(filepath.Join(path, "FORMAT-1"), filepath.Join(path, "FORMAT-99")), os.Remove(filepath.Join(path, "LOCK"))))
	contents := func() (all string) {
		for _, file := range must(os.ReadDir(path)) {
			all += file.Name() + string(must(os.ReadFile(filepath.Join(path, file.Name()))))
		}
		return all
	}
	before := contents()
	if _, err := Open(dir, 8<<20); err == nil || !strings.Contains(err.Error(), "format 99") {
		t.Errorf("got %v", err)
	}
	if contents() != before {
		t.Error("the directory was changed")
	}
}

func TestSecondOpeningIsRefusedUnderAnySpelling(t *testing.T) {
	dir := t.TempDir()
	defer must(Open(dir, 8<<20)).Close()
	t.Chdir(filepath.Dir(dir))
	_, err := Open(filepath.Base(dir), 8<<20)
	if failure, ok := errors.AsType[*fault.Error](err); !ok || failure.Code != fault.InUse {
		t.Errorf("got %v", err)
	}
}

func TestLosingAnyLogIsNoticed(t *testing.T) {
	files := vfs.NewCrashableMem()
	s := must(OpenOn(files, "/", 256<<20))
	defer s.Close()
	for sequence := range uint64(4) {
		b := s.NewBatch(0)
		b.Log(1, sequence, make([]byte, 200<<10))
		check(t, b.Commit())
	}
	logs := slices.DeleteFunc(must(files.List("/")), func(name string) bool { return !strings.HasSuffix(name, ".log") })
	if len(logs) < 2 {
		t.Fatalf("the logs are %v", logs)
	}
	for _, name := range logs {
		killed := files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
		check(t, killed.Remove(name))
		if _, err := OpenOn(killed, "/", 8<<20); !fault.Is(err, fault.Corrupt) {
			t.Errorf("without %s: got %v", name, err)
		}
	}
}

// The block is never touched, so it takes no memory.
func TestBatchPastPebblesLimit(t *testing.T) {
	s := must(Open("", LittleMemory))
	defer s.Close()
	b := s.NewBatch(0)
	b.Record(1, History, 1, make([]byte, maxBatchBytes+64<<20))
	if err := b.Commit(); !fault.Is(err, fault.LimitExceeded) {
		t.Errorf("got %v", err)
	}
}
