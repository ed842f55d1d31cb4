// Package file is a source that follows a growing file, a directory or a pattern, and
// reads each record once through rotation and crashes.
//
// Each file is a partition, known by its inode and its first bytes rather than by its path.
package file

import (
	"context"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/config"
	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/mview"
)

const name = "file"

// Connector returns the connector, for [mview.Connectors].
func Connector() mview.Connector {
	return mview.Connector{Name: name, OpenInput: open, Fixed: []string{"path"}, Paths: []string{"path"}}
}

// Source says which files a source reads.
type Source struct {
	// Path is a file, a directory or a pattern.
	Path string
	// Format may be left out, or its Name may. Each file's name then gives it.
	Format Format
	// NoHeader says that CSV has the declared columns in order, and no line that names them.
	NoHeader bool
	// Encoding is as in COPY. It is UTF-8 if left out.
	Encoding string
	// Zone is for times that are written without one. Nil is UTC.
	Zone *time.Location
	// Latest leaves out what the files hold when the source is created.
	Latest bool
	// SkipExpired goes on when bytes have vanished unread, and records that in weir_rejected.
	SkipExpired bool
	// FinishAfter is how long a file must be unchanged to count as finished. Zero means a
	// minute in a directory or a pattern, and never for a single file.
	FinishAfter time.Duration
}

// Format says how records are written, as COPY's options do. Its Name may also be
// "parquet" or "arrow".
type Format = message.Format

// Link returns the value for [mview.Source.From].
func (s Source) Link() *mview.Link {
	return config.Link(name, s.Zone, s.Format.Options(), map[string]string{
		"path": s.Path, "header": config.If(s.NoHeader, "false"), "encoding": s.Encoding, link.StartOption: config.If(s.Latest, "latest"),
		"on_expired": config.If(s.SkipExpired, "skip"), "finish_after": config.Duration(s.FinishAfter),
	})
}

// input is an open source.
type input struct {
	*lister
	columns     column.Schema
	opts        decode.Options
	skipExpired bool
	finishAfter time.Duration
}

func open(_ context.Context, e link.Endpoint) (link.Input, error) {
	in := &input{
		lister: &lister{dir: e.Files, path: e.Options.Required("path")}, columns: e.Columns, opts: message.Options(e, "header", "encoding"),
		skipExpired: e.Options.Choice("on_expired", "error", "skip") == "skip", finishAfter: e.Options.Duration("finish_after"),
	}
	if err := e.Options.Err(); err != nil {
		return nil, err
	}
	_, _, single, err := in.place()
	if err != nil {
		return nil, err
	}
	if !single && in.finishAfter == 0 {
		in.finishAfter = time.Minute
	}
	opts := in.opts
	if opts.Format = in.formatOf(&entry{path: in.path}); single || opts.Format != "" {
		err = decode.Check(in.path, in.columns, opts)
	}
	return in, err
}

func (in *input) Close() error { return nil }

// End returns the files' sizes.
func (in *input) End(context.Context) (link.Positions, error) {
	entries, err := in.list(false)
	ends, paths := make(link.Positions, len(entries)), byPath(entries)
	for _, e := range entries {
		if !in.isCopy(e, paths) {
			ends[e.name] = link.Position{Offset: e.size}
		}
	}
	return ends, err
}
