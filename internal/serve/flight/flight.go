// Package flight serves Arrow Flight SQL. It keeps nothing between calls: each runs
// in a session of its own, and tokens, tickets and prepared statements are held by
// the client, under the server's signature.
package flight

import (
	"context"
	"errors"
	"net"
	"runtime/debug"
	"time"

	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/serve/access"
	"github.com/weir/weir/mview"
)

const (
	// window is how far an upload may run ahead, so that the next batch arrives while
	// the engine takes the last.
	window = 8 << 20
	// maxCalls bounds those under way on one connection. More wait their turn.
	maxCalls = 32
)

// server answers Flight SQL's commands.
type server struct {
	flightsql.BaseServer

	db     *mview.DB
	policy *access.Policy
	// running ends when the server starts to drain.
	running         context.Context
	tokens, handles signer
}

// Serve answers clients until ctx ends, and then drains.
func Serve(ctx context.Context, l net.Listener, db *mview.DB, p *access.Policy) error {
	s := &server{db: db, policy: p, running: ctx, tokens: newSigner(), handles: newSigner()}
	if err := s.registerInfo(); err != nil {
		return err
	}
	options := []grpc.ServerOption{
		grpc.InTapHandle(s.admit), grpc.UnaryInterceptor(s.unary), grpc.StreamInterceptor(s.stream),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2("proto")}),
		grpc.MaxRecvMsgSize(p.Limits.MessageBytes), grpc.MaxHeaderListSize(64 << 10), grpc.MaxConcurrentStreams(maxCalls),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(2 * window), grpc.ReadBufferSize(256 << 10),
		grpc.ConnectionTimeout(p.Limits.Handshake), grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: p.Limits.Idle, Time: p.Limits.Stall, Timeout: p.Limits.Stall}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	if p.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(p.TLS)))
	}
	g := grpc.NewServer(options...)
	defer g.Stop()
	arrowflight.RegisterFlightServiceServer(g, service{flightsql.NewFlightServer(s), s})
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(p.Limits.Drain, g.Stop).Stop()
		g.GracefulStop()
	})()
	if err := g.Serve(lobby{p.Listener(l), p.Limits.Handshake}); ctx.Err() == nil {
		return err
	}
	return nil
}

// service adds to the library's Flight service what must see the raw messages.
type service struct {
	arrowflight.FlightServer
	server *server
}

func (s service) DoPut(stream arrowflight.FlightService_DoPutServer) error {
	u := newUpload(stream, s.server.policy.Limits.MessageBytes)
	return flightsql.NewFlightServerWithAllocator(s.server, u).DoPut(u)
}

// guard runs a call, and gives its failure a gRPC status. Arrow's library panics
// on some malformed input.
func (s *server) guard(ctx context.Context, handle func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.policy.Log.Error("a Flight call panicked", "cause", cause, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "the request could not be handled; see the server's log")
		}
	}()
	if err = handle(); errors.Is(context.Cause(ctx), errStalled) {
		return errStalled
	}
	return toStatus(ctx, err)
}

func (s *server) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	callOf(ctx).stall.Stop()
	err = s.guard(ctx, func() error {
		response, err = handler(ctx, request)
		return err
	})
	return response, err
}

func (s *server) stream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	stall := callOf(stream.Context()).stall
	stall.Stop()
	return s.guard(stream.Context(), func() error { return handler(service, watched{stream, stall, s.policy.Limits.Stall}) })
}

// watched is a stream whose call ends if the client keeps it waiting.
type watched struct {
	grpc.ServerStream
	stall *time.Timer
	limit time.Duration
}

func (w watched) SendMsg(message any) error { return w.wait(w.ServerStream.SendMsg, message) }
func (w watched) RecvMsg(message any) error { return w.wait(w.ServerStream.RecvMsg, message) }

func (w watched) wait(transfer func(any) error, message any) error {
	w.stall.Reset(w.limit)
	defer w.stall.Stop()
	return transfer(message)
}
