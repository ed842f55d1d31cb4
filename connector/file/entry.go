package file

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
)

const (
	// A file is known by its first headBytes, and a place in it by the checkBytes before it.
	headBytes  = 1024
	checkBytes = 256
	// settle is how long a writer may pause in a file that it is closing or copying in.
	settle = 3 * time.Second
)

// errChanged says that a file is no longer as it was listed.
var errChanged = errors.New("the file has changed")

// entry is a file as it was when it was listed. It is replaced, never changed.
type entry struct {
	path string
	info fs.FileInfo
	size int64
	identity
	// name is that of its partition.
	name string
	// head is the start of its content, after any decompression.
	head       []byte
	compressed bool
	// stray says that the source's path does not lead to it.
	stray bool
	// since is when it last changed or moved.
	since time.Time
	// sample caches the result of [lister.readSample] for a compressed file.
	sample atomic.Pointer[contentSample]
}

func (e *entry) settled() bool { return time.Since(e.since) >= settle }

// identity tells files apart. That of a short file changes as it grows.
type identity struct {
	inode uint64
	// hash is of the first length bytes.
	hash   uint64
	length int
}

func headHash(head []byte) uint64 { return xxhash.Sum64(head) >> 16 }

func (id identity) String() string {
	name := strconv.FormatUint(id.inode, 36) + "." + strconv.FormatUint(id.hash, 36)
	if id.length < headBytes {
		name += "." + strconv.FormatUint(uint64(id.length), 36)
	}
	return name
}

// starts reports whether a file starts as the identified one did.
func (id identity) starts(e *entry) bool {
	if id.length >= e.length {
		return id.length == e.length && id.hash == e.hash
	}
	return headHash(e.head[:id.length]) == id.hash
}

// look describes a file. It returns nil while the file has nothing to be known by.
func look(dir files.Dir, path string) (*entry, error) {
	file, err := dir.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	e := &entry{path: path}
	if e.info, err = file.Stat(); err != nil {
		return nil, err
	}
	if e.inode, err = inode(file, e.info); err != nil {
		return nil, err
	}
	e.size, e.since = e.info.Size(), e.info.ModTime()
	if time.Until(e.since) > 0 {
		e.since = time.Now()
	}
	if e.head, err = take(io.LimitReader(file, e.size), headBytes); err != nil || len(e.head) == 0 {
		return nil, err
	}
	if e.compressed = decode.IsCompressed(e.head); e.compressed {
		var head []byte
		content, err := decode.Expand(path, io.NewSectionReader(file, 0, e.size))
		if err == nil {
			head, err = take(content, headBytes)
		}
		if content.Close(); err == nil {
			e.head = head
		} else if !e.settled() {
			return nil, nil
		}
	}
	e.hash, e.length = headHash(e.head), len(e.head)
	e.name = e.String()
	return e, nil
}

// take reads n bytes, or to the reader's end.
func take(r io.Reader, n int) ([]byte, error) { return fill(r, make([]byte, 0, n)) }

// fill extends data to its capacity, or to the reader's end.
func fill(r io.Reader, data []byte) ([]byte, error) {
	got, err := io.ReadFull(r, data[len(data):cap(data)])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return data[:len(data)+got], err
}

// opened is an entry's file.
type opened struct {
	*entry
	file *os.File
	// current is its size when it was opened.
	current int64
}

func (l *lister) open(e *entry) (*opened, error) {
	file, err := l.dir.Open(e.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errChanged
	} else if err != nil {
		return nil, files.Explain("read", e.path, err)
	}
	o := &opened{entry: e, file: file}
	info, err := file.Stat()
	if err == nil && !os.SameFile(info, e.info) {
		err = errChanged
	} else if err == nil {
		o.current, err = info.Size(), o.intact()
	}
	if err != nil {
		file.Close()
		return nil, files.Explain("read", e.path, err)
	}
	return o, nil
}

// intact fails if the file has been truncated, and perhaps filled again, since it was listed.
func (o *opened) intact() error {
	if o.compressed {
		return nil
	}
	head, err := take(io.NewSectionReader(o.file, 0, o.size), o.length)
	if err == nil && !bytes.Equal(head, o.head) {
		return errChanged
	}
	return files.Explain("read", o.path, err)
}

// content reads from a place up to the size that was listed.
func (o *opened) content(from int64) (io.ReadCloser, error) {
	if !o.compressed {
		return io.NopCloser(io.NewSectionReader(o.file, from, max(o.size-from, 0))), nil
	}
	content, err := decode.Expand(o.path, io.NewSectionReader(o.file, 0, o.size))
	if err == nil {
		_, err = io.CopyN(io.Discard, content, from)
	}
	if err != nil {
		content.Close()
	}
	return content, err
}

// before returns the bytes that lead up to a place, or nil if the content ends sooner.
func (o *opened) before(at int64) ([]byte, error) {
	n := min(at, checkBytes)
	var r io.Reader = io.NewSectionReader(o.file, at-n, n)
	var data []byte
	var err error
	if o.compressed {
		var content io.ReadCloser
		if content, err = o.content(at - n); err == nil {
			defer content.Close()
		}
		r = content
	}
	if err == nil {
		data, err = take(r, int(n))
	}
	if err = files.Explain("read", o.path, err); fault.Is(err, fault.IO) {
		return nil, err
	} else if len(data) < int(n) {
		return nil, nil
	}
	return data, nil
}

// checksum is never 0, which stands for none.
func checksum(before []byte) uint32 { return uint32(xxhash.Sum64(before)) | 1 }
