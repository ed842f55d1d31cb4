package setting

import (
	"regexp"
	"strings"

	"github.com/weir/weir/window"
)

// posixZone matches a POSIX time zone with no daylight saving time, such as GMT-08:00.
var posixZone = regexp.MustCompile(`^(?:[A-Za-z]{3,10}|<[A-Za-z0-9+:-]{1,10}>)([+-]?)(\d{1,2}(?::\d\d)?)$`)

// zone accepts what [window.LoadZone] does, and a POSIX offset, in which west is
// positive. JDBC sends GMT-08:00 for Java's GMT+08:00, and reads it back the same way.
func zone(v *Values, value string) (_ string, err error) {
	v.Zone, err = window.LoadZone(value)
	parts := posixZone.FindStringSubmatch(value)
	if err == nil || parts == nil {
		return v.Zone.String(), err
	}
	isoSign := "-"
	if parts[1] == "-" {
		isoSign = "+"
	}
	offsetZone, offsetErr := window.LoadZone(isoSign + parts[2])
	if offsetErr != nil {
		return "", err // which quotes value as it was given
	}
	v.Zone = offsetZone
	return strings.ToUpper(value), nil
}
