package decode

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

func countRows(data io.Reader, opts Options, chunk int) (rows int, err error) {
	f, err := Read("stream.csv", data, people, every(people), opts)
	if err != nil {
		return 0, err
	}
	f.chunkBytes = chunk
	err = eachBatch(f, func(b *column.Batch) { rows += b.Rows })
	return rows, err
}

func TestAStreamThatIsCutShortFails(t *testing.T) {
	text := []byte("id,full_name\n" + strings.Repeat("1,a\n", 500))
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(text)
	encoder, failure := zstd.NewWriter(nil)
	if err = errors.Join(err, failure, w.Close()); err != nil {
		t.Fatal(err)
	}
	own := errors.New("the connection broke")
	for i, data := range [][]byte{text, zipped.Bytes(), encoder.EncodeAll(text, nil)} {
		if rows, err := countRows(iotest.OneByteReader(bytes.NewReader(data)), Options{}, 100); rows != 500 || err != nil {
			t.Errorf("stream %d: %d rows, %v", i, rows, err)
		}
		for n := 1; n < min(len(data), 100); n++ {
			for _, cause := range []error{own, io.ErrUnexpectedEOF, io.EOF} {
				_, err := countRows(io.MultiReader(bytes.NewReader(data[:n]), iotest.ErrReader(cause)), Options{}, 100)
				if err == nil && (i > 0 || !errors.Is(cause, io.EOF)) || errors.Is(cause, own) && !errors.Is(err, own) {
					t.Fatalf("stream %d, ended after %d bytes by %q, gave %v", i, n, cause, err)
				}
			}
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	bomb := bytes.Repeat(encoder.EncodeAll(make([]byte, 1<<20), nil), 10_000)
	f := &File{source: bytes.NewReader(bomb), done: new(atomic.Int64)}
	defer f.Close()
	content, _ := f.bytes()
	if n, err := io.Copy(io.Discard, content); !fault.Is(err, fault.LimitExceeded) || n > freeExpansion {
		t.Errorf("read %d bytes, then %v", n, err)
	}
}

func TestDamagedBinaryIsRefusedWhereverItIsCut(t *testing.T) {
	const row = "\x00\x02" + "\x00\x00\x00\x04\x00\x00\x00\x07" + "\x00\x00\x00\x01a"
	rapid.Check(t, func(t *rapid.T) {
		n, chunk := rapid.IntRange(0, 5).Draw(t, "rows"), rapid.IntRange(1, 40).Draw(t, "chunk")
		data := []byte(format.BinaryHeader + strings.Repeat(row, n) + format.BinaryTrailer)
		if rows, err := countRows(bytes.NewReader(data), Options{Format: format.Binary}, chunk); rows != n || err != nil {
			t.Fatalf("%d rows, %v", rows, err)
		}
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "damage")
		rows, err := countRows(bytes.NewReader(data), Options{Format: format.Binary}, chunk)
		if whole, failure := countRows(bytes.NewReader(data), Options{Format: format.Binary}, chunkBytes); (err == nil) != (failure == nil) || err == nil && rows != whole {
			t.Fatalf("%d rows, %v; but in one chunk %d, %v", rows, err, whole, failure)
		}
	})
}

func TestChunkSizeChangesNothingInPostgresFormats(t *testing.T) {
	texts := column.Schema{{Name: "x", Type: column.String}}
	path := writeFile(t, "f", "")
	rapid.Check(t, func(r *rapid.T) {
		opts := Options{Client: true, Format: rapid.SampledFrom([]string{format.Text, format.CSV}).Draw(r, "format")}
		if opts.Format == format.CSV {
			opts.Escape = rapid.SampledFrom([]byte(`"\`)).Draw(r, "escape")
		}
		overwrite(r, path, rapid.StringOf(rapid.RuneFrom([]rune("aN\"\\\r\n ."))).Draw(r, "text"))
		if got, want := show(path, texts, []int{0}, opts, rapid.IntRange(1, 9).Draw(r, "chunk")), show(path, texts, []int{0}, opts, chunkBytes); got != want {
			r.Fatalf("got\n%sbut in one chunk\n%s", got, want)
		}
	})
}
