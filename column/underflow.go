package column

import "github.com/weir/weir/internal/fault"

// MinSignificant is the fewest significant digits that a numeric may be left with by a rounding
// that no declared scale asks for.
const MinSignificant = 6

// UnderflowError returns the error for a value that numeric type t would round to fewer than
// [MinSignificant] significant digits.
func (t Type) UnderflowError() error {
	return fault.New(fault.OutOfRange, "numeric underflow: %d decimal places leave fewer than %d significant digits", t.Scale, MinSignificant).
		WithHint("use a numeric with a larger scale, or double precision")
}
