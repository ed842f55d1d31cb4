package plan

import (
	"time"

	"github.com/weir/weir/internal/fault"
)

// checkStoredTime refuses a time that a stored plan's JSON cannot hold. name is the parameter's.
func checkStoredTime(name string, t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return fault.New(fault.DatetimeOverflow, "%s must be in the years 1 to 9999", name)
	}
	return nil
}

// CheckBoundary refuses a time that cannot be a [Schedule]'s Boundary.
func CheckBoundary(boundary time.Time) error { return checkStoredTime("BOUNDARY", boundary) }

// checkOrigin refuses a time that cannot be a [WindowOp]'s Origin.
func checkOrigin(origin time.Time) error {
	if origin.IsZero() { // which package window takes as no origin
		return fault.New(fault.DatetimeOverflow, "a window's origin must be after 0001-01-01 00:00 UTC")
	}
	return checkStoredTime("a window's origin", origin)
}
