// Package format names the file formats that weir reads and writes, and holds
// COPY's options for them.
package format

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
)

// The formats. Text and Binary are PostgreSQL's, and TSV is CSV with tabs.
const (
	CSV     = "csv"
	TSV     = "tsv"
	Text    = "text"
	Binary  = "binary"
	JSON    = "json"
	Parquet = "parquet"
	Arrow   = "arrow"
	Avro    = "avro"
)

// What comes before and after the rows in the binary format. The header ends with
// four bytes of flags and the length of an extension.
const (
	BinaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	BinaryTrailer = "\xff\xff"
)

// The compressions.
const (
	Gzip = "gzip"
	Zstd = "zstd"
)

var (
	extensions = map[string]string{
		".csv": CSV, ".txt": CSV, ".tsv": TSV, ".tab": TSV,
		".json": JSON, ".jsonl": JSON, ".ndjson": JSON,
		".parquet": Parquet, ".pq": Parquet,
		".arrow": Arrow, ".arrows": Arrow, ".feather": Arrow, ".ipc": Arrow,
		".avro": Avro,
	}
	compressions = map[string]string{".gz": Gzip, ".zst": Zstd, ".zstd": Zstd}
)

// Of returns the format and the compression that a file's name says, or "" for none.
func Of(path string) (format, compression string) {
	path = strings.ToLower(path)
	if compression = compressions[filepath.Ext(path)]; compression != "" {
		path = strings.TrimSuffix(path, filepath.Ext(path))
	}
	return extensions[filepath.Ext(path)], compression
}

// Choose picks the reader or writer for a file, by opts.Format or else by the file's
// name. It sets opts.Format, and checks that the other options suit it.
func Choose[T any](from map[string]T, path string, opts *Options) (chosen T, err error) {
	if opts.Format = strings.ToLower(opts.Format); opts.Format == "" {
		opts.Format, _ = Of(path)
	}
	chosen, ok := from[opts.Format]
	if ok {
		return chosen, opts.Check()
	}
	known := strings.Join(slices.Sorted(maps.Keys(from)), ", ")
	if opts.Format == "" {
		return chosen, fault.New(fault.BadParameter, "cannot tell the format of %q from its name", path).WithHint("add FORMAT and one of %s", known)
	}
	return chosen, fault.New(fault.BadParameter, "COPY format %q not recognized", opts.Format).WithHint("use one of %s", known)
}
