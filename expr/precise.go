package expr

import (
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
)

// This file decides where a numeric that loses its significant digits is an error.

// roundingNumerics are the numeric functions whose results may need more places than they have.
var roundingNumerics = []string{"*", "/", "^", "power", "pow", "sqrt", "exp", "ln", "log", "log10"}

// needsPrecise returns the value of [Resolved.Precise] for a new call or cast.
func (r Resolved) needsPrecise() bool {
	switch {
	case r.Type.Kind == column.KindNumeric && slices.ContainsFunc(r.Args, Resolved.hasRoundingResidue):
		return false
	case r.Op == OpCast:
		from := r.Args[0].Type
		mayRound := !from.IsInteger() && (from.Kind != column.KindNumeric || from.Scale > r.Type.Scale)
		return r.Type == column.BareNumeric && mayRound
	case r.Type.Kind != column.KindNumeric:
		return r.Type == column.Float64 && preciseKernels[overloadKey{r.Name, len(r.Args)}] != nil
	case r.Name == "*":
		return r.Type.Scale < r.Args[0].Type.Scale+r.Args[1].Type.Scale
	}
	return slices.Contains(roundingNumerics, r.Name)
}

// isRounded reports whether r contains a numeric operation that may round its result.
func (r Resolved) isRounded() bool {
	if r.Type.Kind != column.KindNumeric {
		return false
	}
	isDivision := r.Op == OpCall && r.Name == "/"
	return r.Precise || isDivision || slices.ContainsFunc(r.Args, Resolved.isRounded)
}

// hasRoundingResidue reports whether r contains a subtraction with a rounded operand. Cancellation
// may then leave only the rounding error, which has no significant digits to preserve.
func (r Resolved) hasRoundingResidue() bool {
	isSubtraction := r.Op == OpCall && r.Name == "-" && len(r.Args) == 2
	if isSubtraction && r.isRounded() {
		return true
	}
	return slices.ContainsFunc(r.Args, Resolved.hasRoundingResidue)
}

// allowComparedUnderflow lets one of args underflow if name compares it with a non-zero constant
// too large for the lost digits to change the outcome.
func allowComparedUnderflow(name string, args []Resolved) {
	if len(args) != 2 || !slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, name) {
		return
	}
	for i, bound := range args {
		isConstant := bound.Type.Kind == column.KindNumeric && foldConstant(&bound)
		if !isConstant || bound.Value.Wide.Sign() == 0 {
			continue
		}
		// A value that underflows at this scale is less than a tenth of the bound.
		places := int64(3 - countWholeDigits(bound.Value))
		args[1-i] = args[1-i].allowUnderflowThrough([]string{"abs", "coalesce"}, places)
	}
}

// mayUnderflow reports whether a numeric result of the step is an error unless it is exact.
func (s *step) mayUnderflow(result column.Wide) bool {
	return s.source.Precise && decimal.IsTiny(result)
}

// allowUnderflow returns r for a consumer that rounds it to some decimal places. An underflow then
// loses nothing, so round(a / b, 2) takes any quotient.
func (r Resolved) allowUnderflow(places int64) Resolved {
	return r.allowUnderflowThrough([]string{"+", "-", "abs", "coalesce", "case", "greatest", "least"}, places)
}

// allowUnderflowThrough clears Precise where r has at least that many places. It descends through
// casts, products and the calls in names.
func (r Resolved) allowUnderflowThrough(names []string, places int64) Resolved {
	if r.Type.Kind != column.KindNumeric || len(r.Args) == 0 {
		return r
	}
	if places <= int64(r.Type.Scale) {
		r.Precise = false
	}
	r.Args = slices.Clone(r.Args)
	for i, arg := range r.Args {
		switch {
		case r.Op == OpCast, slices.Contains(names, r.Name):
			r.Args[i] = arg.allowUnderflowThrough(names, places+1)
		case r.Name == "*": // the other factor scales the error
			r.Args[i] = arg.allowUnderflowThrough(names, places+int64(wholeDigits(r.Args[1-i].Type))+1)
		}
	}
	return r
}

// foldConstant replaces r with its value if it is a constant that is not NULL, and reports whether it is.
func foldConstant(r *Resolved) bool {
	if len(r.Columns()) > 0 {
		return false
	}
	folded, err := r.Fold()
	if err != nil || !folded.isLiteral() || folded.Value.Null {
		return false
	}
	*r = folded
	return true
}
