// Package call makes the calls between members out of packets, which a transport delivers
// in order or not at all. A call's first message opens it, so a question and its answer
// take one round trip.
package call

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/cluster"
)

const (
	// window is how far a sender may be ahead of what the other side has read.
	window = 1 << 20
	// maxPiece keeps several pieces in the window, and other calls from waiting behind one.
	maxPiece = window / 4
	// beat is how often each side of a call shows that it is alive.
	beat = 500 * time.Millisecond
	// patience is the beats of silence that fail a call. They are counted, not timed, so
	// that a process that was paused does not blame its peers.
	patience = 6
)

var errClosed = errors.New("the call is closed")

// Endpoint is one member's side of all its calls.
type Endpoint struct {
	address   string
	piece     int
	transport func(address string, packet []byte) error
	// ctx ends when the endpoint is closed.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	calls  map[key]*side
	lastID uint64
	answer func(context.Context, cluster.Call)
}

// New returns the endpoint at an address of under 256 bytes. It hands packets of at most
// packetBytes to send, which may keep them. The transport passes what it receives to [Endpoint.Arrived].
func New(address string, packetBytes int, send func(address string, packet []byte) error) *Endpoint {
	e := &Endpoint{address: address, transport: send, calls: map[key]*side{}}
	e.piece = min(max(packetBytes-headerBytes-len(address), 1), maxPiece)
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.running.Go(e.keepAlive)
	return e
}

// Call implements [cluster.Backend]. It sends nothing until the call is used.
func (e *Endpoint) Call(ctx context.Context, address string) (cluster.Call, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return nil, errClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e.lastID++
	s := e.open(key{peer: address, id: e.lastID, caller: true})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release = context.AfterFunc(ctx, func() { s.finish(failed, ctx.Err()) })
	return s, nil
}

// Answer implements [cluster.Backend]. Calls that come before it fail.
func (e *Endpoint) Answer(answer func(context.Context, cluster.Call)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.answer = answer
}

// Arrived takes a packet from the transport, and keeps it. It never waits for a reader.
func (e *Endpoint) Arrived(data []byte) {
	k, p, ok := decode(data)
	if !ok {
		return
	}
	e.mu.Lock()
	s := e.calls[k]
	if s == nil && !k.caller && p.number == 0 && p.kind != failed && e.answer != nil && e.ctx.Err() == nil {
		s = e.accept(k)
	}
	e.mu.Unlock()
	switch {
	case s != nil:
		s.arrived(p)
	case p.kind != failed && (p.kind != closed || p.number == 0):
		_ = e.send(k, packet{kind: failed}) // If this is lost too, silence says the same.
	}
}

// Unreachable fails the calls with an address, to which the transport could not deliver.
func (e *Endpoint) Unreachable(address string) {
	for _, s := range e.sides() {
		if s.peer == address {
			s.end(fmt.Errorf("member %s cannot be reached", address))
		}
	}
}

// Close fails all calls, and waits for their answers to return.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.stop()
	e.mu.Unlock()
	for _, s := range e.sides() {
		s.finish(failed, errClosed)
	}
	e.running.Wait()
}

// open adds one side of a call. The caller holds mu.
func (e *Endpoint) open(k key) *side {
	s := &side{endpoint: e, key: k}
	s.changed.L = &s.mu
	e.calls[k] = s
	return s
}

// accept starts to answer a call. The caller holds mu.
func (e *Endpoint) accept(k key) *side {
	s, answer := e.open(k), e.answer
	// Not a child of e.ctx: an answer that returned before its call had failed would look complete.
	ctx, cancel := context.WithCancel(context.Background())
	s.release = func() bool { cancel(); return true }
	e.running.Go(func() {
		defer s.Close()
		answer(ctx, s)
	})
	return s
}

func (e *Endpoint) send(k key, p packet) error {
	data := p.encode(k, e.address)
	if k.peer == e.address {
		e.Arrived(data)
		return nil
	}
	return e.transport(k.peer, data)
}

func (e *Endpoint) sides() []*side {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.calls))
}

func (e *Endpoint) keepAlive() {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		select {
		case <-e.ctx.Done():
			return
		case <-ticker.C:
			for _, s := range e.sides() {
				s.beat()
			}
		}
	}
}
