// Cluster runs three NATS servers and three members of a weir cluster on this machine, until
// Ctrl-C. It needs nats-server on the PATH, and leaves nothing behind.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/cluster/jetstream/natsproc"
)

const size = 3

func main() {
	if len(os.Args) > 1 {
		// A member is this program, run as weir.
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	if stop(); err != nil && !interrupted {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if _, err := exec.LookPath("nats-server"); err != nil {
		return errors.New("nats-server is not on the PATH; this installs it in $(go env GOPATH)/bin:\n\tgo install github.com/nats-io/nats-server/v2@v2.15.3")
	}
	dir, err := os.MkdirTemp("", "weir-cluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	servers, err := natsproc.Start("nats-server", dir, size, natsproc.Safe)
	if err != nil {
		return err
	}
	defer servers.Kill()
	fmt.Printf("The NATS servers have this configuration:\n%s\n", natsproc.Safe)
	for i, s := range servers {
		fmt.Printf("nats-%d    pid %-7d %s\n", i+1, s.Process().Pid, s.URL)
	}

	self, err := os.Executable()
	if err != nil {
		return err
	}
	var members []string
	for i := range size {
		name := fmt.Sprint("member-", i+1)
		cmd := exec.CommandContext(ctx, self, "serve", "--data", filepath.Join(dir, name), "--cluster", servers.URLs(),
			"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--flight", "127.0.0.1:0")
		cmd.Stderr = os.Stderr
		output, err := cmd.StdoutPipe()
		if err = cmp.Or(err, cmd.Start()); err != nil {
			return err
		}
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // It may have ended already.
		// A member says where it listens once it has joined.
		var url, dashboard, flight string
		if _, err := fmt.Fscanf(bufio.NewReader(output), "PostgreSQL %s\nFlight SQL %s\nDashboard %s\n", &url, &flight, &dashboard); err != nil {
			return fmt.Errorf("%s did not start: %w", name, err)
		}
		members = append(members, url)
		fmt.Printf("%s  pid %-7d psql '%s'   %s   %s\n", name, cmd.Process.Pid, url, dashboard, flight)
	}

	if err := show(ctx, members); err != nil {
		return err
	}
	fmt.Println("\nKill any one of the processes, and the rest go on. Ctrl-C stops them all, and deletes", dir)
	<-ctx.Done()
	return nil
}

// show has each member take its turn at some statements.
func show(ctx context.Context, members []string) error {
	for i, statement := range []string{
		"CREATE SOURCE orders (customer_id BIGINT, amount NUMERIC(12,2))",
		"CREATE MATERIALIZED VIEW totals AS SELECT customer_id, sum(amount) AS total FROM orders GROUP BY customer_id",
		"INSERT INTO orders SELECT n % 1000, 2.50 FROM generate_series(1, 100000) AS g (n)",
		"SELECT count(*), sum(total) FROM totals",
		"SELECT total FROM totals WHERE customer_id = 42",
		"SELECT name, role FROM weir_members",
	} {
		fmt.Printf("\nmember-%d> %s\n", 1+i%size, statement)
		conn, err := pgconn.Connect(ctx, members[i%size])
		if err != nil {
			return err
		}
		results, err := conn.Exec(ctx, statement).ReadAll()
		if err = cmp.Or(err, conn.Close(ctx)); err != nil {
			return err
		}
		for _, row := range results[0].Rows {
			fmt.Printf("%s\n", bytes.Join(row, []byte(" | ")))
		}
	}
	return nil
}
