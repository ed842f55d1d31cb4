package fault

import (
	"log/slog"
	"runtime/debug"
)

// Catch calls do, and turns a panic into an error, so that a fault of weir's own ends a
// statement and not the process. The stack goes to the log.
func Catch(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Panicked(cause)
		}
	}()
	return do()
}

// Panicked is the error of [Catch]. Call it while recovering.
func Panicked(cause any) error {
	slog.Error("internal error", "cause", cause, "stack", string(debug.Stack()))
	return New(Internal, "internal error: %v", cause)
}
