// Package decode reads files and streams as batches of declared columns, in parts
// that can be decoded side by side.
package decode

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/format"
)

// Options are COPY's options.
type Options = format.Options

// reader starts on a file of one format, and sets its parts. The bytes come from
// [File.text], [File.bytes] or [File.randomAccess].
type reader func(f *File, declared column.Schema, wanted []int, opts Options) error

var readers = map[string]reader{
	format.CSV:     (*File).openCSV,
	format.TSV:     (*File).openCSV,
	format.Text:    (*File).openCSV,
	format.Binary:  (*File).openBinary,
	format.JSON:    (*File).openJSON,
	format.Arrow:   (*File).openArrow,
	format.Parquet: (*File).openParquet,
	format.Avro:    (*File).openAvro,
}

// File is data that is being decoded.
type File struct {
	// path names the data in messages.
	path   string
	source io.Reader
	size   int64
	done   *atomic.Int64
	parts  iter.Seq2[column.Stream, error]
	// chunkBytes is the size of a part of a text file.
	chunkBytes int
	// lineNoun, if set, replaces "line" in the JSON reader's messages.
	lineNoun string
	// closers are what was opened for the file.
	closers []io.Closer
	notices []string
	// included are the files that a pattern has matched so far.
	included []*File
	// These count the CSV rows that were skipped.
	repeatedHeaderCount, subtotalCount atomic.Int64
	// loadsAmbiguousRows makes data of any CSV row that could be data. A connector sets it,
	// because it has no statement to fail and no TOTAL_ROW option.
	loadsAmbiguousRows bool
}

// Read matches the declared columns to those of a stream, which may be compressed.
// Batches will hold the wanted ones, which are positions in declared; no other
// column is decoded. The name is for messages, and its extension gives the format
// if opts does not. An error of the stream's own is passed on as it is.
func Read(name string, data io.Reader, declared column.Schema, wanted []int, opts Options) (*File, error) {
	opts.Currencies = new(format.Currencies)
	f := &File{path: name, source: data, done: new(atomic.Int64)}
	return f.begin(declared, wanted, opts)
}

func (f *File) begin(declared column.Schema, wanted []int, opts Options) (*File, error) {
	f.chunkBytes = chunkBytes
	read, err := format.Choose(readers, f.path, &opts)
	if err == nil {
		err = read(f, declared, wanted, opts)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Parts yields independent pieces of the file, in order. Range over it once, and
// over each part at most once, on any goroutine.
func (f *File) Parts() iter.Seq2[column.Stream, error] { return f.parts }

// Progress returns how many of the file's bytes have been read. The total of a
// stream is 0. It is safe to call at any time.
func (f *File) Progress() (done, total int64) { return f.done.Load(), f.size }

// Notices returns what the user should be told of the reading, once it is over.
func (f *File) Notices() []string {
	notices := slices.Clone(f.notices)
	for _, other := range f.included {
		notices = append(notices, other.notices...)
	}
	return append(notices, f.getSkipNotices()...)
}

// getSkipNotices reports the repeated headers and subtotals that were skipped in each file.
func (f *File) getSkipNotices() (notices []string) {
	for _, file := range append([]*File{f}, f.included...) {
		if count := file.repeatedHeaderCount.Load(); count > 0 {
			notices = append(notices, fmt.Sprintf("%s: lines that repeat the header were left out: %d", file.path, count))
		}
		if count := file.subtotalCount.Load(); count > 0 {
			notices = append(notices, fmt.Sprintf("%s: subtotals were left out: %d", file.path, count))
		}
	}
	return notices
}

// Close releases what was opened for the file. The stream of [Read] stays open.
func (f *File) Close() error {
	for _, c := range f.closers {
		c.Close() // nothing was written, so nothing can be lost
	}
	f.closers = nil
	return nil
}
