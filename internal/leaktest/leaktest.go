// Package leaktest fails a package's tests if they leave a goroutine running or an Arrow
// buffer unreleased.
package leaktest

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"
)

// Main is a TestMain. Benchmarks and fuzzing are not checked, as that would slow them.
func Main(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String()+flag.Lookup("test.fuzz").Value.String() != "" {
		os.Exit(m.Run())
	}
	checked := memory.NewCheckedAllocator(memory.DefaultAllocator)
	memory.DefaultAllocator = exceptParquetWriter{checked}
	result := status(m.Run())
	if result == 0 {
		if err := goleak.Find(); err != nil {
			result.Errorf("%v", err)
		}
		checked.AssertSize(leaks{&result}, 0)
	}
	os.Exit(int(result))
}

// exceptParquetWriter does not list the buffers of the library's Parquet writer, which
// keeps them in pools of its own.
type exceptParquetWriter struct{ *memory.CheckedAllocator }

func (a exceptParquetWriter) Allocate(size int) []byte { return a.Reallocate(size, nil) }

func (a exceptParquetWriter) Reallocate(size int, old []byte) []byte {
	var b []byte
	if parquetWriter.Match(debug.Stack()) {
		b = memory.NewGoAllocator().Allocate(size)
	} else {
		b = a.CheckedAllocator.Allocate(size)
	}
	copy(b, old)
	a.Free(old)
	return b
}

var parquetWriter = regexp.MustCompile(`/parquet/\w+/\w+_writer`)

// status is an exit status that an error sets.
type status int

func (s *status) Errorf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "FAIL: "+format+"\n", args...)
	*s = 1
}

// leaks passes on the buffers that the allocator lists, and not its total, in which
// those of the Parquet writer are only ever freed.
type leaks struct{ *status }

func (l leaks) Errorf(format string, args ...any) {
	if strings.HasPrefix(format, "LEAK") {
		l.status.Errorf(format, args...)
	}
}

func (leaks) Helper() {}
