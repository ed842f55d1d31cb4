package expr

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
	"github.com/weir/weir/internal/fault"
)

// assignment is the Name of a cast that stores a value in a column. It refuses text
// that is too long for a VARCHAR(n), which an explicit cast would cut, and truncates
// nanoseconds to microseconds, which an explicit cast would round.
const assignment = "assignment"

// Assign converts r as PostgreSQL does when it stores a value in a column.
// The zone is as for [Expr.Resolve].
func (r Resolved) Assign(to column.Type, zone *time.Location) (Resolved, error) {
	r, err := r.convertOversized(to, zone)
	if err != nil {
		return r, err
	}
	if r.Type != to && !assignable(r.Type, to) {
		return r, fault.New(fault.TypeMismatch, "expected type %s but expression is of type %s", to.SQL(), r.Type.SQL()).
			WithHint("you will need to rewrite or cast the expression")
	}
	return r.prepareRounding(to).cast(to, assignment, zone)
}

// prepareRounding allows r to underflow if it is about to be rounded to a declared scale.
func (r Resolved) prepareRounding(to column.Type) Resolved {
	if to.IsInteger() || to.Kind == column.KindNumeric && to != column.BareNumeric {
		return r.allowUnderflow(int64(to.Scale))
	}
	return r
}

func assignable(from, to column.Type) bool {
	explicitOnly := from.Kind == column.KindString || from.Kind == column.KindBoolean || to.Kind == column.KindBoolean
	return from.Kind == column.KindUnknown || from.Kind == to.Kind || to.Kind == column.KindString ||
		!explicitOnly && castKernel(from, to) != nil
}

// explicit is CAST(r AS to).
func (r Resolved) explicit(to column.Type, zone *time.Location) (Resolved, error) {
	if err := to.Validate(); err != nil {
		return r, err
	}
	if to == column.BareNumeric {
		return r.toKind(to.Kind, nil, zone)
	}
	r, err := r.convertOversized(to, zone)
	if err != nil {
		return r, err
	}
	return r.prepareRounding(to).cast(to, "", zone)
}

// cast converts r to exactly that type. A literal is converted at once.
func (r Resolved) cast(to column.Type, name string, zone *time.Location) (Resolved, error) {
	switch {
	case r.Type == to:
		return r, nil
	case castKernel(r.Type, to) == nil:
		return r, fault.New(fault.CannotCast, "cannot cast type %s to %s", kindName(r.Type), kindName(to))
	case r.isOversized() && to.Layout() == column.FloatLayout:
		return r.Args[0].cast(to, name, zone)
	case r.Op == OpLiteral && r.Value.Null:
		Expr{placeholder: r.placeholder}.Expect(to)
		return Const(column.Null(to)), nil
	case r.Op == OpCast && r.Type.Kind == column.KindNumeric && to.Kind == column.KindNumeric &&
		r.Args[0].Type.IsInteger() && wholeDigits(r.Type) >= wholeDigits(r.Args[0].Type):
		return r.Args[0].cast(to, name, zone) // one step does for both
	case to.Length == 0 && !dropsNanoseconds(r.Type, to):
		name = ""
	}
	converted := Resolved{Op: OpCast, Type: to, Name: name, Args: []Resolved{r}}.inZone(zone)
	converted.Precise = converted.needsPrecise()
	if r.isQuoted() {
		return converted.evaluate()
	}
	return converted.tryEvaluate(), nil
}

// isQuoted reports whether r is a literal that is yet to get its type.
func (r Resolved) isQuoted() bool { return r.Op == OpLiteral && r.Type.Kind == column.KindUnknown }

func castAll(args []Resolved, to column.Type, zone *time.Location) (err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		args[i], err = args[i].cast(to, "", zone)
	}
	return err
}

// widens reports whether a type converts to a kind without being asked.
func widens(from column.Type, to column.Kind) bool {
	switch target := (column.Type{Kind: to}); {
	case from.Kind == to || from.Kind == column.KindUnknown:
		return true
	case from.IsInteger():
		return target.IsNumber() && to > from.Kind && to != column.KindFloat32
	case from.IsNumber():
		return to == column.KindFloat64
	case from.Kind == column.KindTime:
		return to == column.KindInterval
	default:
		return from.OnTimeline() && target.IsTimestamp() && to > from.Kind
	}
}

// toKind converts r to a kind, with the modifiers that lose the least. A quoted
// timestamp keeps its nanoseconds if one of its peers has them.
func (r Resolved) toKind(kind column.Kind, peers []Resolved, zone *time.Location) (Resolved, error) {
	to := column.Type{Kind: kind}
	switch {
	case r.Type.Kind == kind:
		return r, nil
	case kind == column.KindNumeric && r.Type.IsInteger():
		to = column.Numeric(uint8(wholeDigits(r.Type)), 0)
		if r.Op == OpLiteral {
			to.Precision = uint8(len(strings.TrimPrefix(strconv.FormatInt(r.Value.Int, 10), "-")))
		}
	case kind == column.KindNumeric && r.isQuoted():
		return r.quotedNumeric()
	case kind == column.KindNumeric:
		if exact, ok := r.convertSmallFloat(); ok {
			return exact, nil
		}
		to = column.BareNumeric
	case to.IsTimestamp() && r.Type.IsTimestamp():
		to.Precision = r.Type.Precision
	case to.IsTimestamp():
		for _, peer := range peers {
			if r.isQuoted() && peer.Type.IsTimestamp() && peer.Type.Precision > 6 {
				if fine, err := r.cast(column.Type{Kind: kind, Precision: 9}, "", zone); err == nil {
					return fine, nil
				}
			}
		}
		to.Precision = 6
	}
	return r.cast(to, "", zone)
}

// convertSmallFloat converts a constant float whose digits need more places than plain NUMERIC has.
func (r Resolved) convertSmallFloat() (_ Resolved, ok bool) {
	if r.Type.Layout() != column.FloatLayout || !foldConstant(&r) {
		return r, false
	}
	text := strconv.FormatFloat(r.Value.Float, 'g', countFloatDigits(r.Type), 64)
	exact, err := Const(column.ValueOf(text)).quotedNumeric()
	return exact, err == nil && exact.isLiteral() && exact.Type.Scale > column.BareNumeric.Scale
}

// quotedNumeric reads a quoted number with as many digits as it was written with.
func (r Resolved) quotedNumeric() (Resolved, error) {
	tooLong := apply(oversized, column.BareNumeric, r)
	mantissa, exponent, _ := strings.Cut(strings.ToLower(strings.TrimSpace(r.Value.Text)), "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	power, _ := strconv.ParseInt(exponent, 10, 16) // the cast reports bad syntax
	scale := max(len(fraction)-int(power), 0)
	r, err := r.cast(column.Numeric(column.MaxPrecision, uint8(min(scale, column.MaxPrecision))), "", nil)
	switch {
	case fault.Is(err, fault.OutOfRange), err == nil && scale > column.MaxPrecision:
		return tooLong, nil
	case err != nil:
		return r, err
	}
	r.Value.Type.Precision = uint8(max(scale, 1, decimal.CountDigits(r.Value.Wide)))
	return Const(r.Value), nil
}

// wholeDigits returns how many digits an integer or a numeric has before the point.
func wholeDigits(t column.Type) int {
	switch t.Kind {
	case column.KindInt16:
		return 5
	case column.KindInt32:
		return 10
	case column.KindInt64:
		return 19
	}
	return t.Digits() - int(t.Scale)
}

// numericFor returns the type of a result with those digits before and after
// the point. It is bare if an argument is and the scale allows.
func numericFor(whole, scale int, args []Resolved) column.Type {
	for _, arg := range args {
		if arg.Type == column.BareNumeric && scale == int(arg.Type.Scale) {
			return arg.Type
		}
	}
	return column.Numeric(uint8(min(max(whole+scale, 1), column.MaxPrecision)), uint8(scale))
}

// commonKind returns the kind that all of args convert to, or else the first two
// that clash. REAL wins over integers and numerics only in a choice among values.
func commonKind(args []Resolved, choice bool) (kind column.Kind, clash []Resolved) {
	var held Resolved
	for _, arg := range args {
		a, b := held.Type, arg.Type
		switch {
		case widens(b, a.Kind):
		case widens(a, b.Kind):
			held = arg
		case !a.IsNumber() || !b.IsNumber():
			return kind, []Resolved{held, arg}
		case choice:
			held.Type = column.Float32
		default:
			held.Type = column.Float64
		}
	}
	if held.Type.Kind == column.KindUnknown {
		return column.KindString, nil
	}
	return held.Type.Kind, nil
}

// widen converts args to a kind, and returns a type that holds any of them.
func widen(args []Resolved, kind column.Kind, zone *time.Location) (t column.Type, err error) {
	var whole, scale int
	for i := range args {
		if args[i], err = args[i].toKind(kind, args, zone); err != nil {
			return t, err
		}
		next := args[i].Type
		whole, scale = max(whole, wholeDigits(next)), max(scale, int(next.Scale))
		if i > 0 && next != t {
			next = column.Type{Kind: kind, Precision: max(t.Precision, next.Precision)}
		}
		t = next
	}
	if kind == column.KindNumeric {
		t = numericFor(whole, scale, args)
	}
	return t, nil
}

// unify converts the values that a form chooses among to one type.
func unify(name string, args []Resolved, zone *time.Location) (column.Type, []Resolved, error) {
	kind, clash := commonKind(args, true)
	if clash != nil {
		return column.Unknown, nil, fault.New(fault.TypeMismatch, "%s types %s and %s cannot be matched",
			strings.ToUpper(name), kindName(clash[0].Type), kindName(clash[1].Type))
	}
	t, err := widen(args, kind, zone)
	if err == nil {
		err = castAll(args, t, zone)
	}
	return t, args, err
}

// sameUnit reports whether values of two types compare as they are stored.
func sameUnit(a, b column.Type) bool {
	return a.Kind == b.Kind && a.Scale == b.Scale && (!a.IsTimestamp() || a.TicksPerSecond() == b.TicksPerSecond())
}

// toUnit converts those of args that are not in t's unit.
func toUnit(args []Resolved, t column.Type, zone *time.Location) (err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		if !sameUnit(args[i].Type, t) {
			args[i], err = args[i].cast(t, "", zone)
		}
	}
	return err
}

// align gives the sides of a comparison one kind and unit, sparing a column if it can.
func align(name string, args []Resolved, zone *time.Location) (column.Type, []Resolved, error) {
	kind, clash := commonKind(args, len(args) > 2)
	if clash != nil {
		if !isInfix(name) {
			name = "="
		}
		return column.Boolean, nil, undefined(name, clash).WithHint("you might need to add explicit type casts")
	}
	wide := append([]Resolved(nil), args...)
	t, err := widen(wide, kind, zone)
	if err != nil {
		return t, nil, err
	}
	// Around a change of the clocks, wall-clock values are not in the order of their instants.
	reordered := zone.String() != "UTC" && kind == column.KindTimestampTZ &&
		slices.ContainsFunc(args, func(arg Resolved) bool { return !arg.isLiteral() && !arg.isInstant() })
	if !reordered && narrowLiterals(args, wide) {
		return column.Boolean, args, nil
	}
	for _, arg := range wide {
		// A literal that overflows the finer unit is beyond all its values, so a
		// comparison in the literal's own unit has the same result.
		if arg.Op == OpLiteral && !sameUnit(arg.Type, t) {
			if fine, _ := arg.cast(t, "", zone); fine.Op != OpLiteral {
				t = roomy(arg.Type)
			}
		}
	}
	return column.Boolean, wide, toUnit(wide, t, zone)
}

// roomy returns the type with t's unit that holds the most values.
func roomy(t column.Type) column.Type {
	switch t.Length = 0; {
	case t.Kind == column.KindNumeric && t.Precision > 0:
		t.Precision = column.MaxPrecision
	case t.IsTimestamp() && t.Precision > 6:
		t.Precision = 9
	case t.IsTimestamp():
		t.Precision = 6
	}
	return t
}

// narrowLiterals handles args that are literals but for one. It gives them that
// one's type if nothing is lost; wide holds them all in their common kind.
func narrowLiterals(args, wide []Resolved) bool {
	at := -1
	for i, arg := range args {
		if arg.Op != OpLiteral {
			if at >= 0 {
				return false
			}
			at = i
		}
	}
	if at < 0 || args[at].Type.Kind == column.KindUnknown {
		return false
	}
	t, narrow := args[at].Type, make([]Resolved, len(args))
	for i, literal := range wide {
		if i == at {
			narrow[i] = args[at]
			continue
		}
		// As floats, neighbouring values of the column could equal the same literal.
		if literal.Type.Layout() == column.FloatLayout && t.Layout() != column.FloatLayout {
			limit := 1e15
			if literal.Type.Kind == column.KindFloat32 {
				limit = 1e6
			}
			if !(math.Abs(literal.Value.Float)*math.Pow10(int(t.Scale)) < limit) {
				return false
			}
		}
		var ok bool
		if narrow[i], ok = literal.exactly(t); !ok {
			if narrow[i], ok = literal.exactly(roomy(t)); !ok {
				return false
			}
		}
	}
	copy(args, narrow)
	return true
}

// exactly converts a literal, and reports whether nothing was lost.
func (r Resolved) exactly(to column.Type) (Resolved, bool) {
	there, _ := r.cast(to, "", nil)
	back, _ := there.cast(r.Type, "", nil)
	return there, there.Op == OpLiteral && back.Equal(r)
}
