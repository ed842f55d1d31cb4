package decode

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
)

// parquetFooter is the metadata of a Parquet file. The library's own parser refuses a
// whole file for one type annotation that it does not know.
type parquetFooter struct {
	*metadata.FileMetaData
	// unsupported holds the indexes of the leaf columns whose type annotation is unknown or invalid.
	unsupported map[int]bool
	// trailingBytes counts the bytes of the footer that follow the metadata.
	trailingBytes int
}

// readParquetFooter parses the footer of content. The library panics on some malformed schemas.
func readParquetFooter(content *io.SectionReader) (*parquetFooter, error) {
	encoded, err := readFooterBytes(content)
	if err != nil {
		return nil, err
	}
	footer := &parquetFooter{FileMetaData: new(metadata.FileMetaData), unsupported: map[int]bool{}}
	raw := allocatePointee(&footer.FileMetaData.FileMetaData)
	input := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(encoded)}
	if err := raw.Read(context.Background(), thrift.NewTCompactProtocolConf(input, &thrift.TConfiguration{})); err != nil {
		return nil, err
	}
	footer.trailingBytes = input.Len()
	footer.dropUnusableAnnotations()
	root, err := schema.FromParquet(raw.Schema)
	if err != nil {
		return nil, err
	}
	footer.Schema = schema.NewSchema(root.(*schema.GroupNode))
	footer.SetSourceFileSize(content.Size())
	footer.WriterVersion() // parses created_by now, before row groups are read concurrently
	return footer, nil
}

// allocatePointee sets *pointer to a new zero value, whose type the library does not export.
func allocatePointee[T any](pointer **T) *T {
	*pointer = new(T)
	return *pointer
}

// readFooterBytes returns the Thrift-encoded metadata, which precedes its length and the magic number.
func readFooterBytes(content *io.SectionReader) ([]byte, error) {
	var trailer [8]byte
	end := content.Size() - int64(len(trailer))
	if end <= 0 {
		return nil, errors.New("it is too short to have a footer")
	}
	if _, err := content.ReadAt(trailer[:], end); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	switch magic := string(trailer[4:]); {
	case magic == "PARE":
		return nil, errors.New("its footer is encrypted")
	case magic != "PAR1":
		return nil, errors.New("it does not end with the magic number PAR1")
	case length > end:
		return nil, errors.New("its footer length exceeds the file size")
	}
	encoded := make([]byte, length)
	_, err := content.ReadAt(encoded, end-length)
	return encoded, err
}

// dropUnusableAnnotations removes each type annotation that the library would refuse.
// A logical type falls back to the converted type that writers add for older readers.
// A byte array of an unknown type is plain bytes; any other leaf is marked unsupported,
// since its physical values could be mistaken for its logical ones.
func (f *parquetFooter) dropUnusableAnnotations() {
	leafIndex := -1
	for _, element := range f.FileMetaData.FileMetaData.Schema {
		if element.GetNumChildren() > 0 {
			// Groups are never read, so their annotations do not matter.
			element.LogicalType, element.ConvertedType = nil, nil
			continue
		}
		leafIndex++
		isAccepted := func() (accepted bool) {
			defer func() { _ = recover() }()
			_, err := schema.PrimitiveNodeFromThrift(element)
			return err == nil
		}
		if isAccepted() {
			continue
		}
		isUnknown := element.IsSetLogicalType() && element.LogicalType.CountSetFieldsLogicalType() == 0
		element.LogicalType = nil
		if element.IsSetConvertedType() && isAccepted() {
			continue
		}
		element.ConvertedType = nil
		physical := parquet.Type(element.GetType())
		isBytes := physical == parquet.Types.ByteArray || physical == parquet.Types.FixedLenByteArray
		f.unsupported[leafIndex] = !isUnknown || !isBytes
	}
}

var errRowCount = errors.New("its counts of rows disagree")

// computeRowOffsets returns the number of rows before each row group, and then the total.
// Some writers get the footer's own total wrong. It is ignored if the list of row groups
// is intact and the column chunks confirm each group's count.
func (f *parquetFooter) computeRowOffsets() ([]int64, error) {
	offsets, total := []int64{0}, int64(0)
	for _, group := range f.RowGroups {
		if len(group.Columns) != f.Schema.NumColumns() {
			return nil, errors.New("a row group and the schema have different numbers of columns")
		}
		if total+group.NumRows < total {
			return nil, errRowCount
		}
		total += group.NumRows
		offsets = append(offsets, total)
	}
	if total == f.GetNumRows() {
		return offsets, nil
	}
	if f.trailingBytes > 0 || !f.chunksMatchRowCounts() {
		return nil, errRowCount
	}
	return offsets, nil
}

// chunksMatchRowCounts reports whether each chunk of a non-repeated column has one value for each row of its group.
func (f *parquetFooter) chunksMatchRowCounts() bool {
	for _, group := range f.RowGroups {
		for i, chunk := range group.Columns {
			if !chunk.IsSetMetaData() || f.Schema.Column(i).MaxRepetitionLevel() > 0 {
				continue
			}
			if chunk.MetaData.NumValues != group.NumRows {
				return false
			}
		}
	}
	return true
}
