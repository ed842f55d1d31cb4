package stream

import (
	"encoding/json"
	"math"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/extent"
	"github.com/weir/weir/internal/journal"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
)

// Watcher keeps a view's time, and whatever else must commit with its groups.
type Watcher interface {
	Name() string
	// BeginWrite and EndWrite surround each write to the view but a backfill.
	BeginWrite()
	EndWrite()
	Cutoffs(backfill bool) Cutoffs
	// MayReject reports whether any cutoff can reject a row. A feed asks once.
	MayReject() bool
	// Prepare adds to the batch that commits a change. No other commit runs until
	// that is done. What it returns, if not nil, is called as the change becomes
	// visible, and must be brief.
	Prepare(batch *state.Batch, change *Change) (publish func())
}

// Cutoffs are times in the unit of a view's [Definition.EventWindow].
type Cutoffs struct {
	// A row before Expired or before Late is rejected.
	Expired int64 `json:"Expired"`
	Late    int64 `json:"Late"`
	// A row after Future is taken, but is not counted as the newest.
	Future int64 `json:"Future"`
	// A row before Closed is counted as late, whether or not it is rejected.
	Closed int64 `json:"Closed"`
	// A row before PartlyExpired is in at least one expired window. If windows overlap, that is after Expired.
	PartlyExpired int64 `json:"-"`
	// IsCovered is set for a continuous query, and reports whether a run has covered or will
	// cover a time before CoveredFrom. Other rows before then, and those with no time, are rejected.
	IsCovered   func(time int64) bool `json:"-"`
	CoveredFrom int64                 `json:"-"`

	passExpired bool
}

// Seen is what a write's rows have told a view, besides its groups.
type Seen struct {
	// Newest is the greatest event time, or the least int64 if there is none.
	Newest int64 `json:"Newest"`
	// LateRows counts the rows before [Cutoffs.Closed].
	LateRows int64              `json:"LateRows"`
	Rejected journal.Rejections `json:"Rejected"`
	Extent   extent.Extent      `json:"Extent"`
	// ExpiredRows has the rows in expired windows that go on to the views above. Those that cannot count them reject them.
	ExpiredRows journal.Rejections `json:"ExpiredRows,omitzero"`
}

func (s *Seen) add(other Seen) {
	s.Newest, s.LateRows = max(s.Newest, other.Newest), s.LateRows+other.LateRows
	s.Rejected.Merge(other.Rejected)
	s.ExpiredRows.Merge(other.ExpiredRows)
	s.Extent = s.Extent.Plus(other.Extent)
}

// EventWindow returns the view's window step if its keys are windows of the
// source's event time, or else nil. Only such a view has a watermark.
func (d Definition) EventWindow() *plan.Resolved {
	step := d.Aggregate.Window()
	if step == nil || d.op().Window == nil {
		return nil
	}
	below := step.Input
	for ; below.Input != nil; below = below.Input {
		if _, ok := below.Operator.(plan.SelectionOp); !ok {
			return nil
		}
	}
	time := step.Operator.(plan.WindowOp).Time
	for time.Op == expr.OpCast {
		time = time.Args[0]
	}
	if time.Op != expr.OpColumn || time.Name != below.Operator.(plan.ScanOp).Relation.Time {
		return nil
	}
	return step
}

// eventTimes is the event times of a feed's latest batch, for all views that have them.
type eventTimes struct {
	expr           expr.Resolved
	first          *View // to name in errors
	program        *expr.Program
	times          *column.Vector
	oldest, newest int64
}

func (e *eventTimes) read(b *column.Batch) error {
	result, err := e.program.Eval(b)
	if err == nil {
		e.times = result.Columns[0]
		e.oldest, e.newest = span(e.times)
	}
	return err
}

// screen watches the event times of one node's rows for one view, during a write.
type screen struct {
	Cutoffs
	Seen
	// batch is nil if the view has no watermark. time is for the rows that pass its WHERE.
	batch *eventTimes
	time  *expr.Program
	// weight is the position of that column, or -1. The user knows of the declared ones.
	weight   int
	declared []int
	columns  column.Schema
	filter   filter
	// measured is nil unless the view has a proof.
	measured *expr.Program
}

func (s *screen) begin(cutoffs Cutoffs) { s.Cutoffs, s.Seen = cutoffs, Seen{Newest: math.MinInt64} }

// observe sees every row, as a watermark does not depend on the view's WHERE.
func (s *screen) observe(b *column.Batch) {
	if s.batch == nil {
		return
	}
	if s.batch.oldest < s.Closed {
		s.countLate(b)
	}
	if s.batch.newest <= s.Future {
		s.Newest = max(s.Newest, s.batch.newest)
		return
	}
	for i, t := range s.batch.times.Ints {
		if t <= s.Future && !s.batch.times.IsNull(i) {
			s.Newest = max(s.Newest, t)
		}
	}
}

// measure sees the input of the view's aggregate.
func (s *screen) measure(b *column.Batch) error {
	if s.measured == nil {
		return nil
	}
	inputs, err := s.measured.Eval(b)
	if err == nil {
		s.Extent.Add(inputs)
	}
	return err
}

// countLate leaves out retractions, so that a correction counts once.
func (s *screen) countLate(b *column.Batch) {
	times, closed, late := s.batch.times, s.Closed, int64(0)
	switch {
	case times.Nulls != nil || s.weight >= 0:
		for i, t := range times.Ints {
			if t < closed && !times.IsNull(i) && (s.weight < 0 || b.Columns[s.weight].Ints[i] > 0) {
				late++
			}
		}
	case s.batch.newest < closed:
		late = int64(b.Rows)
	default:
		for _, t := range times.Ints {
			if t < closed {
				late++
			}
		}
	}
	s.LateRows += late
}

// The reasons in weir_rejected.
const (
	expiredReason            = "expired: its window is past the view's retention"
	lateReason               = "late: the watermark had closed its window"
	uncoveredReason          = "uncovered: no run of the continuous query covers its time"
	expiredInputReason       = "expired: its window is past the retention of the view's input"
	partlyExpiredInputReason = "partly expired: it counts only in those of its windows that the view's input has retained"
)

// mayRejectBatch reports whether any row of the latest batch may be before a cutoff.
func (s *screen) mayRejectBatch() bool {
	cutoff := max(s.Expired, s.Late)
	if s.passExpired {
		cutoff = max(cutoff, s.PartlyExpired)
	}
	if s.IsCovered == nil {
		return s.batch.oldest < cutoff
	}
	return s.batch.oldest < max(cutoff, s.CoveredFrom) || s.batch.times.HasNulls()
}

// classify returns why the view rejects a row at time t, or "", and whether the row reaches its aggregate.
func (s *screen) classify(t int64) (reason string, isKept bool) {
	switch {
	case s.IsCovered != nil && t < s.CoveredFrom && !s.IsCovered(t):
		return uncoveredReason, false
	case t < s.Expired:
		return expiredReason, s.passExpired && t >= s.Late
	case t < s.Late:
		return lateReason, false
	}
	return "", true
}

// reject sets aside the rows that the view would have counted, but may not.
func (s *screen) reject(b *column.Batch) (*column.Batch, error) {
	if !s.mayRejectBatch() {
		return b, nil
	}
	result, err := s.time.Eval(b)
	if err != nil {
		return nil, err
	}
	times := result.Columns[0]
	s.filter.rows = s.filter.rows[:0]
	for i, t := range times.Ints {
		reason, isKept, passesExpired := "", true, false
		if !times.IsNull(i) {
			reason, isKept = s.classify(t)
			passesExpired = isKept && s.passExpired && t < s.PartlyExpired
		} else if s.IsCovered != nil {
			reason, isKept = uncoveredReason, false
		}
		if isKept {
			s.filter.rows = append(s.filter.rows, uint32(i))
		}
		if s.weight >= 0 && b.Columns[s.weight].Ints[i] < 0 {
			continue
		}
		if reason != "" {
			s.record(&s.Rejected, reason, b, i)
		}
		if passesExpired && reason == "" {
			s.record(&s.ExpiredRows, partlyExpiredInputReason, b, i)
		} else if passesExpired {
			s.record(&s.ExpiredRows, expiredInputReason, b, i)
		}
	}
	return s.filter.keep(b, len(s.filter.rows)), nil
}

func (s *screen) record(rejections *journal.Rejections, reason string, b *column.Batch, row int) {
	if rejections.Full() {
		rejections.Count++
		return
	}
	rejections.Add(reason, Spell(s.columns, b.Pick(s.declared), row))
}

// Spell writes a row as a JSON object of texts.
func Spell(columns column.Schema, b *column.Batch, row int) string {
	fields := make(map[string]*string, len(columns))
	for c, v := range b.Columns {
		if fields[columns[c].Name] = nil; !v.IsNull(row) {
			fields[columns[c].Name] = new(v.Value(row).String())
		}
	}
	text, _ := json.Marshal(fields) // strings always can be
	return string(text)
}
