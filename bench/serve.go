package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir/weir/internal/serve"
)

// ServeConfig is what [Serve] takes.
type ServeConfig struct {
	Config
	// PostgreSQL is the connection string of a server to compare with, or empty. The
	// suite works in a schema of its own there, and drops it.
	PostgreSQL string
}

const (
	readClients  = 4
	writeClients = 32

	timestampLayout = "2006-01-02 15:04:05.999999-07"
)

// Serve measures weir's server through its clients: pgbench and COPY beside
// PostgreSQL, and Flight SQL beside the Go API.
func Serve(ctx context.Context, c ServeConfig) (Report, error) {
	return runSuite(ctx, c.Config, func(t *trial) error {
		s := &serving{t, c.PostgreSQL}
		return t.each([]benchmark{
			{name: "point", run: s.reads(500, "SELECT n, total FROM @v WHERE customer = :customer AND window_start = :hour")},
			{name: "customer", run: s.reads(1000, "SELECT window_start, n, total FROM @v WHERE customer = :customer ORDER BY window_start")},
			{name: "rollup", run: s.reads(200_000, "SELECT date_trunc('day', window_start) AS day, sum(n), sum(total) FROM @v GROUP BY 1 ORDER BY 1")},
			{name: "copy", run: s.copies},
			{name: "insert", run: s.inserts},
			{name: "flight", run: flightIngest},
		})
	})
}

// serving is the suite under way.
type serving struct {
	*trial
	postgreSQL string
}

// copyText spells orders as CSV.
func (o orders) copyText() []byte {
	var text []byte
	for i := range o.rows {
		text = fmt.Appendf(time.UnixMicro(o.at(i)).UTC().AppendFormat(text, timestampLayout), ",%d,%d\n", o.customer(i), o.amount(i))
	}
	return text
}

func (p *peer) copy(text []byte) error {
	_, err := p.conn.CopyFrom(p.ctx, bytes.NewReader(text), p.qualify("COPY @orders FROM STDIN (FORMAT csv, HEADER false)"))
	return err
}

// reads has each client run a query once for so many of the suite's rows.
func (s *serving) reads(rowsEach int, query string) func(*trial) error {
	return func(t *trial) error {
		t.note("Reads are from %d pgbench clients, of %d customers by 24 hours. PostgreSQL has them in a table with a primary key of (customer, window_start).", readClients, customers)
		all := t.orders(24 * customers)
		all.at = func(row int) int64 { return firstDay + int64(row/customers)*hour }
		all.customer = func(row int) int64 { return int64(row % customers) }
		text := all.copyText()
		queries := byHourOfDay(query)
		sample := strings.ReplaceAll(queries[len(queries)/2], ":customer", "42")
		return s.withPeers(statementTrigger, func(peers []*peer) error {
			for _, p := range peers {
				if err := cmp.Or(p.copy(text), p.settle()); err != nil {
					return err
				}
			}
			if err := cmp.Or(agree(peers, sample), peers[0].expect(all.digest(hour))); err != nil {
				return err
			}
			for _, mode := range []string{"simple", "extended", "prepared"} {
				err := t.rank(mode, "queries/s", func() ([]float64, error) {
					return eachPeer(peers, func(p *peer) (float64, error) { return p.pgbench(queries, mode, readClients, max(t.Rows/rowsEach, 2)) })
				})
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
}

// rank reports the median speeds of weir and, if it is there, PostgreSQL.
func (t *trial) rank(measure, unit string, run func() ([]float64, error)) error {
	speeds := [2][]float64{make([]float64, t.Runs), make([]float64, t.Runs)}
	for i := range t.Runs {
		some, err := run()
		if err != nil {
			return err
		}
		for peer, speed := range some {
			speeds[peer][i] = speed
		}
	}
	t.add(measure, unit, quantile(speeds[0], 0.5), "PostgreSQL", quantile(speeds[1], 0.5))
	return nil
}

// writes times a write to each peer from empty, and checks that they end alike.
func (s *serving) writes(measure, trigger string, write func(*peer) (float64, error)) error {
	s.note("Writes: weir has a source and a view. PostgreSQL keeps the rows in a table with no index, and the aggregate with a trigger: " +
		"for COPY one upsert for the whole statement, and for INSERT one for the row.")
	return s.rank(measure, "rows/s", func() (speeds []float64, err error) {
		err = s.withPeers(trigger, func(peers []*peer) error {
			if speeds, err = eachPeer(peers, write); err != nil {
				return err
			}
			return agree(peers, digestOf("@v", "total"))
		})
		return speeds, err
	})
}

func (s *serving) copies(t *trial) error {
	o := t.orders(t.Rows / 5)
	text, want := o.copyText(), o.digest(hour)
	return s.writes("one COPY of "+count(o.rows)+" CSV rows", statementTrigger, func(p *peer) (float64, error) {
		rate, err := speed(o.rows, func() error { return p.copy(text) })
		return rate, cmp.Or(err, p.expect(want))
	})
}

func (s *serving) inserts(t *trial) error {
	// As in life, the rows of one moment share a window.
	statement, each := byHourOfDay("INSERT INTO @orders VALUES (:hour, :customer, :amount)")[:1], max(t.Rows/5000, 2)
	return s.writes(fmt.Sprint("single rows, ", writeClients, " clients"), rowTrigger, func(p *peer) (float64, error) {
		rate, err := p.pgbench(statement, "prepared", writeClients, each)
		if err != nil {
			return 0, err
		}
		rows, err := p.query("SELECT sum(n) FROM @v")
		return rate, cmp.Or(err, same("the count of rows", rows, fmt.Sprintf("[[%d]]", writeClients*each)))
	})
}

// byHourOfDay spells a statement once for each value of any :hour in it, since
// pgbench draws only numbers.
func byHourOfDay(statement string) (statements []string) {
	for h := range int64(24) {
		at := time.UnixMicro(firstDay + h*hour).UTC().Format(timestampLayout)
		statements = append(statements, strings.ReplaceAll(statement, ":hour", literal(at)))
	}
	return slices.Compact(statements)
}

func flightIngest(t *trial) error {
	t.note("flight: arrow-go's client sends one stream in batches of %d rows. It shares the cores with the server.", smallBatch)
	o := t.orders(t.Rows)
	plain, err := o.plainJob()
	if err != nil {
		return err
	}
	records, err := o.dataset().records(smallBatch)
	if err != nil {
		return err
	}
	remote := o.hourlyJob(func(db *database) error {
		return db.serve(serve.Addresses{Flight: anyPort}, func(url string) error { return ingestByFlight(db.ctx, strings.TrimPrefix(url, "grpc://"), records) })
	})
	return t.compare(t.contender("Flight SQL ingest", remote), t.contender("the Go API", plain))
}

func ingestByFlight(ctx context.Context, address string, records []arrow.RecordBatch) error {
	reader, err := array.NewRecordReader(records[0].Schema(), records)
	if err != nil {
		return err
	}
	defer reader.Release()
	client, err := flightsql.NewClientCtx(ctx, address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithWriteBufferSize(256<<10))
	if err != nil {
		return err
	}
	_, err = client.ExecuteIngest(ctx, reader, &flightsql.ExecuteIngestOpts{Table: "orders", TableDefinitionOptions: new(flightsql.TableDefinitionOptions)})
	return errors.Join(err, client.Close())
}
