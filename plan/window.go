package plan

import (
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/window"
)

// WindowOp adds window_start after its input's columns, and then window_end
// unless nothing reads it.
//
// If it is [WindowOp.Sliced], a row may be in many windows. Both columns then hold
// the start of its slice, the stretch between two neighbouring edges, and the
// aggregate above adds the slices up into windows.
type WindowOp struct {
	Time expr.Resolved `json:"Time"`
	// Slide equals Size for a tumble. Both are zero for a continuous query.
	Slide window.Duration `json:"Slide,omitzero"`
	Size  window.Duration `json:"Size,omitzero"`
	// Zone may be empty for UTC. For a column with no zone it moves no edge, and only
	// says whose wall clock that is.
	Zone   string     `json:"Zone,omitzero"`
	Origin *time.Time `json:"Origin,omitzero"`
	// Resample is set for a continuous query, once it has been created.
	Resample *Resample `json:"Resample,omitzero"`
	NoEnd    bool      `json:"NoEnd,omitzero"`

	zones window.Zones
}

// Schedule is the stored form of a [window.Schedule].
type Schedule struct {
	Every window.Duration `json:"Every"`
	// Boundary is nil if none was given, which is not the same as the epoch.
	Boundary *time.Time `json:"Boundary,omitzero"`
	Zone     string     `json:"Zone"`
}

// Load returns the schedule.
func (s Schedule) Load(zones window.Zones) (window.Schedule, error) {
	if s.Boundary != nil {
		if err := CheckBoundary(*s.Boundary); err != nil {
			return window.Schedule{}, err
		}
	}
	zone, err := zones.Load(s.Zone)
	if err != nil {
		return window.Schedule{}, err
	}
	return window.NewSchedule(s.Every, s.Boundary, zone)
}

// Resample is the stored form of [window.Runs].
type Resample struct {
	Schedule
	Start    window.Duration `json:"Start"`
	End      window.Duration `json:"End"`
	Interval window.Duration `json:"Interval"`
	Step     window.Duration `json:"Step"`
}

// Runs returns those of a continuous query.
func (w WindowOp) Runs() (*window.Runs, error) {
	r := w.Resample
	schedule, err := r.Load(w.zones)
	if err != nil {
		return nil, err
	}
	return window.NewRuns(schedule, r.Start, r.End, r.Interval, r.Step)
}

// IsBuckets reports whether the windows are a continuous query's.
func (w WindowOp) IsBuckets() bool { return w.Size == window.Duration{} }

// Sliced reports whether the windows are kept as slices.
func (w WindowOp) Sliced() bool { return w.IsBuckets() || w.Slide != w.Size }

// Windows returns the edges of a tumble or a hop.
func (w WindowOp) Windows() (*window.Windows, error) {
	zone, err := w.zones.Load(w.Zone)
	if err != nil {
		return nil, err
	}
	if w.Time.Type.Kind != column.KindTimestampTZ {
		zone = time.UTC
	}
	var origin time.Time
	if w.Origin != nil {
		origin = *w.Origin
	}
	return window.NewWindows(w.Slide, w.Size, zone, origin, w.Time.Type.TicksPerSecond())
}

// Slicer finds the slice that holds a time, in the unit of [WindowOp.Time].
type Slicer func(t int64) (window.Span, error)

// Slicer returns the operator's slices.
func (w WindowOp) Slicer() (Slicer, error) {
	if !w.IsBuckets() {
		windows, err := w.Windows()
		if err != nil {
			return nil, err
		}
		return windows.Slice, nil
	}
	if w.Resample == nil {
		return nil, errBuckets()
	}
	runs, err := w.Runs()
	return func(t int64) (window.Span, error) {
		slice, err := runs.Slice(w.Time.Type.Time(t))
		return window.Span{Start: w.Time.Type.Ticks(slice.Start), End: w.Time.Type.Ticks(slice.End)}, err
	}, err
}

func errBuckets() error {
	return fault.New(fault.BadDefinition, "a plan with Buckets must be given to a continuous query")
}

// WindowKeys says which of an aggregate's keys are the edges of the windows below it.
type WindowKeys struct {
	Starts []int `json:"Starts,omitempty"`
	Ends   []int `json:"Ends,omitempty"`
}

// Window returns the highest window step at or below r and above any other
// aggregate, or nil.
func (r *Resolved) Window() *Resolved {
	for step := r; step != nil; step = step.Input {
		switch step.Operator.(type) {
		case WindowOp:
			return step
		case AggregateOp:
			if step != r {
				return nil
			}
		}
	}
	return nil
}

func (a *analyzer) window(s step) error {
	written, err := a.windowTime(s)
	if err != nil {
		return err
	}
	times, err := a.scope.resolve(written)
	if err != nil {
		return err
	}
	if !times.Type.OnTimeline() {
		return fault.New(fault.TypeMismatch, "a window needs a date or timestamp column, not %s", times.Type.SQL()).At(written.Position)
	}
	edge := column.Timestamp
	if times.Type.IsTimestamp() {
		edge = column.Type{Kind: times.Type.Kind, Precision: max(times.Type.Precision, 6)}
	}
	op := WindowOp{Slide: s.slide, Size: s.size, zones: a.zones}
	if s.kind == bucketsStep {
		// A schedule is in instants, so a wall-clock time is read in the plan's zone.
		op.Time, err = times.Assign(column.Type{Kind: column.KindTimestampTZ, Precision: edge.Precision}, a.zone)
	} else if op.Time, err = times.Assign(edge, a.zone); err == nil {
		err = a.placeEdges(&op, s)
	}
	if err != nil {
		return err
	}
	added := column.Schema{{Name: "window_start", Type: edge}, {Name: "window_end", Type: edge}}
	joined, width := a.scope.joined, len(a.plan.Columns)
	a.addColumns(op, slices.Concat(a.plan.Columns, added), a.scope.table)
	if joined != nil {
		a.scope.joined = slices.Concat(joined, []binding{{name: added[0].Name, column: width}, {name: added[1].Name, column: width + 1}})
	}
	return nil
}

func (a *analyzer) windowTime(s step) (expr.Expr, error) {
	if s.kind != bucketsStep {
		return s.exprs[0], nil
	}
	if scan, ok := a.plan.Steps()[0].Operator.(ScanOp); ok && scan.Relation.Time != "" {
		return expr.Col(scan.Relation.Time), nil
	}
	return expr.Expr{}, fault.New(fault.BadDefinition, "a continuous query needs a source with an event time").
		WithHint("name it with WATERMARK FOR")
}

// placeEdges gives the operator its zone and origin, and checks its sizes.
func (a *analyzer) placeEdges(op *WindowOp, s step) (err error) {
	zone, edge := a.zone, op.Time.Type
	if s.name != "" {
		if zone, err = a.zones.Load(s.name); err != nil {
			return err
		}
	}
	if s.name != "" || edge.Kind == column.KindTimestampTZ && zone != time.UTC {
		op.Zone = zone.String()
	}
	if len(s.exprs) > 1 {
		origin, err := Constant(s.exprs[1], edge, zone)
		if err == nil && origin.Null {
			err = fault.New(fault.BadParameter, "a window's origin cannot be NULL")
		}
		if err == nil {
			err = checkOrigin(edge.Time(origin.Int))
		}
		if err != nil {
			return fault.Locate(err, s.exprs[1].Position)
		}
		op.Origin = new(edge.Time(origin.Int))
	}
	_, err = op.Windows()
	return err
}

// Constant computes an expression that reads no column, as a value of a type.
func Constant(e expr.Expr, t column.Type, zone *time.Location) (column.Value, error) {
	// Most of an INSERT's values need no program compiled for them.
	switch v := e.Value; {
	case e.Op != expr.OpLiteral || v.Null:
	case v.Type == t, v.Type.IsInteger() && t.IsInteger() && v.Type.Kind < t.Kind:
		v.Type = t
		return v, nil
	case v.Type == column.Unknown && t.Kind != column.KindString:
		return column.Parse(t, v.Text, zone)
	}
	resolved, err := e.Resolve(func(e expr.Expr) (r expr.Resolved, ok bool, err error) {
		if e.Op == expr.OpColumn {
			err = fault.New(fault.UndefinedColumn, "column %q does not exist", e.Name).WithHint("text goes in single quotes")
		}
		return r, false, fault.Locate(err, e.Position)
	}, zone)
	if err == nil {
		resolved, err = resolved.Assign(t, zone)
	}
	if err == nil {
		resolved, err = resolved.Fold()
	}
	if err == nil && resolved.Op != expr.OpLiteral {
		err = fault.New(fault.Unsupported, "%s is not a constant", e)
	}
	return resolved.Value, err
}

// Bind is the [Rule] that gives a plan's Buckets their schedule.
func (r *Resample) Bind(p *Resolved) (*Resolved, error) {
	var err error
	bound := false
	p = p.Rewrite(func(step *Resolved) *Resolved {
		if op, ok := step.Operator.(WindowOp); ok && op.IsBuckets() {
			op.Resample, bound = r, true
			_, err = op.Runs()
			step.Operator = op
		}
		return step
	})
	if err == nil && !bound {
		err = fault.New(fault.BadDefinition, "a continuous query's plan needs a Buckets step")
	}
	return p, err
}
