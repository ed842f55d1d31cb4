package expr

import (
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decimal"
)

// Two-argument log is in math.go, where its order among the overloads is set.
func init() {
	n := column.BareNumeric
	defineElementary(decimal.Sqrt, of(n), "sqrt")
	defineElementary(decimal.Exp, of(n), "exp")
	defineElementary(decimal.Ln, of(n), "ln")
	defineElementary(decimal.Log10, of(n), "log", "log10")
	defineElementary(decimal.Power, of(n, n), "^", "power", "pow")
}

// exponentials are the functions whose range no fixed scale covers.
var exponentials = []string{"exp", "^", "power", "pow"}

// selectOverloads returns the overloads of name that a call may use. An exponential is numeric
// only if args are constants, whose values determine its scale.
func selectOverloads(name string, args []Resolved) []overload {
	readsColumn := func(arg Resolved) bool { return len(arg.Columns()) > 0 }
	if !slices.Contains(exponentials, name) || !slices.ContainsFunc(args, readsColumn) {
		return functions[name]
	}
	isNumeric := func(o overload) bool { return o.params[0] == column.KindNumeric }
	return slices.DeleteFunc(slices.Clone(functions[name]), isNumeric)
}

// convertRoundedFloat casts args[0] to a numeric if the call is round(float, n) or trunc(float, n).
func convertRoundedFloat(name string, args []Resolved, zone *time.Location) (err error) {
	isRounding := name == "round" || name == "trunc"
	if !isRounding || len(args) != 2 || args[0].Type.Layout() != column.FloatLayout {
		return nil
	}
	scale, places := int64(inexactScale), args[1].Value.Int
	switch {
	case !args[1].isLiteral(), places < 0:
	case name == "round": // the cast itself rounds, which leaves the most digits before the point
		scale = places
	default:
		scale = max(scale, places)
	}
	args[0], err = args[0].cast(column.Numeric(column.MaxPrecision, uint8(min(scale, column.MaxPrecision))), "", zone)
	return err
}

func defineElementary(f decimal.Function, params []column.Kind, names ...string) {
	result := func(args []Resolved) (column.Type, error) { return chooseElementaryType(f, args), nil }
	run := eachRow(func(s *step, row int) (column.Wide, error) {
		first, last := s.args[0], s.args[len(s.args)-1]
		x := decimal.Number{Digits: first.Wides[row], Scale: int(first.Type.Scale)}
		y := decimal.Number{Digits: last.Wides[row], Scale: int(last.Type.Scale)}
		if err := checkDomain(f, x, y); err != nil {
			return column.Wide{}, err
		}
		value, exact, ok := f.Evaluate(x, y, int(s.out.Type.Scale))
		switch {
		case !ok:
			return value, errNumericOverflow()
		case s.mayUnderflow(value) && !exact:
			return value, s.out.Type.UnderflowError()
		}
		return value, nil
	})
	define(result, run, params, names...)
}

// checkDomain is for f(x, y). A function of one argument has it as both.
func checkDomain(f decimal.Function, x, y decimal.Number) error {
	xSign, ySign := float64(x.Digits.Sign()), float64(y.Digits.Sign())
	switch f {
	case decimal.Exp:
		return nil
	case decimal.Sqrt:
		return checkSquareRoot(xSign)
	case decimal.Power:
		return checkPower(xSign, ySign, xSign >= 0 || y.IsInteger())
	}
	if err := checkLogarithm(min(xSign, ySign)); err != nil {
		return err
	}
	if f == decimal.Log && x.IsOne() {
		return errDivisionByZero()
	}
	return nil
}

// chooseElementaryType gives constants 16 significant digits, as PostgreSQL does. For other
// arguments the result is plain NUMERIC, unless one has more decimal places than that.
func chooseElementaryType(f decimal.Function, args []Resolved) column.Type {
	argumentScale := 0
	for _, arg := range args {
		argumentScale = max(argumentScale, int(arg.Type.Scale))
	}
	exponent, isConstant := findResultExponent(f, args)
	if !isConstant {
		return chooseRoundedType(argumentScale)
	}
	scale := inexactScale - exponent
	switch {
	case f == decimal.Sqrt:
		// PostgreSQL goes by the argument's leading group of four digits.
		group, _ := findLeadingGroup(args[0].Value)
		scale = inexactScale - 2*group - 1
	case exponent < 0:
		scale-- // it truncates the logarithm of the result toward zero
	}
	whole := max(exponent+1, 0)
	scale = min(max(scale, argumentScale), column.MaxPrecision-whole)
	return numericFor(whole+1, scale, nil)
}

// chooseRoundedType returns the type of a result of any size, from arguments of up to argumentScale.
func chooseRoundedType(argumentScale int) column.Type {
	if argumentScale <= inexactScale {
		return column.BareNumeric
	}
	return column.Numeric(column.MaxPrecision, uint8(min(argumentScale, maxInheritedScale)))
}

// findResultExponent returns the power of ten of the first digit of f(args), if they are
// constants for which f has a value.
func findResultExponent(f decimal.Function, args []Resolved) (exponent int, ok bool) {
	var numbers []decimal.Number
	for i := range args {
		if !foldConstant(&args[i]) {
			return 0, false
		}
		numbers = append(numbers, decimal.Number{Digits: args[i].Value.Wide, Scale: int(args[i].Type.Scale)})
	}
	x, y := numbers[0], numbers[len(numbers)-1]
	if checkDomain(f, x, y) != nil {
		return 0, false
	}
	for _, scale := range []int{column.MaxPrecision, column.MaxPrecision / 2, 0} {
		value, exact, fits := f.Evaluate(x, y, scale)
		switch {
		case fits && exact && value.Sign() == 0:
			return 0, true
		case fits:
			return decimal.CountDigits(value) - 1 - scale, true
		}
	}
	return 0, false
}
