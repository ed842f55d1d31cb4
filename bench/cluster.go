package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/weir/weir/internal/cluster/jetstream/natsproc"
)

// Members is how many processes [ClusterSkew] runs the engine in.
const Members = 3

// ClusterConfig is what [ClusterSkew] takes.
type ClusterConfig struct {
	Config
	// Slices and Batch are as in [SkewConfig].
	Slices, Batch int
	// Member is a command, with its arguments, that calls [ServeMember].
	Member []string
	// URLs names NATS servers, separated by commas. If it is empty, the program Server starts three.
	URLs, Server string
}

// ClusterReport is the outcome of [ClusterSkew].
type ClusterReport struct {
	Rows      int              `json:"rows"`
	Batch     int              `json:"batch"`
	Seed      uint64           `json:"seed"`
	Cores     int              `json:"cores"`
	Outcomes  []ClusterOutcome `json:"outcomes"`
	Costs     []Cost           `json:"costs"`
	Latencies []Latency        `json:"latencies"`
	Notes     []string         `json:"notes"`
}

// ClusterOutcome is one workload under one strategy. Its counters are by member.
type ClusterOutcome struct {
	Workload string `json:"workload"`
	Strategy string `json:"strategy"`
	// Load is the rows that a member read plus the Partials that its shares took in.
	Load     Counter `json:"load"`
	Partials Counter `json:"partials"`
	// NetworkBytes is what the members sent to NATS and received from it in one timed run.
	NetworkBytes int64  `json:"network_bytes"`
	Cluster      Speed  `json:"cluster"`
	Embedded     Speed  `json:"embedded"`
	Reads        []Read `json:"reads"`
}

// Speed is that of as many writers as there are [Members].
type Speed struct {
	RowsPerSecond float64 `json:"rows_per_second"`
	// CommitMicros is the median latency of a write, at the median writer.
	CommitMicros float64 `json:"commit_micros"`
	// CPUMicros is the processor time of all the processes. ServerCPUMicros is the NATS servers' part.
	CPUMicros       float64 `json:"cpu_micros"`
	ServerCPUMicros float64 `json:"server_cpu_micros"`
}

type clusterSkewer struct {
	skewer
	config ClusterConfig
	// servers is nil if they were given.
	servers natsproc.Servers
	found   ClusterReport
}

// ClusterSkew is [Skew] across the processes of a cluster, beside the embedded engine.
func ClusterSkew(ctx context.Context, c ClusterConfig) (ClusterReport, error) {
	if err := checkCuts(c.Slices, c.Batch); err != nil {
		return ClusterReport{}, err
	}
	s := &clusterSkewer{skewer: skewer{slices: c.Slices, batch: c.Batch}, config: c}
	report, err := runSuite(ctx, c.Config, func(t *trial) error {
		if s.trial = t; c.URLs == "" {
			program, err := exec.LookPath(c.Server)
			if err != nil {
				return fmt.Errorf("a cluster needs nats-server, or servers that are running: %w", err)
			}
			if program, err = filepath.Abs(program); err != nil {
				return err
			}
			if s.servers, err = natsproc.Start(program, t.Dir, 3, natsproc.Safe); err != nil {
				return err
			}
			defer s.servers.Kill()
			s.config.URLs = s.servers.URLs()
		}
		return t.each(append(s.generated(s.compareStrategies), benchmark{name: "costs", run: s.measureCosts}))
	})
	s.found.Rows, s.found.Batch, s.found.Seed, s.found.Cores, s.found.Notes = c.Rows, c.Batch, c.Seed, report.Cores, report.Notes
	return s.found, err
}

func (s *clusterSkewer) compareStrategies(r recipe) (err error) {
	parts := make([]workload, Members)
	for i := range parts {
		if parts[i], err = s.generate(r, i, Members); err != nil {
			return err
		}
	}
	check := request{Verb: expectRow}
	check.SQL, check.Want = s.answerTo(r)
	for i, strategy := range strategies() {
		o := ClusterOutcome{Workload: r.name, Strategy: strategy.name}
		err := s.withTeam(r.name, i, func(members team) error {
			if err := s.compareSpeeds(&o, members, parts, strategy, check); err != nil {
				return err
			}
			return members.withView(parts[0].script, func() error { return s.watchSlices(&o, members, check) })
		})
		if err != nil {
			return fmt.Errorf("%s: %w", strategy.name, err)
		}
		s.found.Outcomes = append(s.found.Outcomes, o)
	}
	return nil
}

// compareSpeeds has the cluster and the embedded engine take turns at the same commits.
func (s *clusterSkewer) compareSpeeds(o *ClusterOutcome, members team, parts []workload, strategy strategy, check request) error {
	clustered, embedded := make([]Speed, s.Runs), make([]Speed, s.Runs)
	for run := range s.Runs {
		err := members.withView(parts[0].script, func() error {
			used, err := s.meter(members, func() error {
				return clustered[run].measure(s.Rows, func(i int) (reply, error) { return members[i].do(request{Verb: writeSlices, To: s.slices}) })
			})
			if err != nil {
				return err
			}
			o.NetworkBytes, clustered[run].ServerCPUMicros = 0, used[Members].CPUMicros
			for _, u := range used {
				clustered[run].CPUMicros += u.CPUMicros
				o.NetworkBytes += int64(u.Sent + u.Received)
			}
			_, err = members[0].do(check)
			return err
		})
		if err != nil {
			return err
		}
		err = s.withDatabase(parts[0].script, func(db *database) error {
			runtime.GC() // so that little of the processor time is for earlier garbage
			before := s.cpuMicros(os.Getpid())
			if err := embedded[run].measure(s.Rows, func(i int) (reply, error) { return parts[i].write(db, 0, s.slices) }); err != nil {
				return err
			}
			embedded[run].CPUMicros = s.cpuMicros(os.Getpid()) - before
			return db.expect(check.SQL, check.Want...)
		}, strategy.options...)
		if err != nil {
			return fmt.Errorf("embedded: %w", err)
		}
	}
	o.Cluster, o.Embedded = medianSpeed(clustered), medianSpeed(embedded)
	return nil
}

func (s *Speed) measure(rows int, write func(writer int) (reply, error)) (err error) {
	s.RowsPerSecond, err = speed(rows, func() error {
		replies, err := together(write)
		slices.SortFunc(replies, func(a, b reply) int { return cmp.Compare(a.Micros, b.Micros) })
		s.CommitMicros = replies[Members/2].Micros
		return err
	})
	return err
}

func medianSpeed(runs []Speed) Speed {
	slices.SortFunc(runs, func(a, b Speed) int { return cmp.Compare(a.RowsPerSecond, b.RowsPerSecond) })
	return runs[len(runs)/2]
}

// watchSlices keeps the members in step, so that their counters can be read after each slice.
func (s *clusterSkewer) watchSlices(o *ClusterOutcome, members team, check request) error {
	before, err := members.all(request{Verb: readCounters})
	if err != nil {
		return err
	}
	var rows [Members]int64
	for slice := range s.slices {
		written, err := members.all(request{Verb: writeSlices, From: slice, To: slice + 1})
		if err != nil {
			return err
		}
		now, err := members.all(request{Verb: readCounters})
		if err != nil {
			return err
		}
		var load, partials [Members]int64
		for i := range members {
			rows[i] += written[i].Rows
			partials[i] = now[i].Partials - before[i].Partials
			load[i] = rows[i] + partials[i]
		}
		o.Load.observe(load[:])
		o.Partials.observe(partials[:])
	}
	if _, err := members.all(check); err != nil {
		return err
	}
	read, err := members[follower(before)].do(request{Verb: readView})
	o.Reads = read.Reads
	return err
}

// follower returns a member that does not lead, as most in a large cluster do not.
func follower(counters []reply) int {
	return slices.IndexFunc(counters, func(r reply) bool { return !r.Leads })
}
