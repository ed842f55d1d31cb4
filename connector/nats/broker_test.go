//go:build integration

package nats

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connector/internal/linktest"
)

// broker is a nats-server of the test's own.
type broker struct {
	t            testing.TB
	dir, address string
	process      *exec.Cmd
	js           jetstream.JetStream
}

// startBroker takes more lines for the server's config, and how the test's client logs in.
func startBroker(t testing.TB, config string, login ...nats.Option) *broker {
	b := &broker{t: t, dir: t.TempDir(), address: linktest.FreeAddress(t).String()}
	linktest.Check(t, os.WriteFile(filepath.Join(b.dir, "config"), fmt.Appendf(nil, "listen: %q\njetstream {store_dir: store}\n%s", b.address, config), 0o600))
	b.start()
	t.Cleanup(b.kill)
	conn, err := nats.Connect(b.address, append(login, nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))...)
	linktest.Check(t, err)
	t.Cleanup(conn.Close)
	b.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	linktest.Check(t, err)
	return b
}

func (b *broker) start() {
	tools := cmp.Or(os.Getenv("WEIR_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache/weir-tools"))
	b.process = exec.Command(filepath.Join(tools, "nats-v2.15.3/nats-server"), "-c", "config")
	b.process.Dir = b.dir
	if err := b.process.Start(); err != nil {
		b.t.Fatalf("%v; .ci/install-nats builds it", err)
	}
	eventually(b.t, func(context.Context) error {
		conn, err := net.Dial("tcp", b.address)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

func (b *broker) kill() {
	linktest.Check(b.t, b.process.Process.Kill())
	_ = b.process.Wait() // it reports the signal
}

// eventually tries something until it works.
func eventually(t testing.TB, try func(context.Context) error) {
	t.Helper()
	linktest.Check(t, retry(t.Context(), try))
}

func retry(ctx context.Context, try func(context.Context) error) (err error) {
	for limit, deadline := 500*time.Millisecond, time.Now().Add(90*time.Second); time.Now().Before(deadline); limit = min(limit+limit/4, time.Minute) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		err = try(ctx)
		if cancel(); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// create makes the stream S, which stores s.>.
func (b *broker) create(config jetstream.StreamConfig) (stream jetstream.Stream) {
	config.Name, config.Subjects = "S", []string{"s.>"}
	eventually(b.t, func(ctx context.Context) (err error) {
		stream, err = b.js.CreateStream(ctx, config)
		return err
	})
	return stream
}

func (b *broker) publish(subject string, bodies ...string) {
	b.t.Helper()
	for _, body := range bodies {
		_, err := b.js.Publish(b.t.Context(), subject, []byte(body))
		linktest.Check(b.t, err)
	}
}

// source returns the statements for a source of CSV numbers in S, and a view v of their count and sum.
func (b *broker) source(options string) string {
	return fmt.Sprintf(`CREATE SOURCE s (n bigint) WITH (connector = 'nats', url = '%s', stream = 'S', format = 'csv'%s);
		CREATE MATERIALIZED VIEW v AS SELECT count(*), sum(n) FROM s;`, b.address, options)
}
