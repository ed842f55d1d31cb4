// Package config turns a connector's typed Go config into the options that SQL would give.
package config

import (
	"maps"
	"strconv"
	"time"

	"github.com/weir/weir/mview"
)

// Link joins some options, and leaves out those that are "".
func Link(connector string, zone *time.Location, options ...map[string]string) *mview.Link {
	l := &mview.Link{Connector: connector, Options: map[string]string{}, Zone: zone}
	for _, some := range options {
		maps.Copy(l.Options, some)
	}
	maps.DeleteFunc(l.Options, func(_, value string) bool { return value == "" })
	return l
}

// If returns a value, or "" to leave the option out.
func If(given bool, value string) string {
	if given {
		return value
	}
	return ""
}

// Duration spells a length of time, or gives "" for zero.
func Duration(d time.Duration) string { return If(d != 0, strconv.FormatInt(int64(d), 10)+"ns") }
