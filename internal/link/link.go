// Package link is where a database meets a connector: what a connector must do, and the
// loops that keep a source reading and a sink writing through outages and restarts.
//
// A connector only moves records. It keeps no position of its own and need not retry:
// after an error it is closed, and a new one goes on from what was last committed.
package link

import (
	"context"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/files"
)

// Connector is one kind of thing that sources read or sinks write.
type Connector struct {
	// Name is the value of the connector option.
	Name string
	// OpenInput and OpenOutput are nil if it cannot be used that way. The context
	// bounds only the opening.
	OpenInput  func(context.Context, Endpoint) (Input, error)
	OpenOutput func(context.Context, Endpoint) (Output, error)
	// Fixed names the options that give a position its meaning, and so cannot be altered.
	Fixed []string
	// Paths names those of them that are paths, and are stored so that they do not
	// depend on the working directory.
	Paths []string
}

// Endpoint is a source or a sink, as its connector sees it.
type Endpoint struct {
	Name    string
	Options *Options
	// Columns are the source's, or those of the sink's view.
	Columns column.Schema
	// Key has the positions of the columns that pick out one of a sink's rows. If Keyed
	// is false there are none, and rows may repeat. If it is true and Key is empty, the
	// view has one row.
	Key   []int
	Keyed bool
	// Zone is for times that are written without one.
	Zone  *time.Location
	Files files.Dir
}

// Position is a place in a partition.
type Position = catalog.Position

// Positions go by partition: any stream of records with an order of its own.
type Positions map[string]Position

// Input reads records. End may be called while Read runs.
type Input interface {
	// End returns, for each partition, the position that Read will have reached once it
	// has delivered all that can be read now. It is asked every second, and must fail if
	// the other side does not answer.
	End(ctx context.Context) (Positions, error)
	// Read delivers the records at and after some positions, each once and in order,
	// until the context ends or deliver fails. A partition that has no position, as a new
	// one does, is read from its oldest record. If the record at a position is gone, the
	// error has code 72000, unless the source is to skip what has expired.
	//
	// With until, which may be empty, it reads only those partitions up to those
	// positions, passes over what is gone, and returns.
	//
	// Each call of deliver is one commit, so it should carry all that has arrived.
	Read(ctx context.Context, from, until Positions, deliver func([]Delivery) error) error
	Close() error
}

// Delivery is some of a partition's records. It need only be valid during the call.
type Delivery struct {
	Partition string
	// Rows has all of the source's columns. It may be nil, to move the position alone.
	Rows *column.Batch
	// Rejected are the records that could not be decoded.
	Rejected []Rejected
	// Next is the position after them.
	Next Position
	// Finished says that the partition will have no more, so the watermark need not wait for it.
	// Gone says that it no longer exists, so its position can be forgotten.
	Finished, Gone bool
}

// Rejected is a record that gives no row.
type Rejected struct{ Reason, Raw string }

// Output writes a view's changes. Its methods are not called at the same time.
type Output interface {
	// Write may return before the changes have arrived, but keeps no reference to them.
	Write(ctx context.Context, changes Changes) error
	// Flush returns once all that was written is durable at the other side.
	Flush(ctx context.Context) error
	// FlushEvery is how long changes may wait for a Flush, unless the sink says.
	FlushEvery() time.Duration
	// Close drops whatever has not been flushed.
	Close() error
}

// ResumeChecker is an [Output] that can tell whether the other side still has what was flushed to it.
type ResumeChecker interface {
	// CanResume reports whether the sink may go on after the step numbered sequence.
	// If not, it sends a new snapshot.
	CanResume(ctx context.Context, sequence int64) (bool, error)
}

// Changes are some steps of a subscription. A snapshot's rows come first, then one
// step whose op is ready and whose row is all NULL, then inserts, updates and deletes.
// A new snapshot may begin at any time.
type Changes struct {
	// Ops are the constants of package view.
	Ops []string
	// Sequence numbers each step. A snapshot's rows and its ready share a number that is
	// above all before, and each change has the next. A step that is sent again has the
	// same number. So for each key the highest wins, and at ready all rows with a lower
	// number are gone.
	Sequence []int64
	Rows     *column.Batch
}
