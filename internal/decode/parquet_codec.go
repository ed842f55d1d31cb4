package decode

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

// privateCodecOffset is added to a codec's id to give the id of its [pageCodec]. The
// library has one codec registry for the process, and a program that embeds weir
// keeps the standard entries unchanged.
const privateCodecOffset = 0x77656900

func init() {
	codecs := compress.Codecs
	for _, id := range []compress.Compression{codecs.Snappy, codecs.Gzip, codecs.Brotli, codecs.Zstd, codecs.Lz4Raw} {
		codec, err := compress.GetCodec(id)
		if err != nil {
			continue
		}
		compress.RegisterCodec(privateCodecOffset+id, pageCodec{Codec: codec})
		if id == codecs.Lz4Raw {
			compress.RegisterCodec(privateCodecOffset+codecs.Lz4, pageCodec{Codec: codec, hadoopFraming: true})
		}
	}
}

// usePageCodecs redirects each column chunk to the [pageCodec] for its compression, if there is one.
func (f *parquetFooter) usePageCodecs() {
	for _, group := range f.RowGroups {
		for _, chunk := range group.Columns {
			if !chunk.IsSetMetaData() {
				continue
			}
			if _, err := compress.GetCodec(privateCodecOffset + compress.Compression(chunk.MetaData.Codec)); err == nil {
				chunk.MetaData.Codec += privateCodecOffset
			}
		}
	}
}

// pageCodec extends one of the library's codecs to the pages that other writers produce.
type pageCodec struct {
	compress.Codec
	// hadoopFraming is set for the deprecated LZ4 codec, whose pages are in Hadoop's
	// framing if Java wrote them, and are raw blocks if older C++ did.
	hadoopFraming bool
}

// DecodeWithError decompresses src into dst, which has the page's uncompressed size.
func (c pageCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		// Java omits the compressed stream of a version 2 page that has only NULLs.
		return dst[:0], nil
	}
	if c.hadoopFraming && c.decodeHadoopFrames(dst, src) {
		return dst, nil
	}
	return compress.Decode(c.Codec, dst, src)
}

// decodeHadoopFrames reports whether src is a sequence of frames that fills dst exactly. A frame is
// its uncompressed size followed by blocks, each after its compressed size. Sizes are big-endian.
func (c pageCodec) decodeHadoopFrames(dst, src []byte) bool {
	const sizeBytes = 4
	var frame []byte // the part of the current frame's output that is not yet filled
	for len(src) >= sizeBytes {
		size := int64(binary.BigEndian.Uint32(src))
		src = src[sizeBytes:]
		if len(frame) == 0 {
			if size > int64(len(dst)) {
				return false
			}
			frame, dst = dst[:size:size], dst[size:]
			continue
		}
		if size > int64(len(src)) {
			return false
		}
		decoded, err := compress.Decode(c.Codec, frame, src[:size])
		if err != nil {
			return false
		}
		frame, src = frame[len(decoded):], src[size:]
	}
	return len(src)+len(frame)+len(dst) == 0
}
