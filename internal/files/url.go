package files

import (
	"regexp"

	"github.com/weir/weir/internal/fault"
)

// urlScheme needs two characters, since a single letter is a Windows drive.
var urlScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+)://`)

// RejectURL fails if path is a URL, which the operating system would take for a relative
// path. The error names only the scheme, since the rest may have a password.
func RejectURL(path string) error {
	match := urlScheme.FindStringSubmatch(path)
	if match == nil {
		return nil
	}
	return fault.New(fault.Unsupported, "the URL scheme %q is not supported", match[1]).WithHint("give a path in the local file system")
}
