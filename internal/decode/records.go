package decode

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// Records decodes batches of separate messages, such as a broker's. It is not safe
// for concurrent use.
type Records struct {
	// ToJSON, if set, first translates each message, as avro.Translator.AppendJSON does.
	ToJSON func(dst, message []byte) (json []byte, bad, err error)

	rows messageRows
	// origins has the message of each row.
	origins    []int32
	translated []byte
	bad        badRows
	failures   []Failure
}

// Failure is a message that gave no rows, and why.
type Failure struct {
	// Message is its position in the batch.
	Message int
	Err     error
}

// messageRows gathers the rows of messages of one format.
type messageRows interface {
	Reset()
	Rows() int
	// add takes in all of a message's rows, or with an error none. It may keep the message until Reset.
	add(message []byte) error
	// convert returns all the rows, and adds the faulty ones to bad.
	convert(bad *badRows) *column.Batch
}

var messageFormats = map[string]func(declared column.Schema, wanted []int, opts *Options) (messageRows, error){
	format.JSON: newJSONMessages,
	format.CSV:  newCSVMessages,
	format.TSV:  newCSVMessages,
}

// NewRecords returns a decoder for messages in opts.Format. Its batches hold the
// wanted columns, which are positions in declared. For Avro, ask for JSON and set ToJSON.
func NewRecords(declared column.Schema, wanted []int, opts Options) (*Records, error) {
	open, err := format.Choose(messageFormats, "", &opts)
	if err != nil {
		return nil, err
	}
	rows, err := open(declared, wanted, &opts)
	return &Records{rows: rows}, err
}

// Decode returns the rows of the good messages, in order, and the others' failures, in
// order. A message with one bad row gives none. Both results are valid until the next
// call, and while the messages are unchanged; the batch may pass [column.BatchRows].
// An error is ToJSON's, and means that the same messages should be tried again.
func (r *Records) Decode(messages [][]byte) (*column.Batch, []Failure, error) {
	r.rows.Reset()
	r.origins, r.translated, r.failures = r.origins[:0], r.translated[:0], r.failures[:0]
	for i, message := range messages {
		var bad, err error
		if start := len(r.translated); len(message) > maxRecordBytes {
			bad = fault.New(fault.LimitExceeded, "a message is longer than %d MiB", maxRecordBytes>>20)
		} else if r.ToJSON != nil {
			if r.translated, bad, err = r.ToJSON(r.translated, message); err != nil {
				return nil, nil, err
			}
			message = r.translated[start:]
		}
		if bad == nil {
			bad = r.rows.add(message)
		}
		if bad != nil {
			r.failures = append(r.failures, Failure{i, bad})
		}
		for n := r.rows.Rows(); len(r.origins) < n; {
			r.origins = append(r.origins, int32(i))
		}
	}
	batch := r.rows.convert(&r.bad)
	if len(r.bad.faults) > 0 {
		batch = r.dropBad(batch)
	}
	return batch, r.failures, nil
}

// dropBad fails each message that has a bad row, and returns the rows of the others.
func (r *Records) dropBad(batch *column.Batch) *column.Batch {
	failed := map[int32]bool{}
	_, _ = r.bad.settle(&column.Batch{Rows: batch.Rows}, func(row badRow) error {
		if message := r.origins[row.row]; !failed[message] {
			if failed[message] = true; row.column != "" {
				row.err = fault.Within(row.err, "column %q", row.column)
			}
			r.failures = append(r.failures, Failure{int(message), row.err})
		}
		return nil
	})
	slices.SortFunc(r.failures, func(a, b Failure) int { return a.Message - b.Message })
	kept := column.NewBatch(batch.Types())
	kept.Take(batch, slices.DeleteFunc(r.bad.good, func(row uint32) bool { return failed[r.origins[row]] }))
	return kept
}

// jsonMessages reads messages that each hold an object, several, or an array of them.
type jsonMessages struct {
	*jsonRows
	declared column.Schema
}

func newJSONMessages(declared column.Schema, wanted []int, opts *Options) (messageRows, error) {
	paths, err := jsonPaths(declared, wanted, opts)
	if err != nil {
		return nil, err
	}
	return jsonMessages{newJSONRows(paths, declared.Pick(wanted), opts), declared}, nil
}

func (m jsonMessages) add(message []byte) error {
	data := strings.TrimPrefix(borrow(message), "\ufeff")
	t := jsonText{data: data, arrays: startsArray(data), suspect: !utf8.ValidString(data)}
	rows, found := m.Rows(), m.Found
	more, err := t.advance()
	for more && err == nil {
		if err = t.read(m.Scanner); err == nil {
			more, err = t.advance()
		}
	}
	switch {
	case err != nil:
	case t.inArray:
		err = t.finish()
	case m.Rows() == rows && !t.arrays:
		err = fault.New(fault.BadFile, "the message is empty")
	case m.Rows() > rows && m.Found == found:
		err = noColumnFound(m.declared, data[:min(len(data), 400)])
	}
	if err != nil {
		m.Truncate(rows)
	}
	return err
}
