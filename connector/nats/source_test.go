//go:build integration

package nats

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

const total = "SELECT * FROM v"

func TestReadsFiltersAndReplays(t *testing.T) {
	b := startBroker(t, "")
	stream := b.create(jetstream.StreamConfig{})
	db := linktest.Open(t, t.TempDir(), b.source(", subjects = 's.a, s.b.*'"))
	linktest.Expect(t, db, total, "0|NULL")
	b.publish("s.a", "1", "oops", "2\n4")
	b.publish("s.b.x", "8", strings.Repeat(" ", 1<<20-2)+"16")
	b.publish("s.other", "1000")
	linktest.Expect(t, db, total, "5|31")
	linktest.Expect(t, db, `SELECT raw FROM weir_rejected WHERE reason LIKE 'message 2 of stream "S"%'`, "oops")
	linktest.Check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW later AS SELECT count(*), sum(n) FROM s"))
	latest := linktest.Open(t, t.TempDir(), b.source(", start = 'latest'"))
	b.publish("s.a", "32")
	linktest.Expect(t, db, "SELECT * FROM later", "6|63")
	linktest.Expect(t, latest, total, "1|32")
	linktest.Check(t, errors.Join(db.Close(), latest.Close()))
	if info, err := stream.Info(t.Context()); err != nil || info.State.Consumers != 0 {
		t.Errorf("consumers are left: %+v, %v", info, err)
	}
}

func TestLoss(t *testing.T) {
	b := startBroker(t, "")
	store, backup := filepath.Join(b.dir, "store"), filepath.Join(b.dir, "backup")
	restart := func(from, to string) {
		b.kill()
		linktest.Check(t, errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))))
		b.start()
		eventually(t, func(ctx context.Context) error { _, err := b.js.Stream(ctx, "S"); return err })
	}
	purge := func(s jetstream.Stream) {
		b.publish("s.a", "100")
		linktest.Check(t, s.Purge(t.Context()))
	}
	for _, c := range []struct {
		name, options string
		lose          func(jetstream.Stream)
		reason, want  string
	}{
		{"purged", "", purge, "messages 3 to 3, 1 expired", "2|3"},
		{"purged under a filter", ", subjects = 's.a'", purge, "may have had", "2|3"},
		{"expired", "", func(jetstream.Stream) { b.publish("s.a", "100", "100", "4", "4", "4") }, "messages 3 to 4, 2 expired", "5|15"},
		{"replaced", "", func(jetstream.Stream) {
			linktest.Check(t, b.js.DeleteStream(t.Context(), "S"))
			b.create(jetstream.StreamConfig{})
			b.publish("s.a", "4", "4", "4")
		}, "created again", "5|15"},
		{"tail lost", "", func(jetstream.Stream) { restart(backup, store) }, "lost its newest", "2|3"},
		{"tail lost and refilled", "", func(jetstream.Stream) { restart(backup, store); b.publish("s.a", "4", "4") }, "lost its newest", "4|11"},
	} {
		t.Run(c.name, func(t *testing.T) {
			stream, dir := b.create(jetstream.StreamConfig{MaxMsgs: 3}), t.TempDir()
			defer func() { linktest.Check(t, b.js.DeleteStream(t.Context(), "S")) }()
			b.publish("s.a", "1")
			restart(store, backup)
			b.publish("s.a", "2")
			db := linktest.Open(t, dir, b.source(c.options))
			linktest.Expect(t, db, total, "2|3")
			linktest.Check(t, db.Close())
			c.lose(stream)
			db = linktest.Open(t, dir, "")
			linktest.Await(t, db, "SELECT state FROM weir_sources WHERE error LIKE '%"+c.reason+"%'", "failed")
			if err := db.Flush(t.Context()); !fault.Is(err, fault.TooOld) {
				t.Errorf("FLUSH gave %v", err)
			}
			linktest.Await(t, db, total, "2|3")
			linktest.Check(t, db.Exec(t.Context(), "ALTER SOURCE s SET (on_expired = 'skip')"))
			linktest.Expect(t, db, total, c.want)
			linktest.Await(t, db, "SELECT reason LIKE '%"+c.reason+"%' FROM weir_rejected", "t")
			b.publish("s.a", "1000")
			linktest.Expect(t, db, "SELECT sum - 1000 FROM v", c.want[2:])
		})
	}
}

func TestMaxRequestBatch(t *testing.T) {
	b := startBroker(t, "jetstream {store_dir: store, limits {max_request_batch: 10}}")
	b.create(jetstream.StreamConfig{})
	linktest.Check(t, b.publishAll(t.Context(), "s.a", 0, 1000, strconv.Itoa))
	// Ten of these exceed a pull request's byte limit.
	for range 25 {
		b.publish("s.a", strings.Repeat(" ", 1<<20-1)+"1")
	}
	db := linktest.Open(t, t.TempDir(), b.source(""))
	linktest.Expect(t, db, total, "1025|499525")
	linktest.Expect(t, db, "SELECT state FROM weir_sources", "running")
}

func TestReplacedWhileRead(t *testing.T) {
	b := startBroker(t, "")
	b.create(jetstream.StreamConfig{})
	b.publish("s.a", "1")
	db := linktest.Open(t, t.TempDir(), b.source("")+"FLUSH")
	linktest.Check(t, b.js.DeleteStream(t.Context(), "S"))
	b.create(jetstream.StreamConfig{})
	b.publish("s.a", "2", "4")
	linktest.Await(t, db, "SELECT state FROM weir_sources WHERE error LIKE '%created again%'", "failed")
	linktest.Await(t, db, total, "1|1")
}

func TestDeletedInsideAndAtTheEnd(t *testing.T) {
	b := startBroker(t, "")
	stream := b.create(jetstream.StreamConfig{})
	b.publish("s.a", "1")
	dir := t.TempDir()
	linktest.Check(t, linktest.Open(t, dir, b.source("")+"FLUSH").Close())
	b.publish("s.a", "100", "2", "100")
	linktest.Check(t, errors.Join(stream.DeleteMsg(t.Context(), 2), stream.DeleteMsg(t.Context(), 4)))
	db := linktest.Open(t, dir, "")
	linktest.Expect(t, db, total, "2|3")
	linktest.Expect(t, db, "SELECT count(*) FROM weir_rejected WHERE reason LIKE '%1 were deleted%'", "2")
	linktest.Check(t, db.Exec(t.Context(), "CREATE MATERIALIZED VIEW later AS SELECT count(*), sum(n) FROM s"))
	linktest.Expect(t, db, "SELECT * FROM later", "2|3")
}

func TestQuietFilter(t *testing.T) {
	b := startBroker(t, "")
	b.create(jetstream.StreamConfig{MaxMsgs: 5})
	b.publish("s.a", `{"at":"2024-01-01 00:00:00"}`)
	db := linktest.Open(t, t.TempDir(), fmt.Sprintf(`CREATE SOURCE s (at timestamptz) WITH (connector = 'nats', url = '%s', stream = 'S', subjects = 's.a', idle_timeout = '500ms');
		CREATE MATERIALIZED VIEW v AS SELECT window_start, count(*) FROM TUMBLE(s, at, INTERVAL '1 second') GROUP BY 1 EMIT ON WINDOW CLOSE; FLUSH`, b.address))
	// The window closes only if the source is idle, while other subjects come and expire.
	stop := linktest.Load(t, 0, func(step int) error {
		err := b.publishAll(t.Context(), "s.other", 4*step, 4*step+4, strconv.Itoa)
		return errors.Join(err, db.Flush(t.Context()))
	})
	linktest.Await(t, db, "SELECT count FROM v", "1")
	stop()
	linktest.Expect(t, db, "SELECT state, rejected_rows FROM weir_sources", "running|0")
}

func TestUnsuitableStreams(t *testing.T) {
	b := startBroker(t, "")
	db := linktest.Open(t, t.TempDir(), "CREATE TABLE t (k int)")
	sink := "CREATE SINK o FROM t WITH (connector = 'nats', subject = 's.a', url = '" + b.address + "')"
	linktest.Refused(t, db, b.source(""), `no stream "S"`)
	linktest.Refused(t, db, sink, "no stream stores")
	for _, c := range []struct {
		config          jetstream.StreamConfig
		statement, want string
	}{
		{jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}, b.source(""), "WorkQueue retention"},
		{jetstream.StreamConfig{Retention: jetstream.InterestPolicy}, b.source(""), "Interest retention"},
		{jetstream.StreamConfig{MaxMsgsPerSubject: 1}, b.source(""), "unnoticed"},
		{jetstream.StreamConfig{}, b.source(", subjects = 'z.a'"), "does not store"},
		{jetstream.StreamConfig{}, b.source(", subjects = 's.*, s.a'"), "overlap"},
		{jetstream.StreamConfig{NoAck: true}, sink, "does not acknowledge"},
	} {
		b.create(c.config)
		linktest.Refused(t, db, c.statement, c.want)
		linktest.Check(t, b.js.DeleteStream(t.Context(), "S"))
	}
}

func TestLoggingIn(t *testing.T) {
	dir := t.TempDir()
	cert, key := linktest.WriteCertificate(t, dir)
	user, _ := nkeys.CreateUser()
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	linktest.Check(t, os.WriteFile(filepath.Join(dir, "user.nk"), append(seed, '\n'), 0o600))
	operator, creds := operatorMode(public, seed)
	// These are the permissions that the manual lists.
	const least = `{subscribe: "_INBOX.>", publish: ["$JS.API.STREAM.INFO.S", "$JS.API.STREAM.MSG.GET.S", "$JS.API.CONSUMER.*.S.>", "$JS.API.CONSUMER.MSG.NEXT.S.*"]}`
	for _, c := range []struct {
		config string
		login  []nats.Option
		good   []string
		bad    map[string]string
	}{
		{operator, []nats.Option{nats.UserCredentialBytes([]byte(creds))}, []string{", credentials = '" + creds + "'"}, nil},
		{"authorization {token: hunter2}", []nats.Option{nats.Token("hunter2")}, []string{", token = 'hunter2'"}, map[string]string{", token = 'hunter22'": "did not accept"}},
		{
			fmt.Sprintf(`authorization {users: [{user: app, password: hunter2}, {nkey: %s}, {user: guest, password: hunter2, permissions: {publish: none}},
				{user: least, password: hunter2, permissions: %s}]}`, public, least),
			[]nats.Option{nats.UserInfo("app", "hunter2")},
			[]string{", user = 'least', password = 'hunter2', subjects = 's.a'", ", credentials = 'user.nk'", ", credentials = '" + string(seed) + "'"},
			map[string]string{"": "did not accept", ", user = 'guest', password = 'hunter2'": "Permissions Violation"},
		},
		{
			fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}", cert, key),
			[]nats.Option{nats.RootCAs(cert), nats.ClientCert(cert, key)},
			[]string{", tls_ca = 'server.crt', tls_cert = 'server.crt', tls_key = 'server.key'"}, map[string]string{"": "unknown authority"},
		},
	} {
		b := startBroker(t, c.config, c.login...)
		b.create(jetstream.StreamConfig{})
		b.publish("s.a", "7")
		for _, options := range c.good {
			linktest.Expect(t, linktest.Open(t, t.TempDir(), b.source(options), mview.Files(dir)), total, "1|7")
		}
		for options, want := range c.bad {
			linktest.Refused(t, linktest.Open(t, t.TempDir(), ""), b.source(options), want)
		}
	}
}

// operatorMode returns the config of a server that trusts a user's JWT, and the user's .creds file.
func operatorMode(user string, seed []byte) (config, creds string) {
	encode := base64.RawURLEncoding.EncodeToString
	public := func(pair nkeys.KeyPair) string { key, _ := pair.PublicKey(); return key }
	token := func(issuer nkeys.KeyPair, subject, kind, claims string) string {
		text := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." +
			encode(fmt.Appendf(nil, `{"iss":%q,"sub":%q,"nats":{"type":%q,"version":2%s}}`, public(issuer), subject, kind, claims))
		signature, _ := issuer.Sign([]byte(text))
		return text + "." + encode(signature)
	}
	operator, _ := nkeys.CreateOperator()
	system, _ := nkeys.CreateAccount()
	account, _ := nkeys.CreateAccount()
	const unlimited = `"subs":-1,"data":-1,"payload":-1`
	config = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		token(operator, public(operator), "operator", ""), public(system), token(operator, public(system), "account", ""), public(account),
		token(operator, public(account), "account", `,"limits":{`+unlimited+`,"conn":-1,"mem_storage":-1,"disk_storage":-1,"streams":-1,"consumer":-1}`))
	return config, fmt.Sprintf("-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n",
		token(account, user, "user", ","+unlimited), seed)
}
