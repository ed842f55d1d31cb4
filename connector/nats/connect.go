package nats

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/link"
)

// patience is how long the server has to answer.
const patience = 10 * time.Second

// Text from options goes into the protocol's own lines and subjects, so it is checked first.
var (
	validName    = regexp.MustCompile(`^[^\x00- \x7f.*>/\\]+$`)
	validSubject = regexp.MustCompile(`^[^\x00- \x7f.*>]+(\.[^\x00- \x7f.*>]+)*$`)
	validFilter  = regexp.MustCompile(`^(([^\x00- \x7f.*>]+|\*)\.)*([^\x00- \x7f.*>]+|\*|>)$`)
)

// valid returns an option's value, and records a fault if it has the wrong form.
func valid(o *link.Options, option, value string, form *regexp.Regexp, noun string) string {
	if !form.MatchString(value) {
		o.Check(option, fault.New(fault.BadParameter, "%q is not %s", value, noun))
	}
	return value
}

// connection never reconnects. What the server holds may have changed meanwhile, and a
// new connector checks that before it goes on.
type connection struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// api starts the subject of each request.
	api string
	// alive ends with the first error that the client reports in the background.
	alive context.Context
	fail  context.CancelCauseFunc
}

// connect reads the options of [Server], which must be the last to be read.
func connect(e link.Endpoint, jsOptions ...jetstream.JetStreamOpt) (_ *connection, err error) {
	o, c := e.Options, &connection{api: jetstream.DefaultAPIPrefix}
	if domain := o.Text("domain"); domain != "" {
		c.api = "$JS." + valid(o, "domain", domain, validName, "a domain's name") + ".API."
	}
	address := o.Required("url")
	for one := range strings.SplitSeq(address, ",") {
		if one = strings.TrimSpace(one); !strings.Contains(one, "://") {
			one = "nats://" + one
		}
		// The client would take an empty host for this machine, and quote a bad URL with its password.
		if u, err := url.Parse(one); err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			o.Check("url", fault.New(fault.BadParameter, "it is not a NATS URL").WithHint("write nats://host:4222, and give a password in the option password"))
		}
	}
	options := []nats.Option{
		nats.Name("weir " + e.Name), nats.NoReconnect(), nats.Timeout(patience / 2), nats.FlusherTimeout(patience),
		nats.UserInfo(o.Text("user"), o.Text("password")), nats.Token(o.Text("token")), credentials(e),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.fail(err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			c.fail(fault.New(fault.ConnectionFailure, "the connection was lost: %v", cmp.Or(err, nats.ErrConnectionClosed)))
		}),
	}
	if encryption := secure.Config(e, ""); encryption != nil {
		options = append(options, nats.Secure(encryption))
	}
	if o.Err() != nil {
		return nil, o.Err()
	}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	if c.conn, err = nats.Connect(address, options...); err != nil {
		return nil, explain(err)
	}
	if c.js, err = jetstream.NewWithAPIPrefix(c.conn, c.api, append(jsOptions, jetstream.WithDefaultTimeout(patience))...); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// maxCredentials is above the size of any JWT that a server accepts.
const maxCredentials = 2 << 20

// credentials reads a user's JWT and seed, or a seed alone. It may return nil.
func credentials(e link.Endpoint) nats.Option {
	value := e.Options.Text("credentials")
	if value == "" {
		return nil
	}
	text := []byte(value)
	if _, err := nkeys.ParseDecoratedUserNKey(text); err != nil && !strings.Contains(value, "-----") {
		file, err := e.Files.Open(value)
		if err == nil {
			defer file.Close()
			text, err = io.ReadAll(io.LimitReader(file, maxCredentials))
		}
		e.Options.Check("credentials", files.Explain("read", value, err))
	}
	pair, err := nkeys.ParseDecoratedUserNKey(text)
	if err != nil {
		e.Options.Check("credentials", fault.New(fault.BadParameter, "it holds no user's NKey seed"))
		return nil
	} else if strings.Contains(string(text), "USER JWT") {
		return nats.UserCredentialBytes(text)
	}
	public, err := pair.PublicKey()
	e.Options.Check("credentials", err)
	return nats.Nkey(public, pair.Sign)
}

// during runs do until the connection fails. A request that is refused or cut off gets
// no answer, so the cause that was reported in the background says more than do can.
func (c *connection) during(ctx context.Context, do func(context.Context) error) error {
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()
	err := do(inner)
	if err != nil && ctx.Err() == nil && c.alive.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, nats.ErrConnectionClosed)) {
		err = context.Cause(c.alive)
	}
	return explain(err)
}

// Close does not wait for anything that is on its way.
func (c *connection) Close() error {
	c.conn.Close()
	return nil
}

// explain gives a code to the errors that need a person.
func explain(err error) error {
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return fault.New(fault.BadPassword, "the server did not accept the user, password, token or credentials")
	case errors.Is(err, nats.ErrPermissionViolation):
		return fault.New(fault.Denied, "%s", strings.TrimPrefix(err.Error(), "nats: "))
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled):
		return fault.New(fault.ConnectionFailure, "JetStream does not answer").WithHint("the server needs --jetstream, and the option domain must be the stream's")
	case err != nil && !errors.Is(err, context.Canceled) && strings.HasPrefix(err.Error(), "nats: "):
		return errors.New(strings.TrimPrefix(err.Error(), "nats: ")) // the connector's name is put there anyway
	}
	return err
}
