package pgwire

import (
	"slices"
	"strings"

	"github.com/weir/weir/mview"
)

// In PostgreSQL, writes that are sent together without BEGIN wait for other writers, so clients
// do not expect a serialization failure from them. Here they take no locks. Instead the group is
// run again after a conflict, as long as it has only writes and the client has seen none of their results.

const (
	// maxLogBytes bounds the text and parameters that are kept to run a group again.
	maxLogBytes = 4 << 20
	// maxWithheldBytes bounds the responses that are held back meanwhile.
	maxWithheldBytes = 1 << 20
)

// runFunc runs a statement in the connection's session.
type runFunc func() (*mview.Result, error)

// groupLog is the statements of the current group.
type groupLog struct {
	// isValid is false once the group cannot be run again.
	isValid bool
	// flushCount is the link's, at the group's start.
	flushCount int
	bytes      int
	writes     []loggedWrite
}

// loggedWrite is a statement, and where its notices and command tag are in the link's output.
type loggedWrite struct {
	run        runFunc
	start, end int
}

var writeTags = []string{"INSERT", "UPDATE", "DELETE", "TRUNCATE"}

// canRerunGroup reports whether the group so far can be run again without the client's knowing.
func (c *conn) canRerunGroup() bool { return c.log.isValid && c.log.flushCount == c.flushCount }

// logWrite adds a statement of the given size to the log, and queues its response. If the
// statement keeps the group from being run again, it does neither and returns false.
func (c *conn) logWrite(run runFunc, result *mview.Result, bytes int) bool {
	if !c.canRerunGroup() {
		return false
	}
	c.log.bytes += bytes
	command, _, _ := strings.Cut(result.Tag, " ")
	if !slices.Contains(writeTags, command) || c.log.bytes > maxLogBytes {
		c.log = groupLog{}
		return false
	}
	write := loggedWrite{run: run}
	c.queueResponse(&write, result)
	c.log.writes = append(c.log.writes, write)
	return true
}

func (c *conn) queueResponse(write *loggedWrite, result *mview.Result) {
	write.start = len(c.out)
	for _, notice := range result.Notices {
		c.sendNotice(notice)
	}
	c.complete(result, 0)
	write.end = len(c.out)
}

// retryGroup is [mview.Session.RetryGroup] for a step of the group that has returned err.
func (c *conn) retryGroup(err error, step func() error) error {
	if err == nil || !c.canRerunGroup() {
		return err
	}
	return c.session.RetryGroup(c.ctx, err, func() error {
		results := make([]*mview.Result, len(c.log.writes))
		for i, write := range c.log.writes {
			var err error
			results[i], err = write.run()
			if err != nil {
				return err
			}
		}
		c.replaceResponses(results)
		return step()
	})
}

// runWithRetry calls run, and after a serialization failure in a group runs the group and then calls it again.
func (c *conn) runWithRetry(run runFunc) (*mview.Result, error) {
	result, err := run()
	if err != nil {
		err = c.retryGroup(err, func() (err error) {
			result, err = run()
			return err
		})
	}
	return result, err
}

// commitGroup ends the group, and runs it again after a serialization failure.
func (c *conn) commitGroup() error {
	ctx := mview.WithRejectionHandler(c.ctx, func(rejection mview.Rejection) { c.sendNotice(rejection.String()) })
	commit := func() error { return c.session.EndGroup(ctx) }
	err := c.retryGroup(commit(), commit)
	if err != nil {
		_ = commit() // a rerun that has failed is only rolled back
	}
	c.log = groupLog{}
	return err
}

func (c *conn) replaceResponses(results []*mview.Result) {
	old, copied := c.out, 0
	c.out = nil
	for i, result := range results {
		write := &c.log.writes[i]
		c.out = append(c.out, old[copied:write.start]...)
		copied = write.end
		c.queueResponse(write, result)
	}
	c.out = append(c.out, old[copied:]...)
}

// spillUnlessRetryable is [link.spill] that holds back the responses of a group that can be run again.
func (c *conn) spillUnlessRetryable() error {
	if c.canRerunGroup() && len(c.out) < maxWithheldBytes {
		return nil
	}
	return c.spill()
}
