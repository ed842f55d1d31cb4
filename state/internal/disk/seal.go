package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
)

const (
	sealName  = "SEAL"
	sealBytes = 1024
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	padding    = strings.Repeat("\n", sealBytes)
)

// synced is the start of a log, which no crash can take away or change.
type synced struct {
	Name   string
	Length int64
	Sum    uint32
}

// seal is a file that lists those, a line each, after its own checksum. It is rewritten
// after each sync, and is itself synced only before a log is deleted: so an old one is
// still true, and a torn one is ignored.
type seal struct {
	files vfs.FS
	dir   string

	mu   sync.Mutex
	logs []synced
	file vfs.File
	text []byte
}

func isLog(name string) bool { return strings.HasSuffix(name, ".log") }

func (s *seal) load(files vfs.FS, dir string) error {
	s.files, s.dir = files, dir
	var text bytes.Buffer
	if err := s.read(sealName, &text, sealBytes); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) {
		return err
	}
	if b := text.Bytes(); len(b) < sealBytes || binary.BigEndian.Uint32(text.Next(4)) != crc32.Checksum(b[4:], castagnoli) {
		return nil
	}
	for log := (synced{}); ; {
		if _, err := fmt.Fscanln(&text, &log.Name, &log.Length, &log.Sum); err != nil {
			return nil
		}
		sum := crc32.New(castagnoli)
		switch err := s.read(log.Name, sum, log.Length); {
		case errors.Is(err, fs.ErrNotExist) && isLog(log.Name):
			return damaged(log.Name, "missing")
		case errors.Is(err, fs.ErrNotExist): // Pebble knows which manifest it needs
		case errors.Is(err, io.EOF), err == nil && sum.Sum32() != log.Sum:
			return damaged(log.Name, "damaged")
		case err != nil:
			return err
		default:
			s.logs = append(s.logs, log)
		}
	}
}

func damaged(name, how string) error {
	return fault.New(fault.Corrupt, "the file state/%s, which holds commits, is %s", name, how).
		WithHint("restore a backup; or, to open it without those commits, copy the directory and delete state/%s from the copy", sealName)
}

func (s *seal) read(name string, into io.Writer, length int64) error {
	file, err := s.files.Open(s.files.PathJoin(s.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(into, file, length)
	return err
}

// record can do without the file: the seal then only says less.
func (s *seal) record(log synced) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(log.Name); i >= 0 {
		s.logs[i] = log
	} else {
		s.logs = append(s.logs, log)
	}
	_ = s.write()
}

func (s *seal) index(name string) int {
	return slices.IndexFunc(s.logs, func(log synced) bool { return log.Name == name })
}

func (s *seal) write() (err error) {
	const longestLine = 64
	s.text = append(s.text[:0], 0, 0, 0, 0)
	for _, log := range s.logs {
		if len(s.text)+longestLine <= sealBytes {
			s.text = fmt.Appendln(s.text, log.Name, log.Length, log.Sum)
		}
	}
	s.text = append(s.text, padding[len(s.text):]...)
	binary.BigEndian.PutUint32(s.text, crc32.Checksum(s.text[4:], castagnoli))
	if s.file == nil {
		file, err := s.files.OpenReadWrite(s.files.PathJoin(s.dir, sealName), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		s.file = file
	}
	_, err = s.file.WriteAt(s.text, 0)
	return err
}

// forget must succeed before a file is deleted or reused.
func (s *seal) forget(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(name); i >= 0 {
		s.logs = slices.Delete(s.logs, i, i+1)
	}
	if !isLog(name) {
		return nil
	}
	if err := s.write(); err != nil {
		return err
	}
	return s.file.Sync()
}

// open reads no more of a log than has been synced, and checks that.
func (s *seal) open(name string, file vfs.File) vfs.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	sealed := &sealedFile{File: file}
	if i := s.index(name); i >= 0 {
		sealed.log = s.logs[i]
	}
	sealed.rest = io.LimitReader(file, sealed.log.Length)
	return sealed
}

type sealedFile struct {
	vfs.File
	log  synced
	rest io.Reader
	sum  uint32
}

func (f *sealedFile) Read(p []byte) (int, error) {
	n, err := f.rest.Read(p)
	if f.sum = crc32.Update(f.sum, castagnoli, p[:n]); errors.Is(err, io.EOF) && f.sum != f.log.Sum {
		err = damaged(f.log.Name, "damaged")
	}
	return n, err
}

func (s *seal) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
