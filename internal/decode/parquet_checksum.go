package decode

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

var errPageChecksum = errors.New("a page does not match its CRC-32 checksum")

// openPages returns a reader of a column chunk's pages that verifies their checksums.
func (p *parquetFile) openPages(meta *metadata.ColumnChunkMetaData) (file.PageReader, error) {
	// parquet-mr before 1.2.9 leaves the dictionary page's header out of the chunk's size.
	const maxDictionaryHeaderBytes = 100
	if meta.CryptoMetadata() != nil {
		return nil, errors.New("it is encrypted")
	}
	start, size := meta.DataPageOffset(), meta.TotalCompressedSize()
	if meta.HasDictionaryPage() && meta.DictionaryPageOffset() > 0 {
		start = min(start, meta.DictionaryPageOffset())
	}
	available := p.content.Size() - start
	if start < 0 || size < 0 || size > available {
		return nil, errors.New("its offset and size are outside the file")
	}
	stream, err := p.properties.GetStream(p.content, start, min(size+maxDictionaryHeaderBytes, available))
	if err != nil {
		return nil, err
	}
	//nolint:staticcheck // no other constructor takes a stream, through which to see the compressed bytes
	return file.NewPageReader(&checksumReader{BufferedReader: stream}, meta.NumValues(), meta.Compression(), &buffers, nil)
}

// checksumReader verifies the pages that pass through it, which the library does not do.
// The library consumes each page header with Discard, and then the page's body with Read.
type checksumReader struct {
	parquet.BufferedReader
	// remainingBytes is the unread size of the page's body, or 0 if the page has no checksum.
	remainingBytes   int
	expected, actual uint32
	// headerErr is left for Read, because the library ignores the error of Discard.
	headerErr error
}

// Discard consumes a page header of headerBytes.
func (r *checksumReader) Discard(headerBytes int) (int, error) {
	header, err := r.Peek(headerBytes)
	if err == nil {
		err = r.parseHeader(header)
	}
	r.headerErr = err
	return r.BufferedReader.Discard(headerBytes)
}

// parseHeader reads two fields of the Thrift struct PageHeader, whose type the library does not export.
func (r *checksumReader) parseHeader(header []byte) error {
	const compressedSizeField, checksumField = 3, 4
	ctx := context.Background()
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(header)}, nil)
	fields := map[int16]int32{}
	for {
		_, fieldType, id, err := protocol.ReadFieldBegin(ctx)
		if err != nil {
			return err
		}
		if fieldType == thrift.STOP {
			break
		}
		if fieldType == thrift.I32 {
			fields[id], err = protocol.ReadI32(ctx)
		} else {
			err = protocol.Skip(ctx, fieldType)
		}
		if err != nil {
			return err
		}
	}
	checksum, hasChecksum := fields[checksumField]
	r.remainingBytes, r.expected, r.actual = 0, uint32(checksum), 0
	if hasChecksum {
		r.remainingBytes = int(fields[compressedSizeField])
	}
	return nil
}

// Read fails at the end of a page's body if its checksum differs from the header's.
func (r *checksumReader) Read(buffer []byte) (int, error) {
	if r.headerErr != nil {
		return 0, r.headerErr
	}
	n, err := r.BufferedReader.Read(buffer)
	if r.remainingBytes <= 0 {
		return n, err
	}
	r.actual = crc32.Update(r.actual, crc32.IEEETable, buffer[:n])
	r.remainingBytes -= n
	if r.remainingBytes <= 0 && r.actual != r.expected {
		return 0, errPageChecksum // with a count of n, io.ReadFull would drop the error
	}
	return n, err
}
