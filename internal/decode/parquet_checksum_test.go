package decode

import (
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weir/weir/column"
)

// addPageChecksum inserts the crc field into the header of a file's only page.
// It returns the new file, and the offset at which the page's body ends.
func addPageChecksum(t *testing.T, content string) (_ string, pageEnd int) {
	const nextI32Field = 0x15
	// The header follows the magic number, and starts with the page type and two sizes.
	offset, bodyBytes := len("PAR1"), int64(0)
	for range 3 {
		value, size := binary.Varint([]byte(content[offset+1:]))
		offset, bodyBytes = offset+1+size, value
	}
	var field []byte
	content = rewriteFooter(t, content, func(footer *metadata.FileMetaData) {
		chunk := footer.RowGroups[0].Columns[0].MetaData
		pageEnd = len("PAR1") + int(chunk.TotalCompressedSize)
		checksum := crc32.ChecksumIEEE([]byte(content[pageEnd-int(bodyBytes) : pageEnd]))
		field = binary.AppendVarint([]byte{nextI32Field}, int64(int32(checksum)))
		chunk.TotalCompressedSize += int64(len(field))
	}, strings.NewReplacer())
	// The next field's id is encoded as a delta, which is now smaller by 1.
	return content[:offset] + string(append(field, content[offset]-0x10)) + content[offset+1:], pageEnd + len(field)
}

func TestParquetPageChecksums(t *testing.T) {
	fields := []arrow.Field{{Name: "amount", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}
	declared := column.Schema{{Name: "amount", Type: column.Int64}}
	rows := []string{`{"amount":10}`, `{}`, `{"amount":20}`}
	for _, version := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
		for _, codec := range []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy} {
			content := parquetOf(t, fields, rows, parquet.WithDictionaryDefault(false), parquet.WithDataPageVersion(version), parquet.WithCompression(codec))
			content, pageEnd := addPageChecksum(t, content)
			if actual := showAll(writeFile(t, "intact.parquet", content), declared); actual != "10\nNULL\n20\n" {
				t.Errorf("version %v, %v: the intact file gives %q", version, codec, actual)
			}
			corrupted := []byte(content)
			corrupted[pageEnd-1] ^= 1
			actual := showAll(writeFile(t, "corrupted.parquet", string(corrupted)), declared)
			if !strings.Contains(actual, `column "amount": `+errPageChecksum.Error()) {
				t.Errorf("version %v, %v: the corrupted file gives %q", version, codec, actual)
			}
		}
	}
}
