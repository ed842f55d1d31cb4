// Package cluster keeps one database in several processes, its members, on a replicated
// log that a [Backend] supplies.
//
// All state is a function of that log. A record is one commit: partial results, cut into
// [Shares] of the vnodes, and the writes to all else, which is small: the catalog, marks,
// journals and batch ids. Every member applies the second part. It applies the first for
// the shares that it holds, and stores its position with them.
//
// Any member turns rows into partial results. One, the leader, puts them in order, does
// what needs an order (keys, views on views, schedules, definitions) and adds the records.
// A record is added only after the one that its leader last applied, so a leader that has
// been replaced can add none. Leases only choose who tries.
//
// Holding a share needs no permission either: any member that has applied the log for it
// answers rightly. Members say which they hold, and each works out from that which to take
// up, from a snapshot and the log after it, and which to let go. A read of several members
// adds a barrier to the log, and each opens its shares on reaching it.
package cluster
