// Package parquet is a sink that writes a view's changes as Parquet files in a directory.
package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/config"
	"github.com/weir/weir/internal/encode"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/mview"
)

const name = "parquet"

// Connector returns the connector, for [mview.Connectors].
func Connector() mview.Connector {
	return mview.Connector{Name: name, OpenOutput: open, Fixed: []string{"path"}, Paths: []string{"path"}}
}

// Sink says where a sink puts its files.
type Sink struct {
	// Path is a directory, which is made if need be.
	Path string
	// FlushEvery is how long changes may wait for a file. Zero means a minute.
	FlushEvery time.Duration
}

// Link returns the value for [mview.DB.CreateSink].
func (s Sink) Link() *mview.Link {
	return config.Link(name, nil, map[string]string{"path": s.Path, "flush_every": config.Duration(s.FlushEvery)})
}

// fileBytes is how much is held in memory before a file is written, flush or no flush.
const fileBytes = 32 << 20

type output struct {
	dir          files.Dir
	path, prefix string
	columns      column.Schema
	opts         encode.Options
	// pending has the rows of the next file.
	pending *column.Batch
	bytes   int
	// part counts the earlier files that started at first, as those of a snapshot do.
	first int64
	part  int
}

func open(_ context.Context, e link.Endpoint) (link.Output, error) {
	o := &output{
		dir: e.Files, path: e.Options.Required("path"), prefix: url.QueryEscape(e.Name), opts: encode.Options{Format: format.Parquet, Zone: e.Zone},
		columns: append(column.Schema{{Name: "_op", Type: column.String}, {Name: "_seq", Type: column.Int64}}, e.Columns...),
	}
	if err := e.Options.Err(); err != nil {
		return nil, err
	} else if _, err := encode.Prepare("", o.columns, o.opts); err != nil {
		return nil, err
	}
	o.pending = column.NewBatch(o.columns.Types())
	return o, files.Explain("write", o.path, o.prepare())
}

// prepare makes the directory, and removes what a crash has left of this sink's files.
func (o *output) prepare() error {
	if err := o.dir.MkdirAll(o.path); err != nil {
		return err
	}
	dir, err := o.dir.Open(o.path)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	draft := regexp.MustCompile(`^` + regexp.QuoteMeta(o.prefix) + `-\d{16}-\d{16}-\d+\.parquet\.\w+\.tmp$`)
	for _, name := range names {
		if draft.MatchString(name) {
			if err := o.dir.Remove(filepath.Join(o.path, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return err
}

func (o *output) Write(ctx context.Context, changes link.Changes) error {
	steps := &column.Batch{Rows: changes.Rows.Rows, Columns: slices.Concat(
		[]*column.Vector{{Type: column.String, Strings: changes.Ops}, {Type: column.Int64, Ints: changes.Sequence}}, changes.Rows.Columns)}
	o.pending.Append(steps)
	if o.bytes += steps.Bytes(); o.bytes >= fileBytes {
		return o.Flush(ctx)
	}
	return nil
}

func (o *output) Flush(context.Context) error {
	if o.pending.Rows == 0 {
		return nil
	}
	sequence := o.pending.Columns[1].Ints
	if o.part++; sequence[0] != o.first {
		o.first, o.part = sequence[0], 0
	}
	name := fmt.Sprintf("%s-%016d-%016d-%05d.parquet", o.prefix, o.first, sequence[len(sequence)-1], o.part)
	if _, err := encode.File(o.dir, filepath.Join(o.path, name), o.columns, o.pending.Stream(), o.opts); err != nil {
		return err
	}
	o.pending, o.bytes = column.NewBatch(o.columns.Types()), 0
	return files.Explain("write", o.path, o.syncNames())
}

// syncNames makes a rename durable. Windows has no way to.
func (o *output) syncNames() error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := o.dir.Open(o.path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (o *output) FlushEvery() time.Duration { return time.Minute }
func (o *output) Close() error              { return nil }
