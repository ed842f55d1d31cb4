package decode

import (
	"bytes"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// csvMessages reads messages that each hold one or more records of the declared
// columns, in order.
type csvMessages struct {
	*csvRows
	rows int
}

func newCSVMessages(declared column.Schema, wanted []int, opts *Options) (messageRows, error) {
	if opts.Header != nil && *opts.Header || opts.TotalRow != nil || opts.Encoding != nil {
		return nil, fault.New(fault.BadParameter, "HEADER, TOTAL_ROW and ENCODING are options for files, not messages")
	}
	c := &csvFile{opts: *opts, declared: declared, wanted: wanted, spellings: slices.Repeat([]format.Spelling{opts.Spelling}, len(declared))}
	c.syntax = syntaxOf(*opts)
	c.inOrder(len(declared))
	return &csvMessages{csvRows: c.newRows(nil, csvColumns.New)}, opts.CheckColumns(declared.Names())
}

func (m *csvMessages) Reset()    { m.rows, m.records.unescaped = 0, m.records.unescaped[:0] }
func (m *csvMessages) Rows() int { return m.rows }

func (m *csvMessages) add(message []byte) error {
	if !isText(message) {
		return badEncoding(message)
	}
	s, row := &m.records, m.rows
	s.data, s.at, s.special = bytes.TrimPrefix(message, []byte("\ufeff")), 0, 0
	for ; s.nextRecord(); row++ {
		if row >= column.BatchRows {
			m.reserve(row + 1)
		}
		if err := m.take(row); err != nil {
			return err
		}
	}
	if row == m.rows {
		return fault.New(fault.BadFile, "the message is empty")
	}
	m.rows = row
	return nil
}

func (m *csvMessages) convert(bad *badRows) *column.Batch { return m.typed(m.rows, bad) }

// reserve makes room for at least n rows.
func (m *csvMessages) reserve(n int) {
	for _, col := range m.columns {
		if col != nil && len(col.texts) < n {
			col.texts, col.quoted, col.nulls = column.Extend(col.texts, n), column.Extend(col.quoted, n), column.Extend(col.nulls, n)
		}
	}
}
