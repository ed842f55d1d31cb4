package mview

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/stream"
)

// assumptions is what a write took for granted about its table when it computed its rows. If it
// did not hold the table's gate then, its commit verifies them. It is part of a [shipment].
type assumptions struct {
	// NewKeys says that the write's primary keys are free, though it has not looked them up.
	NewKeys bool `json:"NewKeys"`
	// AbsentKeys says that the keys which an ON CONFLICT clause found free still are.
	AbsentKeys bool `json:"AbsentKeys,omitzero"`
	// Truncated says that the write retracts every row of the table.
	Truncated bool `json:"Truncated,omitzero"`
	// OldestTime, if not nil, is an event time that has not expired. It is the least of the rows
	// that depend on the table's state: retractions, and any row with a primary key.
	OldestTime *int64 `json:"OldestTime,omitzero"`
}

func (a *assumptions) merge(other assumptions) {
	a.NewKeys = a.NewKeys || other.NewKeys
	a.AbsentKeys = a.AbsentKeys || other.AbsentKeys
	a.Truncated = a.Truncated || other.Truncated
	if a.OldestTime == nil || other.OldestTime != nil && *other.OldestTime < *a.OldestTime {
		a.OldestTime = other.OldestTime
	}
}

// validator checks a change to a table against the table's newest commit.
type validator struct {
	*source
	table *openView
	// zone is for the values in messages.
	zone *time.Location
}

func (w *write) newValidator() validator { return validator{w.source, w.table, w.zone} }

func (v validator) newConflictError(format string, args ...any) error {
	return fault.New(fault.Conflict, "could not serialize access due to "+format, args...).WithHint("try the transaction again")
}

// checkAssumptions fails if another commit has invalidated a change since it was computed.
func (v validator) checkAssumptions(change *stream.Change, assumed assumptions) error {
	if err := v.checkRetractions(change); err != nil {
		return err
	}
	if assumed.OldestTime != nil && *assumed.OldestTime < v.table.ExpiredBefore(v.eventTimeType()) {
		return v.newConflictError("the expiry of a row of %q", v.Name)
	}
	if assumed.Truncated {
		if err := v.checkTruncation(change); err != nil {
			return err
		}
	}
	if assumed.AbsentKeys {
		return v.checkAbsentKeys(change)
	}
	if assumed.NewKeys {
		return v.checkKeys(change, change)
	}
	return nil
}

// checkRetractions fails if change retracts a row that another commit has updated or deleted.
func (v validator) checkRetractions(change *stream.Change) error {
	stale, err := v.table.Stale(change)
	if stale {
		return v.newConflictError("a concurrent change to a row of %q", v.Name)
	}
	return err
}

func (v validator) checkTruncation(change *stream.Change) error {
	leavesRows, err := v.table.LeavesCommittedRows(change)
	if leavesRows {
		return v.newConflictError("a concurrent insert into %q after TRUNCATE", v.Name)
	}
	return err
}

func (v validator) checkAbsentKeys(change *stream.Change) error {
	key, err := v.table.Duplicate(change, change)
	if err != nil || key == nil {
		return err
	}
	// A retry cannot succeed if the table holds a key twice by itself.
	if err := v.checkKeys(nil, change); err != nil {
		return err
	}
	return v.newConflictError("a concurrent insert of %s into %q", formatKey(v.PrimaryKey, key, v.zone), v.Name)
}

// checkKeys fails if change, which may be nil, leaves two rows with one of the primary keys in latest.
func (v validator) checkKeys(change, latest *stream.Change) error {
	key, err := v.table.Duplicate(change, latest)
	if err != nil || key == nil {
		return err
	}
	return fault.New(fault.Unique, "duplicate key value violates the primary key of %q: %s already exists", v.Name, formatKey(v.PrimaryKey, key, v.zone))
}

func formatKey(names []string, key []column.Value, zone *time.Location) string {
	values := make([]string, len(key))
	for i, value := range key {
		values[i] = string(value.AppendText(nil, zone))
	}
	return "(" + strings.Join(names, ", ") + ")=(" + strings.Join(values, ", ") + ")"
}

// validate checks a write's change to its table, just before the commit.
func (w *write) validate() error {
	change, v := w.txn.Change(w.table.State), w.newValidator()
	if !w.mayBeStale {
		if w.assumed.NewKeys {
			return v.checkKeys(change, change)
		}
		return nil
	}
	return v.checkAssumptions(change, w.assumed)
}

// explainMissingStorage turns the error of a write that has read its table without the gate into
// a serialization failure, if the cause is that ADD COLUMN has replaced the table's storage.
func (w *write) explainMissingStorage(err error) error {
	if !fault.Is(err, fault.UndefinedRelation) || w.table == nil {
		return err
	}
	_, storage := w.db.relations.Load().byID(w.id())
	if storage == nil || storage.View == w.table.View {
		return err
	}
	return w.newValidator().newConflictError("a concurrent change to the columns of %q", w.Name)
}

// checkHeldKeys checks the primary keys of a transaction's latest statement, whose blocks
// follow earlier. A duplicate is a serialization failure if it is due to a concurrent commit.
func (w *write) checkHeldKeys(earlier written) error {
	h, v := w.held, w.newValidator()
	latest, err := h.catchUp(w.ctx, w.db, w.table.State)
	if err != nil || latest == nil {
		return err
	}
	violation := v.checkKeys(w.r.txn.drawn(w.table), latest)
	if !fault.Is(violation, fault.Unique) {
		return violation
	}
	if err := v.checkRetractions(w.r.txn.drawn(w.table)); err != nil {
		return err
	}
	// The statement has failed either way. See whether those before it can still commit.
	h.restore(earlier)
	h.closeDrafts()
	draft, err := h.catchUp(w.ctx, w.db, w.table.State)
	if err == nil && draft != nil {
		err = v.checkAssumptions(w.r.txn.drawn(w.table), earlier.assumed)
	}
	if err != nil {
		return err
	}
	return violation
}

// listReadChecks returns [transaction.newReadCheck] for each scan of a plan that needs one.
func (r *relations) listReadChecks(ctx context.Context, p *plan.Resolved) (checks []func() error, err error) {
	if r.txn == nil {
		return nil, nil
	}
	for _, scan := range p.Scans() {
		v := r.views[scan.Operator.(plan.ScanOp).Relation.Name]
		if v == nil {
			continue
		}
		check, err := r.txn.newReadCheck(ctx, r, v)
		if err != nil {
			return nil, err
		}
		if check != nil {
			checks = append(checks, check)
		}
	}
	return checks, nil
}

// newReadCheck returns a function that fails if a concurrent commit has made the transaction's
// read of v inconsistent, or nil if none can. Call it once the read is open.
//
// A table with a primary key shows the transaction's own version of each key. Anything else
// adds the transaction's changes to the committed rows, and so would count a conflicting row twice.
func (t *transaction) newReadCheck(ctx context.Context, r *relations, v *openView) (func() error, error) {
	if t.drawn(v) == nil {
		return nil, nil
	}
	s, table := r.byID(v.Definition().Input)
	if table == nil {
		return nil, nil
	}
	h := t.heldFor(s.id())
	// ADD COLUMN moves a table's rows to storage that the transaction's drafts are not part of.
	checkStorage := func() error { return h.check(r.db.relations.Load()) }
	if v.Definition().HasPrimaryKey && !h.assumed.Truncated {
		return checkStorage, nil
	}
	if _, err := h.catchUp(ctx, r.db, table.State); err != nil {
		return nil, err
	}
	draft, assumed := t.drawn(table), h.assumed
	if draft == nil {
		return checkStorage, nil
	}
	// A read reports any duplicate as a serialization failure, as it inserts nothing itself.
	assumed.AbsentKeys = assumed.AbsentKeys || assumed.NewKeys
	return func() error {
		// A cluster's read may be of a later commit than this member has applied.
		version := table.Version()
		if version == h.validVersion && !table.State.Remote() {
			return checkStorage()
		}
		err := validator{s, table, time.UTC}.checkAssumptions(draft, assumed)
		if err == nil {
			h.validVersion = version
		}
		return cmp.Or(checkStorage(), err)
	}, nil
}
