package state

import (
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/fault"
)

// The format is in the name of an empty file, which cannot be torn, and is known without opening Pebble.
const formatFile, formatVersion = "FORMAT-", "1"

// checkFormat refuses a folder of another format, and reports whether it is marked with this one.
func checkFormat(files vfs.FS, path string) (marked bool, err error) {
	names, err := files.List(path)
	for _, name := range names {
		if version, ok := strings.CutPrefix(name, formatFile); ok && version != formatVersion {
			return false, fault.New(fault.Unsupported, "it has format %s, and this weir reads format %s", version, formatVersion).
				WithHint("open it with a newer weir")
		}
	}
	return slices.Contains(names, formatFile+formatVersion), explain(err)
}

// markFormat is made durable by Pebble, which syncs the folder as it opens.
func markFormat(files vfs.FS, path string) error {
	file, err := files.Create(files.PathJoin(path, formatFile+formatVersion), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return file.Close()
}
