package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/serve"
	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/internal/serve/control"
	"github.com/weir/weir/mview"
)

func serveCommand() *cobra.Command {
	var (
		database    databaseFlags
		server      serverFlags
		member      clusterFlags
		files       string
		queryMemory = size(1 << 30)
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a database to PostgreSQL, Flight SQL and HTTP clients",
		Long: `Serve a database to PostgreSQL, Arrow Flight SQL and HTTP clients, with a dashboard.

The login "weir" may write, and "reader" may not. Their passwords come from
WEIR_PASSWORD and WEIR_READER_PASSWORD, or from files. An address that is not
loopback needs a password and TLS. SIGTERM or Ctrl-C drains and closes.`,
		Example: `  weir serve --data ./db
  weir serve --data ./db --listen :5433 --http :8433 --flight "" \
    --password-file password --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if database.data == "" {
				return errNoData
			}
			options, err := database.options(cmd)
			if err == nil && files != "" {
				err = checkFiles(files, append(member.private(), database.data, server.passwordFile, server.readerPasswordFile, server.cert, server.key)...)
			}
			if err != nil {
				return err
			}
			defer database.limitHeap(queryMemory)()
			return server.run(cmd, func() (*mview.DB, error) {
				joining, err := member.options(cmd)
				if err != nil {
					return nil, err
				}
				return mview.Open(database.data, append(append(options, joining...), mview.Files(files), mview.QueryMemory(int64(queryMemory)))...)
			}, func(ctx context.Context, db *mview.DB) error {
				control.Serve(ctx, database.data, db, newLog(cmd))
				return nil
			})
		},
	}
	database.register(cmd, "keep sources and views in `DIR` (required)")
	server.register(cmd)
	member.register(cmd)
	cmd.Flags().StringVar(&files, "files", "", "let clients' SQL read and write files under `DIR` (default: nowhere)")
	cmd.Flags().Var(&queryMemory, "query-memory", "let running queries and open transactions share this `SIZE` of memory")
	return cmd
}

// checkFiles refuses a --files through which clients would reach the server's own paths.
func checkFiles(files string, private ...string) error {
	if info, err := os.Stat(files); err != nil || !info.IsDir() {
		return fmt.Errorf("--files must name a directory, and %q is none", files)
	}
	for _, path := range private {
		if path == "" {
			continue
		}
		holds, err := within(path, files)
		inside, other := within(files, path)
		if err := cmp.Or(err, other); err != nil {
			return err
		}
		if holds || inside {
			return fmt.Errorf("--files %q overlaps %q, which clients must not reach", files, path)
		}
	}
	return nil
}

// within reports whether path, which need not exist yet, is dir or leads through it.
func within(path, dir string) (bool, error) {
	outer, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return false, err
	}
	for {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true, nil
		}
		if path == filepath.Dir(path) {
			return false, nil
		}
		path = filepath.Dir(path)
	}
}

// serverFlags say where to listen, and whom to let in.
type serverFlags struct {
	addresses                                   serve.Addresses
	passwordFile, readerPasswordFile, cert, key string
	limits                                      access.Limits
	message                                     size
}

type timeoutFlag struct {
	value       *time.Duration
	name, usage string
}

func (f *serverFlags) timeouts() []timeoutFlag {
	return []timeoutFlag{
		{&f.limits.Handshake, "login-timeout", "give a new connection this `TIME` to log in"},
		{&f.limits.Idle, "idle-timeout", "close a connection that is idle for this `TIME`"},
		{&f.limits.IdleInTransaction, "transaction-timeout", "roll back and close a connection that is idle in a transaction for this `TIME`"},
		{&f.limits.Stall, "stall-timeout", "end a statement whose client neither reads nor writes for this `TIME`"},
		{&f.limits.Drain, "drain-timeout", "at shutdown, give running statements this `TIME` to finish"},
	}
}

func (f *serverFlags) register(cmd *cobra.Command) {
	f.limits, f.message = access.DefaultLimits, size(access.DefaultLimits.MessageBytes)
	flags := cmd.Flags()
	flags.StringVar(&f.addresses.PostgreSQL, "listen", "127.0.0.1:5433", "serve PostgreSQL clients at `ADDRESS`; empty for none")
	flags.StringVar(&f.addresses.HTTP, "http", "127.0.0.1:8433", "serve HTTP and the dashboard at `ADDRESS`; empty for none")
	flags.StringVar(&f.addresses.Flight, "flight", "127.0.0.1:8434", "serve Arrow Flight SQL at `ADDRESS`; empty for none")
	flags.StringVar(&f.passwordFile, "password-file", "", "read the password of the login weir from `FILE`")
	flags.StringVar(&f.readerPasswordFile, "reader-password-file", "", "read the password of the login reader from `FILE`")
	flags.StringVar(&f.cert, "tls-cert", "", "require TLS, with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "read the certificate's key from this PEM `FILE`")
	flags.IntVar(&f.limits.Connections, "max-connections", f.limits.Connections, "allow `N` connections, of all protocols together")
	flags.Var(&f.message, "max-message", "allow a statement or an Arrow batch of this `SIZE`")
	for _, t := range f.timeouts() {
		flags.DurationVar(t.value, t.name, *t.value, t.usage)
	}
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

func (f *serverFlags) policy() (*access.Policy, error) {
	if f.limits.Connections < 1 {
		return nil, errors.New("--max-connections must be at least 1")
	}
	if f.message < 1<<10 || f.message > math.MaxInt32 {
		return nil, errors.New("--max-message must be at least 1KiB, and under 2GiB")
	}
	for _, t := range f.timeouts() {
		if *t.value <= 0 {
			return nil, fmt.Errorf("--%s must be greater than zero", t.name)
		}
	}
	writer, err := password("WEIR_PASSWORD", f.passwordFile)
	reader, other := password("WEIR_READER_PASSWORD", f.readerPasswordFile)
	if err := cmp.Or(err, other); err != nil {
		return nil, err
	}
	p, err := access.NewPolicy(writer, reader)
	if err != nil {
		return nil, err
	}
	p.Limits = f.limits
	p.Limits.MessageBytes = int(f.message)
	if f.cert != "" || f.key != "" {
		certificate, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		p.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	return p, nil
}

// password reads one from a variable or a file. An empty one is a mistake, which
// must not leave the server open.
func password(variable, path string) (string, error) {
	text, given := os.LookupEnv(variable)
	if path != "" {
		if given {
			return "", fmt.Errorf("both %s and the file %q give a password; use one", variable, path)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		text, given = strings.TrimRight(string(content), "\r\n"), true
	}
	if given && text == "" {
		return "", fmt.Errorf("the password in %s is empty", cmp.Or(path, variable))
	}
	return text, nil
}

// run serves the database that open returns, with some tasks beside it, until a
// signal. It listens first, so that a refused setting leaves no directory behind.
func (f *serverFlags) run(cmd *cobra.Command, open func() (*mview.DB, error), tasks ...func(context.Context, *mview.DB) error) error {
	p, err := f.policy()
	if err != nil {
		return err
	}
	p.Log = newLog(cmd)
	server, err := serve.Listen(f.addresses, p)
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	db, err := open()
	if err != nil {
		return err
	}
	for _, notice := range db.Notices() {
		p.Log.Warn(notice)
	}
	for _, e := range server.Endpoints {
		fmt.Fprintf(cmd.OutOrStdout(), "%-11s %s\n", e.Protocol, e.URL)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, task := range append(tasks, server.Serve) {
		group.Go(func() error { return task(ctx, db) })
	}
	// A commit that waits for room on the disk outlasts the drain, and only closing ends it.
	closeDB, drained := sync.OnceValue(db.Close), make(chan error, 1)
	go func() { drained <- group.Wait() }()
	<-ctx.Done()
	overdue := time.AfterFunc(p.Limits.Drain, func() { _ = closeDB() })
	defer overdue.Stop()
	return errors.Join(<-drained, closeDB())
}

func newLog(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
