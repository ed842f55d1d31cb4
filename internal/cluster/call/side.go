package call

import (
	"fmt"
	"io"
	"sync"
)

// side is one side of a call.
type side struct {
	endpoint *Endpoint
	key

	// sending is held for a whole message.
	sending sync.Mutex
	// wire is held while a packet is numbered and sent, and never while waiting for the peer.
	wire sync.Mutex

	mu      sync.Mutex
	changed sync.Cond
	// release lets go of the call's context.
	release func() bool
	// err is why the call is over: io.EOF if the peer closed it.
	err error
	// pieces have arrived and are not yet read.
	pieces []packet
	// packetsOut and packetsIn number the next packet each way.
	packetsOut, packetsIn uint64
	// sent and acknowledged are the cost of the pieces sent, and of those that the peer has read.
	sent, acknowledged uint64
	// taken and reported are the cost of the pieces read, and of those that the peer knows to be.
	taken, reported uint64
	silentBeats     int
}

// Send implements [cluster.Call].
func (s *side) Send(message []byte) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	for {
		p := packet{kind: last, data: message}
		if n := s.endpoint.piece; len(message) > n {
			p, message = packet{kind: part, data: message[:n]}, message[n:]
		}
		s.mu.Lock()
		for s.err == nil && s.sent-s.acknowledged >= window {
			s.changed.Wait()
		}
		s.sent += p.cost()
		s.mu.Unlock()
		if err := s.transmit(p); err != nil || p.kind == last {
			return err
		}
	}
}

// Receive implements [cluster.Call].
func (s *side) Receive() ([]byte, error) {
	var message []byte
	for {
		p, err := s.take()
		switch {
		case err == io.EOF && message != nil: //nolint:errorlint // Only the bare value is a clean end.
			return nil, io.ErrUnexpectedEOF
		case err != nil:
			return nil, err
		case message == nil:
			message = p.data
		default:
			message = append(message, p.data...)
		}
		if p.kind == last {
			return message, nil
		}
	}
}

// Close implements [cluster.Call].
func (s *side) Close() { s.finish(closed, errClosed) }

// take waits for the next piece. It first opens the call if nothing else has, or lets
// the peer send more if much has been read.
func (s *side) take() (packet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.caller && s.packetsOut == 0 {
		s.signal()
	}
	for s.err == nil && len(s.pieces) == 0 {
		s.changed.Wait()
	}
	if len(s.pieces) == 0 {
		return packet{}, s.err
	}
	p := s.pieces[0]
	s.pieces[0], s.pieces = packet{}, s.pieces[1:]
	if s.taken += p.cost(); s.taken-s.reported >= window/4 {
		s.signal()
	}
	return p, nil
}

// signal sends a bare header. The caller holds mu, which is released meanwhile.
func (s *side) signal() {
	s.mu.Unlock()
	defer s.mu.Lock()
	_ = s.transmit(packet{kind: alive}) // A failure ends the call, which keeps the error.
}

func (s *side) transmit(p packet) error {
	s.wire.Lock()
	defer s.wire.Unlock()
	return s.transmitLocked(p)
}

// transmitLocked sends a packet, unless the call is over. The caller holds wire.
func (s *side) transmitLocked(p packet) error {
	s.mu.Lock()
	err := s.err
	if err == nil {
		p.number, p.taken = s.packetsOut, s.taken
		s.packetsOut, s.reported = s.packetsOut+1, s.taken
	}
	s.mu.Unlock()
	if err == io.EOF { //nolint:errorlint // As in Receive.
		return errClosed
	}
	if err != nil {
		return err
	}
	if err = s.endpoint.send(s.key, p); err != nil {
		// Not wrapped: a transport's io.EOF must not pass for the end of the messages.
		err = fmt.Errorf("sending to member %s: %s", s.peer, err.Error())
		s.end(err)
	}
	return err
}

func (s *side) arrived(p packet) {
	var err error
	s.mu.Lock()
	switch {
	case s.err != nil:
	case p.kind == failed:
		err = fmt.Errorf("member %s gave up the call", s.peer)
	case p.number != s.packetsIn:
		err = fmt.Errorf("a message from member %s was lost", s.peer)
	case p.kind == closed:
		err = io.EOF
	default:
		s.packetsIn, s.acknowledged, s.silentBeats = p.number+1, p.taken, 0
		if p.kind != alive {
			s.pieces = append(s.pieces, p)
		}
		s.changed.Broadcast()
	}
	s.mu.Unlock()
	if err != nil {
		s.end(err) // The peer's next packet is refused, which tells it.
	}
}

// beat shows the peer that this side is alive, and checks that the peer is.
func (s *side) beat() {
	s.mu.Lock()
	s.silentBeats++
	silent := s.silentBeats > patience
	s.mu.Unlock()
	if silent {
		s.end(fmt.Errorf("member %s has stopped answering", s.peer))
	} else if s.wire.TryLock() {
		// A transport that is stuck must not stop the count.
		go func() {
			defer s.wire.Unlock()
			_ = s.transmitLocked(packet{kind: alive})
		}()
	}
}

// end makes an error the call's last word, after what has arrived. It reports whether
// the call was still going.
func (s *side) end(err error) bool {
	s.mu.Lock()
	going, release := s.err == nil, s.release
	if going {
		s.err = err
		s.changed.Broadcast()
	}
	s.mu.Unlock()
	if going {
		s.endpoint.mu.Lock()
		delete(s.endpoint.calls, s.key)
		s.endpoint.mu.Unlock()
		release()
	}
	return going
}

// finish ends the call from this side, and tells the peer how.
func (s *side) finish(how kind, err error) {
	if !s.end(err) {
		return
	}
	s.wire.Lock()
	defer s.wire.Unlock()
	if s.packetsOut > 0 || !s.caller {
		_ = s.endpoint.send(s.key, packet{kind: how, number: s.packetsOut}) // If it is lost, the call fails by silence.
	}
}
