package mview_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/local"
	"github.com/weir/weir/mview"
)

// simCluster is the members of a simulation, and what goes wrong with them.
type simCluster struct {
	*simulation
	shared        *local.Cluster
	snapshotBytes int64
	// clock is where a new member's starts.
	clock atomic.Int64
	// striking counts the faults that are under way, and troubles those that have begun or ended.
	striking sync.WaitGroup
	troubles atomic.Int64

	mu   sync.Mutex
	dice *rand.Rand
	// up are the members that are open, and down the disks of those that are not.
	up   []*simMember
	down []*vfs.MemFS
	trap simTrap
}

// simTrap lets some requests of one kind to the backend pass, and then strikes whoever makes the next.
type simTrap struct {
	request, fault string
	passes         int
	lasts          time.Duration
}

var (
	simRequests = []string{"append", "append", "appended", "appended", "call", "call", "call", "stage", "staged", "barrier", "load", "save", "entry", "entry"}
	simTroubles = []string{"cut", "cut", "pause", "crash", "crash", "close", "wipe", "lost acknowledgement", "full disk"}
)

// simMember is one process: its backend, its disk and its database.
type simMember struct {
	*local.Member
	cluster *simCluster
	files   *vfs.MemFS
	full    atomic.Bool
	db      *mview.DB
}

type fillingDisk struct {
	vfs.FS
	full *atomic.Bool
}

func (d fillingDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{TotalBytes: 1 << 40, UsedBytes: 1 << 40}, nil
	}
	return vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: 1 << 40}, nil
}

func (c *simCluster) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// start opens a member, on the disk of one that is down if there is any.
func (c *simCluster) start() error {
	m := &simMember{Member: c.shared.Join(), cluster: c, files: vfs.NewCrashableMem()}
	var nodes int
	var memory int64
	c.with(func() {
		if nodes, memory = 1+c.dice.IntN(3), pick[int64](c.dice, 64<<10, 1<<20, 64<<20, 64<<20); len(c.down) > 0 {
			m.files, c.down = c.down[0], c.down[1:]
		}
	})
	c.note("  %s starts with %d bytes", m.Address(), memory)
	db, err := mview.Open("", mview.On(fillingDisk{m.files, &m.full}), c.connectors, mview.ManualClock(simTime(c.clock.Load())),
		mview.Nodes(nodes), mview.Memory(memory), mview.Cluster(cluster.Config{Backend: m, SnapshotBytes: c.snapshotBytes}))
	c.with(func() {
		if m.db = db; err == nil {
			c.up = append(c.up, m)
		} else {
			c.down = append(c.down, m.files)
		}
	})
	return err
}

// stop ends a member in one of three ways. One that is still opening goes on, and a crash leaves a copy of its disk.
func (c *simCluster) stop(m *simMember, how string) {
	files, open := m.files, false
	if how == "crash" {
		m.Cut()
		files = files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * int(c.troubles.Load()%3), RNG: rand.New(rand.NewPCG(c.seed, 0))})
	}
	c.with(func() {
		open = slices.Contains(c.up, m)
		c.up = slices.DeleteFunc(c.up, func(other *simMember) bool { return other == m })
	})
	if !open {
		m.Heal()
	} else if err := m.db.Close(); err != nil {
		c.t.Errorf("closing %s: %v", m.Address(), err)
	}
	if how != "wipe" && (open || how == "crash") {
		c.with(func() { c.down = append(c.down, files) })
	}
}

// anyMember returns one that is open, or was a moment ago, or nil.
func (c *simCluster) anyMember() (m *simMember) {
	c.with(func() {
		if len(c.up) > 0 {
			m = pick(c.dice, c.up...)
		}
	})
	return m
}

// reached springs the trap, if it is for this request.
func (m *simMember) reached(request string) {
	c := m.cluster
	var trap simTrap
	c.with(func() {
		if c.trap.request != request {
			return
		} else if c.trap.passes--; c.trap.passes < 0 {
			trap, c.trap = c.trap, simTrap{}
			c.striking.Add(1)
		}
	})
	if trap.fault == "" {
		return
	}
	c.troubles.Add(1)
	c.note("  %s of %s at %s, for %v", trap.fault, m.Address(), request, trap.lasts)
	c.counts.add("faults", trap.fault)
	c.counts.add("struck at", request)
	strike := func() {
		defer c.striking.Done()
		switch trap.fault {
		case "cut", "pause":
			time.Sleep(trap.lasts)
			m.Heal()
		case "full disk":
			m.full.Store(true)
			time.Sleep(trap.lasts)
			m.full.Store(false)
		case "crash", "close", "wipe":
			c.stop(m, trap.fault)
		}
	}
	switch trap.fault {
	case "lost acknowledgement":
		m.LoseNextAck()
	case "cut", "pause", "crash":
		m.Cut()
	}
	if trap.fault == "pause" {
		strike() // and then the request goes ahead, as if nothing had happened
	} else {
		go strike()
	}
}

func (m *simMember) Append(ctx context.Context, after uint64, record []byte) error {
	m.reached("append")
	defer m.reached("appended")
	return m.Member.Append(ctx, after, record)
}

func (m *simMember) Stage(ctx context.Context, share int, data []byte) (uint64, error) {
	m.reached("stage")
	return m.Member.Stage(ctx, share, data)
}

func (m *simMember) Mark(ctx context.Context, barrier string) (uint64, error) {
	m.reached("barrier")
	return m.Member.Mark(ctx, barrier)
}

func (m *simMember) Staged(ctx context.Context, position uint64) ([]byte, error) {
	m.reached("staged")
	return m.Member.Staged(ctx, position)
}

func (m *simMember) Follow(ctx context.Context, after uint64, visit func(cluster.Entry) error) error {
	return m.Member.Follow(ctx, after, func(e cluster.Entry) error {
		m.reached("entry")
		return visit(e)
	})
}

func (m *simMember) Call(ctx context.Context, address string) (cluster.Call, error) {
	m.reached("call")
	return m.Member.Call(ctx, address)
}

func (m *simMember) Save(ctx context.Context, name string, position uint64, data io.Reader) error {
	m.reached("save")
	return m.Member.Save(ctx, name, position, data)
}

// Load now and then gives a snapshot that breaks off.
func (m *simMember) Load(ctx context.Context, name string) (uint64, io.ReadCloser, error) {
	m.reached("load")
	position, data, err := m.Member.Load(ctx, name)
	c, oneIn := m.cluster, 100
	if name == "common" {
		oneIn = 3
		c.counts.add("checks", "restore")
	}
	c.with(func() {
		if err == nil && c.dice.IntN(oneIn) == 0 {
			data = io.NopCloser(io.MultiReader(io.LimitReader(data, c.dice.Int64N(1000)), brokenOff(name)))
		}
	})
	return position, data, err
}

type brokenOff string

func (name brokenOff) Read([]byte) (int, error) { return 0, fmt.Errorf("%s broke off", string(name)) }
