//go:build !windows

package file

import (
	"io/fs"
	"os"
	"syscall"
)

// inode leaves out the device, whose number can change when the machine restarts.
func inode(_ *os.File, info fs.FileInfo) (uint64, error) {
	return info.Sys().(*syscall.Stat_t).Ino, nil
}
