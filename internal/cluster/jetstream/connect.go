// Package jetstream is the [cluster.Backend] on NATS JetStream. A cluster named weir has
// the stream weir_log, the key-value buckets weir_members and weir_pointers, and the
// object store weir_snapshots.
package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/call"
	"github.com/weir/weir/internal/fault"
)

const (
	// startPatience is how long Connect waits for servers to start and elect their leaders.
	startPatience = 45 * time.Second
	// beat is the time between pings, and between the heartbeats of a consumer.
	beat = 500 * time.Millisecond
	// timeout is how long a server may take to answer, or stay silent.
	timeout = 2 * time.Second
	// minPayload and maxPayload bound the size of messages. Larger ones would hold up pings.
	minPayload, maxPayload = 64 << 10, 1 << 20
	// headerRoom is the part of a message that is left for its headers.
	headerRoom = 512
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Config says how to reach a cluster's servers.
type Config struct {
	// URLs names servers, separated by commas. The others are learned from them.
	URLs string
	// Name starts the name of each subject, stream and bucket. The default is "weir".
	Name string

	// User and Password, or Token, or one of the two files, log in.
	User, Password, Token     string
	CredentialsFile, NKeyFile string
	// CAFile verifies the servers. CertFile and KeyFile identify the client. Each turns TLS on.
	CAFile, CertFile, KeyFile string

	// AssumeSync is the operator's word that the servers have sync_interval: always, for
	// when they cannot be asked. A server that says otherwise is refused all the same.
	AssumeSync bool
}

// Backend is one process's connection to a cluster.
type Backend struct {
	*call.Endpoint
	conn              *nats.Conn
	js                jetstream.JetStream
	name, id, address string
	maxBytes          int

	log, members, pointers, objects store
	presence                        presence
	capacity                        capacity
	// holders names the servers that have the streams.
	holders []string

	// appendCount counts the calls of Append.
	appendCount atomic.Uint64
	// lastRecord is the position of a record that is known to be in the log.
	lastRecord atomic.Uint64
	// confirmed is when the last write to the log that this connection saw acknowledged was sent.
	confirmed atomic.Pointer[time.Time]
	// doubted is when this connection's server was last suspected of being cut off from the rest.
	doubted atomic.Pointer[time.Time]
	// replicaSilent is when a replica last failed to answer a read.
	replicaSilent atomic.Pointer[time.Time]
}

var _ cluster.Backend = (*Backend)(nil)

// Connect joins a cluster, and creates its stream and buckets if they are missing. It refuses
// servers and streams that could lose an acknowledged write. The context limits only the wait.
func Connect(ctx context.Context, config Config) (*Backend, error) {
	b := &Backend{name: cmp.Or(config.Name, "weir"), address: rand.Text()[:16]}
	if len(b.name) > 64 || !validName.MatchString(b.name) {
		return nil, fault.New(fault.BadParameter, "a cluster's name is up to 64 letters, digits, hyphens and underscores, not %q", b.name)
	}
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	options = append(options, nats.Name("weir "+b.address), nats.CustomInboxPrefix(b.name+".inbox"),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { b.confirmed.Store(nil) }))
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	err = persist(ctx, func() (err error) {
		b.conn, err = nats.Connect(config.URLs, options...)
		return err
	})
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fault.New(fault.BadPassword, "the NATS server did not accept the user, password, token or credentials")
	} else if err != nil {
		return nil, fault.New(fault.ConnectionFailure, "cannot connect to NATS: %v", err)
	}
	if err := b.start(ctx, config.AssumeSync); err != nil {
		b.conn.Close()
		if _, explained := errors.AsType[*fault.Error](err); !explained {
			err = fault.New(fault.ConnectionFailure, "cannot use JetStream: %v", err)
		}
		return nil, err
	}
	return b, nil
}

func (c Config) options() ([]nats.Option, error) {
	for address := range strings.SplitSeq(c.URLs, ",") {
		// The library's error would quote the URL, with any password. An unescaped "/" or "#"
		// in a password makes its start pass for the host.
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, fault.New(fault.BadParameter, "a NATS URL looks like nats://host:4222, with any password percent-encoded")
		}
	}
	options := []nats.Option{
		nats.UserInfo(c.User, c.Password), nats.Token(c.Token),
		nats.Timeout(timeout), nats.PingInterval(beat), nats.MaxPingsOutstanding(int(timeout/beat) - 1),
		nats.FlusherTimeout(timeout), nats.ReconnectOnFlusherError(),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100 * time.Millisecond), nats.ReconnectJitter(50*time.Millisecond, 50*time.Millisecond),
		// A write that waited out a disconnection would arrive long after it was reported to have failed.
		nats.ReconnectBufSize(-1),
		// The default handler prints. Each such error also fails a request or a call.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	}
	if c.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(c.NKeyFile)
		if err != nil {
			return nil, fault.New(fault.BadParameter, "cannot use the NKey file: %v", err)
		}
		options = append(options, option)
	}
	if c.CAFile != "" {
		options = append(options, nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" || c.KeyFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	return options, nil
}

func (b *Backend) start(ctx context.Context, assumeSync bool) (err error) {
	if err := b.checkServer(); err != nil {
		return err
	}
	b.maxBytes = int(min(b.conn.MaxPayload(), maxPayload)) - headerRoom
	if b.js, err = jetstream.New(b.conn, jetstream.WithDefaultTimeout(timeout)); err != nil {
		return err
	}
	if err := b.openStores(ctx); err != nil {
		return err
	}
	b.holders = b.listHolders()
	if err := persist(ctx, func() error { return b.checkSync(ctx, assumeSync) }); err != nil {
		return err
	}
	return b.listen()
}

// listen carries calls as plain messages. A packet's reply subject names its addressee,
// so that the server's "no responders" fails a call to a dead member at once.
func (b *Backend) listen() error {
	prefix := b.name + ".call."
	own := prefix + b.address + "."
	b.Endpoint = call.New(b.address, b.maxBytes, func(to string, packet []byte) error {
		return b.conn.PublishRequest(prefix+to+".in", own+to, packet)
	})
	_, err := b.conn.Subscribe(own+"*", func(m *nats.Msg) {
		if to := strings.TrimPrefix(m.Subject, own); to != "in" {
			b.Unreachable(to)
		} else {
			b.Arrived(m.Data)
		}
	})
	if err == nil {
		err = b.conn.Flush()
	}
	if err != nil {
		b.Endpoint.Close()
	}
	return err
}

// errNotYet marks a failure that passes as servers start.
var errNotYet = errors.New("the servers are not ready")

// persist tries something until it works, fails for a lasting reason, or the context ends.
func persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !passing(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// passing says whether an error is of a server that is down or an election that is under way.
func passing(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return true
	}
	for _, e := range []error{errNotYet, nats.ErrNoServers, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, context.DeadlineExceeded} {
		if errors.Is(err, e) {
			return true
		}
	}
	return hasCode(err, codeIncomplete, codeNoPeers, codeUnavailable, codeOffline)
}

// Cluster implements [cluster.Backend].
func (b *Backend) Cluster() string { return b.id }

// Address implements [cluster.Backend].
func (b *Backend) Address() string { return b.address }

// MaxBytes implements [cluster.Backend].
func (b *Backend) MaxBytes() int { return b.maxBytes }

// Traffic returns the bytes of all the messages that this member has sent and received.
func (b *Backend) Traffic() (sent, received uint64) {
	counts := b.conn.Stats()
	return counts.OutBytes, counts.InBytes
}

// Close implements [cluster.Backend].
func (b *Backend) Close() error {
	b.Endpoint.Close()
	b.leave()
	b.conn.Close()
	return nil
}
