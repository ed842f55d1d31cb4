package disk

import (
	"errors"
	"strings"
)

// List is as in [vfs.FS]. Pebble lists its directory at the end of opening. If it gave up
// then, the work that it has started would use what it has freed, so it hears of no failure.
func (d *Disk) List(dir string) ([]string, error) {
	names, err := d.FS.List(dir)
	if err != nil && dir == d.dir {
		d.Fail(err)
		return nil, nil
	}
	return names, err
}

// syncBefore makes the directory durable before a marker is created in it. Pebble syncs it
// only afterwards, so a power cut could keep the marker, and lose the manifest that it names.
func (d *Disk) syncBefore(name string) {
	if !strings.HasPrefix(d.PathBase(name), "marker.") || d.Err() != nil {
		return
	}
	dir, err := d.FS.OpenDir(d.dir)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if err != nil {
		d.Fail(err)
	}
}
