package cluster

import (
	"context"
	"errors"
	"io"
)

// Backend is what a cluster needs from the system that it runs on: a replicated log,
// leases, objects, and calls between members. Each method may fail while that system is
// down, and is then tried again. All are safe for concurrent use.
type Backend interface {
	// Cluster identifies the log. It differs if the log is deleted and made again.
	Cluster() string
	// Address is this process's, and no other process's ever.
	Address() string
	// MaxBytes is the most that one entry of the log can hold.
	MaxBytes() int

	// Append adds a record to the log if the last record is at a position (0 for none),
	// and otherwise fails with [ErrMoved]. After any other error it may have been added.
	Append(ctx context.Context, after uint64, record []byte) error
	// Stage adds data that a later record will name, and returns its position. share, or
	// -1, says whose it is. Entries of all kinds are numbered together, from 1.
	Stage(ctx context.Context, share int, data []byte) (position uint64, err error)
	// Staged returns what was staged at a position, or [ErrTrimmed].
	Staged(ctx context.Context, position uint64) ([]byte, error)
	// Mark adds a barrier, and returns its position.
	Mark(ctx context.Context, barrier string) (position uint64, err error)
	// Follow visits in order the records and barriers after a position that are still
	// there, until the context ends or something fails. An entry's data may be kept.
	Follow(ctx context.Context, after uint64, visit func(Entry) error) error
	// Head returns the position of the last record that has been added, or 0.
	Head(ctx context.Context) (uint64, error)
	// Trim deletes the entries before a position, but never the last record or what follows it.
	Trim(ctx context.Context, before uint64) error

	// A write that the store has no space for fails with code 53100, and has stored nothing.
	//
	// Reserve makes sure that some bytes of the store are set aside, or else sets no more aside
	// and fails with that code. Trim may free them.
	Reserve(ctx context.Context, bytes int64) error
	// Release frees half of what is set aside, by whichever member.
	Release(ctx context.Context) error
	// DiscardStaged may delete what this process has staged since it last called Append.
	DiscardStaged(ctx context.Context) error

	// Announce makes this process a member until it has gone a few seconds without
	// announcing, or until Close. It returns what each member last announced, by address.
	Announce(ctx context.Context, about []byte) (members map[string][]byte, err error)
	// Lead returns the address that holds the lease on leading, or "". With want it renews
	// the lease, or takes it if nobody has it. A lease lasts a few seconds, or until Close.
	Lead(ctx context.Context, want bool) (leader string, err error)

	// Save stores a snapshot as of a position, unless the one of that name is as of a later one.
	Save(ctx context.Context, name string, position uint64, data io.Reader) error
	// Load opens a snapshot, and fails rather than wait if that is replaced meanwhile.
	// With none, the position is 0 and the data is empty.
	Load(ctx context.Context, name string) (position uint64, data io.ReadCloser, err error)
	// Saved returns the position of each snapshot.
	Saved(ctx context.Context) (map[string]uint64, error)

	// Call starts a call to a member, which may be this one. It ends with the context.
	Call(ctx context.Context, address string) (Call, error)
	// Answer has each call to this member passed to a function, on a goroutine of its own.
	// Its context ends when the caller closes the call or is lost. When it returns, the call is closed.
	Answer(answer func(context.Context, Call))

	// Close ends all calls, waits for their answers to return, and leaves the cluster.
	Close() error
}

// Entry is a record or a barrier.
type Entry struct {
	Position uint64
	// Barrier is empty for a record.
	Barrier string
	Record  []byte
}

// Call carries messages of any size both ways, in order. One goroutine may send while
// another receives. If a message is lost, or the other side is silent for a few seconds, it fails.
type Call interface {
	// Send waits while the other side is about a megabyte behind. It keeps no reference to the message.
	Send(message []byte) error
	// Receive returns a message that may be kept, or io.EOF after the last that the other
	// side sent before it closed the call.
	Receive() ([]byte, error)
	Close()
}

// The errors that a [Backend] gives by name.
var (
	ErrMoved   = errors.New("the log has a later record")
	ErrTrimmed = errors.New("that part of the log has been trimmed")
)
