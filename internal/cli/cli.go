// Package cli is the weir command: its flags, its shell, and how it prints
// results and errors.
package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// Run carries out a command line, without the program's name, and returns its
// exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "weir",
		Short:         "weir keeps aggregates over event streams up to date, durable and quick to read",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(sqlCommand(), serveCommand(), backupCommand(), checkCommand(), demoCommand(), benchCommand())
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args.
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		report(stderr, err)
		return 1
	}
	return 0
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
