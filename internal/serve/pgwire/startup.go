package pgwire

import (
	"crypto/rand"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/fault"
)

const (
	// loginBytes bounds each message of a client that has not logged in.
	loginBytes = 10_000

	// A first packet has one of these in place of a protocol version.
	cancelRequest = 1234<<16 | 5678
	sslRequest    = 1234<<16 | 5679
	gssRequest    = 1234<<16 | 5680

	// tlsHandshake is the first byte from a client that starts TLS without asking.
	tlsHandshake = 0x16
	// extension starts the names of start-up parameters that extend the protocol.
	extension = "_pq_."
)

// start takes a connection from its first byte to its first ReadyForQuery.
func (c *conn) start() error {
	hello, err := c.hello()
	if err != nil {
		return err
	}
	user := hello.Parameters["user"]
	switch _, encrypted := c.stream.(*tls.Conn); {
	case c.refusal != nil:
		return c.refusal
	case c.policy.TLS != nil && !encrypted:
		return fault.New(fault.BadAuthorization, "this server needs TLS").WithHint("connect with sslmode=verify-full or sslmode=require")
	case user == "":
		return fault.New(fault.BadAuthorization, "no user name was given in the startup packet")
	}
	login, err := c.authenticate(user)
	if err != nil {
		return err
	}
	c.send(&pgproto3.AuthenticationOk{})
	c.session = login.Session(c.server.db)
	c.session.Database, c.session.ProcessID = hello.Parameters["database"], int32(c.id)
	c.session.Stdin, c.session.Stdout = c.copyIn, c.copyOut
	if err := c.configure(hello.Parameters); err != nil {
		return err
	}
	key := make([]byte, 32)
	if _, _ = rand.Read(key); hello.ProtocolVersion < pgproto3.ProtocolVersion32 {
		key = key[:4]
	}
	c.server.mu.Lock()
	c.key = key
	c.server.mu.Unlock()
	c.report()
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: key})
	return c.ready()
}

// hello answers requests for encryption, and returns the StartupMessage after them.
func (c *conn) hello() (*pgproto3.StartupMessage, error) {
	if first, _ := c.in.Peek(1); len(first) == 1 && first[0] == tlsHandshake && c.policy.TLS != nil {
		if err := c.encryptDirectly(); err != nil {
			return nil, err
		}
	}
	for range 3 { // GSS, TLS and the message itself
		packet, err := c.take(4)
		if err != nil {
			return nil, err
		}
		size := be.Uint32(packet) - 4
		if size < 4 || size > loginBytes {
			return nil, violation("invalid length of startup packet")
		}
		if packet, err = c.take(int(size)); err != nil {
			return nil, err
		}
		_, encrypted := c.stream.(*tls.Conn)
		switch code := be.Uint32(packet); {
		case code == cancelRequest:
			var request pgproto3.CancelRequest
			if request.Decode(packet) == nil {
				c.server.cancel(&request)
			}
			return nil, errGone
		case code != sslRequest && code != gssRequest:
			return c.negotiate(code, packet)
		case code == sslRequest && c.policy.TLS != nil && !encrypted:
			c.out = append(c.out, 'S')
			if err = c.flush(); err == nil {
				err = c.encrypt()
			}
		default:
			c.out = append(c.out, 'N')
			err = c.flush()
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, violation("too many requests for encryption")
}

// readAhead is a connection some of whose bytes are already in a reader's buffer.
type readAhead struct {
	net.Conn
	reader io.Reader
}

func (r readAhead) Read(b []byte) (int, error) { return r.reader.Read(b) }

// encrypt starts TLS. What was read ahead goes to the handshake, so that plain text
// sent early is never taken for a message.
func (c *conn) encrypt() error {
	config := c.policy.TLS.Clone()
	config.NextProtos = []string{"postgresql"}
	encrypted := tls.Server(readAhead{c.stream, c.in}, config)
	c.use(encrypted)
	if err := encrypted.Handshake(); err != nil {
		c.policy.Log.Info("TLS handshake failed", "peer", c.socket.RemoteAddr(), "error", err)
		return errGone
	}
	return nil
}

// encryptDirectly starts TLS for a client that sent no SSLRequest. Only ALPN then shows
// that the client means this protocol, so without it the connection is closed.
func (c *conn) encryptDirectly() error {
	if err := c.encrypt(); err != nil {
		return err
	}
	if c.stream.(*tls.Conn).ConnectionState().NegotiatedProtocol == "" {
		c.policy.Log.Info("direct TLS connection without ALPN refused", "peer", c.socket.RemoteAddr())
		return errGone
	}
	return nil
}

// negotiate reads a StartupMessage, and tells a client that asks for a newer protocol,
// or for extensions, what it gets.
func (c *conn) negotiate(asked uint32, packet []byte) (*pgproto3.StartupMessage, error) {
	if asked>>16 != 3 {
		return nil, fault.New(fault.Unsupported, "unsupported frontend protocol %d.%d: the server supports 3.0 to 3.2", asked>>16, uint16(asked))
	}
	version := uint32(pgproto3.ProtocolVersion32)
	if asked < version {
		version = pgproto3.ProtocolVersion30
	}
	be.PutUint32(packet, version)
	hello := new(pgproto3.StartupMessage)
	if err := c.decode(hello, packet); err != nil {
		return nil, err
	}
	var unknown []string
	for name := range hello.Parameters {
		if strings.HasPrefix(name, extension) {
			unknown = append(unknown, name)
			delete(hello.Parameters, name)
		}
	}
	if version != asked || unknown != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: version, UnrecognizedOptions: unknown})
	}
	return hello, nil
}

// configure applies start-up parameters, after those in "options".
func (c *conn) configure(parameters map[string]string) error {
	for words := splitOptions(parameters["options"]); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return fault.New(fault.Syntax, "invalid start-up option %q", name).WithHint("write -c name=value")
		}
		if err := c.session.Set(strings.ReplaceAll(name[2:], "-", "_"), value); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch name {
		case "user", "database", "options":
		case "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, parameters[name]) {
				return fault.New(fault.Unsupported, "replication is not supported").WithHint("follow a view with SUBSCRIBE")
			}
		default:
			if err := c.session.Set(name, parameters[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitOptions splits at spaces, except where a backslash comes before one.
func splitOptions(options string) []string {
	var words strings.Builder
	escaped := false
	for _, r := range options {
		switch {
		case !escaped && unicode.IsSpace(r):
			words.WriteByte(0) // which no parameter can hold
		case escaped || r != '\\':
			words.WriteRune(r)
		}
		escaped = !escaped && r == '\\'
	}
	return strings.FieldsFunc(words.String(), func(r rune) bool { return r == 0 })
}
