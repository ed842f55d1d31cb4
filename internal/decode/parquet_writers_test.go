package decode

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weir/weir/column"
)

// pyarrow 11 wrote the file without statistics, which leaves num_nulls 0 in the page header.
func TestPageV2WithWrongNullCount(t *testing.T) {
	const expected = "10\nNULL\n20\n30\nNULL\n40\n"
	if actual := showAll("testdata/page_v2_no_statistics.parquet", column.Schema{{Name: "amount", Type: column.Int64}}); actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

// rewriteFooter returns a Parquet file with its metadata changed by edit, and then its encoding by replacer.
func rewriteFooter(t *testing.T, content string, edit func(*metadata.FileMetaData), replacer *strings.Replacer) string {
	end := len(content) - 8
	start := end - int(binary.LittleEndian.Uint32([]byte(content[end:])))
	footer, err := metadata.NewFileMetaData([]byte(content[start:end]), nil)
	if err != nil {
		t.Fatal(err)
	}
	edit(footer)
	encoded, err := footer.SerializeString(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	encoded = replacer.Replace(encoded)
	return content[:start] + encoded + string(binary.LittleEndian.AppendUint32(nil, uint32(len(encoded)))) + "PAR1"
}

func TestUnusualParquetFooters(t *testing.T) {
	fields := []arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "label", Type: arrow.BinaryTypes.String},
		{Name: "day", Type: arrow.FixedWidthTypes.Date32},
	}
	declared := column.Schema{{Name: "id", Type: column.Int64}, {Name: "label", Type: column.String}, {Name: "day", Type: column.Date}}
	rows := []string{`{"id":1,"label":"a","day":"2024-03-01"}`, `{"label":"b","day":"2024-03-02"}`}
	content := parquetOf(t, fields, rows, parquet.WithMaxRowGroupLength(1), parquet.WithCompression(compress.Codecs.Lz4Raw))
	const allColumns, idColumn = "1|\"a\"|2024-03-01\nNULL|\"b\"|2024-03-02\n", "1\nNULL\n"

	type footer = *metadata.FileMetaData
	dropConvertedTypes := func(f footer) {
		for _, element := range f.FileMetaData.Schema {
			element.ConvertedType = nil
		}
	}
	// These replace the union members STRING (1) and DATE (6) by member 100, which Parquet does not define.
	unknownString := []string{"\x1c\x00\x00\x00\x15\x02", "\x0c\xc8\x01\x00\x00\x00\x15\x02"}
	unknownDate := []string{"\x6c\x00\x00\x00", "\x0c\xc8\x01\x00\x00\x00"}
	for name, c := range map[string]struct {
		edit         func(footer)
		replacements []string
		// expectedAll is for all columns, and expectedID for the first alone.
		expectedAll, expectedID string
	}{
		"total of zero":   {func(f footer) { f.NumRows = 0 }, nil, allColumns, idColumn},
		"total too large": {func(f footer) { f.NumRows = 7 }, nil, allColumns, idColumn},
		"wrong row group count": {
			func(f footer) { f.RowGroups[0].NumRows = 0 }, nil, "counts of rows disagree", "counts of rows disagree",
		},
		"unknown logical type with a converted type": {func(footer) {}, unknownDate, allColumns, idColumn},
		"unknown logical type on bytes":              {dropConvertedTypes, unknownString, allColumns, idColumn},
		"unknown logical type on integers":           {dropConvertedTypes, unknownDate, `column "day": its Parquet logical type is unknown`, idColumn},
		"logical type on the wrong physical type": {
			func(f footer) {
				dropConvertedTypes(f)
				f.FileMetaData.Schema[2].LogicalType = f.FileMetaData.Schema[3].LogicalType
			}, nil, `column "label": its Parquet logical type is unknown, or invalid`, idColumn,
		},
		"unsupported codec": {
			func(f footer) { f.RowGroups[1].Columns[1].MetaData.Codec = 3 }, nil, `column "label": compression for LZO`, idColumn,
		},
		"deprecated LZ4 codec with raw blocks": {
			func(f footer) { f.RowGroups[0].Columns[0].MetaData.Codec = 5 }, nil, allColumns, idColumn,
		},
	} {
		edited := rewriteFooter(t, content, c.edit, strings.NewReplacer(c.replacements...))
		if c.replacements != nil && !strings.Contains(edited, c.replacements[1]) {
			t.Errorf("%s: the footer has no %q to replace", name, c.replacements[0])
		}
		path := writeFile(t, "f.parquet", edited)
		if actual := showAll(path, declared); !strings.Contains(actual, c.expectedAll) {
			t.Errorf("%s: got %q, expected %q", name, actual, c.expectedAll)
		}
		if actual := show(path, declared, []int{0}, Options{}, 0); !strings.Contains(actual, c.expectedID) {
			t.Errorf("%s, column id: got %q, expected %q", name, actual, c.expectedID)
		}
	}
}

func TestPageCodecsAcceptEmptyInput(t *testing.T) {
	codecs := compress.Codecs
	for _, id := range []compress.Compression{codecs.Snappy, codecs.Gzip, codecs.Brotli, codecs.Zstd, codecs.Lz4, codecs.Lz4Raw} {
		codec, err := compress.GetCodec(privateCodecOffset + id)
		if err != nil {
			t.Fatal(err)
		}
		if decoded, err := compress.Decode(codec, []byte{}, nil); err != nil || len(decoded) != 0 {
			t.Errorf("%s: got %q and %v, expected no bytes", id, decoded, err)
		}
	}
}

func TestHadoopLZ4Frames(t *testing.T) {
	codec, err := compress.GetCodec(privateCodecOffset + compress.Codecs.Lz4)
	if err != nil {
		t.Fatal(err)
	}
	expected := bytes.Repeat([]byte("0123456789"), 30)
	var framed []byte
	for _, blocks := range [][][]byte{{expected[:100]}, {expected[100:150], expected[150:]}} {
		framed = binary.BigEndian.AppendUint32(framed, uint32(len(bytes.Join(blocks, nil))))
		for _, block := range blocks {
			compressed := codec.Encode(nil, block)
			framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(compressed))), compressed...)
		}
	}
	if actual, err := compress.Decode(codec, make([]byte, len(expected)), framed); err != nil || !bytes.Equal(actual, expected) {
		t.Errorf("got %q and %v, expected %q", actual, err, expected)
	}
	for length := 1; length < len(framed); length++ {
		if actual, err := compress.Decode(codec, make([]byte, len(expected)), framed[:length]); err == nil && len(actual) == len(expected) {
			t.Errorf("the first %d bytes decoded to a whole page", length)
		}
	}
}

func TestParquetCppCompressionFlag(t *testing.T) {
	fields := []arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}
	content := parquetOf(t, fields, []string{`{"id":1}`}, parquet.WithDataPageVersion(parquet.DataPageV2), parquet.WithDictionaryDefault(false))
	// The page is marked as uncompressed, in a chunk that has a codec.
	edited := rewriteFooter(t, content, func(f *metadata.FileMetaData) {
		f.CreatedBy = new("parquet-cpp version 1.5.1-SNAPSHOT")
		f.RowGroups[0].Columns[0].MetaData.Codec = 1
	}, strings.NewReplacer())
	actual := showAll(writeFile(t, "f.parquet", edited), column.Schema{{Name: "id", Type: column.Int64}})
	if !strings.Contains(actual, errCompressionFlag.Error()) {
		t.Errorf("got %q, expected %q", actual, errCompressionFlag)
	}
}
