package decode

import (
	"math/bits"
	"sync"
	"unsafe"
)

// bufferPool lends buffers of arbitrary content, so that a small file does not
// spend its time clearing and collecting them. It is an Arrow memory.Allocator.
type bufferPool [64]sync.Pool // of *byte, by the logarithm of the capacity

var buffers bufferPool

func sizeClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

func (p *bufferPool) Allocate(size int) []byte {
	class := sizeClass(size)
	if first, ok := p[class].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<class)[:size]
	}
	return make([]byte, size, 1<<class)
}

func (p *bufferPool) Reallocate(size int, b []byte) []byte {
	if size <= cap(b) {
		return b[:size]
	}
	grown := p.Allocate(size)
	copy(grown, b)
	p.Free(b)
	return grown
}

func (p *bufferPool) Free(b []byte) {
	if class := sizeClass(cap(b)); cap(b) == 1<<class {
		p[class].Put(unsafe.SliceData(b))
	}
}

// lent is a buffer that goes back to the pool when it is closed.
type lent []byte

func (b lent) Close() error {
	buffers.Free(b)
	return nil
}

// borrow returns b as a string, which is valid for as long as b is unchanged.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
