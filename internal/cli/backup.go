package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/serve/control"
	"github.com/weir/weir/mview"
)

var errNoData = errors.New("--data must name the database's directory")

func backupCommand() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use:   "backup --data DIR DEST",
		Short: "Copy a database as of one commit, even while it is being served",
		Long: `Copy a database, as of one commit, to a directory that holds none.

If weir serve has it open, the server writes the copy and goes on serving. The
copy appears only once it has been checked. To restore it, use it as --data.`,
		Example: `  weir backup --data ./db /backups/monday`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if data == "" {
				return errNoData
			} else if args[0] == "" {
				return errors.New("DEST must name a directory")
			}
			// An unfinished copy is then removed.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			if err := control.Backup(ctx, data, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "backed up %s to %s\n", data, args[0])
			return nil
		},
	}
	cmd.Flags().StringVar(&data, "data", "", "copy the database in `DIR` (required)")
	return cmd
}

func checkCommand() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use:   "check --data DIR",
		Short: "Read all of a database, and name what is damaged",
		Long: `Read all of a database, changing nothing. If any of it is damaged, name that
and exit with status 1.

It must not be open. For one that is being served, weir backup checks its copy.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if data == "" {
				return errNoData
			}
			if err := mview.Check(cmd.Context(), data); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "no damage found in %s\n", data)
			return nil
		},
	}
	cmd.Flags().StringVar(&data, "data", "", "check the database in `DIR` (required)")
	return cmd
}
