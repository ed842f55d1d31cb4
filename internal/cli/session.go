package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/mview"
)

// session runs statements and prints what they return.
type session struct {
	db       *mview.DB
	conn     *mview.Session
	format   string
	out      *bufio.Writer
	stderr   io.Writer
	progress progress
	// copied says that the statement wrote data to standard output, which its tag would spoil.
	copied bool
}

// openSession opens a database, which the caller must close.
func openSession(cmd *cobra.Command, dir, format string, options ...mview.Option) (*session, error) {
	s := &session{format: format, out: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), stderr: cmd.ErrOrStderr()}
	if isTerminal(s.stderr) {
		s.progress.terminal = s.stderr
		options = append(options, mview.OnProgress(s.progress.show))
	}
	var err error
	if s.db, err = mview.Open(dir, options...); err != nil {
		return nil, err
	}
	s.notify(s.db.Notices())
	s.conn = s.db.Session()
	s.conn.SoleWriter = true
	s.conn.Stdout = func(int, bool) (io.Writer, error) {
		s.copied = true
		return s.out, nil
	}
	return s, nil
}

func (s *session) notify(notices []string) {
	for _, notice := range notices {
		fmt.Fprintln(s.stderr, "NOTICE:", printable(notice))
	}
}

// script runs statements as they arrive, up to the first error. Errors name the
// script, if it has a name.
func (s *session) script(ctx context.Context, name string, r io.Reader) error {
	for piece, err := range sql.Split(r) {
		if err == nil {
			err = s.statement(ctx, piece.Text)
		}
		if err != nil {
			return &scriptError{err, name, piece}
		}
	}
	return nil
}

// errUnsubscribed is Ctrl-C in a subscription. It stops a script, but is no failure.
var errUnsubscribed = errors.New("the subscription was ended")

func (s *session) statement(ctx context.Context, text string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.copied = false
	result, err := s.conn.Query(ctx, text)
	s.progress.clear()
	if err != nil {
		return err
	}
	s.notify(result.Notices)
	if result.Live {
		interrupted, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		context.AfterFunc(interrupted, cancel)
	}
	if result.Schema != nil {
		err = formats[s.format](s.out, resultSet{result.Schema, result.Batches(), result.Zone, result.Live})
	} else if s.format == "table" && !s.copied {
		fmt.Fprintln(s.out, result.Tag)
	}
	if result.Live && errors.Is(err, context.Canceled) {
		err = errUnsubscribed
	}
	return cmp.Or(err, s.out.Flush())
}
