// Package dashboard is the web page that shows a database at work, and the recent
// history of its counters that the page draws. The page reads rows with plain SQL.
package dashboard

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/mview"
	"github.com/weir/weir/stream"
)

// The history has a sample for each of the last two minutes' seconds.
const (
	sampleEvery = time.Second
	keptSamples = 121
)

//go:embed index.html assets
var files embed.FS

// Assets serves the page at /, and what it needs under /assets/.
func Assets() http.Handler { return http.FileServerFS(files) }

// Dashboard keeps the history, and serves it as JSON.
type Dashboard struct {
	db *mview.DB

	mu sync.Mutex
	// samples is replaced, never changed.
	samples []sample
}

// sample is the counters at one moment.
type sample struct {
	at        time.Time
	commits   stream.Latencies
	relations map[string]counters
}

type counters struct {
	rows  int64
	nodes []int64
}

// New returns a dashboard whose history starts now.
func New(db *mview.DB) *Dashboard {
	d := &Dashboard{db: db}
	stats, _ := db.LeaderStats(context.Background()) // With none, the history starts from zero.
	d.record(time.Now(), stats)
	return d
}

// Watch adds to the history until ctx ends.
func (d *Dashboard) Watch(ctx context.Context) {
	for ticks := time.Tick(sampleEvery); ; {
		select {
		case <-ticks:
			if stats, err := d.db.LeaderStats(ctx); err == nil {
				d.record(time.Now(), stats)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (d *Dashboard) record(at time.Time, stats mview.Stats) {
	s := sample{at: at, commits: stats.Commits, relations: make(map[string]counters, len(stats.Relations))}
	for _, r := range stats.Relations {
		c := counters{r.Rows, make([]int64, len(r.Nodes))}
		for node, load := range r.Nodes {
			c.nodes[node] = load.Rows + load.Partials
		}
		s.relations[r.Name] = c
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.samples = slices.Concat(d.samples[max(0, len(d.samples)+1-keptSamples):], []sample{s})
}

// ServeHTTP gives the overview, with the load on each node for the relation that the
// parameter "nodes" names.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	samples := d.samples
	d.mu.Unlock()
	ctx, cancel := context.WithTimeout(r.Context(), 2*sampleEvery)
	defer cancel()
	stats, err := d.db.LeaderStats(ctx)
	if err != nil {
		stats, err = d.db.Stats(), errors.New("the cluster's leader does not answer")
	}
	o := newOverview(stats, samples, r.URL.Query().Get("nodes"))
	if err := cmp.Or(d.db.Writable(), err); err != nil {
		o.Failure = err.Error()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(o) // only a client that has gone can fail it
}
