package mview_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// The kinds of fault.
const (
	powerCut     = "power cut"
	readError    = "read error"
	writeError   = "write error"
	diskFull     = "full disk"
	diskNearFull = "nearly full disk"
)

// simFault strikes after some file operations of the kind that it can spoil, and spoils
// that one and some more.
type simFault struct {
	kind          string
	after, spoils int
	// thenCut cuts the power as the fault ends.
	thenCut bool
	// kept is the percentage of unsynced data that outlives a cut.
	kept int
}

func newSimFault(random *rand.Rand, within int) simFault {
	f := simFault{kind: powerCut, after: random.IntN(within), kept: pick(random, 0, 0, 30, 80, 100)}
	switch n := random.IntN(100); {
	case n < 30:
		f.kind, f.spoils = pick(random, readError, writeError), pick(random, 1, 1, 3, 1<<30)
	case n < 36:
		f.kind, f.spoils, f.after = diskNearFull, 1+random.IntN(3), f.after/4
	case n < 39:
		f.kind, f.spoils, f.thenCut = diskFull, 1+random.IntN(2), random.IntN(3) == 0
	}
	return f
}

func (f simFault) applies(op errorfs.OpKind) bool {
	switch f.kind {
	case readError:
		return op.ReadOrWrite() == errorfs.OpIsRead
	case writeError:
		return op.ReadOrWrite() == errorfs.OpIsWrite
	case diskFull:
		return op == errorfs.OpCreate || op == errorfs.OpFileWrite || op == errorfs.OpFileWriteAt
	case diskNearFull:
		return op == errorfs.OpGetDiskUsage
	}
	return f.kind == powerCut
}

// simAmbush lies in wait for a phase that is brief or rare, lets it pass some times, and then becomes the fault.
type simAmbush struct {
	simFault
	phase  string
	passes int
}

func newSimAmbush(random *rand.Rand) simAmbush {
	a := simAmbush{simFault: newSimFault(random, 5), phase: pick(random, slices.Sorted(maps.Keys(simPhases))...)}
	switch a.phase {
	case "commit", "backfill", "recovery", "closing": // other faults find these
		a.phase = pick(random, "paging", "compaction", "compaction", "publishing", "sink", "sink")
	}
	switch a.phase {
	case "paging", "compaction", "spill":
		a.after, a.passes = 0, random.IntN(8)
	case "reading pages":
		a.kind, a.after, a.spoils, a.passes = pick(random, readError, readError, powerCut), 0, 1, random.IntN(30)
	}
	return a
}

// simDisk is a file system as one opening of the database sees it.
type simDisk struct {
	vfs.FS
	sim *simulation

	mu     sync.Mutex
	fault  simFault
	begun  bool
	ambush simAmbush
	files  *vfs.MemFS
	struck map[string]bool
	// spoiled counts the operations that a fault has.
	spoiled int
	// After a cut, files is what is left. Every operation fails, and none can reach it.
	cut bool
}

func newSimDisk(s *simulation, files *vfs.MemFS) *simDisk {
	d := &simDisk{sim: s, files: files, struck: map[string]bool{}}
	d.FS = errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if err := d.inject(op); err != nil {
			return &fs.PathError{Op: "use", Path: op.Path, Err: err}
		}
		return nil
	}))
	return d
}

func (d *simDisk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if _, err := d.FS.GetDiskUsage(path); errors.Is(err, syscall.ENOSPC) {
		return vfs.DiskUsage{TotalBytes: 1 << 40, UsedBytes: 1 << 40}, nil
	}
	return vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: 1 << 40}, nil
}

// arm replaces the fault, so the zero one mends the disk.
func (d *simDisk) arm(f simFault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fault, d.begun = f, false; f.kind == "" {
		d.ambush = simAmbush{}
	}
}

func (d *simDisk) inject(op errorfs.Op) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := &d.fault
	if d.ambush.applies(op.Kind) && d.inPhase() {
		if d.ambush.passes--; d.ambush.passes < 0 {
			d.fault, d.begun, d.ambush = d.ambush.simFault, false, simAmbush{}
		}
	}
	switch {
	case d.cut:
		return syscall.EIO
	case !f.applies(op.Kind):
		return nil
	case f.after > 0:
		f.after--
		return nil
	}
	kind := f.kind
	d.spoiled++
	if !d.begun && kind != powerCut {
		d.begun, d.struck[kind] = true, true
		d.landed(kind, op.Path)
	}
	if f.spoils--; kind == powerCut || f.spoils == 0 && f.thenCut {
		d.cutLocked(f.kept, op.Path)
	} else if f.spoils == 0 {
		*f = simFault{}
	}
	if kind == diskFull || kind == diskNearFull {
		return syscall.ENOSPC
	}
	return syscall.EIO
}

func (d *simDisk) inPhase() bool {
	return d.ambush.kind != "" && strings.Contains(d.callers(), simPhases[d.ambush.phase])
}

// callers is quicker than debug.Stack, which would take most of the time.
func (d *simDisk) callers() string {
	var all [48]uintptr
	var names strings.Builder
	for _, pc := range all[:runtime.Callers(0, all[:])] {
		name, known := d.sim.functions[pc]
		if !known {
			if name = runtime.FuncForPC(pc).Name() + "+"; !slices.ContainsFunc(slices.Collect(maps.Values(simPhases)), func(f string) bool { return strings.Contains(name, f) }) {
				name = ""
			}
			d.sim.functions[pc] = name
		}
		names.WriteString(name)
	}
	return names.String()
}

// afterWrite lets an ambush strike between a phase's unsynced writes, which else would reach the disk together.
func (d *simDisk) afterWrite(sync func()) {
	d.mu.Lock()
	ambush, in := d.ambush, d.inPhase()
	if in {
		d.ambush.passes--
	}
	if in = in && ambush.passes <= 0; in {
		d.ambush = simAmbush{}
	}
	if d.mu.Unlock(); in {
		sync()
		d.arm(ambush.simFault)
		sync()
	}
}

func (d *simDisk) cutPower(kept int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.cut {
		d.cutLocked(kept, "")
	}
}

func (d *simDisk) cutLocked(kept int, path string) {
	d.cut, d.struck[powerCut] = true, true
	d.sim.broker.with(func() { d.sim.broker.down = true })
	d.landed(powerCut, path)
	d.files = d.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: rand.New(rand.NewPCG(d.sim.seed, 0))})
}

func (d *simDisk) lieInWait(a simAmbush) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ambush = a
}

func (d *simDisk) strikes() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.spoiled
}

// unheard fails after a cut. A sync that had begun may still succeed, and nobody would hear of it.
func (d *simDisk) unheard() error {
	if d.suffered(powerCut) {
		return errors.New("the power went before the answer")
	}
	return nil
}

// suffered reports whether any of some kinds of fault has struck, or with none any at all.
func (d *simDisk) suffered(kinds ...string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, kind := range kinds {
		if d.struck[kind] {
			return true
		}
	}
	return kinds == nil && len(d.struck) > 0
}

// simPhases gives, for each phase, a function that is under way in it.
var simPhases = map[string]string{
	"commit":        "stream.(*Engine).apply",
	"spill":         "stream.(*Change).spill",
	"paging":        "stream.(*View).page",
	"compaction":    "stream.(*View).compact",
	"backfill":      "mview.(*DB).backfill",
	"run":           "view.(*View).makeRuns",
	"publishing":    "stream.(*View).Publish",
	"drop":          "mview.(*DB).drop",
	"rewrite":       "mview.(*DB).rewrite",
	"delivery":      "mview.(*DB).deliver",
	"recovery":      "mview.Open",
	"closing":       "mview.(*DB).Close",
	"new log":       "pebble/v2.(*DB).rotateWAL",
	"reading pages": "state.(*Pages).Next",
	"sink":          "link.(*Writer).flush",
	"flush":         "pebble/v2.(*DB).flush1",
	"table merge":   "pebble/v2.(*DB).compact1",
}

func allStacks() string {
	var all strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&all, 1) // it fails only if the writer does
	return all.String()
}

// stacks returns those of the simulation's goroutines, but for Pebble's, which labels its own.
func (s *simulation) stacks() string {
	var own strings.Builder
	for stack := range strings.SplitSeq(allStacks(), "\n\n") {
		if strings.Contains(stack, fmt.Sprintf(`"simulation":"%d"`, s.number)) {
			own.WriteString(stack + "\n\n")
		}
	}
	return own.String()
}

// landed counts a fault under each phase that some goroutine is in.
func (d *simDisk) landed(kind, path string) {
	stacks, phases := d.sim.stacks()+d.callers(), []string{"all"}
	for phase, function := range simPhases {
		if strings.Contains(stacks, function+"+") {
			phases = append(phases, phase)
		}
	}
	d.sim.counts.add(kind, phases...)
	d.sim.note("  %s at %q, in %v", kind, path, phases[1:])
}
