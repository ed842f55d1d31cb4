package agg

import "github.com/weir/weir/column"

// Finder looks keys up in a table without changing it, so several may read one
// table at the same time. The zero Finder is ready to use.
type Finder struct {
	codec  keyCodec
	hashes []uint64
	found  []uint32
}

// Find returns each row's group plus one, or 0 if the table has no such group or
// any part of the key is NULL. The result is valid until the next call.
func (f *Finder) Find(t *Table, keys *column.Batch) []uint32 {
	f.codec.nullable, f.codec.strings = t.codec.nullable, t.codec.strings
	f.codec.byValue = t.codec.byValue
	words := f.codec.encode(keys.Columns, keys.Rows, false)
	x := t.index
	x.hashes = f.hashes
	x.hash(words, 0, keys.Rows)
	f.hashes, f.found = x.hashes, column.Resize(f.found, keys.Rows)
	for i := range f.found {
		f.found[i] = 0
		if slot, ok := x.seek(words, i); ok {
			f.found[i] = uint32(slot) + 1
		}
	}
	for _, v := range keys.Columns {
		for i, null := range v.Nulls {
			if null {
				f.found[i] = 0
			}
		}
	}
	return f.found
}
