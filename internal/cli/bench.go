package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/bench"
)

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure weir on this machine, beside baselines from the same run",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(skewCommand(), ingestCommand(), scanCommand(), jsonCommand(), nexmarkCommand(), benchServeCommand(), benchMemberCommand())
	return cmd
}

// suite runs benchmarks. It returns a nil report if there is nothing to show.
type suite func(context.Context, bench.Config) (fmt.Stringer, error)

// figures passes on a report that has some.
func figures(r bench.Report, err error) (fmt.Stringer, error) {
	if len(r.Figures) == 0 {
		return nil, err
	}
	return r, err
}

// asSuite gives a command the flags and the output that all suites have.
func asSuite(cmd *cobra.Command, unit string, defaults bench.Config, run suite) *cobra.Command {
	var c bench.Config
	flags := cmd.Flags()
	flags.IntVar(&c.Rows, unit, defaults.Rows, "generate `N` "+unit)
	flags.Uint64Var(&c.Seed, "seed", 1, "generate the input from this `SEED`")
	flags.StringSliceVar(&c.Only, "only", nil, "run just the benchmarks with these `NAMES`")
	flags.IntVar(&c.Runs, "runs", defaults.Runs, "repeat timings `N` times, and report the median")
	flags.StringVar(&c.Dir, "dir", "", "put scratch files under `DIR` (default: the temporary directory)")
	memory := size(1 << 30)
	flags.Var(&memory, "memory", "give the engine this `SIZE` of memory for state")
	profile := flags.String("cpuprofile", "", "write a CPU profile of the whole run to `FILE`")
	asJSON := flags.Bool("json", false, "print JSON instead of a table")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c.Memory = int64(memory)
		if isTerminal(cmd.ErrOrStderr()) {
			c.Started = func(name string) { cmd.PrintErrln("running", name) }
		}
		if *profile != "" {
			file, err := os.Create(*profile)
			if err != nil {
				return err
			}
			defer file.Close()
			if err := pprof.StartCPUProfile(file); err != nil {
				return err
			}
			defer pprof.StopCPUProfile()
		}
		// An interrupt must leave time to delete the scratch files.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
		defer stop()
		result, err := run(ctx, c)
		if result == nil {
			return err
		}
		if *asJSON {
			return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(result))
		}
		_, failure := fmt.Fprint(cmd.OutOrStdout(), result)
		return errors.Join(err, failure)
	}
	return cmd
}

func ingestCommand() *cobra.Command {
	return asSuite(&cobra.Command{
		Use:   "ingest",
		Short: "Time durable writes, for views and tables of many shapes",
		Long: `Time durable writes, and check each answer. The benchmarks are:

  arrow, structs, writers, cores, views
  strings, four-keys, nulls, decimals, floats, shuffled, seconds, to-char,
  filter, distinct, view-on-view, join
  table, primary-key, update (a tenth of --rows)

These take longer, and run only when --only names them:

  scale            ten times --rows against --rows: speed, memory, disk, reopening
  delete-max       deletes of the maximum, as many as a tenth of --rows
  backfill         a new view on a table, against COPY
  distinct-memory  five times --rows distinct values, in half of --memory`,
	}, "rows", bench.Config{Rows: 10_000_000, Runs: 3}, func(ctx context.Context, c bench.Config) (fmt.Stringer, error) {
		return figures(bench.Ingest(ctx, c))
	})
}

func scanCommand() *cobra.Command {
	var s bench.ScanConfig
	var duckDB func() string
	cmd := asSuite(&cobra.Command{
		Use:   "scan",
		Short: "Time reads of a large view, idle and while ingest runs",
		Long: `Time reads of a durable view by hour and customer, and check each answer.

  get               one group, against a bare Pebble Get
  customer          one customer's 24 windows, against Get
  rollup            all groups by day, against DuckDB
  rollup-customers  all groups by day and customer, against DuckDB`,
	}, "groups", bench.Config{Rows: 10_000_000, Runs: 3}, func(ctx context.Context, c bench.Config) (fmt.Stringer, error) {
		s.Config, s.DuckDB = c, duckDB()
		return figures(bench.Scan(ctx, s))
	})
	duckDB = duckDBFlag(cmd)
	cmd.Flags().DurationVar(&s.Settle, "settle", 5*time.Second, "leave background work this `TIME` before the first read")
	return cmd
}

// duckDBFlag returns what finds the program, or "" if there is none. The report then says so.
func duckDBFlag(cmd *cobra.Command) func() string {
	program := cmd.Flags().String("duckdb", "", "compare with this `PROGRAM` (default: duckdb, if it is on the PATH)")
	return func() string {
		if *program == "" {
			*program, _ = exec.LookPath("duckdb")
		}
		return *program
	}
}

func jsonCommand() *cobra.Command {
	var duckDB func() string
	cmd := asSuite(&cobra.Command{
		Use:   "json",
		Short: "Time a view by hour and customer over a JSON file, beside DuckDB",
		Long: `Time count and sum by hour and customer over a generated JSON file, beside
DuckDB's read_json, and check both answers.

  lines   COPY of JSON Lines into a durable view
  array   the same from one array
  nested  the same from longer records, with nested and optional fields
  query   SELECT from the JSON Lines, where both programs infer the columns`,
	}, "rows", bench.Config{Rows: 5_000_000, Runs: 3}, func(ctx context.Context, c bench.Config) (fmt.Stringer, error) {
		return figures(bench.JSON(ctx, bench.JSONConfig{Config: c, DuckDB: duckDB()}))
	})
	duckDB = duckDBFlag(cmd)
	return cmd
}

func nexmarkCommand() *cobra.Command {
	var n bench.NexmarkConfig
	cmd := asSuite(&cobra.Command{
		Use:   "nexmark",
		Short: "Time Nexmark's aggregations over a CSV file of bids, beside Flink",
		Long: `Time Nexmark's aggregations over a CSV file of generated bids, and check each
answer. The benchmarks are q5 (its hopping count), q15, q16 and q17.`,
	}, "rows", bench.Config{Rows: 10_000_000, Runs: 3}, func(ctx context.Context, c bench.Config) (fmt.Stringer, error) {
		n.Config = c
		return figures(bench.Nexmark(ctx, n))
	})
	cmd.Flags().StringVar(&n.Python, "flink", "", "compare with Flink, run by this `PYTHON` that has pyflink")
	return cmd
}

func benchServeCommand() *cobra.Command {
	var s bench.ServeConfig
	cmd := asSuite(&cobra.Command{
		Use:   "serve",
		Short: "Time the server through its clients, beside PostgreSQL",
		Long: `Time the server through its clients, and check each answer. All but copy and
flight need pgbench on the PATH. The length of each grows with --rows.

  point     one of 240,000 result rows, in pgbench's three modes
  customer  one customer's 24 rows, likewise
  rollup    all of them by day, likewise
  copy      COPY of a fifth of --rows, against a trigger that keeps the aggregate
  insert    single rows from 32 clients, likewise
  flight    Flight SQL ingest of --rows, against the Go API`,
		Example: `  weir bench serve --postgres "host=127.0.0.1 dbname=postgres"`,
	}, "rows", bench.Config{Rows: 10_000_000, Runs: 3}, func(ctx context.Context, c bench.Config) (fmt.Stringer, error) {
		s.Config = c
		return figures(bench.Serve(ctx, s))
	})
	cmd.Flags().StringVar(&s.PostgreSQL, "postgres", "", "compare with the PostgreSQL at this `CONNECTION` string, in a schema that is dropped afterwards")
	return cmd
}

func skewCommand() *cobra.Command {
	var s bench.SkewConfig
	var out string
	var onCluster bool
	var nats bench.ClusterConfig
	var cmd *cobra.Command
	cmd = asSuite(&cobra.Command{
		Use:   "skew",
		Short: "Show how three ways of placing groups spread work over nodes",
		Long: `Run the engine under three strategies, and report from its own counters:

  hash-all   every group key is hashed, as in most engines
  drop-time  time keys are left out of the hash
  default    the same, and rows are aggregated where they are read

The workloads are time, customer, date-text, zipf, hot and distinct. Rows are
written one slice of event time after another. A commit is shared among the nodes,
at least 32,768 rows to each, and they take turns at smaller commits.

With --cluster, the nodes are three processes, the members of a cluster on three
NATS servers. Each writes a third of the rows, of which by default there are three
times as many. One more benchmark, costs, measures what a commit and a partial
result take from each process.`,
		Example: `  weir bench skew --out charts
  weir bench skew --cluster --only time,customer,costs
  weir bench skew --file orders.csv --batch 1000 --sql "
    CREATE SOURCE orders (at TIMESTAMP, shop VARCHAR);
    CREATE MATERIALIZED VIEW daily AS SELECT at::date AS day, shop, count(*) FROM orders GROUP BY 1, 2"`,
	}, "rows", bench.Config{Rows: 24 << 18, Runs: 1}, func(ctx context.Context, c bench.Config) (fmt.Stringer, error) {
		if onCluster {
			if !cmd.Flags().Changed("rows") {
				c.Rows *= bench.Members
			}
			nats.Config, nats.Slices, nats.Batch = c, s.Slices, s.Batch
			return clusterSkew(ctx, nats)
		} else if nats.URLs != "" || cmd.Flags().Changed("nats-server") {
			return nil, errors.New("--nats and --nats-server need --cluster")
		}
		s.Config = c
		report, err := bench.Skew(ctx, s)
		if len(report.Workloads) == 0 {
			return nil, err
		}
		if out != "" {
			err = errors.Join(err, report.WriteCharts(out))
		}
		return report, err
	})
	flags := cmd.Flags()
	flags.IntVar(&s.Nodes, "nodes", 8, "share the work among `N` nodes")
	flags.IntVar(&s.Slices, "slices", 24, "cut event time into `N` slices")
	flags.IntVar(&s.Batch, "batch", 1<<18, "write up to `N` rows in a commit")
	flags.StringVar(&s.File, "file", "", "take the rows from a CSV or Parquet `FILE`, which must fit in memory")
	flags.StringVar(&s.SQL, "sql", "", "create the file's source and one view with this `SQL`")
	flags.StringVar(&out, "out", "", "write charts to `DIR`, as SVG")
	cmd.MarkFlagsMutuallyExclusive("file", "rows")
	cmd.MarkFlagsMutuallyExclusive("file", "seed")
	flags.BoolVar(&onCluster, "cluster", false, "run on a cluster of three processes, beside the embedded engine")
	flags.StringVar(&nats.Server, "nats-server", "nats-server", "start that cluster's servers with this `PROGRAM`")
	flags.StringVar(&nats.URLs, "nats", "", "use the NATS servers at these `URLS` instead, in streams that are deleted afterwards")
	cmd.MarkFlagsMutuallyExclusive("nats", "nats-server")
	for _, embedded := range []string{"nodes", "file", "sql", "out"} {
		cmd.MarkFlagsMutuallyExclusive("cluster", embedded)
	}
	return cmd
}

func clusterSkew(ctx context.Context, c bench.ClusterConfig) (fmt.Stringer, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c.Member = []string{self, "bench", "member"}
	report, err := bench.ClusterSkew(ctx, c)
	if len(report.Outcomes)+len(report.Costs) == 0 {
		return nil, err
	}
	return report, err
}

// benchMemberCommand is what weir bench skew --cluster starts.
func benchMemberCommand() *cobra.Command {
	return &cobra.Command{Use: "member", Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return bench.ServeMember(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
	}}
}
