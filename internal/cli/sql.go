package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/fault"
)

// sqlFlags holds the flags of weir sql.
type sqlFlags struct {
	databaseFlags
	commands, files []string
	format          string
}

func sqlCommand() *cobra.Command {
	var f sqlFlags
	cmd := &cobra.Command{
		Use:   "sql",
		Short: "Run SQL from -c, a file or standard input, or in a shell",
		Long: `Run SQL from -c, a file or standard input. On a terminal, start a shell.

The first error stops a script, with status 1. In the csv and json formats,
standard output holds nothing but result sets.`,
		Example: `  weir sql
  weir sql --data ./db -f setup.sql
  weir sql --data ./db --format csv -c "SELECT * FROM weir_views"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.commands, "command", "c", nil, "run this `SQL` and exit; may be repeated")
	flags.StringArrayVarP(&f.files, "file", "f", nil, "run the script in `FILE` (- for standard input) and exit; may be repeated")
	f.register(cmd, "keep sources and views in `DIR`; without it nothing is kept")
	flags.StringVar(&f.format, "format", "table", "print results in this `FORMAT`: table, csv or json")
	cmd.MarkFlagsMutuallyExclusive("command", "file")
	return cmd
}

func (f *sqlFlags) run(cmd *cobra.Command) (err error) {
	if formats[f.format] == nil {
		return fmt.Errorf("--format takes table, csv or json, not %q", f.format)
	}
	defer f.limitHeap(0)()
	options, err := f.options(cmd)
	if err != nil {
		return err
	}
	s, err := openSession(cmd, f.data, f.format, options...)
	if err != nil {
		return err
	}
	defer func() {
		if errors.Is(err, errUnsubscribed) {
			err = nil
		}
		err = errors.Join(err, s.db.Close())
	}()

	if f.commands == nil && f.files == nil {
		if isTerminal(cmd.InOrStdin()) && isTerminal(cmd.OutOrStdout()) {
			return s.shell(cmd.Context(), f.data)
		}
		f.files = []string{"-"}
	}
	if !slices.Contains(f.files, "-") {
		s.conn.Stdin = once(cmd.InOrStdin())
	}
	for _, command := range f.commands {
		if err := s.script(cmd.Context(), "<command>", strings.NewReader(command)); err != nil {
			return err
		}
	}
	for _, path := range f.files {
		if err := runFile(cmd, s, path); err != nil {
			return err
		}
	}
	return nil
}

// once gives standard input to one COPY, since a second would find it empty.
func once(stdin io.Reader) func(int, bool) (io.Reader, error) {
	return func(int, bool) (r io.Reader, err error) {
		if r, stdin = stdin, nil; r == nil {
			return nil, fault.New(fault.NotReady, "an earlier COPY has read standard input to its end")
		}
		return r, nil
	}
}

func runFile(cmd *cobra.Command, s *session, path string) error {
	if path == "-" {
		return s.script(cmd.Context(), "<stdin>", cmd.InOrStdin())
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.script(cmd.Context(), path, file)
}
