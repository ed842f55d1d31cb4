package arrowipc

import (
	"bytes"
	"encoding/binary"
	"io"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Magic starts and ends the file format.
const Magic = "ARROW1"

// The places of the lists in the footer of Arrow's File.fbs, and the size of their items.
const footerDictionaries, footerBatches, blockSize = 8, 10, 24

// OpenFile is [Open] for the file format. It makes a stream of the messages that the
// footer lists, since not every writer leaves one in the file.
func OpenFile(file *io.SectionReader) (_ *Reader, err error) {
	defer survive(&err)
	var tail [4 + len(Magic)]byte
	end := file.Size() - int64(len(tail))
	if _, err := file.ReadAt(tail[:], end); err != nil || string(tail[4:]) != Magic {
		return nil, errCutShort
	}
	footer, err := section(file, end-int64(binary.LittleEndian.Uint32(tail[:])), end)
	if err != nil {
		return nil, err
	}
	end -= int64(len(footer))
	table := flatbuffers.Table{Bytes: footer, Pos: flatbuffers.GetUOffsetT(footer)}
	c, messages, first, total := checker{budget: len(footer)}, []io.Reader{nil}, end, int64(0)
	for _, list := range []flatbuffers.VOffsetT{footerDictionaries, footerBatches} {
		for at, last := c.list(table, list, blockSize); at < last; at += blockSize {
			start, size := table.GetInt64(at), int64(table.GetInt32(at+8))+table.GetInt64(at+16)
			if total += size; start < 0 || size <= 0 || size > end-start || total > end {
				return nil, errMetadata
			}
			messages, first = append(messages, io.NewSectionReader(file, start, size)), min(first, start)
		}
	}
	// The schema comes first, after padding. Polars writes it with no length in front.
	schema, err := section(file, 8, first)
	if err != nil {
		return nil, err
	}
	for bytes.HasPrefix(schema, make([]byte, 8)) {
		schema = schema[8:]
	}
	if binary.LittleEndian.Uint32(schema) == continuation {
		schema = schema[8:][:binary.LittleEndian.Uint32(schema[4:])]
	}
	messages[0] = bytes.NewReader(append(binary.LittleEndian.AppendUint32(nil, uint32(len(schema))), schema...))
	return Open(io.MultiReader(messages...))
}

// section reads some metadata.
func section(file io.ReaderAt, start, end int64) ([]byte, error) {
	if start < 0 || end-start < 8 || end-start > maxMetadata {
		return nil, errMetadata
	}
	b := make([]byte, end-start)
	_, err := file.ReadAt(b, start)
	return b, err
}
