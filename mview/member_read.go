package mview

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// fragment is part of a query, as it is sent to a member that holds some of its view.
type fragment struct {
	View state.ViewID   `json:"View"`
	Plan *plan.Resolved `json:"Plan"`
	// Draft has, by share, the partial results that the query's transaction has written.
	Draft map[int][][]byte `json:"Draft,omitempty"`
}

// scattering calls run with a query whose scans go to the members that hold their rows.
func (m *membership) scattering(ctx context.Context, q query.Query, run func(query.Query) error) error {
	if m == nil {
		return run(q)
	}
	scatter := m.Scatter(ctx)
	defer scatter.Close()
	q.AtOneCommit, q.Scatter = nil, func(v query.View, p *plan.Resolved, types []column.Type) ([]column.Stream, error) {
		if m.relations.Load().storing(v.State.ID) == nil {
			return nil, fault.New(fault.UndefinedRelation, "view %q was dropped", v.State.Name())
		}
		keys := view.KeysOf(p.Steps()[0].Operator.(plan.ScanOp))
		draft, err := draftOf(v, keys)
		if err != nil {
			return nil, err
		}
		return scatter.Add(v.State.Route(keys), types, func(shares []int) ([]byte, error) {
			f := fragment{v.State.ID, p, map[int][][]byte{}}
			for _, share := range shares {
				if draft[share] != nil {
					f.Draft[share] = draft[share]
				}
			}
			return json.Marshal(f)
		})
	}
	return run(q)
}

func draftOf(v query.View, keys *column.Batch) (blocks map[int][][]byte, err error) {
	if v.Draft == nil {
		return nil, nil
	}
	reading, err := v.State.Read(stream.Request{Change: v.Draft, Keys: keys})
	if err != nil {
		return nil, err
	}
	blocks = map[int][][]byte{}
	var packer pack.Packer
	for i, share := range reading.Nodes {
		err = cmp.Or(err, column.Each(reading.Groups(i), func(b *column.Batch) error {
			blocks[share] = append(blocks[share], packer.Append(nil, b))
			return nil
		}))
	}
	return blocks, cmp.Or(err, reading.Close())
}

func (h memberHost) Open(ctx context.Context, encoded json.RawMessage, shares []int) (column.Stream, func() error, error) {
	var f fragment
	if err := json.Unmarshal(encoded, &f); err != nil {
		return nil, nil, err
	}
	db := h.m.DB
	v := db.relations.Load().storing(f.View)
	if v == nil {
		return nil, nil, cluster.ErrNoView()
	}
	scanned := query.View{View: v.View, SearchDays: -1, Here: shares}
	if len(f.Draft) > 0 {
		scanned.Draft = v.State.Draft(f.Draft)
	}
	return query.Query{
		Plan: f.Plan.Under(db.zones.Zones()), Nodes: db.nodes, Memory: db.memory, Pool: db.queryMemory,
		Relation: func(string) query.Relation { return scanned },
	}.Open(ctx)
}

// leadersViews are the system views of what only the leader has in its memory.
var leadersViews = []string{"weir_views", "weir_nodes", "weir_cqs", "weir_sources", "weir_sinks"}

type systemQuestion struct {
	Name   string `json:"Name"`
	Wanted []int  `json:"Wanted"`
}

var systemMethod cluster.Method[systemQuestion] = "system"

func (m *membership) readSystem(ctx context.Context, r *relations, name string, wanted []int) column.Stream {
	if m == nil || !slices.Contains(leadersViews, name) {
		return r.readSystem(ctx, name, wanted)
	}
	return column.Generate(func(emit func(*column.Batch) error) error {
		types := r.schema[name].Columns.Types()
		rows := column.NewBatch(types)
		err := systemMethod.Ask(ctx, m.Member, func() systemQuestion { return systemQuestion{name, wanted} }, func(c *cluster.Conn) error {
			rows = column.NewBatch(types)
			return column.Each(c.Rows(types), func(b *column.Batch) error { rows.Append(b); return nil })
		})
		return cmp.Or(err, column.Each(rows.Stream(), emit))
	})
}

func (m *membership) answerSystem(ctx context.Context, q systemQuestion, c *cluster.Conn) error {
	return m.use(func() error {
		if r := m.relations.Load(); r.working() {
			return c.SendRows(r.readSystem(ctx, q.Name, q.Wanted))
		}
		return cluster.ErrNotLeader()
	})
}

type subscribeQuestion struct {
	View   state.ViewID `json:"View"`
	Cursor string       `json:"Cursor"`
	Follow bool         `json:"Follow"`
}

var subscribeMethod cluster.Method[subscribeQuestion] = "subscribe"

// subscribe follows a view at the leader, and once past the snapshot goes on at the next.
func (m *membership) subscribe(ctx context.Context, v *openView, cursor string, follow bool, emit func(*column.Batch) error) error {
	for {
		started := false
		var failure error
		err := subscribeMethod.Ask(ctx, m.Member, func() subscribeQuestion { return subscribeQuestion{v.State.ID, cursor, follow} }, func(c *cluster.Conn) error {
			if _, err := cluster.Value[bool](c); err != nil {
				return err
			}
			failure = column.Each(c.Rows(v.SubscriptionColumns().Types()), func(b *column.Batch) error {
				started, cursor = true, string(b.Columns[1].Value(b.Rows-1).AppendText(nil, nil))
				if b.Columns[1].IsNull(b.Rows - 1) {
					cursor = ""
				}
				return emit(b)
			})
			return nil
		})
		if err = cmp.Or(err, failure); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if !cluster.Passing(failure) || started && cursor == "" {
			return err
		}
	}
}

func (m *membership) answerSubscribe(ctx context.Context, q subscribeQuestion, c *cluster.Conn) error {
	return m.use(func() error {
		r := m.relations.Load()
		tenure, leads := m.tenure()
		v := r.storing(q.View)
		if !leads || !r.leads() || v == nil && q.View > r.lastKnown() {
			return cluster.ErrNotLeader()
		} else if v == nil {
			return fault.New(fault.UndefinedRelation, "the view was dropped")
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(tenure, func() { cancel(cluster.ErrNotLeader()) })()
		if err := cluster.SendValue(c, true); err != nil {
			return err
		}
		return c.SendRows(column.Generate(func(emit func(*column.Batch) error) error { return v.Subscribe(ctx, q.Cursor, q.Follow, emit) }))
	})
}
