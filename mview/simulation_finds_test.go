package mview_test

import (
	"io/fs"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/mview"
)

// These are faults that the simulation has found, each in a form that needs no luck.

func failingWhen(files vfs.FS, fails func(errorfs.Op) bool) mview.Option {
	return mview.On(errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if fails(op) {
			return &fs.PathError{Op: "use", Path: op.Path, Err: syscall.EIO}
		}
		return nil
	})))
}

func TestRepeatOfABatchThatWasLostIsNotAcknowledged(t *testing.T) {
	var broken atomic.Bool
	db, err := mview.Open("", failingWhen(vfs.NewMem(), func(op errorfs.Op) bool { return broken.Load() && strings.HasSuffix(op.Path, ".log") }))
	check(t, err)
	defer db.Close()
	check(t, db.Exec(t.Context(), "CREATE TABLE t (n BIGINT)"))
	broken.Store(true)
	for range 2 {
		if _, err := mview.AppendOnce(t.Context(), db, "t", "id", struct{ N int64 }{1}); codeOf(err) != "58030" {
			t.Errorf("got %v", err)
		}
	}
}

func TestOpeningSurvivesAnErrorAtEachFileOperation(t *testing.T) {
	goroutines, original := runtime.NumGoroutine(), vfs.NewCrashableMem()
	check(t, open(t, "", "CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1), (2)", mview.On(original), mview.Memory(1<<20)).Close())
	// Other operations come in no fixed order, so a count of all could miss a listing.
	failEach(t, original, func(op errorfs.Op) bool { return op.Kind == errorfs.OpList })
	failEach(t, original, func(errorfs.Op) bool { return true })
	expectGoroutines(t, goroutines)
}

func failEach(t *testing.T, original *vfs.MemFS, counts func(errorfs.Op) bool) {
	for at, reached := int32(1), true; reached; at++ {
		var seen atomic.Int32
		files := original.CrashClone(vfs.CrashCloneCfg{})
		db, err := mview.Open("", failingWhen(files, func(op errorfs.Op) bool { return counts(op) && seen.Add(1) == at }), mview.Memory(1<<20))
		if reached = seen.Load() >= at; err == nil {
			err = db.Close()
		}
		if err != nil && codeOf(err) != "58030" {
			t.Errorf("operation %d: %v", at, err)
		}
		db = open(t, "", "", mview.On(files), mview.Memory(1<<20))
		expectRows(t, db, "SELECT sum(n) FROM t", "3")
		check(t, db.Close())
	}
}

func TestManifestIsDurableBeforeItsMarker(t *testing.T) {
	files, markers := vfs.NewCrashableMem(), 0
	open(t, "", "", failingWhen(files, func(op errorfs.Op) bool {
		if _, manifest, is := strings.Cut(op.Path, ".MANIFEST"); is && op.Kind == errorfs.OpCreate {
			_, err := files.CrashClone(vfs.CrashCloneCfg{}).Stat("/MANIFEST" + manifest)
			if markers++; err != nil {
				t.Errorf("as %s is created: %v", op.Path, err)
			}
		}
		return false
	}))
	if markers == 0 {
		t.Error("no marker was created")
	}
}

func TestSinkOutlivesAnErrorInReadingItsPlace(t *testing.T) {
	var broken atomic.Bool
	b, connectors := newBroker()
	// Opening again puts its place in a table, and there is too little memory to cache that.
	files := failingWhen(vfs.NewMem(), func(op errorfs.Op) bool { return broken.Load() && op.Kind == errorfs.OpFileReadAt })
	check(t, open(t, "", "CREATE TABLE t (n INT); CREATE SINK out FROM t WITH (connector = 'memory'); FLUSH", files, connectors).Close())
	db := open(t, "", "", files, connectors, mview.Memory(1<<10))
	broken.Store(true)
	check(t, db.Rename(t.Context(), "t", "u"))
	broken.Store(false)
	check(t, db.Exec(t.Context(), "INSERT INTO u VALUES (7)"))
	_ = db.Flush(t.Context()) // it may hear of the attempt that failed
	check(t, db.Flush(t.Context()))
	b.with(func() {
		if last := b.received[len(b.received)-1]; !strings.HasSuffix(last, " 7") {
			t.Errorf("the sink last sent %q", last)
		}
	})
}
