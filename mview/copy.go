package mview

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/sql"
)

// Files confines the paths in SQL to a directory, where relative ones start. With ""
// no statement can read or write a file. Without this option any path is allowed.
func Files(dir string) Option { return func(o *options) { o.files = files.Within(dir) } }

// LoadOptions say how [Session.Load] reads its data.
type LoadOptions struct {
	// Format is as in COPY: "csv", "json", "parquet" and so on.
	Format string
	// BatchID, unless empty, makes the load safe to repeat.
	BatchID string
	// Name stands for the data in messages. Its extension can give the format.
	Name string
	// Columns names those that the data has, if not all.
	Columns []string
	// IgnoreErrors sends bad rows to weir_rejected, and loads the others.
	IgnoreErrors bool
	// With holds COPY's other options by name, such as "delimiter" or "epoch_unit".
	With map[string]string
}

// Load is COPY from a stream, which is read as a file would be: it may be compressed,
// and its columns are found by name. An error of the stream's own is returned as it is.
func (s *Session) Load(ctx context.Context, relation string, data io.Reader, options LoadOptions) (*Result, error) {
	st := &sql.Copy{Relation: relation, Columns: options.Columns, IgnoreErrors: options.IgnoreErrors, Options: format.Options{Format: options.Format}}
	if options.BatchID != "" {
		st.BatchID = &options.BatchID
	}
	return s.run(ctx, st, func(ctx context.Context) (*Result, error) {
		for _, name := range slices.Sorted(maps.Keys(options.With)) {
			if known, err := st.Options.Set(strings.ToLower(name), options.With[name]); err != nil {
				return nil, err
			} else if !known {
				return nil, fault.New(fault.BadParameter, "option %q not recognized", name)
			}
		}
		return s.load(ctx, st, func(declared column.Schema, wanted []int, opts format.Options) (*decode.File, error) {
			return decode.Read(cmp.Or(options.Name, "the data"), data, declared, wanted, opts)
		})
	})
}

// copyFrom reads files, or the client's data.
func (s *Session) copyFrom(ctx context.Context, st *sql.Copy) (*Result, error) {
	return s.load(ctx, st, func(declared column.Schema, wanted []int, opts format.Options) (*decode.File, error) {
		if st.Path != "" {
			return decode.Open(s.db.files, st.Path, declared, wanted, opts)
		}
		if s.Stdin == nil {
			return nil, fault.New(fault.Unsupported, "COPY FROM STDIN has no input here").
				WithHint(`use psql's \copy, or give weir sql its statements with -c or -f`)
		}
		// The client is asked for its data only once the options are known to be good.
		return decode.Read("STDIN", &lateReader{open: func() (io.Reader, error) { return s.Stdin(len(declared), isBinary(opts)) }}, declared, wanted, opts)
	})
}

func isBinary(opts format.Options) bool {
	return slices.Contains([]string{format.Binary, format.Parquet, format.Arrow, format.Avro}, opts.Format)
}

// lateReader opens a stream when it is first read.
type lateReader struct {
	open   func() (io.Reader, error)
	stream io.Reader
}

func (r *lateReader) Read(p []byte) (n int, err error) {
	if r.stream == nil {
		if r.stream, err = r.open(); err != nil {
			return 0, err
		}
	}
	return r.stream.Read(p)
}

// opener starts to decode the data of a COPY.
type opener func(declared column.Schema, wanted []int, opts format.Options) (*decode.File, error)

func (s *Session) load(ctx context.Context, st *sql.Copy, open opener) (*Result, error) {
	var notices []string
	result, err := s.write(ctx, "COPY", st.Relation, st.Position, st.BatchID, func(w *write) (err error) {
		w.streamed = st.Path == ""
		notices, err = w.load(st, open)
		return err
	})
	if err == nil && !result.Repeated {
		result.Notices = append(result.Notices, notices...)
	}
	return result, err
}

func (w *write) load(st *sql.Copy, open opener) (notices []string, err error) {
	inFile, err := w.targets(st.Columns)
	if err != nil {
		return nil, err
	}
	var wanted, given []int
	for _, position := range w.wanted {
		if i := slices.Index(inFile, position); i >= 0 {
			wanted, given = append(wanted, i), append(given, position)
		}
	}
	var rejected atomic.Int64
	var overLimit atomic.Pointer[fault.Error]
	opts := st.Options
	if opts.Zone = w.zone; st.IgnoreErrors {
		opts.Reject = func(reason, raw string) {
			if !w.batch.repeated() {
				w.reject(reason, raw)
			}
			if rejected.Add(1)-1 == st.RejectLimit && st.RejectLimit > 0 {
				overLimit.Store(fault.New(fault.BadText, "more rows are bad than REJECT_LIMIT %d allows: %s", st.RejectLimit, reason))
			}
		}
	}
	file, err := open(w.Columns.Pick(inFile), wanted, opts)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_, total := file.Progress()
	if total > 0 {
		defer w.db.progress(st.Path, total, total)
	}
	err = w.add(given, func(yield func(column.Stream, error) bool) {
		for part, err := range file.Parts() {
			if !yield(part, cmp.Or(err, w.ctx.Err())) || overLimit.Load() != nil {
				return
			}
			if done, _ := file.Progress(); done < total {
				w.db.progress(st.Path, done, total)
			}
		}
	})
	if failure := overLimit.Load(); failure != nil {
		return nil, failure
	}
	if notices = file.Notices(); rejected.Load() == 1 {
		notices = append(notices, "1 row was skipped as bad; see weir_rejected")
	} else if rejected.Load() > 1 {
		notices = append(notices, fmt.Sprintf("%d rows were skipped as bad; see weir_rejected", rejected.Load()))
	}
	return notices, err
}
