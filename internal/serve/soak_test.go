//go:build integration && linux

package serve_test

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

var soakTime = flag.Duration("soak", 5*time.Second, "how long TestSoak keeps its clients at work")

const (
	soakKeys  = 10_000
	soakBatch = 100
	// soakCeiling is the server's two budgets, and room for the program and its connections, in MiB.
	soakCeiling = 256 + 128 + 256
)

// soak is a server under load. Every row has an amount of twice its key.
type soak struct {
	postgreSQL, flight string
	// over ends the clients' loops, but no statement, so that each write has a known outcome.
	over                    context.Context
	rows, keys, reads, subs atomic.Int64
}

// TestSoak runs 500 clients against a weir process. From a minute on, which outlasts
// its warming up, it also requires the process's memory to be level.
func TestSoak(t *testing.T) {
	program, data := filepath.Join(t.TempDir(), "weir"), t.TempDir()
	output := func(name string, args ...string) string {
		out, err := exec.Command(name, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		return string(out)
	}
	output("go", "build", "-o", program, "../../cmd/weir")
	output(program, "sql", "--data", data, "-c", `CREATE SOURCE events (key BIGINT, amount BIGINT);
		CREATE MATERIALIZED VIEW totals AS SELECT key, count(*) AS n, sum(amount) AS total FROM events GROUP BY key`)

	server := exec.CommandContext(t.Context(), program, "serve", "--data", data, "--listen=127.0.0.1:0", "--flight=127.0.0.1:0", "--http=",
		"--memory=256MiB", "--query-memory=128MiB", "--drain-timeout=1s")
	server.Stderr = os.Stderr
	stdout, err := server.StdoutPipe()
	if err = errors.Join(err, server.Start()); err != nil {
		t.Fatal(err)
	}
	s := new(soak)
	if _, err := fmt.Fscanf(bufio.NewReader(stdout), "PostgreSQL %s\nFlight SQL grpc://%s\n", &s.postgreSQL, &s.flight); err != nil {
		t.Fatal(err)
	}

	over, end := context.WithCancel(t.Context())
	defer end()
	s.over = over
	var clients sync.WaitGroup
	for _, kind := range []struct {
		clients int
		run     func(context.Context) error
	}{{250, s.read}, {110, s.insert}, {20, s.copy}, {20, s.ingest}, {75, s.stall}, {25, s.stallFlight}} {
		for range kind.clients {
			clients.Go(func() {
				if err := kind.run(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
	}
	var resident [30]int
	for i := range resident {
		time.Sleep(*soakTime / time.Duration(len(resident)))
		resident[i] = residentMiB(t, server.Process.Pid)
	}
	end()
	clients.Wait()
	if err := errors.Join(server.Process.Signal(syscall.SIGTERM), server.Wait()); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}

	t.Logf("in %v: %d rows written, %d reads, %d stalled subscriptions\nresident MiB: %v", *soakTime, s.rows.Load(), s.reads.Load(), s.subs.Load(), resident)
	got := output(program, "sql", "--data", data, "--format=csv", "-c", "SELECT sum(n) AS n, sum(total) AS total FROM totals")
	if want := fmt.Sprintf("n,total\n%d,%d\n", s.rows.Load(), 2*s.keys.Load()); got != want {
		t.Errorf("the view has\n%sbut the server acknowledged\n%s", got, want)
	}
	if peak := slices.Max(resident[:]); peak > soakCeiling {
		t.Errorf("memory reached %d MiB, past %d", peak, soakCeiling)
	}
	if middle, last := slices.Max(resident[10:20]), slices.Max(resident[20:]); *soakTime >= time.Minute && last > middle*115/100 {
		t.Errorf("memory grew from %d MiB in the middle third to %d in the last", middle, last)
	}
}

func residentMiB(t *testing.T, pid int) int {
	var size, pages int
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if _, unread := fmt.Sscan(string(text), &size, &pages); unread != nil {
		t.Error(errors.Join(err, unread))
	}
	return pages * os.Getpagesize() >> 20
}

// repeat does a step at least once, with random pauses of the given mean.
func (s *soak) repeat(pause time.Duration, step func() error) error {
	for {
		if err := step(); err != nil {
			return err
		}
		select {
		case <-s.over.Done():
			return nil
		case <-time.After(rand.N(2 * pause)):
		}
	}
}

func (s *soak) withConn(ctx context.Context, pause time.Duration, step func(*pgconn.PgConn) error) error {
	conn, err := pgconn.Connect(ctx, s.postgreSQL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return s.repeat(pause, func() error { return step(conn) })
}

func (s *soak) dialFlight() (*flightsql.Client, error) {
	return flightsql.NewClient(s.flight, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

// spell makes up rows for a write that must succeed, and counts them.
func (s *soak) spell(rows int, format, separator string) string {
	texts := make([]string, rows)
	for i := range texts {
		key := rand.Int64N(soakKeys)
		texts[i] = fmt.Sprintf(format, key, 2*key)
		s.keys.Add(key)
	}
	s.rows.Add(int64(rows))
	return strings.Join(texts, separator)
}

func (s *soak) read(ctx context.Context) error {
	return s.withConn(ctx, 100*time.Millisecond, func(conn *pgconn.PgConn) error {
		query := "SELECT count(*) FROM totals WHERE total <> 2 * key * n"
		if s.reads.Add(1)%100 != 0 {
			query += fmt.Sprint(" AND key = ", rand.IntN(soakKeys))
		}
		results, err := conn.Exec(ctx, query).ReadAll()
		if err == nil && string(results[0].Rows[0][0]) != "0" {
			return fmt.Errorf("%s saw half a write", query)
		}
		return err
	})
}

func (s *soak) insert(ctx context.Context) error {
	return s.withConn(ctx, 100*time.Millisecond, func(conn *pgconn.PgConn) error {
		return conn.Exec(ctx, "INSERT INTO events VALUES "+s.spell(1, "(%d, %d)", "")).Close()
	})
}

func (s *soak) copy(ctx context.Context) error {
	return s.withConn(ctx, 200*time.Millisecond, func(conn *pgconn.PgConn) error {
		_, err := conn.CopyFrom(ctx, strings.NewReader(s.spell(soakBatch, "%d\t%d\n", "")), "COPY events FROM STDIN")
		return err
	})
}

func (s *soak) ingest(ctx context.Context) error {
	client, err := s.dialFlight()
	if err != nil {
		return err
	}
	defer client.Close()
	schema := arrow.NewSchema([]arrow.Field{{Name: "key", Type: arrow.PrimitiveTypes.Int64}, {Name: "amount", Type: arrow.PrimitiveTypes.Int64}}, nil)
	return s.repeat(200*time.Millisecond, func() error {
		text := strings.NewReader(s.spell(soakBatch, `{"key": %d, "amount": %d}`, "\n"))
		rows := array.NewJSONReader(text, schema, array.WithChunk(soakBatch), array.WithAllocator(memory.NewGoAllocator()))
		_, err := client.ExecuteIngest(ctx, rows, &flightsql.ExecuteIngestOpts{Table: "events", TableDefinitionOptions: new(flightsql.TableDefinitionOptions)})
		return err
	})
}

// hold keeps a subscription unread for a while, often past the server's patience.
func (s *soak) hold() {
	s.subs.Add(1)
	select {
	case <-s.over.Done():
	case <-time.After(rand.N(3 * time.Minute)):
	}
}

func (s *soak) stall(ctx context.Context) error {
	return s.repeat(time.Millisecond, func() error {
		conn, err := pgconn.Connect(ctx, s.postgreSQL)
		if err != nil {
			return err
		}
		conn.Exec(context.WithoutCancel(ctx), "SUBSCRIBE TO totals")
		s.hold()
		return conn.Conn().Close()
	})
}

func (s *soak) stallFlight(ctx context.Context) error {
	return s.repeat(time.Millisecond, func() error {
		client, err := s.dialFlight()
		if err != nil {
			return err
		}
		defer client.Close()
		info, err := client.Execute(ctx, "SUBSCRIBE TO totals")
		if err == nil {
			_, err = client.Client.DoGet(ctx, info.Endpoint[0].Ticket)
			s.hold()
		}
		return err
	})
}
