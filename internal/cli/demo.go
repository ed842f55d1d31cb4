package cli

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/mview"
)

var (
	//go:embed demodata/faa-birdstrikes.csv.gz
	strikes []byte
	// tour is the demo's script. Comments are its prose, and blank lines part its steps.
	//go:embed demodata/tour.sql
	tour string
)

// strikesHeader renames the file's columns, whose own names would need quotes.
const strikesHeader = "airport,aircraft,damage,day,operator,state,phase,size,species,light,other_cost,repair_cost,cost,speed\r\n"

func demoCommand() *cobra.Command {
	var server serverFlags
	var live bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Stream a real data set into a view, and take a short tour of it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if live {
				return serveDemo(cmd, &server)
			}
			if cmd.Flags().NFlag() > 0 {
				return errors.New("the demo's other flags need --serve")
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			defer stop()
			s, err := openSession(cmd, "", "table", mview.Nodes(8))
			if err != nil {
				return err
			}
			return errors.Join(s.demo(ctx), s.db.Close())
		},
	}
	cmd.Flags().BoolVar(&live, "serve", false, "replay the data live into a server with a dashboard, instead of the tour")
	server.register(cmd)
	return cmd
}

// demo prints each step of the tour, and then runs it.
func (s *session) demo(ctx context.Context) error {
	for i, step := range strings.Split(strings.TrimSpace(tour), "\n\n") {
		if i > 0 {
			fmt.Fprintln(s.out)
		}
		fmt.Fprintln(s.out, step)
		var err error
		switch {
		case strings.Contains(step, "\nCOPY "):
			err = s.streamStrikes(ctx)
		case strings.Contains(step, "\nCREATE "): // Its tag would only repeat it.
			err = s.db.Exec(ctx, step)
		default:
			err = s.script(ctx, "", strings.NewReader(step))
		}
		if err = cmp.Or(err, s.out.Flush()); err != nil {
			return err
		}
	}
	return nil
}

// streamStrikes copies the reports in, a month to a commit.
func (s *session) streamStrikes(ctx context.Context) error {
	months, reports, err := strikesByMonth()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "weir-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path, start := filepath.Join(dir, "month.csv"), time.Now()
	for _, month := range months {
		if err := os.WriteFile(path, month, 0o600); err != nil {
			return err
		}
		if err := s.db.Exec(ctx, "COPY strikes FROM '"+strings.ReplaceAll(path, "'", "''")+"'"); err != nil {
			return err
		}
	}
	fmt.Fprintf(s.out, "%s rows in %d commits, %v\n", humanize.Comma(reports), len(months), time.Since(start).Round(time.Millisecond))
	return nil
}

// strikeLines returns the data set's rows, which are in order of date and have no
// quoted fields.
func strikeLines() (iter.Seq[string], error) {
	r, err := gzip.NewReader(bytes.NewReader(strikes))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	_, rows, _ := strings.Cut(string(data), "\n")
	return strings.Lines(rows), err
}

// strikesByMonth cuts the data set into a CSV file for each month.
func strikesByMonth() (months [][]byte, reports int64, err error) {
	rows, err := strikeLines()
	if err != nil {
		return nil, 0, err
	}
	current := ""
	for row := range rows {
		if month := strings.Split(row, ",")[3][:len("1990-01")]; month != current {
			months, current = append(months, []byte(strikesHeader)), month
		}
		months[len(months)-1] = append(months[len(months)-1], row...)
		reports++
	}
	return months, reports, nil
}
