package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/format"
)

func TestArrow(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "Seen At", Type: &arrow.TimestampType{Unit: arrow.Second}},
		{Name: "list", Type: arrow.ListOf(arrow.BinaryTypes.StringView)},
		{Name: "name", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
	}, new(arrow.MetadataFrom(map[string]string{"made": "here"})))
	record, _, err := array.RecordFromJSON(memory.NewGoAllocator(), schema, strings.NewReader(`[{"Seen At":0,"list":["x"],"name":"a"},{}]`))
	if err != nil {
		t.Fatal(err)
	}
	var stream, file bytes.Buffer
	streamWriter := ipc.NewWriter(&stream, ipc.WithSchema(schema), ipc.WithLZ4())
	fileWriter, _ := ipc.NewFileWriter(&file, ipc.WithSchema(schema))
	if err := errors.Join(streamWriter.Write(record), streamWriter.Write(record), streamWriter.Close(),
		fileWriter.Write(record), fileWriter.Write(record), fileWriter.Close()); err != nil {
		t.Fatal(err)
	}
	declared := column.Schema{{Name: "name", Type: column.String}, {Name: "seen_at", Type: column.TimestampTZ}}
	opts := Options{Format: format.Arrow, Zone: time.FixedZone("Etc/GMT-1", 3600)}
	read := func(data []byte) error {
		f, err := Read("f", bytes.NewReader(data), declared, []int{0, 1}, opts)
		if err != nil {
			return err
		}
		return eachBatch(f, func(*column.Batch) {})
	}
	// Polars leaves out the eight bytes in front of a file's schema.
	bare := bytes.Clone(file.Bytes())
	copy(bare[8:], bare[16:][:binary.LittleEndian.Uint32(bare[12:])])
	for _, data := range [][]byte{stream.Bytes(), file.Bytes(), bare} {
		want := strings.Repeat("\"a\"|1969-12-31 23:00:00+00\nNULL|NULL\n", 2)
		if got := show(writeFile(t, "f", string(data)), declared, []int{0, 1}, opts, chunkBytes); got != want {
			t.Errorf("got %s", got)
		}
		for i, was := range data {
			// Only a stream may end between messages, which are multiples of eight bytes.
			if err := read(data[:i]); err == nil && (i%8 != 0 || data[0] == 'A') {
				t.Errorf("the first %d of %d bytes were taken for all", i, len(data))
			}
			data[i] ^= 0x7f
			_ = read(data) // It may succeed, but must not panic or run out of memory.
			data[i] = was
		}
	}
}
