package decode

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/decode/arrowipc"
	"github.com/weir/weir/internal/fault"
)

// arrowPartRows is the size of a part, so that one large record batch is shared out too.
const arrowPartRows = 32 * column.BatchRows

// startArrow tells a file from a stream by its first bytes.
func (f *File) startArrow() (*arrowipc.Reader, error) {
	head := make([]byte, len(arrowipc.Magic))
	if stored, ok := f.source.(*os.File); ok {
		_, _ = stored.ReadAt(head, 0) // A failure will come again.
	}
	if string(head) != arrowipc.Magic {
		content, err := f.bytes()
		if err != nil {
			return nil, err
		}
		stream := bufio.NewReader(content)
		if head, _ = stream.Peek(len(head)); string(head) != arrowipc.Magic {
			records, err := arrowipc.Open(stream)
			return records, f.badArrow(err)
		}
		// What has been peeked at is now the content of a file in its own right.
		f = f.within(stream)
	}
	content, err := f.randomAccess()
	if err != nil {
		return nil, err
	}
	records, err := arrowipc.OpenFile(content)
	return records, f.badArrow(err)
}

// within returns a file that reads some of f's content, and is closed with it.
func (f *File) within(content io.Reader) *File {
	inner := &File{path: f.path, source: content, done: new(atomic.Int64)}
	f.closers = append(f.closers, inner)
	return inner
}

func (f *File) badArrow(err error) error {
	if err == nil {
		return nil
	} else if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	return fault.New(fault.BadFile, "%s is not readable as Arrow: %v", f.path, err)
}

func (f *File) openArrow(declared column.Schema, wanted []int, opts Options) error {
	if opts.Reject != nil || opts.Epoch != 0 {
		return fault.New(fault.BadParameter, "cannot use ON_ERROR ignore or EPOCH_UNIT with FORMAT arrow")
	}
	records, err := f.startArrow()
	if err != nil {
		return err
	}
	var names []string
	for _, field := range records.Schema().Fields() {
		names = append(names, field.Name)
	}
	positions, _, err := match(declared, names)
	if err != nil {
		return fault.Within(err, "%s", f.path)
	}
	renamed := slices.Clone(declared)
	for i, at := range positions {
		renamed[i].Name = names[at]
	}
	reader, err := arrowconv.NewReaderIn(opts.Zone, records.Schema(), renamed, wanted)
	if err != nil {
		return fault.Within(err, "%s", f.path)
	}
	f.parts = func(yield func(column.Stream, error) bool) {
		for n := 1; ; n++ {
			record, err := records.Next()
			if err != nil {
				yield(nil, f.badArrow(err))
			}
			if record == nil {
				return
			}
			for lo := 0; lo < int(record.NumRows()); lo += arrowPartRows {
				if !yield(f.arrowPart(reader, record, n, lo), nil) {
					return
				}
			}
		}
	}
	return nil
}

// arrowPart reads the nth record batch from row lo.
func (f *File) arrowPart(reader *arrowconv.Reader, record arrow.RecordBatch, n, lo int) column.Stream {
	return column.Generate(func(emit func(*column.Batch) error) (err error) {
		// A buffer shorter than its array says is a panic, but one of emit's is not ours.
		reading := true
		defer func() {
			if !reading {
				return
			}
			if cause := recover(); cause != nil {
				err = f.badArrow(fmt.Errorf("%v", cause))
			}
		}()
		for b, err := range reader.Rows(record, lo, min(lo+arrowPartRows, int(record.NumRows()))) {
			if err != nil {
				return fault.Within(err, "%s, record batch %d", f.path, n)
			}
			reading = false
			if err := emit(b); err != nil {
				return err
			}
			reading = true
		}
		return nil
	})
}
