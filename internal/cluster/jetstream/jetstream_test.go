//go:build integration

package jetstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/backendtest"
	"github.com/weir/weir/internal/cluster/jetstream/natstest"
	"github.com/weir/weir/internal/fault"
)

var check = backendtest.Check

// join connects some members at the same moment.
func join(t testing.TB, n int, config Config) []*Backend {
	t.Helper()
	members := make([]*Backend, n)
	var group errgroup.Group
	for i := range members {
		group.Go(func() (err error) {
			if members[i], err = Connect(t.Context(), config); err == nil {
				t.Cleanup(func() { members[i].Close() })
			}
			return err
		})
	}
	check(t, group.Wait())
	return members
}

func refused(t *testing.T, config Config, why string) {
	t.Helper()
	b, err := Connect(t.Context(), config)
	if err == nil {
		b.Close()
	}
	if err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v, want %q", err, why)
	}
}

func TestOneServer(t *testing.T) {
	t.Parallel()
	servers := natstest.StartWith(t, 1, natstest.Safe+"max_payload: 64KB")
	m := join(t, 3, Config{URLs: servers.URLs()})
	backendtest.Run(t, m[0], m[1], m[2])

	head := backendtest.Head(t, m[0])
	servers[0].Restart()
	backendtest.Equal(t, backendtest.Head(t, m[0]), head)
	backendtest.Eventually(t, func() (map[string][]byte, error) { return m[0].Announce(t.Context(), nil) })
	backendtest.Equal(t, join(t, 1, Config{URLs: servers.URLs()})[0].Cluster(), m[0].Cluster())
}

func TestThreeServers(t *testing.T) {
	t.Parallel()
	servers := natstest.Start(t, 3)
	config, ctx := Config{URLs: servers.URLs()}, t.Context()
	m := join(t, 3, config)
	backendtest.Run(t, m[0], m[1], m[2])

	thin := join(t, 1, Config{URLs: config.URLs, Name: "thin"})[0]
	one := thin.log.CachedInfo().Config
	one.Replicas = 1
	backendtest.Eventually(t, func() (jetstream.Stream, error) { return thin.js.UpdateStream(ctx, one) })
	refused(t, Config{URLs: config.URLs, Name: "thin"}, "needs 3 replicas")

	head := backendtest.Head(t, m[0])
	check(t, m[0].Append(ctx, head, []byte("acknowledged")))
	info, err := m[0].log.Info(ctx)
	check(t, err)
	for _, s := range servers {
		if s.Name == info.Cluster.Leader {
			s.Kill()
		}
	}
	start := time.Now()
	last := backendtest.Head(t, m[1])
	backendtest.Eventually(t, func() (uint64, error) { return m[1].Mark(ctx, "back") })
	t.Log("writes are back after", time.Since(start))
	backendtest.Equal(t, backendtest.Entries(t, m[1], head, last), []cluster.Entry{{Position: last, Record: []byte("acknowledged")}})
	t.Log("following is back after", time.Since(start))
	late := join(t, 1, config)[0]
	backendtest.Eventually(t, func() (map[string][]byte, error) { return late.Announce(ctx, nil) })

	// A leader that has lost its majority does not know it yet, and must not be believed.
	info = backendtest.Eventually(t, func() (*jetstream.StreamInfo, error) { return late.log.Info(ctx) })
	for _, s := range servers {
		if s.Name != info.Cluster.Leader {
			s.Kill()
		}
	}
	time.Sleep(trust)
	_, err = late.Head(ctx)
	backendtest.Equal(t, err != nil, true)
}

func TestFollowOutlastsFlowControlAndLeavesNothing(t *testing.T) {
	t.Parallel()
	servers := natstest.Start(t, 1)
	b, ctx := join(t, 1, Config{URLs: servers.URLs()})[0], t.Context()
	for position := range uint64(12) {
		check(t, b.Append(ctx, position, make([]byte, b.MaxBytes())))
	}
	err := b.Follow(ctx, 0, func(e cluster.Entry) error {
		if e.Position == 12 {
			return io.EOF
		}
		return nil
	})
	backendtest.Equal(t, errors.Is(err, io.EOF), true)
	backendtest.Eventually(t, func() (bool, error) {
		info, err := b.log.Info(ctx)
		if err == nil && info.State.Consumers > 0 {
			err = errors.New("a consumer is left")
		}
		return true, err
	})
	err = b.Follow(ctx, 11, func(cluster.Entry) error { servers[0].Kill(); return nil })
	backendtest.Equal(t, err != nil && strings.Contains(err.Error(), "silent"), true)
}

func TestObjects(t *testing.T) {
	t.Parallel()
	b, ctx := join(t, 1, Config{URLs: natstest.Start(t, 1).URLs()})[0], t.Context()
	check(t, b.Save(ctx, "s", 1, bytes.NewReader(make([]byte, 2*b.MaxBytes()))))
	check(t, b.upload(ctx, &pointer{Object: family("s") + "2.orphan"}, strings.NewReader("orphan")))
	_, old, err := b.Load(ctx, "s")
	check(t, err)
	check(t, b.Save(ctx, "s", 3, strings.NewReader("new")))
	_, err = io.ReadAll(old)
	backendtest.Equal(t, err != nil && strings.Contains(err.Error(), "replaced"), true)

	info, err := b.objects.Info(ctx)
	check(t, err)
	backendtest.Equal(t, info.State.Msgs, 2)
	objects, err := b.js.ObjectStore(ctx, "weir_snapshots")
	check(t, err)
	list, err := objects.List(ctx)
	check(t, err)
	text, err := objects.GetString(ctx, list[0].Name)
	check(t, err)
	backendtest.Equal(t, text, "new")
}

func TestRefusedServers(t *testing.T) {
	t.Parallel()
	lazy := natstest.StartWith(t, 1, strings.Replace(natstest.Safe, "always", `"2m"`, 1)).URLs()
	refused(t, Config{URLs: lazy, AssumeSync: true}, "before they are on disk")
	refused(t, Config{URLs: lazy, User: "weir", Password: "hush"}, "did not accept")
	refused(t, Config{URLs: strings.Replace(lazy, "//", "//weir:hush@", 1)}, "did not accept")
	refused(t, Config{URLs: strings.Replace(lazy, "//", "//weir:hush%@", 1)}, "looks like")
	refused(t, Config{URLs: lazy, Name: "a.b"}, "name")
	refused(t, Config{URLs: lazy, CAFile: "missing.pem"}, "missing.pem")
	refused(t, Config{URLs: lazy, CredentialsFile: "missing.creds"}, "missing.creds")
	refused(t, Config{URLs: natstest.StartWith(t, 1, natstest.Safe+"max_payload: 1KB").URLs()}, "max_payload")
	refused(t, Config{URLs: natstest.StartWith(t, 1, "").URLs()}, "JetStream")

	plain := natstest.StartWith(t, 1, "jetstream {store_dir: store}\nauthorization {token: hush}").URLs()
	refused(t, Config{URLs: plain, Token: "hush"}, "cannot tell")
	join(t, 1, Config{URLs: plain, Token: "hush", AssumeSync: true})
}

func TestRefusedStreams(t *testing.T) {
	t.Parallel()
	config, ctx := Config{URLs: natstest.Start(t, 1).URLs()}, t.Context()
	b := join(t, 1, config)[0]
	for why, change := range map[string]func(*jetstream.StreamConfig){
		"max_age":              func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"memory":               func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage },
		"persist_mode":         func(c *jetstream.StreamConfig) { c.PersistMode = jetstream.AsyncPersistMode },
		"discard":              func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld },
		"retention":            func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy },
		"max_msgs_per_subject": func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 9 },
		"not made by weir":     func(c *jetstream.StreamConfig) { c.Metadata = nil },
	} {
		stream := b.log.CachedInfo().Config
		change(&stream)
		check(t, b.js.DeleteStream(ctx, stream.Name))
		_, err := b.js.CreateStream(ctx, stream)
		check(t, err)
		refused(t, config, why)
	}
	check(t, b.js.DeleteStream(ctx, "weir_log"))
	refused(t, config, "has been deleted")
	backendtest.Equal(t, b.Append(ctx, 0, nil) != nil, true)
}

func TestFullLogRefusesWrites(t *testing.T) {
	t.Parallel()
	limited := strings.Replace(natstest.Safe, "jetstream: enabled", "jetstream: {max_file: 3MB}", 1)
	b, ctx := join(t, 1, Config{URLs: natstest.StartWith(t, 1, limited).URLs()})[0], t.Context()
	var err error
	var added uint64
	for ; err == nil && added < 9; added++ {
		err = b.Append(ctx, added, make([]byte, 900<<10))
	}
	backendtest.Equal(t, fault.Is(err, fault.DiskFull), true)
	backendtest.Equal(t, len(backendtest.Entries(t, b, 0, added-1)), int(added-1))
	check(t, b.Trim(ctx, added))
	check(t, b.Append(ctx, added-1, nil))
}

func TestAccountThatRequiresMaxBytes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, accountLimits string
		serverCount         int
		expectedMaxBytes    int64
	}{
		{"account limit", "max_file: 50000000", 1, 20_000_000},
		{"stream limit", "max_file: 50000000, disk_max_stream_bytes: 7000000", 1, 7_000_000},
		{"server limit", "", 1, defaultMaxBytes >> 7},
		{"account limit on three servers", "max_file: 75000000", 3, 10_000_000},
		{"server limit on three servers", "", 3, defaultMaxBytes >> 7},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := strings.NewReplacer("jetstream: enabled", "jetstream: {max_bytes_required: true\n"+c.accountLimits+"}",
				"store_dir: store", "store_dir: store, max_file_store: 100000000").Replace(natstest.Safe)
			urls := natstest.StartWith(t, c.serverCount, config).URLs()
			first := join(t, 1, Config{URLs: urls})[0]
			check(t, first.Append(t.Context(), 0, []byte("one")))
			second := join(t, 1, Config{URLs: urls})[0]
			backendtest.Equal(t, backendtest.Head(t, second), 1)
			backendtest.Equal(t, second.log.CachedInfo().Config.MaxBytes, c.expectedMaxBytes)
		})
	}
}

func TestLeastPermissions(t *testing.T) {
	t.Parallel()
	config := strings.Replace(natstest.Safe, "password: secret", `password: secret, permissions: {subscribe: "weir.>", publish: [
		"weir.>", "$KV.weir_members.>", "$KV.weir_pointers.>", "$O.weir_snapshots.>", "$SYS.REQ.SERVER.PING.VARZ",
		"$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.PURGE.*", "$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.*",
		"$JS.API.CONSUMER.CREATE.weir_log.>", "$JS.API.CONSUMER.DELETE.weir_log.*", "$JS.FC.>"]}`, 1)
	urls := natstest.StartWith(t, 1, config).URLs()
	m := join(t, 3, Config{URLs: urls, User: "weir", Password: "secret"})
	backendtest.Run(t, m[0], m[1], m[2])
	check(t, errors.Join(m[0].denied(), m[1].denied()))
	refused(t, Config{URLs: urls, Name: "other"}, "Permissions Violation")
}

func BenchmarkThreeServers(b *testing.B) {
	m, ctx := join(b, 2, Config{URLs: natstest.Start(b, 3).URLs()}), b.Context()
	m[1].Answer(backendtest.Echo)
	record := make([]byte, 1000)
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"Append", func(ctx context.Context) error { return m[0].Append(ctx, m[0].lastRecord.Load(), record) }},
		{"Head", func(ctx context.Context) error { _, err := m[0].Head(ctx); return err }},
		{"Announce", func(ctx context.Context) error { _, err := m[0].Announce(ctx, record[:100]); return err }},
		{"Call", func(ctx context.Context) error {
			c, err := m[0].Call(ctx, m[1].Address())
			check(b, err)
			defer c.Close()
			check(b, c.Send([]byte("bye")))
			_, err = c.Receive()
			return err
		}},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				check(b, step.run(ctx))
			}
		})
	}
}
