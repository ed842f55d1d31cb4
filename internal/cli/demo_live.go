package cli

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/mview"
)

//go:embed demodata/live.sql
var liveSchema string

const (
	// replayDay is how long a day of the data lasts, so that the birds' seasons show as waves.
	replayDay = 200 * time.Millisecond
	// replayHistory is how long ago the replay starts, so that the charts start full.
	replayHistory = 14 * time.Minute
)

// strike is a row for both of the live demo's sources.
type strike struct {
	At                                            time.Time
	Airport, Airline, Phase, Size, Species, Light string
	Cost                                          int64
}

func serveDemo(cmd *cobra.Command, server *serverFlags) error {
	replay, err := newReplay(time.Now().Add(-replayHistory), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	return server.run(cmd, func() (*mview.DB, error) {
		db, err := mview.Open("", mview.Nodes(8), mview.Files(""))
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(db.Exec(cmd.Context(), liveSchema), replay.catchUp(cmd.Context(), db)); err != nil {
			return nil, errors.Join(err, db.Close())
		}
		cmd.PrintErrln("Replaying the FAA's reports of bird strikes, five days a second. Nothing is kept. Ctrl-C stops it.")
		return db, nil
	}, replay.run)
}

// replay sends the reports round and round, with times that follow the clock.
type replay struct {
	strikes []strike
	next    int
	// round is how much later a report comes the next time.
	round  time.Duration
	stderr io.Writer
}

func newReplay(start time.Time, stderr io.Writer) (*replay, error) {
	lines, err := strikeLines()
	if err != nil {
		return nil, err
	}
	r, first := &replay{stderr: stderr}, time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)
	for line := range lines {
		f := strings.Split(line, ",") // as in strikesHeader
		day, err := time.Parse(time.DateOnly, f[3])
		cost, other := strconv.ParseInt(f[12], 10, 64)
		if err := cmp.Or(err, other); err != nil {
			return nil, err
		}
		r.round = day.Sub(first) / (24 * time.Hour) * replayDay
		r.strikes = append(r.strikes, strike{start.Add(r.round), f[0], f[4], f[6], f[7], f[8], f[9], cost})
	}
	return r, nil
}

func (r *replay) run(ctx context.Context, db *mview.DB) error {
	for tick := time.Tick(replayDay); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			// Someone may drop a source in the console. The server outlives that.
			if err := r.catchUp(context.WithoutCancel(ctx), db); err != nil {
				fmt.Fprintln(r.stderr, "The replay has stopped:", err)
				return nil
			}
		}
	}
}

// catchUp writes the reports that are due.
func (r *replay) catchUp(ctx context.Context, db *mview.DB) error {
	var due, repairs []strike
	for now := time.Now(); r.strikes[r.next].At.Before(now); r.next = (r.next + 1) % len(r.strikes) {
		s := &r.strikes[r.next]
		if due = append(due, *s); s.Cost > 0 {
			repairs = append(repairs, *s)
		}
		s.At = s.At.Add(r.round)
	}
	return cmp.Or(mview.Append(ctx, db, "strikes", due...), mview.Append(ctx, db, "repairs", repairs...))
}
