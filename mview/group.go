package mview

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
)

// maxGroupAttempts bounds [Session.RetryGroup]. A second attempt holds the gates, and so
// needs a third only if it writes to other relations, or through a cluster's follower.
const maxGroupAttempts = 30

// group is a session's statements from [Session.Group] to [Session.EndGroup].
type group struct {
	isOpen bool
	// isRepeatable is false once any of the group has been committed, or it has had a BEGIN.
	isRepeatable bool
	// written has the relations that it has tried to write to.
	written []*source
	// locked has those whose gates it holds alone, in order of ID.
	locked []*source
}

// Group makes the writes from here to [Session.EndGroup] commit together, as
// PostgreSQL does for statements that are sent together. A statement that a
// transaction would refuse instead commits those before it, and runs alone.
func (s *Session) Group() {
	if !s.group.isOpen {
		s.group = group{isOpen: true, isRepeatable: s.txn == nil}
	}
}

// EndGroup commits a group's writes, unless it has failed or BEGIN has taken them over.
func (s *Session) EndGroup(ctx context.Context) error {
	s.group.isOpen = false
	if s.txn == nil || s.txn.begun {
		return nil
	}
	commits := !s.txn.failed
	_, err := s.end(ctx, commits)
	if commits && err == nil {
		s.group.isRepeatable = false
	}
	return err
}

// RetryGroup follows a call that has returned err in a group, or from [Session.EndGroup]. If
// that is a serialization failure and none of the group has been committed, it starts the group
// again and calls rerun, which must repeat each call up to that one. Other writers to the group's
// relations wait until rerun returns. The result is the last attempt's error.
func (s *Session) RetryGroup(ctx context.Context, err error, rerun func() error) error {
	for attempt := 1; attempt < maxGroupAttempts; attempt++ {
		if !fault.Is(err, fault.Conflict) || !s.group.isRepeatable {
			break
		}
		s.Close()
		s.group.isOpen, s.group.isRepeatable = true, true
		err = s.runLocked(ctx, attempt, rerun)
		if err != nil {
			s.Fail()
		}
	}
	return err
}

// runLocked calls run while the group holds the gates of the relations that it has written to.
func (s *Session) runLocked(ctx context.Context, attempt int, run func() error) error {
	g := &s.group
	defer g.unlock()
	if !s.db.relations.Load().leads() {
		// The leader's gates are out of reach, so spread the contenders out instead.
		time.Sleep(rand.N(time.Duration(attempt) * time.Millisecond))
		return run()
	}
	slices.SortFunc(g.written, func(a, b *source) int { return cmp.Compare(a.ID, b.ID) })
	for _, root := range g.written {
		if err := root.gate.Acquire(ctx, alone); err != nil {
			return err
		}
		g.locked = append(g.locked, root)
	}
	return run()
}

func containsTree(roots []*source, root *source) bool {
	return slices.ContainsFunc(roots, func(other *source) bool { return other.inlet == root.inlet })
}

// addWritten records a write to root. If that is a new relation the group gives up its
// gates, since waiting for root's while it holds them could deadlock.
func (g *group) addWritten(root *source) {
	if g.isOpen && !containsTree(g.written, root) {
		g.written = append(g.written, root)
		g.unlock()
	}
}

// holdsGate reports whether the group, which may be nil, holds root's gate.
func (g *group) holdsGate(root *source) bool { return g != nil && containsTree(g.locked, root) }

func (g *group) unlock() {
	for _, root := range g.locked {
		root.gate.Release(alone)
	}
	g.locked = nil
}

// runAfterCommit commits a group's writes so far, and then runs a statement that a transaction has refused.
func (s *Session) runAfterCommit(ctx context.Context, do func(context.Context) (*Result, error)) (*Result, error) {
	wrote := len(s.txn.held) > 0
	rejections, err := s.end(ctx, true)
	if err != nil {
		return nil, err
	}
	s.group.isRepeatable = false
	result, err := s.governed(ctx, do)
	if !wrote {
		return result, err
	}
	committed := Result{Notices: []string{"the writes sent before this statement were committed first"}}
	committed.addRejections(rejections)
	if err != nil {
		return nil, fault.AddHint(err, strings.Join(committed.Notices, "; "))
	}
	result.Rejected += committed.Rejected
	if !s.settings.Quiet {
		result.Notices = append(result.Notices, committed.Notices...)
	}
	return result, nil
}
