package dashboard

import (
	"math"
	"time"

	"github.com/weir/weir/mview"
)

// commitSamples is how many of the latest samples the commit latency is taken from.
const commitSamples = 30

// overview is what the page polls for; api.js has its types. Times are in Unix
// milliseconds, and rates are per second, one for each gap between samples.
type overview struct {
	Now       int64      `json:"now"`
	Failure   string     `json:"failure,omitzero"`
	Commits   []float64  `json:"commits"`
	CommitP99 float64    `json:"commitP99,omitzero"`
	Relations []relation `json:"relations"`
}

type relation struct {
	Name         string      `json:"name"`
	Kind         string      `json:"kind"`
	Columns      []field     `json:"columns"`
	Rows         int64       `json:"rows,string"`
	Rates        []float64   `json:"rates"`
	Input        string      `json:"input,omitzero"`
	Key          []string    `json:"key,omitzero"`
	Time         string      `json:"time,omitzero"`
	Distribution []string    `json:"distribution,omitempty"`
	Emit         string      `json:"emit,omitzero"`
	Watermark    *int64      `json:"watermark,omitzero"`
	Late         int64       `json:"late"`
	Rejected     int64       `json:"rejected"`
	Query        string      `json:"query,omitzero"`
	LastRun      *int64      `json:"lastRun,omitzero"`
	NextRun      *int64      `json:"nextRun,omitzero"`
	Failure      string      `json:"failure,omitzero"`
	Nodes        [][]float64 `json:"nodes,omitzero"`
}

type field struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Number bool   `json:"number"`
}

func newOverview(stats mview.Stats, samples []sample, withNodes string) overview {
	o := overview{Now: stats.Now.UnixMilli(), Relations: []relation{}, CommitP99: commitP99(samples[max(0, len(samples)-commitSamples):])}
	o.Commits = rates(samples, func(s *sample) (commits int64) {
		for _, n := range s.commits.Counts {
			commits += int64(n)
		}
		return commits
	})
	for _, s := range stats.Relations {
		r := relation{
			Name: s.Name, Kind: s.Kind, Rows: s.Rows, Input: s.Input, Key: s.Key, Time: s.Time, Distribution: s.DistributionKey, Emit: s.Emit,
			Watermark: millis(s.Watermark), Late: s.LateRows, Rejected: s.RejectedRows,
			Query: s.Query, LastRun: millis(s.LastRun), NextRun: millis(s.NextRun), Failure: s.Failure,
			Rates: rates(samples, func(at *sample) int64 { return at.relations[s.Name].rows }),
		}
		for _, f := range s.Columns {
			r.Columns = append(r.Columns, field{f.Name, f.Type.SQL(), f.Type.IsNumber()})
		}
		for node := 0; s.Name == withNodes && node < len(s.Nodes); node++ {
			r.Nodes = append(r.Nodes, rates(samples, func(at *sample) int64 {
				if nodes := at.relations[s.Name].nodes; node < len(nodes) {
					return nodes[node]
				}
				return 0
			}))
		}
		o.Relations = append(o.Relations, r)
	}
	return o
}

func millis(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.UnixMilli())
}

// rates gives none below zero: a counter falls only if its relation was made anew.
func rates(samples []sample, counter func(*sample) int64) []float64 {
	perSecond := make([]float64, len(samples)-1)
	for i := range perSecond {
		from, to := &samples[i], &samples[i+1]
		rate := float64(max(0, counter(to)-counter(from))) / max(to.at.Sub(from.at), time.Millisecond).Seconds()
		perSecond[i] = math.Round(rate*10) / 10
	}
	return perSecond
}

// commitP99 returns the seconds within which 99 commits in 100 were made, or 0 if
// there were none.
func commitP99(samples []sample) float64 {
	recent, total := samples[len(samples)-1].commits, uint64(0)
	for i, before := range samples[0].commits.Counts {
		recent.Counts[i] -= min(before, recent.Counts[i]) // a new leader counts afresh
		total += recent.Counts[i]
	}
	var within uint64
	for i, n := range recent.Counts {
		if within += n; n > 0 && within*100 >= total*99 {
			return recent.Bound(i).Seconds()
		}
	}
	return 0
}
