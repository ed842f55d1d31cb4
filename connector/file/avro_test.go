package file_test

import (
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

func TestAvroFileGainsBlocks(t *testing.T) {
	s := newScene(t)
	var content strings.Builder
	writer, err := ocf.NewWriter(&content, avro.MustParse(`{"type":"record","name":"r","fields":[{"name":"n","type":"long"}]}`))
	s.ok(err)
	appendRecords := func(from, to int) {
		written := content.Len()
		for n := from; n < to; n++ {
			s.ok(writer.Encode(map[string]any{"n": n}))
		}
		s.ok(writer.Flush())
		s.add("a.avro", content.String()[written:])
		s.age("a.avro")
	}
	s.write("a.avro", content.String())
	appendRecords(0, 3000)
	s.follow("", "")
	s.awaits(3000)
	appendRecords(3000, 5000)
	s.awaits(5000)
	s.ok(writer.Close())
}
