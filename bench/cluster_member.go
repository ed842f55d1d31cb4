package bench

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/jetstream"
	"github.com/weir/weir/mview"
)

// assignment is the first thing that a member process is sent. Requests follow.
type assignment struct {
	Config         ClusterConfig
	Name, Recipe   string
	Strategy, Part int
}

// request is something for a member process to do.
type request struct {
	Verb verb
	// From and To are the slices to write. Commits of Rows each are for writeCommits.
	From, To, Commits, Rows int
	SQL                     string
	Want                    []int64
}

type verb int

const (
	runScript verb = iota
	expectRow
	writeSlices
	writeCommits
	readCounters
	readView
)

// reply is a member process's answer to a request.
type reply struct {
	Failure string
	// Rows is how many it wrote, and Micros its median commit.
	Rows   int64
	Micros float64
	// The rest are counts since it started.
	Partials, Sent, Received int64
	Leads                    bool
	Reads                    []Read
}

// member is the inside of a member process.
type member struct {
	skewer
	db      *database
	backend *jetstream.Backend
	part    workload
}

// ServeMember is a member process of [ClusterSkew], which talks to it through its standard
// input and output. It returns when the input ends.
func ServeMember(ctx context.Context, in io.Reader, out io.Writer) error {
	requests, replies := gob.NewDecoder(in), gob.NewEncoder(out)
	var a assignment
	if err := requests.Decode(&a); err != nil {
		return err
	}
	m := member{skewer: skewer{trial: &trial{Config: a.Config.Config, ctx: ctx}, slices: a.Config.Slices, batch: a.Config.Batch}}
	var err error
	if m.part, err = m.generate(recipeNamed(m.Seed, a.Recipe), a.Part, Members); err != nil {
		return err
	}
	if m.backend, err = jetstream.Connect(ctx, jetstream.Config{URLs: a.Config.URLs, Name: a.Name}); err != nil {
		return err
	}
	return m.withDatabase("SELECT 1", func(db *database) error {
		m.db = db
		if err := m.awaitShares(); err != nil {
			return err
		}
		for {
			var o request
			if err := requests.Decode(&o); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			r, err := m.obey(o)
			if err != nil {
				r.Failure = err.Error()
			}
			if err := replies.Encode(r); err != nil {
				return err
			}
		}
	}, append(strategies()[a.Strategy].options, mview.Cluster(cluster.Config{Backend: m.backend}))...)
}

func recipeNamed(seed uint64, name string) recipe {
	all := recipes(seed)
	return all[slices.IndexFunc(all, func(r recipe) bool { return r.name == name })]
}

// awaitShares waits until all the members have joined, and hold even parts.
func (m *member) awaitShares() (err error) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		if err = m.db.expect("SELECT count(*), sum(share_count), min(share_count) FROM weir_members", Members, cluster.Shares, cluster.Shares/Members); err == nil {
			return nil
		}
	}
	return fmt.Errorf("the members did not share out the work: %w", err)
}

func (m *member) obey(o request) (r reply, err error) {
	switch o.Verb {
	case runScript:
		err = m.db.Exec(m.ctx, o.SQL)
		runtime.GC() // The garbage of preparing is not the work's.
	case expectRow:
		err = m.db.expect(o.SQL, o.Want...)
	case writeSlices:
		return m.part.write(m.db, o.From, o.To)
	case writeCommits:
		rows := orders{o.Rows, func(int) int64 { return firstDay }, rowNumber, uniform(m.Seed, 2, maxAmount)}
		records, err := rows.dataset().records(o.Rows)
		if err != nil {
			return r, err
		}
		w := workload{source: m.part.source}
		w.commits = append(w.commits, slices.Repeat(records, o.Commits))
		return w.write(m.db, 0, 1)
	case readCounters:
		return m.counters()
	case readView:
		view, err := m.inspect(m.part)
		if err == nil {
			r.Reads, err = view.timeReads(m.db, "members: ")
		}
		return r, err
	}
	return r, err
}

// counters are exact, since a query first waits for the member to apply every commit.
func (m *member) counters() (reply, error) {
	own, err := m.db.query("SELECT partials_in, role FROM weir_members WHERE is_self")
	if err != nil {
		return reply{}, err
	} else if own.Rows == 0 {
		return reply{}, errors.New("it has dropped out of the cluster")
	}
	sent, received := m.backend.Traffic()
	return reply{Partials: own.Columns[0].Ints[0], Leads: own.Columns[1].Strings[0] == "leader", Sent: int64(sent), Received: int64(received)}, nil
}

// write makes the commits of some slices.
func (w workload) write(db *database, from, to int) (r reply, _ error) {
	var micros []float64
	for _, record := range slices.Concat(w.commits[from:to]...) {
		start := time.Now()
		if err := db.AppendArrow(db.ctx, w.source, record); err != nil {
			return r, err
		}
		micros, r.Rows = append(micros, time.Since(start).Seconds()*1e6), r.Rows+record.NumRows()
	}
	if micros != nil {
		r.Micros = quantile(micros, 0.5)
	}
	return r, nil
}
