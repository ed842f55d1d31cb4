package flight

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net"
	"strings"
	"time"

	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/mview"
)

// signer is a key, by which the server knows bytes that it gave out. It lasts until
// the server stops.
type signer []byte

func newSigner() signer { return signer(rand.Text()) }

func (key signer) signature(content []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	return mac.Sum(nil)
}

func (key signer) sign(content []byte) []byte { return append(key.signature(content), content...) }

func (key signer) verify(signed []byte) (content []byte, ok bool) {
	if len(signed) < sha256.Size {
		return nil, false
	}
	content = signed[sha256.Size:]
	return content, hmac.Equal(signed[:sha256.Size], key.signature(content))
}

// call is what a call's context knows of it.
type call struct {
	login access.Login
	// stall runs while the server waits for the client, and cancels the call.
	stall *time.Timer
}

type callKey struct{}

func callOf(ctx context.Context) call { return ctx.Value(callKey{}).(call) }

// admit logs a call in by its headers, before any of its messages is read. A wrong
// password holds up its own connection.
func (s *server) admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	from, _ := peer.FromContext(ctx)
	login, err := s.login(from.Addr.String(), strings.Join(info.Header.Get("authorization"), ","))
	if err != nil {
		return ctx, status.Error(codes.Unauthenticated, err.Error())
	}
	from.Addr.(visitor).eviction.Stop()
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(s.policy.Limits.Stall, func() { cancel(errStalled) })
	context.AfterFunc(ctx, func() { stall.Stop() })
	return context.WithValue(ctx, callKey{}, call{login, stall}), nil
}

func (s *server) login(from, authorization string) (access.Login, error) {
	if authorization == "" && !s.policy.NeedsPassword() {
		return s.policy.Check(from, access.Writer, "")
	}
	scheme, encoded, _ := strings.Cut(authorization, " ")
	// Go's client leaves out the padding, and the others do not.
	credentials, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(credentials), ":")
		return s.policy.Check(from, user, password)
	}
	if user, ok := s.tokens.verify(credentials); ok && strings.EqualFold(scheme, "Bearer") {
		return access.Named(string(user)), nil
	}
	return access.Login{}, errors.New("log in with a user and password, or with a token from a handshake since the server started")
}

// Handshake gives a token to a client that [server.admit] let in.
func (s service) Handshake(stream arrowflight.FlightService_HandshakeServer) error {
	token := s.server.tokens.sign([]byte(callOf(stream.Context()).login.Name))
	return stream.SendHeader(metadata.Pairs("authorization", "Bearer "+base64.RawStdEncoding.EncodeToString(token)))
}

// session starts one for a call, in the zone that its timezone header names.
func (s *server) session(ctx context.Context) (*mview.Session, error) {
	session := callOf(ctx).login.Session(s.db)
	for _, zone := range metadata.ValueFromIncomingContext(ctx, "timezone") {
		if err := session.Set("timezone", zone); err != nil {
			return nil, err
		}
	}
	return session, nil
}

// lobby closes a connection that makes no logged-in call in time, so that strangers
// cannot sit on the server's connections.
type lobby struct {
	net.Listener
	patience time.Duration
}

func (l lobby) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return visit{conn, time.AfterFunc(l.patience, func() { _ = conn.Close() })}, nil
}

type visit struct {
	net.Conn
	eviction *time.Timer
}

// RemoteAddr carries the timer, as it is all that gRPC shows a call of its connection.
func (v visit) RemoteAddr() net.Addr { return visitor{v.Conn.RemoteAddr(), v.eviction} }

type visitor struct {
	net.Addr
	eviction *time.Timer
}
