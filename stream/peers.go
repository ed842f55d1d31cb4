package stream

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
)

// Peers is the second implementation of the exchange and the commit: a cluster's. An
// engine that has them keeps no groups. Its nodes are the cluster's shares of the vnodes,
// and whichever process holds one keeps it in an engine made by [NewHolder].
type Peers interface {
	// Admit fails unless this process may prepare a commit now. term, unless it is 0, is
	// the [Txn.Term] that must still be current.
	Admit(term uint64) error
	// Commit makes a commit durable, and has it published.
	Commit(Commit) error
	// Read opens some shares of a view, and returns their groups as any number of parts.
	// With here, this process holds them all, and no commit will come meanwhile.
	Read(v *View, asks []Ask, here bool) (parts []column.Stream, release func() error, err error)
	// SegmentAt and Size are as for a [View].
	SegmentAt(v *View, time int64) (start int64, found bool, err error)
	Size(v *View) int64
}

// Commit is one that [Peers] are to make.
type Commit struct {
	// Batch has all but the groups, which Changes have.
	Batch   *state.Batch
	Changes []*Change
	// Published, if not nil, is published as [View.Publish] does, and gets that Epoch.
	Published *View
	Epoch     int64
	// Publish is to be called as the commit becomes visible.
	Publish func()
}

// Ask is a [Request] for one share, as it is sent to the process that holds it.
type Ask struct {
	Share  int        `json:"Share"`
	Layers Layers     `json:"Layers"`
	Range  plan.Range `json:"Range,omitzero"`
	ByKey  bool       `json:"ByKey,omitzero"`
	// Keys, if not nil, and Draft are packed. Draft has partial results to read as well.
	Keys  []byte   `json:"Keys,omitempty"`
	Draft [][]byte `json:"Draft,omitempty"`
}

// NewMember is [NewEngine] for a process of a cluster. workers is how many goroutines a write may use.
func NewMember(store *state.Store, peers Peers, shares, workers int, memory int64) *Engine {
	e := newEngine(store, shares, memory)
	e.peers, e.workers = peers, workers
	return e.start()
}

// NewHolder is [NewEngine] for the shares that a process holds, each as views of its own. Its
// commits do not wait for the disk, as the cluster's log has them.
func NewHolder(store *state.Store, memory int64) *Engine {
	e := newEngine(store, 1, memory)
	e.unsynced = true
	return e.start()
}

// Settle waits for the commit or the step that is under way.
func (e *Engine) Settle() {
	e.commits.lead.Lock()
	defer e.commits.lead.Unlock()
}

// mayCommit is asked before a commit is prepared, as preparing changes the process's memory.
func (e *Engine) mayCommit(term uint64) error {
	if err := e.err(); err != nil || e.peers == nil {
		return err
	}
	return e.peers.Admit(term)
}

// Remote reports whether the view's groups are kept by [Peers].
func (v *View) Remote() bool { return v.engine.peers != nil }

// Route returns the nodes that have some distribution keys, or with nil any.
func (v *View) Route(keys *column.Batch) []int {
	r := &Reading{view: v, request: Request{Keys: keys}}
	r.route()
	return r.Nodes
}

func (r *Reading) openRemote() (err error) {
	v, request := r.view, r.request
	if v.removed.Err() != nil {
		return v.errDropped()
	}
	if request.Range != nil {
		r.within = request.Range()
	}
	var draft *Reading
	if request.Change != nil {
		if draft, err = v.Read(Request{Change: request.Change, Keys: request.Keys, ByKey: request.ByKey, Range: func() plan.Range { return r.within }}); err != nil {
			return err
		}
		defer draft.Close()
	}
	var asks []Ask
	var packer pack.Packer
	for i, node := range r.Nodes {
		if request.Here != nil && !slices.Contains(request.Here, node) {
			continue
		}
		ask := Ask{Share: node, Layers: request.Layers, Range: r.within, ByKey: request.ByKey}
		if keys := r.shares[i].keys; keys != nil {
			ask.Keys = packer.Append(nil, keys)
		}
		if draft != nil {
			err = cmp.Or(err, column.Each(draft.Groups(i), func(b *column.Batch) error {
				ask.Draft = append(ask.Draft, packer.Append(nil, b))
				return nil
			}))
		}
		asks = append(asks, ask)
	}
	if err == nil {
		r.remote, r.release, err = v.engine.peers.Read(v, asks, request.Here != nil)
	}
	if r.Nodes = r.Nodes[:len(r.remote)]; r.remote == nil {
		r.remote = []column.Stream{}
	}
	return err
}

// Answer opens a holder's view for an [Ask].
func (v *View) Answer(ask Ask) (_ column.Stream, release func() error, err error) {
	request := Request{Layers: ask.Layers, ByKey: ask.ByKey, Range: func() plan.Range { return ask.Range }}
	if ask.Keys != nil {
		request.Keys = column.NewBatch(v.Aggregate.Columns.Pick(v.Key()).Types())
		if err := new(pack.Unpacker).Read(request.Keys, ask.Keys); err != nil {
			return nil, nil, err
		}
	}
	if ask.Draft != nil {
		request.Change = v.Draft(map[int][][]byte{0: ask.Draft})
	}
	reading, err := v.Read(request)
	if err != nil {
		return nil, nil, err
	}
	if len(reading.Nodes) == 0 {
		return column.Concat(nil), reading.Close, nil
	}
	return reading.Groups(0), reading.Close, nil
}

// Draft returns a change that has some blocks, by node, for reading only.
func (v *View) Draft(blocks map[int][][]byte) *Change {
	c := newChange(v)
	for node := range c.blocks {
		c.blocks[node] = blocks[node]
	}
	return c
}

// View returns the view that the change is to.
func (c *Change) View() *View { return c.view }

// Cutoffs returns those that its rows were held against.
func (c *Change) Cutoffs() Cutoffs { return c.cutoffs }

// Size returns the bytes of the change's blocks, and whether it has spilled as well.
func (c *Change) Size() (bytes int, spilled bool) {
	for _, blocks := range c.blocks {
		for _, block := range blocks {
			bytes += len(block)
		}
	}
	return bytes, len(c.runs.runs) > 0
}

// Blocks visits the change's partial results for one node. A block is valid during the call.
// Different nodes may be visited at the same time.
func (c *Change) Blocks(node int, visit func(block []byte) error) error {
	for _, block := range c.blocks[node] {
		if err := visit(block); err != nil {
			return err
		}
	}
	if len(c.runs.runs) == 0 {
		return nil
	}
	spilled := newChange(c.view)
	spilled.runs.runs = c.runs.runs
	reading, err := c.view.Read(Request{Change: spilled})
	if err != nil {
		return err
	}
	defer reading.Close()
	i := slices.Index(reading.Nodes, node)
	if i < 0 {
		return nil
	}
	var packer pack.Packer
	var block []byte
	return column.Each(reading.Groups(i), func(b *column.Batch) error {
		block = packer.Append(block[:0], b)
		return visit(block)
	})
}

// Routed is a block for one node of one of some views.
type Routed struct {
	View, Node int
	Block      []byte
}

// Receive is [Txn.Write] for partial results that were made elsewhere. It keeps the blocks.
func (t *Txn) Receive(views []*View, blocks iter.Seq2[Routed, error]) (err error) {
	w := t.begin(&Feed{engine: t.engine, views: views})
	for routed, failure := range blocks {
		if err = failure; err == nil {
			err = w.deliver(routed.View, Block{Node: routed.Node, Range: mixed, Data: routed.Block})
		}
		if err != nil {
			break
		}
	}
	t.pending, t.changes = t.pending+w.pending, append(t.changes, w.changes...)
	return err
}

// Changed tells a view whose groups are kept by [Peers] that they have changed.
func (v *View) Changed() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.commits++
	v.published = false
}

// Advance publishes a holder's view, unless it has that epoch already, or tells any
// other that it has been published.
func (v *View) Advance(epoch int64) error {
	v.paging.Lock()
	defer v.paging.Unlock()
	if epoch > v.epoch && v.backlog.Load() > 0 {
		if err := v.page(); err != nil {
			return v.engine.fail(err)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.epoch = max(v.epoch, epoch)
	return nil
}

// Expired returns what [View.Expire] was last given.
func (v *View) Expired() int64 { return v.expired.Load() }

// Still calls open, whose reads of the view then see one commit on all nodes.
func (v *View) Still(open func() error) error {
	if !v.Remote() {
		return open()
	}
	return v.alone(open)
}

// commitRemote is the commit of an engine that has peers.
func (e *Engine) commitRemote(c Commit, publishers []func()) error {
	c.Publish = func() {
		for i, change := range c.Changes {
			v := change.view
			v.mu.Lock()
			if publishers[i] != nil {
				publishers[i]()
			}
			for node, s := range v.shards {
				s.load.add(change.loads[node])
			}
			v.commits++
			v.published = v == c.Published || v.published && change.step != nil
			v.mu.Unlock()
		}
	}
	return e.peers.Commit(c)
}
