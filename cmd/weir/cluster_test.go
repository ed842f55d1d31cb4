//go:build integration && linux

package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/cluster/jetstream/natstest"
)

var recovery = flag.Duration("recovery", 45*time.Second, "the longest that a fault in TestClusterFaults may hold up reads; 10s on a quiet machine")

func until(t *testing.T, what string, so func() bool) {
	t.Helper()
	for began := time.Now(); !so(); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > 90*time.Second || t.Failed() {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type natsServer struct {
	*host
	dir     string
	process *exec.Cmd
}

func (n *natsServer) start(t *testing.T) {
	process := exec.CommandContext(t.Context(), natstest.Program(), "-c", "config")
	process.Dir, process.Stderr, n.process = n.dir, t.Output(), process
	check(t, n.within(process.Start))
	t.Cleanup(func() { _ = process.Wait() })
}

func (n *natsServer) kill(t *testing.T) {
	check(t, n.process.Process.Kill())
	_ = n.process.Wait() // It reports the signal.
}

// member has a host of its own, where its clients are too. So they reach it when it is cut off.
type member struct {
	*host
	dir           string
	running       atomic.Pointer[server]
	reads, writes progress
}

// progress is how some requests have fared since a moment.
type progress struct {
	mu          sync.Mutex
	since, last time.Time
	// longest is the most time between two successes, and fresh counts those of requests that began since.
	longest time.Duration
	fresh   int
}

func (p *progress) restart() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.since, p.last, p.longest, p.fresh = time.Now(), time.Now(), 0, 0
}

func (p *progress) succeeded(began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.longest, p.last = max(p.longest, time.Since(p.last)), time.Now(); began.After(p.since) {
		p.fresh++
	}
}

func (p *progress) report() (longest time.Duration, back bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.longest, p.fresh >= 4 && time.Since(p.last) < time.Second
}

type testCluster struct {
	t       *testing.T
	hub     *host
	servers []*natsServer
	hosts   []*host // the servers'
	members []*member
}

const natsURLs = "nats://10.0.0.1:4222,nats://10.0.0.2:4222,nats://10.0.0.3:4222"

func newCluster(t *testing.T) *testCluster {
	c := &testCluster{t: t, hub: newSwitch(t)}
	for i := range 3 {
		n := &natsServer{host: c.hub.plug(t, 1+i), dir: t.TempDir()}
		check(t, os.WriteFile(filepath.Join(n.dir, "config"), fmt.Appendf(nil, `server_name: %q, listen: "%[1]s:4222", log_file: log
			cluster { name: test, listen: "%[1]s:6222", routes: ["nats://10.0.0.1:6222", "nats://10.0.0.2:6222", "nats://10.0.0.3:6222"] }
			%s`, n.address, natstest.Safe), 0o600))
		n.start(t)
		c.servers, c.hosts = append(c.servers, n), append(c.hosts, n.host)
	}
	for i := range 4 {
		c.members = append(c.members, &member{host: c.hub.plug(t, 11+i), dir: t.TempDir()})
	}
	return c
}

func (c *testCluster) start(members ...*member) {
	started := make([]*server, len(members))
	for i, m := range members {
		check(c.t, m.within(func() error {
			started[i] = launch(c.t, m.dir, "--cluster="+natsURLs, "--cluster-snapshot=4MiB")
			return nil
		}))
		started[i].dial, started[i].client = m.dial, &http.Client{Transport: &http.Transport{DialContext: m.dial}}
	}
	for i, m := range members {
		started[i].opened(c.t)
		m.running.Store(started[i])
	}
}

func (c *testCluster) kill(m *member) { m.running.Swap(nil).kill(c.t) }

func (c *testCluster) without(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(other *member) bool { return other == m })
}

// with returns a member that has a role.
func (c *testCluster) with(role string) (found *member) {
	until(c.t, "there is a "+role, func() bool {
		return slices.ContainsFunc(c.members, func(m *member) bool {
			found = m
			return m.running.Load().must(c.t, "SELECT role FROM weir_members WHERE is_self") == role
		})
	})
	return found
}

// log returns what NATS says of the cluster's log, and the server that leads it.
func (c *testCluster) log() (info *jetstream.StreamInfo, leader *natsServer) {
	conn, err := nats.Connect(natsURLs, nats.SetCustomDialer(c.hub))
	check(c.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(c.t, err)
	until(c.t, "the log has three current replicas", func() bool {
		stream, err := js.Stream(c.t.Context(), "weir_log")
		if err != nil {
			return false
		}
		info = stream.CachedInfo()
		return info.Cluster.Leader != "" && !slices.ContainsFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
	})
	return info, c.servers[slices.IndexFunc(c.servers, func(n *natsServer) bool { return n.address == info.Cluster.Leader })]
}

// spread waits until just some members hold the shares, evenly, and returns the holder of each.
func (c *testCluster) spread(members []*member) map[string]string {
	holders := map[string]string{}
	until(c.t, "the shares are spread evenly", func() bool {
		text, err := members[0].running.Load().query(c.t, "SELECT name, shares FROM weir_members")
		rows, total, even := strings.Split(text, "] ["), 0, true
		clear(holders)
		for _, row := range rows {
			name, list, _ := strings.Cut(row, " ")
			shares := strings.Split(list, ",")
			total, even = total+len(shares), even && len(shares) >= 32/len(members)
			for _, share := range shares {
				holders[share] = name
			}
		}
		return err == nil && even && len(rows) == len(members) && total == 32 && len(holders) == 32
	})
	return holders
}

// endure does something, waits until some members read and write again, and checks how long
// that held up the reads of any.
func (c *testCluster) endure(what string, members []*member, do func()) {
	c.t.Helper()
	for _, m := range members {
		m.reads.restart()
		m.writes.restart()
	}
	began := time.Now()
	do()
	var reads, writes time.Duration
	until(c.t, "all is well after this: "+what, func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool {
			r, reading := m.reads.report()
			w, writing := m.writes.report()
			reads, writes = max(reads, r), max(writes, w)
			return !reading || !writing
		})
	})
	c.t.Logf("%-48s reads stopped for %4.1f s, writes for %4.1f s%s", what, reads.Seconds(), writes.Seconds(), c.elections(began))
	if reads > *recovery {
		c.t.Cleanup(func() { c.t.Errorf("%s: reads stopped for %v", what, reads) }) // The other faults are still tried.
	}
}

var elected = regexp.MustCompile(`\] (\S+ \S+) \[INF\] .*(?:new stream leader for 'WEIR > (\w+)|Self is new JetStream cluster (metadata) leader)`)

// elections says how long after a moment JetStream had its new leaders, which weir can only wait for.
func (c *testCluster) elections(since time.Time) (text string) {
	for _, n := range c.servers {
		log, err := os.ReadFile(filepath.Join(n.dir, "log"))
		check(c.t, err)
		for _, match := range elected.FindAllStringSubmatch(string(log), -1) {
			if at, err := time.ParseInLocation("2006/01/02 15:04:05", match[1], time.Local); err == nil && at.After(since) {
				text += fmt.Sprintf("; %s elected at %.1f s", match[2]+match[3], at.Sub(since).Seconds())
			}
		}
	}
	return text
}

// survive is endure for a fault, after which just those members are to have shares.
func (c *testCluster) survive(what string, members []*member, do func()) {
	c.t.Helper()
	c.endure(what, members, func() { do(); c.spread(members) })
}

// rejoin is endure for a member's return, which is not to hold up the others.
func (c *testCluster) rejoin(what string, m *member, do func()) {
	c.t.Helper()
	c.endure(what, c.without(m), func() { do(); c.spread(c.members) })
}

func (c *testCluster) awaitHealth(m *member, want int) {
	until(c.t, fmt.Sprint("/healthz gives ", want), func() bool {
		status, _, err := m.running.Load().fetch(c.t, "GET", "healthz", "", nil)
		return err == nil && status == want
	})
}

// load has clients at each member that is running, and a subscriber at one or another.
func (c *testCluster) load(model *model) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var clients, subscriber sync.WaitGroup
	c.t.Cleanup(func() { clients.Wait(); subscriber.Wait() })
	subscriber.Go(func() {
		for i := 0; c.t.Context().Err() == nil; i++ {
			if s := c.members[i%len(c.members)].running.Load(); s != nil {
				_ = model.follow(s) // It goes on from its cursor.
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	until(c.t, "the subscriber is ready", func() (ready bool) {
		model.locked(func() { ready = model.cursor != "" })
		return ready
	})
	repeat := func(m *member, p *progress, request func(*server) error) {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
				if s, began := m.running.Load(), time.Now(); s != nil && request(s) == nil {
					p.succeeded(began)
				}
			}
		})
	}
	for _, m := range c.members {
		repeat(m, &m.reads, model.read)
		repeat(m, new(progress), model.readOne)
		repeat(m, &m.writes, model.write)
		repeat(m, &m.writes, model.write)
	}
	return func() { cancel(); clients.Wait() }
}

func TestClusterFaults(t *testing.T) {
	c := newCluster(t)
	all := c.members
	c.start(all[:2]...)
	before := c.spread(all[:2])
	all[0].running.Load().must(t, clusterViews)
	model := &model{t: t, seen: map[int]bool{}, refused: map[int]error{}, outcomes: map[string]int{}, followed: map[int]bool{}}
	stop := c.load(model)
	c.survive("no fault", all[:2], func() {})

	c.endure("two members join two", all[:2], func() { c.start(all[2:]...) })
	moved := 0
	for share, holder := range c.spread(all) {
		if holder != before[share] {
			moved++
		}
	}
	if moved != 16 {
		t.Errorf("%d shares moved, where half would do", moved)
	}
	until(t, "the log has been trimmed", func() bool { info, _ := c.log(); return info.State.FirstSeq > 1 })

	for _, role := range []string{"follower", "leader"} {
		m := c.with(role)
		c.survive("a "+role+" is killed", c.without(m), func() { c.kill(m) })
		back := "it starts again"
		if role == "follower" {
			back += " with an empty disk"
			check(t, os.RemoveAll(m.dir))
		}
		c.rejoin(back, m, func() { c.start(m) })

		m = c.with(role)
		process := m.running.Load().Process
		c.survive("a "+role+" is paused", c.without(m), func() { check(t, process.Signal(syscall.SIGSTOP)) })
		c.rejoin("it goes on", m, func() { check(t, process.Signal(syscall.SIGCONT)) })
	}

	var mend func()
	m := c.with("leader")
	c.survive("the leader is cut off", c.without(m), func() { mend = m.cut(t, c.hosts...) })
	c.awaitHealth(m, http.StatusServiceUnavailable)
	c.rejoin("it is connected again", m, mend)
	c.awaitHealth(m, http.StatusOK)

	_, n := c.log()
	c.survive("the log's NATS server is killed", all, func() { n.kill(t) })
	c.survive("it starts again", all, func() { n.start(t); _, n = c.log() })
	c.survive("the log's NATS server is cut off from its peers", all, func() { mend = n.cut(t, c.hosts...) })
	c.survive("it is connected again", all, mend)

	// With no majority no member is healthy. Then everything is killed, and starts again.
	c.servers[0].kill(t)
	c.servers[1].kill(t)
	for _, m := range all {
		c.awaitHealth(m, http.StatusServiceUnavailable)
	}
	c.servers[2].kill(t)
	for _, m := range all {
		c.kill(m)
	}
	for _, n := range c.servers {
		n.start(t)
	}
	c.start(all...)
	c.survive("everything has started again", all, func() {})
	stop()
	model.settle(all[0].running.Load())
}
