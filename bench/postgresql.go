package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/serve"
	"github.com/weir/weir/internal/serve/access"
)

// In these statements and the suite's, @ stands for a peer's schema.
const (
	postgreSQLTables = `
		CREATE TABLE @orders (at timestamptz, customer bigint, amount bigint);
		CREATE TABLE @v (window_start timestamptz, customer bigint, n bigint, total bigint, PRIMARY KEY (customer, window_start));`
	upsert = ` ON CONFLICT (customer, window_start) DO UPDATE SET n = v.n + excluded.n, total = v.total + excluded.total; RETURN NULL; END $$;`

	statementTrigger = `CREATE FUNCTION @keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO @v SELECT date_trunc('hour', at), customer, count(*), sum(amount) FROM added GROUP BY 1, 2` + upsert + `
		CREATE TRIGGER keep AFTER INSERT ON @orders REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION @keep();`
	rowTrigger = `CREATE FUNCTION @keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO @v VALUES (date_trunc('hour', new.at), new.customer, 1, new.amount)` + upsert + `
		CREATE TRIGGER keep AFTER INSERT ON @orders FOR EACH ROW EXECUTE FUNCTION @keep();`
)

const anyPort = "127.0.0.1:0"

// serve runs a server at one address while use runs.
func (db *database) serve(address serve.Addresses, use func(url string) error) error {
	policy, err := access.NewPolicy("", "")
	if err != nil {
		return err
	}
	server, err := serve.Listen(address, policy)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(db.ctx)
	stopped := make(chan error)
	go func() { stopped <- server.Serve(ctx, db.DB) }()
	err = use(server.Endpoints[0].URL)
	stop()
	return errors.Join(err, <-stopped)
}

// peer is a server of PostgreSQL's protocol, with the relations orders and v.
type peer struct {
	*trial
	address string
	// schema is empty for weir.
	schema string
	conn   *pgconn.PgConn
}

func (t *trial) withPeer(address, schema string, use func(*peer) error) error {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return err
	}
	config.RuntimeParams["timezone"] = "UTC"
	conn, err := pgconn.ConnectConfig(t.ctx, config)
	if err != nil {
		return err
	}
	return errors.Join(use(&peer{t, address, schema, conn}), conn.Close(t.ctx))
}

// withPeers gives use a new weir, and then PostgreSQL with a trigger, if there is one.
func (s *serving) withPeers(trigger string, use func([]*peer) error) error {
	return s.withDatabase(createSource(s.orders(1).dataset())+hourly, func(db *database) error {
		return db.serve(serve.Addresses{PostgreSQL: anyPort}, func(url string) error {
			return s.withPeer(url, "", func(weir *peer) error {
				if s.postgreSQL == "" {
					s.note("There is no baseline from PostgreSQL, as --postgres names none.")
					return use([]*peer{weir})
				}
				return s.withPostgreSQL(trigger, func(other *peer) error { return use([]*peer{weir, other}) })
			})
		})
	})
}

func (s *serving) withPostgreSQL(trigger string, use func(*peer) error) error {
	schema := "weir_bench_" + strings.ToLower(rand.Text())
	return s.withPeer(s.postgreSQL, schema, func(p *peer) error {
		settings, err := p.query("CREATE SCHEMA " + schema + ";" + postgreSQLTables + trigger + `
			SELECT name || '=' || current_setting(name) FROM unnest('{server_version, fsync, synchronous_commit, shared_buffers}'::text[]) AS name`)
		if err != nil {
			return err
		}
		s.note("PostgreSQL has %s. weir syncs every commit.", strings.NewReplacer("] [", ", ", "[", "", "]", "").Replace(settings))
		err = use(p)
		// An interrupt breaks the first connection, and must not leave the schema behind.
		cleaner := &trial{ctx: context.WithoutCancel(s.ctx)}
		return errors.Join(err, cleaner.withPeer(s.postgreSQL, schema, func(p *peer) error {
			_, err := p.query("DROP SCHEMA " + schema + " CASCADE")
			return err
		}))
	})
}

func (p *peer) qualify(sql string) string {
	if p.schema == "" {
		return strings.ReplaceAll(sql, "@", "")
	}
	return strings.ReplaceAll(sql, "@", p.schema+".")
}

// query returns the rows of a script's last statement, as text.
func (p *peer) query(script string) (string, error) {
	results, err := p.conn.Exec(p.ctx, p.qualify(script)).ReadAll()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s", results[len(results)-1].Rows), nil
}

// expect fails unless v has the wanted digest.
func (p *peer) expect(digest []int64) error {
	got, err := p.query(digestOf("@v", "total"))
	return cmp.Or(err, same("the digest", got, fmt.Sprint([][]int64{digest})))
}

// settle leaves PostgreSQL's table at its best for reading.
func (p *peer) settle() (err error) {
	if p.schema != "" {
		_, err = p.query("VACUUM (FREEZE, ANALYZE) @v, @orders")
	}
	return err
}

// agree fails unless a query gives some rows, and the same from every peer.
func agree(peers []*peer, query string) error {
	answers, err := eachPeer(peers, func(p *peer) (string, error) { return p.query(query) })
	if err != nil {
		return err
	}
	if answers[0] == "[]" {
		return fmt.Errorf("wrong answer: %s gave no rows", query)
	}
	return same(query, answers[0], answers[len(answers)-1])
}

func eachPeer[T any](peers []*peer, do func(*peer) (T, error)) (results []T, err error) {
	results = make([]T, len(peers))
	for i := 0; i < len(peers) && err == nil; i++ {
		results[i], err = do(peers[i])
	}
	return results, err
}

// pgbench returns how many times a second some clients ran one of the statements.
// The variables :customer and :amount take the same random values on every peer.
func (p *peer) pgbench(statements []string, mode string, clients, each int) (float64, error) {
	args := []string{
		"--no-vacuum", "--protocol=" + mode, fmt.Sprint("--client=", clients), fmt.Sprint("--jobs=", min(clients, runtime.GOMAXPROCS(0))),
		fmt.Sprint("--transactions=", each), fmt.Sprint("--random-seed=", p.Seed),
	}
	for i, statement := range statements {
		path := filepath.Join(p.Dir, fmt.Sprint(i, ".sql"))
		script := fmt.Appendf(nil, "\\set customer random(0, %d)\n\\set amount random(1, %d)\n%s;\n", customers-1, maxAmount, p.qualify(statement))
		if err := os.WriteFile(path, script, 0o600); err != nil {
			return 0, err
		}
		args = append(args, "--file="+path+"@1") // With a weight, the path may have an @.
	}
	cmd := exec.CommandContext(p.ctx, "pgbench", append(args, p.address)...)
	cmd.Env = append(os.Environ(), "PGTZ=UTC")
	lines, err := output(cmd)
	for _, line := range lines {
		var rate float64
		if _, err := fmt.Sscanf(line, "tps = %f", &rate); err == nil {
			return rate, nil
		}
	}
	return 0, cmp.Or(err, errors.New("pgbench reported no rate"))
}
