package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/link"
)

// mostQuoted is how far past a line's end a quote is waited on to close.
const mostQuoted = 1 << 20

// reading is one pass over one file.
type reading struct {
	*follower
	*opened
	t *track
	// limit is where a replay stops.
	limit *mark
	opts  decode.Options
	// final says that nothing will be added to the last line.
	final bool
	// hopeless says that no more of the file could make sense of it.
	hopeless bool
	// stopped is a commit's error, which is no fault of the file's.
	stopped error
}

func (r *reading) run() error {
	if !decode.HasLines(r.opts.Format, r.head) {
		return r.readRows()
	}
	content, err := r.content(0)
	if err != nil {
		return err
	}
	want := decode.HeadBytes
	if r.opts.Format == format.JSON {
		want = r.length
	} else if !r.compressed {
		want = int(min(r.size+1, decode.HeadBytes))
	}
	head, err := take(content, want)
	if content.Close(); err != nil && !r.settled() {
		return err
	} else if err := r.intact(); err != nil {
		return err
	}
	tail, headErr := decode.NewTail(r.path, head, r.final && err == nil, r.columns, r.opts)
	if r.hopeless = headErr != nil && bytes.Count(head, []byte("\n")) > 100; tail == nil {
		if err = cmp.Or(err, headErr); err == nil {
			r.t.line = 1
			r.reached(head)
		}
		return err
	}
	return r.readLines(tail)
}

// reached says that all of the file has been looked at, and that rest could not be taken.
func (r *reading) reached(rest []byte) {
	r.t.seen = r.size
	r.t.set(waiting, len(bytes.TrimSpace(rest)) > 0)
	r.t.set(finished, r.final)
	r.t.set(refused, false)
}

// add queues a step that stands for some bytes, and commits if there are enough.
func (r *reading) add(s step, bytes int) error {
	r.note(r.t, s)
	// Each step has a cost of its own.
	if r.queue.filling.bytes += bytes + 1<<10; r.queue.filling.bytes >= commitBytes {
		r.stopped = cmp.Or(r.ctx.Err(), r.queue.commit())
	}
	return r.stopped
}

// readLines queues runs of whole records.
func (r *reading) readLines(tail *decode.Tail) error {
	// With line 0 the records up to the track's place are passed over, on a copy of it.
	t, end, passing := r.t, int64(math.MaxInt64), r.t.line == 0
	if passing {
		t, end = &track{}, r.t.at
	} else if r.limit != nil {
		end = r.limit.at
	}
	if t.at <= int64(tail.Start) {
		t.at, t.line, t.check = int64(tail.Start), int64(tail.Line), 0
	}
	if !r.compressed {
		end = min(end, r.size)
	}
	lead := min(t.at, checkBytes)
	content, err := r.content(t.at - lead)
	if errors.Is(err, io.EOF) {
		return errChanged
	} else if err != nil {
		return err
	}
	defer content.Close()
	// data is the lead bytes before the track's place, and then those that are not yet taken.
	var data []byte
	for atEnd := false; !atEnd; {
		more := int64(max(decode.RunBytes, len(data)))
		want := lead + max(min(max(int64(len(data))-lead, 0)+more, end-t.at), 0)
		var cut error
		data, cut = fill(content, r.queue.buffer(data, int(want)))
		if atEnd = int64(len(data)) < want || t.at+want-lead >= end; int64(len(data)) < want && !r.compressed {
			return cmp.Or(cut, errChanged)
		} else if err := r.unchanged(t); err != nil || int64(len(data)) < lead {
			return cmp.Or(err, cut, errChanged)
		}
		for {
			run := data[lead:]
			n, s := r.next(tail, t, run, atEnd, atEnd && r.final && cut == nil && !passing)
			if n == 0 {
				break
			}
			t.at, t.line = t.at+int64(n), t.line+int64(tail.Lines(run[:n]))
			taken := lead + int64(n)
			lead = min(t.at, checkBytes)
			data = data[taken-lead:]
			if t.check = checksum(data[:lead]); passing {
				continue
			} else if !r.compressed {
				t.seen = max(t.seen, t.at)
				t.set(waiting, t.at < t.seen)
			}
			if err := r.add(s, n); err != nil {
				return err
			}
		}
		if cut != nil {
			return cut
		}
	}
	if passing {
		r.t.at, r.t.line, r.t.check = t.at, t.line, t.check
		return r.readLines(tail)
	}
	r.reached(data[lead:])
	return nil
}

// unchanged fails unless what has just been read follows on from a track's place.
func (r *reading) unchanged(t *track) error {
	if !r.compressed && t.check != 0 {
		if before, err := r.before(t.at); err != nil || checksum(before) != t.check {
			return cmp.Or(err, errChanged)
		}
	}
	return r.intact()
}

// next returns how much of some data at a track's place can be taken, and as what.
func (r *reading) next(tail *decode.Tail, t *track, data []byte, atEnd, last bool) (n int, s step) {
	line, lineEnd := int(t.line), bytes.IndexByte(data, '\n')+1
	refuse := func(n int, reason string) (int, step) {
		raw := bytes.TrimSpace(data[:n])
		if t.set(torn, data[n-1] != '\n'); len(raw) > 0 {
			s.Rejected = []link.Rejected{rejected(fmt.Sprintf("%s, line %d: %s", r.path, line, reason), raw)}
		}
		return n, s
	}
	full := len(data) >= decode.MaxRecordBytes
	if t.is(torn) && len(data) > 0 {
		if lineEnd == 0 && !last && !full {
			return 0, s
		}
		return refuse(cmp.Or(lineEnd, len(data)), "this is the rest of a line that was taken as ended")
	}
	switch n = tail.Whole(data, atEnd); {
	case n > 0 || len(data) == 0:
	case lineEnd > 0 && (last || full || atEnd && len(data)-lineEnd > mostQuoted):
		if !last || tail.Whole(append(data[:len(data):len(data)], '\n'), true) == 0 {
			return refuse(lineEnd, "a quote is left open")
		}
		fallthrough
	case last:
		n = len(data)
		t.set(torn, true)
	case full:
		return refuse(len(data), fmt.Sprintf("the line is longer than %d MiB", decode.MaxRecordBytes>>20))
	}
	s.decode = func(rows *column.Batch, reject func(reason, raw string)) {
		tail.Decode(rows, data[:n], line, atEnd && n == len(data), reject)
	}
	return n, s
}

func rejected(reason string, raw []byte) link.Rejected {
	const most = 4 << 10
	return link.Rejected{Reason: strings.ToValidUTF8(reason, "\ufffd"), Raw: strings.ToValidUTF8(string(raw[:min(len(raw), most)]), "\ufffd")}
}

// readRows queues the rows of a file that can only be read from its start.
func (r *reading) readRows() error {
	t := r.t
	r.final = true
	if r.opts.Format != format.Parquet && r.opts.Format != "" && !r.settled() && r.limit == nil {
		return nil // only Parquet shows that it is whole
	}
	var s step
	if r.hopeless = r.opts.Format == ""; r.opts.Format != format.Binary {
		r.opts.Reject = func(reason, raw string) { s.Rejected = append(s.Rejected, link.Rejected{Reason: reason, Raw: raw}) }
	}
	file, err := decode.ReadFile(r.path, r.file, r.size, r.columns, r.opts)
	if err != nil {
		return err
	}
	defer file.Close()
	if t.line = 1; !r.compressed {
		before, err := r.before(r.size)
		if err != nil || before == nil {
			return cmp.Or(err, errChanged)
		}
		t.at, t.check = r.size, checksum(before)
	}
	rows, end := int64(0), int64(math.MaxInt64)
	if r.limit != nil {
		end = r.limit.rows
	}
	for part, err := range file.Parts() {
		if err == nil {
			err = column.Each(part, func(b *column.Batch) error {
				lo, hi := max(t.rows-rows, 0), min(end-rows, int64(b.Rows))
				if rows += int64(b.Rows); lo >= hi {
					s = step{}
					return nil
				}
				full := s
				full.Rows, s, t.rows = b.Slice(int(lo), int(hi)).Clone(), step{}, t.rows+hi-lo
				return r.add(full, b.Bytes())
			})
		}
		if err != nil {
			return err
		}
	}
	r.reached(nil)
	return r.add(s, 0)
}
