package avro

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/avro/ocf"
)

const (
	containerMagic = "Obj\x01"
	// maxBlockBytes bounds a header, and a block both before and after decompression.
	maxBlockBytes = 64 << 20
	// maxEmptyRecords bounds the record count of a block whose records take no bytes.
	maxEmptyRecords = 1 << 10
)

// Container reads an object container file as JSON Lines, one line for each record.
// The library's own reader gives no access to a block's bytes.
type Container struct {
	// Schema is the one in the file's header.
	Schema *Schema

	input      *bufio.Reader
	codecName  string
	codec      ocf.Codec // nil for the codecs null and bzip2
	syncMarker [16]byte

	// stored is the current block as the file has it. block is its unread records, of which there are remaining.
	stored    bytes.Buffer
	block     []byte
	remaining int64
	// recordNumber is that of the last record that was translated, from 1.
	recordNumber int64
	state        state
	// unread is the part of line that Read has yet to return.
	line, unread []byte
}

// OpenContainer reads the header of a container file. The caller must close the result.
func OpenContainer(input io.Reader) (*Container, error) {
	c := &Container{input: bufio.NewReader(input)}
	metadata, err := c.readHeader()
	if err != nil {
		return nil, convertEOF(err)
	}
	c.Schema, err = new(Parser).Parse(metadata["avro.schema"])
	if err == nil {
		err = c.Schema.CheckRows()
	}
	if err != nil {
		return nil, fmt.Errorf("avro.schema: %w", err)
	}
	c.codecName = cmp.Or(metadata["avro.codec"], "null")
	switch c.codecName {
	case "null", "bzip2":
	case "deflate":
		c.codec = ocf.DeflateCodec(flate.DefaultCompression)
	case "snappy":
		c.codec = ocf.SnappyCodec()
	case "zstandard":
		c.codec, err = ocf.ZstdCodec(nil, nil)
	default:
		err = fmt.Errorf("avro.codec %q is not one of null, deflate, snappy, zstandard and bzip2", c.codecName)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close releases the codec. The input stays open.
func (c *Container) Close() error {
	if c.codec == nil {
		return nil
	}
	return c.codec.Close()
}

// convertEOF replaces an end of input where the format requires more.
func convertEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is truncated")
	}
	return err
}

// readHeader reads the magic number, the metadata map and the sync marker.
func (c *Container) readHeader() (map[string]string, error) {
	var magic [len(containerMagic)]byte
	if _, err := io.ReadFull(c.input, magic[:]); err != nil {
		return nil, err
	}
	if string(magic[:]) != containerMagic {
		return nil, errors.New("it does not start with the magic number of an object container file")
	}
	metadata := map[string]string{}
	for {
		count, err := binary.ReadVarint(c.input)
		if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(c.input) // the size of the entries in bytes
		}
		if err != nil {
			return nil, err
		}
		if count == 0 {
			_, err = io.ReadFull(c.input, c.syncMarker[:])
			return metadata, err
		}
		for range count {
			if err := c.readMetadataEntry(metadata); err != nil {
				return nil, err
			}
		}
	}
}

// readMetadataEntry reads a key and its value, and adds them to metadata if the reader needs them.
func (c *Container) readMetadataEntry(metadata map[string]string) error {
	if err := c.readBytes(); err != nil {
		return err
	}
	key := c.stored.String()
	if err := c.readBytes(); err != nil {
		return err
	}
	if key == "avro.schema" || key == "avro.codec" {
		metadata[key] = c.stored.String()
	}
	return nil
}

// readBytes reads a length and that many bytes into c.stored, which grows only as they arrive.
func (c *Container) readBytes() error {
	length, err := binary.ReadVarint(c.input)
	if err != nil {
		return err
	}
	if length < 0 || length > maxBlockBytes {
		return fmt.Errorf("the length %d is not between 0 and %d MiB", length, maxBlockBytes>>20)
	}
	c.stored.Reset()
	_, err = io.CopyN(&c.stored, c.input, length)
	return err
}

// readBlock loads the next block. It returns io.EOF if the file ends before it.
func (c *Container) readBlock() error {
	if len(c.block) > 0 {
		return fmt.Errorf("%d bytes follow the last record of a block", len(c.block))
	}
	if _, err := c.input.Peek(1); err != nil {
		return err
	}
	count, err := binary.ReadVarint(c.input)
	if err == nil {
		err = c.readBytes()
	}
	var marker [len(c.syncMarker)]byte
	if err == nil {
		_, err = io.ReadFull(c.input, marker[:])
	}
	if err != nil {
		return convertEOF(err)
	}
	if marker != c.syncMarker {
		return errors.New("a block does not end with the file's sync marker")
	}
	c.block, err = c.decompressBlock()
	if err != nil {
		return fmt.Errorf("a block is not readable as %s: %w", c.codecName, convertEOF(err))
	}
	if count < 0 || count > int64(max(len(c.block), maxEmptyRecords)) {
		return fmt.Errorf("a block of %d bytes has the record count %d", len(c.block), count)
	}
	c.remaining = count
	return nil
}

func (c *Container) decompressBlock() ([]byte, error) {
	switch c.codecName {
	case "null":
		return c.stored.Bytes(), nil
	case "bzip2":
		block, err := io.ReadAll(io.LimitReader(bzip2.NewReader(&c.stored), maxBlockBytes+1))
		if len(block) > maxBlockBytes {
			return nil, fmt.Errorf("it expands to more than %d MiB", maxBlockBytes>>20)
		}
		return block, err
	}
	return c.codec.(ocf.BoundedDecompressor).DecompressBounded(c.stored.Bytes(), maxBlockBytes)
}

// translateRecord sets c.unread to the next record's line. It returns io.EOF after the last.
func (c *Container) translateRecord() (err error) {
	for c.remaining == 0 {
		if err := c.readBlock(); err != nil {
			return err
		}
	}
	c.line, c.block, err = c.state.appendJSON(c.line[:0], c.block, c.Schema)
	if err != nil {
		return err
	}
	c.remaining--
	c.recordNumber++
	c.line = append(c.line, '\n')
	c.unread = c.line
	return nil
}

// Read fills buffer with JSON Lines. It must not be called again after an error.
func (c *Container) Read(buffer []byte) (n int, err error) {
	for n < len(buffer) {
		if len(c.unread) == 0 {
			err = c.translateRecord()
		}
		if errors.Is(err, io.EOF) {
			return n, io.EOF
		}
		if err != nil {
			return n, fmt.Errorf("record %d: %w", c.recordNumber+1, err)
		}
		copied := copy(buffer[n:], c.unread)
		n, c.unread = n+copied, c.unread[copied:]
	}
	return n, nil
}
