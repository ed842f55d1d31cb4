package mview_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/local"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

var clusterSeeds = flag.Uint64("cluster.seeds", 3, "how many seeds TestClusterAgainstTheModel runs")

// TestClusterAgainstTheModel sends the operations of [TestSimulation] through any members,
// while those are cut off, paused, crashed, closed, wiped and added. For a long run:
//
//	go test ./mview -run ClusterAgainst -v -timeout 1h -cluster.seeds 500
//
// It takes -simulation.seed and -simulation.replay too.
func TestClusterAgainstTheModel(t *testing.T) {
	var total simCounts
	for n := range *clusterSeeds {
		if n > 0 && testing.Short() {
			break
		}
		s := &simulation{seed: *simFirst + n, replicas: map[int]*replica{}}
		if *simReplay {
			s.seed = *simFirst
		}
		watchdog := time.AfterFunc(simPatience, func() { panic(fmt.Sprintf("%s\nseed %d hangs:\n%s", s.story(), s.seed, allStacks())) })
		t.Run(fmt.Sprint(s.seed), func(t *testing.T) { synctest.Test(t, (&simCluster{simulation: s}).run) })
		watchdog.Stop()
		total.merge(&s.counts)
	}
	total.log(t)
}

func (c *simCluster) run(t *testing.T) {
	c.t, c.ctx, c.dice = t, t.Context(), rand.New(rand.NewPCG(c.seed, 1))
	c.now = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC).Unix() / 60
	c.model, c.disk = &simModel{now: c.now}, new(simDisk)
	c.broker, c.connectors = newBroker("a", "b")
	c.broker.slow = 100 * time.Millisecond
	script := &simScript{Rand: rand.New(rand.NewPCG(c.seed, 0)), batches: map[int]simOp{}}
	script.keys, script.large = pick(script.Rand, 5, 5, 100, 1000), pick(script.Rand, 300, 300, 2000)
	c.shared, c.snapshotBytes = local.New(local.MaxBytes(pick(script.Rand, 8<<10, 1<<20))), pick[int64](script.Rand, 64<<10, 512<<10)
	defer c.stopAll()
	for step := range uint64(simSteps) {
		var ops []simOp
		for script.m = c.model; ops == nil || strings.HasPrefix(ops[0].text, "pad"); {
			ops = script.next()
		}
		c.faults = rand.New(rand.NewPCG(c.seed, 2+step))
		c.perform(ops)
	}
	script.m, c.calm = c.model, true
	c.perform(script.moveClock("advance", simHour, (*simulation).advance))
	c.perform(script.follow())
	c.perform(script.read())
	time.Sleep(10 * time.Second)
	eventually(t, c.anyMember().db, "SELECT sum(share_count), max(share_count) - min(share_count) <= 1, count(*) FILTER (WHERE role = 'leader') FROM weir_members", "32|t|1")
}

func (c *simCluster) stopAll() {
	c.disarm()
	for m := c.anyMember(); m != nil; m = c.anyMember() {
		c.stop(m, "close")
	}
}

// disarm waits for any fault to end.
func (c *simCluster) disarm() {
	c.with(func() { c.trap = simTrap{} })
	c.striking.Wait()
}

// restock has at least some members open.
func (c *simCluster) restock(least int) {
	c.clock.Store(c.model.now)
	for {
		var up int
		if c.with(func() { up = len(c.up) }); up >= least {
			return
		}
		troubles := c.troubles.Load()
		if err := c.start(); troubles == c.troubles.Load() {
			c.check(err)
		}
	}
}

// perform does some operations at once, and again those that were not done.
func (c *simCluster) perform(ops []simOp) {
	for faultOneIn := 2; len(ops) > 0; faultOneIn *= 2 {
		c.counts.add("checks", "step")
		troubles, random := c.troubles.Load(), c.faults
		if strings.HasPrefix(ops[0].text, "restart") {
			c.stopAll()
			ops[0].apply(c.model)
			c.now, ops[0].do, ops[0].apply = c.model.now, (*simulation).advance, nil
		}
		if !c.calm && random.IntN(faultOneIn) == 0 {
			c.with(func() {
				c.trap = simTrap{pick(random, simRequests...), pick(random, simTroubles...), pick(random, 0, 0, 0, 1, 2, 5),
					pick(random, 10*time.Millisecond, time.Second, 5*time.Second, 12*time.Second, 12*time.Second, 40*time.Second)}
			})
		}
		c.restock(pick(random, 1, 2, 2, 2, 3, 3, 3, 4))
		time.Sleep(pick(random, 0, 0, 0, 600*time.Millisecond, 2*time.Second)) // for snapshots and moves
		errs := c.attemptAll(ops)
		c.disarm()
		c.restock(1)
		troubled := troubles != c.troubles.Load()

		// An error that does not say otherwise promises that nothing was done.
		var tried, undone []simOp
		var sure []bool
		for i, err := range errs {
			if err != nil {
				c.note("  failed: %v", err)
				c.check(excuse(err, troubled))
			}
			if i >= len(ops) {
				continue
			} else if unknown := fault.Is(err, fault.OutcomeUnknown); err == nil || unknown && !ops[i].gradual {
				tried, sure = append(tried, ops[i]), append(sure, err == nil)
			} else if ops[i].gradual && (ops[i].do != nil || unknown || errors.Is(err, errUnflushed)) {
				tried, sure = append(tried, ops[i]), append(sure, ops[i].do != nil)
			} else {
				undone = append(undone, ops[i])
			}
		}
		possible := c.outcomes(tried, sure)
		o := possible[0]
		if troubled {
			o = c.recover(ops, errs, possible)
		}
		c.model, ops = o.model, slices.Concat(o.left, undone)
		c.counts.add("checks", slices.Repeat([]string{"undone"}, len(ops))...)
	}
}

var errUnflushed = errors.New("the statement was done, but not the FLUSH after it")

// excuse returns an error unless it is one that a fault may cause.
func excuse(err error, troubled bool) error {
	if _, wrong := errors.AsType[wrongAnswer](err); !wrong && troubled &&
		(cluster.Passing(err) || errors.Is(err, mview.ErrClosed) || fault.Is(err, fault.OutcomeUnknown) || fault.Is(err, fault.DiskFull)) {
		return nil
	}
	return err
}

// client is the simulation as one who uses some member has it.
func (c *simCluster) client() *simulation {
	db := c.db
	if m := c.anyMember(); m != nil {
		db = m.db
	}
	return &simulation{ctx: c.ctx, model: c.model, db: db}
}

// attemptAll returns the error of each operation, and then that of a read which runs meanwhile.
func (c *simCluster) attemptAll(ops []simOp) []error {
	errs := make([]error, len(ops)+1)
	c.db = c.client().db
	var all sync.WaitGroup
	for i, op := range ops {
		c.note("%s", op.text)
		s := c.simulation
		if i > 0 {
			s = c.client()
		}
		other := c.client()
		all.Go(func() {
			if !op.repeatable {
				errs[i] = c.attemptOne(s, op)
				return
			}
			// The same batch goes through two members at once.
			twin := make(chan error)
			go func() { twin <- c.attemptOne(other, op) }()
			first, second := c.attemptOne(s, op), <-twin
			if errs[i] = first; first != nil && (second == nil || fault.Is(second, fault.OutcomeUnknown)) || excuse(second, true) != nil {
				errs[i] = second
			}
		})
	}
	errs[len(ops)] = c.readDuring(ops)
	all.Wait()
	return errs
}

func (c *simCluster) attemptOne(s *simulation, op simOp) (err error) {
	if op.do != nil {
		err = op.do(s)
	} else if err = s.db.Exec(s.ctx, op.text); err == nil && op.gradual {
		if err = s.db.Exec(s.ctx, "FLUSH"); err != nil {
			return errors.Join(err, errUnflushed)
		}
	}
	if op.apply != nil && !op.apply(s.model.clone()) {
		if err == nil {
			return fmt.Errorf("%.100s was not refused", op.text)
		} else if fault.Is(err, fault.DivisionByZero) || fault.Is(err, fault.Unique) {
			c.counts.add("checks", "refusal")
			return nil
		}
	}
	return err
}

// readDuring reads in one query the relations that outlast some operations, which must all be as of one commit.
func (c *simCluster) readDuring(ops []simOp) error {
	if ops[0].gradual {
		return nil
	}
	var states []simState
	for _, o := range c.outcomes(ops, make([]bool, len(ops))) {
		states = append(states, o.model.state())
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(states[0].rows)), func(name string) bool {
		return slices.ContainsFunc(states, func(s simState) bool { _, has := s.rows[name]; return !has })
	})
	got, err := c.client().rowsOf(names, "")
	if err != nil {
		return err
	}
	c.counts.add("checks", "read at one commit")
	var hows []string
	for _, want := range states {
		maps.DeleteFunc(want.rows, func(name string, _ []simRow) bool { return !slices.Contains(names, name) })
		if hows = append(hows, simState{got, want.facts}.differs(want)); hows[len(hows)-1] == "" {
			return nil
		}
	}
	return wrongIf(strings.Join(hows, "\nor "), "a read meanwhile is of no commit")
}

// recover finds which outcome the cluster has, now that the fault is over. It must serve again by then.
func (c *simCluster) recover(ops []simOp, errs []error, possible []outcome) outcome {
	c.counts.add(readError, "all") // a history may lapse
	if errors.Join(errs[:len(ops)]...) != nil {
		time.Sleep(10 * time.Second) // for what a member was still doing for a client that had gone
	}
	c.db = c.anyMember().db
	c.check(c.advance())
	c.check(c.db.Exec(c.ctx, "FLUSH"))
	got, err := c.observe()
	c.check(err)
	o, err := match(got, possible)
	c.check(err)
	return o
}
