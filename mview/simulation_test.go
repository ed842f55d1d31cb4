package mview_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

var (
	simCrashes = flag.Int("simulation.crashes", 150, "how many power cuts TestSimulation makes, at least")
	simFirst   = flag.Uint64("simulation.seed", 1, "its first seed")
	simReplay  = flag.Bool("simulation.replay", false, "repeat that seed, in place of going on to the next")
)

const (
	simSteps = 90
	// simPatience is how long a seed may take before it is held to hang.
	simPatience = 3 * time.Minute
)

// TestSimulation drives a database and a model through the same random operations, while
// the disk fails, fills up and loses power. For a long run, and to replay a seed:
//
//	go test ./mview -run Simulation -v -timeout 1h -simulation.crashes 10000
//	go test ./mview -run Simulation -simulation.seed 42 -simulation.replay
//
// A seed fixes the operations, and for each the fault and how many file operations it lets
// pass. It does not fix the order in which goroutines reach the disk, nor which unsynced
// blocks outlive a cut. So a replay repeats the seed, and a failure prints all that happened.
func TestSimulation(t *testing.T) {
	var total simCounts
	goroutines := runtime.NumGoroutine()
	missed := func() (phases []string) {
		for phase := range simPhases {
			if total.of(powerCut, phase) == 0 {
				phases = append(phases, phase)
			}
		}
		return phases
	}
	more := func() bool {
		crashes := total.of(powerCut, "all")
		return !t.Failed() && (crashes < *simCrashes || !*simReplay && crashes < *simCrashes+2000 && missed() != nil)
	}
	var started atomic.Uint64
	var workers sync.WaitGroup
	for range 4 { // as one may be waiting for room
		workers.Go(func() {
			for more() {
				s := &simulation{seed: *simFirst, number: started.Add(1), replicas: map[int]*replica{}, functions: map[uintptr]string{}}
				if !*simReplay {
					s.seed += s.number - 1
				}
				t.Run(fmt.Sprint(s.seed), s.test)
				total.merge(&s.counts)
			}
		})
	}
	workers.Wait()
	expectGoroutines(t, goroutines)
	total.log(t)
	if !t.Failed() && !*simReplay && missed() != nil {
		t.Errorf("no power cut landed in %q", missed())
	}
}

// expectGoroutines waits until there are no more than some.
func expectGoroutines(t *testing.T, goroutines int) {
	for deadline := time.Now().Add(simPatience / 6); runtime.NumGoroutine() > goroutines && !t.Failed(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("goroutines are left:\n%s", allStacks())
		}
	}
}

type simCounts struct {
	mu sync.Mutex
	n  map[string]map[string]int
}

func (c *simCounts) add(kind string, names ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.n == nil {
		c.n = map[string]map[string]int{}
	}
	if c.n[kind] == nil {
		c.n[kind] = map[string]int{}
	}
	for _, name := range names {
		c.n[kind][name]++
	}
}

func (c *simCounts) merge(other *simCounts) {
	for kind, counts := range other.n {
		for name, n := range counts {
			c.add(kind, slices.Repeat([]string{name}, n)...)
		}
	}
}

func (c *simCounts) log(t *testing.T) {
	for _, kind := range slices.Sorted(maps.Keys(c.n)) {
		t.Logf("%s: %v", kind, c.n[kind])
	}
}

func (c *simCounts) of(kind, name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.n[kind][name]
}

// simulation is one run of a seed.
type simulation struct {
	seed, number uint64
	t            *testing.T
	ctx          context.Context
	// faults starts afresh at each step, so that what one draws does not change the next.
	faults *rand.Rand
	// calm says that there are to be no more faults.
	calm   bool
	counts simCounts
	// functions names the places in the code that are of some phase.
	functions map[uintptr]string
	noting    sync.Mutex
	notes     []string

	model *simModel
	now   int64
	disk  *simDisk
	// db is nil if it could not be opened.
	db         *mview.DB
	broker     *broker
	connectors mview.Option
	replicas   map[int]*replica
}

func (s *simulation) note(format string, args ...any) {
	s.noting.Lock()
	defer s.noting.Unlock()
	s.notes = append(s.notes, fmt.Sprintf("%.300s", fmt.Sprintf(format, args...)))
}

func (s *simulation) story() string {
	s.noting.Lock()
	defer s.noting.Unlock()
	return strings.Join(s.notes, "\n")
}

func (s *simulation) check(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatalf("%s\nseed %d: %v", s.story(), s.seed, err)
	}
}

func (s *simulation) test(t *testing.T) {
	s.t, s.ctx = t, t.Context()
	watchdog := time.AfterFunc(simPatience, func() { panic(fmt.Sprintf("%s\nseed %d hangs:\n%s", s.story(), s.seed, allStacks())) })
	defer watchdog.Stop()
	pprof.Do(s.ctx, pprof.Labels("simulation", fmt.Sprint(s.number)), func(context.Context) { s.run() })
}

func (s *simulation) run() {
	s.now = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC).Unix() / 60
	s.model, s.disk = &simModel{now: s.now}, newSimDisk(s, vfs.NewCrashableMem())
	s.broker, s.connectors = newBroker("a", "b")
	script := &simScript{Rand: rand.New(rand.NewPCG(s.seed, 0)), batches: map[int]simOp{}}
	script.keys, script.large = pick(script.Rand, 5, 100, 5000), pick(script.Rand, 300, 300, 300, 2000, 2000, 12000)
	defer s.close() // it is closed already, unless the test has failed
	for step := uint64(1); step <= simSteps; step++ {
		var ops []simOp
		for script.m = s.model; ops == nil; {
			ops = script.next()
		}
		if step == 1 {
			ops = script.restart()
		}
		s.faults = rand.New(rand.NewPCG(s.seed, step))
		s.perform(ops)
	}
	// A last hour shows what is yet to be published. With no faults, closing looks for orphans.
	script.m, s.calm = s.model, true
	s.perform(script.moveClock("restart", simHour, (*simulation).restart))
	s.perform(script.read())
	s.perform(script.follow())
	s.check(s.close())
}

// open opens the database on what the last one has left.
func (s *simulation) open(f simFault) (err error) {
	nodes, memory := 1+s.faults.IntN(4), pick[int64](s.faults, 8<<10, 64<<10, 256<<10, 1<<20, 4<<20)
	s.broker.with(func() { s.broker.down = false })
	s.disk = newSimDisk(s, s.disk.files)
	s.disk.arm(f)
	ambush := newSimAmbush(s.faults)
	s.note("  open with %d nodes and %d bytes, then %v and %v", nodes, memory, f, ambush)
	s.db, err = mview.Open("", mview.On(s.disk), mview.AfterUnsyncedWrites(s.disk.afterWrite),
		s.connectors, mview.ManualClock(simTime(s.now)), mview.Nodes(nodes), mview.Memory(memory))
	if !s.calm {
		s.disk.lieInWait(ambush)
	}
	return err
}

// close returns an error only if no fault excuses it.
func (s *simulation) close() (err error) {
	if s.db == nil {
		return nil
	}
	err, s.db = s.db.Close(), nil
	if s.disk.arm(simFault{}); s.disk.suffered() {
		return s.unexcused(err)
	}
	s.counts.add("checks", "orphans")
	return cmp.Or(err, orphans(s.disk.files))
}

func (s *simulation) restart() error {
	if err := s.close(); err != nil {
		return wrongAnswer{err}
	}
	return s.open(s.maybeFault(3, 120))
}

func (s *simulation) advance() error {
	return s.db.Exec(s.ctx, "ADVANCE CLOCK TO '"+simTime(s.now).Format(time.DateTime)+"'")
}

func (s *simulation) maybeFault(oneIn, within int) simFault {
	if s.calm || s.faults.IntN(oneIn) > 0 {
		return simFault{}
	}
	return newSimFault(s.faults, within)
}

// unexcused returns an error unless it is one that the disk's faults may cause.
func (s *simulation) unexcused(err error) error {
	_, wrong := errors.AsType[wrongAnswer](err)
	switch {
	case wrong:
		return err
	case s.disk.suffered(powerCut),
		fault.Is(err, fault.IO) && s.disk.suffered(readError, writeError),
		fault.Is(err, fault.DiskFull) && s.disk.suffered(diskFull, diskNearFull):
		return nil
	}
	return err
}

// outcome is the model after some of a step's operations, and those that are left.
type outcome struct {
	model *simModel
	left  []simOp
}

// outcomes returns what may come of some operations, if those that are sure take effect.
// The first is that they all do.
func (s *simulation) outcomes(ops []simOp, sure []bool) []outcome {
	all := []outcome{{model: s.model}}
	for i, op := range ops {
		var with, without []outcome
		for _, o := range all {
			after := o.model.clone()
			if op.apply == nil || !op.apply(after) {
				after = o.model
			}
			with, without = append(with, outcome{after, o.left}), append(without, outcome{o.model, append(slices.Clip(o.left), op)})
		}
		if all = with; !sure[i] {
			all = append(all, without...)
		}
	}
	return all
}

func match(got simState, outcomes []outcome) (outcome, error) {
	var hows []string
	for _, o := range outcomes {
		if hows = append(hows, got.differs(o.model.state())); hows[len(hows)-1] == "" {
			return o, nil
		}
	}
	return outcome{}, wrongIf(strings.Join(hows, "\nor "), "the database is in no state that it may be in")
}

// attempt does an operation, and reports whether it was acknowledged or rightly refused.
func (s *simulation) attempt(op simOp) (done bool, err error) {
	if op.do != nil {
		err = op.do(s)
	} else if err = s.db.Exec(s.ctx, op.text); err == nil && op.gradual {
		err = s.db.Exec(s.ctx, "FLUSH")
	}
	if op.apply != nil && !op.apply(s.model.clone()) {
		if err == nil {
			return false, fmt.Errorf("%.100s was not refused", op.text)
		} else if fault.Is(err, fault.DivisionByZero) || fault.Is(err, fault.Unique) {
			s.counts.add("checks", "refusal")
			return true, nil
		}
	}
	if err = cmp.Or(err, s.disk.unheard()); err != nil {
		s.note("  failed: %v", err)
	}
	return err == nil, s.unexcused(err)
}

// perform does some operations at once, and again those that a fault has undone.
func (s *simulation) perform(ops []simOp) {
	for faultOneIn := 2; len(ops) > 0; faultOneIn *= 2 {
		if f := s.maybeFault(faultOneIn, pick(s.faults, 3, 5, 5, 12, 40)); f.kind != "" {
			s.note("next, %v", f)
			s.disk.arm(f)
		}
		s.counts.add("checks", "step")
		before := s.disk.strikes()
		done, errs := make([]bool, len(ops)), make([]error, len(ops)+1)
		var all sync.WaitGroup
		for i, op := range ops {
			s.note("%s", op.text)
			all.Go(func() {
				// A client that hears of no success tries again at once.
				if done[i], errs[i] = s.attempt(op); !done[i] && errs[i] == nil && op.repeatable {
					done[i], errs[i] = s.attempt(op)
				}
			})
		}
		if len(ops) > 1 {
			errs[len(ops)] = s.readMeanwhile(s.outcomes(ops, make([]bool, len(ops))))
		}
		all.Wait()
		s.check(errors.Join(errs...))
		possible := s.outcomes(ops, done)
		o := possible[0]
		if len(possible) > 1 || s.disk.suffered(powerCut) || s.disk.strikes() != before || ops[0].gradual && s.disk.suffered() {
			if !ops[0].gradual {
				s.check(s.readMeanwhile(possible))
			}
			o = s.recover(possible)
		}
		s.model, ops = o.model, o.left
		s.counts.add("checks", slices.Repeat([]string{"undone"}, len(ops))...)
	}
}

// readMeanwhile checks that a read, even of a database that has failed, gives an error or a possible state.
func (s *simulation) readMeanwhile(possible []outcome) error {
	got, err := s.observe()
	if err == nil {
		_, err = match(got, possible)
	}
	return s.unexcused(err)
}

// recover mends the disk, opens the database again if it must, and finds which outcome it has.
func (s *simulation) recover(possible []outcome) outcome {
	for {
		s.disk.arm(simFault{})
		var err error
		if s.db != nil {
			err = s.db.Writable()
		}
		// Whatever was acknowledged on a failing disk must outlive a cut too.
		if !s.calm && !s.onlyFull() && s.faults.IntN(3) == 0 {
			s.disk.cutPower(pick(s.faults, 0, 0, 50, 100))
		}
		if s.db == nil || s.disk.suffered(powerCut) || err != nil && !s.onlyFull() {
			s.check(s.close())
			err = s.open(s.maybeFault(3, 120))
		} else {
			s.counts.add("checks", "carried on")
			err = s.advance()
		}
		var got simState
		strikes := s.disk.strikes()
		if err == nil && s.disk.suffered() {
			s.disk.arm(simFault{})
			err = s.advance()
		}
		if err == nil {
			err = s.db.Exec(s.ctx, "FLUSH")
		}
		if err == nil {
			got, err = s.observe()
		}
		if err == nil {
			err = s.db.Writable()
		}
		if s.check(s.unexcused(err)); err == nil && strikes == s.disk.strikes() && !s.disk.suffered(powerCut) {
			o, err := match(got, possible)
			s.check(err)
			return o
		}
		if s.note("  failed: %v", err); s.onlyFull() {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// onlyFull says that the database must take writes again by itself.
func (s *simulation) onlyFull() bool {
	return !s.disk.suffered(powerCut, readError, writeError)
}
