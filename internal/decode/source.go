package decode

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/format"
)

// Compressed data may grow to freeExpansion bytes, and then to maxExpansion times its size.
const (
	freeExpansion = 256 << 20
	maxExpansion  = 1000
	maxZstdWindow = 128 << 20
)

// counter counts what is read of a file as it is stored.
type counter struct {
	*File
	bytes int64
	// failure is the first error, kept because a peek would use it up.
	failure error
}

func (c *counter) Read(p []byte) (n int, err error) {
	if c.failure != nil {
		return 0, c.failure
	}
	n, err = c.source.Read(p)
	c.bytes += int64(n)
	c.done.Add(int64(n))
	if c.failure = files.Explain("read", c.path, err); errors.Is(err, io.ErrUnexpectedEOF) {
		// To a caller of io.ReadFull, that error would look like a proper end.
		c.failure = fault.New(fault.BadFile, "%s is cut short", c.path)
	}
	return n, c.failure
}

// compression tells from its first bytes how data is compressed. No text starts so.
func compression(head []byte) string {
	switch text := string(head); {
	case strings.HasPrefix(text, "\x1f\x8b"):
		return format.Gzip
	case text == "\x28\xb5\x2f\xfd", text == "\x50\x2a\x4d\x18":
		return format.Zstd
	}
	return ""
}

// bytes returns the file's content, decompressed. Its errors are ready for the user.
func (f *File) bytes() (io.Reader, error) {
	stored := &counter{File: f}
	buffered := bufio.NewReaderSize(stored, 32<<10)
	head, _ := buffered.Peek(4)
	e := &expander{stored: stored, method: compression(head)}
	var content io.ReadCloser
	var err error
	switch e.method {
	case format.Gzip:
		content, err = gzip.NewReader(buffered)
	case format.Zstd:
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
			content = decoder.IOReadCloser()
		}
	default:
		return buffered, nil
	}
	if err != nil {
		return nil, e.explain(err)
	}
	e.content, f.closers = content, append(f.closers, content)
	// Text is decoded in small pieces, which would slow a decompressor.
	return bufio.NewReaderSize(e, 64<<10), nil
}

// expander bounds what a decompressor gives.
type expander struct {
	stored  *counter
	method  string
	content io.Reader
	bytes   int64
}

func (e *expander) Read(p []byte) (int, error) {
	n, err := e.content.Read(p)
	if e.bytes += int64(n); e.bytes > freeExpansion && e.bytes > maxExpansion*e.stored.bytes {
		return 0, fault.New(fault.LimitExceeded, "%s expands to more than %d times its size", e.stored.path, maxExpansion).WithHint("decompress it first")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = e.explain(err)
	}
	return n, err
}

func (e *expander) explain(err error) error {
	if failure := e.stored.failure; failure != nil && !errors.Is(failure, io.EOF) {
		return failure
	}
	return fault.New(fault.BadFile, "%s is not readable as %s: %v", e.stored.path, e.method, err)
}

// text returns the file's content as UTF-8 that is yet to be checked, with no byte order mark.
func (f *File) text(opts *Options) (io.Reader, error) {
	content, err := f.bytes()
	if err != nil {
		return nil, err
	}
	if opts.Client {
		buffered := bufio.NewReader(content)
		if isTruncatedUTF16(buffered) {
			return nil, fault.New(fault.BadEncoding, "%s starts with a UTF-16 byte order mark, but its zero bytes are missing", f.path).WithHint(psqlUTF16Hint)
		}
		content = buffered
	}
	from := opts.Encoding
	if from == nil {
		from = encoding.Nop
	}
	return transform.NewReader(content, unicode.BOMOverride(from.NewDecoder())), nil
}

const psqlUTF16Hint = `psql's \copy cuts each line at its first zero byte, so it cannot send UTF-16; convert the file to UTF-8`

func hasUTF16Mark(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}

// isTruncatedUTF16 reports whether content is what psql sends of a UTF-16 file. Intact
// UTF-16 has a zero byte in every delimiter and line end.
func isTruncatedUTF16(content *bufio.Reader) bool {
	head, _ := content.Peek(2) // the next read returns the error again
	if !hasUTF16Mark(head) {
		return false
	}
	head, _ = content.Peek(content.Size())
	return bytes.IndexByte(head, 0) < 0
}

// randomAccess returns the file's content for a format that has its index at the end.
// A stream or a compressed file is first copied to a temporary file.
func (f *File) randomAccess() (content *io.SectionReader, err error) {
	if file, ok := f.source.(*os.File); ok && f.size > 0 {
		var head [4]byte
		if n, _ := file.ReadAt(head[:], 0); compression(head[:n]) == "" {
			return io.NewSectionReader(file, 0, f.size), nil
		}
	}
	stream, err := f.bytes()
	if err != nil {
		return nil, err
	}
	spool, err := os.CreateTemp("", "weir-")
	if err != nil {
		return nil, files.Explain("write", os.TempDir(), err)
	}
	f.closers = append(f.closers, temporary{spool})
	_ = os.Remove(spool.Name()) // where the system allows it, so that a crash leaves nothing
	size, err := io.Copy(spool, stream)
	f.size = 0 // its bytes have been counted as read
	return io.NewSectionReader(spool, 0, size), files.Explain("write", spool.Name(), err)
}

// temporary is a file that goes when it is closed.
type temporary struct{ *os.File }

func (t temporary) Close() error { return errors.Join(t.File.Close(), os.Remove(t.Name())) }
