// Package state is weir's durable store. The rest of the engine knows nothing of Pebble.
//
// This comment specifies format 1. testdata/format1 is a database in it that uses every
// stored feature but a cluster's, and the tests in mview/format_test.go hold the code to it. A
// change after which that database would be read differently needs a new format number.
//
// # Files
//
// All that a data directory stores is in its folder state: a Pebble store of format major
// version 21 (FormatTableFormatV6), ordered bytewise, with two files of weir's:
//
//	FORMAT-1  Empty. A folder with any other FORMAT-n is refused before anything in it is touched.
//	SEAL      1024 bytes: a big-endian CRC-32C of the rest; for each of Pebble's logs and
//	          manifests, a line of its name, its synced length and the CRC-32C of that much, in
//	          decimal; then newlines. It tells damage from a crash. A missing or torn one is ignored.
//
// The number of nodes is not stored.
//
// # Keys
//
// Numbers in keys are big-endian: 4 bytes for an id, 1 for a journal, 8 for the others. Each
// source, view and sink has an id. A table has two: its source's, and that of the view that
// stores its rows. Keys whose id no definition has are deleted on opening.
//
//	key                    value
//	'c' name               a definition; under the empty name, the database's settings
//	'z' name               a time zone's rules
//	'l' id sequence        a block of partial results: changes not yet in pages
//	'r' id run             a [Run]: signed varints of segment, first, last, groups, epoch
//	'p' id run lastKey     a page: a block of partial results and their vnodes, sorted by key
//	'm' id                 a mark: how far a view, a source or a sink has got
//	'j' id journal last    a block of a [Journal]'s rows, under the number of the last, from 0
//	'b' id week batchID    the digest of a batch id's rows. A week is as in [Weeks], from 1970
//	'n'                    only in a cluster's member: its mark. Its 'l', 'r' and 'p' keys are its own share
//
// # Blocks
//
// A block is up to 65,536 rows, by column. Its reader knows the types.
//
//	block   = uvarint(rows) column...
//	column  = flags [bitmap] values      flags: 1 has NULLs, 2 has high words. Row i is bit i%8 of byte i/8
//	values  = ints                       64-bit values
//	        | ints [ints]                128-bit values: low words, then high words unless all only extend the sign
//	        | ints bytes                 text and bytea: their lengths, their bytes
//	ints    = width varint(base) uvarint(step) code...
//
// A code is width bytes, little-endian, and stands for base + step*code, modulo 2^64.
//
//	boolean, integers      0 or 1; the value
//	real, double           the IEEE 754 bits of the double
//	numeric                128 bits: the digits, unscaled
//	date, time             days since 1970; microseconds since midnight
//	timestamp, timestamptz microseconds since 1970, or nanoseconds above precision 6
//	interval               128 bits, from the top: 32 of months, 32 of days, 64 of microseconds
//
// # Key encoding and vnodes
//
// Values are encoded one after another, so that the bytes sort as the rows do:
//
//	NULL             02
//	64-bit value     01, then 8 bytes, big-endian with the sign bit flipped. A float is its column.FloatRank
//	numeric          01, then 16 bytes likewise
//	interval         01, then 16 bytes of its length in microseconds (a month is 30 days), and its own 16
//	text, bytea      01, then its bytes with 00 written as 00 FF, then 00 01
//
// A group's vnode is the XXH64, with seed 0, of its encoded distribution key, modulo 256; with
// no such key it is 0. If the view has a DISTINCT aggregate, let h be the same hash of the
// values that those count. The vnode is then h if there is no distribution key, and
// otherwise 16*(h%16) further on, modulo 256.
//
// A batch id's digest is the number of its rows and the sum of their hashes, 8 big-endian bytes
// each. A row's hash is the XXH64 of a little-endian sum: over its columns that are not NULL, of
// the XXH64 of uvarint(position) and the encoded value.
//
// # Views
//
// A view is the merge of its logged blocks and its named runs, in any order. A run is the sorted
// pages of one segment, and never changes. Nothing reads its pages until a commit names it, and
// those of runs that were never named are deleted on opening. A group's segment is its time key
// divided by the definition's Segment, rounded down; 2^63-1 if that is NULL; 0 if it has no time
// key. An EMIT EVERY view shows the runs whose epoch is below its mark's.
//
// A page is stored under the encoded key of its last group, so one seek finds the page that holds
// a key. That key is the vnode, the distribution key, the time key, and the other keys in order.
//
// A partial result's columns are not stored but derived from the plan, by stream.NewShape:
//
//  1. The aggregate's keys. Under HOP or a continuous query, both of a window's edges hold the
//     start of a slice. A table's first key is the row's number.
//  2. The values of the calls that keep each value: DISTINCT ones, and those that cannot retract
//     over rows that can change. If there are several sets of values, the set's number.
//  3. The state of each other call, in order.
//  4. For each FILTER that shares a set of values with another call, a count of its rows.
//  5. If rows can change and no call is count(*), a count of them.
//
// The states are these. Where rows can change, sum has a count after it.
//
//	count                  64 bits
//	sum of integers        128 bits
//	sum of numerics        128 bits, and the signed count of its wraps
//	sum of floats          the rounded sum, the rounding's loss, and an exact number for the rest
//	sum of intervals       128 bits each of months, days and microseconds
//	avg                    the sum's state, and a count
//	variance, stddev       the sum's, the squares' (agg/squares.go), and a count
//	min, max, any_value    the value, or for a float its rank; bool_and and bool_or likewise. In a
//	                       table's storage, any_value is a count and the value
//	arg_min, first_value   the chosen row's arguments; arg_max and last_value likewise (agg/pick.go)
//	approx_count_distinct  up to 2,048 marks of 4 bytes, or 16,384 registers (agg/cardinality.go)
//	approx_percentile      a tally of buckets (agg/percentile.go)
//
// A tally is bytes: a little-endian int32 key and int64 count for each entry, in order of key.
// An exact number is a tally whose key k counts units of 2^(32k) (agg/exact.go).
//
// # Definitions and marks
//
// These are JSON, with the field names of the Go types below, which testdata/format1/layout.txt
// lists. A field that is left out is zero, and one that the reader does not know is an error.
// Types, operators, functions and choices are spelled by name, and durations in nanoseconds.
//
//	a definition     catalog.Entry. Its plan is as it was optimized: a list of steps from the scan
//	                 upwards, each a Name, an Operator of package plan, and Columns. No SQL is parsed again
//	a view's mark    view.progress: its watermark, open and live windows, next occurrence, epoch, runs made,
//	                 rows numbered, journals' spans, and bounds on the inputs that extent.NewProof derives
//	a source's mark  mview.intake: the span of its rejected rows, and its position in each partition, with
//	                 a note that is its connector's own
//	a sink's mark    link.Sent: its cursor, and the base of its sequence numbers
//	a member's mark  cluster.applied: its cluster, the shares that it holds, and its place in the
//	                 cluster's log, which has a format number of its own
//
// A view whose definition lacks MergesIntervals gave the views on it a row for each spelling of an
// interval. Opening corrects those, and sets it, in one commit: see mview/migrate.go.
//
// A cursor is the history's ID in base 36, a hyphen, and the number of the next change.
//
// # Journals
//
// A journal's rows are those from its span's First up to Next.
//
//	'h' history   the view's columns, and 0 for an insert, 1 for an update or 2 for a delete
//	'x' rejected  the reason and the row, as text
//	'q' runs      scheduled_at, range_start, range_end, rows_written, partial
//	's' stretches the first and the last of some consecutive runs that were made
//
// # Time zones
//
// A zone's value is the big-endian XXH64 of the system's rules as they were last seen, and then
// the database's own. Both are TZif files, as window.Rules writes them, with every transition
// before the year 2500; the years from 2100 repeat after that. Definitions have only zones' names.
package state
