package decode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/endian"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

var (
	errDictionary      = errors.New("a dictionary does not fit its header or its indices")
	errCompressionFlag = errors.New("a compressed version 2 page is marked as uncompressed, a defect of Arrow before 2.0; rewrite the file with a newer version")
)

// pages steps through a column's pages. Most are simple: they have no NULLs, and
// hold plain numbers or dictionary indices. Those are decoded here, without the
// library's level for every row and copy of every dictionary. To the library,
// pages is a PageReader that holds the rest.
type pages struct {
	file.PageReader
	leaf *schema.Column
	// alwaysCompressed says that the writer compressed every page, whatever its header says.
	alwaysCompressed bool

	// dictionary is the bytes of so many entries; arrays is them split, if they vary in length.
	dictionary []byte
	entries    int32
	arrays     []parquet.ByteArray
	// checked says that all values so far came from a dictionary of valid UTF-8.
	checked bool

	// left counts the rows of the current page that are not yet taken.
	left                   int
	simple, indexed, fresh bool
	// data is the unread values of a simple page.
	data    []byte
	indices indices
}

// Next gives the library the current page, once.
func (p *pages) Next() (fresh bool) {
	fresh, p.fresh = p.fresh, false
	return fresh
}

// GetDictionaryPage gives the library the dictionary, when a page first needs it.
func (p *pages) GetDictionaryPage() (*file.DictionaryPage, error) {
	return file.NewDictionaryPage(memory.NewBufferBytes(p.dictionary), p.entries, parquet.Encodings.Plain), nil
}

// take claims up to n rows, all from one page.
func (p *pages) take(n int) (int, error) {
	for p.left == 0 {
		if !p.PageReader.Next() {
			return 0, cmp.Or(p.Err(), io.ErrUnexpectedEOF)
		}
		page := p.Page()
		if v2, isV2 := page.(*file.DataPageV2); isV2 && p.alwaysCompressed && !v2.IsCompressed() {
			return 0, errCompressionFlag
		}
		if page.Type() != file.PageTypeDictionaryPage {
			p.start(page)
		} else if err := p.setDictionary(page); err != nil {
			return 0, err
		}
	}
	n = min(n, p.left)
	p.left -= n
	return n, nil
}

func (p *pages) setDictionary(page file.Page) error {
	// The library would allocate for the count without a check.
	if p.dictionary != nil || int(page.NumValues()) > len(page.Data()) {
		return errDictionary
	}
	p.dictionary, p.entries = page.Data(), page.NumValues()
	if p.leaf.PhysicalType() != parquet.Types.ByteArray {
		return nil
	}
	p.checked = true
	for data := p.dictionary; len(p.arrays) < int(p.entries); {
		entry, rest, ok := cutPrefixed(data)
		if !ok {
			return errDictionary
		}
		p.arrays, p.checked, data = append(p.arrays, entry), p.checked && utf8.Valid(entry), rest
	}
	return nil
}

// cutPrefixed splits off bytes that follow their length.
func cutPrefixed(data []byte) (first, rest []byte, ok bool) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, false
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[4:end], data[end:], true
}

func (p *pages) start(page file.Page) {
	encoding := parquet.Encoding(page.Encoding())
	p.indexed = encoding == parquet.Encodings.RLEDict || encoding == parquet.Encodings.PlainDict
	p.left, p.fresh, p.checked = int(page.NumValues()), true, p.checked && p.indexed

	var full bool
	p.data, full = p.valuesIfFull(page)
	plain := encoding == parquet.Encodings.Plain && p.leaf.PhysicalType() != parquet.Types.ByteArray
	p.simple = full && len(p.data) > 0 && (p.indexed || plain) && !endian.IsBigEndian
	if p.simple && p.indexed {
		p.indices = indices{width: uint(p.data[0]), data: p.data[1:]}
	}
}

// valuesIfFull returns a page's values, if its definition levels show that none is NULL.
// A version 2 header's num_nulls is not used: older Arrow writers leave it 0 without statistics.
func (p *pages) valuesIfFull(page file.Page) (values []byte, full bool) {
	required := p.leaf.MaxDefinitionLevel() == 0
	switch page := page.(type) {
	case *file.DataPageV2:
		data := page.Data()[page.RepetitionLevelByteLen():]
		levels, values := data[:page.DefinitionLevelByteLen()], data[page.DefinitionLevelByteLen():]
		return values, required || isRunOfOnes(levels, p.left)
	case *file.DataPageV1:
		if required {
			return page.Data(), true
		}
		levels, values, _ := cutPrefixed(page.Data())
		return values, page.DefinitionLevelEncoding() == parquet.Encodings.RLE && isRunOfOnes(levels, p.left)
	}
	return nil, false
}

// isRunOfOnes reports whether RLE-encoded levels start with a single run of count ones.
func isRunOfOnes(levels []byte, count int) bool {
	header, size := binary.Uvarint(levels)
	if size <= 0 || size == len(levels) {
		return false
	}
	return header == uint64(count)<<1 && levels[size] == 1
}

func simpleNumbers[T int32 | int64 | float32 | float64](p *pages, values []T) error {
	if p.indexed {
		return lookUp(&p.indices, arrow.GetData[T](p.dictionary), values)
	}
	bytes := arrow.GetBytes(values)
	if copy(bytes, p.data) < len(bytes) {
		return io.ErrUnexpectedEOF
	}
	p.data = p.data[len(bytes):]
	return nil
}

func simpleArrays(p *pages, values []parquet.ByteArray) error {
	return lookUp(&p.indices, p.arrays, values)
}

// indices reads Parquet's hybrid encoding: runs that either repeat one index or
// pack several, lowest bit first.
type indices struct {
	data  []byte
	width uint

	// The current run has left more indices. The next is at bit in run.
	run       []byte
	left      int
	bit, step uint
}

func (x *indices) nextRun() error {
	header, n := binary.Uvarint(x.data)
	if n <= 0 || header >= 1<<28 && header&1 == 1 || header >= 1<<32 || x.width > 32 {
		return io.ErrUnexpectedEOF
	}
	// A repeated index is read as packed ones that do not advance.
	x.run, x.left, x.bit, x.step = x.data[n:], int(header>>1), 0, 0
	size := int(x.width+7) / 8
	if header&1 == 1 {
		size, x.left, x.step = x.left*int(x.width), x.left*8, x.width
	}
	if size > len(x.run) {
		// Some writers leave out the padding of the last group of eight.
		size, x.left = len(x.run), len(x.run)*8/int(x.width)
	}
	x.data = x.run[size:]
	return nil
}

// lookUp fills values with the dictionary entries that the next indices name.
func lookUp[T any](x *indices, dictionary, values []T) error {
	for len(values) > 0 {
		if x.left == 0 {
			if err := x.nextRun(); err != nil {
				return err
			}
		}
		n := min(x.left, len(values))
		run, bit := x.run, x.bit
		// Every index is read as eight bytes, which the last few of a page lack.
		var padded [16]byte
		if spare := len(run) - 8 - int(bit/8); spare < 0 {
			copy(padded[:], run[bit/8:])
			run, bit = padded[:], bit%8
		} else if x.step > 0 && uint(n)*x.step > uint(spare)*8 {
			n = max(1, spare*8/int(x.step))
		}
		if !unpack(values[:n], dictionary, run, bit, x.step, 1<<x.width-1) {
			return errDictionary
		}
		x.left, x.bit, values = x.left-n, x.bit+uint(n)*x.step, values[n:]
	}
	return nil
}

// unpack is apart so that its loop keeps everything in registers.
//
//go:noinline
func unpack[T any](values, dictionary []T, run []byte, bit, step uint, mask uint64) bool {
	for i := range values {
		index := binary.LittleEndian.Uint64(run[bit/8:bit/8+8]) >> (bit % 8) & mask
		if index >= uint64(len(dictionary)) {
			return false
		}
		values[i] = dictionary[index]
		bit += step
	}
	return true
}
