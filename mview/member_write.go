package mview

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// shipment is the writes of one commit, which a member has taken as far as the partial
// results of the views that read their relations. The leader takes them from there. After
// it come each write's blocks, from [sendBlocks].
type shipment struct {
	cluster.Ticket
	Writes []shipped `json:"Writes"`
	// Zone is for the values in messages.
	Zone string `json:"Zone"`
}

type shipped struct {
	Source state.ViewID  `json:"Source"`
	Views  []shippedView `json:"Views"`
	Rows   int64         `json:"Rows"`
	assumptions
	// Rejected is the input that never became rows.
	Rejected journal.Rejections `json:"Rejected"`
	// BatchID is nil without one. Digest is that of its rows.
	BatchID *string   `json:"BatchID,omitzero"`
	Digest  [2]uint64 `json:"Digest"`
}

type shippedView struct {
	ID      state.ViewID   `json:"ID"`
	Seen    stream.Seen    `json:"Seen"`
	Cutoffs stream.Cutoffs `json:"Cutoffs"`
}

// receipt is the leader's answer.
type receipt struct {
	Position uint64 `json:"Position"`
	// Repeated says that the batch id was known.
	Repeated bool `json:"Repeated"`
	// Rejections has what the views rejected, for each write.
	Rejections [][]Rejection `json:"Rejections,omitempty"`
}

var shipMethod cluster.Method[shipment] = "commit"

// ship has the leader commit some writes, whose changes are in a transaction.
func (m *membership) ship(ctx context.Context, txn *stream.Txn, writes ...*write) error {
	s := shipment{Zone: writes[0].zone.String()}
	for _, w := range writes {
		one := shipped{Source: w.id(), Rows: w.applied, assumptions: w.assumed, Rejected: w.rejected}
		if b := w.batch; b != nil {
			one.BatchID, one.Digest = &b.id, [2]uint64{b.rows.Load(), b.sum.Load()}
		}
		for _, v := range w.feed.views {
			if c := txn.Change(v.State); c != nil {
				if err := c.Combine(); err != nil {
					return err
				}
				one.Views = append(one.Views, shippedView{v.State.ID, c.Seen, c.Cutoffs()})
			}
		}
		s.Writes = append(s.Writes, one)
	}
	var answer receipt
	var outdated error
	err := shipMethod.Submit(ctx, m.Member, func(t cluster.Ticket) shipment { s.Ticket = t; return s }, func(c *cluster.Conn) (err error) {
		for i := 0; i < len(writes) && err == nil; i++ {
			err = sendBlocks(c, txn, writes[i].feed.views[:len(s.Writes[i].Views)])
		}
		// If the leader has hung up, it has said why.
		if err == nil || fault.Is(err, fault.MemberLost) {
			answer, err = cluster.Value[receipt](c)
		}
		if fault.Is(err, fault.Outdated) {
			outdated, err = fault.New(fault.Unavailable, "%v", err), nil
		}
		return err
	})
	if err = cmp.Or(err, outdated); err != nil {
		return err
	}
	if answer.Repeated {
		writes[0].batch.earlier = []byte{}
	}
	for i, rejections := range answer.Rejections {
		writes[i].viewRejections = rejections
	}
	// It is committed, whatever happens now, and any read waits for it anyway.
	_ = m.Reach(ctx, answer.Position)
	return nil
}

func (m *membership) answerShipment(ctx context.Context, s shipment, c *cluster.Conn) error {
	return m.use(func() error {
		done, err := m.Accept(s.Ticket)
		if err != nil {
			return err
		}
		defer done()
		zone, _ := m.zones.Load(s.Zone) // or else UTC
		var writes []*write
		for _, one := range s.Writes {
			w := &write{ctx: ctx, db: m.DB, zone: zone, rejected: one.Rejected, assumed: one.assumptions, mayBeStale: true}
			if w.source, _ = m.relations.Load().byID(one.Source); w.source == nil {
				return errOutdated("its relation")
			}
			leave, err := w.enter()
			if err != nil {
				return err
			}
			defer leave()
			if w.away {
				return cluster.ErrNotLeader()
			}
			if one.BatchID != nil {
				if w.batch, err = w.claim(*one.BatchID); err != nil {
					return err
				}
				defer w.batch.release()
				w.batch.rows.Store(one.Digest[0])
				w.batch.sum.Store(one.Digest[1])
			}
			writes = append(writes, w)
		}
		txn := m.engine.Begin()
		defer txn.Close()
		txn.Term = s.Term
		var rejections [][]Rejection
		for i, w := range writes {
			w.txn = txn
			if err := w.batch.settle(w); err != nil {
				return err
			} else if w.batch.repeated() {
				return cluster.SendValue(c, receipt{Position: m.Position(), Repeated: true})
			}
			if err := w.receive(s.Writes[i], c); err != nil {
				return err
			}
			w.finish()
			rejections = append(rejections, w.viewRejections)
		}
		txn.Also(func(batch *state.Batch) { batch.Note(s.Note) })
		if err := txn.Commit(ctx); err != nil {
			return err
		}
		return cluster.SendValue(c, receipt{Position: m.Position(), Rejections: rejections})
	})
}

func errOutdated(what string) error {
	return fault.New(fault.Outdated, "%s changed while the write was under way, so nothing was written", what)
}

// explainDroppedView makes err retryable if a view was dropped under a write that holds no gate.
// Such a write finds out by itself if it has spilled, and otherwise from the leader.
func (w *write) explainDroppedView(err error) error {
	if !w.away || w.feed == nil || !fault.Is(err, fault.UndefinedRelation) {
		return err
	}
	isDropped := func(v *openView) bool { return v.State.Removed().Err() != nil }
	if !slices.ContainsFunc(w.feed.views, isDropped) {
		return err
	}
	return fault.New(fault.Unavailable, "%v", errOutdated("the views on its relation"))
}

// receive is [write.apply] for what another member has shipped.
func (w *write) receive(s shipped, c *cluster.Conn) error {
	var views []*stream.View
	for _, v := range w.feed.views {
		views = append(views, v.State)
	}
	if s.Views == nil {
		views = nil
	} else if !slices.EqualFunc(views, s.Views, func(v *stream.View, theirs shippedView) bool { return v.ID == theirs.ID }) {
		return errOutdated("the views on its relation")
	}
	err := w.txn.Receive(views, receiveBlocks(c))
	if err != nil || views == nil {
		return err
	}
	for i, v := range w.feed.views {
		change, theirs := w.txn.Change(v.State), s.Views[i].Cutoffs
		if change.Seen = s.Views[i].Seen; w.r.exacting(v) && (theirs.Late != change.Cutoffs().Late || theirs.Expired != change.Cutoffs().Expired) {
			return errOutdated("a watermark")
		}
	}
	return w.conclude(s.Rows)
}

// exacting reports whether a view must be written under the very cutoffs that its commit has.
func (r *relations) exacting(v *openView) bool {
	return v.Definition().RejectLate || v.State.Watcher.MayReject() && r.feeds[v.State.ID] != nil
}

// statementQuestion is a statement that the leader is to run, as it reads what it changes.
type statementQuestion struct {
	Text     string         `json:"Text"`
	Params   []column.Value `json:"Params"`
	Zone     string         `json:"Zone"`
	User     string         `json:"User"`
	Database string         `json:"Database"`
}

type statementAnswer struct {
	Tag      string   `json:"Tag"`
	Notices  []string `json:"Notices"`
	Count    int64    `json:"Count"`
	Position uint64   `json:"Position"`
	// Rejections are in the Notices too.
	Rejections []Rejection `json:"Rejections,omitempty"`
}

var statementMethod cluster.Method[statementQuestion] = "statement"

// queryCluster runs a statement on all that has been committed, through whichever member.
func (s *Session) queryCluster(ctx context.Context, statement string, params []column.Value) (*Result, error) {
	// A transaction can be rolled back without the cluster.
	if s.Status() != Failed {
		if err := s.db.member.sync(ctx); err != nil {
			s.Fail()
			return nil, err
		}
	}
	return s.query(ctx, s.db.relations.Load(), statement, params)
}

// leadersWork reports whether a session's statement is for the leader to run.
func (s *Session) leadersWork(r *relations, statement sql.Statement) bool {
	if s.db.member == nil || s.forwarded {
		return false
	}
	reads := false
	switch st := statement.(type) {
	case *sql.Flush:
		return true
	case *sql.Update, *sql.Delete:
		reads = true
	case *sql.Insert:
		reads = st.OnConflict != nil
	}
	return sql.EffectOf(statement) == sql.Defines || reads && s.txn == nil && r.files == nil
}

func (s *Session) forward(ctx context.Context, r *relations, statement sql.Statement, text string, params []column.Value) (*Result, error) {
	if r.files != nil {
		return nil, fault.New(fault.Unsupported, "in a cluster, a definition cannot read a file").WithHint("create the table, and then use COPY or INSERT")
	}
	m, question := s.db.member, statementQuestion{text, params, s.zone.String(), s.User, s.Database}
	var answer statementAnswer
	_, repeatable := statement.(*sql.Flush)
	err := statementMethod.Ask(ctx, m.Member, func() statementQuestion { return question }, func(c *cluster.Conn) (err error) {
		// The leader waits for a word, so that one which had gone already leaves no doubt.
		if _, err := cluster.Value[bool](c); err != nil {
			return err
		}
		_ = cluster.SendValue(c, true) // if this fails, so does receiving
		if answer, err = cluster.Value[statementAnswer](c); fault.Is(err, fault.MemberLost) && !repeatable {
			return fault.New(fault.OutcomeUnknown, "the statement may or may not have been carried out: %v", err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	_ = m.Reach(ctx, answer.Position) // as in ship
	result := &Result{Tag: answer.Tag, Notices: answer.Notices, Count: answer.Count}
	for _, rejection := range answer.Rejections {
		result.Rejected += rejection.Rows
	}
	reportRejections(ctx, answer.Rejections)
	return result, nil
}

func (m *membership) answerStatement(ctx context.Context, q statementQuestion, c *cluster.Conn) error {
	if err := cluster.SendValue(c, true); err != nil {
		return err
	} else if _, err := cluster.Value[bool](c); err != nil {
		return err
	}
	r := m.relations.Load()
	if !r.leads() {
		return cluster.ErrNotLeader()
	}
	s := m.Session()
	s.User, s.Database, s.forwarded = q.User, q.Database, true
	if err := s.Set("timezone", q.Zone); err != nil {
		return err
	}
	var rejections []Rejection
	ctx = WithRejectionHandler(ctx, func(rejection Rejection) { rejections = append(rejections, rejection) })
	result, err := s.query(ctx, r, q.Text, q.Params)
	if fault.Is(err, fault.MemberLost) {
		err = fault.New(fault.Unavailable, "%v", err) // it was only reading
	}
	if err != nil {
		return err
	}
	return cluster.SendValue(c, statementAnswer{result.Tag, result.Notices, result.Count, m.Position(), rejections})
}
