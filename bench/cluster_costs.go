package bench

import (
	"errors"
	"math"
	"slices"

	"github.com/prometheus/procfs"
)

// Cost is what commits take from one process, when one member that does not lead makes them
// one at a time. Every member is a holder of a third of the groups, whatever else it is.
type Cost struct {
	// Process is "writer", "leader", "holder", or "servers" for the NATS servers together.
	Process string `json:"process"`
	// Commit is for one of a single partial result. Partial is for each more in it.
	Commit  Usage `json:"commit"`
	Partial Usage `json:"partial"`
}

// Usage is processor time, and the bytes that a member sent to NATS and received from it.
type Usage struct {
	CPUMicros float64 `json:"cpu_micros"`
	Sent      float64 `json:"sent"`
	Received  float64 `json:"received"`
}

// beyond returns what u has more than another, shared among n.
func (u Usage) beyond(other Usage, n int) Usage {
	each := func(a, b float64) float64 { return math.Max(a-b, 0) / float64(n) }
	return Usage{each(u.CPUMicros, other.CPUMicros), each(u.Sent, other.Sent), each(u.Received, other.Received)}
}

// meter returns what some work takes from each member, and last from the servers.
func (s *clusterSkewer) meter(members team, work func() error) ([]Usage, error) {
	before, err := s.usage(members)
	if err == nil {
		err = work()
	}
	if err != nil {
		return nil, err
	}
	used, err := s.usage(members)
	for i := range used {
		used[i] = used[i].beyond(before[i], 1)
	}
	return used, err
}

func (s *clusterSkewer) usage(members team) (all []Usage, _ error) {
	counters, err := members.all(request{Verb: readCounters})
	for i, p := range members {
		all = append(all, Usage{s.cpuMicros(p.command.Process.Pid), float64(counters[i].Sent), float64(counters[i].Received)})
	}
	all = append(all, Usage{})
	for _, server := range s.servers {
		all[Members].CPUMicros += s.cpuMicros(server.Process().Pid)
	}
	return all, err
}

func (s *clusterSkewer) cpuMicros(pid int) float64 {
	process, err := procfs.NewProc(pid)
	var stat procfs.ProcStat
	if err == nil {
		stat, err = process.Stat()
	}
	if err != nil {
		s.note("Processor time is left at 0, as this system does not give it in /proc.")
	}
	return stat.CPUTime() * 1e6
}

// measureCosts compares commits of one row with commits of one row for each customer.
func (s *clusterSkewer) measureCosts(*trial) error {
	commits := min(max(s.Rows/customers, 10), 1000)
	return s.withTeam("customer", twoPhase, func(members team) error {
		roles, err := members.all(request{Verb: readCounters})
		if err != nil {
			return err
		}
		writer, leader := follower(roles), slices.IndexFunc(roles, func(r reply) bool { return r.Leads })
		if leader < 0 {
			return errors.New("the cluster has no leader")
		}
		var used [2][]Usage
		for i, rows := range []int{1, customers} {
			err := members.withView(createSource(s.orders(0).dataset())+hourly, func() (err error) {
				var written reply
				if used[i], err = s.meter(members, func() (err error) {
					written, err = members[writer].do(request{Verb: writeCommits, Commits: commits, Rows: rows})
					return err
				}); err != nil {
					return err
				}
				s.found.Latencies = append(s.found.Latencies, Latency{rows, written.Micros})
				_, err = members[leader].do(request{Verb: expectRow, SQL: "SELECT count(*), sum(n) FROM v", Want: []int64{int64(rows), int64(rows * commits)}})
				return err
			})
			if err != nil {
				return err
			}
		}
		holder := 0 + 1 + 2 - writer - leader
		add := func(process string, i int) {
			s.found.Costs = append(s.found.Costs, Cost{process, used[0][i].beyond(Usage{}, commits), used[1][i].beyond(used[0][i], commits*(customers-1))})
		}
		add("writer", writer)
		add("leader", leader)
		if add("holder", holder); s.servers != nil {
			add("servers", Members)
		}
		return nil
	})
}

// Latency is the median of the commits that [Cost] is taken from.
type Latency struct {
	Partials int     `json:"partials"`
	Micros   float64 `json:"micros"`
}
