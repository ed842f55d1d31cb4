// Package fault is the error that weir shows to users: a cause, PostgreSQL's
// code for it, and the place in the statement.
package fault

import (
	"errors"
	"fmt"
)

// Code is a SQLSTATE, as listed in PostgreSQL's "Error Codes" appendix.
type Code string

// The codes that weir raises.
const (
	MemberLost         Code = "08000"
	OutcomeUnknown     Code = "08007"
	Unavailable        Code = "57P03"
	Unsupported        Code = "0A000"
	StringTooLong      Code = "22001"
	OutOfRange         Code = "22003"
	BadDatetime        Code = "22007"
	DatetimeOverflow   Code = "22008"
	BadSubstring       Code = "22011"
	DivisionByZero     Code = "22012"
	BadPower           Code = "2201F"
	BadEncoding        Code = "22021"
	BadParameter       Code = "22023"
	BadEscape          Code = "22025"
	BadText            Code = "22P02"
	BadBinary          Code = "22P03"
	BadFile            Code = "22P04"
	Cardinality        Code = "21000"
	NotNull            Code = "23502"
	Unique             Code = "23505"
	InTransaction      Code = "25001"
	ReadOnly           Code = "25006"
	NoTransaction      Code = "25P01"
	Aborted            Code = "25P02"
	BadPassword        Code = "28P01"
	HasDependents      Code = "2BP01"
	UndefinedSavepoint Code = "3B001"
	Outdated           Code = "40000"
	Conflict           Code = "40001"
	Denied             Code = "42501"
	Syntax             Code = "42601"
	DuplicateColumn    Code = "42701"
	AmbiguousColumn    Code = "42702"
	UndefinedColumn    Code = "42703"
	UndefinedObject    Code = "42704"
	DuplicateObject    Code = "42710"
	Grouping           Code = "42803"
	TypeMismatch       Code = "42804"
	WrongObject        Code = "42809"
	CannotCast         Code = "42846"
	UndefinedFunction  Code = "42883"
	UndefinedRelation  Code = "42P01"
	DuplicateRelation  Code = "42P07"
	UndefinedSchema    Code = "3F000"
	Windowing          Code = "42P20"
	BadDefinition      Code = "42P17"
	DiskFull           Code = "53100"
	OutOfMemory        Code = "53200"
	TooManyConnections Code = "53300"
	LimitExceeded      Code = "54000"
	NotReady           Code = "55000"
	FixedSetting       Code = "55P02"
	Canceled           Code = "57014"
	InUse              Code = "55006"
	IO                 Code = "58030"
	UndefinedFile      Code = "58P01"
	DuplicateFile      Code = "58P02"
	TooOld             Code = "72000"
	Corrupt            Code = "XX001"
)

// The codes that only a server raises.
const (
	ConnectionFailure  Code = "08006"
	ProtocolViolation  Code = "08P01"
	IdleInTransaction  Code = "25P03"
	UndefinedStatement Code = "26000"
	BadAuthorization   Code = "28000"
	UndefinedPortal    Code = "34000"
	DuplicatePortal    Code = "42P03"
	DuplicateStatement Code = "42P05"
	Shutdown           Code = "57P01"
	IdleTimeout        Code = "57P05"
	Internal           Code = "XX000"
)

// Error is a fault that the user can act on.
type Error struct {
	Code    Code   `json:"Code"`
	Message string `json:"Message"`
	// Hint says how to put it right, where that is known.
	Hint string `json:"Hint"`
	// Position is the 1-based byte offset in the SQL text, or 0 for none.
	Position int `json:"Position"`
}

// New returns an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + " (" + e.Hint + ")"
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// AddHint returns err with a further hint, if it is an [Error].
func AddHint(err error, hint string) error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	hinted := *e
	if hinted.Hint != "" {
		hinted.Hint += ". "
	}
	hinted.Hint += hint
	return &hinted
}

// At sets the position and returns e.
func (e *Error) At(position int) *Error {
	e.Position = position
	return e
}

// Is reports whether err is an [Error] with the given code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// Locate gives err a position unless it has one, so the innermost place wins.
func Locate(err error, position int) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Position == 0 {
		e.Position = position
	}
	return err
}

// Within puts a place, such as a file and line, in front of err's message.
func Within(err error, format string, args ...any) error {
	place := fmt.Sprintf(format, args...)
	if e, ok := errors.AsType[*Error](err); ok {
		placed := *e
		placed.Message = place + ": " + e.Message
		return &placed
	}
	return fmt.Errorf("%s: %w", place, err)
}
