package mview

import "time"

// WallClock replaces what the real clock reads.
func WallClock(read func() time.Time) Option { return func(o *options) { o.wall.read = read } }
