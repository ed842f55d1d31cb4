package catalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/distribution"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/plan"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
	"github.com/weir/weir/window"
)

// View is a materialized view. Its plan is stored as optimized, so a later
// optimizer cannot change the shape of the state that it already has.
type View struct {
	ID   state.ViewID `json:"ID"`
	Name string       `json:"Name"`
	// Input is the relation whose changes it takes, and LookUps the tables that it joins.
	Input   state.ViewID   `json:"Input"`
	LookUps []state.ViewID `json:"LookUps,omitempty"`
	// Table is set if the view stores a table's rows.
	Table         bool `json:"Table,omitzero"`
	HasPrimaryKey bool `json:"HasPrimaryKey,omitzero"`
	// Backfilled is set if it has the rows from before its creation.
	Backfilled bool `json:"Backfilled,omitzero"`
	// CompleteFrom is set if older rows of its input had expired by then. It is in microseconds since 1970.
	CompleteFrom *int64 `json:"CompleteFrom,omitzero"`
	// MergesIntervals says that the views on it have had one row for equal intervals, and not one for each spelling.
	MergesIntervals bool `json:"MergesIntervals,omitzero"`
	// Plan has one aggregate. What is below it runs on each write, and what is
	// above it on each read.
	Plan *plan.Resolved `json:"Plan"`
	// Time and Segment are as in [stream.Definition].
	Time    int   `json:"Time"`
	Segment int64 `json:"Segment"`

	Created time.Time `json:"Created"`
	// Zone is where the view reads wall-clock times against the clock.
	Zone string `json:"Zone"`
	// Zones has the rules of that zone and of the plan's. Set it with [View.Under].
	Zones window.Zones `json:"-"`
	// Timing is the source's.
	Timing     Timing          `json:"Timing"`
	Emit       Emit            `json:"Emit,omitzero"`
	RejectLate bool            `json:"RejectLate,omitzero"`
	Retention  window.Duration `json:"Retention,omitzero"`
	// History is how many changes are kept for subscribers.
	History  int              `json:"History"`
	Settings Settings         `json:"Settings,omitzero"`
	Query    *ContinuousQuery `json:"Query,omitzero"`
}

// DefaultHistory is the changes that a view keeps for subscribers unless told otherwise.
const DefaultHistory = 1_000_000

// CheckSteps refuses, by name, what no view can keep up to date.
func CheckSteps(p *plan.Resolved) error {
	aggregated := false
	for _, step := range p.Steps() {
		switch op := step.Operator.(type) {
		case plan.AggregateOp:
			aggregated = true
		case plan.OneRowOp:
			return fault.New(fault.BadDefinition, "a materialized view must read from a source, a table or a view")
		case plan.JoinOp:
			if op.AsOf && !aggregated {
				continue
			}
			if op.AsOf {
				return fault.New(fault.Unsupported, "a look-up join must come before a view's aggregate")
			}
			return fault.New(fault.Unsupported, "JOIN without FOR SYSTEM_TIME AS OF PROCTIME() is not supported in a materialized view").
				WithHint("make a view of each side, and join them in the query that reads them")
		case plan.UnionOp:
			return fault.New(fault.Unsupported, "UNION is not supported in a materialized view").
				WithHint("make a view of each side, and unite them in the query that reads them")
		case plan.ValuesOp:
			return fault.New(fault.Unsupported, "VALUES is not supported in a materialized view")
		case plan.SeriesOp:
			return fault.New(fault.Unsupported, "generate_series is not supported in a materialized view").
				WithHint("fill gaps in the query that reads it")
		case plan.RankOp:
			return fault.New(fault.Unsupported, "a window function is not supported in a materialized view")
		case plan.OrderByOp, plan.OffsetOp, plan.LimitOp:
			return fault.New(fault.Unsupported, "ORDER BY, OFFSET and LIMIT are not supported in a materialized view").
				WithHint("use them in the query that reads it")
		}
	}
	return nil
}

// SetPlan checks that an optimized plan can be kept up to date with the view's settings.
func (v *View) SetPlan(p *plan.Resolved) error {
	if err := CheckRelation(v.Name, p.Columns); err != nil {
		return err
	}
	aggregates, windowSize := 0, time.Duration(0)
	for _, step := range p.Steps() {
		switch op := step.Operator.(type) {
		case plan.JoinOp:
			if _, err := stream.PrimaryKeyOf(op); err != nil {
				return err
			}
		case plan.WindowOp:
			if _, err := op.Slicer(); err != nil {
				return err
			}
			if aggregates > 0 {
				return fault.New(fault.Unsupported, "windows over a view's own aggregate are not supported")
			}
			v.Zone, windowSize = cmp.Or(op.Zone, v.Zone), roughly(op.Size)
			if r := op.Resample; r != nil {
				windowSize = cmp.Or(roughly(r.Interval), roughly(r.Start))
			}
		case plan.AggregateOp:
			aggregates++
		}
	}
	if aggregates > 1 {
		return fault.New(fault.Unsupported, "a materialized view with more than one level of aggregation is not supported").
			WithHint("make the inner aggregate a view, and this one a view on that")
	}
	v.Plan = p
	shape, err := stream.NewShape(v.op())
	if err != nil {
		return err
	}
	v.MergesIntervals = shape.MergesIntervals()
	v.chooseSegments(windowSize)
	return v.Check()
}

const day = 24 * time.Hour

func roughly(d window.Duration) time.Duration { return time.Duration(30*d.Months+d.Days)*day + d.Ticks }

// chooseSegments picks the key that range scans will use, and a round length of
// segment that holds at least a day's worth of hourly windows, or the like.
func (v *View) chooseSegments(windowSize time.Duration) {
	keys, shown := v.Aggregate().Columns, v.keyColumns()
	best := 0
	v.Time = -1
	for i, name := range shown {
		score := 1
		if name != "" {
			score += 2
		}
		if w := v.op().Window; w != nil && slices.Contains(w.Starts, i) {
			score += 5
		} else if w != nil && slices.Contains(w.Ends, i) {
			score += 4
		}
		if keys[i].Type.OnTimeline() && score > best {
			v.Time, best = i, score
		}
	}
	if v.Time < 0 {
		return
	}
	t := keys[v.Time].Type
	switch {
	case t == column.Date:
		windowSize = max(windowSize, day)
	case windowSize == 0:
		windowSize = time.Hour
	}
	// Each segment costs a run at every paging, so only the shortest windows get hours.
	length := day
	if windowSize <= 10*time.Second {
		length = time.Hour
	}
	for _, longer := range []time.Duration{32 * day, 1024 * day, 32768 * day} {
		if length/24 < windowSize {
			length = longer
		}
	}
	if v.Segment = int64(length / day); t != column.Date {
		v.Segment = int64(length/time.Second) * t.TicksPerSecond()
	}
}

// Under returns the view with its time zones looked up in zones.
func (v View) Under(zones window.Zones) *View {
	v.Zones, v.Plan = zones, v.Plan.Under(zones)
	return &v
}

// Retracts reports whether the view's rows can change, and not only be added to.
func (v *View) Retracts() bool { return !v.op().KeepRows || v.op().Weight != nil }

// KeepsRows reports whether the view's query has no aggregate.
func (v *View) KeepsRows() bool { return v.op().KeepRows }

// Aggregate returns the plan's aggregate step.
func (v *View) Aggregate() *plan.Resolved {
	for step := v.Plan; ; step = step.Input {
		if _, ok := step.Operator.(plan.AggregateOp); ok {
			return step
		}
	}
}

// Definition returns what the engine needs.
func (v *View) Definition() stream.Definition {
	return stream.Definition{ID: v.ID, Aggregate: v.Aggregate(), Time: v.Time, Segment: v.Segment}
}

// keyColumns returns, for each group key, the name of the view's column that
// shows it unchanged, or "".
func (v *View) keyColumns() []string {
	aggregate := v.Aggregate()
	names := make([]string, len(aggregate.Operator.(plan.AggregateOp).Keys))
	for i, field := range slices.Backward(v.Plan.Columns) {
		if i := v.Plan.Origin(i, aggregate); i >= 0 && i < len(names) {
			names[i] = field.Name
		}
	}
	return names
}

// Relation returns the view as queries see it.
func (v *View) Relation() *plan.Relation {
	r := &plan.Relation{Name: v.Name, Columns: v.Plan.Columns, Segmented: true, ID: uint32(v.ID), TimeLike: distribution.TimeLike(v.Plan)}
	names := v.keyColumns()
	if v.Time >= 0 {
		r.Time = names[v.Time]
	}
	for _, i := range v.distributionKey() {
		r.Key = append(r.Key, names[i])
	}
	if slices.Contains(r.Key, "") {
		r.Key = nil
	}
	return r
}

func (v *View) op() plan.AggregateOp { return v.Aggregate().Operator.(plan.AggregateOp) }

// ShowsKeys reports whether the view's columns tell its rows apart.
func (v *View) ShowsKeys() bool {
	if v.Table {
		return v.HasPrimaryKey
	}
	for i, name := range v.keyColumns() {
		if name == "" && !v.implied(i) {
			return false
		}
	}
	return true
}

// implied reports whether a key is an edge of the window that the time key gives.
func (v *View) implied(key int) bool {
	w := v.op().Window
	return w != nil && key != v.Time && slices.Contains(slices.Concat(w.Starts, w.Ends), key)
}

func (v *View) distributionKey() []int {
	return v.op().Distribution.Key
}

// DistributionKey names the columns that choose a group's node.
func (v *View) DistributionKey() (key []string) {
	names := v.keyColumns()
	for _, i := range v.distributionKey() {
		key = append(key, cmp.Or(names[i], v.Aggregate().Columns[i].Name))
	}
	return key
}

// RowKey names the columns that pick out one row. A window's start stands for
// its end.
func (v *View) RowKey() (key []string) {
	if v.Table {
		return v.Relation().Key
	}
	for i, name := range v.keyColumns() {
		if name != "" && !v.implied(i) {
			key = append(key, name)
		}
	}
	return key
}
